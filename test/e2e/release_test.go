package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

func addTaint(key string, effect corev1.TaintEffect) rig.NodeOption {
	return func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: effect}) }
}

func TestACordonStaysIfSomeoneElseHasAClaimOnIt(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.StartLeader(noNodeBudget)
	for says, claim := range map[string]func(*rig.Node){
		"lifeboat.sh/keep-cordoned": func(n *rig.Node) { n.Annotate("lifeboat.sh/keep-cordoned", "true") },
		"Karpenter":                 func(n *rig.Node) { n.Update(addTaint("karpenter.sh/disrupted", corev1.TaintEffectNoSchedule)) },
		"cluster-autoscaler":        func(n *rig.Node) { n.Update(addTaint("ToBeDeletedByClusterAutoscaler", corev1.TaintEffectNoSchedule)) },
		"kured":                     func(n *rig.Node) { n.Annotate("weave.works/kured-reboot-in-progress", "now") },
	} {
		node := c.AddNode()
		i := node.Interrupt(api.Terms{})
		awaitDrained(c, i)
		claim(node)
		c.Sleep(aWhile / 5) // nodes and Interruptions come by two watches
		assert.Regexp(t, "stays cordoned.*"+says, endWith(c, i, api.Complete))
		awaitUnmarked(c, node)
		assert.True(t, node.Cordoned(), says)
		assert.NotContains(t, node.Get().Labels, corev1.LabelNodeExcludeBalancers, says)
	}

	unclaimed := c.AddNode(addTaint("example.com/dedicated", corev1.TaintEffectNoSchedule))
	before := unclaimed.Get()
	i := unclaimed.Interrupt(api.Terms{})
	awaitDrained(c, i)
	endWith(c, i, api.Complete)
	awaitUnmarked(c, unclaimed)
	after := unclaimed.Get()
	assert.Equal(t, before.Spec, after.Spec)
	assert.Equal(t, before.Labels, after.Labels)
	assert.Empty(t, after.Annotations)
}

func TestANewLeaderSeesWhatWasDoneToACordonWhileNoneRan(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	leader := c.StartLeader(noNodeBudget)
	drained := func(terms api.Terms) (*rig.Node, *api.Interruption) {
		node := c.AddNode()
		i := node.Interrupt(terms)
		awaitDrained(c, i)
		return node, i
	}
	retaken, ofRetaken := drained(api.Terms{})
	retakenForced, ofRetakenForced := drained(api.Terms{Mode: api.Forced})
	retakenEnded, ofRetakenEnded := drained(api.Terms{})
	uncordoned, ofUncordoned := drained(api.Terms{})
	cordonedTwice, ofCordonedTwice := drained(api.Terms{})
	rebooted, ofRebooted := drained(api.Terms{Until: api.UntilReboot})

	crashLeader(c, leader)
	stay := []*rig.Node{retaken, retakenForced, retakenEnded}
	c.Kubectl("uncordon", retaken.Name, retakenForced.Name, retakenEnded.Name, uncordoned.Name)
	c.Kubectl("cordon", retaken.Name, retakenForced.Name, retakenEnded.Name, cordonedTwice.Name)
	c.Delete(ofRetakenEnded)
	c.Delete(ofCordonedTwice)
	rebooted.Reboot()
	c.StartLeader(noNodeBudget)

	awaitStatus(c, ofRetaken, api.Cancelled, "")
	awaitStatus(c, ofUncordoned, api.Cancelled, "")
	awaitStatus(c, ofRebooted, api.Completed, "")
	assert.Contains(t, endWith(c, ofRetakenForced, api.Complete), "stays cordoned")
	for _, node := range stay {
		awaitUnmarked(c, node)
		assert.True(t, node.Cordoned(), node.Name)
	}
	// kubectl cordon writes nothing to a cordoned node, so that one was still ours.
	for _, node := range []*rig.Node{uncordoned, cordonedTwice, rebooted} {
		awaitUnmarked(c, node)
		assert.True(t, node.Released(), node.Name)
	}
}

// A kubelet can write its own node's annotations, labels and conditions.
func TestWhatANodeSaysOfItselfTouchesNoOtherNode(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	held, parked, idle, forger := c.AddNode(), c.AddNode(), c.AddNode(), c.AddNode()
	c.Fill([]*rig.Node{parked, idle, forger}, "web", 1)
	parked.Cordon()
	c.StartLeader(rig.Config(`conditions: {maxUnhealthy: 100%, rules: [{type: KernelDeadlock, status: "True", mode: forced}]}`))
	i := held.Interrupt(api.Terms{Mode: api.Forced, Until: api.UntilReboot})
	awaitDrained(c, i)
	versions := func() []string {
		return []string{held.Get().ResourceVersion, parked.Get().ResourceVersion, idle.Get().ResourceVersion}
	}
	untouched, record := versions(), held.Get().Annotations["lifeboat.sh/marks"]

	for _, forged := range []string{record, `{"stage": "voluntary", "cordon": true, "node": "` + parked.Name + `"}`, "{"} {
		forger.Annotate("lifeboat.sh/marks", forged)
		awaitUnmarked(c, forger)
	}
	assert.Empty(t, c.Stops(), "a record alone drains nothing")

	forger.Cordon()
	forger.Annotate("lifeboat.sh/marks", record)
	awaitUnmarked(c, forger)
	assert.True(t, forger.Cordoned(), "a forged record does not undo an operator's cordon")

	forger.Update(rig.NodeLabel(corev1.LabelHostname, idle.Name))
	forger.Reboot()
	forger.SetCondition("KernelDeadlock", corev1.ConditionTrue, time.Now().Add(-time.Hour))
	c.Eventually("its condition drains the node itself", forger.In(api.Drained))
	assert.Equal(t, untouched, versions())
	assert.Equal(t, forger.Stops(), c.Stops())
	assert.Len(t, c.Interruptions(), 2)
	awaitDrained(c, i)
}
