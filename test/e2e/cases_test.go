package e2e

import (
	"path"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

// aWhile is long enough for Lifeboat to do what a test says that it must not.
const aWhile = 1500 * time.Millisecond

// noNodeBudget keeps the cases of one cluster from waiting for each other.
var noNodeBudget = rig.Config("voluntary: {maxUnavailable: 100%}")

// sideBySide runs cases at once in one cluster, each as a subtest of its function's name.
func sideBySide(t *testing.T, c *rig.Cluster, cases ...func(*testing.T, *rig.Cluster)) {
	c.StartControllers()
	var running sync.WaitGroup
	for _, run := range cases {
		name := path.Ext(runtime.FuncForPC(reflect.ValueOf(run).Pointer()).Name())[1:]
		running.Go(func() { t.Run(name, func(t *testing.T) { run(t, c.For(t)) }) })
	}
	running.Wait()
}

// crashLeader kills the leader and deletes its lease, which spares the next one the wait for that to lapse.
func crashLeader(c *rig.Cluster, leader *rig.Replica) {
	c.T.Helper()
	leader.Kill()
	c.Delete(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: rig.Namespace, Name: "lifeboat"}})
}

// ofPool and onPool keep a case's pods on its own nodes.
func ofPool(name string) rig.NodeOption { return rig.NodeLabel("pool", name) }

func onPool(name string) rig.PodOption {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"pool": name} }
}

// fromNow is in whole seconds, as an object stores it.
func fromNow(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(d)).Rfc3339Copy() }

// addHeldPod puts a pod on a node under a budget that has no room, until free makes the pod's twin Ready.
func addHeldPod(c *rig.Cluster, node *rig.Node, app string, options ...rig.PodOption) (pod *corev1.Pod, free func()) {
	c.T.Helper()
	twin := c.AddNode().AddPod(app+"-twin", rig.Label("app", app), rig.NeverReady)
	pod = node.AddPod(app, options...)
	c.AddBudget(app, rig.MinAvailable(1))
	return pod, func() { c.SetReady(twin, true) }
}

// addDaemon runs a DaemonSet's pod on a node.
func addDaemon(c *rig.Cluster, node *rig.Node, app string, options ...rig.PodOption) {
	c.T.Helper()
	template := rig.Template(app, options...)
	template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node.Name}
	c.Create(&appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: template.Namespace},
		Spec:       appsv1.DaemonSetSpec{Selector: rig.Selector(app), Template: template},
	})
	c.Eventually(app+" runs", c.HasReady(app, 1))
}

// awaitStatus waits until an Interruption is in a phase and waits for a cause, and returns its message.
func awaitStatus(c *rig.Cluster, i *api.Interruption, phase api.Phase, cause api.Cause) string {
	c.T.Helper()
	c.Eventually(i.Name+" is "+string(phase)+" and waits for "+string(cause), func() bool {
		return c.Get(i) && i.Status.Phase == phase && i.Status.WaitingFor == cause
	})
	return i.Status.Message
}

func awaitDrained(c *rig.Cluster, i *api.Interruption) string {
	c.T.Helper()
	return awaitStatus(c, i, api.Drained, api.ForEnd)
}

// endWith ends an Interruption, and returns its last message.
func endWith(c *rig.Cluster, i *api.Interruption, end api.End) string {
	c.T.Helper()
	c.Update(i, func() { i.Spec.End = end })
	c.Eventually(i.Name+" is finished", func() bool { return c.Get(i) && i.Status.Phase.Finished() })
	return i.Status.Message
}

// awaitStop waits until a pod of an app is told to stop on a node.
func awaitStop(c *rig.Cluster, node *rig.Node, app string) rig.Stop {
	c.T.Helper()
	ofApp := func(stop rig.Stop) bool { return stop.App == app }
	c.Eventually(app+" is told to stop", func() bool { return slices.ContainsFunc(node.Stops(), ofApp) })
	stops := node.Stops()
	return stops[slices.IndexFunc(stops, ofApp)]
}

// awaitUnmarked waits until nothing of Lifeboat's is left on a node, be it cordoned or not.
func awaitUnmarked(c *rig.Cluster, node *rig.Node) {
	c.T.Helper()
	c.Eventually(node.Name+" has no record", func() bool { return node.Get().Annotations["lifeboat.sh/marks"] == "" })
	assert.Empty(c.T, ourTaint(node))
}

// ourTaint returns the effect of Lifeboat's taint on a node.
func ourTaint(node *rig.Node) (effect corev1.TaintEffect) {
	for _, taint := range node.Get().Spec.Taints {
		if taint.Key == "lifeboat.sh/interrupted" {
			effect += taint.Effect
		}
	}
	return effect
}

// awaitPodEvent waits for Lifeboat's one Event about a pod.
func awaitPodEvent(c *rig.Cluster, pod string) corev1.Event {
	c.T.Helper()
	var events []corev1.Event
	c.Eventually(pod+" has an Event", func() bool {
		events = slices.DeleteFunc(c.Events(pod), func(e corev1.Event) bool { return e.Source.Component != "lifeboat" })
		return len(events) > 0
	})
	require.Len(c.T, events, 1)
	return events[0]
}

// assertStoppedAt allows nothing early, and a busy machine some time.
func assertStoppedAt(t *testing.T, due time.Time, stop rig.Stop) {
	t.Helper()
	assert.WithinRange(t, stop.At, due, due.Add(10*time.Second), stop.Pod)
}

// assertAtLastCall holds a stop to the manual's formula, for a pod with so long a grace period.
func assertAtLastCall(t *testing.T, c *rig.Cluster, i *api.Interruption, grace time.Duration, stop rig.Stop) {
	t.Helper()
	c.Eventually(i.Name+" is forced", func() bool { return c.Get(i) && !i.Status.ForcedAt.IsZero() })
	deadline := i.Spec.Deadline.Time
	assertStoppedAt(t, deadline.Add(-5*time.Second-min(grace, deadline.Sub(i.Status.ForcedAt.Time)/2)), stop)
	assert.True(t, stop.At.Before(deadline), "%s has its SIGTERM before the machine goes", stop.Pod)
}
