package sqs

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat/lifeboat/sources"
)

const (
	// storeTimeout frees a batch's place if the API server hangs. By then its messages have returned.
	storeTimeout = 2 * sources.RedeliverAfter
	// maxRecords bounds the writes under way for a message that names many instances.
	maxRecords = 16
)

// noticesOf reads a message, and counts it if there is nothing in it to store.
func (s *source) noticesOf(ctx context.Context, store sources.Store, q *queue, m types.Message) []sources.Notice {
	body := aws.ToString(m.Body)
	kind, notices, err := s.parse(body, delivery{region: q.region, at: sentAt(m)})
	switch {
	case err != nil:
		slog.Warn("A message cannot be read", "queue", q.url, "error", excerpt(err.Error()), "body", excerpt(body))
		store.Skip(kind, sources.Refused)
		return nil
	case len(notices) == 0 || s.kinds.policy(kind).Ignore:
		if slog.Default().Enabled(ctx, slog.LevelDebug) {
			slog.Debug("A message asks for nothing", "queue", q.url, "body", excerpt(body))
		}
		store.Skip(kind, sources.Ignored)
		return nil
	}
	return notices
}

// take stores a message's notices. The message may be deleted unless an error is returned.
func (s *source) take(ctx context.Context, store sources.Store, notices []sources.Notice) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	var all errgroup.Group
	all.SetLimit(maxRecords)
	for _, notice := range notices {
		all.Go(func() error { return s.record(ctx, store, notice) })
	}
	return all.Wait()
}

func (s *source) record(ctx context.Context, store sources.Store, notice sources.Notice) error {
	instance := notice.Target.Instance
	known := store.OfInstance(instance)
	if launchedSince(notice.Terms, known) {
		store.Skip(notice.Kind, sources.Stale)
		return nil
	}
	notice.Terms.Mode = s.kinds.policy(notice.Kind).modeFor(store.NodeOf(instance))
	notice.Terms.PoweredOff = stillOff(notice.Terms, known)
	_, err := store.Record(ctx, notice)
	if refusal, final := errors.AsType[*sources.Refusal](err); final {
		slog.Warn("A notice was refused", "kind", notice.Kind, "instance", instance, "error", excerpt(refusal.Error()))
		return nil
	}
	return err
}

func sentAt(m types.Message) time.Time {
	millis, err := strconv.ParseInt(m.Attributes[string(types.MessageSystemAttributeNameSentTimestamp)], 10, 64)
	if err != nil {
		return time.Now()
	}
	return time.UnixMilli(millis)
}
