package nats

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lifeboat/lifeboat/internal/retry"
	"github.com/lifeboat/lifeboat/internal/when"
	"github.com/lifeboat/lifeboat/sources"
)

// lookAgainAfter is how often to look for the changes that the server tells nobody of.
const lookAgainAfter = 2 * time.Second

type source struct {
	config Config
	access access

	// outlet is nil until Run has tried to connect.
	outlet atomic.Pointer[outlet]
	// told holds, by UID, the last transition published, for as long as the cache may lag behind it.
	told *cache.Expiring
}

// run is one call of Run.
type run struct {
	*source
	store  sources.Store
	health *health
	intake *intake
	// readUntil is when the last message of a dry run was sent.
	readUntil atomic.Pointer[time.Time]
}

func (*source) Name() string { return "nats" }

// Run keeps a connection until ctx ends. What has been received is stored even if the connection is lost.
func (s *source) Run(ctx context.Context, store sources.Store) error {
	r := &run{source: s, store: store, health: &health{report: store.Health}}
	r.intake = startIntake(ctx, r.record)
	defer r.intake.handBack()
	defer s.outlet.Store(nil)
	defer r.health.stop()

	// The pause counts from the start of an attempt, so a connection that has served well is made again at once.
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		if err := r.serve(ctx); ctx.Err() == nil {
			s.outlet.Store(&outlet{err: err})
			r.health.set(connection, err)
		}
	}, retry.After)
	return nil
}

// serve uses one connection for as long as it lasts.
func (r *run) serve(ctx context.Context) error {
	l, err := r.access.dial(ctx, r.health.complain)
	if err != nil {
		return err
	}
	defer l.close()
	connected, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.alive, cancel)()

	var keeper sync.WaitGroup
	// The outlet comes first, so that the first refusal is answered and kept.
	watch := r.openOutlet(connected, l)
	keeper.Go(func() {
		for watch && when.Sleep(connected, lookAgainAfter) {
			watch = r.openOutlet(connected, l)
		}
	})
	wait.NonSlidingUntilWithContext(connected, func(ctx context.Context) {
		if err := r.read(ctx, l); ctx.Err() == nil && l.alive.Err() == nil {
			r.readingIs(err)
		}
	}, retry.After)
	keeper.Wait()

	if ctx.Err() != nil {
		r.health.stop()
		r.intake.handBack()
	}
	return context.Cause(l.alive)
}

// readingIs also clears the connection's fault: not sooner, or it would look well before anything can be read.
func (r *run) readingIs(err error) {
	r.health.set(reading, err)
	r.health.set(connection, nil)
}

// Check creates nothing: what is missing is no fault, since the leader will make it.
func (s *source) Check(ctx context.Context) error {
	l, err := s.access.dial(ctx, func(error) {})
	if err != nil {
		return err
	}
	defer l.close()
	if s.config.Core {
		return l.maySubscribe(s.config.Subject)
	}
	if _, err := l.findConsumer(ctx, &s.config); !errors.Is(err, errMissing) {
		return err
	}
	return nil
}
