package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

type commandStatus struct {
	Paused        bool
	Warning       string
	Interruptions []struct {
		Node, Phase, Reason, WaitingFor string
		PodsEvicted                     int
	}
}

func TestAnOperatorDrainsWatchesAndReleases(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	free, guarded := c.AddNode(), c.AddNode()
	c.AddNode()
	free.AddPods("web", 2)
	guarded.AddPod("job", rig.DoNotEvict)
	exits(t, 0, c.Lifeboat("status"), "Warning: no controller is running", "No node is interrupted")
	exits(t, 1, c.Lifeboat("plan", free.Name), "no controller is running")
	exits(t, 0, c.Lifeboat("drain", free.Name, "--wait=false"), "no controller is running", "Waiting for the controller")
	exits(t, 3, c.Lifeboat("drain", free.Name, "--timeout", "100ms"), "the drain goes on")
	c.StartLeader(rig.Config("voluntary: {maxUnavailable: 2}"))
	watch := c.SpawnLifeboat("status", "--watch")

	exits(t, 1, c.Lifeboat("drain", guarded.Name, "nod-1"), "there is no node named nod-1")
	assert.Empty(t, guarded.Interruptions(), "a misspelt name stops the whole command")
	exits(t, 0, c.Lifeboat("drain", "node/"+free.Name, "--reason", "new disk"), free.Name+` Drained \(voluntary\)`)
	assert.True(t, free.Empty() && free.Cordoned())
	exits(t, 0, c.Lifeboat("status"), free.Name+` +Drained +voluntary +new disk +- +2 +0 +0 +Drained`)

	const steering = "a\x1b[2J\u009b\u202e\rb"
	blocked := guarded.Interrupt(api.Terms{Reason: steering})
	c.Eventually("the watch shows the block", watch.Logged("pod default/job has lifeboat.sh/do-not-evict"))
	exits(t, 0, c.Lifeboat("status"), guarded.Name+` +Waiting +voluntary +a \[2J +b`)
	status := printed[commandStatus](t, exits(t, 0, c.Lifeboat("status", "-o", "json")))
	require.Len(t, status.Interruptions, 2)
	assert.Equal(t, 2, status.Interruptions[0].PodsEvicted)
	assert.Equal(t, []string{steering, "Protection"}, []string{status.Interruptions[1].Reason, status.Interruptions[1].WaitingFor})
	c.Delete(blocked)
	c.Eventually("the watch shows the deletion", watch.Logged(guarded.Name+" Cancelled (voluntary): The Interruption was deleted"))

	following := c.SpawnLifeboat("drain", guarded.Name)
	c.Eventually("the drain says what blocks it", following.Logged("do-not-evict"))
	stray := append(c.AdminEnv(), "LIFEBOAT_ALL=true")
	exits(t, 0, rig.Exec(t, rig.Binary(t), stray, "release", guarded.Name), guarded.Name+" is in service")
	assert.Equal(t, 3, following.ExitCode(), following.Log())
	assert.True(t, free.Cordoned(), "no variable widens a release")

	lines := slices.Collect(strings.Lines(exits(t, 0, c.Lifeboat("drain", guarded.Name, "--forced", "--until", "reboot", "-o", "json"))))
	last := printed[rig.Status](t, lines[len(lines)-1])
	assert.Equal(t, api.Drained, last.Phase)
	assert.Contains(t, last.Message, "reboot")
	guarded.Annotate("lifeboat.sh/keep-cordoned", "true")
	exits(t, 0, c.Lifeboat("release", free.Name, guarded.Name, "--kubeconfig", c.AccountKubeconfig("lifeboat"), "-n", rig.Namespace),
		free.Name+" is in service", guarded.Name+" is released, and stays cordoned")
	assert.True(t, free.Released())
	assert.Equal(t, "No node is interrupted.\n", exits(t, 0, c.Lifeboat("status")))
	exits(t, 0, c.Lifeboat("status", "--all"), free.Name+" +Completed")

	c.Eventually("the watch shows the end", watch.Logged(free.Name+" Completed"))
	watch.Signal(os.Interrupt)
	exits(t, 0, rig.Result{Code: watch.ExitCode(), Stdout: watch.Log()})

	plugins := t.TempDir()
	require.NoError(t, os.Symlink(rig.Binary(t), filepath.Join(plugins, "kubectl-lifeboat")))
	kubectl := func(args ...string) rig.Result {
		return rig.Exec(t, rig.Tool(t, "kubectl"), append(c.AdminEnv(), "PATH="+plugins), append([]string{"lifeboat"}, args...)...)
	}
	exits(t, 2, kubectl("plan"), "See kubectl lifeboat plan --help")
	assert.Equal(t, guarded.Name+"\nnode-3\n:4\n", exits(t, 0, kubectl("__complete", "drain", free.Name, "no")))
}

func TestStatusShowsANodeThatIsHeldWithNoInterruption(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node := c.AddNode()
	leader := c.StartLeader()
	i := node.Interrupt(api.Terms{})
	awaitDrained(c, i)
	crashLeader(c, leader)
	c.Delete(i)

	exits(t, 0, c.Lifeboat("status"), node.Name+" +Waiting .*Still cordoned")
	watch := c.SpawnLifeboat("status", "--watch")
	c.Eventually("the watch shows it too", watch.Logged(node.Name+" Waiting (-): Still cordoned"))
	c.StartLeader()
	c.Eventually("the watch shows its release", watch.Logged(node.Name+" Completed"))
}

func TestAPauseHoldsBackAllButTheCloudsForcedNotices(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	nodes := c.AddNodes(5)
	byHand, byEvent, spot, earlier := nodes[0], nodes[1], nodes[2], nodes[3]
	c.Fill(nodes[:3], "web", 1)
	config := rig.Config("voluntary: {maxUnavailable: 100%}")
	first := c.StartLeader(config)
	exits(t, 0, c.Lifeboat("drain", earlier.Name))
	exits(t, 0, c.Lifeboat("pause"), "Paused")
	first.Terminate()
	c.StartLeader(config)

	exits(t, 0, c.Lifeboat("drain", byHand.Name, "--wait=false"), "Lifeboat is paused")
	c.NATS.Publish(rig.Event{ID: "chg-1", Node: byEvent.Name, Mode: api.Forced})
	c.Queue.Send(fakeaws.Spot(spot.Instance, fakeaws.SpotNotice))
	c.Eventually("the Spot node is drained", spot.In(api.Drained))
	for _, node := range nodes[:2] {
		c.Eventually(node.Name+" waits", node.WaitsFor(api.ForResume))
		assert.False(t, node.Cordoned() || node.Empty())
	}
	assert.True(t, printed[commandStatus](t, exits(t, 0, c.Lifeboat("status", "-o", "json"))).Paused)
	exits(t, 0, c.Lifeboat("doctor"), "minor the brake")
	exits(t, 3, c.Lifeboat("plan", nodes[4].Name, "--forced"), "Lifeboat is paused")
	assert.True(t, earlier.Cordoned())
	exits(t, 0, c.Lifeboat("release", earlier.Name), "is in service")
	exits(t, 3, c.Lifeboat("release", spot.Name), "the cloud takes "+spot.Name+" in .* --force")

	assert.JSONEq(t, `{"namespace": "lifeboat", "paused": false}`, exits(t, 0, c.Lifeboat("resume", "-o", "json")))
	for _, node := range nodes[:2] {
		c.Eventually(node.Name+" is drained", node.In(api.Drained))
	}
	exits(t, 0, c.Lifeboat("release", spot.Name, "--force"), "is in service")
}

func TestReleaseAllNeedsNoController(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	surging := c.AddNode()
	c.AddDeployment("web", 1, rig.Surge) // with no other node to start on, its surge lasts
	guarded, theirs := c.AddNode(rig.NodeCPU("50m")), c.AddNode()
	job := guarded.AddPod("job", rig.DoNotEvict)
	original := &c.Pods("web")[0]
	theirs.Cordon()
	replica := c.StartLeader(rig.Config("{voluntary: {maxUnavailable: 100%}, conditions: {onNodeDeletion: true}}"))
	exits(t, 0, c.Lifeboat("drain", theirs.Name, "--forced"))
	surging.Interrupt(api.Terms{})
	exits(t, 0, c.Lifeboat("drain", guarded.Name, "--deadline", "1h", "--wait=false"))
	c.Eventually("the pod surges", surging.WaitsFor(api.ForReplacement))
	c.Eventually("the job is told the deadline", func() bool { return c.Get(job) && job.Annotations["lifeboat.sh/deadline"] != "" })
	c.Eventually("the node has the finalizer", func() bool { return len(theirs.Get().Finalizers) > 0 })
	replica.Terminate()
	require.Zero(t, replica.ExitCode())

	exits(t, 3, c.Lifeboat("release", surging.Name, "--timeout", "200ms"), "still held: "+surging.Name, "no controller is running")
	exits(t, 0, c.Lifeboat("status"), "Warning: no controller is running", surging.Name+" +Waiting .*Still cordoned")
	exits(t, 0, c.Lifeboat("release", "--all"), surging.Name+" is in service", theirs.Name+" is released, and stays cordoned")
	assert.True(t, surging.Released() && guarded.Released() && theirs.Cordoned())
	for _, node := range []*rig.Node{surging, guarded, theirs} {
		assert.NotContains(t, c.Kubectl("get", "node", node.Name, "-o", "json"), "lifeboat.sh/")
	}
	assert.NotContains(t, c.Kubectl("get", "pod", job.Name, "-o", "json"), "lifeboat.sh/deadline")
	c.Eventually("the Deployment has one pod, in its ReplicaSet", func() bool {
		pods := slices.DeleteFunc(c.Pods("web"), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
		return len(pods) == 1 && pods[0].Labels["pod-template-hash"] == original.Labels["pod-template-hash"]
	})
	exits(t, 0, c.Lifeboat("status"), "No node is interrupted")

	c.StartLeader()
	c.Eventually("a later controller takes it as ended", surging.In(api.Cancelled))
	c.Never(200*time.Millisecond, "the node is cordoned again", surging.Cordoned)
}
