package drain

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/lifeboat/lifeboat/internal/gate"
	"github.com/lifeboat/lifeboat/internal/mirror"
)

// relistAfter is the age at which a list is made again instead of being watched from. To begin a watch, the API
// server goes through every change to any pod since the list, which in a storm grows with the square of its size.
const relistAfter = 15 * time.Second

// list starts afresh on the node's pods.
func (w *Watch) list(ctx context.Context) {
	if w.pods != nil {
		w.stopPods()
	}
	start := make(chan struct{})
	w.startWatching = sync.OnceFunc(func() { close(start) })
	feed := mirror.From[*corev1.Pod](watchLast{w.kube.CoreV1().Pods(metav1.NamespaceAll), start}, w.podHealth)
	feed.Fields, feed.Indexed = onNode(w.node), true
	w.pods, w.listed = mirror.New(feed, w.slimPod), false
	w.pods.OnChange(func(_, _ *Facts) { w.changed() })

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unhook := context.AfterFunc(w.ctx, cancel)
	w.stopPods = func() { unhook(); cancel() }
	go w.pods.Run(ctx)
}

// watchLast opens its watch when told to, and behind the forced evictions that wait. Showing us each pod as it
// is evicted would take the API server's time from the pods that are still to go.
type watchLast struct {
	typedcorev1.PodInterface
	start <-chan struct{}
}

func (c watchLast) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	ctx = gate.WorthFor(gate.AfterDeadlines(ctx), relistAfter)
	select {
	case <-c.start:
	case <-ctx.Done():
	}
	return c.PodInterface.Watch(ctx, options)
}
