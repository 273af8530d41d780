package main

import "golang.org/x/sync/errgroup"

func mapped[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// each does something for all items, some at a time, and returns the first error.
func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
