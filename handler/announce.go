package handler

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/events"
	"github.com/lifeboat/lifeboat/internal/metrics"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/internal/webhook"
)

// announceMarks tells of a node being taken or given back.
func (p *pass) announceMarks(before *corev1.Node, had drain.Marks) {
	node, d := p.situation.Node, p.decision
	event := events.Event{About: nodeReference(node)}
	switch {
	case d.Want.Stage.Held() && len(d.Active) > 0 && (!had.Stage.Held() || !before.Spec.Unschedulable):
		event.Reason, event.Message = "Cordoned", "Cordoned for "+p.cause()
		metrics.TimeToCordon.WithLabelValues(pathOf(d.Want.Stage)).Observe(time.Since(askedAt(d.Active[0])).Seconds())
	case had.Stage.Held() && !d.Want.Stage.Held():
		event.Reason, event.Message = "Released", "Back in service"
		if node.Spec.Unschedulable {
			event.Message = "Released, but still cordoned: " + had.CordonStays(before)
		}
	case d.Want.OutOfService && !had.OutOfService:
		event.Warning, event.Reason, event.Message = true, "OutOfService", "The machine is off, so its volumes are free to move"
	default:
		return
	}
	slog.Info(event.Message, "node", node.Name)
	p.events.Send(event)
}

func (p *pass) announceSteps(results []drain.Result) {
	for _, result := range results {
		p.announceStep(result)
	}
}

// announceStep tells of a pod being told to stop, or of a step that failed.
func (p *pass) announceStep(result drain.Result) {
	if step := string(result.Pod.UID) + string(result.Action); countForbidden(result.Err) != nil && !p.warned.Has(step) {
		p.warned.Insert(step)
		slog.Warn("a step failed; it will be tried again", "node", p.subject, "pod", result.Pod.String(), "action", result.Action, "error", result.Err)
	}
	if result.Outcome == "" {
		return
	}
	metrics.Pods.WithLabelValues(string(result.Outcome)).Inc()
	p.admission.podMoved()
	for _, i := range p.decision.Active {
		if p.unreported[i.Name] == nil {
			p.unreported[i.Name] = map[drain.Outcome]int32{}
		}
		p.unreported[i.Name][result.Outcome]++
	}
	event := events.Event{About: result.Pod.Reference(), Reason: "Evicted", Message: fmt.Sprintf("Evicted from node %s by %s", p.subject, p.cause())}
	if result.Outcome == drain.Deleted {
		event.Warning, event.Reason = true, "DeletedAtLastCall"
		event.Message = fmt.Sprintf("Deleted from node %s at its last call, since it could not be evicted in time, by %s", p.subject, p.cause())
		slog.Warn("deleted at last call", "node", p.subject, "pod", result.Pod.String())
	}
	p.events.Send(event)
}

// cause names the drain and its strongest Interruption.
func (p *pass) cause() string {
	if len(p.decision.Active) == 0 {
		return "a drain that has ended since"
	}
	i := p.decision.Active[0]
	cause := fmt.Sprintf("a %s drain: %s", pathOf(p.decision.Want.Stage), cmp.Or(i.Spec.Event.Kind, i.Name))
	if i.Spec.Reason != "" {
		cause += " (" + text.Plain(i.Spec.Reason, 200) + ")"
	}
	return cause
}

// announceStatus tells of an Interruption's new status.
func (p *pass) announceStatus(i *api.Interruption, status api.Status) {
	was := i.Status
	if i.Spec.Node.Name == "" || was.Phase == "" && i.Spec.End != "" {
		return // another cluster's instance, or an end that found nothing to end
	}
	if status.Phase != was.Phase || status.Phase == api.Waiting && status.WaitingFor != was.WaitingFor {
		slog.Info(status.Message, "node", p.subject, "interruption", i.Name, "phase", status.Phase)
	}
	if started(status) && !started(was) {
		p.post(webhook.Start, i, status)
	}
	switch {
	case status.WaitingFor.Blocked() && !p.announced.Has(status.WaitingFor):
		p.announced.Insert(status.WaitingFor)
		p.announce(webhook.Blocked, i, status)
	case status.Phase == was.Phase:
	case status.Phase == api.Drained:
		p.measureDrain(i, status)
		if i.Spec.DownAt.IsZero() {
			p.announce(webhook.Drained, i, status)
		} else {
			p.post(webhook.Drained, i, status) // the Event of its end follows at once, and a storm has enough
		}
	case status.Phase.Finished():
		if p.situation.Node == nil && was.Phase != api.Drained {
			metrics.Pods.WithLabelValues("left").Add(float64(status.PodsLeft))
		}
		p.announce(webhook.End, i, status)
	}
}

// started reports whether an Interruption has got as far as its mode goes, or is on its way there.
func started(status api.Status) bool {
	return !status.Entered(api.Draining).IsZero() || status.WaitingFor == api.ForEnd
}

// measureDrain counts a drain once, however many Interruptions it answers.
func (p *pass) measureDrain(i *api.Interruption, status api.Status) {
	d := p.decision
	if i != d.Active[0] || !i.Status.Entered(api.Drained).IsZero() {
		return
	}
	metrics.Pods.WithLabelValues("left").Add(float64(status.PodsLeft))
	metrics.DrainTime.WithLabelValues(pathOf(d.Want.Stage)).Observe(time.Since(drain.MarksOf(p.situation.Node).Since).Seconds())
	if !d.Deadline.IsZero() {
		metrics.TimeToSpare.Observe(time.Until(d.Deadline).Seconds())
	}
}

func (h *Handler) announce(moment webhook.Moment, i *api.Interruption, status api.Status) {
	event := events.Event{Reason: string(status.Phase), Message: status.Message, About: corev1.ObjectReference{
		APIVersion: api.GroupVersion.String(), Kind: api.Kind, Name: i.Name, UID: i.UID,
	}}
	if moment == webhook.Blocked {
		event.Warning, event.Reason = true, "Blocked"
	}
	h.events.Send(event)
	h.post(moment, i, status)
}

func (h *Handler) post(moment webhook.Moment, i *api.Interruption, status api.Status) {
	a := webhook.Announcement{
		Moment: moment, Interruption: i.Name, Node: i.Spec.Node.Name, Mode: string(i.Spec.Mode), Reason: i.Spec.Reason,
		Source: i.Spec.Event.Source, Kind: i.Spec.Event.Kind, ID: i.Spec.Event.ID,
		Phase: string(status.Phase), Message: status.Message, PodsLeft: status.PodsLeft,
	}
	if !i.Spec.Deadline.IsZero() {
		a.Deadline = text.Stamp(i.Spec.Deadline.Time)
	}
	h.webhook.Send(a)
}

// deleted takes the deletion of an unfinished Interruption as its cancel.
func (t *term) deleted(i *api.Interruption) {
	last := i.DeepCopy()
	last.Status.Enter(api.Cancelled, time.Now())
	last.Status.WaitingFor, last.Status.Message = "", "The Interruption was deleted"
	slog.Info(last.Status.Message, "node", i.Spec.Node.Name, "interruption", i.Name, "phase", api.Cancelled)
	t.post(webhook.End, last, last.Status)
	t.answers.addLast(last)
}

func pathOf(stage drain.Stage) string {
	if stage == drain.Forced {
		return string(api.Forced)
	}
	return string(api.Voluntary)
}

func nodeReference(node *corev1.Node) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}
}
