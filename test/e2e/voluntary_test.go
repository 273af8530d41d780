package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

func TestAVoluntaryDrain(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.AddNode(rig.NodeCPU("64"))
	c.StartLeader(rig.Config("voluntary: {maxUnavailable: 100%, doNotEvictKeys: [example.com/busy]}"))
	sideBySide(t, c,
		waitsForEveryFormOfDoNotEvict,
		isNotStoppedByWhatOnlyLooksLikeProtection,
		startsWhenADurationRunsOut,
		pausesForProtectionFoundAfterTheCordon,
		tellsAProtectedPodItsDeadline,
		passesOverABudgetThatCanAllowNothing,
		cordonsABlockedNodeIfAskedTo,
		waitsForNotBefore,
		evictsNothingInTheCordonAndNotifyModes,
		isCancelledByAnUncordon,
		isPutOffByAnUncordonUntilItEscalates,
	)
}

func waitsForEveryFormOfDoNotEvict(t *testing.T, c *rig.Cluster) {
	type form struct {
		pod  rig.PodOption
		node string
		says string
	}
	forms := []form{
		{pod: rig.Annotation("lifeboat.sh/do-not-evict", "TRUE"), says: "has lifeboat.sh/do-not-evict"},
		{pod: rig.Label("lifeboat.sh/do-not-evict", "true"), says: "has lifeboat.sh/do-not-evict"},
		{pod: rig.Annotation("karpenter.sh/do-not-evict", "True"), says: "has karpenter.sh/do-not-evict"},
		{pod: rig.Annotation("karpenter.sh/do-not-disrupt", "4h"), says: "has karpenter.sh/do-not-disrupt until"},
		{pod: rig.Annotation("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), says: "safe-to-evict=false"},
		{pod: rig.Annotation("example.com/busy", "true"), says: "has example.com/busy"},
		{pod: rig.Annotation("lifeboat.sh/do-not-evict", "yes"), says: `"yes", which cannot be read`},
		{pod: rig.Bare, says: "has no controller"},
		{node: "lifeboat.sh/do-not-evict", says: "the node has lifeboat.sh/do-not-evict"},
		{node: "karpenter.sh/do-not-evict", says: "the node has karpenter.sh/do-not-evict"},
		{node: "karpenter.sh/do-not-disrupt", says: "the node has karpenter.sh/do-not-disrupt"},
	}
	nodes := c.AddNodes(len(forms))
	c.Fill(nodes, "bystander", 1)
	for n, f := range forms {
		node, name := nodes[n], fmt.Sprint("form-", n)
		if f.pod != nil {
			node.AddPod(name, f.pod)
		} else {
			node.Annotate(f.node, "true")
		}
		message := awaitStatus(c, node.Interrupt(api.Terms{}), api.Waiting, api.ForProtection)
		assert.Contains(t, message, f.says)
		assert.Equal(t, f.pod != nil, strings.Contains(message, "default/"+name), message)
	}
	c.Sleep(aWhile)
	for n, node := range nodes {
		assert.Empty(t, node.Stops(), forms[n].says)
		assert.False(t, node.Cordoned(), forms[n].says)
		assert.Equal(t, corev1.TaintEffectPreferNoSchedule, ourTaint(node), forms[n].says)
	}

	c.Finish(&c.Pods("form-0")[0])
	nodes[8].Annotate(forms[8].node, "false")
	c.Delete(nodes[1].Interruption())
	for _, node := range []*rig.Node{nodes[0], nodes[8]} {
		awaitDrained(c, node.Interruption())
		assert.Equal(t, corev1.TaintEffectNoSchedule, ourTaint(node))
	}
	awaitUnmarked(c, nodes[1])
}

func isNotStoppedByWhatOnlyLooksLikeProtection(_ *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	node.AddPod("says-false", rig.Annotation("karpenter.sh/do-not-disrupt", "False"))
	node.AddPod("says-safe", rig.Annotation("cluster-autoscaler.kubernetes.io/safe-to-evict", "true"))
	c.Finish(node.AddPod("finished", rig.DoNotEvict, rig.Bare))
	c.Delete(node.AddPod("terminating", rig.DoNotEvict, rig.Shutdown(time.Hour), rig.Grace(time.Hour)))
	addDaemon(c, node, "protected-daemon", rig.DoNotEvict)
	node.Interrupt(api.Terms{})
	for _, app := range []string{"says-false", "says-safe", "finished"} {
		awaitStop(c, node, app)
	}
}

func startsWhenADurationRunsOut(t *testing.T, c *rig.Cluster) {
	const protectedFor = 8 * time.Second
	node := c.AddNode()
	pod := node.AddPod("timed", rig.Annotation("lifeboat.sh/do-not-evict", protectedFor.String()))
	node.Interrupt(api.Terms{})
	assertStoppedAt(t, pod.Status.StartTime.Add(protectedFor), awaitStop(c, node, "timed"))
}

func pausesForProtectionFoundAfterTheCordon(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	pod, free := addHeldPod(c, node, "second-thoughts")
	i := node.Interrupt(api.Terms{})
	awaitStatus(c, i, api.Draining, api.ForBudget)
	c.Update(pod, func() { rig.DoNotEvict(pod) })
	awaitStatus(c, i, api.Waiting, api.ForProtection)
	free()
	c.Never(aWhile, "the pod is evicted", node.Stopped(1))
	assert.True(t, node.Cordoned())

	c.Update(pod, func() { pod.Annotations = nil })
	awaitDrained(c, i)
}

func tellsAProtectedPodItsDeadline(t *testing.T, c *rig.Cluster) {
	const key = "lifeboat.sh/deadline"
	node := c.AddNode()
	job, other := node.AddPod("checkpoints", rig.DoNotEvict), node.AddPod("unprotected")
	i := node.Interrupt(api.Terms{Deadline: fromNow(5 * time.Hour)})
	told := func() bool { return c.Get(job) && job.Annotations[key] == i.Spec.Deadline.UTC().Format(time.RFC3339) }
	untold := func() bool { return c.Get(job) && job.Annotations[key] == "" }
	c.Eventually("the pod carries the deadline", told)
	c.Get(other)
	assert.NotContains(t, other.Annotations, key)

	c.Update(i, func() { i.Spec.Deadline = fromNow(3 * time.Hour) })
	c.Eventually("the pod carries the new deadline", told)
	c.Update(i, func() { i.Spec.Deadline.Time = time.Time{} })
	c.Eventually("the annotation goes with the deadline", untold)
	c.Update(i, func() { i.Spec.Deadline = fromNow(4 * time.Hour) })
	c.Eventually("the pod carries a deadline again", told)
	c.Delete(i)
	c.Eventually("the annotation goes with the Interruption", untold)
	awaitUnmarked(c, node)
	assert.Empty(t, node.Stops())
}

func passesOverABudgetThatCanAllowNothing(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	node.AddPod("only-one")
	node.AddPod("beside-only-one")
	budget := c.AddBudget("only-one", rig.MinAvailable(1))
	i := node.Interrupt(api.Terms{})
	assert.Contains(t, awaitStatus(c, i, api.Waiting, api.ForBudget), "default/only-one can never allow an eviction")
	assert.Equal(t, corev1.TaintEffectPreferNoSchedule, ourTaint(node))
	assert.False(t, node.Cordoned())
	assert.Empty(t, node.Stops())

	c.Update(budget, func() { rig.MinAvailable(0)(budget) })
	awaitDrained(c, i)
}

func cordonsABlockedNodeIfAskedTo(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	job := node.AddPod("training", rig.DoNotEvict)
	node.AddPod("beside-training")
	i := node.Interrupt(api.Terms{WhenBlocked: api.BlockedCordon})
	c.Eventually("the node is cordoned", node.Cordoned)
	assert.Contains(t, awaitStatus(c, i, api.Waiting, api.ForProtection), "default/training")
	c.Never(aWhile, "a pod is evicted", node.Stopped(1))
	c.Finish(job)
	awaitDrained(c, i)
}

func waitsForNotBefore(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	node.AddPod("later")
	i := node.Interrupt(api.Terms{NotBefore: fromNow(8 * time.Second)})
	awaitStatus(c, i, api.Scheduled, api.ForStart)
	assert.True(t, node.Released())
	assertStoppedAt(t, i.Spec.NotBefore.Time, awaitStop(c, node, "later"))
}

func evictsNothingInTheCordonAndNotifyModes(t *testing.T, c *rig.Cluster) {
	cordoned, notified := c.AddNode(), c.AddNode()
	c.Fill([]*rig.Node{cordoned, notified}, "stays", 1)
	cordoned.AddPod("stays-protected", rig.DoNotEvict)
	untouched := notified.Get().ResourceVersion
	// A deadline escalates neither.
	cordon := cordoned.Interrupt(api.Terms{Mode: api.Cordon, Deadline: fromNow(time.Minute)})
	notify := notified.Interrupt(api.Terms{Mode: api.Notify, Deadline: fromNow(time.Minute)})
	awaitStatus(c, cordon, api.Waiting, api.ForEnd)
	awaitStatus(c, notify, api.Waiting, api.ForEnd)
	c.Never(aWhile, "a pod is evicted", func() bool { return len(cordoned.Stops())+len(notified.Stops()) > 0 })
	assert.True(t, cordoned.Cordoned())
	assert.NotContains(t, cordoned.Get().Labels, corev1.LabelNodeExcludeBalancers)
	assert.Equal(t, untouched, notified.Get().ResourceVersion)

	endWith(c, cordon, api.Complete)
	c.Eventually("the node is given back", cordoned.Released)
	c.Update(notify, func() { notify.Spec.Mode = api.Forced })
	awaitDrained(c, notify)
}

func isCancelledByAnUncordon(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	_, free := addHeldPod(c, node, "reprieved")
	i := node.Interrupt(api.Terms{})
	awaitStatus(c, i, api.Draining, api.ForBudget)
	c.Kubectl("uncordon", node.Name)
	assert.Contains(t, awaitStatus(c, i, api.Cancelled, ""), "uncordoned")
	awaitUnmarked(c, node)
	free()
	c.Never(aWhile, "the drain goes on", func() bool { return node.Cordoned() || len(node.Stops()) > 0 })

	awaitDrained(c, node.Interrupt(api.Terms{}))
}

func isPutOffByAnUncordonUntilItEscalates(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	i := node.Interrupt(api.Terms{Deadline: fromNow(time.Hour)})
	awaitDrained(c, i)
	node.Uncordon()
	awaitStatus(c, i, api.Waiting, api.ForEscalation)
	c.Eventually("the node is given back", node.Released)
	node.AddPod("meanwhile")

	escalation := fromNow(3 * time.Second).Time
	c.Backdate(i, i.Spec.Deadline.Add(-10*time.Minute).Sub(escalation))
	assertStoppedAt(t, escalation, awaitStop(c, node, "meanwhile"))
	awaitDrained(c, i)
	assert.True(t, node.Cordoned())
}
