package rig

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lifeboat/lifeboat/api"
)

func TestMain(m *testing.M) { Main(m) }

func TestAControlPlaneComesBackAsItWas(t *testing.T) {
	var used *plane
	require.NoError(t, Run(t.Context(), func(t T) {
		c := New(t)
		used = c.plane
		node := c.AddNode()
		node.AddPod("stuck", Stuck)
		node.Interrupt(api.Terms{Mode: api.Forced})
		c.Kubectl("delete", "clusterrolebinding", "-l", "app.kubernetes.io/name=lifeboat")
		require.NotEmpty(t, node.Pods())
	}))

	c := New(t)
	require.Same(t, used, c.plane)
	assert.Empty(t, c.Pods("stuck"))
	assert.Empty(t, c.Interruptions())
	assert.True(t, c.NewNode().Gone())
	assert.NotEmpty(t, c.Kubectl("get", "clusterrolebinding", "-l", "app.kubernetes.io/name=lifeboat", "-o", "name"))
}

func TestKubeletsRunPodsForTheRealControllers(t *testing.T) {
	c := New(t)
	node := c.AddNode()
	placed := node.AddPod("placed")
	c.AddDeployment("web", 2, Shutdown(200*time.Millisecond), Grace(7*time.Second))
	c.AddBudget("web", MaxUnavailable(1))
	c.AddService("web")
	assert.Equal(t, 2, c.Endpoints("web"))

	node.PowerOff()
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: c.Pods("web")[0].Name}}
	c.Must(c.Kube.PolicyV1().Evictions("default").Evict(c.Ctx, eviction))
	c.Eventually("the pod is told to stop", node.Stopped(1))
	exited := func() bool { return !node.Stops()[0].Gone.IsZero() }
	c.Never(500*time.Millisecond, "a pod exits on a node that is off", exited)
	node.Reboot()
	c.Eventually("the pod exits", exited)
	c.Eventually("its replacement is Ready", c.HasReady("web", 2))
	assert.True(t, node.Stops()[0].Evicted)
	assert.Equal(t, 7*time.Second, node.Stops()[0].Grace)

	c.Finish(placed)
	require.True(t, c.Get(placed), "the garbage collector leaves a placed pod alone")
	assert.Equal(t, corev1.PodSucceeded, placed.Status.Phase)
}

func TestALinkFailsRequestsAndTheRestAreCounted(t *testing.T) {
	c := New(t)
	link := c.newAPILink()
	config, err := clientcmd.BuildConfigFromFlags("", c.accountKubeconfig(link.Address, ChartPod(t).Spec.ServiceAccountName))
	require.NoError(t, err)
	account := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient()
	list := func(resource string) error { return account.Get().Resource(resource).MaxRetries(0).Do(c.Ctx).Error() }

	link.Fail(func(*http.Request) int { return http.StatusTooManyRequests })
	assert.True(t, apierrors.IsTooManyRequests(list("nodes")))
	link.Mend()
	link.Cut()
	require.Error(t, list("nodes"))
	link.Mend()
	require.NoError(t, list("nodes"))
	assert.True(t, apierrors.IsForbidden(list("secrets")))

	c.Eventually("both requests are logged", func() bool { return len(c.Requests()) == 2 })
	refused := c.Requests()[1]
	assert.Equal(t, Request{At: refused.At, Verb: "list", Resource: "secrets", Code: http.StatusForbidden}, refused)
}

func TestANATSLinkRefusesUntilItIsMended(t *testing.T) {
	server := StartNATS(t, nil)
	link := NATSLink{NewLink(t, server.Address)}
	link.Fail("Authorization Violation")
	_, err := nats.Connect(link.Address)
	require.ErrorIs(t, err, nats.ErrAuthorization)

	link.Mend()
	server.Stop()
	server.Start()
	conn, err := nats.Connect(link.Address)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.Publish("lifeboat.status.a", []byte(`{"id": "1", "node": "a", "phase": "Drained"}`)))
	within(t, patience, "the status is recorded", server.Reported("1", &Node{Name: "a"}, api.Drained))
}

func TestRunCleansUpAfterAFailure(t *testing.T) {
	var child *Process
	err := Run(t.Context(), func(t T) {
		child = Spawn(t, "sleep", nil, "600")
		Must(t, errors.New("broken"))
		t.Errorf("not reached")
	})
	require.EqualError(t, err, "broken")
	assert.True(t, child.Exited())
}
