package sqs

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/lru"

	"github.com/lifeboat/lifeboat/sources"
)

const (
	// glance is the least that the SDK can hide a message for: it leaves a zero out of the request.
	glance = time.Second
	// lookAway leaves the messages to the real handler once they are visible again.
	lookAway = 2 * glance
	// maxLook bounds the batches of one look, and remembered the messages that are not shown twice.
	maxLook    = 10
	remembered = 10_000
)

// overhear is a dry run's reading of a queue that another handler may depend on.
func (s *source) overhear(ctx context.Context, store sources.Store, q *queue) {
	seen := lru.New(remembered)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for batch := range maxLook {
			patience := glance
			if batch == 0 {
				patience = longPoll
			}
			messages, _ := q.receive(ctx, patience, glance) // the queue keeps its faults
			s.report(store)
			for _, m := range messages {
				if _, shown := seen.Get(aws.ToString(m.MessageId)); !shown && s.take(ctx, store, s.noticesOf(ctx, store, q, m)) == nil {
					seen.Add(aws.ToString(m.MessageId), nil)
				}
			}
			if len(messages) < batchSize {
				return
			}
		}
	}, lookAway)
}
