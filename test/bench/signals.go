package main

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/test/rig"
)

const deadlock = "KernelDeadlock"

func deadlockRule(maxUnhealthy string, hold time.Duration) rig.ReplicaOption {
	return rig.Config(fmt.Sprintf(`conditions: {maxUnhealthy: "%s", rules: [{type: %s, status: "True", for: %s, mode: forced}]}`, maxUnhealthy, deadlock, hold))
}

func (t *trial) reportDeadlock(nodes []*rig.Node) {
	t.Each(len(nodes), func(i int) error { return nodes[i].Report(deadlock, corev1.ConditionTrue, time.Now()) })
}

// breaker is a detector gone wrong, which must drain nothing and cost little.
func breaker(t *trial, size int) {
	const hold = 10 * time.Second
	t.newCluster()
	nodes := t.addFullNodes(size, 2)
	t.start(deadlockRule("20%", hold))
	sent := time.Now()
	t.reportDeadlock(nodes)
	t.record("the conditions are written", seconds, time.Since(sent).Seconds())
	t.record("the breaker is seen open", seconds, t.timeUntil(sent, "the breaker opens", t.replica.Shows(1, "lifeboat_breaker_open")))
	t.Sleep(hold + settle)
	t.record("pods stopped", count, float64(len(t.Stops())))
	t.recordCost(size, "node")
}

func signalEverywhere(t *trial, size int) {
	const podsEach = 2
	t.newCluster()
	nodes := t.addFullNodes(size, podsEach)
	t.start(deadlockRule("100%", 0))
	took, _ := t.timeDrain(size*podsEach, func() { t.reportDeadlock(nodes) })
	t.record(lastSIGTERM, seconds, took)
	t.awaitQuiet()
	t.recordCost(size, "node")
}
