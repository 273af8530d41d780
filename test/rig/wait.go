package rig

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// patience is long, since a busy machine is no failure.
	patience     = time.Minute
	pollInterval = 40 * time.Millisecond
)

// poll reports whether a condition came true before the limit passed or the context ended.
func poll(ctx context.Context, limit time.Duration, condition func() bool) bool {
	done := func(context.Context) (bool, error) { return condition(), nil }
	return wait.PollUntilContextTimeout(ctx, pollInterval, limit, true, done) == nil
}

func within(t T, limit time.Duration, what string, condition func() bool) {
	t.Helper()
	if !poll(t.Context(), limit, condition) {
		Must(t, t.Context().Err())
		t.Fatalf("waited %s in vain until %s", limit, what)
	}
}

// Eventually waits for a condition, and ends the test after a minute.
func (c *Cluster) Eventually(what string, condition func() bool) {
	c.T.Helper()
	within(c.T, patience, what, condition)
}

// Within is Eventually with a limit of the caller's.
func (c *Cluster) Within(limit time.Duration, what string, condition func() bool) {
	c.T.Helper()
	within(c.T, limit, what, condition)
}

// Never ends the test if a condition comes true during a period.
func (c *Cluster) Never(period time.Duration, what string, condition func() bool) {
	c.T.Helper()
	if poll(c.Ctx, period, condition) {
		c.T.Fatalf("it must not happen that %s", what)
	}
	c.Must(c.Ctx.Err())
}

// Sleep lets time pass.
func (c *Cluster) Sleep(period time.Duration) {
	c.T.Helper()
	select {
	case <-time.After(period):
	case <-c.Ctx.Done():
		c.Must(c.Ctx.Err())
	}
}

// Not negates a condition.
func Not(condition func() bool) func() bool { return func() bool { return !condition() } }

// Each calls do for 0 to n-1, many at a time, and ends the test on the first error.
func (c *Cluster) Each(n int, do func(i int) error) {
	c.T.Helper()
	group, ctx := errgroup.WithContext(c.Ctx)
	group.SetLimit(32)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	c.Must(group.Wait())
	c.Must(c.Ctx.Err())
}
