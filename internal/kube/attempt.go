package kube

import (
	"context"
	"net/http"
)

type attemptKey struct{}

// OnAttempt has see told of each attempt at a request made with ctx: its error, or nil if the server answered.
// client-go hides a server that hangs up on a watch: it tries ten times, and then reports an empty success.
func OnAttempt(ctx context.Context, see func(error)) context.Context {
	return context.WithValue(ctx, attemptKey{}, see)
}

type attempts struct{ next http.RoundTripper }

func (a attempts) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := a.next.RoundTrip(request)
	if see, wanted := request.Context().Value(attemptKey{}).(func(error)); wanted {
		see(err)
	}
	return response, err
}
