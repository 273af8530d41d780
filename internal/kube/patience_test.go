package kube

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// answersAfter is a server that takes so long to begin its answer.
type answersAfter time.Duration

func (a answersAfter) RoundTrip(request *http.Request) (*http.Response, error) {
	select {
	case <-time.After(time.Duration(a)):
		return &http.Response{Request: request, Body: io.NopCloser(strings.NewReader(""))}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func TestTheRequestTimeoutLetsAWatchRunOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		request := new(http.Request).WithContext(t.Context())
		response, err := AnswerWithin(time.Minute, answersAfter(time.Second)).RoundTrip(request)
		require.NoError(t, err)
		defer response.Body.Close()
		time.Sleep(time.Hour)
		assert.NoError(t, response.Request.Context().Err())
	})
}
