package handler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/text"
)

// waitFor moves nothing. A node that we hold stays held, but has to be admitted again unless it is only paused.
func (d *decider) waitFor(w wait) {
	switch {
	case d.Want.Stage != drain.Unmarked:
	case d.cordonStands():
		d.take(drain.Cordoned)
	case d.marks.Stage == drain.Avoided && d.Contents == nil:
		d.avoid() // after a restart, until the pods say otherwise
	}
	d.report(api.Waiting, w, d.Active...)
}

func (d *decider) waitForAdmission() {
	w := d.Verdict.wait
	if w.cause == "" {
		w, d.Passing = wait{api.ForPlace, "Waiting for admission"}, true
	}
	d.waitFor(w)
}

// avoid steers new pods away from a node that is passed over, so that it can come free.
func (d *decider) avoid() {
	if !d.cordonStands() {
		d.Want.Stage = drain.Avoided
	}
}

// hold is the brake: the node stays as it is.
func (d *decider) hold() {
	if d.cordonStands() || !d.marks.Stage.Held() {
		d.Want.Stage, d.Want.OffLoadBalancers = d.marks.Stage, d.marks.OffLoadBalancers
	}
	d.reportPaused(d.Active)
}

func (d *decider) reportPaused(interruptions []*api.Interruption) {
	d.report(api.Waiting, wait{api.ForResume, "Lifeboat is paused. To go on, run: lifeboat resume"},
		where(interruptions, func(i *api.Interruption) bool { return i.Status.Phase != api.Drained })...)
}

// cordonStands reports whether we hold the node, or are about to. A hold that rested on someone else's
// cordon ends with that cordon.
func (d *decider) cordonStands() bool {
	return d.Want.Stage.Held() || d.marks.Stage.Held() && d.Node.Spec.Unschedulable
}

// staysDrained keeps our word to a sender that may be at work on the node, when the forced drain that
// emptied it has ended or someone else has marked it since.
func (d *decider) staysDrained() bool {
	return d.cordonStands() && len(d.pods((*drain.Pod).ToMove)) == 0 &&
		slices.ContainsFunc(d.Active, func(i *api.Interruption) bool { return i.Status.Phase == api.Drained })
}

func (d *decider) skipsAdmission() bool {
	return !d.cordonStands() && slices.ContainsFunc(d.Active, func(i *api.Interruption) bool {
		return i.Spec.Mode == api.Cordon && i.Spec.SkipAdmission
	})
}

func (d *decider) cordonsWhenBlocked() bool {
	return slices.ContainsFunc(d.Active, func(i *api.Interruption) bool {
		return i.Spec.Mode == api.Cordon || cmp.Or(i.Spec.WhenBlocked, d.Policy.Voluntary.WhenBlocked) == api.BlockedCordon
	})
}

// blocker finds what no amount of draining would clear: protection, or a budget that can allow no eviction.
func (d *decider) blocker() (wait, bool) {
	if protection, protected := d.protection(); protected {
		return protection, true
	}
	var faults []string
	for _, pod := range d.pods((*drain.Pod).ToMove) {
		switch {
		case len(pod.Budgets) > 1 && pod.Phase == corev1.PodRunning:
			faults = append(faults, "pod "+pod.String()+" is under more than one")
		case pod.BudgetSpent() && pod.Budgets[0].Never && pod.Deployment == nil && !pod.Unsure:
			faults = append(faults, pod.Budgets[0].String()+" can never allow an eviction")
		}
	}
	return wait{api.ForBudget, "Blocked by a PodDisruptionBudget: " + text.Few(faults)}, len(faults) > 0
}
