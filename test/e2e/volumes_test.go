package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

const csiDriver = "disks.rig.test"

func TestDrainedIsSafeToActOn(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.AddNode()
	c.StartLeader(noNodeBudget)
	sideBySide(t, c,
		waitsForTheVolumesOfMovedPodsOnly,
		waitsForAVolumeForTwoMinutesAtMost,
		leavesLoadBalancersOnceEveryPodIsToldToStop,
		leavesSomeoneElsesLoadBalancerLabel,
	)
}

// requirePool is a node affinity for a pool.
func requirePool(pool string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "pool", Operator: corev1.NodeSelectorOpIn, Values: []string{pool}}},
	}}}
}

// addVolume makes a bound claim, and returns the option that mounts it. With a pool, only that can reach it.
func addVolume(c *rig.Cluster, name string, mode corev1.PersistentVolumeAccessMode, pool string) rig.PodOption {
	c.T.Helper()
	modes, size := []corev1.PersistentVolumeAccessMode{mode}, corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv-" + name}, Spec: corev1.PersistentVolumeSpec{
		AccessModes: modes, Capacity: size,
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: csiDriver, VolumeHandle: name}},
	}}
	if pool != "" {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: requirePool(pool)}
	}
	c.Create(volume)
	c.Create(&corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, VolumeName: volume.Name, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	})
	return func(p *corev1.Pod) {
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{
			Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}},
		})
	}
}

// attachVolume does a CSI driver's part for a new volume.
func attachVolume(c *rig.Cluster, node *rig.Node, name string) (mount rig.PodOption, detach func()) {
	c.T.Helper()
	attachment := &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.VolumeAttachmentSpec{
		Attacher: csiDriver, NodeName: node.Name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("pv-" + name)},
	}}
	c.Create(attachment)
	return addVolume(c, name, corev1.ReadWriteOnce, ""), func() { c.Delete(attachment) }
}

func waitsForTheVolumesOfMovedPodsOnly(t *testing.T, c *rig.Cluster) {
	for _, mode := range []api.Mode{api.Voluntary, api.Forced} {
		node, db, logs := c.AddNode(), "db-"+string(mode), "logs-"+string(mode)
		mount, detach := attachVolume(c, node, db)
		node.AddPod(db, mount)
		mount, _ = attachVolume(c, node, logs)
		addDaemon(c, node, logs, mount)
		attachVolume(c, c.AddNode(), "elsewhere-"+string(mode))

		i := node.Interrupt(api.Terms{Mode: mode})
		c.Eventually("the status names the one volume", func() bool {
			return c.Get(i) && i.Status.Message == "Waiting for volumes to detach: pv-"+db
		})
		assert.Zero(t, i.Status.Entered(api.Drained))
		detach()
		assert.NotContains(t, awaitDrained(c, i), "pv-")
	}
}

func waitsForAVolumeForTwoMinutesAtMost(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	mount, _ := attachVolume(c, node, "wedged")
	node.AddPod("wedged", mount)
	i := node.Interrupt(api.Terms{})
	awaitStatus(c, i, api.Draining, api.ForVolumes)
	due := fromNow(3 * time.Second).Time
	c.Backdate(i, i.Status.PodsGoneAt.Add(2*time.Minute).Sub(due))
	assert.Contains(t, awaitDrained(c, i), "still attached: pv-wedged")
	assert.False(t, i.Status.Entered(api.Drained).Before(due))
}

func leavesLoadBalancersOnceEveryPodIsToldToStop(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	excluded := func() bool { return metav1.HasLabel(node.Get().ObjectMeta, corev1.LabelNodeExcludeBalancers) }
	node.AddPod("quick")
	_, free := addHeldPod(c, node, "ingress", rig.Grace(time.Hour), rig.Shutdown(time.Hour))
	i := node.Interrupt(api.Terms{})
	awaitStatus(c, i, api.Draining, api.ForBudget)
	c.Never(aWhile, "a pod that still serves is cut off", excluded)

	free()
	c.Eventually("the node leaves its load balancers", excluded)
	assert.False(t, node.Empty(), "that does not wait for the pod to exit")
	endWith(c, i, api.Cancel)
	c.Eventually("the label comes off with the cordon", node.Released)
}

func leavesSomeoneElsesLoadBalancerLabel(t *testing.T, c *rig.Cluster) {
	node := c.AddNode(rig.NodeLabel(corev1.LabelNodeExcludeBalancers, "theirs"))
	node.AddPod("batch")
	i := node.Interrupt(api.Terms{})
	awaitDrained(c, i)
	endWith(c, i, api.Complete)
	awaitUnmarked(c, node)
	assert.False(t, node.Cordoned())
	assert.Equal(t, "theirs", node.Get().Labels[corev1.LabelNodeExcludeBalancers])
}
