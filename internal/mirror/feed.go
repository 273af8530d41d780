package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/lifeboat/lifeboat/internal/gate"
	"github.com/lifeboat/lifeboat/internal/health"
	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/metrics"
	"github.com/lifeboat/lifeboat/internal/retry"
)

// Client is the part of a typed client that a Feed reads through.
type Client[L runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (L, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Feed says which objects a Mirror follows.
type Feed[O metav1.Object] struct {
	Fields, Labels string
	// Indexed is for a few objects among many. They are listed first, because the API server has its indexes
	// only for a list: to stream them, it would read all the others.
	Indexed bool

	health *health.Reporter
	list   cache.ListWithContextFunc
	watch  cache.WatchFuncWithContext
}

// Health returns a new Reporter for the watches of one resource.
func Health(resource string) *health.Reporter {
	return health.New("the watch on "+resource, metrics.WatchUp.WithLabelValues(resource))
}

// From returns a Feed of all that a client lists.
func From[O metav1.Object, L runtime.Object](client Client[L], reporter *health.Reporter) Feed[O] {
	return Feed[O]{health: reporter, watch: client.Watch, list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}}
}

// Runner is a Mirror of any type.
type Runner interface {
	Run(ctx context.Context)
	Synced() <-chan struct{}
	IsSynced() bool
	Fault() error
}

// Load runs some Mirrors until ctx ends, and returns once all are synced or one has failed. It is for a
// command, which should not wait out an outage.
func Load(ctx context.Context, mirrors ...Runner) error {
	for _, m := range mirrors {
		go m.Run(ctx)
	}
	return wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) {
		for _, m := range mirrors {
			if !m.IsSynced() {
				return false, m.Fault()
			}
		}
		return true, nil
	})
}

// Fault says why the watch is failing, if it is.
func (m *Mirror[O, T]) Fault() error { return m.feed.health.Fault() }

// Run follows the feed until ctx ends.
func (m *Mirror[O, T]) Run(ctx context.Context) {
	quiet := logr.Discard() // the Reporter says it once, where the reflector would each second
	var kind O
	cache.NewReflectorWithOptions(m.feed.listWatch(), kind, store[O, T]{m}, cache.ReflectorOptions{
		Name: "mirror", TypeDescription: "object", Logger: &quiet, Backoff: &wait.Backoff{Duration: retry.After / 2, Jitter: 1},
	}).RunWithContext(logr.NewContext(ctx, quiet))
}

// CatchUp shows what the API server holds now for a field selector, however far behind the watch is.
func (m *Mirror[O, T]) CatchUp(ctx context.Context, fields string) error {
	return m.feed.Each(ctx, fields, func(object O) error {
		m.Put(object)
		return nil
	})
}

// Each lists the objects of a field selector, with only a few pages of them in memory at a time.
func (f Feed[O]) Each(ctx context.Context, fields string, do func(O) error) error {
	pages := pager.New(pager.ListPageFunc(f.list))
	pages.PageBufferSize = 0
	return pages.EachListItemWithAlloc(ctx, metav1.ListOptions{FieldSelector: fields}, func(item runtime.Object) error {
		object, ok := item.(O)
		if !ok {
			return fmt.Errorf("unexpected %T in a list", item)
		}
		return do(object)
	})
}

// IsWatchListSemanticsUnSupported is how client-go asks whether to list first.
func (f Feed[O]) IsWatchListSemanticsUnSupported() bool { return f.Indexed }

func (f Feed[O]) listWatch() cache.ListerWatcher {
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.FieldSelector, options.LabelSelector = f.Fields, f.Labels
		if options.ResourceVersion == "0" {
			options.ResourceVersion = "" // a first list must not be older than the cordon before it
		}
		if f.Indexed {
			options.Limit = 0
		}
		return options
	}
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := f.list(ctx, narrow(options))
			if err != nil {
				f.report(ctx, err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			var unanswered error
			watcher, err := f.watch(kube.OnAttempt(ctx, func(err error) {
				if unanswered = err; err != nil {
					f.report(ctx, err)
				}
			}), narrow(options))
			err = cmp.Or(err, unanswered)
			f.report(ctx, err)
			return watcher, err
		},
	}, f)
}

func (f Feed[O]) report(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil, apierrors.IsInvalid(err), apierrors.IsResourceExpired(err), errors.Is(err, gate.ErrOutdated): // the reflector lists instead
	case apierrors.IsNotFound(err):
		f.health.Report(fmt.Errorf("its CustomResourceDefinition is missing, so install the chart: %w", err))
	case apierrors.IsForbidden(err):
		f.health.Report(fmt.Errorf("a right is missing (the chart's RBAC grants the controller's): %w", err))
	default:
		f.health.Report(err)
	}
}

// store is a Mirror as the reflector sees it.
type store[O metav1.Object, T any] struct{ *Mirror[O, T] }

// aheadFor bounds how long an entry may claim to be ahead of a list, since restoring etcd turns versions back.
const aheadFor = time.Minute

func (s store[O, T]) entry(object any) entry[T] {
	if raw, ok := object.(O); ok {
		return s.entryOf(raw)
	}
	e, _ := object.(entry[T])
	return e
}

// Transformer slims each object of a streamed list as it arrives.
func (s store[O, T]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return s.entry(object), nil }
}

func (s store[O, T]) Add(object any) error { return s.Update(object) }

func (s store[O, T]) Update(object any) error {
	e := s.entry(object)
	s.see(e, e)
	return nil
}

func (s store[O, T]) Delete(object any) error {
	s.see(s.entry(object), entry[T]{})
	return nil
}

func (s store[O, T]) see(event, result entry[T]) {
	s.update(func(made *changes[T]) {
		if s.seen = event.version; newer(event.version, s.entries[event.name].version) {
			s.set(made, event.name, result)
		}
	})
}

func (s store[O, T]) Replace(objects []any, version string) error {
	listed := make(map[cache.ObjectName]entry[T], len(objects))
	for _, object := range objects {
		e := s.entry(object)
		listed[e.name] = e
	}
	s.update(func(made *changes[T]) {
		s.seen = version
		for name, held := range s.entries {
			if time.Since(held.putAt) < aheadFor && newer(held.version, version) {
				delete(listed, name)
			} else if _, stays := listed[name]; !stays {
				s.set(made, name, entry[T]{})
			}
		}
		for name, e := range listed {
			if e.version != s.entries[name].version {
				s.set(made, name, e)
			}
		}
		if !s.IsSynced() {
			close(s.synced)
			*made = append(*made, [2]*T{})
		}
	})
	return nil
}

func (store[O, T]) Resync() error { return nil }
