package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/sources"
	natssource "github.com/lifeboat/lifeboat/sources/nats"
	"github.com/lifeboat/lifeboat/test/rig"
)

// natsReader is the NATS source on a real server, with a store in memory where the cluster would be.
type natsReader struct {
	sources.Store
	t      *testing.T
	source sources.Source
	stop   func()

	dryRun bool
	// storing, if set, is called before a notice counts as recorded.
	storing func(context.Context, sources.Notice) error

	mu       sync.Mutex
	recorded []string
	reports  []error
	amended  *api.Interruption
}

func openNATS(t *testing.T, config string, flags ...string) *natsReader {
	t.Helper()
	plugin, set := natssource.New(), pflag.NewFlagSet("", pflag.ContinueOnError)
	plugin.Flags(set)
	require.NoError(t, set.Parse(flags))
	require.NoError(t, setting.Load([]byte(config), plugin))
	source, err := plugin.Open(t.Context(), nil)
	require.NoError(t, err)
	return &natsReader{t: t, source: source}
}

func (r *natsReader) run() *natsReader {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = r.source.Run(ctx, r) })
	r.stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(r.stop)
	return r
}

func (r *natsReader) DryRun() bool              { return r.dryRun }
func (*natsReader) Skip(string, sources.Result) {}

func (r *natsReader) Record(ctx context.Context, notice sources.Notice) (sources.Outcome, error) {
	if r.storing != nil {
		if err := r.storing(ctx, notice); err != nil {
			return sources.Outcome{}, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recorded = append(r.recorded, notice.ID)
	return sources.Outcome{Result: sources.Recorded}, nil
}

// Amend leaves the caller's copy as it is, like a cache that lags.
func (r *natsReader) Amend(_ context.Context, name string, change func(*api.Interruption)) error {
	r.amended = natsInterruption(name)
	change(r.amended)
	return nil
}

func (r *natsReader) Health(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reports = append(r.reports, err)
}

func (r *natsReader) ids() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.recorded)
}

func (r *natsReader) healthSoFar() []error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]error{errors.New("not reported")}, r.reports...)
}

func (r *natsReader) until(what string, condition func() bool) {
	r.t.Helper()
	for end := time.Now().Add(30 * time.Second); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			r.t.Fatalf("waited in vain until %s; health: %v", what, slices.Compact(r.healthSoFar()))
		}
	}
}

func (r *natsReader) records(id string) {
	r.t.Helper()
	r.until(id+" is recorded", func() bool { return slices.Contains(r.ids(), id) })
}

func (r *natsReader) isWell() {
	r.t.Helper()
	r.until("it is well", func() bool { h := r.healthSoFar(); return h[len(h)-1] == nil })
}

func (r *natsReader) isUnwell(says string) {
	r.t.Helper()
	r.until("it says "+says, func() bool {
		h := r.healthSoFar()
		return h[len(h)-1] != nil && strings.Contains(h[len(h)-1].Error(), says)
	})
}

// answers calls Answer as the handler does, until it has nothing left to do.
func (r *natsReader) answers(i *api.Interruption) {
	r.t.Helper()
	r.until(i.Name+" is answered", func() bool {
		again, err := r.source.Answer(r.t.Context(), r, i)
		return err == nil && again.IsZero()
	})
}

// converses shows that an event gets in, and that its status gets out.
func (r *natsReader) converses(n *rig.NATS, id string) {
	r.t.Helper()
	r.isWell()
	n.Publish(rig.Event{ID: id, Node: "n"})
	r.records(id)
	r.answers(natsInterruption(id, api.Drained))
	r.until("the sender is told", func() bool { return len(n.Statuses(id)) > 0 })
}

// faults lists what the doctor finds, each with its mend.
func (r *natsReader) faults() (faults []string) {
	for _, f := range r.source.(sources.Doctor).Diagnose(r.t.Context()) {
		if f.Fault != "" {
			require.NotEmpty(r.t, f.Mend, f.Fault)
			faults = append(faults, f.Check+": "+f.Fault+": "+f.Mend)
		}
	}
	return faults
}

func natsInterruption(id string, phases ...api.Phase) *api.Interruption {
	i := &api.Interruption{
		ObjectMeta: metav1.ObjectMeta{Name: id, UID: types.UID(id)},
		Spec:       api.Spec{Node: api.Node{Name: "ip-10-0-0-1.ec2.internal"}, Event: api.Event{ID: id}},
	}
	for _, phase := range phases {
		i.Status.Enter(phase, time.Now())
	}
	return i
}

// natsAnswer is a status or a refusal.
type natsAnswer struct {
	ID, Node, Message, Field, Reason string
	Phase, Current                   api.Phase
	Nodes                            []string
}

func natsAnswers(t *testing.T, messages []*nats.Msg) []natsAnswer {
	answers := make([]natsAnswer, len(messages))
	for i, message := range messages {
		require.NoError(t, json.Unmarshal(message.Data, &answers[i]))
	}
	return answers
}

// natsKept reads what a stream has kept on a subject, as a sender that comes late.
func natsKept(t *testing.T, n *rig.NATS, stream, subject string) []natsAnswer {
	t.Helper()
	consumer, err := n.JetStream.CreateConsumer(t.Context(), stream, jetstream.ConsumerConfig{FilterSubject: subject, AckPolicy: jetstream.AckNonePolicy})
	require.NoError(t, err)
	batch, err := consumer.FetchNoWait(100)
	require.NoError(t, err)
	var messages []*nats.Msg
	for message := range batch.Messages() {
		messages = append(messages, &nats.Msg{Data: message.Data()})
	}
	require.NoError(t, batch.Error())
	return natsAnswers(t, messages)
}

// natsSettled is the condition that every event has been read and acknowledged.
func natsSettled(t *testing.T, n *rig.NATS, stream string) func() bool {
	return func() bool {
		consumer, err := n.JetStream.Consumer(t.Context(), stream, "lifeboat")
		return err == nil && consumer.CachedInfo().NumPending == 0 && consumer.CachedInfo().NumAckPending == 0
	}
}
