package handler

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/setting"
)

func count(n int) setting.Share { return setting.Share{IntOrString: intstr.FromInt(n)} }

// aFleet has empty nodes and no candidates.
func aFleet(maxUnavailable int, nodes ...*corev1.Node) *Fleet {
	policy := DefaultPolicy()
	policy.Voluntary.MaxUnavailable = count(maxUnavailable)
	return &Fleet{Now: t0, Policy: policy, Nodes: nodes, RoomiestFirst: slices.Clone[[]*corev1.Node], Usage: func(string) (drain.Resources, bool) { return nil, true }}
}

func (f *Fleet) waiting(name string, pods ...*drain.Pod) *Candidate {
	node := f.Nodes[slices.IndexFunc(f.Nodes, func(n *corev1.Node) bool { return n.Name == name })]
	s := scene(node, anInterruption(name, api.Voluntary, func(i *api.Interruption) { i.Spec.Node = api.Node{Name: name, UID: node.UID} }), pods...)
	f.Candidates = append(f.Candidates, Decide(s).Candidate)
	return f.Candidates[len(f.Candidates)-1]
}

func (f *Fleet) admits() (names []string) {
	verdicts, _ := Admit(*f)
	for name, verdict := range verdicts {
		if verdict.Admitted != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func TestAdmissionServesTheEarliestDeadlineFirst(t *testing.T) {
	f := aFleet(1, aNode("a"), aNode("b"), aNode("c"))
	f.waiting("a")
	f.waiting("b").Deadline = t0.Add(2 * time.Hour)
	first := f.waiting("c")
	first.Deadline = t0.Add(time.Hour)
	assert.Equal(t, []string{"c"}, f.admits())
	first.Unseen = true
	assert.Empty(t, f.admits(), "nobody overtakes it while its pods are listed")
}

func TestWhatCountsAgainstMaxUnavailable(t *testing.T) {
	for name, c := range map[string]struct {
		other  *corev1.Node
		counts bool
	}{
		"someone's cordon": {aNode("b", cordonedByAPerson), true},
		"our cordon":       {aNode("b", heldAt(drain.Forced)), true},
		"not Ready":        {aNode("b", notReady), true},
		"unconfirmed":      {aNode("sent"), true},
		"avoided":          {aNode("b", heldAt(drain.Avoided)), false},
		"kept cordoned":    {aNode("b", cordonedByAPerson, labelled(drain.KeepCordoned, "")), false},
		"out of scope":     {aNode("b", cordonedByAPerson, labelled("pool", "other")), false},
	} {
		f := aFleet(1, aNode("a"), c.other)
		require.NoError(t, f.Policy.NodeSelector.UnmarshalText([]byte("pool!=other")))
		f.Unconfirmed = sets.New("sent")
		f.waiting("a")
		assert.Equal(t, c.counts, f.admits() == nil, name)
	}
}

func TestANodeThatIsDownNeedsNoPlace(t *testing.T) {
	f := aFleet(1, aNode("a", notReady), aNode("b", notReady), aNode("c"))
	f.waiting("a")
	f.waiting("c")
	assert.Equal(t, []string{"a"}, f.admits())
}

func TestOneControlPlaneNodeAtATime(t *testing.T) {
	role := labelled("node-role.kubernetes.io/control-plane", "")
	f := aFleet(5, aNode("a", role), aNode("b", role), aNode("worker"))
	for _, name := range []string{"a", "b", "worker"} {
		f.waiting(name)
	}
	assert.Equal(t, []string{"a", "worker"}, f.admits())
}

func TestAnEventsOwnMaxUnavailable(t *testing.T) {
	f := aFleet(5, aNode("a", heldAt(drain.Voluntary)), aNode("b"), aNode("c"), aNode("d"), aNode("other"))
	f.Members = func(string) []string { return []string{"a", "b", "c", "d"} }
	for _, name := range []string{"b", "c", "d"} {
		f.waiting(name).Limits["rack"] = setting.Percent(50)
	}
	f.waiting("other")
	assert.Equal(t, []string{"b", "other"}, f.admits())
}

func TestAdmissionWaitsForAWindow(t *testing.T) {
	f := aFleet(1, aNode("a"))
	require.NoError(t, setting.Load([]byte(`voluntary: {windows: [{schedule: "0 2 * * *", duration: 1h, timeZone: Europe/Berlin}]}`), f.Policy))
	f.waiting("a")
	verdicts, wake := Admit(*f)
	assert.Equal(t, api.ForWindow, verdicts["a"].cause)
	assert.WithinDuration(t, t0.Add(13*time.Hour), wake, 0)
	f.Now = wake
	assert.Equal(t, []string{"a"}, f.admits())
}

func TestWhatIsRoom(t *testing.T) {
	zone := func(p *drain.Pod) {
		p.Volumes = []*corev1.NodeSelector{{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: []string{"x"}},
		}}}}}
	}
	selects := func(key, value string) func(*drain.Pod) {
		return func(p *drain.Pod) { p.NodeSelector = map[string]string{key: value} }
	}
	tainted := func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	}
	for name, c := range map[string]struct {
		other *corev1.Node
		pod   *drain.Pod
		fits  bool
	}{
		"a free node":           {aNode("b"), aPod("p", needing(6)), true},
		"a node that is busy":   {aNode("b"), aPod("p", needing(7)), false},
		"a cordoned standby":    {aNode("b", cordonedByAPerson), aPod("p", func(p *drain.Pod) { p.Tolerations = []corev1.Toleration{{Operator: "Exists"}} }), false},
		"not Ready":             {aNode("b", notReady), aPod("p"), false},
		"only avoided":          {aNode("b", heldAt(drain.Avoided)), aPod("p"), true},
		"tainted":               {aNode("b", tainted), aPod("p"), false},
		"another pool":          {aNode("b"), aPod("p", selects("zone", "x")), false},
		"away from its volume":  {aNode("b"), aPod("p", zone), false},
		"beside its volume":     {aNode("b", labelled("zone", "x")), aPod("p", zone), true},
		"pinned, so needs none": {aNode("b", notReady), aPod("p", selects(corev1.LabelHostname, "a")), true},
		"a Job's":               {aNode("b", notReady), aPod("p", func(p *drain.Pod) { p.Owner.Kind = "Job" }), true},
		"surging":               {aNode("b", notReady), aPod("p", func(p *drain.Pod) { p.Deployment = &drain.Deployment{} }), true},
	} {
		f := aFleet(5, aNode("a", labelled("zone", "x")), c.other)
		f.Usage = func(string) (drain.Resources, bool) { return cpus(2), true }
		f.waiting("a", c.pod)
		assert.Equal(t, c.fits, f.admits() != nil, name)
	}
}

func TestRoomIsGivenAwayOnlyOnce(t *testing.T) {
	f := aFleet(5, aNode("a"), aNode("b"), aNode("spare"))
	f.waiting("a", aPod("p", needing(5)))
	f.waiting("b", aPod("q", needing(5)))
	assert.Equal(t, []string{"a"}, f.admits(), "within a round")

	f = aFleet(5, aNode("b"), aNode("spare"))
	f.waiting("b", aPod("q", needing(5)))
	f.Moving.Pods = []*drain.Pod{aPod("p", needing(5)), aPod("r", needing(5))}
	assert.Empty(t, f.admits(), "against drains under way")

	f.Moving = Decide(with(new(maintenance(aNode("n", heldAt(drain.Voluntary)))), func(s *Situation) { s.Contents = nil }).after(0)).Moving
	assert.Empty(t, f.admits(), "nor while their pods are being listed")
}

func TestUsageThatCannotBeReadIsNoRoom(t *testing.T) {
	f := aFleet(5, aNode("a"), aNode("b"))
	f.Usage = func(string) (drain.Resources, bool) { return nil, false }
	f.waiting("a", aPod("p"))
	assert.Empty(t, f.admits())
}
