package handler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
)

func maintenance(node *corev1.Node, pods ...*drain.Pod) Situation {
	return scene(node, anInterruption("m", api.Voluntary), pods...)
}

func admitted(s Situation) Decision {
	s.Verdict.Admitted = Decide(s).Candidate
	return Decide(s)
}

func TestEveryFormOfDoNotEvict(t *testing.T) {
	for name, c := range map[string]struct {
		pod  func(*drain.Pod)
		says string
	}{
		"ours":                {protected, "has lifeboat.sh/do-not-evict"},
		"any letter case":     {annotated("karpenter.sh/do-not-disrupt", " True "), "has karpenter.sh/do-not-disrupt"},
		"as a label":          {func(p *drain.Pod) { p.Labels = map[string]string{"karpenter.sh/do-not-evict": "true"} }, "has karpenter.sh/do-not-evict"},
		"a running duration":  {annotated("lifeboat.sh/do-not-evict", "2h"), "until 2027-03-01T13:00:00Z"},
		"unreadable":          {annotated("lifeboat.sh/do-not-evict", "yes\x1b[2J"), `"yes [2j", which cannot be read`},
		"not safe to evict":   {annotated(safeToEvictKey, "false"), "safe-to-evict=false"},
		"a key of the config": {annotated("example.com/keep", "true"), "has example.com/keep"},
		"bare":                {func(p *drain.Pod) { p.Owner = nil }, "no controller"},
		"false":               {pod: annotated("lifeboat.sh/do-not-evict", "False")},
		"a past duration":     {pod: annotated("lifeboat.sh/do-not-evict", "30m")},
		"safe to evict":       {pod: annotated(safeToEvictKey, "true")},
		"finished":            {pod: func(p *drain.Pod) { protected(p); p.Phase = corev1.PodSucceeded }},
		"terminating":         {pod: func(p *drain.Pod) { protected(p); p.Told = true }},
		"a DaemonSet's":       {pod: func(p *drain.Pod) { protected(p); p.Stays = true }},
	} {
		t.Run(name, func(t *testing.T) {
			s := maintenance(aNode("n"), aPod("job", c.pod))
			s.Policy.Voluntary.DoNotEvictKeys = []string{"example.com/keep"}
			d := Decide(s)
			if c.says == "" {
				assert.NotNil(t, d.Candidate)
				return
			}
			assert.Nil(t, d.Candidate, "it holds no place")
			assert.Equal(t, drain.Avoided, d.Want.Stage)
			assert.Contains(t, d.Statuses["m"].Message, "pod shop/job")
			assert.Contains(t, d.Statuses["m"].Message, c.says)
		})
	}
}

func TestDoNotEvictOnTheNodeBlocksIt(t *testing.T) {
	d := Decide(maintenance(aNode("n", func(n *corev1.Node) { n.Annotations["karpenter.sh/do-not-disrupt"] = "true" })))
	assert.Equal(t, api.ForProtection, d.Statuses["m"].WaitingFor)
}

func TestProtectionFoundAfterTheCordonPausesTheWholeDrain(t *testing.T) {
	d := Decide(maintenance(aNode("n", heldAt(drain.Voluntary)), aPod("job", annotated("lifeboat.sh/do-not-evict", "90m")), aPod("web")))
	assert.Empty(t, d.Steps)
	assert.Equal(t, drain.Voluntary, d.Want.Stage)
	assert.Equal(t, t0.Add(30*time.Minute), d.Wake)
}

func TestABudgetThatCanNeverAllowAnEvictionBlocksTheNode(t *testing.T) {
	assert.Equal(t, drain.Avoided, Decide(maintenance(aNode("n"), aPod("db", under(&drain.Budget{Never: true})))).Want.Stage)
	assert.NotNil(t, Decide(maintenance(aNode("n"), aPod("db", under(spentBudget())))).Candidate)
}

func TestWhenBlockedCordonTakesAPlaceAndNeedsNoRoomYet(t *testing.T) {
	s := maintenance(aNode("n"), aPod("job", protected), aPod("web"))
	s.Policy.Voluntary.WhenBlocked = api.BlockedCordon
	require.NotNil(t, Decide(s).Candidate)
	assert.Empty(t, Decide(s).Candidate.Moving)
	assert.Equal(t, drain.Cordoned, admitted(s).Want.Stage)
}

func TestAnAdmissionIsVoidOnceTheNodeHasChanged(t *testing.T) {
	s := maintenance(aNode("n"), aPod("web"))
	assert.Equal(t, drain.Voluntary, admitted(s).Want.Stage)
	s.Verdict.Admitted, s.Node = Decide(s).Candidate, aNode("n")
	assert.Equal(t, drain.Unmarked, Decide(s).Want.Stage)
}

func TestVoluntaryGivesEachPodItsOwnGraceAndNeverGivesUp(t *testing.T) {
	held := aNode("n", heldAt(drain.Voluntary))
	assert.Zero(t, Decide(maintenance(held, aPod("router", graceOf(time.Hour)))).Steps[0].Grace)
	d := Decide(maintenance(held, aPod("router", terminatingUntil(time.Hour)), aPod("web", under(spentBudget()))).after(1000 * time.Hour))
	assert.Empty(t, d.Steps)
	assert.Equal(t, api.Draining, d.Statuses["m"].Phase)
}

func TestVoluntaryLeavesAloneANodeThatAnotherHasTaken(t *testing.T) {
	for who, take := range map[string]func(*corev1.Node){
		"someone else": cordonedByAPerson,
		"Karpenter":    func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "karpenter.sh/disrupted"}} },
		"kured":        func(n *corev1.Node) { n.Annotations["weave.works/kured-reboot-in-progress"] = "" },
	} {
		d := Decide(maintenance(aNode("n", take), aPod("web")))
		assert.Nil(t, d.Candidate)
		assert.Equal(t, drain.Want{}, d.Want)
		assert.Contains(t, d.Statuses["m"].Message, who)
	}
}

func TestEscalationAllowsForTheLongestGraceAndThenSticks(t *testing.T) {
	s := scene(aNode("n"), anInterruption("m", api.Voluntary, due(2*time.Hour)), aPod("job", protected, graceOf(time.Hour)))
	waiting := Decide(s)
	assert.Equal(t, t0.Add(time.Hour), waiting.Wake)
	require.Equal(t, []string{"job annotate"}, actions(waiting))
	assert.Equal(t, t0.Add(2*time.Hour), waiting.Steps[0].Deadline)

	s = s.after(time.Hour)
	escalated := Decide(s)
	assert.Equal(t, drain.Forced, escalated.Want.Stage)
	assert.Equal(t, at(time.Hour), escalated.Statuses["m"].ForcedAt)

	s = s.stored(escalated)
	s.Contents = &drain.Contents{Pods: []*drain.Pod{aPod("web")}}
	assert.Equal(t, drain.Forced, Decide(s).Want.Stage, "the slow pod has gone")
	s.Interruptions[0].Spec.Deadline = at(48 * time.Hour)
	assert.NotEqual(t, drain.Forced, Decide(s).Want.Stage, "the deadline has moved")
}

func TestAnUncordonCancelsOrPutsOff(t *testing.T) {
	node := aNode("n", heldAt(drain.Voluntary), uncordoned)
	s := scene(node, anInterruption("soft", api.Voluntary, in(api.Draining))).and(anInterruption("due", api.Voluntary, in(api.Draining), due(time.Hour)))
	d := Decide(s)
	assert.Equal(t, drain.Unmarked, d.Want.Stage)
	assert.Equal(t, api.Cancelled, d.Statuses["soft"].Phase)
	assert.Equal(t, api.ForEscalation, d.Statuses["due"].WaitingFor)

	s = s.stored(d)
	s.Node = aNode("n")
	assert.Nil(t, Decide(s.after(49*time.Minute)).Candidate)
	assert.Equal(t, drain.Forced, Decide(s.after(50*time.Minute)).Want.Stage)
}

func TestAVoluntaryDrainDoesNotInheritAForcedOnesRights(t *testing.T) {
	s := maintenance(aNode("n", heldAt(drain.Forced)), aPod("web"))
	d := Decide(s)
	assert.Empty(t, d.Steps)
	assert.NotNil(t, d.Candidate)

	s = scene(s.Node, anInterruption("m", api.Voluntary, in(api.Drained)))
	assert.Equal(t, api.Drained, Decide(s).Statuses["m"].Phase, "but its sender may be at work on the node")
}

func TestCordonModeEvictsNothingAndASignalsSkipsAdmission(t *testing.T) {
	s := scene(aNode("n"), anInterruption("c", api.Cordon), aPod("web", protected))
	assert.Equal(t, drain.Unmarked, Decide(s).Want.Stage)
	assert.Equal(t, drain.Cordoned, admitted(s).Want.Stage)

	s.Interruptions[0].Spec.SkipAdmission = true
	d := Decide(s)
	assert.Equal(t, drain.Cordoned, d.Want.Stage)
	assert.Empty(t, d.Steps)
	assert.Equal(t, api.Waiting, d.Statuses["c"].Phase)
}

func TestACordonsDeadlineEscalatesADrainOnlyUntilItIsStale(t *testing.T) {
	s := maintenance(aNode("n"), aPod("job", protected)).and(anInterruption("c", api.Cordon, due(time.Minute)))
	assert.Equal(t, drain.Forced, Decide(s).Want.Stage)
	assert.NotEqual(t, drain.Forced, Decide(s.after(time.Hour)).Want.Stage)
}
