package e2e

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

func TestASurgeLeavesNoStrayPod(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.StartLeader(noNodeBudget)
	sideBySide(t, c, afterARollout, afterAScaleDown, afterAScaleToZero, afterTheDeploymentIsDeleted, afterACancel, afterAnUncordon)
}

func afterARollout(t *testing.T, c *rig.Cluster) {
	const image = "images.test/rolled:2"
	s := serve(c, surging("rolled", 1))
	c.AddBudget(s.Name, rig.MinAvailable(1))
	i := s.midSurge(api.Voluntary)
	c.Update(s.Deployment, func() { s.Spec.Template.Spec.Containers[0].Image = image })
	for _, pod := range s.starting(2) {
		if pod.Spec.Containers[0].Image == image {
			c.SetReady(&pod, true)
		}
	}
	awaitDrained(c, i)
	s.assertWhole(1)
	assert.Equal(t, image, c.Pods(s.Name)[0].Spec.Containers[0].Image)
}

func afterAScaleDown(_ *testing.T, c *rig.Cluster) {
	s := serve(c, surging("shrunk", 3))
	c.AddBudget(s.Name, rig.MaxUnavailable(0))
	i := s.midSurge(api.Voluntary)
	first := s.starting(1)[0]
	c.Update(s.Deployment, func() { s.Spec.Replicas = new(int32(1)) })
	c.Eventually("the ReplicaSet removes the first replacement", func() bool { return !c.Get(&first) })
	s.ready(1)
	awaitDrained(c, i)
	s.assertWhole(1)
}

func afterAScaleToZero(_ *testing.T, c *rig.Cluster) {
	s := serve(c, withMaxSurge(1, surging("emptied", 1)))
	c.AddBudget(s.Name, rig.MinAvailable(1))
	i := s.midSurge(api.Voluntary)
	c.Update(s.Deployment, func() { s.Spec.Replicas = new(int32(0)) })
	awaitDrained(c, i)
	s.assertWhole(0)
}

func afterTheDeploymentIsDeleted(_ *testing.T, c *rig.Cluster) {
	s := serve(c, surging("deleted", 1))
	c.AddBudget(s.Name, rig.MinAvailable(1))
	i := s.midSurge(api.Voluntary)
	c.Delete(s.Deployment)
	awaitDrained(c, i)
	c.Eventually("no pod is left", func() bool { return len(c.Pods(s.Name)) == 0 })
}

// assertTakenBack checks that the pod which served all along is the one that stays.
func (s *served) assertTakenBack() {
	s.c.T.Helper()
	s.assertWhole(1)
	awaitUnmarked(s.c, s.home)
	assert.True(s.c.T, s.home.Released())
	assert.Empty(s.c.T, s.home.Stops())
}

func afterACancel(_ *testing.T, c *rig.Cluster) {
	s := serve(c, surging("cancelled", 1))
	c.Delete(s.midSurge(api.Forced))
	s.assertTakenBack()
}

func afterAnUncordon(_ *testing.T, c *rig.Cluster) {
	s := serve(c, surging("uncordoned", 1))
	s.midSurge(api.Voluntary)
	s.home.Uncordon()
	s.assertTakenBack()
}

// One crash finds each of these Deployments at another step.
func TestASurgeSurvivesACrashAtEachStep(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	add := func(app string) *served { return serve(c, surging(app, 1, rig.Shutdown(time.Second))) }
	cordoned, surged, readyUnseen, evicting, evicted := add("cordoned"), add("surged"), add("ready-unseen"), add("evicting"), add("evicted")
	undoing, cancelledUnseen, deletedUnseen := add("undoing"), add("cancelled-unseen"), add("deleted-unseen")
	leader := c.StartLeader(noNodeBudget, rig.Linked)

	var refusing, refused sync.Map
	leader.API.Fail(func(r *http.Request) int {
		_, pod, _ := strings.Cut(r.URL.Path, "/pods/")
		pod = strings.TrimSuffix(pod, "/eviction")
		if _, refuse := refusing.Load(pod); refuse {
			refused.Store(pod, true)
			return http.StatusServiceUnavailable
		}
		return 0
	})
	// stopShort makes the write that follows an action fail, so that the crash comes before it.
	stopShort := func(s *served, action func()) {
		pod := s.home.Pods()[0].Name
		refusing.Store(pod, true)
		action()
		c.Eventually("the write to "+pod+" is tried", func() bool { _, tried := refused.Load(pod); return tried })
	}

	cordoned.addNode()
	stopShort(cordoned, func() { cordoned.home.Interrupt(api.Terms{}) })
	for _, s := range []*served{surged, readyUnseen, evicting, evicted, deletedUnseen} {
		s.midSurge(api.Voluntary)
	}
	stopShort(evicting, func() { evicting.ready(1) })
	undone, cancelled := undoing.midSurge(api.Voluntary), cancelledUnseen.midSurge(api.Voluntary)
	stopShort(undoing, func() { c.Delete(undone) })
	evicted.ready(1)
	c.Eventually("the pod is evicted", evicted.home.Stopped(1))

	crashLeader(c, leader)
	readyUnseen.ready(1)
	c.Delete(cancelled)
	c.Delete(deletedUnseen.Deployment)
	c.Eventually("a surged pod goes with its Deployment, without Lifeboat", func() bool { return len(c.Pods(deletedUnseen.Name)) == 0 })

	c.StartLeader(noNodeBudget)
	cordoned.starting(1)
	c.Never(aWhile, "the new leader evicts too soon", surged.home.Stopped(1))
	cordoned.ready(1)
	surged.ready(1)
	for _, s := range []*served{cordoned, surged, readyUnseen, evicting, evicted} {
		c.Eventually(s.Name+" has moved", s.home.In(api.Drained))
		s.assertWhole(1)
		assert.Equal(t, 2, s.pods.Most(), "%s surged once", s.Name)
	}
	undoing.assertTakenBack()
	cancelledUnseen.assertTakenBack()
}
