package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

const webhookSecret = "T0-s3cret"

// webhookReceiver gives its answers in turn, and then keeps each body. An answer of 0 never comes.
func webhookReceiver(t *testing.T, answers ...int) (url rig.ReplicaOption, received func() []string) {
	var mu sync.Mutex
	var bodies []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		assert.Equal(t, "POST /"+webhookSecret+" application/json", request.Method+" "+request.URL.Path+" "+request.Header.Get("Content-Type"))
		mu.Lock()
		answer := http.StatusOK
		if len(answers) > 0 {
			answer, answers = answers[0], answers[1:]
		} else {
			bodies = append(bodies, string(body))
		}
		mu.Unlock()
		if answer == 0 {
			<-request.Context().Done()
			return
		}
		w.WriteHeader(answer)
	}))
	t.Cleanup(server.Close)
	return rig.Env("LIFEBOAT_WEBHOOK_URL=" + server.URL + "/" + webhookSecret), func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(bodies)
	}
}

func TestWebhooksTellOfEachMomentAndNeverHoldUpADrain(t *testing.T) {
	t.Parallel()
	const reason = `"disk" \ <!channel>`
	c := rig.New(t)
	nodes := c.AddNodes(4)
	with := func(config string, url rig.ReplicaOption, do func(*rig.Replica)) {
		replica := c.StartLeader(rig.Config("{voluntary: {maxUnavailable: 100%}, webhook: "+config+"}"), url, rig.Flags("--log-level", "debug"))
		do(replica)
		metrics, _ := replica.Get("/metrics")
		replica.Terminate()
		require.Zero(t, replica.ExitCode())
		assert.NotContains(t, replica.Log()+metrics+c.Kubectl("get", "configmaps", "-n", rig.Namespace, "-o", "yaml"), webhookSecret)
	}

	url, received := webhookReceiver(t, http.StatusServiceUnavailable)
	with("{format: json}", url, func(*rig.Replica) {
		job := nodes[0].AddPod("job", rig.DoNotEvict)
		c.NATS.Publish(rig.Event{ID: "chg-1", Node: nodes[0].Name, Reason: reason})
		c.Eventually("the drain is blocked", nodes[0].WaitsFor(api.ForProtection))
		c.Finish(job)
		c.Eventually("the node is drained", nodes[0].In(api.Drained))
		c.NATS.Publish(rig.Event{ID: "chg-1", Node: nodes[0].Name, Action: api.Complete})
		c.Eventually("each moment is posted, the first at its second attempt", func() bool { return len(received()) >= 4 })
		type announcement struct{ Moment, Node, ID, Reason string }
		for i, moment := range []string{"blocked", "start", "drained", "end"} {
			assert.Equal(t, announcement{moment, nodes[0].Name, "chg-1", reason}, printed[announcement](t, received()[i]))
		}
	})

	url, received = webhookReceiver(t, http.StatusForbidden)
	with("{}", url, func(replica *rig.Replica) {
		nodes[1].Interrupt(api.Terms{Reason: reason})
		c.Eventually("the second moment is posted", replica.Shows(1, "lifeboat_webhooks_total", "outcome=sent"))
		assert.Contains(t, printed[struct{ Text string }](t, received()[0]).Text, `*node-2* Drained (voluntary: "disk" \ &lt;!channel&gt;). Drained`)
		assert.Contains(t, replica.Log(), "the receiver answered 403")
	})

	url, received = webhookReceiver(t)
	with(`{moments: [drained], format: json, template: '{"content": "{{.Node}}: {{.Reason}}"}'}`, url, func(*rig.Replica) {
		nodes[2].Interrupt(api.Terms{Reason: reason})
		c.Eventually("the chosen moment is posted", func() bool { return len(received()) > 0 })
		assert.JSONEq(t, `{"content": "node-3: \"disk\" \\ <!channel>"}`, received()[0])
	})

	url, _ = webhookReceiver(t, 0, 0, 0, 0, 0, 0)
	with("{}", url, func(replica *rig.Replica) {
		nodes[3].AddPods("web", 2)
		exits(t, 0, c.Lifeboat("drain", nodes[3].Name))
		exits(t, 0, c.Lifeboat("release", nodes[3].Name))
		assert.Zero(t, replica.Metric("lifeboat_webhooks_total"), "the first call still hangs")
	})

	for says, option := range map[string]rig.ReplicaOption{
		"line 1: webhook: template: .*Nodes":    rig.Config(`webhook: {template: '{"text": "{{.Nodes}}"}'}`),
		"--webhook-url is not an http or https": rig.Env("LIFEBOAT_WEBHOOK_URL=" + webhookSecret),
	} {
		refused := c.Launch(option)
		assert.NotContains(t, exits(t, 1, rig.Result{Code: refused.ExitCode(), Stdout: refused.Log()}, says), webhookSecret)
	}
}
