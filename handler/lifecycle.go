package handler

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/nodes"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/internal/when"
)

// triage settles the Interruptions that ask nothing of the node now, and leaves the rest in Active.
func (d *decider) triage() {
	for _, i := range where(d.Interruptions, unfinished) {
		switch phase, why := d.ending(i); {
		case phase.Finished():
			d.report(phase, wait{message: why}, i)
		case d.Node == nil:
			d.report(api.Waiting, wait{api.ForNode, "Waiting for instance " + text.Plain(i.Spec.Node.Instance, 64) + " to join the cluster"}, i)
			d.Passing = true
		case !i.Spec.NotBefore.IsZero() && !d.reached(i.Spec.NotBefore.Time):
			d.report(api.Scheduled, wait{api.ForStart, "Nothing is done before " + text.Stamp(i.Spec.NotBefore.Time)}, i)
			d.amend(func(status *api.Status) { status.BootID, status.ForcedAt.Time = "", never }, i)
		case i.Spec.Mode == api.Notify:
			d.report(api.Waiting, wait{api.ForEnd, "Only announced: the node is left as it is"}, i)
			d.noteBootID(i)
		default:
			d.Active = append(d.Active, i)
			d.Statuses[i.Name] = i.Status
		}
	}
	slices.SortFunc(d.Active, func(a, b *api.Interruption) int {
		return cmp.Or(strength(b.Spec.Mode)-strength(a.Spec.Mode), cmp.Compare(a.Name, b.Name))
	})
	d.Deadline = d.deadlineAmong(d.Active)
}

// deadlineAmong leaves out a cordon whose deadline came and went. Its machine has evidently stayed, and it
// must not turn a later voluntary drain forced.
func (d *decider) deadlineAmong(interruptions []*api.Interruption) time.Time {
	return deadlineOf(where(interruptions, func(i *api.Interruption) bool {
		return i.Spec.Mode != api.Cordon || !d.reached(staleAt(i.Spec.Deadline.Time))
	}))
}

// ending says whether an Interruption is over, and why.
func (d *decider) ending(i *api.Interruption) (api.Phase, string) {
	switch spec := i.Spec; {
	case spec.End == api.Cancel:
		return api.Cancelled, "Cancelled on request"
	case spec.End == api.Complete:
		return api.Completed, "Completed on request"
	case d.reached(spec.ExpiresAt.Time):
		return api.Completed, "Its time is over"
	case (spec.Node.Name == "" || spec.Mode == api.Notify) && d.reached(staleAt(spec.Deadline.Time)):
		return api.Completed, "Its deadline has passed"
	case spec.Node.Name == "":
	case d.Node == nil && spec.Node.UID == "":
		return api.Completed, "There is no node named " + spec.Node.Name
	case d.Node == nil || !isFor(i, d.Node):
		return api.Completed, "The node is gone"
	case spec.Node.UID == "" && !d.Policy.NodeSelector.Matches(d.Node.Labels):
		return api.Cancelled, "The node is outside the config's nodeSelector"
	case nodes.TurnedReadyAfter(d.Node, spec.DownAt.Time) && d.reached(spec.DownAt.Time):
		return api.Completed, "The machine is back"
	case d.rebooted(i):
		return api.Completed, "The node has rebooted"
	}
	return "", ""
}

// rebooted goes by the boot ID, since Ready can go false and true again without a reboot.
func (d *decider) rebooted(i *api.Interruption) bool {
	bootID := d.Node.Status.NodeInfo.BootID
	return d.awaitsReboot(i) && i.Status.BootID != "" && bootID != "" && bootID != i.Status.BootID && nodes.Ready(d.Node)
}

func (d *decider) awaitsReboot(i *api.Interruption) bool {
	return i.Spec.Until == api.UntilReboot && !d.Now.Before(i.Spec.RebootAfter.Time)
}

// noteBootID stores the boot ID from which a reboot counts.
func (d *decider) noteBootID(interruptions ...*api.Interruption) {
	d.amend(func(status *api.Status) { status.BootID = d.Node.Status.NodeInfo.BootID },
		where(interruptions, func(i *api.Interruption) bool { return i.Status.BootID == "" || !d.awaitsReboot(i) })...)
}

// reportDone says that all is done for the active Interruptions, and what each still waits for.
func (d *decider) reportDone(phase api.Phase, done string) {
	hint := ""
	if d.marks.CordonStays(d.Node) == "" {
		hint = ". To keep it cordoned after that, annotate it " + drain.KeepCordoned // kubectl cordon would write nothing
	}
	for _, i := range d.Active {
		d.report(phase, wait{api.ForEnd, done + ". Waiting for " + awaitedEnd(i) + hint}, i)
	}
}

func awaitedEnd(i *api.Interruption) string {
	switch {
	case !i.Spec.DownAt.IsZero():
		return "the machine to go, or to come back"
	case i.Spec.Until == api.UntilReboot:
		return "the node to reboot"
	case i.Spec.Until == api.UntilComplete:
		return "its source to complete it"
	}
	return "a person to run: lifeboat release " + i.Spec.Node.Name
}

// isFor tells an Interruption's node from a later one of the same name.
func isFor(i *api.Interruption, node *corev1.Node) bool {
	if i.Spec.Node.UID != "" {
		return i.Spec.Node.UID == node.UID
	}
	return i.Spec.Node.Name == "" || !i.CreationTimestamp.Before(&node.CreationTimestamp)
}

func finished(i *api.Interruption) bool   { return i.Status.Phase.Finished() }
func unfinished(i *api.Interruption) bool { return !finished(i) }
func byHand(i *api.Interruption) bool     { return i.Spec.Event.Source == "" }

// begun reports whether an Interruption has been reported as active before.
func begun(i *api.Interruption) bool { return i.Status.Phase != "" && i.Status.Phase != api.Scheduled }

// endedAt is when a finished Interruption finished.
func endedAt(i *api.Interruption) time.Time {
	return when.Latest(i.CreationTimestamp.Time, i.Status.Entered(i.Status.Phase))
}

// askedAt is when an Interruption began to ask for something.
func askedAt(i *api.Interruption) time.Time {
	sent := i.Spec.Event.SentAt.Time
	if sent.IsZero() {
		sent = i.CreationTimestamp.Time
	}
	return when.Latest(sent, i.Spec.NotBefore.Time)
}

// deadlineOf is in whole seconds, like the times in a status that are compared with it.
func deadlineOf(interruptions []*api.Interruption) (deadline time.Time) {
	for _, i := range interruptions {
		deadline = when.Earliest(deadline, i.Spec.Deadline.Truncate(time.Second))
	}
	return deadline
}

func strength(mode api.Mode) int { return slices.Index(api.Modes(), mode) }
