package handler

import (
	"cmp"
	"slices"
	"time"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/nodes"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/internal/when"
)

// release gives back a node that nothing asks for any more. Wanting no marks takes away ours and no others.
func (d *decider) release() {
	if !d.cordonStands() {
		return
	}
	if d.KeptBecause != "" {
		d.take(drain.Cordoned)
	}
	if why := cmp.Or(d.KeptBecause, d.marks.CordonStays(d.Node)); why != "" {
		d.amend(func(status *api.Status) { status.Message += ". The node stays cordoned: " + why },
			where(d.Interruptions, func(i *api.Interruption) bool { return unfinished(i) && d.status(i).Phase.Finished() })...)
	}
}

// standDown takes a person's uncordon as a cancel.
func (d *decider) standDown() {
	for _, i := range d.Active {
		// One that came after the cordon, and so maybe after the uncordon too, starts afresh.
		overruled := begun(i) || !when.Latest(i.CreationTimestamp.Time, i.Spec.NotBefore.Time).After(d.marks.Since)
		if overruled && i.Spec.Mode != api.Forced {
			d.amend(func(status *api.Status) { status.PutOff, status.BootID = true, "" }, i)
		}
	}
	d.setAsidePutOff()
}

// setAsidePutOff cancels the Interruptions whose node someone uncordoned. A machine with a deadline goes
// anyway, so its drain only waits until it escalates.
func (d *decider) setAsidePutOff() {
	const uncordoned = "Someone uncordoned the node"
	d.Active = slices.DeleteFunc(d.Active, func(i *api.Interruption) bool {
		switch {
		case !d.status(i).PutOff || i.Spec.Mode == api.Forced:
			return false
		case i.Spec.Mode == api.Voluntary && !i.Spec.Deadline.IsZero():
			d.report(api.Waiting, wait{api.ForEscalation, uncordoned + ". The drain is put off until it turns forced at " + text.Stamp(d.escalation(d.Deadline))}, i)
		default:
			d.report(api.Cancelled, wait{message: uncordoned}, i)
		}
		return true
	})
}

// tidyPods keeps the deadline on the protected pods that wait, and takes our marks off pods that no longer
// need them. The node's record goes last, so that a crash cannot strand one.
func (d *decider) tidyPods() {
	marked := d.Contents == nil && d.marks.Stage != drain.Unmarked
	for _, pod := range d.pods(func(pod *drain.Pod) bool { return !pod.Told && !pod.Stays }) {
		step, wanted := drain.Step{Pod: pod}, ""
		if !d.Deadline.IsZero() && d.protects(pod) != "" {
			step.Deadline, wanted = d.Deadline, text.Stamp(d.Deadline)
		}
		if pod.Surged != nil && !d.Want.Stage.Draining() {
			step.Action = drain.Unsurge
		} else if pod.Annotations[drain.DeadlineAnnotation] != wanted {
			step.Action = drain.Annotate
		}
		marked = marked || step.Action != "" || wanted != ""

		busy := slices.ContainsFunc(d.Steps, func(other drain.Step) bool { return other.Pod == pod })
		if _, failed := d.failure(pod, step.Action); step.Action != "" && !busy && !failed {
			d.Steps = append(d.Steps, step)
		}
	}
	if marked && d.Want.Stage == drain.Unmarked {
		d.Want.Stage = drain.Noted
	}
	d.NeedsPods = d.NeedsPods || d.Want.Stage != drain.Unmarked || slices.ContainsFunc(d.Interruptions, d.justLostItsNode)
}

// rejoinWithin is how long a deleted node gets to register again.
const rejoinWithin = time.Minute

// justLostItsNode is for a node that is deleted and registers again: its pods stay, and its record does not.
func (d *decider) justLostItsNode(i *api.Interruption) bool {
	status := d.status(i)
	return status.Phase == api.Completed && !isFor(i, d.Node) && !d.reached(status.Entered(api.Completed).Add(rejoinWithin))
}

// markDeadMachine lets StatefulSets and volumes move at once. On a machine that still runs, that would
// corrupt them, so it takes the cloud's word and the kubelet's silence both.
func (d *decider) markDeadMachine() {
	d.Want.OutOfService = d.Want.Stage.Held() && !nodes.Ready(d.Node) &&
		slices.ContainsFunc(d.Active, func(i *api.Interruption) bool { return i.Spec.PoweredOff })
}
