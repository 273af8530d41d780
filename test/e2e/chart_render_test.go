package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lifeboat/lifeboat/test/rig"
)

var chartDir = rig.Path("charts", "lifeboat")

func helmTemplate(t *testing.T, values string) rig.Result {
	t.Helper()
	file := filepath.Join(t.TempDir(), "values.yaml")
	require.NoError(t, os.WriteFile(file, []byte(values), 0o600))
	return rig.Exec(t, rig.Tool(t, "helm"), nil, "template", "lifeboat", chartDir, "--namespace", rig.Namespace, "--values", file)
}

// manifests are the chart's objects as YAML, by kind/name.
type manifests map[string]string

func renderChart(t *testing.T, values string) manifests {
	t.Helper()
	result := helmTemplate(t, values)
	require.Zero(t, result.Code, result.Stderr)
	objects := manifests{}
	for document := range strings.SplitSeq(result.Stdout, "\n---\n") {
		var object metav1.PartialObjectMetadata
		require.NoError(t, yaml.Unmarshal([]byte(document), &object))
		objects[object.Kind+"/"+object.Name] = document
	}
	return objects
}

func decodeManifest[T any](t *testing.T, objects manifests, name string) (object T) {
	t.Helper()
	require.Contains(t, objects, name)
	require.NoError(t, yaml.Unmarshal([]byte(objects[name]), &object))
	return object
}

func (m manifests) pod(t *testing.T) corev1.PodTemplateSpec {
	t.Helper()
	return decodeManifest[appsv1.Deployment](t, m, "Deployment/lifeboat").Spec.Template
}

func (m manifests) data(t *testing.T, configMap, key string) string {
	t.Helper()
	return decodeManifest[corev1.ConfigMap](t, m, "ConfigMap/"+configMap).Data[key]
}

func repositoryFile(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(rig.Path(path...))
	require.NoError(t, err)
	return string(content)
}

// captures lists what a pattern's first group matches in a text.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestChartRefusesBadValuesByName(t *testing.T) {
	t.Parallel()
	for values, complaint := range map[string]string{
		`replicaCount: 3`:                                            "replicaCount",
		`sqs: {queueURLs: "https://sqs.test/1/a"}`:                   "queueURLs",
		`nats: {tokenSecret: nats}`:                                  "tokenSecret",
		`nats: {url: "nats://me:hunter2@nats.test"}`:                 "use nats.urlSecret",
		`nats: {url: "nats://nats.test", urlSecret: {name: nats}}`:   "not both",
		`resources: {limits: {memory: 320m}}`:                        "memory",
		`tolerations: [{operator: Exists}]`:                          "tolerations[0]",
		`tolerations: [{key: gpu}, {key: lifeboat.sh/interrupted}]`:  "tolerations[1]",
		`tolerations: [{key: node.kubernetes.io/unschedulable}]`:     "tolerations[0]",
		`prometheusRule: {enabled: true, without: [LifeboatIsSunk]}`: "LifeboatIsSunk",
	} {
		result := helmTemplate(t, values)
		assert.NotZero(t, result.Code, values)
		assert.Contains(t, result.Stderr, complaint, values)
		assert.NotContains(t, result.Stderr, "hunter2")
	}
}

func TestChartKeepsGoBelowTheMemoryLimit(t *testing.T) {
	t.Parallel()
	for values, want := range map[string][]string{
		`resources: {limits: {memory: 200Mi}}`:        {"170MiB"},
		`resources: {limits: {memory: 1.5Gi}}`:        {"1305MiB"},
		`resources: {limits: {memory: 500M}}`:         {"405MiB"},
		`resources: {limits: {memory: 1073741824}}`:   {"870MiB"},
		`resources: {limits: null}`:                   nil,
		`extraEnv: [{name: GOMEMLIMIT, value: 1GiB}]`: {"1GiB"},
	} {
		var got []string
		for _, variable := range renderChart(t, values).pod(t).Spec.Containers[0].Env {
			if variable.Name == "GOMEMLIMIT" {
				got = append(got, variable.Value)
			}
		}
		assert.Equal(t, want, got, values)
	}
}

func TestChartRestartsThePodsForANewConfig(t *testing.T) {
	t.Parallel()
	changed := renderChart(t, `config: {nodeSelector: pool=gpu}`).pod(t)
	assert.NotEqual(t, rig.ChartPod(t).Annotations, changed.Annotations)
}

func TestEveryValuesExampleRenders(t *testing.T) {
	t.Parallel()
	var examples []string
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		pages, err := fs.Glob(os.DirFS(rig.Path()), pattern)
		require.NoError(t, err)
		for _, page := range pages {
			examples = append(examples, captures("(?s)```yaml\n( *# values\\.yaml.*?)```", repositoryFile(t, page))...)
		}
	}
	require.NotEmpty(t, examples)
	for _, values := range examples {
		config := filepath.Join(t.TempDir(), "config.yaml")
		require.NoError(t, os.WriteFile(config, []byte(renderChart(t, values).data(t, "lifeboat", "config.yaml")), 0o600))
		result := rig.Exec(t, rig.Binary(t), nil, "doctor", config)
		assert.Zero(t, result.Code, "%s%s%s", values, result.Stdout, result.Stderr)
	}
}
