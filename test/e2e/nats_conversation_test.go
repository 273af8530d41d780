package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

func natsPhases(statuses []rig.Status) (phases []api.Phase) {
	for _, status := range statuses {
		phases = append(phases, status.Phase)
	}
	return phases
}

func TestNATSWholeConversation(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node, other := c.AddNode(rig.NodeName("ip-10-0-0-1.ec2.internal")), c.AddNode()
	job := node.AddPod("job", rig.DoNotEvict)
	node.AddPod("web", rig.Shutdown(300*time.Millisecond))
	first := c.StartLeader(rig.NoSQS)

	const id = "CHG 1042/ü.>"
	c.NATS.Publish(rig.Event{ID: id, Node: node.Name, NotBefore: time.Now().Add(time.Hour)})
	c.Eventually("Scheduled is reported", c.NATS.Reported(id, node, api.Scheduled))
	event := rig.Event{ID: id, ProviderID: node.ProviderID, Reason: "Brought forward"}
	c.NATS.Publish(event)
	c.Eventually("Waiting is reported", c.NATS.Reported(id, node, api.Waiting))
	assert.Contains(t, c.NATS.Statuses(id)[1].Message, "job")
	c.Finish(job)
	c.Eventually("Drained is reported", c.NATS.Reported(id, node, api.Drained))
	assert.True(t, node.Cordoned())
	c.Eventually("that is stored", node.Has(func(i api.Interruption) bool { return i.Status.Answered == 4 }))

	first.Terminate()
	first.ExitCode()
	c.NATS.Publish(rig.Event{ID: id, Nodes: []string{node.Name}, Action: api.Complete})
	c.Start(rig.NoSQS)
	c.Eventually("Completed is reported", c.NATS.Reported(id, node, api.Completed))
	c.Eventually("the node is back in service", node.Released)

	// An end that overtakes its event holds, and so does every end when the whole stream is read again.
	c.NATS.Publish(rig.Event{ID: "overtaken", Node: other.Name, Action: api.Cancel})
	c.Eventually("Cancelled is reported", c.NATS.Reported("overtaken", other, api.Cancelled))
	c.NATS.Publish(rig.Event{ID: "overtaken", Node: other.Name, Mode: api.Forced})
	c.NATS.Publish(event)
	c.Must(c.NATS.JetStream.DeleteConsumer(c.Ctx, "LIFEBOAT", "lifeboat"))
	c.Eventually("the stream has been read again", natsSettled(t, c.NATS, "LIFEBOAT"))
	c.Never(500*time.Millisecond, "a finished event acts", func() bool { return node.Cordoned() || other.Cordoned() })

	phases := []api.Phase{api.Scheduled, api.Waiting, api.Draining, api.Drained, api.Completed}
	assert.Equal(t, phases, natsPhases(c.NATS.Statuses(id)), "each phase once, across the change of leader")
	kept := natsKept(t, c.NATS, "LIFEBOAT_STATUS", "lifeboat.status."+node.Name)
	assert.True(t, slices.EqualFunc(kept, phases, func(a natsAnswer, p api.Phase) bool { return a.ID == id && a.Phase == p }), kept)
	assert.Empty(t, c.NATS.Rejected())
}

func TestNATSRollsARackWithinItsOwnLimit(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	rack, spare := c.AddNodes(5, rig.NodeLabel("rack", "r12")), c.AddNode(rig.NodeLabel("rack", "r13"))
	c.Fill(rack, "web", 1)
	c.Start(rig.NoSQS, rig.Config("voluntary: {maxUnavailable: 100%}"))
	cordoned := func() []*rig.Node {
		return slices.DeleteFunc(slices.Clone(rack), func(n *rig.Node) bool { return !n.Cordoned() })
	}

	c.NATS.PublishText(`{"specversion": "1.0", "id": "x", "source": "/cmdb", "type": "firmware",
		"data": {"id": 88, "nodeSelector": {"rack": "r12"}, "maxUnavailable": 2}}`)
	for range 2 {
		c.Eventually("two nodes are cordoned", func() bool { return len(cordoned()) >= 2 })
		done := cordoned()[0]
		c.Eventually("one is drained", c.NATS.Reported("88", done, api.Drained))
		c.Never(300*time.Millisecond, "a third is cordoned", func() bool { return len(cordoned()) > 2 })
		c.NATS.PublishMsg(&nats.Msg{
			Subject: rig.EventSubject, Header: nats.Header{"Ce-Specversion": {"1.0"}, "Ce-Id": {done.Name}},
			Data: fmt.Appendf(nil, `{"id": "88", "node": %q, "action": "Complete"}`, done.Name),
		})
		c.Eventually("it is back in service", done.Released)
	}

	c.NATS.Publish(rig.Event{ID: "88", NodeSelector: "rack=r12", Action: api.Cancel})
	c.Eventually("the other three are called off", func() bool {
		return len(slices.DeleteFunc(c.NATS.Statuses("88"), func(s rig.Status) bool { return s.Phase != api.Cancelled })) == 3
	})
	c.Eventually("the rack is in service", func() bool { return len(cordoned()) == 0 })
	assert.Empty(t, spare.Interruptions())
}

func TestNATSAnswersRefusalsAndLogsNoSecret(t *testing.T) {
	t.Parallel()
	const password = "hunter2"
	c := rig.New(t)
	c.NATS = rig.StartNATS(t, func(o *server.Options) { o.Username, o.Password = "ops", password }, nats.UserInfo("ops", password))
	nodes := c.AddNodes(3, rig.NodeLabel("pool", "a"))
	replica := c.Start(rig.NoSQS, rig.Env("LIFEBOAT_NATS_URL=nats://ops:"+password+"@"+c.NATS.Address), rig.Flags("--log-level", "debug"))

	const forged = "x\n\x1b[31mforged"
	for _, event := range []rig.Event{
		{ID: "all", NodeSelector: "!nothing", Mode: api.Forced},
		{ID: "escalating", NodeSelector: "pool=a", Deadline: time.Now().Add(time.Hour)},
		{ID: "no match", NodeSelector: "pool=b"},
		{ID: "no machine", ProviderID: "aws:///us-east-1a/i-0"},
		{ID: "yesterday", Node: nodes[0].Name, Deadline: time.Now().Add(-24 * time.Hour)},
		{ID: forged, Node: "gone"},
		{ID: "partly", Nodes: []string{nodes[1].Name, "typo"}, Mode: api.Forced},
	} {
		c.NATS.Publish(event)
	}
	c.NATS.PublishText(fmt.Sprintf(`{"id": "misspelt", "node": %q, "mdoe": "forced"}`, nodes[0].Name))
	c.NATS.PublishText("drain it, please")
	want := map[string]string{
		"all": "nodeSelector []", "escalating": "nodeSelector []", "no match": "nodeSelector []", "no machine": "providerID []",
		"yesterday": "deadline []", forged: "node [gone]", "partly": "nodes [typo]", "misspelt": "mdoe []", "": " []",
	}
	c.Eventually("each is answered", func() bool { return len(c.NATS.Rejected()) >= len(want) })
	c.Eventually("none will return", natsSettled(t, c.NATS, "LIFEBOAT"))
	got := map[string]string{}
	for _, answer := range natsKept(t, c.NATS, "LIFEBOAT_STATUS", "lifeboat.rejected") {
		got[answer.ID] = fmt.Sprint(answer.Field, " ", answer.Nodes)
		assert.NotEmpty(t, answer.Reason)
	}
	assert.Equal(t, want, got)
	c.Eventually("the known node is drained", c.NATS.Reported("partly", nodes[1], api.Drained))
	require.Len(t, c.Interruptions(), 1)
	c.Delete(nodes[1].Interruption())
	c.Eventually("a person's delete is reported", c.NATS.Reported("partly", nodes[1], api.Cancelled))
	assert.InDelta(t, 4, replica.Metric("lifeboat_notices_total", "source=nats", "outcome=refused"), 0)

	c.NATS.Stop()
	c.Eventually("the outage shows", replica.Shows(0, "lifeboat_source_up", "source=nats"))
	c.NATS.Start()
	c.Eventually("so does its end", replica.Shows(1, "lifeboat_source_up", "source=nats"))
	config := c.Kubectl("get", "configmaps,events", "--all-namespaces", "--output", "yaml")
	assert.NotContains(t, replica.Log()+config, password)
	assert.NotContains(t, replica.Log(), "\x1b[31m")
}
