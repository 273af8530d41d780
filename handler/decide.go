package handler

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/when"
)

// Situation is all that the rules may know of one node.
type Situation struct {
	Now    time.Time
	Policy *Policy
	Paused bool
	// Node is nil if it is gone, or has not joined.
	Node          *corev1.Node
	Interruptions []*api.Interruption
	// Contents is nil until the node's pods have been listed.
	Contents *drain.Contents
	// Verdict is what Admit last said of the node.
	Verdict Verdict
	// KeptBecause is a source's objection to the node's release.
	KeptBecause string
}

// Decision is what a node needs now.
type Decision struct {
	// Want is the marks that the node should have.
	Want  drain.Want
	Steps []drain.Step
	// Statuses holds, by name, the status of each Interruption that was unfinished.
	Statuses map[string]api.Status
	// Passing says that the statuses describe a moment that is usually over at once.
	Passing bool

	// Active lists the Interruptions that make up the drain, strongest first. Deadline is their earliest.
	Active   []*api.Interruption
	Deadline time.Time
	// Escalation is when a voluntary drain with a deadline turns forced, or did.
	Escalation time.Time
	// Fates says what happens to each pod.
	Fates []Fate
	// Candidate is set while the node waits for admission.
	Candidate *Candidate
	Moving    Moving
	// NeedsPods asks for Contents.
	NeedsPods bool
	// Wake is when the answer changes even if nothing else does.
	Wake time.Time
}

// Decide says what a node needs now. It is pure: the reconciler, a dry run and lifeboat plan all call it.
func Decide(s Situation) Decision {
	d := &decider{Situation: s, Decision: Decision{Statuses: map[string]api.Status{}}}
	d.triage()
	if s.Node == nil {
		return d.Decision
	}
	d.marks = drain.MarksOf(s.Node)

	forcedAt := d.forcedAt()
	if forcedAt.IsZero() {
		d.setAsidePutOff()
	}
	switch {
	case !forcedAt.IsZero():
		d.forced(forcedAt)
	case d.marks.Uncordoned(s.Node):
		d.standDown()
	case len(d.Active) == 0:
		d.release()
	case s.Paused:
		d.hold()
	default:
		d.voluntary()
	}
	d.tidyPods()
	d.markDeadMachine()
	d.countPods()
	return d.Decision
}

// decider carries one Decide from its Situation to its Decision.
type decider struct {
	Situation
	Decision
	marks drain.Marks
}

// never is a time that does not come.
var never time.Time

// reached reports whether a time has come, and otherwise asks to be woken then.
func (d *decider) reached(t time.Time) bool {
	if t.After(d.Now) {
		d.Wake = when.Earliest(d.Wake, t)
	}
	return !t.IsZero() && !t.After(d.Now)
}

// wait is what is being waited for, in one word and in a sentence.
type wait struct {
	cause   api.Cause
	message string
}

// report gives Interruptions their phase, and says what they wait for.
func (d *decider) report(phase api.Phase, w wait, interruptions ...*api.Interruption) {
	d.amend(func(status *api.Status) {
		if phase == api.Drained && status.Phase != api.Drained {
			status.Enter(api.Draining, d.Now) // a sender hears of each phase, however fast the drain
		}
		status.Enter(phase, d.Now)
		status.WaitingFor, status.Message = w.cause, w.message
	}, interruptions...)
}

func (d *decider) amend(change func(*api.Status), interruptions ...*api.Interruption) {
	for _, i := range interruptions {
		status := d.status(i)
		change(&status)
		d.Statuses[i.Name] = status
	}
}

func (d *decider) status(i *api.Interruption) api.Status {
	if status, decided := d.Statuses[i.Name]; decided {
		return status
	}
	return i.Status
}

// take holds the node at a stage.
func (d *decider) take(stage drain.Stage) {
	d.Want.Stage, d.Want.OffLoadBalancers = stage, d.marks.OffLoadBalancers
	d.noteBootID(d.Active...)
	if stage.Draining() {
		d.Moving = Moving{Pods: d.pods(d.needsRoom), Unseen: d.Contents == nil}
	}
}

// pods lists the node's pods that match. It is empty until they are known.
func (d *decider) pods(match func(*drain.Pod) bool) []*drain.Pod {
	if d.Contents == nil {
		return nil
	}
	return where(d.Contents.Pods, match)
}

func where[T any](all []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !match(item) })
}
