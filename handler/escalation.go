package handler

import (
	"slices"
	"time"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/when"
)

// forcedAt returns when the drain turned forced, or never, and stores that with the Interruptions that
// force it. During a pause only the cloud's notices can force a drain, and they make it alone.
func (d *decider) forcedAt() time.Time {
	heard := where(d.Active, func(i *api.Interruption) bool { return !d.Paused || i.Spec.Event.FromCloud })
	deadline := d.deadlineAmong(heard)

	since := never
	for _, i := range heard {
		at, escalatedFor := never, never
		if i.Spec.Mode == api.Forced {
			at = d.noticedAt(i)
		} else if at = d.escalatedAt(i, deadline); !at.IsZero() {
			escalatedFor = deadline
		}
		at = at.Truncate(time.Second) // as it is stored
		d.amend(func(status *api.Status) { status.ForcedAt.Time, status.EscalatedFor.Time = at, escalatedFor }, i)
		since = when.Earliest(since, at)
	}
	if !since.IsZero() {
		d.reportPaused(where(d.Active, func(i *api.Interruption) bool { return !slices.Contains(heard, i) }))
		d.Active, d.Deadline = heard, deadline
	}
	return since
}

// noticedAt is when a forced Interruption became one.
func (d *decider) noticedAt(i *api.Interruption) time.Time {
	switch {
	case !i.Status.ForcedAt.IsZero():
		return i.Status.ForcedAt.Time
	case byHand(i) && begun(i):
		return d.Now // someone has just changed its mode
	}
	return when.Earliest(askedAt(i), d.Now)
}

// escalatedAt is when a voluntary Interruption turned forced ahead of a deadline, or never. It stays forced
// when the pod with the longest grace period has gone, but not when the deadline has moved.
func (d *decider) escalatedAt(i *api.Interruption, deadline time.Time) time.Time {
	switch {
	case i.Spec.Mode != api.Voluntary || deadline.IsZero():
		return never
	case i.Status.EscalatedFor.Time.Equal(deadline):
		return i.Status.ForcedAt.Time
	}
	if d.NeedsPods, d.Escalation = true, d.escalation(deadline); d.reached(d.Escalation) {
		return when.Earliest(when.Latest(d.Escalation, askedAt(i)), d.Now)
	}
	return never
}

// escalation is early enough for the slowest pod to have its whole grace period.
func (d *decider) escalation(deadline time.Time) time.Time {
	lead := max(d.Policy.Voluntary.EscalateBefore.Duration, margin)
	for _, pod := range d.pods((*drain.Pod).ToMove) {
		if !pod.Finished() {
			lead = max(lead, pod.Grace)
		}
	}
	return deadline.Add(-lead)
}
