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
	"github.com/lifeboat/lifeboat/internal/retry"
)

// answers has each source tell its senders. Each has a queue of its own, so that a dead one stops no other.
type answers struct {
	outboxes map[string]*outbox
}

type outbox struct {
	*store
	queue workqueue.TypedDelayingInterface[string]
	warn  rate.Sometimes

	mu sync.Mutex
	// gone holds the deleted Interruptions whose senders have yet to hear of it.
	gone map[string]*api.Interruption
}

func newAnswers(h *Handler) *answers {
	a := &answers{map[string]*outbox{}}
	for _, s := range h.stores {
		a.outboxes[s.name] = &outbox{
			store: s, queue: workqueue.NewTypedDelayingQueue[string](),
			warn: rate.Sometimes{Interval: 30 * time.Second}, gone: map[string]*api.Interruption{},
		}
	}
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
		context.AfterFunc(ctx, o.queue.ShutDown)
		for range workers {
			running.Go(func() {
				for name, over := o.queue.Get(); !over && ctx.Err() == nil; name, over = o.queue.Get() {
					o.answer(ctx, name)
					o.queue.Done(name)
				}
			})
		}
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
	switch again, err := o.source.Answer(ctx, o.store, i); {
	case ctx.Err() != nil:
	case err != nil:
		metrics.AnswerFailures.WithLabelValues(o.name).Inc()
		o.warn.Do(func() {
			slog.Warn("a sender could not be answered; it will be tried again", "source", o.name, "interruption", name, "error", err)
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
