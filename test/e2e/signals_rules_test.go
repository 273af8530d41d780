package e2e

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/sources/conditions"
	"github.com/lifeboat/lifeboat/test/rig"
)

func signalDeadlock(node *rig.Node, status corev1.ConditionStatus) {
	node.SetCondition("KernelDeadlock", status, time.Now())
}

func signalEpisodeOpen(node *rig.Node) func() bool {
	return func() bool { return metav1.HasAnnotation(node.Get().ObjectMeta, conditions.Annotation) }
}

func TestAConditionDrainsOnceItHasHeldAndItsThirdEpisodeWaitsForAPerson(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node := c.AddNode()
	node.AddPod("job", rig.DoNotEvict)
	c.StartLeader(rig.Config("conditions: {rules: [{type: KernelDeadlock, for: 1s, clearFor: 1s, mode: forced}]}"))

	began := time.Now()
	signalDeadlock(node, corev1.ConditionTrue)
	c.Eventually("the protected pod is evicted", node.Stopped(1))
	assert.GreaterOrEqual(t, node.Stops()[0].At.Sub(began), time.Second)

	for range 2 {
		signalDeadlock(node, corev1.ConditionFalse)
		c.Eventually("the node is given back", node.Released)
		signalDeadlock(node, corev1.ConditionTrue)
		c.Eventually("the next episode is drained", node.In(api.Drained))
		c.Eventually("the episode is noted", signalEpisodeOpen(node))
	}
	signalDeadlock(node, corev1.ConditionFalse)
	c.Eventually("the third episode is over", rig.Not(signalEpisodeOpen(node)))
	c.Never(time.Second, "the node is given back a third time", node.Released)
	assert.Len(t, node.Interruptions(), 3)
	assert.True(t, node.Has(func(i api.Interruption) bool { return i.Spec.Until == api.UntilManual && i.Status.Phase == api.Drained })())
}

func TestAnEpisodeDrainsOnceAcrossLeadersAndEndsWithItsRule(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	tainted := func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "sick", Effect: corev1.TaintEffectNoSchedule}}
	}
	going, dismissed := c.AddNode(tainted), c.AddNode(rig.NodeLabel("sick", "yes"))
	config := rig.Config("conditions: {maxUnhealthy: 100%, rules: [{taint: sick, mode: forced}, {label: sick=yes, mode: cordon}]}")
	first := c.StartLeader(config)
	c.Eventually("the tainted node is drained", going.In(api.Drained))
	c.Eventually("the labelled node is cordoned", dismissed.Cordoned)
	c.Eventually("its episode is noted", signalEpisodeOpen(dismissed))

	c.Delete(dismissed.Interruption())
	c.Never(time.Second, "a node that still shows its signal is given back", dismissed.Released)
	first.Terminate()
	second := c.StartLeader(config)
	c.Never(time.Second, "the deleted Interruption returns", func() bool { return len(dismissed.Interruptions()) > 0 })
	assert.Len(t, going.Interruptions(), 1)
	dismissed.Update(func(n *corev1.Node) { delete(n.Labels, "sick") })
	c.Eventually("the node is given back once it is clear", dismissed.Released)

	second.Terminate()
	c.StartLeader()
	c.Eventually("the episode of a rule that is gone is cancelled", going.In(api.Cancelled))
	c.Eventually("its node is given back", going.Released)
	c.Eventually("its note is gone", rig.Not(signalEpisodeOpen(going)))
	assert.True(t, going.Tainted("sick")())
}

func TestTheBreakerHoldsSignalsBackAndNoOtherSource(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	nodes := c.AddNodes(5)
	for _, node := range nodes[:3] {
		signalDeadlock(node, corev1.ConditionTrue)
	}
	replica := c.StartLeader(rig.Config("conditions: {rules: [{type: KernelDeadlock, mode: forced}]}"))
	c.Eventually("the breaker is open", replica.Shows(1, "lifeboat_breaker_open"))
	c.Eventually("an Event says so", func() bool {
		events, err := c.Kube.CoreV1().Events("").List(c.Ctx, metav1.ListOptions{FieldSelector: "reason=BreakerOpen,type=Warning"})
		return err == nil && len(events.Items) == 1
	})
	c.NATS.Publish(rig.Event{ID: "chg-1", Node: nodes[4].Name, Mode: api.Forced})
	c.Eventually("another source drains", nodes[4].In(api.Drained))
	assert.Len(t, c.Interruptions(), 1)

	signalDeadlock(nodes[1], corev1.ConditionFalse)
	signalDeadlock(nodes[2], corev1.ConditionFalse)
	c.Eventually("the node that stays sick is drained", nodes[0].In(api.Drained))
	assert.Zero(t, replica.Metric("lifeboat_breaker_open"))
	assert.Len(t, c.Interruptions(), 2)
}

func TestNoNodesAnnotationHoldsUpAnothersCordon(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	nodes := c.AddNodes(40)
	leader := c.StartLeader(rig.Linked, rig.Config("conditions: {maxUnhealthy: 100%, rules: [{type: KernelDeadlock, mode: forced}]}"))
	answer := make(chan struct{})
	leader.API.Fail(func(r *http.Request) int {
		if r.Header.Get("Content-Type") == string(types.StrategicMergePatchType) {
			select {
			case <-answer:
			case <-c.Ctx.Done():
			}
		}
		return 0
	})
	cordons := c.WatchCordons()
	for _, node := range nodes {
		signalDeadlock(node, corev1.ConditionTrue)
	}
	c.Within(10*time.Second, "every node is cordoned before an annotation has timed out", cordons.Is(len(nodes)))
	close(answer)
	for _, node := range nodes {
		c.Eventually(node.Name+" has its episode noted", signalEpisodeOpen(node))
	}
}

func TestAStartLabelIsTheDeadlineAndFollowsThePlatform(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	startIn := func(d time.Duration) (time.Time, rig.NodeOption) {
		start := time.Now().Add(d).Truncate(time.Second)
		return start, rig.NodeLabel("cloud.google.com/scheduled-maintenance-time", strconv.FormatInt(start.Unix(), 10))
	}
	start, soon := startIn(time.Hour)
	_, nextWeek := startIn(7 * 24 * time.Hour)
	node, later := c.AddNode(soon), c.AddNode(nextWeek)
	node.AddPod("job", rig.DoNotEvict)
	c.StartLeader(rig.Config("conditions: {presets: [gke]}"))
	c.Eventually("the drain waits for the job", node.WaitsFor(api.ForProtection))
	assert.WithinDuration(t, start, node.Interruption().Spec.Deadline.Time, 0)

	_, imminent := startIn(5 * time.Minute)
	node.Update(imminent)
	c.Eventually("the nearer deadline forces the drain", node.Stopped(1))
	assert.Empty(t, later.Interruptions())
}
