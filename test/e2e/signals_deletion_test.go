package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/sources/conditions"
	"github.com/lifeboat/lifeboat/test/rig"
)

func TestADeletedNodeIsHeldUntilItIsDrainedOrCannotBe(t *testing.T) {
	t.Parallel()
	const theirs = "example.com/theirs"
	c := rig.New(t)
	nodes := c.AddNodes(4)
	drained, dying, dismissed, leaving := nodes[0], nodes[1], nodes[2], nodes[3]
	shared := c.AddNode(func(n *corev1.Node) { n.Finalizers = []string{theirs} })
	drained.AddPod("job", rig.DoNotEvict, rig.Shutdown(time.Second))
	c.Fill([]*rig.Node{dying, dismissed}, "slow", 1, rig.Shutdown(time.Hour), rig.Grace(time.Hour))
	held := func(node *rig.Node) func() bool {
		return func() bool { return slices.Contains(node.Get().Finalizers, conditions.Finalizer) }
	}
	replica := c.StartLeader(rig.Config("{nodeSelector: '!unmanaged', conditions: {onNodeDeletion: true}}"))
	for _, node := range append(nodes, shared) {
		c.Eventually(node.Name+" has the finalizer", held(node))
	}

	for _, node := range nodes[:3] {
		node.Delete()
	}
	c.Eventually("the drained node goes", drained.Gone)
	assert.True(t, drained.Empty(), "its protected pod had exited")
	c.Eventually("its Interruption completes", drained.In(api.Completed))
	c.Eventually("the slow pods are told to stop", c.Stopped(3))
	assert.False(t, dying.Gone() || dismissed.Gone())

	dying.PowerOff()
	c.Eventually("the node that is not Ready goes", dying.Gone)
	c.Delete(dismissed.Interruption())
	c.Eventually("the node whose drain was cancelled goes", dismissed.Gone)
	leaving.Update(rig.NodeLabel("unmanaged", ""))
	c.Eventually("the node that left the scope is let go", rig.Not(held(leaving)))

	replica.Terminate()
	c.StartLeader()
	c.Eventually("turning the option off removes the finalizer", rig.Not(held(shared)))
	assert.Equal(t, []string{theirs}, shared.Get().Finalizers)
}
