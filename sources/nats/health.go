package nats

import (
	"cmp"
	"sync"
	"time"
)

// part is something that can be unwell while the rest works. The most basic comes first.
type part int

const (
	connection part = iota
	// complaints are what the server objects to outside any request, such as an acknowledgement.
	complaints
	reading
	keeping
	publishing
	parts
)

// complaintLasts is how long a complaint counts, since the server never takes one back.
const complaintLasts = 30 * time.Second

// health reports the most basic fault, so that one part's success never hides another's failure.
type health struct {
	report func(error)

	mu      sync.Mutex
	faults  [parts]error
	forgive *time.Timer
	// hasRead is false until reading has been tried. No fault is not yet good health.
	hasRead bool
	stopped bool
}

func (h *health) set(p part, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.faults[p] = err
	h.hasRead = h.hasRead || p == reading
	if fault := cmp.Or(h.faults[:]...); !h.stopped && (fault != nil || h.hasRead) {
		h.report(fault)
	}
}

func (h *health) complain(err error) {
	h.mu.Lock()
	if h.forgive != nil {
		h.forgive.Stop()
	}
	h.forgive = time.AfterFunc(complaintLasts, func() { h.set(complaints, nil) })
	h.mu.Unlock()
	h.set(complaints, err)
}

// stop ends the reports: what fails in a shutdown says nothing of the server.
func (h *health) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopped = true
}

// mendable is a fault that says how to put it right.
type mendable struct {
	fault error
	mend  string
}

func (m mendable) Error() string { return m.fault.Error() + ": " + m.mend }
func (m mendable) Unwrap() error { return m.fault }
