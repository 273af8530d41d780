// Package mirror keeps a slim copy of what a watch shows.
//
// It differs from an informer in three ways that Lifeboat depends on: it shows our own writes at once, it
// keeps only what it is asked to, and it is back within two seconds of an outage's end.
package mirror

import (
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

// Mirror holds a *T for each object of type O.
type Mirror[O metav1.Object, T any] struct {
	feed Feed[O]
	slim func(O) *T

	mu        sync.RWMutex
	entries   map[cache.ObjectName]entry[T]
	indexes   []*Index[T]
	listeners map[*listener[T]]struct{}
	seen      string // how far the watch has come
	synced    chan struct{}
}

type entry[T any] struct {
	name    cache.ObjectName
	version string
	value   *T
	putAt   time.Time // when it came from a write or a read of ours, ahead of the watch
}

type listener[T any] func(before, after *T)

// New returns a Mirror that keeps what slim makes of each object, unless that is nil. It is empty until it is Run.
func New[O metav1.Object, T any](feed Feed[O], slim func(O) *T) *Mirror[O, T] {
	return &Mirror[O, T]{
		feed: feed, slim: slim, synced: make(chan struct{}),
		entries: map[cache.ObjectName]entry[T]{}, listeners: map[*listener[T]]struct{}{},
	}
}

// Synced is closed once the first list is in. Until then a Mirror looks like an empty cluster.
func (m *Mirror[O, T]) Synced() <-chan struct{} { return m.synced }

// IsSynced reports whether the first list is in.
func (m *Mirror[O, T]) IsSynced() bool {
	select {
	case <-m.synced:
		return true
	default:
		return false
	}
}

// Get returns an object, or nil.
func (m *Mirror[O, T]) Get(namespace, name string) *T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.entries[cache.NewObjectName(namespace, name)].value
}

// All lists the objects, in no order.
func (m *Mirror[O, T]) All() []*T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	all := make([]*T, 0, len(m.entries))
	for _, e := range m.entries {
		all = append(all, e.value)
	}
	return all
}

// OnChange calls changed after each change until stop is called. Either side is nil where the object does
// not exist, and both are when the first list is in. Calls can come at once and out of order.
func (m *Mirror[O, T]) OnChange(changed func(before, after *T)) (stop func()) {
	l := listener[T](changed)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listeners[&l] = struct{}{}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.listeners, &l)
	}
}

// Put shows an object that the API server has just returned, unless the watch is already past it.
// The object belongs to the Mirror from then on.
func (m *Mirror[O, T]) Put(object O) *T {
	e := m.entryOf(object)
	e.putAt = time.Now()
	m.update(func(changes *changes[T]) {
		if newer(e.version, m.seen) && newer(e.version, m.entries[e.name].version) {
			m.set(changes, e.name, e)
		}
	})
	return e.value
}

func (m *Mirror[O, T]) entryOf(object O) entry[T] {
	return entry[T]{name: cache.MetaObjectToName(object), version: object.GetResourceVersion(), value: m.slim(object)}
}

type changes[T any] [][2]*T

// update edits under the lock and tells the listeners outside it, so that they can read.
func (m *Mirror[O, T]) update(edit func(*changes[T])) {
	var made changes[T]
	m.mu.Lock()
	edit(&made)
	listeners := make([]listener[T], 0, len(m.listeners))
	for l := range m.listeners {
		listeners = append(listeners, *l)
	}
	m.mu.Unlock()
	for _, change := range made {
		for _, changed := range listeners {
			changed(change[0], change[1])
		}
	}
}

// set stores an entry, or removes the name if the entry is the zero value.
func (m *Mirror[O, T]) set(made *changes[T], name cache.ObjectName, e entry[T]) {
	before := m.entries[name].value
	if e.value == nil {
		delete(m.entries, name)
	} else {
		m.entries[name] = e
	}
	for _, index := range m.indexes {
		index.move(before, e.value)
	}
	if before != e.value {
		*made = append(*made, [2]*T{before, e.value})
	}
}

// newer reports whether resource version a is later than b, which may be absent.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err != nil || order > 0
}
