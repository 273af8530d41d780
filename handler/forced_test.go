package handler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
)

func spot(pods ...*drain.Pod) Situation {
	return scene(aNode("n", heldAt(drain.Forced)), anInterruption("spot", api.Forced, due(2*time.Minute)), pods...)
}

func spentBudget() *drain.Budget { return &drain.Budget{Namespace: "shop", Name: "web"} }

func TestForcedCordonsBeforeItEvicts(t *testing.T) {
	s := spot(aPod("web"))
	s.Node = aNode("n")
	d := Decide(s)
	assert.Equal(t, drain.Forced, d.Want.Stage)
	assert.Empty(t, d.Steps)
	assert.Equal(t, []string{"web delete"}, actions(Decide(s.after(85*time.Second))), "a cordon that fails does not cost a pod its SIGTERM")
}

func TestForcedIgnoresDoNotEvictAndLeavesDaemonSets(t *testing.T) {
	d := Decide(spot(aPod("job", protected), aPod("agent", func(p *drain.Pod) { p.Stays = true })))
	assert.Equal(t, []string{"job evict"}, actions(d))
	assert.EqualValues(t, 1, d.Statuses["spot"].PodsLeft)
}

func TestForcedKeepsABudgetUntilLastCall(t *testing.T) {
	for grace, want := range map[time.Duration]struct{ lastCall, grace time.Duration }{
		8 * time.Second: {107 * time.Second, 8 * time.Second},
		time.Hour:       {55 * time.Second, 65 * time.Second},
		0:               {115 * time.Second, time.Second},
	} {
		s := spot(aPod("web", graceOf(grace), under(spentBudget())))
		early := Decide(s.after(want.lastCall - time.Millisecond))
		assert.Empty(t, early.Steps)
		assert.Equal(t, t0.Add(want.lastCall), early.Wake)
		assert.Contains(t, early.Statuses["spot"].Message, "PodDisruptionBudget shop/web has no room")

		late := Decide(s.after(want.lastCall))
		require.Equal(t, []string{"web delete"}, actions(late))
		assert.Equal(t, want.grace, late.Steps[0].Grace)
	}
}

func TestForcedWithNoDeadlineNeverOverridesABudget(t *testing.T) {
	s := scene(aNode("n", heldAt(drain.Forced)), anInterruption("stop", api.Forced), aPod("web", under(spentBudget())))
	assert.Empty(t, Decide(s.after(1000*time.Hour)).Steps)
}

func TestGraceIsAtLeastASecondPastTheDeadline(t *testing.T) {
	assert.Equal(t, time.Second, Decide(spot(aPod("web")).after(5 * time.Minute)).Steps[0].Grace)
}

func TestEvictionsGoInTurnWithinABudgetAndInParallelAcrossThem(t *testing.T) {
	a, b := &drain.Budget{Name: "a", HasRoom: true}, &drain.Budget{Name: "b", HasRoom: true}
	d := Decide(spot(aPod("a1", under(a)), aPod("a2", under(a)), aPod("b1", under(b)), aPod("free")))
	assert.Equal(t, []string{"a1 evict", "b1 evict", "free evict"}, actions(d))
}

func TestTheServerDecidesOnAnUnreadyPodUnderABudget(t *testing.T) {
	assert.Equal(t, []string{"web evict"}, actions(Decide(spot(aPod("web", under(spentBudget()), func(p *drain.Pod) { p.Ready = false })))))
}

func TestAFailedEvictionWaitsAndHoldsUpNoOther(t *testing.T) {
	s := spot(aPod("odd", func(p *drain.Pod) {
		p.Failures = map[drain.Action]drain.Failure{drain.Evict: {Reason: "the webhook is down", RetryAt: t0.Add(time.Second)}}
	}), aPod("web"))
	d := Decide(s)
	assert.Equal(t, []string{"web evict"}, actions(d))
	assert.Equal(t, t0.Add(time.Second), d.Wake)
	assert.Contains(t, d.Statuses["spot"].Message, "pod shop/odd: cannot evict it: the webhook is down")
	assert.Contains(t, actions(Decide(s.after(time.Second))), "odd evict")
}

func TestCriticalPodsGoAfterTheRestOrAtLastCall(t *testing.T) {
	dns := aPod("dns", func(p *drain.Pod) { p.Critical = true })
	s := spot(dns, aPod("web", terminatingUntil(time.Hour)))
	assert.Empty(t, Decide(s).Steps)
	assert.Equal(t, []string{"dns delete"}, actions(Decide(s.after(85*time.Second))))
	assert.Equal(t, []string{"dns evict"}, actions(Decide(spot(dns))))
}

func TestOurOwnPodIsToldRightAfterTheOthers(t *testing.T) {
	own := aPod("lifeboat", func(p *drain.Pod) { p.Critical, p.Own = true, true })
	assert.Equal(t, []string{"web evict"}, actions(Decide(spot(own, aPod("web")))))
	assert.Equal(t, []string{"lifeboat evict"}, actions(Decide(spot(own, aPod("web", terminatingUntil(time.Minute))))))
}

func TestStuckAndReturnedPodsAreLeft(t *testing.T) {
	s := spot(aPod("stuck", terminatingUntil(30*time.Second)), aPod("debug", func(p *drain.Pod) { p.Returned = true }))
	assert.Equal(t, api.Draining, Decide(s.after(44 * time.Second)).Statuses["spot"].Phase)
	d := Decide(s.after(45 * time.Second))
	assert.Empty(t, d.Steps)
	assert.Equal(t, api.Drained, d.Statuses["spot"].Phase)
	assert.EqualValues(t, 2, d.Statuses["spot"].PodsLeft)
}

func TestAnUnlistedNodeIsNotDrained(t *testing.T) {
	s := spot()
	s.Contents = nil
	d := Decide(s)
	assert.Equal(t, api.Draining, d.Statuses["spot"].Phase)
	assert.True(t, d.NeedsPods)
}

func TestTheLoadBalancerLabelFollowsTheLastSIGTERM(t *testing.T) {
	told := aPod("told", terminatingUntil(time.Minute))
	assert.False(t, Decide(spot(told, aPod("web", under(spentBudget())))).Want.OffLoadBalancers)
	assert.True(t, Decide(spot(told)).Want.OffLoadBalancers)
}

func TestVolumesAreWaitedForTwoMinutesAcrossARestart(t *testing.T) {
	s := spot()
	s.Contents.Attached = []string{"pv-1"}
	first := Decide(s)
	assert.Equal(t, api.ForVolumes, first.Statuses["spot"].WaitingFor)
	assert.Equal(t, api.Draining, Decide(s.stored(first).after(119 * time.Second)).Statuses["spot"].Phase)
	assert.Equal(t, api.Drained, Decide(s.stored(first).after(2 * time.Minute)).Statuses["spot"].Phase)
}

func TestTheStrongestModeAndTheEarliestDeadlineWin(t *testing.T) {
	d := Decide(spot(aPod("job", protected, graceOf(time.Hour))).and(anInterruption("soft", api.Cordon, due(100*time.Second))))
	require.Len(t, d.Steps, 1)
	assert.Equal(t, 100*time.Second, d.Steps[0].Grace)
	assert.Equal(t, api.Draining, d.Statuses["soft"].Phase, "every sender gets its own answer")
}

func TestOutOfServiceTakesTheCloudsWordAndASilentKubelet(t *testing.T) {
	off := anInterruption("stop", api.Forced, func(i *api.Interruption) { i.Spec.PoweredOff = true })
	assert.True(t, Decide(scene(aNode("n", notReady), off)).Want.OutOfService)
	assert.False(t, Decide(scene(aNode("n"), off)).Want.OutOfService)
	assert.False(t, Decide(scene(aNode("n", notReady), anInterruption("stopping", api.Forced))).Want.OutOfService)
}

func TestAPauseHoldsAllButTheCloudsForcedNotices(t *testing.T) {
	s := spot(aPod("web"))
	s.Paused = true
	held := Decide(s)
	assert.Empty(t, held.Steps)
	assert.Equal(t, api.ForResume, held.Statuses["spot"].WaitingFor)

	d := Decide(s.and(anInterruption("cloud", api.Forced, func(i *api.Interruption) { i.Spec.Event.FromCloud = true })))
	assert.Equal(t, []string{"web evict"}, actions(d))
	assert.Zero(t, d.Deadline, "a deadline that is paused does not count")
}
