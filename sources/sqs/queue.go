package sqs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// The rights that reading a queue needs.
const (
	rightReceive = "sqs:ReceiveMessage"
	rightDelete  = "sqs:DeleteMessage"
)

const (
	// batchSize is the most messages that SQS takes or gives in one call.
	batchSize = 10
	// deleteAttempts bounds the tries at a batch's failed entries. What is left returns, as a duplicate.
	deleteAttempts = 3
)

var regionName = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+-\d+$`)

// queue is one SQS queue, and how it last answered.
type queue struct {
	url, region string
	client      *sqs.Client

	mu     sync.Mutex
	faults map[string]error // by right
}

// parseQueue takes the region from the URL where it can: the SDK sends to its own endpoint, not to the
// URL's host, so no other region would find the queue.
func parseQueue(address, region string) (*queue, error) {
	address = strings.TrimRight(strings.TrimSpace(address), "/")
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.Path == "" || u.Fragment != "" {
		return nil, fmt.Errorf("%q is not a queue URL such as https://sqs.us-east-1.amazonaws.com/123456789012/name", address)
	}
	labels := strings.Split(u.Hostname(), ".")
	if i := slices.IndexFunc(labels, regionName.MatchString); i >= 0 {
		region = labels[i]
	} else if u.Hostname() == "queue.amazonaws.com" {
		region = "us-east-1"
	}
	return &queue{url: address, region: region, faults: map[string]error{}}, nil
}

func (q *queue) connect(config aws.Config) error {
	if q.region = cmp.Or(q.region, config.Region); q.region == "" {
		return fmt.Errorf("the URL of the queue %s names no region: set --aws-region", q.url)
	}
	config.Region = q.region
	q.client = sqs.NewFromConfig(config)
	return nil
}

// receive waits for messages, and hides those that it gets for a time.
func (q *queue) receive(ctx context.Context, wait, hide time.Duration) ([]types.Message, error) {
	output, err := call(ctx, rightReceive, wait+callTimeout, q.client.ReceiveMessage, &sqs.ReceiveMessageInput{
		QueueUrl: &q.url, MaxNumberOfMessages: batchSize, WaitTimeSeconds: int32(wait.Seconds()), VisibilityTimeout: int32(hide.Seconds()),
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameSentTimestamp},
	})
	if q.note(ctx, rightReceive, err) != nil {
		return nil, err
	}
	return output.Messages, nil
}

// remove deletes up to a batch of messages.
func (q *queue) remove(ctx context.Context, receipts []*string) {
	entries := make([]types.DeleteMessageBatchRequestEntry, len(receipts))
	for i, receipt := range receipts {
		entries[i] = types.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: receipt}
	}
	for attempt := 0; attempt < deleteAttempts && len(entries) > 0; attempt++ {
		output, err := call(ctx, rightDelete, callTimeout, q.client.DeleteMessageBatch, &sqs.DeleteMessageBatchInput{QueueUrl: &q.url, Entries: entries})
		if q.note(ctx, rightDelete, err) != nil {
			return
		}
		entries = slices.DeleteFunc(entries, func(entry types.DeleteMessageBatchRequestEntry) bool {
			return !slices.ContainsFunc(output.Failed, func(failed types.BatchResultErrorEntry) bool { return aws.ToString(failed.Id) == *entry.Id })
		})
	}
}

// probeReceive asks for more than a batch, which SQS refuses without handing out a message. Even a receive
// that hid nothing would count towards the queue's dead-letter limit.
func (q *queue) probeReceive(ctx context.Context) error {
	_, err := call(ctx, rightReceive, callTimeout, q.client.ReceiveMessage,
		&sqs.ReceiveMessageInput{QueueUrl: &q.url, MaxNumberOfMessages: batchSize + 1, VisibilityTimeout: 1})
	return q.note(ctx, rightReceive, unlessInvalid(err))
}

// probeDelete deletes by a receipt that no message has.
func (q *queue) probeDelete(ctx context.Context) error {
	_, err := call(ctx, rightDelete, callTimeout, q.client.DeleteMessage, &sqs.DeleteMessageInput{QueueUrl: &q.url, ReceiptHandle: new(probeName)})
	return q.note(ctx, rightDelete, unlessInvalid(err))
}

// unlessInvalid drops the error that a probe asks for.
func unlessInvalid(err error) error {
	if hasCode(err, "InvalidParameterValue", "ReadCountOutOfRange", "ReceiptHandleIsInvalid", "ValidationError") {
		return nil
	}
	return err
}

// note keeps a call's result, and returns it. A call that Lifeboat itself broke off says nothing of the queue.
func (q *queue) note(ctx context.Context, right string, err error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !errors.Is(ctx.Err(), context.Canceled) {
		q.faults[right] = err
	}
	return err
}

func (q *queue) failing(right string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.faults[right]
}

func (q *queue) fault() error {
	if err := cmp.Or(q.failing(rightReceive), q.failing(rightDelete)); err != nil {
		return fmt.Errorf("queue %s: %w (%s)", q.url, err, mend(err))
	}
	return nil
}
