package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// requestTimeout bounds every wait for the server.
	requestTimeout = 3 * time.Second
	// partingTimeout bounds each wait on the way out, which the next leader may be waiting for.
	partingTimeout = 300 * time.Millisecond
	// A silent break is noticed after missedPings of one every pingInterval.
	pingInterval = time.Second
	missedPings  = 3
)

// link is one connection. It does not reconnect: the client's own reconnection gives up on some errors, keeps
// a rotated NKey's old public half, and sends what was buffered before the outage as if it were news.
type link struct {
	conn *nats.Conn
	js   jetstream.JetStream
	// alive ends, with the cause, when the connection does.
	alive context.Context
	end   context.CancelCauseFunc

	mu       sync.Mutex
	requests map[*request]struct{}
}

// request is a wait for a reply that will not come if the server denies its subject.
type request struct {
	subject string
	cancel  context.CancelCauseFunc
}

// dial connects. What goes wrong later, and is the result of no request, is passed to complain.
func (a access) dial(ctx context.Context, complain func(error)) (*link, error) {
	options, err := a.options()
	if err != nil {
		return nil, err
	}
	l := &link{requests: map[*request]struct{}{}}
	l.alive, l.end = context.WithCancelCause(context.WithoutCancel(ctx))
	options.Name, options.AllowReconnect = "lifeboat", false
	options.PingInterval, options.MaxPingsOut, options.FlusherTimeout = pingInterval, missedPings, requestTimeout
	options.ClosedCB = func(conn *nats.Conn) {
		l.end(fmt.Errorf("lost the connection: %w", cmp.Or(conn.LastError(), nats.ErrConnectionClosed)))
	}
	options.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if denied := asDenial(err); denied != nil {
			if !l.deny(denied) {
				complain(denied)
			}
		} else if errors.Is(err, nats.ErrSlowConsumer) {
			complain(err)
		}
	}

	// Connect takes no context, and a shutdown must not wait for it.
	connected := make(chan error, 1)
	go func() { connected <- l.connect(options) }()
	select {
	case err = <-connected:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		l.end(err)
		return nil, fmt.Errorf("cannot connect: %w", err)
	}
	return l, nil
}

func (l *link) connect(options nats.Options) (err error) {
	if l.conn, err = options.Connect(); err != nil {
		return err
	}
	context.AfterFunc(l.alive, l.conn.Close)
	l.js, err = jetstream.New(l.conn)
	return err
}

// close sends what is buffered, and hangs up.
func (l *link) close() {
	_ = l.conn.FlushTimeout(partingTimeout) // an acknowledgement that is lost costs a redelivery
	l.end(nats.ErrConnectionClosed)
}

// ask makes a request on a subject, or on one that starts with it. A denial fails it at once, and not as a timeout.
func ask[T any](ctx context.Context, l *link, subject string, do func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.alive, func() { cancel(context.Cause(l.alive)) })()
	ctx, stop := context.WithTimeoutCause(ctx, requestTimeout, fmt.Errorf("no reply on %s", subject))
	defer stop()

	r := &request{subject, cancel}
	l.mu.Lock()
	l.requests[r] = struct{}{}
	l.mu.Unlock()
	reply, err := do(ctx)
	l.mu.Lock()
	delete(l.requests, r)
	l.mu.Unlock()

	switch {
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrJetStreamNotEnabled),
		errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		err = errNoJetStream
	case err != nil:
		err = cmp.Or(context.Cause(ctx), context.Cause(l.alive), err)
	}
	return reply, err
}

var errNoJetStream = mendable{
	errors.New("JetStream is not enabled for this account"), "enable it, or set nats.core to true",
}

// confirm does something that has no reply on a subject that starts with prefix, and waits until the server has taken it.
func (l *link) confirm(prefix string, do func() error) error {
	before := l.conn.LastError()
	if err := do(); err != nil {
		return err
	}
	if err := l.conn.FlushTimeout(requestTimeout); err != nil {
		return err
	}
	after := l.conn.LastError()
	if denied := asDenial(after); denied != nil && !errors.Is(after, before) && strings.HasPrefix(denied.subject, prefix) {
		return denied
	}
	return nil
}

// deny fails the requests that a denial concerns, and reports whether there were any.
func (l *link) deny(denied *denial) (found bool) {
	if denied.subscribe {
		l.end(denied) // nothing arrives on this connection any more
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for r := range l.requests {
		if denied.subject == r.subject || strings.HasPrefix(denied.subject, r.subject+".") {
			r.cancel(denied)
			found = true
		}
	}
	return found
}
