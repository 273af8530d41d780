package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

func TestTheNodeBudgetHoldsAcrossAChangeOfLeader(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	nodes, blocked, notReady, parked := c.AddNodes(8), c.AddNode(), c.AddNode(), c.AddNode()
	c.Fill(nodes, "web", 2)
	blocked.AddPod("job", rig.DoNotEvict)
	c.AddNode()
	notReady.PowerOff()
	parked.Annotate("lifeboat.sh/keep-cordoned", "true")
	parked.Cordon()
	// Of three places, the node that is not Ready takes one. The blocked and the parked node take none.
	const rolling = 2
	blocked.Interrupt(api.Terms{Deadline: fromNow(time.Hour)})
	for n, node := range nodes {
		node.Interrupt(api.Terms{Deadline: fromNow(time.Duration(20-n) * time.Hour)})
	}
	cordons, config := c.WatchCordons(), rig.Config("voluntary: {maxUnavailable: 3}")
	leader := c.StartLeader(config, rig.Linked)
	c.Start(config)
	for _, earliest := range nodes[len(nodes)-rolling:] {
		c.Eventually("the earliest deadlines go first", earliest.In(api.Drained))
	}

	// The leader dies with one node released and others on their way in or out.
	var writes atomic.Int32
	leader.API.Fail(func(r *http.Request) int {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/nodes/") && writes.Add(1) == 4 {
			go leader.Kill()
		}
		return 0
	})
	c.Eventually("every node has had its turn", func() bool {
		completed := 0
		for _, i := range c.Interruptions() {
			if i.Status.Phase == api.Drained && i.Spec.End == "" {
				c.Update(&i, func() { i.Spec.End = api.Complete })
			} else if i.Status.Phase == api.Completed {
				completed++
			}
		}
		return completed == len(nodes)
	})
	c.Eventually("only the parked node is cordoned", cordons.Is(1))
	assert.True(t, leader.Exited())
	assert.Equal(t, 1+rolling, cordons.Most())
	assert.Len(t, c.Stops(), 2*len(nodes))
}

func TestAFullClusterIsRolledByCordoningBlockedNodesInTurn(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	nodes := c.AddNodes(2)
	c.Fill(nodes, "training", 1, rig.DoNotEvict, rig.CPU("8"))
	cordons := c.WatchCordons()
	c.StartLeader(rig.Config("voluntary: {maxUnavailable: 1, whenBlocked: cordon}"))
	first := nodes[0].Interrupt(api.Terms{})
	c.Eventually("the first node is cordoned", nodes[0].Cordoned)
	second := nodes[1].Interrupt(api.Terms{})
	awaitStatus(c, second, api.Waiting, api.ForPlace)
	for n, i := range []*api.Interruption{first, second} {
		awaitStatus(c, i, api.Waiting, api.ForProtection)
		assert.True(t, nodes[n].Cordoned())
		assert.Empty(t, nodes[n].Stops())
		c.Finish(&nodes[n].Pods()[0])
		awaitDrained(c, i)
		endWith(c, i, api.Complete)
	}
	assert.Equal(t, 1, cordons.Most())
}

func TestAWindowGatesVoluntaryDrainsInItsOwnTimeZone(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node, doomed := c.AddNode(), c.AddNode()
	c.Fill([]*rig.Node{node, doomed}, "web", 1)
	c.AddNode()
	// The clocks of Tokyo are nine hours ahead of UTC all year.
	opens := time.Now().UTC().Add(9 * time.Hour).Truncate(time.Hour)
	inZone := func(zone string) rig.ReplicaOption {
		return rig.Config(fmt.Sprintf(`voluntary: {maxUnavailable: 100%%, windows: [{schedule: "0 %d * * *", duration: 2h, timeZone: %s}]}`, opens.Hour(), zone))
	}
	leader := c.StartLeader(inZone("UTC"))
	i := node.Interrupt(api.Terms{})
	assert.Contains(t, awaitStatus(c, i, api.Waiting, api.ForWindow), opens.Format(time.RFC3339))
	awaitDrained(c, doomed.Interrupt(api.Terms{Mode: api.Forced}))
	assert.True(t, node.Released())

	crashLeader(c, leader)
	c.StartLeader(inZone("Asia/Tokyo"))
	awaitDrained(c, i)
}

func TestTheRoomCheck(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.AddNode(rig.NodeCPU("64")) // room for any pod that could go anywhere
	c.StartLeader(noNodeBudget)
	sideBySide(t, c,
		followsNodeAffinity,
		followsAVolumesAffinity,
		followsTaintsAndReadiness,
		countsThePodsThatAreThere,
		givesTheSameRoomToOnlyOneDrain,
		asksNoneForPinnedPodsAndJobs,
	)
}

// awaitNoRoom starts a drain, and checks that it waits for room for a pod with the node left in service.
func awaitNoRoom(c *rig.Cluster, node *rig.Node, pod string) *api.Interruption {
	c.T.Helper()
	i := node.Interrupt(api.Terms{})
	assert.Contains(c.T, awaitStatus(c, i, api.Waiting, api.ForRoom), "default/"+pod)
	assert.False(c.T, node.Cordoned())
	return i
}

func followsNodeAffinity(_ *testing.T, c *rig.Cluster) {
	node, other := c.AddNode(ofPool("gpu")), c.AddNode()
	node.AddPod("needs-gpu", func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: requirePool("gpu")}}
	})
	i := awaitNoRoom(c, node, "needs-gpu")
	other.Update(ofPool("gpu"))
	awaitDrained(c, i)
}

func followsAVolumesAffinity(_ *testing.T, c *rig.Cluster) {
	node := c.AddNode(ofPool("zone-b"))
	node.AddPod("zonal", addVolume(c, "zonal", corev1.ReadWriteOnce, "zone-b"))
	i := awaitNoRoom(c, node, "zonal")
	c.AddNode(ofPool("zone-b"))
	awaitDrained(c, i)
}

func followsTaintsAndReadiness(_ *testing.T, c *rig.Cluster) {
	node := c.AddNode(ofPool("tainted"))
	c.AddNode(ofPool("tainted"), addTaint("reserved", corev1.TaintEffectNoSchedule))
	off := c.AddNode(ofPool("tainted"), addTaint("tolerated", corev1.TaintEffectNoSchedule), addTaint("disliked", corev1.TaintEffectPreferNoSchedule))
	off.PowerOff()
	node.AddPod("picky", onPool("tainted"), func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: "tolerated", Operator: corev1.TolerationOpExists}}
	})
	i := awaitNoRoom(c, node, "picky")
	off.PowerOn()
	awaitDrained(c, i)
}

func countsThePodsThatAreThere(_ *testing.T, c *rig.Cluster) {
	node, full := c.AddNode(ofPool("full")), c.AddNode(ofPool("full"))
	node.AddPod("large", onPool("full"), rig.CPU("5"))
	tenant := full.AddPod("tenant", rig.CPU("5"), rig.DoNotEvict)
	i := awaitNoRoom(c, node, "large")
	c.Finish(tenant)
	awaitDrained(c, i)
}

func givesTheSameRoomToOnlyOneDrain(t *testing.T, c *rig.Cluster) {
	first, second := c.AddNode(ofPool("scarce")), c.AddNode(ofPool("scarce"))
	c.AddNode(ofPool("scarce"))
	addHeldPod(c, first, "goes-first", onPool("scarce"), rig.CPU("5"))
	second.AddPod("goes-second", onPool("scarce"), rig.CPU("5"))
	moving := first.Interrupt(api.Terms{})
	awaitStatus(c, moving, api.Draining, api.ForBudget)
	i := awaitNoRoom(c, second, "goes-second")
	c.Delete(moving)
	awaitDrained(c, i)
	assert.Empty(t, first.Stops())
}

func asksNoneForPinnedPodsAndJobs(t *testing.T, c *rig.Cluster) {
	node := c.AddNode(ofPool("alone"))
	node.AddPod("pinned", func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node.Name} })
	node.AddPod("of-a-job", onPool("alone"), func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "Job" })
	awaitDrained(c, node.Interrupt(api.Terms{}))
	assert.ElementsMatch(t, []string{"of-a-job", "pinned"}, stoppedApps(node))
}

func TestRoomIsFoundOnTheLastOfManyFullNodes(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	full := c.AddNodes(60, rig.NodeCPU("2"))
	c.Fill(full, "filler", 1, rig.CPU("1500m"))
	node := c.AddNode()
	node.AddPod("web", rig.CPU("1"))
	c.StartLeader()
	c.ForgetRequests()
	i := node.Interrupt(api.Terms{})
	awaitStatus(c, i, api.Waiting, api.ForRoom)
	lists := slices.DeleteFunc(c.Requests(), func(r rig.Request) bool { return r.Verb != "list" || r.Resource != "pods" })
	assert.Less(t, len(lists), len(full), "many nodes are read in one list")

	c.Delete(&full[len(full)-1].Pods()[0])
	awaitDrained(c, i)
}
