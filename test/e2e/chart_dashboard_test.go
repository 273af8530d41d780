package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

// prometheusServer is a real Prometheus with the chart's alerts.
type prometheusServer struct {
	c   *rig.Cluster
	api promv1.API
}

func startPrometheus(c *rig.Cluster, replicas ...*rig.Replica) prometheusServer {
	c.T.Helper()
	var targets []string
	for _, replica := range replicas {
		targets = append(targets, replica.Address)
	}
	config := fmt.Sprintf(`
global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs: [{job_name: lifeboat, static_configs: [{targets: ["%s"]}]}]`, chartDir+"/files/alerts.yaml", strings.Join(targets, `", "`))
	address := rig.Address(c.T)
	process := rig.Spawn(c.T, rig.Tool(c.T, "prometheus"), nil,
		"--config.file", c.File("prometheus.yaml", config), "--storage.tsdb.path", rig.TempDir(c.T), "--web.listen-address", address)
	c.Eventually("Prometheus is up", process.Logged("Server is ready"))
	client, err := promapi.NewClient(promapi.Config{Address: "http://" + address})
	c.Must(err)
	return prometheusServer{c, promv1.NewAPI(client)}
}

// draws returns what Grafana would draw for a query now: each number, by its legend.
func (p prometheusServer) draws(q panelQuery) map[string]float64 {
	p.c.T.Helper()
	expr := strings.NewReplacer("$__interval", "5m", "$__rate_interval", "5m").Replace(q.Expr)
	value, _, _, err := p.api.Query(p.c.Ctx, expr, time.Now())
	p.c.Must(err)
	samples, _ := value.(model.Vector)
	drawn := map[string]float64{}
	for _, sample := range samples {
		legend := q.LegendFormat
		for label, text := range sample.Metric {
			legend = strings.ReplaceAll(legend, "{{"+string(label)+"}}", string(text))
		}
		if !math.IsNaN(float64(sample.Value)) {
			drawn[legend] = float64(sample.Value)
		}
	}
	return drawn
}

type panelQuery struct{ Expr, LegendFormat string }

type dashboardPanel struct {
	Title   string
	Targets []panelQuery
}

// lit lists the legends of a panel's series that are above zero. A query that draws nothing shows as no data.
func (p prometheusServer) lit(panel dashboardPanel) (legends []string) {
	for _, query := range panel.Targets {
		drawn := p.draws(query)
		if len(drawn) == 0 {
			legends = append(legends, "no data")
		}
		for legend, value := range drawn {
			if value > 0 {
				legends = append(legends, legend)
			}
		}
	}
	slices.Sort(legends)
	return legends
}

func (p prometheusServer) shows(panel dashboardPanel, want []string) {
	p.c.T.Helper()
	got := p.lit(panel)
	for deadline := time.Now().Add(time.Minute); !slices.Equal(got, want) && time.Now().Before(deadline); got = p.lit(panel) {
		p.c.Sleep(200 * time.Millisecond)
	}
	require.Equal(p.c.T, want, got, panel.Title)
}

// The run is the demo's: a Spot warning empties a node, and maintenance waits for a protected job.
func TestDashboardAndAlertsShowARun(t *testing.T) {
	t.Parallel()
	var dashboard struct{ Panels []dashboardPanel }
	rendered := renderChart(t, `dashboard: {enabled: true}`).data(t, "lifeboat-dashboard", "lifeboat.json")
	require.NoError(t, json.Unmarshal([]byte(rendered), &dashboard))

	c := rig.New(t)
	nodes := c.AddNodes(4)
	spot, patched, busy := nodes[0], nodes[1], nodes[2]
	spot.AddPods("web", 2, rig.DoNotEvict)
	spot.AddPods("db", 1)
	c.AddBudget("db", rig.MinAvailable(1))
	job := patched.AddPod("job", rig.DoNotEvict)
	busy.AddPod("long-job", rig.DoNotEvict)
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	options := []rig.ReplicaOption{rig.Config("voluntary: {maxUnavailable: 3}"), rig.Flags("--webhook-url", receiver.URL)}
	server := startPrometheus(c, c.StartLeader(options...), c.Start(options...))
	server.shows(dashboardPanel{"both replicas are scraped", []panelQuery{{"sum(up) == 2", "up"}}}, []string{"up"})

	c.Queue.Send(fakeaws.Spot(spot.Instance, 30*time.Second))
	c.Eventually("the Spot node is drained", spot.In(api.Drained))
	c.NATS.Publish(rig.Event{ID: "chg-1", Nodes: []string{patched.Name, busy.Name}, Until: api.UntilReboot})
	c.NATS.PublishText(`{"id": "chg-2"}`)
	c.Eventually("maintenance waits for the job", patched.WaitsFor(api.ForProtection))
	c.Finish(job)
	c.Eventually("the node is drained", patched.In(api.Drained))
	patched.Reboot()
	c.Eventually("the node is back", patched.Released)

	byPath := []string{"forced 95%", "forced median", "voluntary 95%", "voluntary median"}
	want := map[string][]string{
		"Leader": {"leader"}, "Sources": {"conditions", "nats", "sqs"}, "Watches": {"watches"}, "Pause": nil, "Breaker": nil, "Held over 24h": nil,
		"Unfinished Interruptions": {"Drained", "Waiting"},
		"Waiting nodes":            {"End", "Protection"},
		"Longest hold":             {"hold"},
		"Notices":                  {"nats Maintenance recorded", "nats Maintenance refused", "sqs SpotInterruption recorded"},
		"Pods":                     {"deleted", "evicted"},
		"Answers and webhooks":     {"webhook sent"},
		"Message age":              {"nats 95%", "nats median", "sqs 95%", "sqs median"},
		"Notice to cordon":         byPath,
		"Drain time":               byPath,
		"Time to spare":            {"5%", "median"},
	}
	assert.Len(t, dashboard.Panels, len(want))
	for _, panel := range dashboard.Panels {
		server.shows(panel, want[panel.Title])
	}
	// The Spot warning was sent 90 seconds late, so the budget had to give way at once.
	alerts := dashboardPanel{"alerts", []panelQuery{{"ALERTS", "{{alertname}}"}}}
	server.shows(alerts, []string{"LifeboatDrainBlocked", "LifeboatNoticesLate", "LifeboatNoticesRefused", "LifeboatPodsDeleted"})
}
