package mirror

import (
	"maps"
	"slices"
	"sync"
)

// Index finds a Mirror's objects by a key.
type Index[T any] struct {
	mu     *sync.RWMutex
	key    func(*T) string
	groups map[string]map[*T]struct{}
}

// Index adds an index, before the Mirror runs. Objects whose key is empty are left out.
func (m *Mirror[O, T]) Index(key func(*T) string) *Index[T] {
	index := &Index[T]{mu: &m.mu, key: key, groups: map[string]map[*T]struct{}{}}
	m.indexes = append(m.indexes, index)
	return index
}

// Get lists the objects with a key, in no order.
func (x *Index[T]) Get(key string) []*T {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Collect(maps.Keys(x.groups[key]))
}

// Count counts the objects with a key.
func (x *Index[T]) Count(key string) int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return len(x.groups[key])
}

func (x *Index[T]) move(before, after *T) {
	if before != nil {
		key := x.key(before)
		if delete(x.groups[key], before); len(x.groups[key]) == 0 {
			delete(x.groups, key)
		}
	}
	if after == nil {
		return
	}
	if key := x.key(after); key != "" {
		if x.groups[key] == nil {
			x.groups[key] = map[*T]struct{}{}
		}
		x.groups[key][after] = struct{}{}
	}
}
