package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	_ "github.com/lifeboat/lifeboat/internal/metrics" // registers them
	"github.com/lifeboat/lifeboat/test/rig"
)

// exportedMetrics maps each of Lifeboat's metrics to its labels, whether or not it has a series yet.
func exportedMetrics(t *testing.T) map[string][]string {
	t.Helper()
	registry, ok := prometheus.DefaultRegisterer.(prometheus.Collector)
	require.True(t, ok)
	descriptions := make(chan *prometheus.Desc)
	go func() {
		registry.Describe(descriptions)
		close(descriptions)
	}()
	ours, metrics := regexp.MustCompile(`fqName: "(lifeboat_\w+)".*variableLabels: \{(.*?)\}`), map[string][]string{}
	for description := range descriptions {
		if match := ours.FindStringSubmatch(description.String()); match != nil {
			metrics[match[1]] = captures(`(\w+)`, match[2])
		}
	}
	return metrics
}

func TestTheMetricsPageListsExactlyTheMetrics(t *testing.T) {
	t.Parallel()
	listed := map[string][]string{}
	for _, row := range captures("(?m)^\\| (`lifeboat_.*)", repositoryFile(t, "docs", "metrics.md")) {
		cells := strings.Split(row, "|")
		listed[strings.Trim(cells[0], "` ")] = captures(`(\w+)`, cells[2])
	}
	require.NotEmpty(t, listed)
	assert.Equal(t, exportedMetrics(t), listed)
}

func TestAlertsPassTheirRuleTests(t *testing.T) {
	t.Parallel()
	result := rig.Exec(t, rig.Tool(t, "promtool"), nil, "test", "rules", chartDir+"/tests/alerts.yaml")
	assert.Zero(t, result.Code, result.Stdout+result.Stderr)
}

func TestEveryAlertHasARuleTestARunbookEntryAndRealMetrics(t *testing.T) {
	t.Parallel()
	rules := repositoryFile(t, "charts", "lifeboat", "files", "alerts.yaml")
	alerts := captures(`- alert: (\w+)`, rules)
	require.NotEmpty(t, alerts)
	assert.Equal(t, alerts, captures(`(?m)^## (\w+)`, repositoryFile(t, "docs", "runbook.md")))
	assert.Subset(t, captures(`alertname: (\w+)[^}]*exp_alerts`, repositoryFile(t, "charts", "lifeboat", "tests", "alerts.yaml")), alerts)
	assert.Subset(t, exportedMetrics(t), captures(`(lifeboat_\w+?)(?:_bucket|_sum|_count)?\b`, rules))
}

func TestTheBlockedAlertCoversEachCauseThatAPersonMustClear(t *testing.T) {
	t.Parallel()
	reasons := strings.Split(captures(`reason=~"(.*?)"`, repositoryFile(t, "charts", "lifeboat", "files", "alerts.yaml"))[0], "|")
	for _, cause := range api.Causes() {
		assert.Equal(t, cause.Blocked(), slices.Contains(reasons, string(cause)), cause)
	}
}

func TestChartWiresUpThePrometheusOperator(t *testing.T) {
	t.Parallel()
	objects := renderChart(t, `
serviceMonitor: {enabled: true, labels: {release: prom}}
prometheusRule: {enabled: true, labels: {release: prom}, runbookURL: "https://docs.test/runbook", without: [LifeboatPaused]}`)
	type labelled struct{ Labels map[string]string }

	rule := decodeManifest[struct{ Metadata labelled }](t, objects, "PrometheusRule/lifeboat")
	assert.Equal(t, "prom", rule.Metadata.Labels["release"])
	all := captures(`- alert: (\w+)`, strings.ToLower(repositoryFile(t, "charts", "lifeboat", "files", "alerts.yaml")))
	kept := slices.DeleteFunc(all, func(alert string) bool { return alert == "lifeboatpaused" })
	assert.Equal(t, kept, captures(`runbook_url: https://docs.test/runbook#(\w+)`, objects["PrometheusRule/lifeboat"]))

	monitor := decodeManifest[struct {
		Metadata labelled
		Spec     struct {
			Selector  metav1.LabelSelector
			Endpoints []struct{ Port string }
		}
	}](t, objects, "ServiceMonitor/lifeboat")
	service := decodeManifest[corev1.Service](t, objects, "Service/lifeboat")
	assert.Equal(t, "prom", monitor.Metadata.Labels["release"])
	assert.Subset(t, service.Labels, monitor.Spec.Selector.MatchLabels)
	assert.Equal(t, service.Spec.Ports[0].Name, monitor.Spec.Endpoints[0].Port)
	assert.Subset(t, objects.pod(t).Labels, service.Spec.Selector)
	assert.Equal(t, objects.pod(t).Spec.Containers[0].Ports[0].Name, service.Spec.Ports[0].TargetPort.StrVal)
}
