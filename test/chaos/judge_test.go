package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

type evidence struct {
	nodes []nodeRecord
	// peak is the most nodes that voluntary drains had cordoned at once.
	peak, places int
}

// nodeRecord is what was seen of one story.
type nodeRecord struct {
	plot
	limits

	name string
	// latest is nil while the node does not exist.
	latest        *corev1.Node
	cordons       []time.Time
	uncordons     int
	interruptions map[string]*api.Interruption
	// heard is when NATS first carried each phase.
	heard       map[api.Phase]time.Time
	stops       []rig.Stop
	completions []fakeaws.Call
}

// judge lists the rules that were broken.
func judge(e evidence) (breaches []string) {
	if e.peak > e.places {
		breaches = append(breaches, fmt.Sprintf("voluntary drains took %d places of %d", e.peak, e.places))
	}
	for _, n := range e.nodes {
		for rule, broken := range n.rules() {
			if broken {
				breaches = append(breaches, fmt.Sprintf("%s (%s): %s", n.name, n.plot.name, rule))
			}
		}
	}
	return breaches
}

func (n *nodeRecord) rules() map[string]bool {
	stopped := func(how func(rig.Stop) bool) bool { return slices.ContainsFunc(n.stops, how) }
	drained := n.heard[api.Drained]
	return map[string]bool{
		"it has too many or too few Interruptions":   len(n.interruptions) != n.want.interruptions,
		"an event reached the wrong end":             n.has(func(i *api.Interruption) bool { return i.Status.Phase != n.want.phase }),
		"its pod was never told to stop":             n.want.phase == api.Completed && !n.set.absent && len(n.stops) == 0,
		"its pod was stopped while it was protected": stopped(func(s rig.Stop) bool { return s.At.Before(n.mayStop) }),
		"its pod got no DisruptionTarget or grace":   stopped(func(s rig.Stop) bool { return s.Reason == "" || s.Grace < time.Second }),
		"a voluntary drain forced its pod":           n.want.voluntary && stopped(func(s rig.Stop) bool { return !s.Evicted || s.Grace != grace }),
		"it was reported Drained early":              !drained.IsZero() && !n.isSettledBy(drained),
		"its hook was not completed":                 n.want.hook && !slices.ContainsFunc(n.completions, func(c fakeaws.Call) bool { return c.Result == "CONTINUE" }),
		"its hook was completed early":               len(n.completions) > 0 && !n.isSettledBy(n.completions[0].At),
		"it was cordoned while it was blocked":       len(n.cordons) > 0 && n.cordons[0].Before(n.mayCordon),
		"it was cordoned twice":                      len(n.cordons) > 1,
		"a cordon that must stay was undone":         n.want.cordonStays && n.uncordons > 0,
		"it was left marked":                         len(n.marks()) > 0,
	}
}

// isSettledBy reports whether, at a time, the node could have joined or its pod could have exited.
func (n *nodeRecord) isSettledBy(t time.Time) bool {
	if n.set.absent {
		return t.After(n.joined)
	}
	return len(n.stops) > 0 && t.After(n.stops[0].At.Add(shutdown))
}

func (n *nodeRecord) has(match func(*api.Interruption) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(n.interruptions)), match)
}

// marks lists what Lifeboat has on the node.
func (n *nodeRecord) marks() []string {
	if n.latest == nil {
		return nil
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(n.latest.Labels)), maps.Keys(n.latest.Annotations))
	for _, taint := range n.latest.Spec.Taints {
		keys = append(keys, taint.Key)
	}
	keys = slices.DeleteFunc(keys, func(key string) bool {
		ours := strings.HasPrefix(key, "lifeboat.sh/") || key == corev1.TaintNodeOutOfService || key == corev1.LabelNodeExcludeBalancers
		return !ours || key == keepCordonedKey
	})
	if n.latest.Spec.Unschedulable && !n.want.cordonStays {
		keys = append(keys, "cordon")
	}
	return keys
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

func TestTheJudgeSeesEachBreach(t *testing.T) {
	start := time.Now()
	early, late := start.Add(shutdown/2), start.Add(time.Minute)
	sound := func() nodeRecord {
		return nodeRecord{
			name: "n", plot: plot{name: "p", want: outcome{interruptions: 1, phase: api.Completed, voluntary: true, hook: true}},
			latest: &corev1.Node{}, cordons: []time.Time{start}, uncordons: 1,
			interruptions: map[string]*api.Interruption{"i": {Status: api.Status{Phase: api.Completed}}},
			heard:         map[api.Phase]time.Time{api.Drained: late},
			stops:         []rig.Stop{{At: start, Grace: grace, Evicted: true, Reason: "EvictionByEvictionAPI"}},
			completions:   []fakeaws.Call{{At: late, Result: "CONTINUE"}},
		}
	}
	spoilers := map[string]func(*nodeRecord){
		"it has too many or too few Interruptions":   func(n *nodeRecord) { n.interruptions["j"] = n.interruptions["i"] },
		"an event reached the wrong end":             func(n *nodeRecord) { n.interruptions["i"].Status.Phase = api.Cancelled },
		"its pod was never told to stop":             func(n *nodeRecord) { n.stops = nil },
		"its pod was stopped while it was protected": func(n *nodeRecord) { n.mayStop = never },
		"its pod got no DisruptionTarget or grace":   func(n *nodeRecord) { n.stops[0].Reason = "" },
		"a voluntary drain forced its pod":           func(n *nodeRecord) { n.stops[0].Evicted = false },
		"it was reported Drained early":              func(n *nodeRecord) { n.heard[api.Drained] = early },
		"its hook was not completed":                 func(n *nodeRecord) { n.completions = nil },
		"its hook was completed early":               func(n *nodeRecord) { n.completions[0].At = early },
		"it was cordoned while it was blocked":       func(n *nodeRecord) { n.mayCordon = late },
		"it was cordoned twice":                      func(n *nodeRecord) { n.cordons = append(n.cordons, late) },
		"a cordon that must stay was undone":         func(n *nodeRecord) { n.want.cordonStays = true },
		"it was left marked":                         func(n *nodeRecord) { n.latest.Spec.Taints = []corev1.Taint{{Key: "lifeboat.sh/interrupted"}} },
	}
	assert.Empty(t, judge(evidence{nodes: []nodeRecord{sound()}, peak: 3, places: 3}))
	assert.NotEmpty(t, judge(evidence{peak: 4, places: 3}))
	for rule := range new(sound()).rules() {
		n := sound()
		spoilers[rule](&n)
		assert.Contains(t, judge(evidence{nodes: []nodeRecord{n}}), "n (p): "+rule)
	}
}
