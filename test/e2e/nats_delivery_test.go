package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/sources"
	"github.com/lifeboat/lifeboat/test/rig"
)

func TestNATSAcknowledgesOnlyWhatIsStored(t *testing.T) {
	t.Parallel()
	n := rig.StartNATS(t, nil)
	r := openNATS(t, "", "--nats-url", n.URL)
	var slow, failing atomic.Int32
	r.storing = func(_ context.Context, notice sources.Notice) error {
		if notice.ID == "slow" {
			slow.Add(1)
			time.Sleep(sources.RedeliverAfter + time.Second)
		} else if failing.Add(1) == 1 {
			return errors.New("the API server is down")
		}
		return nil
	}
	r.run()
	n.Publish(rig.Event{ID: "slow", Node: "n"})
	n.Publish(rig.Event{ID: "failing", Node: "n"})
	r.records("failing")
	r.records("slow")
	r.until("both are acknowledged", natsSettled(t, n, "LIFEBOAT"))
	assert.EqualValues(t, 1, slow.Load(), "what is in progress is not delivered again")
	assert.EqualValues(t, 2, failing.Load())
}

func TestNATSForcedEventPassesAFloodAndWhatALeaderHeldReturns(t *testing.T) {
	t.Parallel()
	const flood = 1500 // more than a consumer lets through by default
	n := rig.StartNATS(t, nil)
	path := rig.NewLink(t, n.Address)
	stuck := func(ctx context.Context, notice sources.Notice) error {
		if notice.Terms.Mode != api.Forced {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	killed := openNATS(t, "", "--nats-url", path.Address)
	killed.storing = stuck
	killed.run().isWell()
	for i := range flood {
		require.NoError(t, n.Conn.Publish(rig.EventSubject, fmt.Appendf(nil, `{"id": "e%d", "node": "n"}`, i)))
	}
	n.PublishText("not an event")
	n.Publish(rig.Event{ID: "forced", Node: "n", Mode: api.Forced})
	killed.records("forced")

	path.Cut()
	next := openNATS(t, "", "--nats-url", n.URL).run()
	next.until("all are acknowledged", natsSettled(t, n, "LIFEBOAT"))
	assert.GreaterOrEqual(t, len(next.ids()), flood)
}

func TestNATSStatusesComeInOrderOnceAndLateOnesSaySo(t *testing.T) {
	t.Parallel()
	n := rig.StartNATS(t, nil)
	live := n.Record("lifeboat.status.ip-10-0-0-1.ec2.internal")
	r := openNATS(t, "", "--nats-url", n.URL).run()
	r.answers(natsInterruption("e", api.Draining))
	r.answers(natsInterruption("e", api.Draining))
	assert.EqualValues(t, 1, r.amended.Status.Answered)
	r.stop()

	late := natsInterruption("e", api.Draining, api.Drained, api.Cancelled)
	late.Status.Answered, late.Status.Message = 1, "Called off"
	next := openNATS(t, "", "--nats-url", n.URL).run()
	next.answers(late)
	assert.EqualValues(t, 3, next.amended.Status.Answered)

	const node = "ip-10-0-0-1.ec2.internal"
	want := []natsAnswer{
		{ID: "e", Node: node, Phase: api.Draining, Current: api.Draining},
		{ID: "e", Node: node, Phase: api.Drained, Current: api.Cancelled, Message: "No longer Drained: now Cancelled"},
		{ID: "e", Node: node, Phase: api.Cancelled, Current: api.Cancelled, Message: "Called off"},
	}
	next.until("all have come", func() bool { return len(live()) >= len(want) })
	assert.Equal(t, want, natsAnswers(t, live()))

	// A leader that is killed before it has stored Answered repeats itself, but not in the stream.
	next.stop()
	openNATS(t, "", "--nats-url", n.URL).run().answers(late)
	assert.Equal(t, want, natsKept(t, n, "LIFEBOAT_STATUS", "lifeboat.status.>"))
}

func TestNATSOutlivesOutages(t *testing.T) {
	t.Parallel()
	n := rig.StartNATS(t, nil)
	path := rig.NATSLink{Link: rig.NewLink(t, n.Address)}
	n.Stop()
	r := openNATS(t, "", "--nats-url", path.Address)
	require.ErrorContains(t, r.source.Check(t.Context()), "cannot connect")
	r.run().isUnwell("cannot connect")
	_, err := r.source.Answer(t.Context(), r, natsInterruption("early", api.Drained))
	require.ErrorContains(t, err, "cannot connect")
	n.Start()
	r.converses(n, "after an outage at the start")

	for says, damage := range map[string]func(){
		"no such words": func() { path.Fail("no such words") },
		"Authorization": func() { path.Fail("Authorization Violation") },
		"stale":         path.Stall,
	} {
		damage()
		r.until("it says "+says, func() bool { return strings.Contains(fmt.Sprint(r.healthSoFar()), says) })
		n.Publish(rig.Event{ID: "during " + says, Node: "n"})
		path.Mend()
		r.records("during " + says)
		r.converses(n, "after "+says)
	}
}

func TestNATSRemakesWhatIsDeleted(t *testing.T) {
	t.Parallel()
	n := rig.StartNATS(t, nil)
	r := openNATS(t, "", "--nats-url", n.URL).run()
	r.converses(n, "first")

	require.NoError(t, n.JetStream.DeleteConsumer(t.Context(), "LIFEBOAT", "lifeboat"))
	n.Publish(rig.Event{ID: "with no consumer", Node: "n"})
	r.records("with no consumer")

	_, err := n.JetStream.PauseConsumer(t.Context(), "LIFEBOAT", "lifeboat", time.Now().Add(time.Hour))
	require.NoError(t, err)
	r.isUnwell("nats consumer resume")

	require.NoError(t, n.JetStream.DeleteStream(t.Context(), "LIFEBOAT"))
	require.NoError(t, n.JetStream.DeleteStream(t.Context(), "LIFEBOAT_STATUS"))
	r.converses(n, "with no streams")
	assert.Len(t, natsKept(t, n, "LIFEBOAT_STATUS", "lifeboat.status.>"), 1)
	assert.Empty(t, r.faults())
	stream, err := n.JetStream.Stream(t.Context(), "LIFEBOAT_STATUS")
	require.NoError(t, err)
	assert.Equal(t, 24*time.Hour, stream.CachedInfo().Config.MaxAge)
}

func TestNATSGoesOnWhenOneServerOfAClusterIsLost(t *testing.T) {
	t.Parallel()
	peers := []string{rig.Address(t), rig.Address(t), rig.Address(t)}
	var servers []*rig.NATS
	var urls []string
	for i, peer := range peers {
		n := rig.StartNATS(t, func(o *server.Options) {
			o.ServerName, o.Routes = fmt.Sprint("server-", i), server.RoutesFromStr("nats://"+strings.Join(peers, ",nats://"))
			o.Cluster = server.ClusterOpts{Name: "c", Host: "127.0.0.1", Port: int(netip.MustParseAddrPort(peer).Port())}
		})
		servers, urls = append(servers, n), append(urls, n.URL)
	}
	sender := servers[2]
	// Streams that are made before all three have joined get one replica.
	r := openNATS(t, "", "--nats-url", strings.Join(urls[:2], ","))
	r.until("the cluster has formed", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := sender.JetStream.CreateStream(ctx, jetstream.StreamConfig{Name: "PROBE", Replicas: 3})
		return err == nil
	})
	r.run().converses(sender, "before")
	assert.Empty(t, r.faults(), "no stream is on one server alone")
	servers[0].Stop()
	r.converses(sender, "after")
}

func TestNATSUsesAnExistingStreamAsItIs(t *testing.T) {
	t.Parallel()
	n := rig.StartNATS(t, nil)
	stream, err := n.JetStream.CreateStream(t.Context(), jetstream.StreamConfig{Name: "OPS", Subjects: []string{"lifeboat.>"}, MaxAge: time.Hour})
	require.NoError(t, err)
	before := stream.CachedInfo().Config
	for _, consumer := range []jetstream.ConsumerConfig{
		{Durable: "lifeboat", MaxDeliver: 3, MaxRequestBatch: 5, MaxRequestExpires: time.Second},
		{Durable: "careless", AckPolicy: jetstream.AckAllPolicy},
	} {
		_, err = stream.CreateConsumer(t.Context(), consumer)
		require.NoError(t, err)
	}

	for config, says := range map[string]string{
		"nats: {}":                                "set nats.stream to",
		"nats: {stream: OPS, subject: other.>}":   "stores [lifeboat.>], not other.>",
		"nats: {stream: OPS, consumer: careless}": "does not wait for each message",
	} {
		wrong := openNATS(t, config, "--nats-url", n.URL).run()
		wrong.isUnwell(says)
		assert.NotContains(t, wrong.healthSoFar(), nil, "it never looked well")
		assert.Contains(t, fmt.Sprint(wrong.faults()), says)
		wrong.stop()
	}

	r := openNATS(t, "nats: {stream: OPS}", "--nats-url", n.URL).run()
	r.converses(n, "e")
	r.until("its own status has passed by", natsSettled(t, n, "OPS"))
	assert.Equal(t, []string{"e"}, r.ids(), "a status is not an event")
	assert.Len(t, natsKept(t, n, "OPS", "lifeboat.status.>"), 1)
	assert.Regexp(t, `--wait 5s .* --max-deliver=-1 .* --max-pending`, fmt.Sprint(r.faults()))
	after, err := stream.Info(t.Context())
	require.NoError(t, err)
	assert.Equal(t, before, after.Config)
}

func TestNATSWorksWithoutJetStream(t *testing.T) {
	t.Parallel()
	n := rig.StartNATS(t, func(o *server.Options) { o.JetStream = false })
	unaware := openNATS(t, "", "--nats-url", n.URL)
	require.ErrorContains(t, unaware.source.Check(t.Context()), "nats.core")
	assert.Contains(t, fmt.Sprint(unaware.faults()), "nats.core")

	r := openNATS(t, "nats: {core: true, subject: ops.drain}", "--nats-url", n.URL)
	require.NoError(t, r.source.Check(t.Context()))
	assert.Empty(t, r.faults())
	r.run()
	for _, id := range []string{"before an outage", "after it"} {
		r.isWell()
		require.NoError(t, n.Conn.Publish("ops.drain", fmt.Appendf(nil, `{"id": %q, "node": "n"}`, id)))
		require.NoError(t, n.Conn.Publish("ops.drain", []byte(`{}`)))
		r.records(id)
		r.answers(natsInterruption(id, api.Drained))
		r.until("both are answered", func() bool { return len(n.Statuses(id)) == 1 && len(n.Rejected()) == len(r.ids()) })
		n.Stop()
		r.isUnwell("connect")
		n.Start()
	}
}

func TestNATSDryRunAndDoctorLeaveNoTrace(t *testing.T) {
	t.Parallel()
	n := rig.StartNATS(t, nil)
	dry := openNATS(t, "", "--nats-url", n.URL)
	dry.dryRun = true
	require.NoError(t, dry.source.Check(t.Context()))
	assert.Len(t, dry.faults(), 3, "two streams and a consumer are yet to be made")
	dry.run().isUnwell("a dry run creates none")
	account, err := n.JetStream.AccountInfo(t.Context())
	require.NoError(t, err)
	assert.Zero(t, account.Streams)

	leader := openNATS(t, "", "--nats-url", n.URL).run()
	leader.isWell()
	leader.stop()
	n.PublishText(`{"id": "bad"}`)
	n.Publish(rig.Event{ID: "one", Node: "n"})
	dry.records("one")
	n.Stop()
	n.Start()
	n.Publish(rig.Event{ID: "two", Node: "n"})
	dry.records("two")
	assert.Equal(t, []string{"one", "two"}, dry.ids(), "it goes on where it was")
	assert.Empty(t, dry.faults())
	assert.Empty(t, n.Rejected())

	consumer, err := n.JetStream.Consumer(t.Context(), "LIFEBOAT", "lifeboat")
	require.NoError(t, err)
	assert.EqualValues(t, 3, consumer.CachedInfo().NumPending, "all three wait for a real run")
}
