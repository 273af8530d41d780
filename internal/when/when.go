// Package when compares times, of which the zero time stands for never.
package when

import (
	"context"
	"slices"
	"time"
)

// Compare orders times earliest first, and never last.
func Compare(a, b time.Time) int {
	if a.IsZero() || b.IsZero() {
		return b.Compare(a)
	}
	return a.Compare(b)
}

// Earliest returns the first of some times to come.
func Earliest(times ...time.Time) time.Time { return slices.MinFunc(times, Compare) }

// Latest returns the last of those times that are set.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// Outlast returns a context that ends some time after ctx does, for work that should not be broken off.
func Outlast(ctx context.Context, by time.Duration) context.Context {
	longer, end := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(by, end) })
	return longer
}

// Sleep reports whether some time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
