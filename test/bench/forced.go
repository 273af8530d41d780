package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

// samples is how many drains a short time is the median of.
const samples = 9

func oneNode(t *trial, pods int) {
	t.newCluster()
	nodes := t.addFullNodes(samples, pods)
	t.start()
	t.record(lastSIGTERM, seconds, t.timeOneByOne(nodes, pods))
}

// timeOneByOne returns the median time that a Spot warning takes for each of some nodes.
func (t *trial) timeOneByOne(nodes []*rig.Node, podsEach int) float64 {
	var took []float64
	for _, node := range nodes {
		took = append(took, t.timeSpot(podsEach, node))
		t.rest()
	}
	return median(took)
}

// rest lets a drain end. Its length varies, so as not to fall in step with a handler that polls.
func (t *trial) rest() {
	t.Within(longWait, "the queue is empty", t.Queue.Empty)
	t.Sleep(time.Second + rand.N(2*time.Second))
}

func storm(t *trial, size int) {
	const podsEach, shutdown = 20, 10 * time.Second
	t.newCluster()
	nodes := t.addFullNodes(size, podsEach, rig.Shutdown(shutdown))
	t.start()
	sent := time.Now()
	took, stopped := t.timeDrain(size*podsEach, func() { t.spot(nodes...) })
	t.record(lastSIGTERM, seconds, took)
	t.record("pods in time", count, float64(stopped))
	if took != tooLate && t.who != limit {
		t.Sleep(shutdown)
		if t.who == lifeboat {
			t.awaitMetric("every node is drained", size, "lifeboat_drain_seconds_count")
			t.record("every node Drained", seconds, time.Since(sent).Seconds())
		}
		t.awaitQuiet()
	}
	t.recordCost(stopped, "pod")
}

// awaitQuiet waits until the requests that follow a drain, such as its Events, have all been sent.
func (t *trial) awaitQuiet() {
	for before, now := -1, t.workRequests(); now != before; before, now = now, t.workRequests() {
		t.Sleep(settle)
	}
}

// workRequests counts all requests but the lease's.
func (t *trial) workRequests() int {
	return len(slices.DeleteFunc(t.Requests(), func(r rig.Request) bool { return r.Resource == "leases" }))
}

// underABudget cannot take less than a start-up for each replica but the first.
func underABudget(t *trial, replicas int) {
	t.newCluster()
	node := t.addNodes(1)
	t.AddDeployment(app, replicas, rig.Startup(time.Second))
	t.AddBudget(app, rig.MinAvailable(replicas-1))
	t.addNodes(1)
	t.start()
	send := func() { t.spot(node...) }
	if t.who == limit {
		send = func() { t.drainBare(node, inTurn) }
	}
	took, _ := t.timeDrain(replicas, send)
	t.record(lastSIGTERM, seconds, took)
	t.record("pods deleted against the budget", count, float64(len(slices.DeleteFunc(t.Stops(), func(s rig.Stop) bool { return s.Evicted }))))
}

func amongMany(podsEach int) func(*trial, int) {
	return func(t *trial, size int) {
		node := t.newLargeCluster(size, podsEach)
		t.start()
		if t.who != limit {
			t.recordIdle()
		}
		t.record(lastSIGTERM, seconds, t.timeSpot(podsEach, node))
		t.recordMemory()
	}
}

func (t *trial) recordIdle() {
	const period = 20 * time.Second
	t.Sleep(period)
	work := t.workRequests()
	t.record("idle for 20s: requests for the lease", count, float64(len(t.Requests())-work))
	t.record("idle for 20s: other requests", count, float64(work))
}

// movedTwice loses half of an evenly filled cluster, and counts the replacements that land on that half.
func movedTwice(t *trial, size int) {
	const podsEach = 10
	t.newCluster()
	doomed, replicas := t.addNodes(2 * size)[:size], 2*size*podsEach
	t.AddDeployment(app, replicas)
	first, doomedNames := sets.New[string](), sets.New[string]()
	for _, node := range doomed {
		doomedNames.Insert(node.Name)
		for _, pod := range node.Pods() {
			first.Insert(pod.Name)
		}
	}
	t.start()
	sent := time.Now()
	t.record(lastSIGTERM, seconds, t.timeSpot(first.Len(), doomed...))
	t.record("every replica Ready again", seconds, t.timeUntil(sent, "every replica is Ready", t.HasReady(app, replicas)))
	t.awaitQuiet()

	landed := sets.New[string]()
	for _, stop := range t.Stops() {
		landed.Insert(stop.Pod)
	}
	for _, pod := range t.Pods(app) {
		if doomedNames.Has(pod.Spec.NodeName) {
			landed.Insert(pod.Name)
		}
	}
	t.record("pods moved twice", count, float64(landed.Difference(first).Len()))
}

// manyBudgets has apps of two pods, of which one may go.
func manyBudgets(t *trial, size int) {
	const podsEach = 20
	t.newCluster()
	doomed, safe := t.addNodes((size-1)/podsEach+1), t.addNodes((size-1)/podsEach+1)
	t.Each(2*size, func(i int) error {
		pod := rig.NewPod(fmt.Sprint(app, "-", i/2))
		pod.Name, pod.Spec.NodeName = fmt.Sprint(app, "-", i), [][]*rig.Node{doomed, safe}[i%2][i/2/podsEach].Name
		return t.Client.Create(t.Ctx, pod)
	})
	t.Each(size, func(i int) error {
		return t.Client.Create(t.Ctx, rig.NewBudget(fmt.Sprint(app, "-", i), rig.MinAvailable(1)))
	})
	t.StartControllers()
	t.Within(longWait, "every budget allows an eviction", func() bool {
		budgets, err := t.Kube.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).List(t.Ctx, metav1.ListOptions{})
		t.Must(err)
		return !slices.ContainsFunc(budgets.Items, func(b policyv1.PodDisruptionBudget) bool { return b.Status.DisruptionsAllowed == 0 })
	})
	t.start()
	t.record(lastSIGTERM, seconds, t.timeSpot(size, doomed...))
	t.awaitQuiet()
	t.recordCost(size, "pod")
}

func foreignStateChange(instance string) string {
	return fakeaws.StateChange(instance, "terminated", time.Now())
}

// foreignSpot costs more, since it is stored in case its node joins.
func foreignSpot(instance string) string { return fakeaws.Spot(instance, fakeaws.SpotNotice) }

func behind(message func(instance string) string) func(*trial, int) {
	return func(t *trial, size int) {
		const pods = 30
		t.newCluster()
		node := t.addFullNodes(1, pods)[0]
		messages := make([]string, size)
		t.start()
		if t.who != limit {
			for i := range messages {
				messages[i] = message(fmt.Sprintf("i-f%016x", i))
			}
			t.Queue.Send(messages...)
		}
		t.record(lastSIGTERM, seconds, t.timeSpot(pods, node))
		t.recordCost(size, "message")
	}
}

// bySource loses groups of nodes, by turns through SQS and NATS, with a message for each node.
func bySource(t *trial, size int) {
	const podsEach, turns = 20, 3
	t.newCluster()
	nodes := t.addFullNodes(2*turns*size, podsEach)
	t.start()
	var bySQS, byNATS []float64
	for pair := range slices.Chunk(nodes, 2*size) {
		bySQS = append(bySQS, t.timeSpot(size*podsEach, pair[:size]...))
		t.awaitQuiet()
		took, _ := t.timeDrain(size*podsEach, func() {
			for _, node := range pair[size:] {
				t.Must(t.send(rig.Event{ID: node.Name, Node: node.Name, Mode: api.Forced, Deadline: time.Now().Add(fakeaws.SpotNotice)}))
			}
		})
		byNATS = append(byNATS, took)
		t.awaitQuiet()
	}
	t.record(lastSIGTERM+", by SQS", seconds, median(bySQS))
	t.record(lastSIGTERM+", by NATS", seconds, median(byNATS))
}
