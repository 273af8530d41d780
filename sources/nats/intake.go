package nats

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/retry"
	"github.com/lifeboat/lifeboat/internal/when"
	"github.com/lifeboat/lifeboat/sources"
)

// What each lane takes on.
const (
	laneWorkers  = 64
	laneMessages = 10_000
	laneBytes    = 16 << 20
)

// progressEvery is how often the server hears that a held message is still being worked on.
const progressEvery = sources.RedeliverAfter / 4

// message is an event on its way to being stored.
type message struct {
	event
	subject  string
	sequence uint64
	sentAt   time.Time
	size     int
	// receipt is nil where nothing would bring the message back: on core NATS, and in a dry run.
	receipt receipt
}

// receipt tells JetStream what became of a message. If that fails, the message returns, which does no harm.
type receipt interface {
	Ack() error
	NakWithDelay(time.Duration) error
	InProgress() error
}

// lane is a queue with its own workers and limits, so that no event waits behind a less urgent one.
type lane struct {
	queue chan *message
	bytes int
}

// intake holds messages from their arrival until they are stored.
type intake struct {
	forced, pressing, ordinary lane
	workers                    sync.WaitGroup

	mu   sync.Mutex
	held map[*message]struct{}
}

// startIntake calls record for each message until ctx ends. An error from it asks for another try.
func startIntake(ctx context.Context, record func(context.Context, *message) error) *intake {
	in := &intake{held: map[*message]struct{}{}}
	for _, l := range []*lane{&in.forced, &in.pressing, &in.ordinary} {
		l.queue = make(chan *message, laneMessages)
		for range laneWorkers {
			in.workers.Go(func() { in.work(ctx, l, record) })
		}
	}
	in.workers.Go(func() {
		wait.Until(func() { in.eachReceipt(receipt.InProgress) }, progressEvery, ctx.Done())
	})
	return in
}

func (in *intake) laneOf(m *message) *lane {
	switch {
	case m.terms.Mode == api.Forced:
		return &in.forced
	case m.terms.End != "" || !m.terms.Deadline.IsZero():
		return &in.pressing
	}
	return &in.ordinary
}

// offer queues a message unless its lane is full. It never blocks.
func (in *intake) offer(m *message) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	l := in.laneOf(m)
	if len(l.queue) == cap(l.queue) || l.bytes+m.size > laneBytes {
		return false
	}
	in.held[m] = struct{}{}
	l.bytes += m.size
	l.queue <- m
	return true
}

func (in *intake) work(ctx context.Context, l *lane, record func(context.Context, *message) error) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case m := <-l.queue:
			err := record(ctx, m)
			for err != nil && m.receipt == nil && when.Sleep(ctx, retry.After) {
				err = record(ctx, m)
			}
			if err == nil || ctx.Err() == nil {
				in.release(m)
				m.settle(err)
			}
		}
	}
}

// settle acknowledges a message that has been dealt with, and has any other return.
func (m *message) settle(err error) {
	switch {
	case m.receipt == nil:
	case err == nil:
		_ = m.receipt.Ack()
	default:
		_ = m.receipt.NakWithDelay(sources.RedeliverAfter)
	}
}

func (in *intake) release(m *message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.held, m)
	in.laneOf(m).bytes -= m.size
}

// handBack waits for the workers to stop, and gives what they left to the next leader at once.
func (in *intake) handBack() {
	in.workers.Wait()
	in.eachReceipt(func(r receipt) error { return r.NakWithDelay(0) })
	in.mu.Lock()
	defer in.mu.Unlock()
	clear(in.held)
}

func (in *intake) eachReceipt(tell func(receipt) error) {
	in.mu.Lock()
	receipts := make([]receipt, 0, len(in.held))
	for m := range in.held {
		if m.receipt != nil {
			receipts = append(receipts, m.receipt)
		}
	}
	in.mu.Unlock()
	for _, r := range receipts {
		_ = tell(r)
	}
}
