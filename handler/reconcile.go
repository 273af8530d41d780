package handler

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/gate"
	"github.com/lifeboat/lifeboat/internal/retry"
	"github.com/lifeboat/lifeboat/internal/when"
	"github.com/lifeboat/lifeboat/sources"
)

// freshFor is how long a voluntary decision may wait for its turn at the API server.
const freshFor = time.Second

// pass is one round for one subject: observe, decide, act. It never sleeps; a watch or a timer brings the next.
type pass struct {
	*term
	*work
	subject   string
	situation Situation
	decision  Decision
	// late holds the results of steps that an earlier pass did not wait for.
	late []drain.Result
}

// reconcile makes a pass. Admission calls it too, with the Candidate that it has just admitted.
func (t *term) reconcile(subject string, admitted *Candidate) error {
	w := t.claim(subject)
	defer t.yield(subject, w)

	p := &pass{term: t, work: w, subject: subject}
	err := p.observe(t.lifetime, admitted)
	p.decision = Decide(p.situation)
	p.announceSteps(p.late)
	if err == nil && t.lifetime.Err() == nil {
		err = p.act(t.acting)
	}
	p.prepareNext(err)
	return countForbidden(err)
}

func (p *pass) observe(ctx context.Context, admitted *Candidate) error {
	s := p.Cluster.situation(p.subject)
	err := p.identify(gate.With(ctx, gate.Forced, never), &s)
	s.Verdict = p.admission.verdict(p.subject)
	s.Verdict.Admitted = admitted
	if s.Node != nil {
		s.KeptBecause = p.keptBecause(s)
		if p.watch != nil {
			p.late = p.watch.Late()
			p.watch.Follow(p.listing(s), s.Node)
			s.Contents = p.watch.Contents(s.Node)
		}
	}
	p.situation = s
	return err
}

// identify ties each Interruption to its node's UID, and makes sure of a node's absence before that
// completes anything.
func (p *pass) identify(ctx context.Context, s *Situation) (err error) {
	live := where(s.Interruptions, unfinished)
	if slices.ContainsFunc(live, func(i *api.Interruption) bool {
		return i.Spec.Node.Name != "" && (s.Node == nil || !isFor(i, s.Node))
	}) {
		if s.Node, err = p.fetchNode(ctx, p.subject); err != nil {
			return err
		}
	}
	for _, i := range live {
		node := s.Node
		if i.Spec.Node.Name == "" {
			node = p.NodeOf(i.Spec.Node.Instance)
		}
		if i.Spec.Node.UID == "" && node != nil && isFor(i, node) && p.InScope(node) {
			spec := i.Spec
			spec.Node.Name, spec.Node.UID = node.Name, node.UID
			err = errors.Join(err, p.save(ctx, i, spec, i.Status))
			s.Interruptions = p.bySubject.Get(p.subject)
		}
	}
	return err
}

func (p *pass) keptBecause(s Situation) (why string) {
	for _, store := range p.stores {
		if keeper, is := store.source.(sources.Keeper); is && why == "" && s.Node.Spec.Unschedulable {
			why = keeper.Keeps(s.Node)
		}
	}
	return why
}

// listing ranks the request for a node's pods.
func (p *pass) listing(s Situation) context.Context {
	if drain.MarksOf(s.Node).Stage == drain.Forced {
		return gate.With(p.lifetime, gate.Forced, deadlineOf(where(s.Interruptions, unfinished)))
	}
	return gate.With(p.lifetime, gate.Routine, s.Now) // ahead of voluntary evictions, which must see protection come
}

func (p *pass) act(ctx context.Context) error {
	d := p.decision
	if d.Want.Stage == drain.Forced {
		ctx = gate.With(ctx, gate.Forced, d.Deadline)
	} else {
		ctx = gate.FreshFor(gate.With(ctx, gate.Routine, d.Deadline), freshFor)
	}

	if node := p.situation.Node; node != nil && drain.MarksOf(node).Stage.Held() && !d.Want.Stage.Held() {
		// The reason for a release is stored before the marks that show it are gone.
		if err := p.report(ctx); err != nil {
			return err
		}
		return p.mark(ctx)
	}
	err := p.mark(ctx)
	if len(d.Steps) > 0 && (err == nil || d.Want.Stage == drain.Forced) {
		p.announceSteps(p.watch.Take(ctx, d.Steps))
		p.decision.Wake = p.situation.Now // the statuses follow in the next pass, behind other nodes' evictions
		return err
	}
	if err != nil && d.Want.Stage != drain.Forced { // a forced drain goes on even if a mark cannot be written
		return err
	}
	return errors.Join(err, p.report(ctx))
}

func (p *pass) mark(ctx context.Context) error {
	node := p.situation.Node
	if node == nil {
		return nil
	}
	had, want := drain.MarksOf(node), p.decision.Want
	marked := drain.Marked(node, want, p.situation.Now)
	if drain.SameMarks(node, marked) {
		return nil
	}
	if want.Stage == drain.Forced && !node.Spec.Unschedulable {
		ctx = gate.With(ctx, gate.Doom, p.decision.Deadline)
	}
	stored, err := drain.Mark(ctx, p.kube, node, marked)
	if apierrors.IsConflict(err) {
		_, _ = p.fetchNode(ctx, node.Name) // so that the next try does not wait for the watch
	}
	if err != nil {
		return err
	}
	p.situation.Node = p.nodes.Put(stored)
	p.announceMarks(node, had)
	return nil
}

// prepareNext leaves in place the watch and the timer that bring the next pass.
func (p *pass) prepareNext(err error) {
	s, d := p.situation, p.decision
	if p.lifetime.Err() != nil {
		return
	}
	if !d.NeedsPods {
		p.stopWatching()
	} else {
		if p.watch == nil {
			p.watch = p.newWatch(p.subject)
		}
		p.watch.Follow(p.listing(s), s.Node)
	}
	p.idle = !d.NeedsPods && err == nil && !slices.ContainsFunc(s.Interruptions, unfinished)
	p.escalation.Store(&d.Escalation)
	p.allTold.Store(p.watch != nil && p.watch.AllTold())
	p.admission.update(p.subject, d)

	switch {
	case err == nil:
		p.lastError = ""
	case apierrors.IsConflict(err), errors.Is(err, gate.ErrOutdated):
		d.Wake = s.Now
	default:
		if d.Wake = when.Earliest(d.Wake, time.Now().Add(retry.After)); err.Error() != p.lastError && !errors.Is(err, gate.ErrNotLeading) {
			slog.Warn("a pass failed; it will be made again", "node", p.subject, "error", err)
		}
		p.lastError = err.Error()
	}
	p.lanes.addAt(p.subject, d.Wake)
}
