package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

// loseNode deletes a node, and lets the minute pass in which it could register again.
func loseNode(c *rig.Cluster, node *rig.Node) *api.Interruption {
	c.T.Helper()
	i := node.Interruption()
	node.Delete()
	awaitStatus(c, i, api.Completed, "")
	c.Backdate(i, 2*time.Minute)
	return i
}

func archived(c *rig.Cluster, i *api.Interruption) func() bool {
	return func() bool { return c.Get(i) && i.Status.Archived }
}

func TestAnArchivedInterruptionLeavesMemoryAndStillMeetsItsEvent(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node, byHand, staying := c.AddNode(), c.AddNode(), c.AddNode()
	leader := c.StartLeader(noNodeBudget)
	event := rig.Event{ID: "chg-1", Node: node.Name, Mode: api.Forced}
	c.NATS.Publish(event)
	c.Eventually("the node is drained", node.In(api.Drained))
	awaitDrained(c, byHand.Interrupt(api.Terms{}))
	remembered := staying.Interrupt(api.Terms{})
	endWith(c, remembered, api.Complete)
	c.Backdate(remembered, time.Hour)

	i, handMade := loseNode(c, node), loseNode(c, byHand)
	c.Eventually("the event's is archived", archived(c, i))
	c.Eventually("the one made by hand is archived", archived(c, handMade))
	assert.Condition(t, c.NATS.Reported(event.ID, node, api.Completed))
	c.Eventually("only the one that has its node is in memory", leader.Shows(1, "lifeboat_interruptions"))
	assert.False(t, archived(c, remembered)())
	exits(t, 0, c.Lifeboat("status", "--all"), node.Name+" +Completed")

	crashLeader(c, leader)
	leader = c.StartLeader(noNodeBudget)
	assert.InDelta(t, 1, leader.Metric("lifeboat_interruptions"), 0)
	c.NATS.Publish(rig.Event{ID: event.ID, Node: node.Name, Action: api.Complete})
	c.Eventually("a late end finds it", leader.Shows(1, "lifeboat_notices_total", "outcome=duplicate"))
	successor := c.AddNode(rig.NodeName(node.Name))
	c.NATS.Publish(event)
	c.Eventually("so does the event", leader.Shows(2, "lifeboat_notices_total", "outcome=duplicate"))
	c.Never(aWhile, "a new node of the name inherits it", successor.Cordoned)
	assert.Empty(t, c.NATS.Rejected())

	c.Backdate(handMade, 25*time.Hour)
	c.Backdate(i, 25*time.Hour)
	c.Eventually("it is deleted after its day", func() bool { return !c.Get(i) })
	assert.True(t, c.Get(handMade))
}

func TestNothingIsArchivedBeforeItsSenderIsAnswered(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node := c.AddNode()
	node.AddPod("slow", rig.Shutdown(time.Hour), rig.Grace(time.Hour))
	c.StartLeader()
	c.Queue.Send(fakeaws.ScaleIn(node.Instance).EventBridge())
	c.Eventually("the drain has begun", node.Stopped(1))

	c.AWS.SetFaults(fakeaws.Faults{Down: true})
	i := loseNode(c, node)
	c.Never(aWhile, "it is archived with its hook open", archived(c, i))
	c.AWS.SetFaults(fakeaws.Faults{})
	c.Eventually("it is archived", archived(c, i))
	assert.Len(t, c.AWS.Completions(node.Instance), 1)
}

func TestAnEventKeepsWhatItsLimitAndItsSelectorNeed(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	limited, selected := c.AddNodes(2), c.AddNodes(2, ofPool("old"))
	leader := c.StartLeader(noNodeBudget)
	c.NATS.Publish(rig.Event{ID: "limited", Nodes: []string{limited[0].Name, limited[1].Name}, MaxUnavailable: 2})
	c.NATS.Publish(rig.Event{ID: "selected", NodeSelector: "pool=old"})
	for _, node := range append(limited, selected...) {
		c.Eventually(node.Name+" is drained", node.In(api.Drained))
	}

	member, first, second := loseNode(c, limited[0]), loseNode(c, selected[0]), loseNode(c, selected[1])
	c.Eventually("one of the selector's is archived", archived(c, second))
	c.Never(aWhile, "its last one, or a member of a live limit, is", func() bool { return archived(c, first)() || archived(c, member)() })
	c.NATS.Publish(rig.Event{ID: "selected", NodeSelector: "pool=old", Action: api.Complete})
	c.Eventually("the selector's end finds its event", leader.Shows(1, "lifeboat_notices_total", "outcome=duplicate"))
	assert.Empty(t, c.NATS.Rejected())
}
