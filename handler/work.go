package handler

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/gate"
)

// work is what a term remembers of one subject between passes.
type work struct {
	// turn lets one pass run at a time, and guards the fields down to the atomic ones.
	turn  sync.Mutex
	watch *drain.Watch
	// unreported holds, by Interruption, the pods that its status does not count yet.
	unreported map[string]map[drain.Outcome]int32
	// behindSince is when a status was first left unwritten.
	behindSince time.Time
	// announced holds the causes of blocking that have been announced.
	announced sets.Set[api.Cause]
	// warned holds the steps whose failure has been logged, and lastError the pass's own.
	warned    sets.Set[string]
	lastError string
	idle      bool

	// allTold and escalation let rank do without a Decision.
	allTold    atomic.Bool
	escalation atomic.Pointer[time.Time]

	claims int // guarded by the term's lock
}

func (t *term) existingWork(subject string) *work {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.work[subject]
}

// claim waits for a subject's turn.
func (t *term) claim(subject string) *work {
	t.mu.Lock()
	w := t.work[subject]
	if w == nil {
		w = &work{unreported: map[string]map[drain.Outcome]int32{}, announced: sets.New[api.Cause](), warned: sets.New[string]()}
		t.work[subject] = w
	}
	w.claims++
	t.mu.Unlock()

	w.turn.Lock()
	return w
}

// yield ends a turn, and forgets a subject that has nothing going on.
func (t *term) yield(subject string, w *work) {
	t.mu.Lock()
	if w.claims--; w.claims == 0 && w.idle {
		delete(t.work, subject)
	}
	t.mu.Unlock()
	w.turn.Unlock()
}

func (t *term) newWatch(node string) *drain.Watch {
	return t.drainer.Watch(gate.With(t.lifetime, gate.Forced, never), node, func() { t.lanes.add(node) })
}

func (w *work) stopWatching() {
	if w.watch != nil {
		w.watch.Stop()
		w.watch = nil
	}
}
