package handler

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/lifeboat/lifeboat/api"
)

// workers is how many of one kind of job run at once. The gate, not this, bounds their requests.
const workers = 16

// rank is a subject's place in line.
type rank struct {
	forced bool
	// priority is higher for what goes first.
	priority int
}

// The priorities. Between toMove and toCordon, an earlier deadline is a higher one.
const (
	toReport = iota
	toMove
	toCordon = math.MaxInt
)

// rank puts a forced node's cordon before all evictions, and those before all status writes.
func (t *term) rank(subject string) rank {
	node := t.Node(subject)
	if node == nil {
		return rank{}
	}
	live := where(t.bySubject.Get(subject), unfinished)
	deadline, told, escalation := deadlineOf(live), false, never
	if w := t.existingWork(subject); w != nil {
		told, escalation = w.allTold.Load(), ptr.Deref(w.escalation.Load(), never)
	}
	r := rank{forced: !escalation.IsZero() && !escalation.After(time.Now()) || slices.ContainsFunc(live, func(i *api.Interruption) bool {
		return !i.Status.ForcedAt.IsZero() || i.Spec.Mode == api.Forced && !i.Spec.NotBefore.After(time.Now())
	})}
	switch held := node.Spec.Unschedulable; {
	case r.forced && !held:
		r.priority = toCordon
	case !held || told && len(live) > 0:
		r.priority = toReport
	case deadline.IsZero():
		r.priority = toMove
	default:
		r.priority = toCordon - 1 - int(max(deadline.Unix(), 0))
	}
	return r
}

// lanes queues subjects. Forced ones have workers of their own, and so never wait behind the others.
type lanes struct {
	rank   func(subject string) rank
	queues map[bool]priorityqueue.PriorityQueue[string]
}

func newLanes(rank func(string) rank) *lanes {
	return &lanes{rank, map[bool]priorityqueue.PriorityQueue[string]{
		true: priorityqueue.New[string]("forced"), false: priorityqueue.New[string]("routine"),
	}}
}

func (l *lanes) add(subject string) { l.put(subject, l.rank(subject), 0) }

// addAt sets a timer. It rings in the forced lane, since it may be an escalation's, and moves on from there.
func (l *lanes) addAt(subject string, at time.Time) {
	if !at.IsZero() {
		l.put(subject, rank{forced: true, priority: toCordon}, time.Until(at))
	}
}

func (l *lanes) put(subject string, r rank, after time.Duration) {
	l.queues[r.forced].AddWithOpts(priorityqueue.AddOpts{Priority: &r.priority, After: after}, subject)
}

func (l *lanes) run(ctx context.Context, reconcile func(subject string)) {
	var running sync.WaitGroup
	for forced, queue := range l.queues {
		context.AfterFunc(ctx, queue.ShutDown)
		for range workers {
			running.Go(func() {
				for {
					subject, priority, over := queue.GetWithPriority()
					if over {
						return
					}
					// A queue keeps the highest priority that a subject was added with, which may be out of date.
					if r := l.rank(subject); r.forced == forced && r.priority >= priority {
						reconcile(subject)
					} else {
						l.put(subject, r, 0)
					}
					queue.Done(subject)
				}
			})
		}
	}
	running.Wait()
}
