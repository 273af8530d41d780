package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

// Each test here is a failure that other tools have had in production.

func TestADoNotEvictPodCannotHangADrainOfAMachineThatIsGoing(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	nodes := c.AddNodes(3)
	reclaimed, nearing, slow := nodes[0], nodes[1], nodes[2]
	c.Fill(nodes[:2], "job", 1, rig.DoNotEvict)
	slow.AddPod("slow-job", rig.DoNotEvict, rig.Grace(time.Hour))
	c.AddNode()
	c.StartLeader()
	for _, node := range nodes {
		c.NATS.Publish(rig.Event{ID: node.Name, Node: node.Name})
		c.Eventually(node.Name+" waits for its job", node.WaitsFor(api.ForProtection))
	}

	escalation := fromNow(5 * time.Second).Time
	c.NATS.Publish(rig.Event{ID: nearing.Name, Node: nearing.Name, Deadline: escalation.Add(10 * time.Minute)})
	c.NATS.Publish(rig.Event{ID: slow.Name, Node: slow.Name, Deadline: escalation.Add(time.Hour)})
	warned := time.Now()
	c.Queue.Send(fakeaws.Spot(reclaimed.Instance, fakeaws.SpotNotice))

	assertStoppedAt(t, warned, awaitStop(c, reclaimed, "job"))
	assertStoppedAt(t, escalation, awaitStop(c, nearing, "job"))
	assertStoppedAt(t, escalation, awaitStop(c, slow, "slow-job"))
	assert.InDelta(t, time.Hour.Seconds(), slow.Stops()[0].Grace.Seconds(), 5)
	for _, node := range nodes {
		c.Eventually("the sender hears that "+node.Name+" is drained", c.NATS.Reported(node.Name, node, api.Drained))
	}
}

func TestOnlyOurOwnCordonIsUndoneAndOnlyOnceAfterARealReboot(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node, theirs, shared := c.AddNode(), c.AddNode(), c.AddNode()
	c.AddNode()
	theirs.Cordon()
	shared.Cordon()
	node.AddPod("web")
	leader := c.StartLeader(noNodeBudget)
	patch := rig.Event{ID: "patch", Node: node.Name, Until: api.UntilReboot}
	c.NATS.Publish(patch)
	c.NATS.Publish(rig.Event{ID: "power", Node: shared.Name, Mode: api.Forced, Until: api.UntilReboot})
	c.Eventually("the node is drained", node.In(api.Drained))
	c.Eventually("the node that was cordoned before is drained", shared.In(api.Drained))

	node.PowerOff()
	node.PowerOn()
	c.Never(aWhile, "a flap is taken for a reboot", node.Released)
	for _, n := range []*rig.Node{node, theirs, shared} {
		n.Reboot()
	}
	c.Eventually("the node is given back", node.Released)
	awaitUnmarked(c, shared)

	node.AddPod("back")
	c.NATS.Publish(patch)
	c.Never(aWhile, "a replay drains the node again", node.Cordoned)

	node.Cordon()
	crashLeader(c, leader)
	c.StartLeader(noNodeBudget)
	node.Reboot()
	c.NATS.Publish(patch)
	c.NATS.Publish(rig.Event{ID: patch.ID, Node: node.Name, Action: api.Complete})
	c.Never(aWhile, "someone else's cordon is undone", func() bool { return !node.Cordoned() || !theirs.Cordoned() || !shared.Cordoned() })
	assert.Equal(t, []string{"web"}, stoppedApps(node))
	assert.Equal(t, api.Completed, node.Interruption().Status.Phase)
}

func TestANodeThatAnUpgradeCordonedIsLeftAloneAndCountsAgainstTheBudget(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	upgrading, other := c.AddNode(), c.AddNode()
	c.Fill([]*rig.Node{upgrading, other}, "web", 2)
	c.AddNode()
	upgrading.Cordon()
	untouched := upgrading.Get().ResourceVersion
	c.StartLeader(rig.Config("voluntary: {maxUnavailable: 1}"))

	first, second := upgrading.Interrupt(api.Terms{}), other.Interrupt(api.Terms{})
	assert.Contains(t, awaitStatus(c, first, api.Waiting, api.ForUncordon), "someone else")
	assert.Contains(t, awaitStatus(c, second, api.Waiting, api.ForPlace), "maxUnavailable")
	c.Never(aWhile, "a pod is evicted during the upgrade", c.Stopped(1))
	assert.Equal(t, untouched, upgrading.Get().ResourceVersion)
	assert.True(t, other.Released())

	cordons := c.WatchCordons()
	upgrading.Uncordon()
	c.Eventually("one of them drains once the upgrade is over", c.Stopped(2))
	c.Never(aWhile, "both do", c.Stopped(3))
	assert.Equal(t, 1, cordons.Most())
}

func TestACordonedStandbyIsNeverRoomAndIsNeverPutBackInService(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	active := c.AddNode()
	c.AddDeployment("gateway", 1)
	standby := c.AddNode()
	standby.Cordon()
	untouched := standby.Get().ResourceVersion
	c.StartLeader(noNodeBudget)

	i := active.Interrupt(api.Terms{})
	assert.Contains(t, awaitStatus(c, i, api.Waiting, api.ForRoom), "default/gateway")
	c.Never(aWhile, "the node is taken with nowhere for its pod to go", active.Cordoned)

	spare := c.AddNode()
	awaitDrained(c, i)
	c.Eventually("the pod moves to the new node", rig.Not(spare.Empty))
	endWith(c, i, api.Complete)
	c.Eventually("the node is given back", active.Released)
	assert.Equal(t, untouched, standby.Get().ResourceVersion)

	// Nor does the end of an Interruption of its own put it back.
	for mode, phase := range map[api.Mode]api.Phase{api.Voluntary: api.Waiting, api.Cordon: api.Waiting, api.Forced: api.Drained} {
		repair := standby.Interrupt(api.Terms{Mode: mode})
		c.Eventually("the standby is "+string(phase), standby.In(phase))
		endWith(c, repair, api.Complete)
		awaitUnmarked(c, standby)
		assert.True(t, standby.Cordoned(), mode)
	}
}

func TestARouterWithAnHourOfGraceBehindABudgetIsWaitedFor(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node := c.AddNode()
	router, free := addHeldPod(c, node, "router", rig.Grace(time.Hour), rig.Shutdown(time.Hour))
	c.StartLeader()
	i := node.Interrupt(api.Terms{})
	assert.Contains(t, awaitStatus(c, i, api.Draining, api.ForBudget), "PodDisruptionBudget default/router")
	c.Backdate(i, 48*time.Hour)
	c.Never(21*time.Second, "the budget is overridden", node.Stopped(1))
	awaitStatus(c, i, api.Draining, api.ForBudget)

	freed := time.Now()
	free()
	stop := awaitStop(c, node, "router")
	assertStoppedAt(t, freed, stop)
	assert.True(t, stop.Evicted)
	assert.Equal(t, time.Hour, stop.Grace)
	assert.Contains(t, awaitStatus(c, i, api.Draining, api.ForExit), "default/router")

	c.Must(c.Client.Delete(c.Ctx, router, client.GracePeriodSeconds(0))) // as its kubelet does once it has exited
	awaitDrained(c, i)
}
