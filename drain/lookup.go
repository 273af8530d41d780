package drain

import (
	"context"
	"log/slog"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"

	"github.com/lifeboat/lifeboat/internal/retry"
)

// lookups reads objects that few drains need, once each and in the background, so that no pass waits for one.
type lookups[T any] struct {
	fetch func(context.Context, cache.ObjectName) (*T, error)

	mu      sync.Mutex
	started map[cache.ObjectName]*lookup[T]
}

type lookup[T any] struct {
	value *T
	done  bool
}

// get returns an object, which is nil if it does not exist, and whether that is known yet.
func (l *lookups[T]) get(w *Watch, namespace, name string) (*T, bool) {
	key := cache.NewObjectName(namespace, name)
	l.mu.Lock()
	defer l.mu.Unlock()
	if found := l.started[key]; found != nil {
		return found.value, found.done
	}
	if l.started == nil {
		l.started = map[cache.ObjectName]*lookup[T]{}
	}
	result := &lookup[T]{}
	l.started[key] = result

	var warn sync.Once
	go retry.Until(w.ctx, func() error {
		value, err := l.fetch(w.ctx, key)
		if err != nil && !apierrors.IsNotFound(err) {
			warn.Do(func() {
				slog.Warn("a look-up failed; it will be tried again", "node", w.node, "object", key.String(), "error", err)
			})
			return err
		}
		l.mu.Lock()
		*result = lookup[T]{value, true}
		l.mu.Unlock()
		w.changed()
		return nil
	})
	return nil, false
}
