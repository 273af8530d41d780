package rig

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Stop is a pod being told to stop: the moment of its SIGTERM.
type Stop struct {
	Node, Pod, App string
	At             time.Time
	Grace          time.Duration
	// Evicted says that it went through the Eviction API, and so within its budget.
	Evicted bool
	// Reason is that of the pod's DisruptionTarget condition, if it had one before it was gone.
	Reason string
	// Gone is when the pod left the API server, or zero.
	Gone time.Time
}

func stopOf(pod *corev1.Pod) *Stop {
	stop := &Stop{Node: pod.Spec.NodeName, Pod: pod.Name, App: pod.Labels[appLabel], At: time.Now()}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		stop.Grace = time.Duration(*grace) * time.Second
	}
	stop.Reason = podCondition(pod, corev1.DisruptionTarget).Reason
	stop.Evicted = stop.Reason == "EvictionByEvictionAPI"
	return stop
}

// Stops lists the pods on the node that were told to stop, in order.
func (n *Node) Stops() []Stop {
	k := n.c.kubelets
	k.mu.Lock()
	defer k.mu.Unlock()
	return appendStops(nil, k.stops[n.Name])
}

// Stops lists the pods that were told to stop on any node, in order.
func (c *Cluster) Stops() []Stop {
	c.kubelets.mu.Lock()
	defer c.kubelets.mu.Unlock()
	var all []Stop
	for _, stops := range c.kubelets.stops {
		all = appendStops(all, stops)
	}
	slices.SortFunc(all, func(a, b Stop) int { return a.At.Compare(b.At) })
	return all
}

func appendStops(to []Stop, stops []*Stop) []Stop {
	for _, stop := range stops {
		to = append(to, *stop)
	}
	return to
}

// Stopped is the condition that at least so many pods on the node were told to stop.
func (n *Node) Stopped(pods int) func() bool { return func() bool { return len(n.Stops()) >= pods } }

// Stopped is the condition that at least so many pods in the cluster were told to stop.
func (c *Cluster) Stopped(pods int) func() bool {
	return func() bool {
		c.kubelets.mu.Lock()
		defer c.kubelets.mu.Unlock()
		return c.kubelets.count >= pods
	}
}
