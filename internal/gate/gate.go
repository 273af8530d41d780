// Package gate bounds the requests in flight to the API server, and lets the most urgent go first.
package gate

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lifeboat/lifeboat/internal/when"
)

const (
	// slots is well below the 300 requests that the API server queues for one service account.
	slots = 96
	// Routine and background work leave most slots free for a forced notice, and most of the server once it comes.
	routineSlots, backgroundSlots, besideForcedSlots = 16, 8, 2

	// between is the longest gap between two requests of one forced drain, into which other work must not rush.
	between = 25 * time.Millisecond

	// In a storm, evictions wait for the cordons, so that no pod lands on the next node to go. A storm is
	// more than stormSize Doom requests with no lull between them. They get at most stormLimit to
	// themselves, and never hold up a node that has less than noTimeToWait left.
	stormSize    = 8
	lull         = 100 * time.Millisecond
	stormLimit   = 10 * time.Second
	noTimeToWait = 45 * time.Second
)

type waiter struct {
	priority
	admitted chan struct{}
}

// Gate is a semaphore with priorities. The zero value is ready to use.
type Gate struct {
	mu       sync.Mutex
	waiting  []*waiter // most urgent first
	inFlight [classes]int
	total    int

	dooms               int
	firstDoom, lastDoom time.Time
	lastForced          time.Time
	nextLook            *time.Timer
}

func (g *Gate) enter(ctx context.Context, p priority) error {
	if until, limited := ctx.Value(freshKey{}).(time.Time); limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, until, ErrOutdated)
		defer cancel()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	w := &waiter{p, make(chan struct{})}
	g.mu.Lock()
	place, _ := slices.BinarySearchFunc(g.waiting, w, func(queued, w *waiter) int {
		return cmp.Or(cmp.Compare(queued.class, w.class), when.Compare(queued.deadline, w.deadline), -1)
	})
	g.waiting = slices.Insert(g.waiting, place, w)
	g.admit()
	g.mu.Unlock()

	select {
	case <-w.admitted:
		return nil
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.Index(g.waiting, w); i >= 0 {
		g.waiting = slices.Delete(g.waiting, i, i+1)
	} else {
		g.count(p.class, -1)
	}
	g.admit()
	return context.Cause(ctx)
}

func (g *Gate) leave(class Class) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.count(class, -1)
	g.admit()
}

func (g *Gate) admit() {
	for len(g.waiting) > 0 && g.hasRoomFor(g.waiting[0]) {
		g.count(g.waiting[0].class, 1)
		close(g.waiting[0].admitted)
		g.waiting = g.waiting[1:]
	}
}

func (g *Gate) hasRoomFor(w *waiter) bool {
	switch {
	case g.total >= slots:
		return false
	case w.class == Doom:
		return true
	case w.class == Forced:
		return !w.deadline.IsZero() && time.Until(w.deadline) < noTimeToWait || !g.holdForCordons()
	case g.forcedAtWork():
		return w.class == Routine && g.inFlight[Routine] < besideForcedSlots
	case w.class == Routine:
		return g.inFlight[Routine] < routineSlots
	default:
		return g.inFlight[Background] < backgroundSlots
	}
}

func (g *Gate) count(class Class, change int) {
	now := time.Now()
	if class <= Forced {
		g.lastForced = now
	}
	if class == Doom {
		if g.inFlight[Doom] == 0 && now.Sub(g.lastDoom) > lull {
			g.dooms, g.firstDoom = 0, now
		}
		g.dooms, g.lastDoom = g.dooms+max(change, 0), now
	}
	g.inFlight[class] += change
	g.total += change
}

// holdForCordons reports whether more cordons are on their way.
func (g *Gate) holdForCordons() bool {
	quiet := lull
	if g.inFlight[Doom] > 0 {
		quiet = 5 * lull // a busy server is slow to answer, but one request that hangs is no storm
	} else if g.dooms <= stormSize {
		return false
	}
	if time.Since(g.lastDoom) > quiet || time.Since(g.firstDoom) > stormLimit {
		return false
	}
	g.lookAgain()
	return true
}

// forcedAtWork reports whether a forced request is in flight, or its next one is likely on its way.
func (g *Gate) forcedAtWork() bool {
	if g.inFlight[Doom]+g.inFlight[Forced] > 0 {
		return true
	}
	if time.Since(g.lastForced) >= between {
		return false
	}
	g.lookAgain()
	return true
}

// lookAgain is for a request that is held back by time, which no other request's end would let in.
func (g *Gate) lookAgain() {
	if g.nextLook == nil {
		g.nextLook = time.AfterFunc(between, func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.nextLook = nil
			g.admit()
		})
	}
}
