package gate

import (
	"context"
	"errors"
	"time"
)

// Class is how urgent a request is.
type Class int

// The classes, most urgent first.
const (
	// Doom stores a forced notice or cordons its node.
	Doom Class = iota
	// Forced moves the pods of a forced drain.
	Forced
	// Routine is everything that can wait for a forced drain.
	Routine
	// Background only tells people what happened.
	Background
	classes
)

type priority struct {
	class    Class
	deadline time.Time
}

type priorityKey struct{}

// With gives the requests made with ctx a class and, within it, a deadline; the zero time comes last.
// Requests that have no class pass the gate at once.
func With(ctx context.Context, class Class, deadline time.Time) context.Context {
	return context.WithValue(ctx, priorityKey{}, priority{class, deadline})
}

// AfterDeadlines puts forced requests made with ctx behind those that have a deadline. Others keep their place.
func AfterDeadlines(ctx context.Context) context.Context {
	if p, gated := ctx.Value(priorityKey{}).(priority); gated && p.class == Forced {
		return With(ctx, Forced, time.Time{})
	}
	return ctx
}

type freshKey struct{}

// ErrOutdated is returned for a request that could not leave the gate while it was fresh.
var ErrOutdated = errors.New("the request waited too long for its turn, and has to be decided again")

// FreshFor drops the requests made with ctx that are still waiting after some time, when the decision behind
// them may no longer hold.
func FreshFor(ctx context.Context, d time.Duration) context.Context {
	return context.WithValue(ctx, freshKey{}, time.Now().Add(d))
}

type worthKey struct{}

// WorthFor lets the requests made with ctx keep their place in line, and drops those whose turn comes after some time.
func WorthFor(ctx context.Context, d time.Duration) context.Context {
	return context.WithValue(ctx, worthKey{}, time.Now().Add(d))
}
