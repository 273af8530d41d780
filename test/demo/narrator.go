package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/nodes"
	"github.com/lifeboat/lifeboat/test/rig"
)

// narrator tells what it sees change in the cluster.
type narrator struct {
	screen *screen
	// start is zero on the timeline, and last its latest line.
	start, last time.Time

	mu   sync.Mutex
	seen []sighting
}

type sighting struct {
	happening

	at       time.Time
	revision int
}

func newNarrator(c *rig.Cluster, s *screen) *narrator {
	n := &narrator{screen: s}
	watches, err := cache.New(c.Config, cache.Options{Scheme: c.Client.Scheme()})
	c.Must(err)
	c.Must(follow(c, watches, n, nodeChange))
	c.Must(follow(c, watches, n, podChange))
	c.Must(follow(c, watches, n, interruptionChange))
	go func() { _ = watches.Start(c.Ctx) }()
	watches.WaitForCacheSync(c.Ctx)
	return n
}

// follow watches one kind. To describe, a new object was the zero value before, and a deleted one is nil after.
func follow[O any, P interface {
	*O
	client.Object
}](c *rig.Cluster, watches cache.Cache, n *narrator, describe func(before, after P) happening) error {
	informer, err := watches.GetInformer(c.Ctx, P(new(O)))
	if err != nil {
		return err
	}
	see := func(was, is any) {
		before, known := was.(P)
		if after, exists := is.(P); exists {
			n.note(after, describe(before, after))
		} else if known {
			n.note(before, describe(before, nil))
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(is any) { see(P(new(O)), is) },
		UpdateFunc: see,
		DeleteFunc: func(was any) { see(was, nil) },
	})
	return err
}

func (n *narrator) note(object client.Object, h happening) {
	if h.text == "" {
		return
	}
	revision, _ := strconv.Atoi(object.GetResourceVersion())
	n.mu.Lock()
	defer n.mu.Unlock()
	n.seen = append(n.seen, sighting{h, time.Now(), revision})
}

// take returns what was seen since the last call, in etcd's order, since separate watches overtake each other.
func (n *narrator) take() []sighting {
	n.mu.Lock()
	defer n.mu.Unlock()
	seen := n.seen
	n.seen = nil
	slices.SortFunc(seen, func(a, b sighting) int { return cmp.Compare(a.revision, b.revision) })
	return seen
}

// begin starts a new timeline.
func (n *narrator) begin() {
	n.take()
	n.start = time.Now()
}

func (n *narrator) catchUp() {
	for _, s := range n.take() {
		n.print(s.at, s.happening)
	}
}

// say tells of something that the demo itself does.
func (n *narrator) say(who, format string, args ...any) {
	n.catchUp()
	n.print(time.Now(), happening{magenta, who, fmt.Sprintf(format, args...)})
}

func (n *narrator) print(at time.Time, h happening) {
	if at.After(n.last) {
		n.last = at
	}
	n.screen.timeline(n.last.Sub(n.start), h)
}

func nodeChange(before, after *corev1.Node) happening {
	switch {
	case after == nil:
		return happening{red, before.Name, "gone"}
	case after.Spec.Unschedulable && !before.Spec.Unschedulable:
		return happening{yellow, after.Name, "cordoned"}
	case before.Spec.Unschedulable && !after.Spec.Unschedulable:
		return happening{green, after.Name, "back in service"}
	case nodes.Ready(before) && !nodes.Ready(after):
		return happening{red, after.Name, "down"}
	case nodes.Ready(after) && !nodes.Ready(before):
		return happening{green, after.Name, "Ready"}
	}
	return happening{}
}

func podChange(before, after *corev1.Pod) happening {
	switch {
	case after == nil || finished(before):
	case finished(after):
		return happening{green, podName(after), "finished its work"}
	case after.DeletionTimestamp != nil && before.DeletionTimestamp == nil:
		text := fmt.Sprintf("SIGTERM, with %ds of grace", *after.DeletionGracePeriodSeconds)
		if protected(after) {
			text += ", in spite of do-not-evict"
		}
		return happening{yellow, podName(after), text}
	case rig.Ready(after) && !rig.Ready(before):
		return happening{green, podName(after), "Ready on " + after.Spec.NodeName}
	}
	return happening{}
}

func interruptionChange(before, after *api.Interruption) happening {
	if after == nil || (after.Status.Phase == before.Status.Phase && !newlyBlocked(before.Status, after.Status)) {
		return happening{}
	}
	phase := string(after.Status.Phase)
	return happening{cyan, "Lifeboat", phase + ": " + strings.TrimPrefix(after.Status.Message, phase+". ")}
}

func newlyBlocked(before, after api.Status) bool {
	return after.WaitingFor != before.WaitingFor && after.WaitingFor.Blocked()
}

func finished(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }

func protected(pod *corev1.Pod) bool { return pod.Annotations["lifeboat.sh/do-not-evict"] == "true" }

// podName leaves out the hash of a Deployment's template.
func podName(pod *corev1.Pod) string {
	app, ok := pod.Labels["app"]
	if !ok || pod.GenerateName == "" {
		return pod.Name
	}
	return app + "-" + strings.TrimPrefix(pod.Name, pod.GenerateName)
}
