package sqs

import (
	"slices"

	"github.com/lifeboat/lifeboat/api"
)

// These rules say whether a machine has come back. They compare the times of its stored events, so the
// order in which the messages arrived does not matter.

// stillOff reports whether the terms say that the machine is off, and it has not been running since.
func stillOff(terms api.Terms, known []*api.Interruption) bool {
	return terms.PoweredOff && !slices.ContainsFunc(known, func(i *api.Interruption) bool {
		return i.Spec.Event.Kind == kindRunning && !i.Spec.Event.SentAt.Time.Before(terms.DownAt.Time)
	})
}

// launchedSince reports whether the machine has passed a launching hook since the terms took it down.
func launchedSince(terms api.Terms, known []*api.Interruption) bool {
	down := terms.DownAt.Time
	if terms.Hook != nil && !down.IsZero() {
		down = terms.Hook.StartedAt.Time // a group finishes one transition before it starts another
	}
	return !down.IsZero() && slices.ContainsFunc(known, func(i *api.Interruption) bool {
		return i.Spec.Event.Kind == kindLaunch && i.Spec.Hook != nil && i.Spec.Hook.StartedAt.After(down)
	})
}
