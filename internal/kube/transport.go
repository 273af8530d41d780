package kube

import (
	"cmp"
	"context"
	"net"
	"net/http"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// newTransport keeps watches off the connection that other requests use. A server takes 100 streams on
// each, and when all are full, every request in flight dials: a storm would spend seconds on handshakes.
func newTransport(config *rest.Config) (http.RoundTripper, error) {
	connect := func(inner transport.WrapperFunc) (http.RoundTripper, error) {
		own := rest.CopyConfig(config)
		own.Dial = new(net.Dialer).DialContext // with a dialer of its own, it shares no connection
		own.WrapTransport = transport.Wrappers(inner, config.WrapTransport)
		return rest.TransportFor(own)
	}
	requests, badRequests := connect(nil)
	watches, badWatches := connect(fewAtATime)
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		next := requests
		if request.URL.Query().Has("watch") {
			next = watches
		}
		response, err := next.RoundTrip(request)
		if see, wanted := request.Context().Value(attemptKey{}).(func(error)); wanted {
			see(err)
		}
		return response, err
	}), cmp.Or(badRequests, badWatches)
}

// fewAtATime bounds the watches that are being opened, and with that the connections that are being dialled.
func fewAtATime(next http.RoundTripper) http.RoundTripper {
	opening := semaphore.NewWeighted(4)
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if err := opening.Acquire(request.Context(), 1); err != nil {
			return nil, err
		}
		defer opening.Release(1)
		return next.RoundTrip(request)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (do roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return do(request) }

type attemptKey struct{}

// OnAttempt has see told of each attempt at a request made with ctx: its error, or nil if the server answered.
// client-go hides a server that hangs up on a watch: it tries ten times, and then reports an empty success.
func OnAttempt(ctx context.Context, see func(error)) context.Context {
	return context.WithValue(ctx, attemptKey{}, see)
}
