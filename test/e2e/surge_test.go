package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

func TestSurge(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.StartLeader(noNodeBudget)
	sideBySide(t, c,
		keepsOneReplicaServingOnBothPaths,
		passesBudgetsThatWouldBlockForGood,
		startsAsManyAsMaxSurgeAllowsAcrossNodes,
		waitsAndSaysWhyUntilANodeIsAdded,
		stopsWaitingAtLastCall,
		stopsWaitingAfterFiveMinutesWithNoDeadline,
		doesNotWaitForAReplicaThatWasDownBefore,
		isAskedForByANamespaceAndRefusedByAPod,
		leavesARecreateDeploymentToEviction,
		appliesOnlyWhereVolumesCanBeShared,
		doesNotApplyOnANodeThatIsNotReady,
	)
}

// served is a Deployment behind a Service, with all of its pods on one node at first.
type served struct {
	*appsv1.Deployment

	c               *rig.Cluster
	home            *rig.Node
	endpoints, pods *rig.History
}

// surging describes a Deployment that asks for surge, and whose new pods are Ready only when the test says so.
func surging(app string, replicas int, options ...rig.PodOption) *appsv1.Deployment {
	return rig.NewDeployment(app, replicas, append([]rig.PodOption{rig.Surge, rig.NeverReady, onPool(app)}, options...)...)
}

func withMaxSurge(pods int, d *appsv1.Deployment) *appsv1.Deployment {
	d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt(pods))}
	return d
}

func serve(c *rig.Cluster, d *appsv1.Deployment) *served {
	c.T.Helper()
	s := &served{Deployment: d, c: c, home: c.AddNode(ofPool(d.Name))}
	c.StartControllers()
	c.Create(d)
	c.Create(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name, Namespace: d.Namespace},
		Spec:       corev1.ServiceSpec{Selector: d.Spec.Selector.MatchLabels, Ports: []corev1.ServicePort{{Port: 80}}},
	})
	s.ready(s.replicas())
	c.Eventually(d.Name+" serves", func() bool { return c.Endpoints(d.Name) == s.replicas() })
	s.endpoints, s.pods = c.WatchEndpoints(d.Name), c.WatchPods(d.Name)
	return s
}

func (s *served) replicas() int { return int(*s.Spec.Replicas) }

func (s *served) addNode() *rig.Node { return s.c.AddNode(ofPool(s.Name)) }

// starting waits until so many pods run without being Ready.
func (s *served) starting(count int) (pods []corev1.Pod) {
	s.c.T.Helper()
	s.c.Eventually("new pods of "+s.Name+" are starting", func() bool {
		pods = slices.DeleteFunc(s.c.Pods(s.Name), func(p corev1.Pod) bool {
			return p.Status.Phase != corev1.PodRunning || p.DeletionTimestamp != nil || rig.Ready(&p)
		})
		return len(pods) == count
	})
	return pods
}

// ready lets so many starting pods pass their probe.
func (s *served) ready(count int) {
	s.c.T.Helper()
	for _, pod := range s.starting(count) {
		s.c.SetReady(&pod, true)
	}
}

// midSurge starts a drain, and waits until the first replacement is starting on another node.
func (s *served) midSurge(mode api.Mode) *api.Interruption {
	s.c.T.Helper()
	s.addNode()
	i := s.home.Interrupt(api.Terms{Mode: mode})
	s.starting(1)
	assert.Empty(s.c.T, s.home.Stops())
	return i
}

// assertWhole checks that just the Deployment's pods remain, each in its ReplicaSet and with no mark of a surge,
// that only the test has changed the Deployment, and that the Service never had fewer endpoints than least.
func (s *served) assertWhole(least int) {
	s.c.T.Helper()
	s.c.Eventually(s.Name+" has its own pods and no others", func() bool {
		pods := s.c.Pods(s.Name)
		return len(pods) == s.replicas() && !slices.ContainsFunc(pods, func(p corev1.Pod) bool {
			return len(p.OwnerReferences) != 1 || p.OwnerReferences[0].Kind != "ReplicaSet" ||
				p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == "" || p.Annotations["lifeboat.sh/surged"] != ""
		})
	})
	s.c.Eventually("the Service has caught up", s.endpoints.Is(s.replicas()))
	assert.Equal(s.c.T, least, s.endpoints.Least(), "the fewest ready endpoints of %s", s.Name)
	stored := s.DeepCopy()
	s.c.Get(stored)
	assert.Equal(s.c.T, s.Generation, stored.Generation)
}

func keepsOneReplicaServingOnBothPaths(t *testing.T, c *rig.Cluster) {
	for _, mode := range []api.Mode{api.Voluntary, api.Forced} {
		s := serve(c, surging(string(mode), 1))
		i := s.midSurge(mode)
		assert.Contains(t, awaitStatus(c, i, api.Draining, api.ForReplacement), "default/"+s.Name+" is not Ready yet")
		s.ready(1)
		awaitDrained(c, i)
		s.assertWhole(1)
		assert.True(t, awaitStop(c, s.home, s.Name).Evicted)
	}
}

func passesBudgetsThatWouldBlockForGood(t *testing.T, c *rig.Cluster) {
	for app, budget := range map[string]rig.BudgetOption{
		"min-one":  rig.MinAvailable(1),
		"max-none": rig.MaxUnavailable(0),
		"min-all":  func(b *policyv1.PodDisruptionBudget) { b.Spec.MinAvailable = new(intstr.FromString("100%")) },
	} {
		s := serve(c, surging(app, 1))
		c.AddBudget(app, budget)
		i := s.midSurge(api.Voluntary)
		s.ready(1)
		awaitDrained(c, i)
		s.assertWhole(1)
		assert.True(t, awaitStop(c, s.home, app).Evicted, app)
	}
}

func startsAsManyAsMaxSurgeAllowsAcrossNodes(t *testing.T, c *rig.Cluster) {
	const maxSurge = 3
	s := serve(c, withMaxSurge(maxSurge, surging("many", 2, rig.CPU("2"))))
	second := s.addNode()
	s.home.Cordon()
	c.Update(s.Deployment, func() { s.Spec.Replicas = new(int32(6)) })
	s.ready(4)
	s.home.Uncordon()
	c.AddBudget("many", rig.MaxUnavailable(1))
	c.Eventually("all six serve", s.endpoints.Is(6))
	s.endpoints = c.WatchEndpoints("many")
	c.AddNode(ofPool("many"), rig.NodeCPU("64"))

	drains := []*api.Interruption{s.home.Interrupt(api.Terms{}), second.Interrupt(api.Terms{})}
	s.starting(maxSurge)
	assert.Empty(t, slices.Concat(s.home.Stops(), second.Stops()))
	s.ready(maxSurge)
	c.Eventually("the first three are evicted", func() bool { return len(s.home.Stops())+len(second.Stops()) == maxSurge })
	s.ready(maxSurge)
	for _, i := range drains {
		awaitDrained(c, i)
	}
	s.assertWhole(6)
	assert.Equal(t, 6+maxSurge, s.pods.Most())
}

func waitsAndSaysWhyUntilANodeIsAdded(_ *testing.T, c *rig.Cluster) {
	s := serve(c, surging("homeless", 1))
	i := s.home.Interrupt(api.Terms{})
	c.Eventually("the status says why", func() bool {
		return c.Get(i) && strings.Contains(i.Status.Message, "default/homeless cannot be scheduled")
	})
	c.Backdate(i, 48*time.Hour)
	c.Never(aWhile, "a voluntary drain stops waiting", s.home.Stopped(1))

	s.addNode() // as an autoscaler would, for the Pending pod
	s.ready(1)
	awaitDrained(c, i)
	s.assertWhole(1)
}

func stopsWaitingAtLastCall(t *testing.T, c *rig.Cluster) {
	const grace = 2 * time.Second
	s := serve(c, surging("too-slow", 1, rig.Grace(grace)))
	c.AddBudget("too-slow", rig.MinAvailable(1))
	s.addNode()
	i := s.home.Interrupt(api.Terms{Mode: api.Forced, Deadline: fromNow(16 * time.Second)})
	s.starting(1)
	assertAtLastCall(t, c, i, grace, awaitStop(c, s.home, s.Name))
	c.Eventually("nothing serves", s.endpoints.Is(0))
	s.ready(1)
	s.assertWhole(0)
}

func stopsWaitingAfterFiveMinutesWithNoDeadline(t *testing.T, c *rig.Cluster) {
	s := serve(c, surging("never-ready", 1))
	i := s.midSurge(api.Forced)
	awaitStatus(c, i, api.Draining, api.ForReplacement)
	due := fromNow(3 * time.Second).Time
	c.Backdate(i, i.Status.ForcedAt.Add(5*time.Minute).Sub(due))
	assertStoppedAt(t, due, awaitStop(c, s.home, s.Name))
	c.Eventually("nothing serves", s.endpoints.Is(0))
	s.ready(1)
	s.assertWhole(0)
}

func doesNotWaitForAReplicaThatWasDownBefore(_ *testing.T, c *rig.Cluster) {
	s := serve(c, withMaxSurge(2, surging("degraded", 1, rig.CPU("8"))))
	second := s.addNode()
	c.Update(s.Deployment, func() { s.Spec.Replicas = new(int32(2)) })
	s.ready(1)
	c.AddNode(ofPool(s.Name), rig.NodeCPU("64"))
	c.Update(s.Deployment, func() { s.Spec.Replicas = new(int32(3)) })
	broken := s.starting(1)[0]
	replace := func() {
		for _, pod := range s.starting(2) {
			if pod.UID != broken.UID {
				c.SetReady(&pod, true)
			}
		}
	}

	// The budget keeps the first pod beside its Ready replacement while the second one surges.
	budget := c.AddBudget(s.Name, rig.MinAvailable(4))
	first := s.home.Interrupt(api.Terms{})
	replace()
	awaitStatus(c, first, api.Draining, api.ForBudget)
	next := second.Interrupt(api.Terms{})
	replace()
	c.Delete(budget)
	awaitDrained(c, first)
	awaitDrained(c, next)
}
