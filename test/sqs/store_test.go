// Package sqs_test runs the SQS source through the real SDK against the stand-in for AWS, with no cluster.
package sqs_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/sources"
	"github.com/lifeboat/lifeboat/sources/sqs"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const foreign = "i-foreign-"

// store counts the notices of each instance. Every instance has a node, unless it is foreign.
type store struct {
	sources.Store

	dryRun bool
	down   atomic.Bool
	// gate, if set, holds every Record but that of i-ours until it is closed.
	gate    chan struct{}
	waiting atomic.Int32

	mu      sync.Mutex
	notices map[string]int
	healthy bool
	fault   error
}

func (s *store) Record(ctx context.Context, notice sources.Notice) (sources.Outcome, error) {
	if s.waiting.Add(1); s.gate != nil && notice.Target.Instance != "i-ours" {
		select {
		case <-s.gate:
		case <-ctx.Done():
			return sources.Outcome{}, ctx.Err()
		}
	}
	if s.down.Load() {
		return sources.Outcome{}, errors.New("the API server is down")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notices[notice.Target.Instance]++
	return sources.Outcome{Result: sources.Recorded}, nil
}

func (s *store) Health(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault, s.healthy = err, err == nil
}

func (*store) Skip(string, sources.Result)           {}
func (*store) OfInstance(string) []*api.Interruption { return nil }
func (*store) InScope(*corev1.Node) bool             { return true }
func (s *store) DryRun() bool                        { return s.dryRun }

func (*store) NodeOf(instance string) *corev1.Node {
	if strings.HasPrefix(instance, foreign) {
		return nil
	}
	return &corev1.Node{}
}

func (*store) Amend(context.Context, string, func(*api.Interruption)) error {
	return errors.New("the API server is down")
}

func (s *store) count(instance string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.notices[instance]
}

func (s *store) has(instance string) func() bool { return func() bool { return s.count(instance) > 0 } }

func (s *store) well() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.healthy
}

func (s *store) failsWith(text string) func() bool {
	return func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.fault != nil && strings.Contains(s.fault.Error(), text)
	}
}

func setUp(t *testing.T) (*fakeaws.Server, *fakeaws.Queue) {
	t.Parallel()
	server := fakeaws.Start()
	t.Cleanup(server.Close)
	return server, server.Queue("events")
}

// environment is the process's own, which the SDK reads as a source opens.
var environment sync.Mutex

func open(t *testing.T, server *fakeaws.Server, queueURLs ...string) sources.Source {
	environment.Lock()
	defer environment.Unlock()
	os.Clearenv()
	for _, variable := range append(server.Env(), "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull) {
		key, value, _ := strings.Cut(variable, "=")
		require.NoError(t, os.Setenv(key, value)) //nolint:usetesting // t.Setenv rules out parallel tests
	}
	plugin, flags := sqs.New(), pflag.NewFlagSet("", pflag.ContinueOnError)
	plugin.Flags(flags)
	require.NoError(t, flags.Set("sqs-queue-url", strings.Join(queueURLs, ",")))
	source, err := plugin.Open(t.Context(), nil)
	require.NoError(t, err)
	return source
}

// run reads until the test ends.
func run(t *testing.T, source sources.Source, s *store) {
	s.notices = map[string]int{}
	var running sync.WaitGroup
	running.Go(func() { _ = source.Run(t.Context(), s) })
	t.Cleanup(running.Wait)
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 25*time.Second, 10*time.Millisecond, what)
}

func spot(instance string) string { return fakeaws.Spot(instance, fakeaws.SpotNotice) }
