// Package health turns a stream of successes and failures into a gauge and a quiet log.
package health

import (
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lifeboat/lifeboat/internal/metrics"
)

// remindAfter spaces the lines of one outage, whose errors tend to differ in a port or a request ID.
const remindAfter = time.Minute

// Reporter follows one thing that Lifeboat depends on.
type Reporter struct {
	what string
	up   prometheus.Gauge

	mu       sync.Mutex
	fault    error
	loggedAt time.Time
}

// New returns a Reporter for what the log calls what.
func New(what string, up prometheus.Gauge) *Reporter { return &Reporter{what: what, up: up} }

// Report takes the latest result.
func (r *Reporter) Report(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.up.Set(metrics.Bool(err == nil))
	switch {
	case err == nil && r.fault != nil:
		slog.Info(r.what + " works again")
		r.fault = nil
	case err != nil && (r.fault == nil || time.Since(r.loggedAt) > remindAfter && err.Error() != r.fault.Error()):
		slog.Error(r.what+" is failing; it will be tried again", "error", err)
		r.fault, r.loggedAt = err, time.Now()
	}
}

// Fault returns the failure that was last logged, if it still holds.
func (r *Reporter) Fault() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fault
}
