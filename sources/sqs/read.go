package sqs

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/lifeboat/lifeboat/internal/retry"
	"github.com/lifeboat/lifeboat/internal/when"
	"github.com/lifeboat/lifeboat/sources"
)

const (
	// longPoll is well under the 20s that SQS allows. It bounds how long a silent connection goes unnoticed,
	// and leaves a leader that is stopping the time to store what its last poll brings.
	longPoll = sources.FinishWithin - time.Second
	// extraPoll is how long an extra receiver waits before it takes the queue for quiet.
	extraPoll = time.Second
	// maxExtraReceivers and maxBatches bound one queue's polls, and its batches on their way into the cluster.
	maxExtraReceivers = 15
	maxBatches        = 32
	// maxAside bounds the messages for unknown instances that are being stored meanwhile.
	maxAside = 500
)

// reader reads one queue. A quiet queue has one receiver, so a killed leader leaves one poll behind. Each
// batch starts a further receiver, so a storm has them all within a few round trips.
type reader struct {
	*source
	store sources.Store
	queue *queue
	// finishing outlasts the order to stop. SQS can serve a poll that was broken off, and hide its messages from the next leader.
	finishing context.Context

	room, aside *semaphore.Weighted
	extras      errgroup.Group
	batches     sync.WaitGroup
}

func (s *source) read(ctx context.Context, store sources.Store, q *queue) {
	r := &reader{
		source: s, store: store, queue: q, finishing: when.Outlast(ctx, sources.FinishWithin),
		room: semaphore.NewWeighted(maxBatches), aside: semaphore.NewWeighted(maxAside),
	}
	r.extras.SetLimit(maxExtraReceivers)
	for ctx.Err() == nil {
		retry.Until(ctx, func() error {
			got, err := r.poll(ctx, longPoll)
			if err == nil && !got && q.failing(rightDelete) != nil {
				_ = q.probeDelete(ctx) // no message is there to show that the fault is over
			}
			s.report(store)
			return err
		})
	}
	_ = r.extras.Wait()
	r.batches.Wait()
}

// poll receives one batch and sends it on its way. It reports whether there was one.
func (r *reader) poll(ctx context.Context, wait time.Duration) (bool, error) {
	if err := r.room.Acquire(ctx, 1); err != nil {
		return false, err
	}
	// A message that is not deleted returns by itself, which needs no further right.
	messages, err := r.queue.receive(r.finishing, wait, sources.RedeliverAfter)
	if len(messages) == 0 {
		r.room.Release(1)
		return false, err
	}
	r.batches.Go(func() {
		defer r.room.Release(1)
		r.sort(r.finishing, messages)
	})
	r.extras.TryGo(func() (err error) {
		for got := true; got; {
			got, err = r.poll(ctx, extraPoll)
		}
		return err
	})
	return true, nil
}

// letter is a message that has been read.
type letter struct {
	receipt *string
	notices []sources.Notice
}

// sort settles a batch. Notices for instances that have no node are mostly another cluster's, and yet each
// costs a write. They go aside, or back to the queue, so that a storm of them never holds up ours behind it.
func (r *reader) sort(ctx context.Context, messages []types.Message) {
	var now, aside []letter
	for _, m := range messages {
		l := letter{m.ReceiptHandle, r.noticesOf(ctx, r.store, r.queue, m)}
		if slices.ContainsFunc(l.notices, func(n sources.Notice) bool { return n.AwaitNode && r.store.NodeOf(n.Target.Instance) == nil }) {
			aside = append(aside, l)
		} else {
			now = append(now, l)
		}
	}
	if size := int64(len(aside)); size > 0 && r.aside.TryAcquire(size) {
		r.batches.Go(func() {
			defer r.aside.Release(size)
			r.settle(ctx, aside)
		})
	}
	r.settle(ctx, now)
}

// settle takes letters in, all at once, and deletes what need not return. No rule depends on their order.
func (r *reader) settle(ctx context.Context, letters []letter) {
	done := make([]*string, len(letters))
	var all sync.WaitGroup
	for i, l := range letters {
		all.Go(func() {
			if r.take(ctx, r.store, l.notices) == nil {
				done[i] = l.receipt
			}
		})
	}
	all.Wait()
	r.queue.remove(ctx, slices.DeleteFunc(done, func(receipt *string) bool { return receipt == nil }))
	r.report(r.store)
}
