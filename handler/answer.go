package handler

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/metrics"
	"github.com/lifeboat/lifeboat/internal/pool"
	"github.com/lifeboat/lifeboat/internal/retry"
)

// answers has each source tell its senders. Each has a queue of its own, so that a dead one stops no other.
type answers struct {
	outboxes map[string]*outbox
}

type outbox struct {
	*Cluster
	source string
	tell   func(context.Context, *api.Interruption) (again time.Time, err error)
	queue  workqueue.TypedDelayingInterface[string]
	warn   rate.Sometimes

	mu sync.Mutex
	// gone holds the deleted Interruptions whose senders have yet to hear of it.
	gone map[string]*api.Interruption
}

func newAnswers(h *Handler) *answers {
	a := &answers{map[string]*outbox{}}
	open := func(source string, tell func(context.Context, *api.Interruption) (time.Time, error)) {
		a.outboxes[source] = &outbox{
			Cluster: h.Cluster, source: source, tell: tell, queue: workqueue.NewTypedDelayingQueue[string](),
			warn: rate.Sometimes{Interval: 30 * time.Second}, gone: map[string]*api.Interruption{},
		}
	}
	for _, s := range h.stores {
		open(s.name, s.answer)
	}
	open("", func(context.Context, *api.Interruption) (time.Time, error) { return never, nil }) // made by hand
	return a
}

func (a *answers) add(i *api.Interruption) {
	if o := a.outboxes[i.Spec.Event.Source]; o != nil {
		o.queue.Add(i.Name)
	}
}

func (a *answers) addLast(i *api.Interruption) {
	if o := a.outboxes[i.Spec.Event.Source]; o != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.gone[i.Name] = i
		o.queue.Add(i.Name)
	}
}

func (a *answers) run(ctx context.Context) {
	var running sync.WaitGroup
	for _, o := range a.outboxes {
		running.Go(func() { pool.Work(ctx, o.queue, workers, func(name string) { o.answer(ctx, name) }) })
	}
	running.Wait()
}

func (o *outbox) answer(ctx context.Context, name string) {
	o.mu.Lock()
	gone := o.gone[name]
	o.mu.Unlock()
	i := cmp.Or(gone, o.interruptions.Get("", name))
	if i == nil {
		return
	}
	again, err := o.tell(ctx, i)
	if err == nil && again.IsZero() && gone == nil {
		again = o.archive(ctx, i)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		metrics.AnswerFailures.WithLabelValues(o.source).Inc()
		o.warn.Do(func() {
			slog.Warn("a sender could not be answered; it will be tried again", "source", o.source, "interruption", name, "error", err)
		})
		o.queue.AddAfter(name, retry.After)
	case !again.IsZero():
		o.queue.AddAfter(name, time.Until(again))
	case gone != nil:
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.gone, name)
		o.queue.Add(name) // a redelivery may have made it anew
	}
}
