package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// AnswerWithin bounds the wait for an answer to begin, and lets a watch's answer run on.
func AnswerWithin(limit time.Duration, next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		ctx, cancel := context.WithCancel(request.Context())
		timer := time.AfterFunc(limit, cancel)
		response, err := next.RoundTrip(request.WithContext(ctx))
		if late := !timer.Stop(); late && err != nil {
			err = fmt.Errorf("no answer within %s", limit)
		}
		if err != nil {
			cancel()
			return nil, err
		}
		response.Body = body{response.Body, cancel}
		return response, nil
	})
}

type body struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b body) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
