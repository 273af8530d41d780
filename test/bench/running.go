package main

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

// startUp starts a replica while a Spot warning is already in the queue.
func startUp(t *trial, size int) {
	const podsEach = 10
	node := t.newLargeCluster(size, podsEach)
	t.Sleep(settle)
	t.spot(node)
	var ready float64
	took, _ := t.timeDrain(podsEach, func() {
		launched := time.Now()
		t.process = t.Start(rig.Env(runtimeEnv(t.T)...)).Process
		ready = time.Since(launched).Seconds()
	})
	t.record("ready", seconds, ready)
	t.record(lastSIGTERM+" of a waiting notice", seconds, took)
	t.recordMemory()
}

// commands times the operator's commands while a tenth of the nodes have a drain waiting.
func commands(t *trial, size int) {
	const podsEach = 10
	node := t.newLargeCluster(size-size/10, podsEach)
	waiting := t.addNodes(size/10, rig.NodeLabel(rackLabel, rack))
	t.Fill(waiting, app, podsEach, rig.DoNotEvict)
	t.start()
	sender := t.listen(ignore)
	t.Must(t.send(rig.Event{ID: "wait", NodeSelector: inRack}))
	t.Within(longWait, "they all wait", sender.heard(api.Waiting, len(waiting)))
	t.Sleep(settle)
	for _, command := range []string{"status", "plan NODE", "plan --all"} {
		var took []float64
		for range 3 {
			began := time.Now()
			result := t.Lifeboat(strings.Fields(strings.Replace(command, "NODE", node.Name, 1))...)
			took = append(took, time.Since(began).Seconds())
			// An exit code can be the answer, so only the lack of one is a failure.
			if result.Stdout == "" && result.Code != 0 {
				t.T.Fatalf("lifeboat %s: %s", command, result.Stderr)
			}
		}
		t.record("lifeboat "+command, seconds, median(took))
	}
}

// churn has nodes join, be drained and go, a batch at a time.
func churn(t *trial, size int) {
	t.newCluster()
	t.start()
	done := 0
	for _, percent := range []int{20, 40, 60, 80, 100} {
		for goal := (size*percent-1)/100 + 1; done < goal; {
			nodes := t.addFullNodes(min(100, goal-done), 2)
			done += len(nodes)
			t.spot(nodes...)
			t.awaitMetric("the batch is drained", done, "lifeboat_drain_seconds_count")
			t.Each(len(nodes), func(i int) error { return t.Kube.CoreV1().Nodes().Delete(t.Ctx, nodes[i].Name, metav1.DeleteOptions{}) })
		}
		t.awaitQuiet()
		metrics, after := t.replica.Metrics(), fmt.Sprintf("after %d%%: ", percent)
		t.record(after+"resident memory", mib, metrics.Sum("process_resident_memory_bytes")/(1<<20))
		t.record(after+"heap goal", mib, metrics.Sum("go_memstats_next_gc_bytes")/(1<<20))
		t.record(after+"goroutines", count, metrics.Sum("go_goroutines"))
		t.record(after+"metric series", count, float64(len(metrics)))
	}
	t.recordCost(size, "drain")
}

func (t *trial) awaitMetric(what string, atLeast int, name string) {
	t.Within(5*time.Minute, what, func() bool {
		t.Sleep(200 * time.Millisecond) // a scrape costs the replica memory and time
		return t.replica.Metric(name) >= float64(atLeast)
	})
}
