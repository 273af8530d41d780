package api

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Status says how far an Interruption has come, and what it waits for.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.phase) || !(oldSelf.phase in ['Completed', 'Cancelled']) || (has(self.phase) && self.phase == oldSelf.phase)",message="a finished Interruption stays finished"
type Status struct {
	Phase Phase `json:"phase,omitempty"`
	// WaitingFor is the message's cause in one word.
	WaitingFor Cause `json:"waitingFor,omitempty"`
	// Message says in plain words what is being waited for.
	Message string `json:"message,omitempty"`

	// PodsEvicted counts the pods that went through the Eviction API.
	// +optional
	PodsEvicted int32 `json:"podsEvicted"`
	// PodsDeleted counts the pods that were deleted at their last call.
	// +optional
	PodsDeleted int32 `json:"podsDeleted"`
	// PodsLeft counts the pods that a drain would move and that are still on the node.
	// +optional
	PodsLeft int32 `json:"podsLeft"`

	// BootID is the boot ID that a reboot has to change.
	BootID string `json:"bootID,omitempty"`
	// ForcedAt is when the drain turned forced. Last calls are counted from it.
	ForcedAt metav1.Time `json:"forcedAt,omitempty,omitzero"`
	// EscalatedFor is the deadline that turned a voluntary drain forced.
	EscalatedFor metav1.Time `json:"escalatedFor,omitempty,omitzero"`
	// PutOff says that someone uncordoned the node, so nothing happens until the drain escalates.
	PutOff bool `json:"putOff,omitempty"`
	// PodsGoneAt is when the wait for volumes to detach began.
	PodsGoneAt metav1.Time `json:"podsGoneAt,omitempty,omitzero"`

	// Transitions holds the latest entry into each phase, oldest first.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=6
	Transitions []Transition `json:"transitions,omitempty"`
	// Answered is the number of the last transition that the sender has been told of.
	Answered int32 `json:"answered,omitempty"`
	// Archived says that it is finished, its node gone and its sender answered, so no replica holds it in memory.
	Archived bool `json:"archived,omitempty"`
}

// Transition is an entry into a phase.
type Transition struct {
	// Number counts the Interruption's transitions from 1.
	Number int32       `json:"number"`
	Phase  Phase       `json:"phase"`
	At     metav1.Time `json:"at"`
}

// Enter moves to a phase and records the transition.
func (s *Status) Enter(phase Phase, at time.Time) {
	if s.Phase == phase {
		return
	}
	next := Transition{Number: 1, Phase: phase, At: metav1.NewTime(at).Rfc3339Copy()}
	if n := len(s.Transitions); n > 0 {
		next.Number = s.Transitions[n-1].Number + 1
	}
	s.Phase = phase
	s.Transitions = append(slices.DeleteFunc(slices.Clone(s.Transitions), func(t Transition) bool { return t.Phase == phase }), next)
}

// Entered returns when a phase was last entered, or the zero time.
func (s *Status) Entered(phase Phase) time.Time {
	for _, t := range s.Transitions {
		if t.Phase == phase {
			return t.At.Time
		}
	}
	return time.Time{}
}

// Phase is a step in an Interruption's life.
//
// +kubebuilder:validation:Enum=Scheduled;Waiting;Draining;Drained;Completed;Cancelled
type Phase string

// The phases, in their usual order.
const (
	Scheduled Phase = "Scheduled"
	Waiting   Phase = "Waiting"
	Draining  Phase = "Draining"
	Drained   Phase = "Drained"
	Completed Phase = "Completed"
	Cancelled Phase = "Cancelled"
)

// Phases lists the phases.
func Phases() []Phase { return []Phase{Scheduled, Waiting, Draining, Drained, Completed, Cancelled} }

// Finished reports whether the phase is final. A finished Interruption never acts again.
func (p Phase) Finished() bool { return p == Completed || p == Cancelled }

// Cause is what an Interruption waits for.
type Cause string

// The causes.
const (
	// ForStart is the notBefore time.
	ForStart Cause = "Start"
	// ForNode is an instance that has not joined the cluster.
	ForNode Cause = "Node"
	// ForResume is the end of a pause.
	ForResume Cause = "Resume"
	// ForEscalation follows an uncordon of a node that has a deadline.
	ForEscalation Cause = "Escalation"
	// ForUncordon is the end of someone else's cordon.
	ForUncordon Cause = "Uncordon"
	// ForWindow is a maintenance window.
	ForWindow Cause = "Window"
	// ForPlace is a place under maxUnavailable.
	ForPlace Cause = "Place"
	// ForRoom is room for the node's pods elsewhere.
	ForRoom Cause = "Room"
	// ForProtection is the end of do-not-evict.
	ForProtection Cause = "Protection"
	// ForBudget is a PodDisruptionBudget.
	ForBudget Cause = "Budget"
	// ForReplacement is a surging pod's replacement.
	ForReplacement Cause = "Replacement"
	// ForEviction is an eviction that is under way or has failed.
	ForEviction Cause = "Eviction"
	// ForExit is pods that have been told to stop.
	ForExit Cause = "Exit"
	// ForVolumes is volumes that are still attached.
	ForVolumes Cause = "Volumes"
	// ForEnd is whatever until names.
	ForEnd Cause = "End"
)

// Causes lists the causes.
func Causes() []Cause {
	return []Cause{
		ForStart, ForNode, ForResume, ForEscalation, ForUncordon, ForWindow, ForPlace, ForRoom,
		ForProtection, ForBudget, ForReplacement, ForEviction, ForExit, ForVolumes, ForEnd,
	}
}

// Blocked reports whether the cause is one that the owner of a workload or a node has to clear.
func (c Cause) Blocked() bool {
	return c == ForProtection || c == ForBudget || c == ForRoom || c == ForUncordon || c == ForReplacement
}
