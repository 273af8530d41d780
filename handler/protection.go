package handler

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/text"
)

// doNotEvictKeys protect a pod or a node when set to true or to a duration.
var doNotEvictKeys = []string{"lifeboat.sh/do-not-evict", "karpenter.sh/do-not-evict", "karpenter.sh/do-not-disrupt"}

const safeToEvictKey = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// protection says what on the node forbids a voluntary drain.
func (d *decider) protection() (wait, bool) {
	var protected []string
	if why := d.doNotEvict(doNotEvictKeys, d.Node.CreationTimestamp.Time, d.Node.Annotations, d.Node.Labels); why != "" {
		protected = append(protected, "the node "+why)
	}
	for _, pod := range d.pods((*drain.Pod).ToMove) {
		if why := d.protects(pod); why != "" {
			protected = append(protected, fmt.Sprintf("pod %s %s", pod, why))
		}
	}
	return wait{api.ForProtection, "Nothing is evicted while " + text.Few(protected)}, len(protected) > 0
}

// protects says why a pod must not be evicted voluntarily, or nothing.
func (d *decider) protects(pod *drain.Pod) (why string) {
	if !pod.ToMove() || pod.Finished() {
		return ""
	}
	if why := d.doNotEvict(slices.Concat(doNotEvictKeys, d.Policy.Voluntary.DoNotEvictKeys), pod.Started, pod.Annotations, pod.Labels); why != "" {
		return why
	}
	switch value, set := drain.Lookup(safeToEvictKey, pod.Annotations, pod.Labels); {
	case value == "false":
		return "has " + safeToEvictKey + "=false"
	case set && value != "true":
		return unreadable(safeToEvictKey, value)
	case pod.Owner == nil && pod.Surged == nil && pod.Phase == corev1.PodRunning:
		return "has no controller to bring it back"
	}
	return ""
}

// doNotEvict reads each key as a switch, or as a duration counted from a start. A value that cannot be
// read protects, since whoever wrote it meant something.
func (d *decider) doNotEvict(keys []string, start time.Time, places ...map[string]string) (why string) {
	for _, key := range keys {
		for _, place := range places {
			value, set := drain.Lookup(key, place)
			if !set || value == "false" {
				continue
			}
			switch duration, err := time.ParseDuration(value); {
			case value == "true":
				return "has " + key
			case err != nil || duration < 0:
				return unreadable(key, value)
			case !d.reached(start.Add(duration)):
				return fmt.Sprintf("has %s until %s", key, text.Stamp(start.Add(duration)))
			}
		}
	}
	return ""
}

func unreadable(key, value string) string {
	return fmt.Sprintf("has %s=%q, which cannot be read", key, text.Plain(value, 40))
}
