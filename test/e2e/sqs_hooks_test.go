package e2e

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

func hookCompleted(c *rig.Cluster, instance string) func() bool {
	return func() bool { return len(c.AWS.Completions(instance)) > 0 }
}

func hookHeld(c *rig.Cluster, instance string, heartbeats int) func() bool {
	return func() bool { return len(c.AWS.Heartbeats(instance)) >= heartbeats }
}

func startedAgo(ago time.Duration, action fakeaws.Action) fakeaws.Action {
	action.At = time.Now().Add(-ago)
	return action
}

func TestEachHookIsCompletedOnceAfterThePodsAreGoneAndTheHoldIsOver(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node, twoHooks, lost := c.AddNode(), c.AddNode(), c.AddNode()
	c.Fill([]*rig.Node{node, twoHooks, lost}, "slow", 1, rig.DoNotEvict, rig.Shutdown(2*time.Second))
	replica := c.StartLeader(rig.Flags("--log-level", "debug"), rig.Config("sqs: {minHold: 2s, hookNames: [drain*, join]}"))

	action, first, gone := fakeaws.ScaleIn(node.Instance), fakeaws.ScaleIn(twoHooks.Instance), fakeaws.ScaleIn(lost.Instance)
	second, anothers := fakeaws.ScaleIn(twoHooks.Instance), fakeaws.ScaleIn(twoHooks.Instance)
	action.Destination, second.Hook, anothers.Hook = "WarmPool", "drain-too", "ship-logs"
	c.AWS.End(gone)
	broken := fakeaws.SNS(action.Direct())
	c.Queue.Send(action.EventBridge(), action.Direct(), fakeaws.SNS(action.Direct()), fakeaws.SNS(action.EventBridge()), broken[:len(broken)-1],
		first.Direct(), second.EventBridge(), anothers.EventBridge(), gone.EventBridge())

	c.Eventually("the hook is completed", hookCompleted(c, node.Instance))
	c.Eventually("both of our hooks are completed", func() bool { return len(c.AWS.Completions(twoHooks.Instance)) >= 2 })
	c.Eventually("a node whose action has ended is drained all the same", lost.In(api.Drained))
	c.Queue.Send(action.Direct())
	c.Eventually("every message is deleted", c.Queue.Empty)
	assert.Equal(t, api.HookCompleted, node.Interruption().Spec.Hook.Outcome)
	assert.Equal(t, api.HookLost, lost.Interruption().Spec.Hook.Outcome)

	// The warm pool gives the instance back.
	node.PowerOff()
	c.Sleep(time.Second) // for the watch to show it, which a real machine's boot leaves ample time for
	c.Queue.Send(fakeaws.Launch(node.Instance).EventBridge())
	c.Eventually("a launching hook releases the node", rig.Not(node.Cordoned))
	completions := c.AWS.Completions(node.Instance)
	require.Len(t, completions, 1, "and waits while it is not Ready")
	assert.Equal(t, fakeaws.Call{At: completions[0].At, Hook: action.Hook, Token: action.Token, Result: "CONTINUE"}, completions[0])
	assert.GreaterOrEqual(t, completions[0].At.Sub(node.Stops()[0].At), 4*time.Second)
	node.PowerOn()
	c.Eventually("the launch goes on once the node is Ready", func() bool { return len(c.AWS.Completions(node.Instance)) == 2 })

	assert.Len(t, c.AWS.Completions(twoHooks.Instance), 2)
	assert.Empty(t, c.AWS.Completions(lost.Instance))
	assert.Contains(t, replica.Log(), "A message cannot be read")
	for _, a := range []fakeaws.Action{action, first, second, gone} {
		assert.NotContains(t, replica.Log(), a.Token)
	}
}

func TestHeartbeatsSurviveARestartAndEndWithTheInterruption(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	nodes := c.AddNodes(3)
	held, deleted, cancelled := nodes[0], nodes[1], nodes[2]
	c.Fill(nodes, "guarded", 1)
	budget := c.AddBudget("guarded", rig.MinAvailable(3))
	// Shorter than AWS allows, so that the test is.
	c.AWS.SetHookTimeout(fakeaws.DefaultHook, 9*time.Second)
	replica := c.StartLeader()

	for _, node := range nodes {
		c.Queue.Send(fakeaws.ScaleIn(node.Instance).EventBridge())
		c.Eventually("the instance is held", node.Has(func(i api.Interruption) bool { return i.Spec.Hook.TimeoutSeconds == 9 }))
	}
	c.Delete(cancelled.Interruption())
	c.Eventually("a cancelled drain releases its node", cancelled.Released)
	replica.Terminate()
	replica.ExitCode()
	before, ofCancelled := len(c.AWS.Heartbeats(held.Instance)), len(c.AWS.Heartbeats(cancelled.Instance))
	c.StartLeader()
	c.Eventually("the new leader keeps holding", hookHeld(c, held.Instance, before+2))
	assert.Empty(t, c.Stops(), "the budget is kept")
	assert.Empty(t, c.AWS.Completions(held.Instance))

	deleted.Delete()
	c.Eventually("the hook of a deleted node is completed", hookCompleted(c, deleted.Instance))
	c.Delete(budget)
	c.Eventually("the hook of a drained node is completed", hookCompleted(c, held.Instance))
	assert.Len(t, c.AWS.Heartbeats(cancelled.Instance), ofCancelled)
	assert.Empty(t, c.AWS.Completions(cancelled.Instance), "its pods are still there")
}

func TestThreeRightsAreEnoughToDrainBeforeTheHookTimesOut(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	guarded, plain := c.AddNode(), c.AddNode()
	guarded.AddPod("guarded", rig.Grace(2*time.Second))
	plain.AddPod("web")
	c.AddBudget("guarded", rig.MinAvailable(1))
	c.AWS.SetFaults(fakeaws.Faults{Denied: fakeaws.ThreeRights()})
	replica := c.StartLeader()

	action := startedAgo(5*time.Minute-15*time.Second, fakeaws.ScaleIn(guarded.Instance))
	timeout := action.At.Add(5 * time.Minute).Truncate(time.Second)
	c.Queue.Send(action.EventBridge(), fakeaws.ScaleIn(plain.Instance).Direct())
	c.Eventually("the deadline is the assumed timeout", guarded.Has(func(i api.Interruption) bool { return i.Spec.Deadline.Time.Equal(timeout) }))
	c.Queue.Send(action.Direct())
	c.Eventually("the duplicate is deleted", c.Queue.Empty)
	assert.WithinDuration(t, timeout, guarded.Interruption().Spec.Deadline.Time, 0)

	c.Eventually("the plain node's hook is completed", hookCompleted(c, plain.Instance))
	c.Eventually("the guarded node's hook is completed", hookCompleted(c, guarded.Instance))
	require.Len(t, guarded.Stops(), 1)
	assert.False(t, guarded.Stops()[0].Evicted, "the pod is deleted at its last call")
	assert.Equal(t, 1.0, replica.Metric("lifeboat_source_up", "source=sqs"))
	assert.Len(t, regexp.MustCompile(`Without autoscaling:\w+`).FindAllString(replica.Log(), -1), 2, "one warning for each missing right")
}

func TestOnlyThisClustersHooksAreAnswered(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	outside, announced := c.AddNode(rig.NodeLabel("pool", "theirs")), c.AddNode(rig.NodeLabel("pool", "watched"))
	late, launched := c.NewNode(), c.NewNode()
	c.StartLeader(rig.Config(`
nodeSelector: pool!=theirs
kinds: {ScaleIn: {nodes: [{nodeSelector: pool=watched, mode: notify}]}}
sqs: {autoScalingGroups: [work*]}`))

	foreign := startedAgo(3*time.Minute, fakeaws.ScaleIn("i-0ff"))
	foreign.Group = "databases"
	c.Queue.Send(foreign.EventBridge(), fakeaws.ScaleIn(late.Instance).EventBridge(), fakeaws.Launch(launched.Instance).Direct(),
		startedAgo(3*time.Minute, fakeaws.ScaleIn(outside.Instance)).EventBridge(), startedAgo(3*time.Minute, fakeaws.ScaleIn(announced.Instance)).EventBridge(),
		startedAgo(2*time.Minute-3*time.Second, fakeaws.ScaleIn("i-0aa")).EventBridge(), startedAgo(15*time.Minute, fakeaws.Launch("i-0bb")).EventBridge())

	c.Eventually("our terminating instance with no node goes on after 2 minutes", hookCompleted(c, "i-0aa"))
	c.Eventually("our launching instance with no node goes on after 15", hookCompleted(c, "i-0bb"))
	assert.Empty(t, c.AWS.Completions(late.Instance))
	assert.Empty(t, c.AWS.Completions(launched.Instance))

	late.Join()
	launched.Join()
	c.Eventually("a late node's hook is completed", hookCompleted(c, late.Instance))
	assert.True(t, late.In(api.Drained)())
	c.Eventually("a launch is over once its node is Ready", launched.In(api.Completed))
	assert.Len(t, c.AWS.Completions(launched.Instance), 1)
	for _, instance := range []string{foreign.Instance, outside.Instance, announced.Instance} {
		assert.Empty(t, append(c.AWS.Completions(instance), c.AWS.Heartbeats(instance)...), instance)
	}
	assert.False(t, outside.Cordoned() || announced.Cordoned() || launched.Cordoned())
}
