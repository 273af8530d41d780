package nats

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lifeboat/lifeboat/sources"
)

const (
	keepEvents   = 7 * 24 * time.Hour
	keepStatuses = 24 * time.Hour
	streamBytes  = 256 << 20
	// answersPerSubject keeps a flood of refusals from pushing statuses out of their stream.
	answersPerSubject = 10_000

	codeSubjectsOverlap jetstream.ErrorCode = 10065
)

var errMissing = errors.New("does not exist")

func (c *Config) eventStream() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: string(c.Stream), Description: "Maintenance events for Lifeboat",
		Subjects: []string{string(c.Subject)},
		MaxAge:   keepEvents, MaxBytes: streamBytes,
	}
}

func (c *Config) statusStream() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: string(c.StatusStream), Description: "Lifeboat's answers to maintenance events",
		Subjects: []string{string(c.statuses()), string(c.RejectedSubject)},
		MaxAge:   keepStatuses, MaxBytes: streamBytes, MaxMsgsPerSubject: answersPerSubject,
	}
}

// consumer starts at the beginning of the stream, so that it misses nothing that was sent before it was made.
func (c *Config) consumer() jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Durable: string(c.Consumer), FilterSubject: string(c.Subject),
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: sources.RedeliverAfter,
		MaxAckPending: -1, // or slow voluntary events would keep a forced one in the stream
	}
}

// findStream returns the stream with want's name, if it stores want's first subject.
func (l *link) findStream(ctx context.Context, want jetstream.StreamConfig) (*jetstream.StreamInfo, error) {
	stream, err := ask(ctx, l, "$JS.API.STREAM.INFO."+want.Name, func(ctx context.Context) (jetstream.Stream, error) {
		return l.js.Stream(ctx, want.Name)
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("stream %s %w", want.Name, errMissing)
	} else if err != nil {
		return nil, err
	}
	have, subject := stream.CachedInfo().Config, Subject(want.Subjects[0])
	fedByOthers := have.Mirror != nil || len(have.Sources) > 0 || have.SubjectTransform != nil
	if !fedByOthers && !slices.ContainsFunc(have.Subjects, func(s string) bool { return subject.overlaps(Subject(s)) }) {
		return nil, mendable{
			fmt.Errorf("stream %s stores %v, not %s", want.Name, have.Subjects, subject),
			"add the subject to the stream, or change the names under nats in the config",
		}
	}
	return stream.CachedInfo(), nil
}

// findStatusStream settles for a stream of another name, since no two streams can store one subject.
func (l *link) findStatusStream(ctx context.Context, c *Config) (*jetstream.StreamInfo, error) {
	want := c.statusStream()
	found, err := l.findStream(ctx, want)
	if errors.Is(err, errMissing) {
		if other, err := l.streamOf(ctx, c.statuses()); err == nil {
			want.Name = other
			return l.findStream(ctx, want)
		}
	}
	return found, err
}

// createStream makes three copies where it can, since a NATS server may run on the very node that is lost.
func (l *link) createStream(ctx context.Context, want jetstream.StreamConfig) error {
	create := func(replicas int) error {
		want.Replicas = replicas
		_, err := ask(ctx, l, "$JS.API.STREAM.CREATE."+want.Name, func(ctx context.Context) (jetstream.Stream, error) {
			return l.js.CreateStream(ctx, want)
		})
		return err
	}
	err := create(3)
	if _, refused := errors.AsType[*jetstream.APIError](err); refused {
		err = create(1)
	}
	switch {
	case errors.Is(err, jetstream.ErrStreamNameAlreadyInUse):
	case err != nil:
		return fmt.Errorf("cannot create stream %s: %w", want.Name, err)
	default:
		slog.Info("created a NATS stream", "stream", want.Name, "replicas", want.Replicas)
	}
	return nil
}

// streamOf names the stream that stores a subject.
func (l *link) streamOf(ctx context.Context, subject Subject) (string, error) {
	return ask(ctx, l, "$JS.API.STREAM.NAMES", func(ctx context.Context) (string, error) {
		return l.js.StreamNameBySubject(ctx, string(subject))
	})
}

func subjectsTaken(err error) bool {
	refused, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refused.ErrorCode == codeSubjectsOverlap
}

// findConsumer returns the durable consumer, if it can hold a message until that is stored.
func (l *link) findConsumer(ctx context.Context, c *Config) (jetstream.Consumer, error) {
	subject := fmt.Sprintf("$JS.API.CONSUMER.INFO.%s.%s", c.Stream, c.Consumer)
	consumer, err := ask(ctx, l, subject, func(ctx context.Context) (jetstream.Consumer, error) {
		return l.js.Consumer(ctx, string(c.Stream), string(c.Consumer))
	})
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, jetstream.ErrConsumerNotFound):
		return nil, fmt.Errorf("consumer %s %w", c.Consumer, errMissing)
	case errors.Is(err, jetstream.ErrNotPullConsumer):
		return nil, c.unfitConsumer("is a push consumer")
	case err != nil:
		return nil, err
	}
	have := consumer.CachedInfo().Config
	filters := append([]string{have.FilterSubject}, have.FilterSubjects...)
	switch {
	case have.AckPolicy != jetstream.AckExplicitPolicy:
		return nil, c.unfitConsumer("does not wait for each message to be acknowledged")
	case consumer.CachedInfo().Paused:
		return nil, mendable{fmt.Errorf("consumer %s is paused", c.Consumer), fmt.Sprintf("nats consumer resume %s %s", c.Stream, c.Consumer)}
	case have.HeadersOnly:
		return nil, c.unfitConsumer("delivers only headers")
	case !slices.Equal(filters, []string{""}) && !slices.ContainsFunc(filters, func(f string) bool { return c.Subject.overlaps(Subject(f)) }):
		return nil, c.unfitConsumer("filters out " + string(c.Subject))
	}
	return consumer, nil
}

func (c *Config) unfitConsumer(why string) error {
	return mendable{
		fmt.Errorf("consumer %s %s", c.Consumer, why),
		"delete it, or set nats.consumer to a new name, and Lifeboat makes its own",
	}
}

func (l *link) createConsumer(ctx context.Context, stream Name, want jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	consumer, err := ask(ctx, l, "$JS.API.CONSUMER.CREATE."+string(stream), func(ctx context.Context) (jetstream.Consumer, error) {
		return l.js.CreateConsumer(ctx, string(stream), want)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot create a consumer on stream %s: %w", stream, err)
	}
	return consumer, nil
}
