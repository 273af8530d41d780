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
	"github.com/lifeboat/lifeboat/internal/pool"
)

// workers is how many of one kind of job run at once.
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
	now := time.Now()
	r := rank{forced: !escalation.IsZero() && !escalation.After(now) || slices.ContainsFunc(live, func(i *api.Interruption) bool {
		return !i.Status.ForcedAt.IsZero() || forcesNow(i.Spec.Terms, now)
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

// forcesNow tells from the terms alone that work is urgent, before there is a Decision to say so.
func forcesNow(terms api.Terms, now time.Time) bool {
	return terms.Mode == api.Forced && !terms.NotBefore.After(now)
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
		serve := func(t ticket) {
			// A queue keeps the highest priority that a subject was added with, which may be out of date.
			if r := l.rank(t.subject); r.forced == forced && r.priority >= t.priority {
				reconcile(t.subject)
			} else {
				l.put(t.subject, r, 0)
			}
		}
		running.Go(func() { pool.Work(ctx, tickets{queue}, workers, serve) })
	}
	running.Wait()
}

// ticket is a subject, and the priority by which it came to the front.
type ticket struct {
	subject  string
	priority int
}

// tickets is a lane as its workers see it.
type tickets struct {
	priorityqueue.PriorityQueue[string]
}

func (q tickets) Get() (t ticket, over bool) {
	t.subject, t.priority, over = q.GetWithPriority()
	return t, over
}

func (q tickets) Done(t ticket) { q.PriorityQueue.Done(t.subject) }
