package handler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/lifeboat/lifeboat/drain"
)

// Moving is the pods that drains under way still need room for.
type Moving struct {
	Pods []*drain.Pod
	// Unseen says that some are not known yet, as just after a cordon or a change of leader.
	Unseen bool
}

func (m Moving) plus(more Moving) Moving {
	return Moving{append(m.Pods, more.Pods...), m.Unseen || more.Unseen}
}

// needsRoom reports whether a pod has yet to be recreated on another node, with nothing serving meanwhile.
func (d *decider) needsRoom(pod *drain.Pod) bool {
	switch {
	case pod.Stays, pod.Returned, pod.Finished(), pod.Deployment != nil, pod.Owner == nil, pod.Owner.Kind == "Job":
		return false
	case pod.Told && pod.Owner.Kind == "ReplicaSet": // it does not wait for the pod to exit
		return false
	}
	return !pinned(pod, d.Node)
}

// pinned reports whether a pod would refuse its own node under another name.
func pinned(pod *drain.Pod, node *corev1.Node) bool {
	if pod.NodeSelector == nil && pod.Affinity == nil && pod.Volumes == nil {
		return false
	}
	twin := &corev1.Node{}
	twin.Name, twin.Labels = "another", maps.Clone(node.Labels)
	for key, value := range node.Labels {
		if key == corev1.LabelHostname || value == node.Name {
			twin.Labels[key] = twin.Name
		}
	}
	suits := suitsOf(pod)
	return suits(node) && !suits(twin)
}

// suitsOf returns a test of a pod's node selector, its affinity and that of its volumes.
func suitsOf(pod *drain.Pod) func(*corev1.Node) bool {
	required := nodeaffinity.NewRequiredNodeAffinity(pod.NodeSelector, pod.Affinity)
	volumes := make([]*nodeaffinity.LazyErrorNodeSelector, len(pod.Volumes))
	for i, affinity := range pod.Volumes {
		volumes[i] = nodeaffinity.NewLazyErrorNodeSelector(affinity)
	}
	return func(node *corev1.Node) bool {
		suits, _ := required.Match(node) // terms that cannot be read match nothing, as in the scheduler
		for _, volume := range volumes {
			reaches, _ := volume.Match(node)
			suits = suits && reaches
		}
		return suits
	}
}

func tolerates(pod *drain.Pod, node *corev1.Node) bool {
	_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Tolerations, func(t *corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule
	}, true)
	return !repelled
}

// room is where this round has put the pods that are to move.
type room struct {
	hosts  []*host
	byName map[string]*host
}

type host struct {
	node   *corev1.Node
	guests []*drain.Pod
	// taken is its usage and its guests' requests, once a pod has come as far as to ask.
	taken         drain.Resources
	asked, closed bool
}

// makeRoom finds hosts for a candidate's pods, and for those that this round had meant to put on it. If one
// has none, it returns that pod and changes nothing.
func (a *admission) makeRoom(c *Candidate) (homeless *drain.Pod) {
	if a.room == nil {
		a.openRoom()
	}
	leaving := cmp.Or(a.room.byName[c.Node.Name], &host{})
	before := map[*host]host{leaving: *leaving}
	leaving.closed = true
	for _, pod := range largestFirst(slices.Concat(c.Moving, leaving.guests)) {
		h := a.hostFor(pod)
		if h == nil {
			for h, was := range before {
				*h = was
			}
			return pod
		}
		if _, saved := before[h]; !saved {
			before[h] = *h
		}
		h.lodge(pod)
	}
	return nil
}

func (a *admission) openRoom() {
	a.room = &room{byName: map[string]*host{}}
	for _, node := range a.RoomiestFirst(a.Nodes) {
		if !a.unavailable(node) && node.DeletionTimestamp == nil {
			h := &host{node: node}
			a.room.hosts, a.room.byName[node.Name] = append(a.room.hosts, h), h
		}
	}
	for _, pod := range largestFirst(a.Moving.Pods) {
		if h := a.hostFor(pod); h != nil {
			h.lodge(pod)
		}
	}
}

// hostFor returns the first host that a pod fits on. It asks for a node's usage only if all else suits.
func (a *admission) hostFor(pod *drain.Pod) *host {
	suits := suitsOf(pod)
	for _, h := range a.room.hosts {
		if h.closed || !h.holds(pod) || !suits(h.node) || !tolerates(pod, h.node) || a.admitted.Has(h.node.Name) {
			continue
		}
		if !h.asked {
			used, known := a.Usage(h.node.Name)
			h.taken, h.asked, h.closed = used, true, !known
		}
		if !h.closed && h.holds(pod) {
			return h
		}
	}
	return nil
}

func (h *host) holds(pod *drain.Pod) bool {
	return !slices.ContainsFunc(pod.Requests, func(request drain.Amount) bool {
		allocatable := h.node.Status.Allocatable[request.Name]
		return h.taken.Of(request.Name)+request.Milli > allocatable.MilliValue()
	})
}

func (h *host) lodge(pod *drain.Pod) {
	h.guests, h.taken = append(h.guests, pod), h.taken.Plus(pod.Requests)
}

// largestFirst packs better, and meets the pod that fits nowhere sooner. Pods with devices such as GPUs lead.
func largestFirst(pods []*drain.Pod) []*drain.Pod {
	return slices.SortedStableFunc(slices.Values(pods), func(a, b *drain.Pod) int {
		return cmp.Or(cmp.Compare(len(b.Requests), len(a.Requests)),
			cmp.Compare(b.Requests.Of(corev1.ResourceCPU), a.Requests.Of(corev1.ResourceCPU)),
			cmp.Compare(b.Requests.Of(corev1.ResourceMemory), a.Requests.Of(corev1.ResourceMemory)))
	})
}
