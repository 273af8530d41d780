package drain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	t0         = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)
	everything = Want{Stage: Forced, OffLoadBalancers: true, OutOfService: true}
)

func ownedBy(manager string) []metav1.ManagedFieldsEntry {
	return []metav1.ManagedFieldsEntry{{Manager: manager, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:unschedulable":{}}}`)}}
}

func TestAReleaseTakesAwayAllThatWasOurs(t *testing.T) {
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}}}
	marked := Marked(Marked(node, Want{Stage: Avoided}, t0), everything, t0)
	assert.True(t, marked.Spec.Unschedulable)
	assert.Len(t, marked.Spec.Taints, 3)
	assert.Contains(t, marked.Labels, corev1.LabelNodeExcludeBalancers)
	assert.True(t, SameMarks(marked, Marked(marked, everything, t0.Add(time.Hour))), "marking again changes nothing")
	assert.True(t, SameMarks(node, Marked(marked, Want{}, t0)))
}

func TestAReleaseLeavesWhatWasThereBefore(t *testing.T) {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelNodeExcludeBalancers: "theirs"}},
		Spec:       corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{{Key: corev1.TaintNodeOutOfService, Effect: corev1.TaintEffectNoExecute}}},
	}
	assert.True(t, SameMarks(node, Marked(Marked(node, everything, t0), Want{}, t0)))
}

func TestWhichCordonsStay(t *testing.T) {
	taint := func(key string) func(*corev1.Node) {
		return func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key}) }
	}
	for name, c := range map[string]struct {
		since func(*corev1.Node)
		stays bool
	}{
		"still ours":         {func(n *corev1.Node) { n.ManagedFields = ownedBy("lifeboat") }, false},
		"cordoned anew":      {func(n *corev1.Node) { n.ManagedFields = ownedBy("kubectl") }, true},
		"kept":               {func(n *corev1.Node) { n.Annotations[KeepCordoned] = "" }, true},
		"not kept":           {func(n *corev1.Node) { n.Annotations[KeepCordoned] = "False" }, false},
		"Karpenter":          {taint("karpenter.sh/disrupted"), true},
		"cluster-autoscaler": {taint("ToBeDeletedByClusterAutoscaler"), true},
		"kured":              {func(n *corev1.Node) { n.Annotations["weave.works/kured-reboot-in-progress"] = "now" }, true},
		"a damaged record":   {func(n *corev1.Node) { n.Annotations[MarksAnnotation] = "{" }, true},
		"a lost record":      {func(n *corev1.Node) { delete(n.Annotations, MarksAnnotation) }, true},
	} {
		node := Marked(&corev1.Node{}, Want{Stage: Voluntary}, t0)
		c.since(node)
		released := Marked(SlimNode(node), Want{}, t0)
		assert.Equal(t, c.stays, released.Spec.Unschedulable, name)
		assert.Equal(t, Marks{}, MarksOf(released), name)
	}
}

// Every later release has to read the records that this one leaves on nodes.
func TestTheRecordsFormatIsStable(t *testing.T) {
	assert.JSONEq(t, `{"stage":"forced","since":"2027-03-01T12:00:00Z","cordon":true,"offLoadBalancers":true,"outOfService":true}`,
		Marked(&corev1.Node{}, everything, t0).Annotations[MarksAnnotation])
}
