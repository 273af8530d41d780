package mirror

import (
	"slices"
	"sync"
)

// Index finds a Mirror's objects by a key.
type Index[T any] struct {
	mu     *sync.RWMutex
	key    func(*T) string
	groups map[string][]*T
}

// Index adds an index, before the Mirror runs. Objects whose key is empty are left out.
func (m *Mirror[O, T]) Index(key func(*T) string) *Index[T] {
	index := &Index[T]{mu: &m.mu, key: key, groups: map[string][]*T{}}
	m.indexes = append(m.indexes, index)
	return index
}

// Get lists the objects with a key, in no order.
func (x *Index[T]) Get(key string) []*T {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Clone(x.groups[key])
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
		if i := slices.Index(x.groups[key], before); i >= 0 {
			x.groups[key] = slices.Delete(x.groups[key], i, i+1)
		}
		if len(x.groups[key]) == 0 {
			delete(x.groups, key)
		}
	}
	if after == nil {
		return
	}
	if key := x.key(after); key != "" {
		x.groups[key] = append(x.groups[key], after)
	}
}
