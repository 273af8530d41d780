// Package rig is a throwaway cluster on loopback, for the tests, the demo and the benchmark.
//
// etcd, kube-apiserver, kube-controller-manager, kube-scheduler and NATS are the real ones. The kubelets are
// simulated, and AWS is a stand-in. Lifeboat runs as the real binary, with only the chart's rights.
//
//	func TestForcedEventEmptiesANode(t *testing.T) {
//		t.Parallel()
//		c := rig.New(t)
//		node := c.AddNode()
//		node.AddPods("web", 3, rig.DoNotEvict)
//		c.Start(rig.Config("voluntary: {maxUnavailable: 1}"))
//		c.NATS.Publish(rig.Event{ID: "chg-1", Node: node.Name, Mode: api.Forced})
//		c.Eventually("the node is drained", node.In(api.Drained))
//		assert.Len(t, node.Stops(), 3)
//	}
//
// A control plane costs seconds of CPU to start, so tests borrow one from a pool, and it is put back as it
// was when they end. Everything else is the test's own. A method that fails ends the test, so call methods
// from the test's goroutine.
//
// The binary is $LIFEBOAT, or is built once. Tools come from .tools/bin, which make fills, and then from PATH.
package rig
