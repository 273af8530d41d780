package gate

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/retry"
)

// timeout bounds a request from the moment that it leaves the gate.
const timeout = 15 * time.Second

// ErrNotLeading is returned for a write by a replica that cannot be sure of its lease.
var ErrNotLeading = errors.New("this replica does not hold the lease")

// Wrap puts a transport behind the gate. Writes fail while leading is false, which stops a leader that
// was frozen past its lease.
func (g *Gate) Wrap(next http.RoundTripper, leading func() bool) http.RoundTripper {
	return &transport{g, next, kube.AnswerWithin(timeout, next), leading}
}

type transport struct {
	gate          *Gate
	next, bounded http.RoundTripper
	leading       func() bool
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	p, gated := request.Context().Value(priorityKey{}).(priority)
	if !gated {
		return t.next.RoundTrip(request)
	}
	if err := t.gate.enter(request.Context(), p); err != nil {
		return nil, err
	}
	response, err := t.send(request, p)
	if err == nil && shedsLoad(response) {
		// Keeping the slot for a while narrows the gate for as long as the server is overloaded.
		time.AfterFunc(retry.After, func() { t.gate.leave(p.class) })
	} else {
		t.gate.leave(p.class)
	}
	return response, err
}

func (t *transport) send(request *http.Request, p priority) (*http.Response, error) {
	if until, limited := request.Context().Value(worthKey{}).(time.Time); limited && time.Now().After(until) {
		return nil, ErrOutdated
	}
	if request.Method != http.MethodGet && p.class != Background && !t.leading() {
		return nil, ErrNotLeading
	}
	return t.bounded.RoundTrip(request)
}

// shedsLoad tells the server's own 429, which is plain text, from a budget's, which is a Status.
func shedsLoad(response *http.Response) bool {
	return response.StatusCode == http.StatusTooManyRequests && strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain")
}
