package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

// requireHookFollowsPods waits for a node's hook, and checks that its pods had had their time to exit.
func requireHookFollowsPods(t *testing.T, c *rig.Cluster, node *rig.Node, shutdown time.Duration) {
	t.Helper()
	c.Eventually("the hook of "+node.Name+" is completed", func() bool { return len(c.AWS.Completions(node.Instance)) > 0 })
	completion := c.AWS.Completions(node.Instance)[0]
	assert.Equal(t, "CONTINUE", completion.Result)
	require.NotEmpty(t, node.Stops())
	for _, stop := range node.Stops() {
		assert.GreaterOrEqual(t, completion.At.Sub(stop.At), shutdown, stop.Pod)
	}
	assert.True(t, node.Empty())
}

// It does not run in parallel, since it holds the replicas to the clock.
func TestAStandbyDrainsWithinTenSecondsOfACrashAndTwoOfAShutdown(t *testing.T) {
	const shutdown = 2 * time.Second
	c := rig.New(t)
	halfDone := c.AddNode()
	halfDone.AddPod("slow", rig.Shutdown(shutdown))
	leader, standby := c.StartLeader(), c.Start()
	c.Queue.Send(fakeaws.ScaleIn(halfDone.Instance).EventBridge())

	// A notice that is sent as the leader stops may go to its last poll, which SQS serves even if it was broken off.
	handOver := func(stop func(), limit time.Duration) {
		nodes := c.AddNodes(2)
		c.Fill(nodes, "web", 1)
		c.Eventually("the first drain has begun", halfDone.Stopped(1))
		c.AWS.SetFaults(fakeaws.Faults{OrphanPolls: true})
		polls := c.AWS.Count("ReceiveMessage")
		c.Eventually("the leader begins a poll", func() bool { return c.AWS.Count("ReceiveMessage") > polls })
		stopped := time.Now()
		stop()
		for _, node := range nodes {
			c.Sleep(100 * time.Millisecond)
			c.Queue.Send(fakeaws.Spot(node.Instance, fakeaws.SpotNotice))
		}
		for _, node := range nodes {
			c.Eventually("the standby drains", node.Stopped(1))
			took := node.Stops()[0].At.Sub(stopped)
			t.Logf("draining again after %s", took)
			assert.Less(t, took, limit)
		}
	}
	handOver(leader.Kill, 10*time.Second)
	requireHookFollowsPods(t, c, halfDone, shutdown)

	leader = standby
	c.Start()
	handOver(leader.Terminate, 2*time.Second)
	assert.Zero(t, leader.ExitCode())
}

func TestAThawedLeaderDoesNothingThatItHadPlanned(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node := c.AddNode()
	node.AddPod("db")
	c.AddBudget("db", rig.MinAvailable(1))
	frozen, standby := c.StartLeader(rig.Linked), c.Start()
	interruption := node.Interrupt(api.Terms{Mode: api.Forced, Deadline: metav1.NewTime(time.Now().Add(24 * time.Second))})
	lastCall := time.Now().Add(8 * time.Second)
	c.Eventually("the leader waits for the pod's last call", node.WaitsFor(api.ForBudget))

	frozen.Freeze()
	c.Update(interruption, func() { interruption.Spec.End = api.Cancel })
	c.Eventually("the standby gives the node back", func() bool { return standby.Leads() && node.Released() })
	c.Sleep(time.Until(lastCall))
	var writes atomic.Int32
	frozen.API.Fail(func(r *http.Request) int {
		if r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases") && !strings.HasSuffix(r.URL.Path, "/events") {
			t.Logf("the thawed leader sent %s %s", r.Method, r.URL.Path)
			writes.Add(1)
		}
		return 0
	})
	frozen.Thaw()
	c.Eventually("the thawed leader steps down", frozen.Shows(0, "lifeboat_leader"))
	c.Never(time.Second, "the standby loses the lease", rig.Not(standby.Leads))
	assert.Zero(t, writes.Load())
	assert.Empty(t, node.Stops())
	assert.True(t, node.Released())

	frozen.API.Mend()
	standby.Terminate()
	c.Eventually("the thawed replica can lead again", frozen.Leads)
}

// podProcesses holds a replica for each of Lifeboat's pods, or nil once that pod has been told to stop.
type podProcesses map[string]*rig.Replica

func (p podProcesses) follow(c *rig.Cluster) {
	for _, stop := range c.Stops() {
		if process := p[stop.Pod]; process != nil {
			process.Terminate()
			p[stop.Pod] = nil
		}
	}
	for _, pod := range c.Pods("lifeboat") {
		if _, started := p[pod.Name]; !started && rig.Ready(&pod) {
			p[pod.Name] = c.Launch()
		}
	}
}

func TestLifeboatDrainsItsOwnNodesAndCompletesTheirHooks(t *testing.T) {
	t.Parallel()
	for _, count := range []int{1, 2} {
		t.Run(fmt.Sprint("replicas=", count), func(t *testing.T) {
			t.Parallel()
			const shutdown = time.Second
			c := rig.New(t)
			nodes := c.AddNodes(count)
			c.Fill(nodes, "web", 2, rig.Shutdown(shutdown))
			pod := rig.ChartPod(t)
			pod.Labels["app"] = "lifeboat"
			rig.Shutdown(shutdown)(pod)
			c.Deploy(&appsv1.Deployment{
				ObjectMeta: metav1.ObjectMeta{Name: "lifeboat", Namespace: rig.Namespace},
				Spec: appsv1.DeploymentSpec{
					Replicas: new(int32(count)), Selector: rig.Selector("lifeboat"),
					Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
				},
			})
			c.AddNodes(count)

			processes := podProcesses{}
			for _, node := range nodes {
				c.Queue.Send(fakeaws.ScaleIn(node.Instance).EventBridge())
			}
			for _, node := range nodes {
				c.Eventually(node.Name+" is empty and every pod has its process", func() bool {
					processes.follow(c)
					return node.Empty() && len(processes) == 2*count
				})
			}
			processes.follow(c)
			for _, node := range nodes {
				requireHookFollowsPods(t, c, node, shutdown)
				assert.Len(t, node.Stops(), 3)
			}
		})
	}
}
