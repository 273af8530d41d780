package handler

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
)

// path is where the forced and the voluntary drain differ once they are under way.
type path interface {
	// lastCall is when a pod that cannot be evicted is deleted.
	lastCall(pod *drain.Pod) time.Time
	// grace is the grace period that a pod gets. Zero means its own.
	grace(pod *drain.Pod) time.Duration
	// surgeUntil is when replacements are no longer waited for.
	surgeUntil() time.Time
	// stuckAt is when a pod that was told to stop is no longer waited for.
	stuckAt(pod *drain.Pod) time.Time
}

// Fate is what happens to a pod now.
type Fate struct {
	Pod *drain.Pod
	// Action is what is done, if anything is.
	Action drain.Action
	// WaitsFor and Why say what the pod waits for. A pod that is left behind waits for nothing.
	WaitsFor api.Cause
	Why      string
	LastCall time.Time
	Grace    time.Duration
}

// mover decides one round of a drain.
type mover struct {
	*decider
	path path
	// cordoned says that the node has the cordon that we want.
	cordoned bool
	// ordinary says that a pod that does not go last has yet to exit.
	ordinary bool
	// asking holds the budgets that an eviction of this round already draws on.
	asking sets.Set[*drain.Budget]
	// surging counts this round's surges by Deployment.
	surging map[string]int
}

// movePods is the one drain mechanism under both paths.
func (d *decider) movePods(p path) {
	m := &mover{
		decider: d, path: p, cordoned: d.marks.Stage.Held() && d.Node.Spec.Unschedulable,
		asking: sets.New[*drain.Budget](), surging: map[string]int{},
	}
	m.ordinary = len(d.pods(func(pod *drain.Pod) bool { return !pod.Stays && !goesLast(pod) && !m.leftBehind(pod) })) > 0
	for _, own := range []bool{false, true} {
		for _, pod := range d.pods(func(pod *drain.Pod) bool { return !pod.Stays && pod.Own == own }) {
			m.settle(pod)
		}
	}
	if d.Contents == nil || !m.cordoned {
		d.reportStarting()
		return
	}
	// Any earlier, the label would cut off a pod that is still serving.
	d.Want.OffLoadBalancers = d.Want.OffLoadBalancers || len(d.pods((*drain.Pod).ToMove)) == 0
	d.reportProgress()
}

func (m *mover) fateOf(pod *drain.Pod) Fate {
	switch {
	case pod.Returned:
		return Fate{Why: "it came after the cordon and would come again"}
	case m.leftBehind(pod):
		return Fate{Why: "it is stuck past its grace period"}
	case pod.Told:
		return Fate{WaitsFor: api.ForExit}
	case m.reached(m.path.lastCall(pod)):
		return Fate{Action: drain.LastCall, WaitsFor: api.ForEviction}
	case !m.cordoned:
		return Fate{WaitsFor: api.ForEviction, Why: "the node is not cordoned yet"}
	}
	if fate, surges := m.surge(pod); surges {
		return fate
	}
	switch {
	case goesLast(pod) && m.ordinary:
		return Fate{WaitsFor: api.ForExit, Why: "critical pods go after the rest have exited"}
	case pod.BudgetSpent():
		return Fate{WaitsFor: api.ForBudget, Why: noRoomIn(pod.Budgets[0])}
	case m.asking.HasAny(pod.Budgets...):
		return Fate{WaitsFor: api.ForEviction, Why: "evictions under PodDisruptionBudget " + pod.Budgets[0].String() + " go in turn"}
	case pod.Own && len(m.Steps) > 0:
		// With one replica, the other evictions must be out before this process gets its SIGTERM.
		return Fate{WaitsFor: api.ForEviction, Why: "Lifeboat's own pod is told after the others"}
	}
	return Fate{Action: drain.Evict, WaitsFor: api.ForEviction}
}

// settle turns a pod's fate into a step, unless that step has just failed.
func (m *mover) settle(pod *drain.Pod) {
	fate := m.fateOf(pod)
	fate.Pod, fate.LastCall, fate.Grace = pod, m.path.lastCall(pod), m.path.grace(pod)
	if failure, failed := m.failure(pod, fate.Action); failed {
		fate.Why = fmt.Sprintf("cannot %s it: %s", fate.Action, failure.Reason)
		if fate.Action = ""; failure.ByBudget && len(pod.Budgets) > 0 {
			fate.WaitsFor, fate.Why = api.ForBudget, noRoomIn(pod.Budgets[0])
		}
	}
	m.Fates = append(m.Fates, fate)
	if fate.Action != "" {
		m.Steps = append(m.Steps, drain.Step{Action: fate.Action, Pod: pod, Grace: fate.Grace})
	}
	if fate.Action == drain.Evict {
		m.asking.Insert(pod.Budgets...)
	}
}

// failure returns an action's last failure while it is too soon to try again.
func (d *decider) failure(pod *drain.Pod, action drain.Action) (drain.Failure, bool) {
	failure, failed := pod.Failures[action]
	return failure, failed && !d.reached(failure.RetryAt)
}

func (m *mover) leftBehind(pod *drain.Pod) bool {
	return pod.Returned || pod.Told && m.reached(m.path.stuckAt(pod))
}

// goesLast leaves out Lifeboat's own pods, whose standby should take over early.
func goesLast(pod *drain.Pod) bool { return pod.Critical && !pod.Own }

func noRoomIn(budget *drain.Budget) string {
	return "PodDisruptionBudget " + budget.String() + " has no room"
}
