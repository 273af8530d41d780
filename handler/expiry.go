package handler

import (
	"context"
	"log/slog"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/gate"
	"github.com/lifeboat/lifeboat/internal/when"
)

const (
	// keepFor is how long a finished Interruption stays, to meet a redelivery of its event.
	keepFor = 24 * time.Hour
	// sweepEvery is the least time between two sweeps, since each reads every Interruption.
	sweepEvery = 10 * time.Minute
)

// expiry is when an Interruption is deleted. One made by hand stays.
func expiry(i *api.Interruption) time.Time {
	if unfinished(i) || byHand(i) {
		return never
	}
	return when.Latest(endedAt(i), i.Spec.Deadline.Time).Add(keepFor)
}

// nextSweep is all that is remembered of expiries, however many Interruptions there are.
type nextSweep struct {
	mu sync.Mutex
	at time.Time
}

// after asks for a sweep soon after a time.
func (n *nextSweep) after(t time.Time) {
	if t.IsZero() {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.at = when.Earliest(n.at, t.Truncate(sweepEvery).Add(sweepEvery))
}

// take reports whether a sweep is due, and leaves it to that sweep to ask for the next.
func (n *nextSweep) take(now time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	due := !n.at.IsZero() && !n.at.After(now)
	if due {
		n.at = never
	}
	return due
}

// expire deletes the Interruptions that have been kept long enough, until ctx ends.
func (c *Cluster) expire(ctx context.Context) {
	for when.Sleep(ctx, time.Second) {
		if !c.nextSweep.take(time.Now()) {
			continue
		}
		err := countForbidden(c.sweep(gate.With(ctx, gate.Routine, never)))
		if err != nil {
			c.nextSweep.after(time.Now())
		}
		if err != nil && ctx.Err() == nil {
			slog.Warn("old Interruptions were not deleted; it will be tried again", "error", err)
		}
	}
}

func (c *Cluster) sweep(ctx context.Context) error {
	return c.stored.Each(ctx, "", func(i *api.Interruption) error {
		if at := expiry(i); at.IsZero() || at.After(time.Now()) {
			c.nextSweep.after(at)
			return nil
		}
		return ignoreNotFound(c.kube.Interruptions.Delete(ctx, i.Name, *metav1.NewPreconditionDeleteOptions(string(i.UID))))
	})
}
