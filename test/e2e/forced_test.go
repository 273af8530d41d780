package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

func TestAForcedDrain(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.StartLeader(noNodeBudget)
	sideBySide(t, c,
		keepsEachBudgetUntilItsPodsLastCall,
		evictsWhatItCanWithTheGraceCutToTheTimeLeft,
		keepsABudgetForGoodWithNoDeadline,
		givesASecondOfGracePastTheDeadline,
		movesCriticalPodsAfterTheRestHaveExited,
		movesACriticalPodAtItsLastCall,
		takesTheStrongestModeAndTheEarliestDeadline,
		cordonsAgainAfterAnUncordon,
		leavesAStuckPodAndItsFinalizer,
		leavesThePodsThatKubectlWould,
		movesALatePodAndChasesNoneThatReturns,
		goesOnPastPodsThatCannotBeEvicted,
		goesOnPastAnEvictionThatHangs,
	)
}

func keepsEachBudgetUntilItsPodsLastCall(t *testing.T, c *rig.Cluster) {
	const brief, long = 2 * time.Second, time.Hour
	node := c.AddNode()
	addHeldPod(c, node, "brief", rig.Grace(brief))
	addHeldPod(c, node, "long", rig.Grace(long))
	i := node.Interrupt(api.Terms{Mode: api.Forced, Deadline: fromNow(18 * time.Second), Reason: "Power work"})

	for app, grace := range map[string]time.Duration{"brief": brief, "long": long} {
		stop := awaitStop(c, node, app)
		assertAtLastCall(t, c, i, grace, stop)
		assert.Equal(t, "DeletionByLifeboat", stop.Reason, "the DisruptionTarget of %s", app)
		event := awaitPodEvent(c, app)
		assert.Equal(t, []string{corev1.EventTypeWarning, "DeletedAtLastCall"}, []string{event.Type, event.Reason})
		assert.Contains(t, event.Message, "Power work")
	}
	assert.Equal(t, brief, awaitStop(c, node, "brief").Grace)
	assert.InDelta(t, 10, awaitStop(c, node, "long").Grace.Seconds(), 5, "half of the notice and the margin, at most")
	awaitDrained(c, i)
	assert.Equal(t, []int32{0, 2, 0}, []int32{i.Status.PodsEvicted, i.Status.PodsDeleted, i.Status.PodsLeft})
}

func evictsWhatItCanWithTheGraceCutToTheTimeLeft(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	_, free := addHeldPod(c, node, "freed", rig.Grace(time.Hour))
	node.AddPod("unbudgeted", rig.Grace(time.Hour), rig.DoNotEvict)
	i := node.Interrupt(api.Terms{Mode: api.Forced, Deadline: fromNow(10 * time.Minute), Reason: "Power work"})
	assert.Regexp(t, "PodDisruptionBudget default/freed.*Last call", awaitStatus(c, i, api.Draining, api.ForBudget))
	free()
	for _, app := range []string{"freed", "unbudgeted"} {
		stop := awaitStop(c, node, app)
		assert.True(t, stop.Evicted, app)
		assert.WithinDuration(t, i.Spec.Deadline.Time, stop.At.Add(stop.Grace), 5*time.Second, app)
		event := awaitPodEvent(c, app)
		assert.Equal(t, "Evicted", event.Reason)
		assert.Regexp(t, node.Name+".*forced.*Power work", event.Message)
	}
	awaitDrained(c, i)
	assert.Equal(t, []int32{2, 0, 0}, []int32{i.Status.PodsEvicted, i.Status.PodsDeleted, i.Status.PodsLeft})
}

func keepsABudgetForGoodWithNoDeadline(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	_, free := addHeldPod(c, node, "patient", rig.Grace(time.Hour))
	i := node.Interrupt(api.Terms{Mode: api.Forced})
	awaitStatus(c, i, api.Draining, api.ForBudget)
	c.Backdate(i, 48*time.Hour)
	c.Never(aWhile, "the budget is overridden", node.Stopped(1))

	free()
	stop := awaitStop(c, node, "patient")
	assert.True(t, stop.Evicted)
	assert.Equal(t, time.Hour, stop.Grace)
}

func givesASecondOfGracePastTheDeadline(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	addHeldPod(c, node, "overdue")
	node.Interrupt(api.Terms{Mode: api.Forced, Deadline: fromNow(-time.Minute)})
	assert.Equal(t, time.Second, awaitStop(c, node, "overdue").Grace)
}

func movesCriticalPodsAfterTheRestHaveExited(t *testing.T, c *rig.Cluster) {
	const shutdown = 2 * time.Second
	node := c.AddNode()
	node.AddPod("dns", rig.Critical)
	node.AddPod("needs-dns", rig.Shutdown(shutdown))
	node.Interrupt(api.Terms{Mode: api.Forced, Deadline: fromNow(2 * time.Minute)})
	dns := awaitStop(c, node, "dns")
	assert.GreaterOrEqual(t, dns.At.Sub(awaitStop(c, node, "needs-dns").At), shutdown)
	assert.True(t, dns.Evicted)
}

func movesACriticalPodAtItsLastCall(t *testing.T, c *rig.Cluster) {
	const grace = 3 * time.Second
	node := c.AddNode()
	node.AddPod("cni", rig.Critical, rig.Grace(grace))
	node.AddPod("lingers", rig.Shutdown(time.Hour))
	i := node.Interrupt(api.Terms{Mode: api.Forced, Deadline: fromNow(16 * time.Second)})
	cni := awaitStop(c, node, "cni")
	assertAtLastCall(t, c, i, grace, cni)
	assert.True(t, cni.Evicted, "no budget stood in the way")
}

func takesTheStrongestModeAndTheEarliestDeadline(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	addHeldPod(c, node, "merged", rig.DoNotEvict)
	voluntary := node.Interrupt(api.Terms{Mode: api.Voluntary})
	awaitStatus(c, voluntary, api.Waiting, api.ForProtection)
	distant := node.Interrupt(api.Terms{Mode: api.Forced, Deadline: fromNow(time.Hour)})
	awaitStatus(c, voluntary, api.Draining, api.ForBudget)
	assert.Empty(t, node.Stops())

	near := node.Interrupt(api.Terms{Mode: api.Cordon, Deadline: fromNow(12 * time.Second)})
	assert.True(t, awaitStop(c, node, "merged").At.Before(near.Spec.Deadline.Time))
	for _, i := range []*api.Interruption{voluntary, distant, near} {
		awaitDrained(c, i)
	}

	endWith(c, distant, api.Cancel)
	endWith(c, near, api.Complete)
	c.Never(aWhile, "the node is given back while one sender still has it", node.Released)
	awaitDrained(c, voluntary)
	endWith(c, voluntary, api.Complete)
	c.Eventually("the node is given back", node.Released)
}

func cordonsAgainAfterAnUncordon(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	_, free := addHeldPod(c, node, "recordoned")
	i := node.Interrupt(api.Terms{Mode: api.Forced})
	awaitStatus(c, i, api.Draining, api.ForBudget)
	node.Uncordon()
	c.Eventually("the node is cordoned again", node.Cordoned)
	free()
	awaitDrained(c, i)
	node.Uncordon()
	c.Eventually("the drained node is cordoned again", node.Cordoned)
	assert.Equal(t, corev1.TaintEffectNoSchedule, ourTaint(node))

	endWith(c, i, api.Complete)
	c.Eventually("the last cordon, which is ours, comes off", node.Released)
}
