package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

func (s *served) assertSurges() {
	s.c.T.Helper()
	i := s.midSurge(api.Voluntary)
	s.ready(1)
	awaitDrained(s.c, i)
	s.assertWhole(1)
}

// assertIsOnlyEvicted checks that there never was a second pod.
func (s *served) assertIsOnlyEvicted(mode api.Mode) {
	s.c.T.Helper()
	s.addNode()
	s.home.Interrupt(api.Terms{Mode: mode})
	assert.True(s.c.T, awaitStop(s.c, s.home, s.Name).Evicted)
	s.c.Eventually("nothing serves", s.endpoints.Is(0))
	s.ready(1)
	s.home.PowerOn()
	s.assertWhole(0)
	assert.Equal(s.c.T, 1, s.pods.Most(), s.Name)
}

func isAskedForByANamespaceAndRefusedByAPod(_ *testing.T, c *rig.Cluster) {
	c.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Annotations: map[string]string{"lifeboat.sh/surge": "true"}}})
	silent := func(p *corev1.Pod) { delete(p.Annotations, "lifeboat.sh/surge") }
	serve(c, surging("cart", 1, rig.InNamespace("shop"), silent)).assertSurges()
	serve(c, surging("opts-out", 1, rig.InNamespace("shop"), rig.Annotation("lifeboat.sh/surge", "false"))).assertIsOnlyEvicted(api.Voluntary)
	serve(c, surging("never-asked", 1, silent)).assertIsOnlyEvicted(api.Voluntary)
}

func leavesARecreateDeploymentToEviction(_ *testing.T, c *rig.Cluster) {
	recreate := surging("recreate", 1)
	recreate.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	serve(c, recreate).assertIsOnlyEvicted(api.Voluntary)
}

func appliesOnlyWhereVolumesCanBeShared(_ *testing.T, c *rig.Cluster) {
	serve(c, surging("once", 1, addVolume(c, "once", corev1.ReadWriteOnce, ""))).assertIsOnlyEvicted(api.Voluntary)
	serve(c, surging("shared", 1, addVolume(c, "shared", corev1.ReadWriteMany, ""))).assertSurges()
}

func doesNotApplyOnANodeThatIsNotReady(_ *testing.T, c *rig.Cluster) {
	s := serve(c, surging("dead", 1))
	s.home.PowerOff()
	s.assertIsOnlyEvicted(api.Forced)
}
