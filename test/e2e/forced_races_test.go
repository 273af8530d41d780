package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

func TestALateRequestSparesAStatefulSetsReplacement(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.StartControllers()
	leader := c.StartLeader(rig.Linked)

	// replace holds Lifeboat's request back until another pod has taken the name.
	replace := func(app, method, suffix string, terms api.Terms) {
		node, name := c.AddNode(ofPool(app)), app+"-0"
		c.Create(&appsv1.StatefulSet{
			ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: metav1.NamespaceDefault},
			Spec:       appsv1.StatefulSetSpec{Selector: rig.Selector(app), Template: rig.Template(app, onPool(app))},
		})
		c.Eventually(name+" runs", c.HasReady(app, 1))
		if method == http.MethodDelete {
			c.AddBudget(app, rig.MinAvailable(1))
		}
		healthy := c.AddNode(ofPool(app))
		var held atomic.Bool
		replaced := make(chan struct{})
		leader.API.Fail(func(r *http.Request) int {
			if r.Method == method && strings.HasSuffix(r.URL.Path, "/"+name+suffix) {
				held.Store(true)
				select {
				case <-replaced:
				case <-c.Ctx.Done():
				}
			}
			return 0
		})
		i := node.Interrupt(terms)
		c.Eventually("the request is on its way", held.Load)
		c.Delete(&c.Pods(app)[0])
		c.Eventually("the replacement is on the healthy node", rig.Not(healthy.Empty))
		close(replaced)

		c.Eventually("the request is refused", func() bool {
			return slices.ContainsFunc(c.Requests(), func(r rig.Request) bool { return r.Name == name && r.Code == http.StatusConflict })
		})
		awaitDrained(c, i)
		assert.Empty(t, healthy.Stops(), app)
		assert.Zero(t, i.Status.PodsEvicted+i.Status.PodsDeleted, app)
	}
	replace("evicted", http.MethodPost, "/eviction", api.Terms{Mode: api.Forced})
	replace("deleted", http.MethodDelete, "", api.Terms{Mode: api.Forced, Deadline: fromNow(0)})
}

func TestAPodIsCountedOnceHoweverSlowTheAPIServerIs(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node := c.AddNode()
	pod := node.AddPod("slow", rig.Stuck)
	c.AddBudget("slow", rig.MinAvailable(1))
	const delay = 3 * time.Second
	c.StartLeader(rig.Linked).API.Fail(func(r *http.Request) int {
		if r.Method == http.MethodDelete {
			time.Sleep(delay)
		}
		return 0
	})
	i := node.Interrupt(api.Terms{Mode: api.Forced, Deadline: fromNow(0)})
	awaitStop(c, node, "slow")
	c.Sleep(delay) // for a second request to land
	c.Update(pod, func() { pod.Finalizers = nil })
	awaitDrained(c, i)
	assert.EqualValues(t, 1, i.Status.PodsDeleted)
	assert.Equal(t, "DeletedAtLastCall", awaitPodEvent(c, "slow").Reason)
}

func TestALastCallThatIsLostOnTheWayIsSentAgain(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node := c.AddNode()
	node.AddPod("db")
	c.AddBudget("db", rig.MinAvailable(1))
	var lost atomic.Bool
	c.StartLeader(rig.Linked).API.Fail(func(r *http.Request) int {
		if r.Method != http.MethodDelete || lost.Swap(true) {
			return 0
		}
		select {
		case <-r.Context().Done():
		case <-c.Ctx.Done():
		}
		return http.StatusGatewayTimeout
	})
	asked := time.Now()
	node.Interrupt(api.Terms{Mode: api.Forced, Deadline: fromNow(0)})
	assertStoppedAt(t, asked, awaitStop(c, node, "db"))
}

func TestTheDisruptionTargetOutlastsErrorsAndNeverHoldsUpALastCall(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node := c.AddNode()
	for _, app := range []string{"refused", "unanswered"} {
		node.AddPod(app, rig.Stuck)
		c.AddBudget(app, rig.MinAvailable(1))
	}
	var patches atomic.Int32
	var deleted atomic.Bool
	c.StartLeader(rig.Linked).API.Fail(func(r *http.Request) int {
		switch _, target, _ := strings.Cut(r.URL.Path, "/pods/"); {
		case target == "refused/status" && patches.Add(1) <= 2:
			return http.StatusServiceUnavailable
		case target == "refused":
			assert.EqualValues(t, 3, patches.Load(), "the condition is set first")
		case target == "unanswered":
			deleted.Store(true)
		case target == "unanswered/status" && !deleted.Load():
			<-r.Context().Done()
			return http.StatusGatewayTimeout
		}
		return 0
	})
	node.Interrupt(api.Terms{Mode: api.Forced, Deadline: fromNow(0)})
	for _, app := range []string{"refused", "unanswered"} {
		c.Eventually(app+" has the condition", func() bool { return awaitStop(c, node, app).Reason == "DeletionByLifeboat" })
	}
}

func TestANewNodeOfTheSameNameInheritsNothing(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	gone, watched, unwatched, neverSeen := c.AddNode(), c.AddNode(), c.AddNode(), c.AddNode()
	leader := c.StartLeader()
	var interruptions []*api.Interruption
	for _, node := range []*rig.Node{gone, watched, unwatched} {
		interruptions = append(interruptions, node.Interrupt(api.Terms{Mode: api.Forced}))
		c.Eventually(node.Name+" is drained", node.In(api.Drained))
	}
	renew := func(node *rig.Node) {
		node.Delete()
		node.Join()
		node.AddPod("on-" + node.Name)
	}
	gone.Delete()
	renew(watched)
	awaitStatus(c, interruptions[1], api.Completed, "")

	crashLeader(c, leader)
	interruptions = append(interruptions, neverSeen.Interrupt(api.Terms{Mode: api.Forced}))
	c.Sleep(time.Second) // creation times are whole seconds
	renew(unwatched)
	renew(neverSeen)
	c.StartLeader()

	c.Never(aWhile, "a new node's pod is moved", c.Stopped(1))
	for _, i := range interruptions {
		assert.Equal(t, "The node is gone", awaitStatus(c, i, api.Completed, ""))
	}
	for _, node := range []*rig.Node{watched, unwatched, neverSeen} {
		assert.True(t, node.Released(), node.Name)
	}
}
