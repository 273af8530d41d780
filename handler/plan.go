package handler

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/text"
)

// Plan is what an Interruption would lead to, by the rules that the reconciler follows.
type Plan struct {
	Node string `json:"node"`
	// Mode is that of the whole drain, with the node's other Interruptions and any escalation.
	Mode       api.Mode  `json:"mode"`
	Deadline   time.Time `json:"deadline,omitzero"`
	Escalation time.Time `json:"escalation,omitzero"`
	// Blockers lists what would keep the drain from starting.
	Blockers []string  `json:"blockers"`
	Pods     []PodPlan `json:"pods"`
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
	plan := Plan{Node: name, Mode: i.Spec.Mode, Deadline: d.Deadline, Escalation: d.Escalation, Blockers: []string{}, Pods: []PodPlan{}}
	if d.Want.Stage == drain.Forced {
		plan.Mode = api.Forced
	}
	if status := d.Statuses[i.Name]; d.Candidate != nil {
		plan.Blockers = c.admissionBlockers(ctx, d.Candidate)
	} else if status.Phase != api.Draining && status.WaitingFor != api.ForEnd {
		plan.Blockers = append(plan.Blockers, status.Message)
	}
	if strength(plan.Mode) >= strength(api.Voluntary) {
		plan.Pods = podPlans(s, i)
	}
	return plan, nil
}

// admissionBlockers asks Admit, with the other nodes that wait in line.
func (c *Cluster) admissionBlockers(ctx context.Context, candidate *Candidate) []string {
	line := []*Candidate{candidate}
	for _, node := range c.nodes.All() {
		waiting := func(i *api.Interruption) bool { return i.Status.WaitingFor == api.ForPlace }
		if node != candidate.Node && slices.ContainsFunc(c.bySubject.Get(node.Name), waiting) {
			line = append(line, Decide(c.situation(node.Name)).Candidate)
		}
	}
	verdicts, _ := Admit(c.fleet(ctx, newUsage(c), where(line, func(c *Candidate) bool { return c != nil })))
	if message := verdicts[candidate.Node.Name].message; message != "" {
		return []string{message}
	}
	return []string{}
}

// podPlans decides for the node as it would be once admitted and cordoned, with each protected pod set aside
// so that the others show what comes after it.
func podPlans(s Situation, i *api.Interruption) []PodPlan {
	started := i.DeepCopy()
	started.Spec.NotBefore = metav1.Time{}
	clean := *s.Node
	clean.Annotations, clean.Spec.Unschedulable, clean.Spec.Taints, clean.ManagedFields = nil, false, nil, nil
	s.Node, s.Paused = drain.Marked(&clean, drain.Want{Stage: drain.Voluntary}, s.Now), false
	s.Interruptions = append(where(s.Interruptions, func(other *api.Interruption) bool { return other != i }), started)

	pods, protected := s.Contents.Pods, map[*drain.Pod]string{}
	d := Decide(s)
	if d.Want.Stage != drain.Forced {
		rules := &decider{Situation: s}
		for _, pod := range pods {
			protected[pod] = rules.protects(pod)
		}
		s.Contents = &drain.Contents{Pods: where(pods, func(pod *drain.Pod) bool { return protected[pod] == "" })}
		d = Decide(s)
	}

	plans := make([]PodPlan, len(pods))
	for n, pod := range pods {
		plans[n] = PodPlan{Pod: pod.String(), Fate: Waits, GraceSeconds: int64(pod.Grace.Seconds())}
		switch f := slices.IndexFunc(d.Fates, func(f Fate) bool { return f.Pod == pod }); {
		case pod.Stays:
			plans[n].Fate, plans[n].Why = Stays, "a DaemonSet or static pod"
		case protected[pod] != "":
			plans[n].Why = "it " + protected[pod]
		case f >= 0:
			plans[n].describe(d.Fates[f])
		}
	}
	return plans
}

func (p *PodPlan) describe(fate Fate) {
	p.Why, p.LastCall = fate.Why, fate.LastCall
	if fate.Grace > 0 {
		p.GraceSeconds = int64(fate.Grace.Seconds())
	}
	switch {
	case fate.Pod.Told:
		p.Why, p.LastCall = "it is terminating already", never
	case fate.Action == drain.Surge:
		p.Fate, p.Why = Surges, "it is evicted once its replacement is Ready"
	case fate.Action == drain.LastCall && fate.Pod.BudgetSpent():
		p.Fate, p.Why = Deleted, noRoomIn(fate.Pod.Budgets[0])+", and its last call has passed"
	case fate.Action != "":
		p.Fate = Evicted
	}
	if own := fate.Pod.Grace; p.Why == "" && fate.Grace > 0 && fate.Grace < own {
		p.Why = "its grace period is cut from " + own.String()
	}
	p.Why = text.Plain(p.Why, api.MaxText)
}
