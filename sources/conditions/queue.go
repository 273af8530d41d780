package conditions

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/lifeboat/lifeboat/internal/pool"
)

const workers = 16

// queue holds the names of nodes that need a pass.
type queue struct {
	workqueue.TypedRateLimitingInterface[string]

	health *health
}

func newQueue(health *health) *queue {
	backOff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 2*time.Second)
	return &queue{workqueue.NewTypedRateLimitingQueue(backOff), health}
}

// work makes passes until ctx ends, never two at once for one node, and repeats those that fail.
func (q *queue) work(ctx context.Context, pass func(ctx context.Context, name string) error) {
	pool.Work(ctx, q, workers, func(name string) {
		if err := pass(ctx, name); ctx.Err() == nil {
			q.settle(name, err)
		}
	})
}

func (q *queue) settle(name string, err error) {
	switch failedBefore := q.NumRequeues(name) > 0; {
	case err != nil:
		if !failedBefore {
			q.health.add(1, err)
		}
		q.AddRateLimited(name)
	case failedBefore:
		q.health.add(-1, nil)
		q.Forget(name)
	}
}

// health reports the source as down from the first pass that fails until none is left to repeat.
type health struct {
	report func(error)

	mu      sync.Mutex
	failing int
}

func newHealth(report func(error)) *health {
	report(nil)
	return &health{report: report}
}

func (h *health) add(passes int, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	wasWell := h.failing == 0
	if h.failing += passes; wasWell || h.failing == 0 {
		h.report(err)
	}
}
