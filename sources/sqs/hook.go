package sqs

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/nodes"
	"github.com/lifeboat/lifeboat/internal/when"
)

// Auto Scaling's own limits.
const (
	minHookTimeout = 30 * time.Second
	maxHookTimeout = 2 * time.Hour
	maxTimeouts    = 100
	maxActionTime  = 48 * time.Hour
)

// How long the hook of an instance waits for its node to join.
const (
	joinBeforeScaleIn = 2 * time.Minute
	joinAfterLaunch   = 15 * time.Minute
)

// lastChance is the time that pods are given when the machine turns out to be overdue, and yet is still there.
const lastChance = 30 * time.Second

// action is what is known of one lifecycle action. Its methods are the rules for hooks, and have no effects.
type action struct {
	config       *Config
	interruption *api.Interruption
	hook         api.Hook
	// node is the instance's node, in scope or not, or nil.
	node    *corev1.Node
	inScope bool
	// onlyNotify says that the config asks for no more than a record.
	onlyNotify bool
	// heldByAnother says that a further terminating hook still holds the instance.
	heldByAnother bool
	now           time.Time
}

func (a *action) launching() bool { return a.interruption.Spec.Event.Kind == kindLaunch }

func (a *action) open() bool { return a.hook.Outcome == "" }

func (a *action) reached(t time.Time) bool { return !t.IsZero() && !a.now.Before(t) }

// due says whether the action is Lifeboat's to answer and, if that is known yet, when to complete it. One
// that is not Lifeboat's runs into its hook's timeout: to complete it would end a machine that has not been drained.
func (a *action) due() (at time.Time, ours bool) {
	spec, status := &a.interruption.Spec, &a.interruption.Status
	switch {
	case status.Phase == api.Cancelled, a.node != nil && !a.inScope:
		return at, false
	case a.launching():
		return a.launchDue()
	case a.onlyNotify:
		return at, false
	case spec.Node.Name == "" && a.node == nil:
		return a.hook.StartedAt.Add(joinBeforeScaleIn), !status.Phase.Finished() && a.config.ownsGroup(a.hook.Group)
	case status.Phase == api.Drained:
		return a.afterMinHold(status.Entered(api.Drained)), true
	case status.Phase == api.Completed:
		gone := a.node == nil || a.node.UID != spec.Node.UID
		return a.afterMinHold(cmp.Or(status.Entered(api.Drained), status.Entered(api.Completed))), gone && spec.End == ""
	}
	return at, true
}

// launchDue goes by the instance's node of the moment, since one from a warm pool may join a second time.
func (a *action) launchDue() (at time.Time, ours bool) {
	switch {
	case a.interruption.Spec.End != "", a.reached(a.interruption.Spec.ExpiresAt.Time):
		return at, false
	case a.node == nil:
		return a.hook.StartedAt.Add(joinAfterLaunch), a.config.ownsGroup(a.hook.Group)
	case nodes.Ready(a.node):
		return a.now, true
	}
	return at, true
}

func (a *action) afterMinHold(drainedAt time.Time) time.Time {
	if a.config.MinHold.Duration == 0 {
		return a.now
	}
	return drainedAt.Add(a.config.MinHold.Duration + time.Second) // a stored time has lost its fraction
}

func (a *action) timeout() time.Duration {
	return cmp.Or(time.Duration(a.hook.TimeoutSeconds)*time.Second, a.config.AssumedHookTimeout.Duration)
}

// nextHeartbeat is the zero time if there is to be none. The first is due at once, to learn whether the role
// may send it. While the timeout is unknown, they come often enough for the shortest.
func (a *action) nextHeartbeat() time.Time {
	switch {
	case a.launching() || !a.open() || a.hook.HeartbeatDenied:
		return time.Time{}
	case a.hook.HeartbeatAt.IsZero():
		return a.now
	case a.hook.TimeoutSeconds == 0:
		return a.hook.HeartbeatAt.Add(minHookTimeout / 3)
	}
	return a.hook.HeartbeatAt.Add(a.timeout() / 3)
}

// deadline is when a terminating instance goes. Ask only after sending the heartbeat that is due.
func (a *action) deadline() time.Time {
	stored := a.interruption.Spec.Deadline.Time
	deadline := a.hook.StartedAt.Add(min(a.config.MaxHold.Duration, maxTimeouts*a.timeout()))
	lapse := cmp.Or(a.hook.HeartbeatAt.Time, a.hook.StartedAt.Time).Add(a.timeout())
	switch {
	case a.hook.Outcome == api.HookLost && !a.heldByAnother:
		deadline = when.Earliest(deadline, a.hook.EndedAt.Time)
	case !a.open():
		return stored
	// Heartbeats that have failed for a third of the timeout cannot be counted on.
	case a.hook.HeartbeatDenied || a.reached(lapse.Add(-a.timeout()/3)):
		deadline = when.Earliest(deadline, lapse)
	}
	if a.reached(deadline) {
		return when.Earliest(stored, a.now.Add(lastChance))
	}
	return deadline
}
