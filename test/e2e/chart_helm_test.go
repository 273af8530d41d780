package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

// olderChart is the chart with one column of its CRD under another name.
func olderChart(t *testing.T) string {
	t.Helper()
	const crd = "files/lifeboat.sh_interruptions.yaml"
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(chartDir)))
	older := strings.Replace(repositoryFile(t, "charts", "lifeboat", crd), "name: Phase", "name: Stage", 1)
	require.NoError(t, os.WriteFile(filepath.Join(dir, crd), []byte(older), 0o600))
	return dir
}

// awaitChartPods waits until the chart's Deployment has so many pods, all Ready.
func awaitChartPods(c *rig.Cluster, count int) []corev1.Pod {
	c.T.Helper()
	var pods corev1.PodList
	c.Eventually("the chart's pods are Ready", func() bool {
		c.Must(c.Client.List(c.Ctx, &pods, client.InNamespace(rig.Namespace)))
		for _, pod := range pods.Items {
			if !rig.Ready(&pod) {
				return false
			}
		}
		return len(pods.Items) == count
	})
	return pods.Items
}

func TestChartInstallsUpgradesAndUninstalls(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.NoChart)
	helm := func(args ...string) { c.Helm(append(args, "--namespace", rig.Namespace)...) }
	columns := func() string { return c.Kubectl("get", "interruptions") }
	c.StartControllers()
	c.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: rig.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}})
	zoneB := rig.NodeLabel(corev1.LabelTopologyZone, "us-east-1b")
	c.AddNodes(2)
	c.AddNode(zoneB)
	doomed := c.AddNode(zoneB, rig.NodeLabel("karpenter.sh/capacity-type", "spot"), rig.NodeCPU("64"))

	helm("install", "lifeboat", olderChart(t))
	var zones []string
	for _, pod := range awaitChartPods(c, 2) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: pod.Spec.NodeName}}
		c.Get(node)
		zones = append(zones, node.Labels[corev1.LabelTopologyZone])
		assert.NotEqual(t, doomed.Name, node.Name, "replicas prefer on-demand machines")
	}
	assert.ElementsMatch(t, []string{"us-east-1a", "us-east-1b"}, zones)
	replica := c.Start()
	doomed.AddPods("web", 2)
	doomed.Interrupt(api.Terms{Mode: api.Forced})
	c.Eventually("the node is drained", doomed.In(api.Drained))
	assert.Contains(t, columns(), "STAGE")

	helm("upgrade", "lifeboat", chartDir, "--set", "replicas=1,networkPolicy.enabled=true,dashboard.enabled=true")
	c.Eventually("the CRD is upgraded", func() bool { return strings.Contains(columns(), "PHASE") })
	only := awaitChartPods(c, 1)[0]
	c.Eventually("the budget lets the only replica go", func() bool {
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: only.Namespace, Name: only.Name}}
		return c.Kube.PolicyV1().Evictions(only.Namespace).Evict(c.Ctx, eviction) == nil
	})

	replica.Kill()
	helm("uninstall", "lifeboat")
	assert.Empty(t, c.Kubectl("get", "deployments,clusterroles,clusterrolebindings", "-A", "-l", "app.kubernetes.io/name=lifeboat", "-o", "name"))
	assert.Equal(t, api.Drained, doomed.Interruption().Status.Phase)
	assert.True(t, doomed.Cordoned(), "its machine may still be going")

	result := c.Lifeboat("release", "--all")
	require.Zero(t, result.Code, result.Stderr)
	assert.True(t, doomed.Released())

	helm("install", "lifeboat", chartDir)
	c.StartLeader()
	c.Eventually("the new install finishes what was released", doomed.Has(func(i api.Interruption) bool { return i.Status.Phase.Finished() }))
	assert.True(t, doomed.Released())
}
