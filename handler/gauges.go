package handler

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/metrics"
)

// longHold is when a held node starts to look forgotten.
const longHold = 24 * time.Hour

// Measure sets the gauges that describe the cluster, for a scrape. A standby sets them to zero, so that
// they add up over the replicas.
func (h *Handler) Measure() {
	phases, waiting := map[api.Phase]int{}, map[api.Cause]sets.Set[string]{}
	for _, cause := range api.Causes() {
		waiting[cause] = sets.New[string]()
	}
	longest, heldForLong := time.Duration(0), 0
	if h.leading.Load() {
		for _, i := range h.interruptions.All() {
			phases[i.Status.Phase]++
			if names, known := waiting[i.Status.WaitingFor]; known && i.Spec.Node.Name != "" && i.Spec.Mode != api.Notify {
				names.Insert(i.Spec.Node.Name)
			}
		}
		for _, node := range h.nodes.All() {
			if marks := drain.MarksOf(node); marks.Stage.Held() {
				if longest = max(longest, time.Since(marks.Since)); time.Since(marks.Since) > longHold {
					heldForLong++
				}
			}
		}
	}
	for _, phase := range api.Phases() {
		metrics.Interruptions.WithLabelValues(string(phase)).Set(float64(phases[phase]))
	}
	for cause, names := range waiting {
		metrics.WaitingNodes.WithLabelValues(string(cause)).Set(float64(names.Len()))
	}
	metrics.LongestHold.Set(longest.Seconds())
	metrics.HeldForLong.Set(float64(heldForLong))
	metrics.Leader.Set(metrics.Bool(h.leading.Load()))
	metrics.Paused.Set(metrics.Bool(h.paused()))
}
