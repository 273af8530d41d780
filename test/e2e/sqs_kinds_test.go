package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

func TestEC2WarningsDrainInTheModeOfTheirKindAndNode(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	spot, reserved, risky, gpu := c.AddNode(), c.AddNode(), c.AddNode(), c.AddNode(rig.NodeLabel("pool", "gpu"))
	c.Fill([]*rig.Node{spot, reserved, risky}, "job", 1, rig.DoNotEvict)
	late, fifo := c.NewNode(), c.AWS.Queue("events.fifo")
	c.AWS.SetFaults(fakeaws.Faults{Throttled: 0.1, BatchFailures: 0.1})
	replica := c.StartLeader(rig.Flags("--sqs-queue-url", c.Queue.URL, "--sqs-queue-url", fifo.URL), rig.Config(`
voluntary: {maxUnavailable: 100%}
kinds: {RebalanceRecommendation: {nodes: [{nodeSelector: pool=gpu, mode: cordon}]}}`))

	now := time.Now().Truncate(time.Second)
	warning := fakeaws.Spot(spot.Instance, fakeaws.SpotNotice)
	c.Queue.Send(warning, fakeaws.Spot(late.Instance, fakeaws.SpotNotice), fakeaws.Rebalance(risky.Instance, now),
		fakeaws.Spot(risky.Instance, -time.Hour), fakeaws.Rebalance("i-0ff", now), fakeaws.TestNotification())
	fifo.Send("not JSON", fakeaws.SNS(warning), fakeaws.SNS(fakeaws.CapacityReservation(reserved.Instance, now.Add(10*time.Minute))),
		fakeaws.Rebalance(gpu.Instance, now.Add(12*time.Second-time.Hour)))

	c.Eventually("a recommendation cordons the GPU node", gpu.Cordoned)
	c.Eventually("the Spot node is drained", spot.In(api.Drained))
	c.Eventually("the reserved node is drained", reserved.In(api.Drained))
	c.Eventually("every message is deleted", func() bool { return c.Queue.Empty() && fifo.Empty() })
	assert.WithinDuration(t, now.Add(fakeaws.SpotNotice), spot.Interruption().Spec.Deadline.Time, 2*time.Second)
	assert.WithinDuration(t, now.Add(10*time.Minute), reserved.Interruption().Spec.Deadline.Time, 0)
	assert.Equal(t, api.Notify, risky.Interruption().Spec.Mode)
	assert.False(t, risky.Cordoned())
	for _, outcome := range []string{"stale", "unknown", "ignored", "refused"} {
		assert.Positive(t, replica.Metric("lifeboat_notices_total", "source=sqs", "outcome="+outcome), outcome)
	}

	late.Join()
	c.Eventually("a warning that came before its node cordons it", late.Cordoned)
	spot.Reboot()
	c.Eventually("a machine that is back is released", spot.Released)
	c.Eventually("a recommendation ends after an hour", gpu.Released)
}

func TestADeadMachineIsOutOfServiceUntilItRunsAgain(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node, overtaken := c.AddNode(), c.AddNode()
	replica := c.StartLeader()
	node.PowerOff()
	overtaken.PowerOff()
	stop, run := time.Now().Add(-time.Minute), time.Now().Add(-30*time.Second)
	outOfService := node.Tainted(corev1.TaintNodeOutOfService)

	c.Queue.Send(fakeaws.StateChange(node.Instance, "stopping", stop), fakeaws.StateChange(overtaken.Instance, "running", run))
	c.Eventually("a stopping machine is cordoned", func() bool { return node.Cordoned() && c.Queue.Empty() })
	assert.False(t, outOfService(), "its pods may still be running")
	stopped := fakeaws.StateChange(node.Instance, "stopped", stop)
	c.Queue.Send(stopped)
	c.Eventually("a stopped machine is out of service", outOfService)
	c.Queue.Send(fakeaws.StateChange(node.Instance, "running", run))
	c.Eventually("a running machine is not", rig.Not(outOfService))

	replica.Terminate()
	replica.ExitCode()
	c.StartLeader()
	c.Queue.Send(stopped, fakeaws.StateChange(overtaken.Instance, "stopped", stop))
	c.Eventually("the old messages are taken in", func() bool { return c.Queue.Empty() && overtaken.Cordoned() })
	assert.False(t, slices.ContainsFunc(c.Interruptions(), func(i api.Interruption) bool { return i.Spec.PoweredOff }))

	node.PowerOn()
	c.Eventually("a machine that wakes with its old boot ID is released", node.Released)
}

func TestHealthEventsFollowEachInstanceThroughUpdates(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	nodes := c.AddNodes(3)
	resolved, closed, rebooted := nodes[0], nodes[1], nodes[2]
	closed.AddPod("web")
	c.StartLeader(rig.Config("voluntary: {maxUnavailable: 100%}"))

	start := time.Now().Add(14 * 24 * time.Hour).Truncate(time.Second)
	event := fakeaws.Health(start, resolved.Instance, closed.Instance, "i-0ff")
	c.Queue.Send(event.EventBridge(), fakeaws.Health(time.Now().Add(-time.Minute), rebooted.Instance).EventBridge())
	c.Eventually("a distant event waits", func() bool { return resolved.In(api.Scheduled)() && closed.In(api.Scheduled)() })
	assert.WithinDuration(t, start.Add(-4*time.Hour), closed.Interruption().Spec.NotBefore.Time, 0)

	event.Start, event.Resolved = time.Now().Add(time.Hour), []string{resolved.Instance}
	c.Queue.Send(event.EventBridge())
	c.Eventually("a rescheduled event drains", closed.In(api.Drained))
	c.Eventually("a resolved instance is done", resolved.In(api.Completed))
	assert.False(t, resolved.Cordoned())

	event.Status = "closed"
	c.Queue.Send(event.EventBridge())
	c.Eventually("a closed event releases its node", closed.Released)

	c.Eventually("an event that has begun drains", rebooted.In(api.Drained))
	rebooted.Reboot()
	c.Eventually("a reboot after its start releases the node", rebooted.Released)
}
