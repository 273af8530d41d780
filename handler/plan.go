package handler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/when"
)

// Plan is what an Interruption would lead to, by the rules that the reconciler follows.
type Plan struct {
	Node string `json:"node"`
	// Mode is that of the whole drain, with the node's other Interruptions and any escalation.
	Mode       api.Mode  `json:"mode"`
	Deadline   time.Time `json:"deadline,omitzero"`
	Escalation time.Time `json:"escalation,omitzero"`
	// Blockers lists all that would keep the drain from starting. Start is set if only time has to pass.
	Blockers []Blocker `json:"blockers"`
	Start    time.Time `json:"start,omitzero"`
	Pods     []PodPlan `json:"pods"`
}

// Blocker is one thing that a drain would wait for.
type Blocker struct {
	Cause   api.Cause `json:"cause,omitempty"`
	Message string    `json:"message"`
}

// PodPlan is what would happen to one pod once the drain starts.
type PodPlan struct {
	Pod  string  `json:"pod"`
	Fate Outlook `json:"fate"`
	Why  string  `json:"why,omitempty"`
	// LastCall is when it is deleted if it is still there.
	LastCall     time.Time `json:"lastCall,omitzero"`
	GraceSeconds int64     `json:"graceSeconds"`
}

// Outlook is a pod's fate in one word.
type Outlook string

// The outlooks.
const (
	Evicted Outlook = "evict"
	Surges  Outlook = "surge"
	Deleted Outlook = "delete"
	Waits   Outlook = "wait"
	Stays   Outlook = "stay"
)

// Plan works out what one more Interruption would do to its node, and does none of it.
func (c *Cluster) Plan(ctx context.Context, i *api.Interruption) (Plan, error) {
	name := i.Spec.Node.Name
	s := c.situation(name)
	if s.Node == nil {
		return Plan{}, fmt.Errorf("there is no node named %s", name)
	}
	contents, err := c.drainer.Look(ctx, s.Node)
	if err != nil {
		return Plan{}, err
	}
	s.Now, s.Contents, s.Interruptions = time.Now(), contents, append(s.Interruptions, i)

	d := Decide(s)
	plan := Plan{Node: name, Mode: i.Spec.Mode, Deadline: d.Deadline.UTC(), Escalation: d.Escalation.UTC(), Blockers: []Blocker{}, Pods: []PodPlan{}}
	if status := d.Statuses[i.Name]; status.Phase.Finished() {
		plan.Blockers = []Blocker{{Message: status.Message}}
		return plan, nil
	}
	if d.Want.Stage == drain.Forced {
		plan.Mode = api.Forced
	}
	plan.Blockers = append(plan.Blockers, c.blockers(ctx, s, i)...)
	lasting := func(b Blocker) bool { return b.Cause != api.ForWindow }
	if len(plan.Blockers) > 0 && !slices.ContainsFunc(plan.Blockers, lasting) {
		plan.Start = when.Earliest(s.Policy.Voluntary.Windows.NextOpen(s.Now), d.Escalation).UTC()
	}
	if strength(plan.Mode) >= strength(api.Voluntary) {
		plan.Pods = podPlans(s)
	}
	return plan, nil
}

// podPlans decides for the node as it would be once admitted and cordoned, with each protected pod set aside
// so that the others show what comes after it.
func podPlans(s Situation) []PodPlan {
	rules := &decider{Situation: s}
	s = s.without(api.ForStart).without(api.ForResume).without(api.ForUncordon)
	s.Node = drain.Marked(s.Node, drain.Want{Stage: drain.Voluntary}, s.Now)
	d := Decide(s)
	if d.Want.Stage != drain.Forced {
		d = Decide(s.without(api.ForProtection))
	}

	plans := make([]PodPlan, len(s.Contents.Pods))
	for n, pod := range s.Contents.Pods {
		plans[n] = PodPlan{Pod: pod.String(), Fate: Waits, GraceSeconds: int64(pod.Grace.Seconds())}
		if f := slices.IndexFunc(d.Fates, func(f Fate) bool { return f.Pod == pod }); f >= 0 {
			plans[n].describe(d.Fates[f])
		} else if pod.Stays {
			plans[n].Fate, plans[n].Why = Stays, "a DaemonSet or static pod"
		} else if why := rules.protects(pod); why != "" {
			plans[n].Why = "it " + why
		}
	}
	slices.SortFunc(plans, func(a, b PodPlan) int { return cmp.Compare(a.Pod, b.Pod) })
	return plans
}

func (p *PodPlan) describe(fate Fate) {
	pod := fate.Pod
	p.Why, p.LastCall = fate.Why, fate.LastCall.UTC()
	if fate.Grace > 0 {
		p.GraceSeconds = int64(fate.Grace.Seconds())
	}
	switch {
	case pod.Told:
		p.Why, p.LastCall = "it is terminating already", never
	case pod.Returned:
		p.Fate, p.LastCall = Stays, never
	case fate.Action == drain.LastCall && pod.BudgetSpent():
		p.Fate, p.Why = Deleted, noRoomIn(pod.Budgets[0])+", and its last call has passed"
	case fate.Action == drain.Surge || fate.WaitsFor == api.ForReplacement:
		p.Fate, p.Why = Surges, "it is evicted once its replacement is Ready"
	case len(pod.Budgets) > 1 && pod.Phase == corev1.PodRunning:
		p.Why = "it is under more than one PodDisruptionBudget, so it cannot be evicted"
	case fate.WaitsFor != api.ForBudget:
		p.Fate = Evicted // at once, or in the turn that Why names
	}
	if p.Why == "" && fate.Grace > 0 && fate.Grace < pod.Grace {
		p.Why = "its grace period is cut from " + pod.Grace.String()
	}
}
