package fakeaws

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"encoding/json"
	"path"
	"strconv"
	"strings"
	"time"
)

const defaultVisibility = 30 * time.Second

// sqsInput has the fields of every SQS action that is served.
type sqsInput struct {
	QueueURL, MessageBody, MessageGroupID string
	MaxNumberOfMessages, WaitTimeSeconds  int
	Entries                               []sqsEntry
	sqsEntry
}

type sqsEntry struct {
	ID, ReceiptHandle string
	VisibilityTimeout *int
}

func (e sqsEntry) visibility() time.Duration {
	if e.VisibilityTimeout == nil {
		return defaultVisibility
	}
	return time.Duration(*e.VisibilityTimeout) * time.Second
}

func (s *Server) sqs(ctx context.Context, action string, body []byte) (object, *failure) {
	var in sqsInput
	if json.Unmarshal(body, &in) != nil || in.MaxNumberOfMessages > 10 || in.WaitTimeSeconds > 20 {
		return nil, badRequest("InvalidParameterValue", "A parameter is out of range.")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[path.Base(in.QueueURL)]
	if q == nil {
		return nil, badRequest("QueueDoesNotExist", "The specified queue does not exist.")
	}
	switch action {
	case "SendMessage":
		m := q.add(in.MessageGroupID, in.MessageBody)
		q.wake()
		return object{"MessageId": m.id, "MD5OfMessageBody": checksum(m.body)}, nil
	case "ReceiveMessage":
		return q.receive(ctx, in)
	case "DeleteMessage", "ChangeMessageVisibility":
		q.settle(action, in.sqsEntry)
		return object{}, nil
	case "DeleteMessageBatch", "ChangeMessageVisibilityBatch":
		return q.settleBatch(strings.TrimSuffix(action, "Batch"), in.Entries)
	case "GetQueueAttributes":
		return object{"Attributes": q.attributes()}, nil
	}
	return nil, badRequest("UnsupportedOperation", action+" is not served.")
}

// receive is a long poll. It lets go of the server's lock while it waits.
func (q *Queue) receive(ctx context.Context, in sqsInput) (object, *failure) {
	s := q.server
	if s.faults.OrphanPolls {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(in.WaitTimeSeconds)*time.Second)
	defer cancel()
	for {
		if s.faults.Down {
			return nil, errDown
		}
		if taken := q.take(cmp.Or(in.MaxNumberOfMessages, 1), in.visibility()); len(taken) > 0 {
			return object{"Messages": describe(taken)}, nil
		}
		changed := q.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		case <-s.closed:
			cancel()
		}
		s.mu.Lock()
		if ctx.Err() != nil {
			return object{}, nil
		}
	}
}

func describe(messages []*message) (all []object) {
	for _, m := range messages {
		all = append(all, object{
			"MessageId": m.id, "ReceiptHandle": m.receipt, "Body": m.body, "MD5OfBody": checksum(m.body),
			"Attributes": object{
				"SentTimestamp":           strconv.FormatInt(m.sentAt.UnixMilli(), 10),
				"ApproximateReceiveCount": strconv.Itoa(m.receives),
			},
		})
	}
	return all
}

func (q *Queue) settle(action string, entry sqsEntry) {
	if action == "DeleteMessage" {
		q.remove(entry.ReceiptHandle)
	} else if m := q.receipts[entry.ReceiptHandle]; m != nil && m.returns != nil {
		q.hide(m, entry.visibility())
	}
}

func (q *Queue) settleBatch(action string, entries []sqsEntry) (object, *failure) {
	switch {
	case len(entries) == 0:
		return nil, badRequest("EmptyBatchRequest", "There should be at least one entry in the request.")
	case len(entries) > 10:
		return nil, badRequest("TooManyEntriesInBatchRequest", "Maximum number of entries per request are 10.")
	}
	done, failed := []object{}, []object{}
	for _, entry := range entries {
		if q.server.dice.Float64() < q.server.faults.BatchFailures {
			failed = append(failed, object{"Id": entry.ID, "Code": "InternalError", "SenderFault": false})
			continue
		}
		q.settle(action, entry)
		done = append(done, object{"Id": entry.ID})
	}
	return object{"Successful": done, "Failed": failed}, nil
}

func (q *Queue) attributes() object {
	return object{
		"QueueArn":                    "arn:aws:sqs:" + Region + ":" + Account + ":" + q.name,
		"DelaySeconds":                seconds(q.delay),
		"VisibilityTimeout":           seconds(defaultVisibility),
		"ApproximateNumberOfMessages": strconv.Itoa(len(q.visible)),
	}
}

func seconds(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }

// checksum is what the SDK checks a body against.
func checksum(body string) string {
	sum := md5.Sum([]byte(body))
	return hex.EncodeToString(sum[:])
}
