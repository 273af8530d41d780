package nats

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// outlet is the way out for answers, as last seen.
type outlet struct {
	// link is nil while there is no connection.
	link   *link
	health *health
	// kept says that a stream is there to acknowledge each status.
	kept bool
	// err says why no status can be published now.
	err error
}

// openOutlet finds or creates the status stream, and reports whether it is worth looking again.
// Where the stream cannot be had, statuses still go to whoever listens.
func (r *run) openOutlet(ctx context.Context, l *link) (watch bool) {
	out := &outlet{link: l, health: r.health}
	defer r.outlet.Store(out)
	if r.config.Core || r.store.DryRun() {
		return false
	}
	_, err := l.findStatusStream(ctx, &r.config)
	if isDenial(err) {
		r.health.set(keeping, nil)
		return false // one that was made for this user stores what is published all the same
	}
	if errors.Is(err, errMissing) {
		err = l.createStream(ctx, r.config.statusStream())
	}
	if out.kept = err == nil; !out.kept {
		if err = fmt.Errorf("statuses are not kept: %w", err); !lasting(err) {
			out.err = err
		}
	}
	if ctx.Err() == nil {
		r.health.set(keeping, err)
	}
	return true
}

// lasting reports whether a fault will stay until someone mends it.
func lasting(err error) bool {
	refused, isRefusal := errors.AsType[*jetstream.APIError](err)
	_, isMendable := errors.AsType[mendable](err)
	return isDenial(err) || isMendable || isRefusal && refused.Code != http.StatusServiceUnavailable
}

// publish returns once the stream has stored a status or, with no stream, the server has passed it on.
func (o *outlet) publish(ctx context.Context, prefix Subject, msg *nats.Msg) (err error) {
	if o.kept {
		_, err = ask(ctx, o.link, msg.Subject, func(ctx context.Context) (*jetstream.PubAck, error) {
			return o.link.js.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
		})
	} else {
		err = o.link.confirm(string(prefix), func() error { return o.link.conn.PublishMsg(msg) })
	}
	if err != nil {
		err = fmt.Errorf("cannot publish a status: %w", err)
	}
	if ctx.Err() == nil && o.link.alive.Err() == nil {
		o.health.set(publishing, err)
	}
	return err
}
