package sqs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
)

const (
	never   = time.Duration(-1)
	unknown = time.Duration(-2)
)

// draining is a scale-in a minute after its start, with a heartbeat just sent.
func draining(t *testing.T) *action {
	notice := only(t, "", scaleIn)
	a := &action{
		config: &configured(t, "sqs: {autoScalingGroups: [work*]}").config, hook: *notice.Terms.Hook, now: start.Add(time.Minute),
		node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{UID: "1"}}, inScope: true,
		interruption: &api.Interruption{Spec: api.Spec{Node: api.Node{Name: "a", UID: "1"}, Event: api.Event{Kind: kindScaleIn}, Terms: notice.Terms}},
	}
	a.hook.TimeoutSeconds, a.hook.HeartbeatAt = 300, stamp(a.now)
	a.interruption.Status.Enter(api.Draining, start)
	return a
}

type change func(*action)

func (a *action) after(changes []change) *action {
	for _, change := range changes {
		change(a)
	}
	return a
}

func in(phase api.Phase) change {
	return func(a *action) { a.interruption.Status.Enter(phase, start.Add(50*time.Second)) }
}
func aged(d time.Duration) change  { return func(a *action) { a.now = start.Add(d) } }
func timeout(seconds int32) change { return func(a *action) { a.hook.TimeoutSeconds = seconds } }
func deleted(a *action)            { a.node = nil }
func unbound(a *action)            { a.interruption.Spec.Node = api.Node{} }
func foreign(a *action)            { a.hook.Group = "databases" }
func outOfScope(a *action)         { a.inScope = false }
func minHold(a *action)            { a.config.MinHold.Duration = 20 * time.Second }
func noHeartbeats(a *action)       { a.hook.HeartbeatDenied, a.hook.HeartbeatAt = true, metav1.Time{} }
func lost(a *action)               { a.hook.Outcome, a.hook.EndedAt = api.HookLost, stamp(a.now) }

func launch(a *action) {
	a.interruption.Spec.Event.Kind, a.interruption.Spec.ExpiresAt = kindLaunch, stamp(start.Add(time.Hour))
}

func ready(a *action) {
	a.node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
}

func TestWhenAnActionIsCompleted(t *testing.T) {
	for name, c := range map[string]struct {
		changes []change
		want    time.Duration
	}{
		"not while it drains":               {nil, unknown},
		"not while it is only cordoned":     {[]change{in(api.Waiting)}, unknown},
		"once drained":                      {[]change{in(api.Drained)}, time.Minute},
		"after the minimum hold":            {[]change{in(api.Drained), minHold}, 71 * time.Second},
		"once the node is deleted":          {[]change{in(api.Completed), deleted}, time.Minute},
		"never once cancelled":              {[]change{in(api.Cancelled)}, never},
		"never once released":               {[]change{in(api.Completed)}, never},
		"never if only announced":           {[]change{in(api.Completed), deleted, func(a *action) { a.onlyNotify = true }}, never},
		"never for a node out of scope":     {[]change{unbound, outOfScope}, never},
		"not for a node that just joined":   {[]change{unbound, aged(3 * time.Minute)}, unknown},
		"after 2 minutes with no node":      {[]change{unbound, deleted}, 2 * time.Minute},
		"never for another cluster's":       {[]change{unbound, deleted, foreign}, never},
		"not a launch that is not Ready":    {[]change{launch, aged(20 * time.Minute)}, unknown},
		"a launch once Ready":               {[]change{launch, ready, foreign}, time.Minute},
		"a launch whose node joined again":  {[]change{launch, ready, in(api.Completed)}, time.Minute},
		"a launch with no node, after 15m":  {[]change{launch, unbound, deleted}, 15 * time.Minute},
		"never another cluster's launch":    {[]change{launch, unbound, deleted, foreign}, never},
		"never a launch that has timed out": {[]change{launch, ready, aged(time.Hour)}, never},
	} {
		at, ours := draining(t).after(c.changes).due()
		got := at.Sub(start)
		if !ours {
			got = never
		} else if at.IsZero() {
			got = unknown
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestTheDeadlineIsWhenTheInstanceReallyGoes(t *testing.T) {
	shortened := func(a *action) { a.interruption.Spec.Deadline = stamp(start.Add(6 * time.Minute)) }
	for name, c := range map[string]struct {
		changes []change
		want    time.Duration
	}{
		"maxHold":                                {nil, time.Hour},
		"the hook's own limit":                   {[]change{timeout(30)}, 50 * time.Minute},
		"the timeout without heartbeats":         {[]change{noHeartbeats, timeout(600)}, 10 * time.Minute},
		"no more than maxHold":                   {[]change{noHeartbeats, timeout(7200)}, time.Hour},
		"the assumed timeout with three rights":  {[]change{noHeartbeats, timeout(0)}, 5 * time.Minute},
		"unmoved by a heartbeat that is late":    {[]change{aged(4 * time.Minute)}, time.Hour},
		"the lapse once heartbeats keep failing": {[]change{aged(5 * time.Minute)}, 6 * time.Minute},
		"back to maxHold once they work again":   {[]change{shortened}, time.Hour},
		"a last chance when overdue":             {[]change{noHeartbeats, aged(10 * time.Minute)}, 10*time.Minute + lastChance},
		"only one last chance":                   {[]change{noHeartbeats, shortened, aged(10 * time.Minute)}, 6 * time.Minute},
		"a last chance when the action is lost":  {[]change{lost}, time.Minute + lastChance},
		"unmoved while another hook holds it":    {[]change{lost, func(a *action) { a.heldByAnother = true }}, time.Hour},
	} {
		assert.Equal(t, c.want, draining(t).after(c.changes).deadline().Sub(start), name)
	}
}

func TestHeartbeatsComeWellWithinTheTimeout(t *testing.T) {
	assert.Equal(t, start.Add(160*time.Second), draining(t).nextHeartbeat())
	assert.Equal(t, start.Add(70*time.Second), draining(t).after([]change{timeout(0)}).nextHeartbeat(), "as for the shortest, while it is unknown")
	for _, none := range []change{noHeartbeats, lost, launch} {
		assert.Zero(t, draining(t).after([]change{none}).nextHeartbeat())
	}
}

func TestOnlyALaterEventBringsAMachineBack(t *testing.T) {
	event := func(kind string, after time.Duration) []*api.Interruption {
		at := start.Add(after)
		return []*api.Interruption{{Spec: api.Spec{
			Event: api.Event{Kind: kind, SentAt: metav1.NewMicroTime(at)}, Terms: api.Terms{Hook: &api.Hook{StartedAt: stamp(at)}},
		}}}
	}
	off := only(t, "", stopped).Terms
	assert.False(t, stillOff(off, event(kindRunning, time.Minute)))
	assert.True(t, stillOff(off, event(kindRunning, -time.Minute)))

	assert.True(t, launchedSince(off, event(kindLaunch, time.Minute)))
	assert.True(t, launchedSince(only(t, "", scaleIn).Terms, event(kindLaunch, time.Minute)))
	assert.False(t, launchedSince(only(t, "", scaleIn).Terms, event(kindLaunch, -time.Minute)))
	assert.False(t, launchedSince(only(t, "", spot).Terms, event(kindLaunch, time.Minute)), "a new instance's first launch can follow its warning")
	assert.False(t, launchedSince(only(t, "", health).Terms, event(kindLaunch, time.Minute)))
}
