package handler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
)

func newBootID(node *corev1.Node) { node.Status.NodeInfo.BootID += "+" }

func readySince(offset time.Duration) func(*corev1.Node) {
	return func(node *corev1.Node) { node.Status.Conditions[0].LastTransitionTime = at(offset) }
}

func TestWhatEndsAnInterruption(t *testing.T) {
	untilReboot := func(i *api.Interruption) { i.Spec.Until, i.Status.BootID = api.UntilReboot, "boot-0" }
	downAt := func(i *api.Interruption) { i.Spec.DownAt = at(2 * time.Minute) }
	for name, c := range map[string]struct {
		node  *corev1.Node
		terms func(*api.Interruption)
		want  api.Phase
	}{
		"a reboot":                   {aNode("n", newBootID), untilReboot, api.Completed},
		"a reboot, not Ready yet":    {aNode("n", newBootID, notReady), untilReboot, api.Draining},
		"Ready again with no reboot": {aNode("n", readySince(time.Minute)), untilReboot, api.Draining},
		"a reboot that is too early": {aNode("n", newBootID), func(i *api.Interruption) { untilReboot(i); i.Spec.RebootAfter = at(2 * time.Hour) }, api.Draining},
		"a reboot that is not asked": {aNode("n", newBootID), func(i *api.Interruption) { i.Status.BootID = "boot-0" }, api.Draining},
		"Ready since after the stop": {aNode("n", readySince(5*time.Minute)), downAt, api.Completed},
		"Ready since before it":      {aNode("n", readySince(time.Minute)), downAt, api.Draining},
		"the node is gone":           {nil, downAt, api.Completed},
		"a new node of its name":     {aNode("n", func(n *corev1.Node) { n.UID = "new" }), downAt, api.Completed},
		"its time is over":           {aNode("n"), func(i *api.Interruption) { i.Spec.ExpiresAt = at(time.Hour) }, api.Completed},
		"a cancel":                   {aNode("n"), func(i *api.Interruption) { i.Spec.End = api.Cancel }, api.Cancelled},
		"not before":                 {aNode("n"), func(i *api.Interruption) { i.Spec.NotBefore = at(2 * time.Hour) }, api.Scheduled},
	} {
		t.Run(name, func(t *testing.T) {
			d := Decide(scene(c.node, anInterruption("i", api.Forced, c.terms)).after(time.Hour))
			assert.Equal(t, c.want, d.Statuses["i"].Phase)
			assert.Equal(t, c.want == api.Draining, d.Want.Stage.Held())
		})
	}
}

func TestARebootBeforeTheCordonDoesNotCount(t *testing.T) {
	s := scene(aNode("n"), anInterruption("m", api.Voluntary, func(i *api.Interruption) { i.Spec.Until = api.UntilReboot }), aPod("job", protected))
	s = s.stored(Decide(s))
	s.Node = aNode("n", newBootID)
	assert.Equal(t, api.Waiting, Decide(s).Statuses["m"].Phase)
}

func TestAFinishedInterruptionNeverActsAndIsKeptADay(t *testing.T) {
	s := scene(aNode("n"), anInterruption("done", api.Forced, in(api.Completed), due(time.Hour)), aPod("web"))
	assert.Equal(t, Decision{Statuses: map[string]api.Status{}}, Decide(s))
	assert.Equal(t, t0.Add(25*time.Hour), expiry(s.Interruptions[0]))
	assert.Zero(t, expiry(anInterruption("live", api.Forced, due(time.Hour))))

	s.Interruptions[0].Spec.Event = api.Event{}
	assert.Zero(t, expiry(s.Interruptions[0]), "one made by hand stays")
}

func TestOneSweepServesTheExpiriesThatAreCloseTogether(t *testing.T) {
	var next nextSweep
	start := t0.Truncate(sweepEvery)
	for _, at := range []time.Time{never, start.Add(time.Second), start.Add(sweepEvery - time.Second), start.Add(time.Hour)} {
		next.after(at)
	}
	assert.False(t, next.take(start.Add(sweepEvery-time.Second)))
	assert.True(t, next.take(start.Add(sweepEvery)))
	assert.False(t, next.take(start.Add(sweepEvery)))
}

func TestReleaseSaysWhyACordonStays(t *testing.T) {
	done := anInterruption("i", api.Forced, func(i *api.Interruption) { i.Spec.End = api.Complete })
	d := Decide(scene(aNode("n", cordonedByAPerson, heldAt(drain.Forced)), done))
	assert.Equal(t, drain.Want{}, d.Want)
	assert.Contains(t, d.Statuses["i"].Message, "stays cordoned: someone else")

	s := scene(aNode("n", heldAt(drain.Forced)), done)
	s.KeptBecause = "KernelDeadlock still holds"
	assert.Equal(t, drain.Cordoned, Decide(s).Want.Stage)
}

func TestTheNodesRecordOutlastsTheMarksOnItsPods(t *testing.T) {
	s := scene(aNode("n", heldAt(drain.Voluntary)), anInterruption("i", api.Voluntary, in(api.Cancelled)), aPod("job", protected, annotated(drain.DeadlineAnnotation, "2027-03-01T13:00:00Z")))
	d := Decide(s)
	assert.Equal(t, drain.Noted, d.Want.Stage)
	assert.Equal(t, []string{"job annotate"}, actions(d))
	assert.Zero(t, d.Steps[0].Deadline)

	s.Contents = nil
	assert.Equal(t, drain.Noted, Decide(s).Want.Stage)
}
