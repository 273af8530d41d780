package e2e

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

func leavesAStuckPodAndItsFinalizer(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	stuck := node.AddPod("stuck", rig.Stuck, rig.Grace(time.Second), rig.Shutdown(time.Second))
	node.AddPod("after-stuck", rig.Critical)
	i := node.Interrupt(api.Terms{Mode: api.Forced})
	assert.Contains(t, awaitStatus(c, i, api.Draining, api.ForExit), "default/stuck")

	last := awaitStop(c, node, "after-stuck")
	assert.Contains(t, awaitDrained(c, i), "default/stuck")
	assert.EqualValues(t, 1, i.Status.PodsLeft)
	assert.True(t, c.Get(stuck))
	assert.NotEmpty(t, stuck.Finalizers)
	assertStoppedAt(t, stuck.DeletionTimestamp.Add(15*time.Second), last)
}

func leavesThePodsThatKubectlWould(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	addDaemon(c, node, "agent")
	node.AddPod("mirror", rig.Bare, rig.Annotation(corev1.MirrorPodAnnotationKey, "1"))
	node.AddPod("bare", rig.Bare)
	node.AddPod("scratch", func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	})
	i := node.Interrupt(api.Terms{Mode: api.Forced})
	awaitDrained(c, i)
	assert.ElementsMatch(t, []string{"bare", "scratch"}, stoppedApps(node))
	assert.Len(t, node.Pods(), 2)
	assert.Zero(t, i.Status.PodsLeft)
}

func stoppedApps(node *rig.Node) (apps []string) {
	for _, stop := range node.Stops() {
		apps = append(apps, stop.App)
	}
	return apps
}

func movesALatePodAndChasesNoneThatReturns(t *testing.T, c *rig.Cluster) {
	node := c.AddNode(ofPool("returns"))
	c.AddDeployment("tolerant", 1, onPool("returns"), func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	c.AddDeployment("placed", 1, func(p *corev1.Pod) { p.Spec.NodeName = node.Name })
	i := node.Interrupt(api.Terms{Mode: api.Forced})
	c.Eventually("the two that came back are counted as left", func() bool {
		return c.Get(i) && i.Status.Phase == api.Drained && i.Status.PodsLeft == 2
	})

	late := rig.NewPod("late", rig.Shutdown(3*time.Second))
	late.Spec.NodeName = node.Name
	c.Create(late)
	assert.True(t, awaitStop(c, node, "late").Evicted)
	c.Eventually("the late pod is gone", func() bool { return !c.Get(late) })
	awaitDrained(c, i)
	c.Never(aWhile, "a pod is chased", node.Stopped(4))
	assert.ElementsMatch(t, []string{"tolerant", "placed", "late"}, stoppedApps(node))
}

// breakEviction puts an admission webhook in the way of one pod's eviction, which fails after a time.
func breakEviction(t *testing.T, c *rig.Cluster, pod *corev1.Pod, after time.Duration) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if review, _ := io.ReadAll(r.Body); !bytes.Contains(review, []byte(`"dryRun":true`)) {
			select {
			case <-time.After(after):
			case <-c.Ctx.Done():
			}
		}
		http.Error(w, "out of order", http.StatusServiceUnavailable)
	}))
	t.Cleanup(server.Close)
	c.Create(&admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "broken.rig.test", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
			ClientConfig: admissionv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/eviction"}},
			}},
			MatchConditions: []admissionv1.MatchCondition{{Name: "pod", Expression: fmt.Sprintf("request.name == %q", pod.Name)}},
		}},
	})
	c.Eventually("the webhook is in force", func() bool {
		return c.Client.SubResource("eviction").Create(c.Ctx, pod, &policyv1.Eviction{}, client.DryRunAll) != nil
	})
}

func goesOnPastPodsThatCannotBeEvicted(t *testing.T, c *rig.Cluster) {
	const grace = 2 * time.Second
	node := c.AddNode()
	breakEviction(t, c, node.AddPod("a-refused", rig.Grace(grace)), 0)
	node.AddPod("a-twice", rig.Grace(grace), rig.Label("tier", "shared"))
	node.AddPods("ordinary", 3, rig.Label("tier", "shared"))
	c.AddBudget("a-twice", rig.MinAvailable(0))
	c.AddBudget("tier", rig.MinAvailable(0), func(b *policyv1.PodDisruptionBudget) {
		b.Spec.Selector.MatchLabels = map[string]string{"tier": "shared"}
	})
	i := node.Interrupt(api.Terms{Mode: api.Forced})

	c.Eventually("the others go", node.Stopped(3))
	assert.Equal(t, []string{"ordinary", "ordinary", "ordinary"}, stoppedApps(node))
	c.Eventually("the status names the webhook", func() bool {
		return c.Get(i) && strings.Contains(i.Status.Message, "broken.rig.test")
	})
	c.Update(i, func() { i.Spec.Deadline = fromNow(10 * time.Second) })
	for _, app := range []string{"a-refused", "a-twice"} {
		stop := awaitStop(c, node, app)
		assertAtLastCall(t, c, i, grace, stop)
		assert.Equal(t, "DeletionByLifeboat", stop.Reason)
	}
	awaitDrained(c, i)
}

func goesOnPastAnEvictionThatHangs(t *testing.T, c *rig.Cluster) {
	const replicas, hang = 4, 29 * time.Second
	node := c.AddNode(ofPool("hang"))
	breakEviction(t, c, node.AddPod("hangs"), hang)
	c.AddDeployment("in-turn", replicas, onPool("hang"), rig.Startup(time.Second))
	c.AddBudget("in-turn", rig.MaxUnavailable(1))
	c.AddNode(ofPool("hang"))
	node.Interrupt(api.Terms{Mode: api.Forced})
	c.Within(hang-time.Second, "the others have gone, each in its turn", node.Stopped(replicas))
	assert.NotContains(t, stoppedApps(node), "hangs")
}
