package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

func TestALeaderOutlivesTheLossOfItsLease(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node := c.AddNode()
	node.AddPod("web")
	replica := c.StartLeader()

	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: rig.Namespace, Name: "lifeboat"}}
	holdFor := func(seconds int32) {
		c.Update(lease, func() {
			lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds, lease.Spec.RenewTime = new("other"), &seconds, new(metav1.NowMicro())
		})
	}
	holdFor(3600)
	c.Eventually("the replica steps down", replica.Shows(0, "lifeboat_leader"))
	c.Queue.Send(fakeaws.Spot(node.Instance, fakeaws.SpotNotice))
	c.Never(time.Second, "it acts without the lease", node.Cordoned)
	assert.True(t, replica.Ready())

	holdFor(1)
	c.Eventually("it leads and drains again", node.Stopped(1))
}

func TestAfterAnOutageOfTheAPIServerTheEarliestDeadlinesComeFirst(t *testing.T) {
	t.Parallel()
	const third = 15
	c := rig.New(t)
	nodes := c.AddNodes(3 * third)
	queued, published := c.AddNode(), c.AddNode()
	c.Fill(append(nodes, queued, published), "web", 6)
	replica := c.StartLeader(rig.Linked)
	c.Eventually("the leader has made the stream", func() bool {
		_, err := c.NATS.JetStream.StreamNameBySubject(c.Ctx, rig.EventSubject)
		return err == nil
	})

	replica.API.Cut()
	c.Queue.Send(fakeaws.Spot(queued.Instance, fakeaws.SpotNotice))
	c.NATS.Publish(rig.Event{ID: "chg-1", Node: published.Name, Mode: api.Forced})
	for i, node := range nodes { // the later it comes, the sooner it is due
		node.Interrupt(api.Terms{Mode: api.Forced, Deadline: metav1.NewTime(time.Now().Add(time.Hour - time.Duration(i)*time.Minute))})
	}
	c.Eventually("the outage shows", replica.Shows(0, "lifeboat_watch_up", "resource=nodes"))
	c.Eventually("the lease is lost", replica.Shows(0, "lifeboat_leader"))
	assert.Equal(t, 1, c.Queue.Len(), "a message that is not stored is not deleted")

	replica.API.Slow(20 * time.Millisecond)
	c.Eventually("every pod is told to stop", c.Stopped(6*(len(nodes)+2)))
	c.Eventually("the message is deleted", c.Queue.Empty)
	median := func(nodes []*rig.Node) time.Time {
		var times []time.Time
		for _, node := range nodes {
			for _, stop := range node.Stops() {
				times = append(times, stop.At)
			}
		}
		slices.SortFunc(times, time.Time.Compare)
		return times[len(times)/2]
	}
	assert.Less(t, median(nodes[2*third:]), median(nodes[:third]))
	assert.InDelta(t, 1, replica.Metric("lifeboat_watch_up", "resource=nodes"), 0)
}

func TestAReplicaStartsInAnOutageAndOneDeadSourceStopsNoOther(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	nodes := c.AddNodes(3)
	c.Fill(nodes, "web", 1, rig.Shutdown(time.Second))
	c.AWS.SetFaults(fakeaws.Faults{Down: true})
	c.Queue.Send(fakeaws.ScaleIn(nodes[1].Instance).EventBridge())
	replica := c.Launch(rig.Damaged(func(r *rig.Replica) {
		r.API.Cut()
		r.NATS.Cut()
	}))
	c.Eventually("the outage is logged", replica.Logged("the watch on nodes is failing"))
	c.Never(time.Second, "it looks ready, or exits", func() bool { return replica.Ready() || replica.Exited() })

	replica.API.Mend()
	c.Eventually("it is ready with both sources down", replica.Ready)
	assert.Zero(t, replica.Metric("lifeboat_source_up", "source=sqs")+replica.Metric("lifeboat_source_up", "source=nats"))
	replica.NATS.Mend()
	c.NATS.Publish(rig.Event{ID: "chg-1", Node: nodes[0].Name, Mode: api.Forced})
	c.Eventually("NATS drains without SQS", c.NATS.Reported("chg-1", nodes[0], api.Drained))

	replica.NATS.Stall()
	c.AWS.SetFaults(fakeaws.Faults{})
	c.Eventually("SQS drains without NATS", nodes[1].Stopped(1))
	c.AWS.SetFaults(fakeaws.Faults{Down: true})
	c.Eventually("the drain goes on without either", nodes[1].In(api.Drained))
	c.Eventually("the second outage shows", replica.Shows(0, "lifeboat_source_up", "source=sqs"))

	c.Queue.Send(fakeaws.Spot(nodes[2].Instance, fakeaws.SpotNotice))
	c.AWS.SetFaults(fakeaws.Faults{})
	requireHookFollowsPods(t, c, nodes[1], time.Second)
	c.Eventually("the queue is read again", nodes[2].Stopped(1))
	c.Eventually("the source is up", replica.Shows(1, "lifeboat_source_up", "source=sqs"))
}

// requireOneComplaint waits for a warning or an error with all the words, and checks that no other repeats it.
func requireOneComplaint(c *rig.Cluster, replica *rig.Replica, words ...string) {
	c.T.Helper()
	complaints := func() (count int) {
		for line := range strings.Lines(replica.Log()) {
			if !strings.Contains(line, `"level":"INFO"`) && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) }) {
				count++
			}
		}
		return count
	}
	c.Eventually("the log says "+strings.Join(words, " and "), func() bool { return complaints() > 0 })
	c.Never(2500*time.Millisecond, "it says so again, or exits", func() bool { return complaints() > 1 || replica.Exited() })
}

func TestAMissingCRDIsNamedOnceAndAwaited(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Fresh)
	c.Kubectl("delete", "crd", "interruptions.lifeboat.sh")
	node := c.AddNode()
	node.AddPod("web")
	c.Queue.Send(fakeaws.Spot(node.Instance, fakeaws.SpotNotice))
	replica := c.Launch()
	requireOneComplaint(c, replica, "interruptions", "CustomResourceDefinition is missing")
	assert.Contains(t, replica.Metrics(), `lifeboat_watch_up{resource="interruptions"}`)
	assert.Zero(t, replica.Metric("lifeboat_watch_up", "resource=interruptions"))
	assert.False(t, replica.Ready())

	c.ApplyChart()
	c.Eventually("the notice was not lost", node.Stopped(1))
}

func TestAMissingRightIsNamedOnceAndAwaited(t *testing.T) {
	t.Parallel()
	for _, resource := range []string{"nodes", "pods", "pods/eviction"} {
		t.Run(resource, func(t *testing.T) {
			t.Parallel()
			c := rig.New(t)
			role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "lifeboat"}}
			var granted []rbacv1.PolicyRule
			c.Update(role, func() {
				granted = slices.Clone(role.Rules)
				role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, resource) })
			})
			node := c.AddNode()
			node.AddPod("web")
			c.Queue.Send(fakeaws.Spot(node.Instance, fakeaws.SpotNotice))
			replica := c.Launch()
			requireOneComplaint(c, replica, resource, "forbidden")
			if metrics := replica.Metrics(); resource == "pods/eviction" {
				assert.Positive(t, metrics.Sum("lifeboat_requests_forbidden_total"))
			} else {
				assert.Subset(t, metrics, rig.Metrics{`lifeboat_watch_up{resource="` + resource + `"}`: 0})
			}

			c.Update(role, func() { role.Rules = granted })
			c.Eventually("the notice was not lost", node.Stopped(1))
		})
	}
}

func TestEachForbiddenWriteIsCountedOnce(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node := c.AddNode()
	replica := c.StartLeader()
	c.NATS.Publish(rig.Event{ID: "chg-1", Node: node.Name})
	c.Eventually("the node is drained", node.In(api.Drained))

	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "lifeboat"}}
	var granted []rbacv1.PolicyRule
	c.Update(role, func() {
		granted = role.DeepCopy().Rules
		for i, rule := range role.Rules {
			if slices.Contains(rule.Resources, api.Resource) {
				role.Rules[i].Verbs = slices.DeleteFunc(rule.Verbs, func(verb string) bool { return verb == "update" })
			}
		}
	})
	c.Eventually("an update is forbidden", func() bool {
		c.NATS.Publish(rig.Event{ID: "chg-1", Node: node.Name})
		return replica.Metric("lifeboat_requests_forbidden_total") > 0
	})
	c.Update(role, func() { role.Rules = granted })
	c.Eventually("the count is the server's", func() bool {
		forbidden := slices.DeleteFunc(c.Requests(), func(r rig.Request) bool { return r.Code != http.StatusForbidden })
		return replica.Shows(float64(len(forbidden)), "lifeboat_requests_forbidden_total")()
	})
}

func TestAWrongQueueURLIsNamedOnceAndNeverLooksHealthy(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node := c.AddNode()
	node.AddPod("web")
	replica := c.StartLeader(rig.Flags("--sqs-queue-url", c.Queue.URL+"-misspelt", "--sqs-queue-url", c.Queue.URL))
	c.Queue.Send(fakeaws.Spot(node.Instance, fakeaws.SpotNotice))
	c.Eventually("the other queue is read", node.Stopped(1))
	requireOneComplaint(c, replica, "interruptions-misspelt", "does not exist")
	assert.Contains(t, replica.Metrics(), `lifeboat_source_up{source="sqs"}`)
	assert.Zero(t, replica.Metric("lifeboat_source_up", "source=sqs"))
}
