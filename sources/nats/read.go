package nats

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lifeboat/lifeboat/internal/when"
)

const (
	pullBatch  = 256
	pullExpiry = 4 * time.Second
)

// read receives messages until something fails or ctx ends.
func (r *run) read(ctx context.Context, l *link) error {
	if r.config.Core {
		return r.subscribe(ctx, l)
	}
	consumer, err := r.openConsumer(ctx, l)
	if err != nil {
		return err
	}
	return fmt.Errorf("cannot read stream %s: %w", r.config.Stream, r.consume(ctx, l, consumer))
}

func (r *run) subscribe(ctx context.Context, l *link) error {
	subject := string(r.config.Subject)
	err := l.confirm(subject, func() error {
		_, err := l.conn.Subscribe(subject, func(msg *nats.Msg) {
			r.receive(&message{subject: msg.Subject, sentAt: time.Now()}, msg.Header, msg.Data)
		})
		return err
	})
	if err != nil {
		l.end(err) // so that a retry never subscribes twice
		return err
	}
	r.readingIs(nil)
	<-ctx.Done()
	return nil
}

// openConsumer creates only what it has found missing, so a user who may create nothing can read too.
func (r *run) openConsumer(ctx context.Context, l *link) (jetstream.Consumer, error) {
	stream := r.config.eventStream()
	_, err := l.findStream(ctx, stream)
	switch {
	case isDenial(err):
		err = nil
	case errors.Is(err, errMissing) && r.store.DryRun():
		err = fmt.Errorf("%w, and a dry run creates none", err)
	case errors.Is(err, errMissing):
		if err = l.createStream(ctx, stream); subjectsTaken(err) {
			err = mendable{err, "set nats.stream to the stream that stores " + string(r.config.Subject)}
		}
	}
	if err != nil {
		return nil, err
	}
	if r.store.DryRun() {
		return l.createConsumer(ctx, r.config.Stream, r.onlooker())
	}
	consumer, err := l.findConsumer(ctx, &r.config)
	if errors.Is(err, errMissing) {
		return l.createConsumer(ctx, r.config.Stream, r.config.consumer())
	}
	return consumer, err
}

// onlooker is a dry run's consumer. It takes nothing from the durable one, and goes when the dry run does.
func (r *run) onlooker() jetstream.ConsumerConfig {
	want := jetstream.ConsumerConfig{
		Name:          "lifeboat-dry-run-" + rand.Text(),
		FilterSubject: string(r.config.Subject),
		AckPolicy:     jetstream.AckNonePolicy, InactiveThreshold: 2 * pullExpiry,
	}
	if last := r.readUntil.Load(); last != nil {
		want.DeliverPolicy, want.OptStartTime = jetstream.DeliverByStartTimePolicy, new(last.Add(time.Nanosecond))
	}
	return want
}

func (r *run) consume(ctx context.Context, l *link, consumer jetstream.Consumer) error {
	limits := consumer.CachedInfo().Config
	expiry := min(pullExpiry, cmp.Or(limits.MaxRequestExpires, pullExpiry))
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	pulling, err := consumer.Consume(r.delivered,
		jetstream.PullMaxMessages(min(pullBatch, cmp.Or(limits.MaxRequestBatch, pullBatch))),
		jetstream.PullExpiry(expiry), jetstream.PullHeartbeat(expiry/2),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { fail(err) }))
	if err != nil {
		return err
	}
	r.readingIs(nil)
	// A consumer that is paused, or has its filter changed, looks like a quiet stream.
	for !r.store.DryRun() && when.Sleep(ctx, lookAgainAfter) {
		if _, err := l.findConsumer(ctx, &r.config); err != nil {
			fail(err)
		}
	}
	<-ctx.Done()

	// What has arrived goes to the intake, which stores it or hands it back.
	closed := pulling.Closed()
	pulling.Drain()
	select {
	case <-closed:
	case <-time.After(partingTimeout):
	}
	return context.Cause(ctx)
}

func (r *run) delivered(msg jetstream.Msg) {
	m := &message{subject: msg.Subject(), sentAt: time.Now()}
	if stored, err := msg.Metadata(); err == nil {
		m.sentAt, m.sequence = stored.Timestamp, stored.Sequence.Stream
	}
	if r.store.DryRun() {
		r.readUntil.Store(new(m.sentAt))
	} else {
		m.receipt = msg
	}
	r.receive(m, msg.Headers(), msg.Data())
}
