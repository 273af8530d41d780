package rig

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// History is every value that a count has had. It comes from a watch, so it misses none, however brief.
type History struct {
	mu      sync.Mutex
	samples []sample
}

type sample struct {
	count int
	since time.Time
}

// WatchEndpoints follows the number of ready endpoints of an app's Service, from now on.
func (c *Cluster) WatchEndpoints(app string) *History {
	c.T.Helper()
	return watchCount(c, c.Kube.DiscoveryV1().RESTClient(), "endpointslices", discoveryv1.LabelServiceName+"="+app,
		&discoveryv1.EndpointSlice{}, func(slice *discoveryv1.EndpointSlice) (ready int) {
			for _, endpoint := range slice.Endpoints {
				if ptr.Deref(endpoint.Conditions.Ready, false) {
					ready++
				}
			}
			return ready
		})
}

// WatchPods follows the number of an app's pods that are not terminating, from now on.
func (c *Cluster) WatchPods(app string) *History {
	c.T.Helper()
	return watchCount(c, c.Kube.CoreV1().RESTClient(), "pods", appLabel+"="+app,
		&corev1.Pod{}, func(pod *corev1.Pod) int { return oneIf(pod.DeletionTimestamp == nil) })
}

// WatchCordons follows the number of cordoned nodes, from now on.
func (c *Cluster) WatchCordons() *History {
	c.T.Helper()
	return watchCount(c, c.Kube.CoreV1().RESTClient(), "nodes", "",
		&corev1.Node{}, func(node *corev1.Node) int { return oneIf(node.Spec.Unschedulable) })
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func watchCount[O runtime.Object](c *Cluster, client rest.Interface, resource, selector string, kind O, count func(O) int) *History {
	c.T.Helper()
	h := &History{samples: []sample{{}}}
	of := func(object any) int {
		if typed, is := object.(O); is {
			return count(typed)
		}
		return 0
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(client, resource, "", func(o *metav1.ListOptions) { o.LabelSelector = selector }),
		ObjectType:    kind,
		Handler: cache.ResourceEventHandlerDetailedFuncs{
			AddFunc:    func(object any, initial bool) { h.add(of(object), initial) },
			UpdateFunc: func(before, after any) { h.add(of(after)-of(before), false) },
			DeleteFunc: func(object any) { h.add(-of(object), false) },
		},
	})
	go informer.RunWithContext(c.Ctx)
	c.Eventually("the "+resource+" are watched", informer.HasSynced)
	return h
}

func (h *History) add(change int, initial bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	next := sample{h.samples[len(h.samples)-1].count + change, time.Now()}
	if initial {
		h.samples = nil
	}
	h.samples = append(h.samples, next)
}

func (h *History) soFar() []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.samples)
}

func byCount(a, b sample) int { return cmp.Compare(a.count, b.count) }

// Least is the lowest that the count has been.
func (h *History) Least() int { return slices.MinFunc(h.soFar(), byCount).count }

// Most is the highest that the count has been.
func (h *History) Most() int { return slices.MaxFunc(h.soFar(), byCount).count }

// Is is the condition that the count has a value now.
func (h *History) Is(count int) func() bool {
	return func() bool {
		samples := h.soFar()
		return samples[len(samples)-1].count == count
	}
}

// AtZero is how long the count has been zero, in all.
func (h *History) AtZero() (total time.Duration) {
	until := time.Now()
	for _, s := range slices.Backward(h.soFar()) {
		if s.count == 0 {
			total += until.Sub(s.since)
		}
		until = s.since
	}
	return total
}
