package handler

import (
	"slices"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
)

// surge decides for a pod whose replacement has to be Ready first. Any other pod is evicted as usual.
func (m *mover) surge(pod *drain.Pod) (fate Fate, surges bool) {
	switch deployment := pod.Deployment; {
	case !pod.Unsure && deployment == nil && pod.Surged == nil, m.reached(m.path.surgeUntil()):
		return Fate{}, false
	case pod.Unsure:
		return Fate{WaitsFor: api.ForEviction, Why: "its Deployment or its volumes are being looked up"}, true
	case pod.Surged != nil && (deployment == nil || deployment.Shrunk(pod.Facts)):
		// Its ReplicaSet can remove a pod that is no longer wanted, where a budget would refuse us.
		return Fate{Action: drain.Unsurge, WaitsFor: api.ForEviction}, true
	case pod.Surged != nil:
		return Fate{WaitsFor: api.ForReplacement, Why: whyNotReplaced(deployment)}, !deployment.Replaced(pod.Facts)
	case deployment.SurgeRoom() > m.surging[deployment.Name]:
		m.surging[deployment.Name]++
		return Fate{Action: drain.Surge, WaitsFor: api.ForEviction}, true
	default:
		return Fate{WaitsFor: api.ForReplacement, Why: whyNotReplaced(deployment)}, true
	}
}

func whyNotReplaced(deployment *drain.Deployment) string {
	state := "is not Ready yet"
	if slices.ContainsFunc(deployment.Pods, func(pod *drain.Facts) bool { return pod.Unschedulable }) {
		state = "cannot be scheduled"
	}
	return "a replacement from Deployment " + deployment.Name + " " + state
}
