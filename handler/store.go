package handler

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/events"
	"github.com/lifeboat/lifeboat/internal/gate"
	"github.com/lifeboat/lifeboat/internal/health"
	"github.com/lifeboat/lifeboat/internal/metrics"
	"github.com/lifeboat/lifeboat/internal/retry"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/sources"
)

// store is the handler as one source sees it. It implements sources.Store.
type store struct {
	*Handler
	source sources.Source
	name   string
	health *health.Reporter
	// receiving makes a term's Run wait for that of the term before.
	receiving sync.Mutex
}

func newStore(h *Handler, source sources.Source) *store {
	name := source.Name()
	metrics.InitSource(name)
	return &store{Handler: h, source: source, name: name, health: health.New("the source "+name, metrics.SourceUp.WithLabelValues(name))}
}

// receive runs the source until ctx ends. One that fails is started again, and stops no other.
func (s *store) receive(ctx context.Context) {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	retry.Until(ctx, func() error {
		err := s.source.Run(ctx, s)
		if ctx.Err() == nil {
			s.Health(errors.Join(err, errStopped))
		}
		return errStopped
	})
}

var errStopped = errors.New("it stopped receiving")

func (s *store) check(ctx context.Context) {
	try, cancel := context.WithTimeout(ctx, checkFor)
	defer cancel()
	if err := s.source.Check(try); ctx.Err() == nil {
		s.Health(err)
	}
}

func (s *store) answer(ctx context.Context, i *api.Interruption) (again time.Time, err error) {
	return s.source.Answer(ctx, s, i)
}

func (s *store) Record(ctx context.Context, n sources.Notice) (sources.Outcome, error) {
	outcome, err := s.record(ctx, n)
	if _, refused := errors.AsType[*sources.Refusal](err); refused {
		outcome.Result = sources.Refused
	} else if err != nil {
		outcome.Result = sources.Failed
	}
	s.Skip(n.Kind, outcome.Result)

	level := slog.LevelDebug
	if outcome.Result == sources.Recorded || outcome.Result == sources.Updated || outcome.Result == sources.Stale {
		level = slog.LevelInfo
	}
	slog.Log(ctx, level, "notice", "source", s.name, "kind", n.Kind, "id", text.Plain(n.ID, 200), "outcome", outcome.Result)
	return outcome, countForbidden(err)
}

func (s *store) Skip(kind string, result sources.Result) {
	metrics.Notices.WithLabelValues(s.name, kind, string(result)).Inc()
}

func (s *store) Amend(ctx context.Context, name string, change func(*api.Interruption)) error {
	ctx = gate.With(ctx, gate.Routine, never)
	if i := s.interruptions.Get("", name); i != nil && i.Spec.Hook != nil {
		ctx = gate.With(ctx, gate.Forced, time.Now()) // a hook can time out while a storm of evictions goes first
	}
	return countForbidden(s.change(ctx, name, change))
}

func (s *store) change(ctx context.Context, name string, change func(*api.Interruption)) error {
	if s.DryRun() {
		return nil
	}
	return s.amend(ctx, name, change)
}

func (s *store) OfNode(name string) []*api.Interruption { return where(s.bySubject.Get(name), s.owns) }

func (s *store) OfInstance(id string) []*api.Interruption { return where(s.byInstance.Get(id), s.owns) }

func (s *store) owns(i *api.Interruption) bool { return i.Spec.Event.Source == s.name }

func (s *store) Health(err error) { s.health.Report(err) }

func (s *store) Warn(node *corev1.Node, reason, message string) {
	if !s.DryRun() {
		s.events.Send(events.Event{About: nodeReference(node), Warning: true, Reason: reason, Message: message})
	}
}

func (s *store) DryRun() bool { return s.rehearsal != nil }
