// Package pool works off a queue.
package pool

import (
	"context"
	"sync"
)

// Queue is the part of a client-go work queue that hands items out, each to one worker at a time.
type Queue[T any] interface {
	Get() (item T, shutDown bool)
	Done(item T)
	ShutDown()
}

// Work has so many workers call do for a queue's items. It returns once ctx has ended and they have finished.
func Work[T any](ctx context.Context, queue Queue[T], workers int, do func(T)) {
	context.AfterFunc(ctx, queue.ShutDown)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for item, over := queue.Get(); !over && ctx.Err() == nil; item, over = queue.Get() {
				do(item)
				queue.Done(item)
			}
		})
	}
	running.Wait()
}
