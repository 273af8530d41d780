package gate

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// server takes as long as a request's query says, and records when each path arrived.
type server struct {
	transport http.RoundTripper
	start     time.Time
	leading   bool

	mu      sync.Mutex
	arrived map[string][]time.Duration
	calls   sync.WaitGroup
}

func onServer(t *testing.T, test func(*testing.T, *server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &server{start: time.Now(), leading: true, arrived: map[string][]time.Duration{}}
		s.transport = new(Gate).Wrap(s, func() bool { return s.leading })
		test(t, s)
	})
}

func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	s.mu.Lock()
	s.arrived[request.URL.Path] = append(s.arrived[request.URL.Path], time.Since(s.start))
	s.mu.Unlock()
	takes, _ := time.ParseDuration(request.URL.RawQuery)
	select {
	case <-time.After(takes):
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
	if request.URL.Path == "shed" {
		return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Content-Type": {"text/plain"}}, Body: http.NoBody}, nil
	}
	return &http.Response{Body: http.NoBody}, nil
}

func (s *server) post(ctx context.Context, url string) error {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// send starts n requests, and returns once they are in flight or in line.
func (s *server) send(n int, class Class, left time.Duration, url string) {
	for range n {
		s.calls.Go(func() { _ = s.post(With(context.Background(), class, s.start.Add(left)), url) })
	}
	synctest.Wait()
}

func TestTheEarliestDeadlineGoesFirstAndEventsLast(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.send(slots, Forced, time.Hour, "first?1s")
		s.send(1, Background, 0, "event")
		s.send(slots, Forced, 3*time.Minute, "later?1s")
		s.send(slots, Forced, 2*time.Minute, "sooner?1s")
		s.calls.Wait()
		assert.Equal(t, time.Second, s.arrived["sooner"][slots-1])
		assert.Equal(t, 2*time.Second, s.arrived["later"][0])
		assert.Equal(t, 3*time.Second+between, s.arrived["event"][0])
	})
}

func TestForcedWorkNeverWaitsForRoutineWork(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.send(1000, Routine, 0, "voluntary?1s")
		s.send(1, Forced, time.Hour, "forced")
		s.calls.Wait()
		assert.Zero(t, s.arrived["forced"][0])
	})
}

func TestRoutineWorkDoesNotRushInBetweenTwoForcedRequests(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.send(1, Doom, 0, "cordon?10ms")
		s.send(routineSlots, Routine, 0, "voluntary?1s")
		s.calls.Wait()
		assert.Zero(t, s.arrived["voluntary"][besideForcedSlots-1])
		assert.GreaterOrEqual(t, s.arrived["voluntary"][besideForcedSlots], 10*time.Millisecond+between)
		assert.Less(t, s.arrived["voluntary"][routineSlots-1], time.Second)
	})
}

func TestInAStormEvictionsWaitForTheCordons(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.send(20, Doom, 0, "cordon?20ms")
		s.send(1, Forced, 30*time.Second, "nearly due")
		s.send(1, Forced, 2*time.Minute, "eviction")
		for range 20 {
			time.Sleep(50 * time.Millisecond)
			s.send(20, Doom, 0, "cordon?20ms")
		}
		s.calls.Wait()
		assert.Zero(t, s.arrived["nearly due"][0])
		assert.InDelta(t, 1.15, s.arrived["eviction"][0].Seconds(), 0.05)
	})
}

func TestALoneCordonHoldsNothingUpAndOneThatHangsLittle(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.send(2, Doom, 0, "cordon")
		s.send(1, Forced, 2*time.Minute, "eviction")
		s.send(1, Doom, 0, "hung?1h")
		s.send(1, Forced, 2*time.Minute, "eviction")
		s.calls.Wait()
		assert.Equal(t, []time.Duration{0, 525 * time.Millisecond}, s.arrived["eviction"])
		assert.Equal(t, timeout, time.Since(s.start))
	})
}

func TestTheGateNarrowsWhileTheServerShedsLoad(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.send(slots, Forced, time.Hour, "shed")
		s.send(1, Forced, time.Hour, "next")
		s.calls.Wait()
		assert.Equal(t, time.Second, s.arrived["next"][0])
	})
}

func TestARequestThatIsNoLongerWorthItIsDroppedAtItsTurn(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		routine := With(t.Context(), Routine, time.Time{})
		s.send(routineSlots, Routine, 0, "slow?2s")
		require.ErrorIs(t, s.post(WorthFor(routine, time.Second), "late"), ErrOutdated)
		assert.Equal(t, 2*time.Second, time.Since(s.start))
		require.NoError(t, s.post(WorthFor(routine, time.Second), "in time"))
		assert.Empty(t, s.arrived["late"])
	})
}

func TestAnOutdatedRequestAndAFormerLeadersAreNotSent(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		routine := With(t.Context(), Routine, time.Time{})
		s.send(routineSlots, Routine, 0, "slow?2s")
		require.ErrorIs(t, s.post(FreshFor(routine, time.Second), "late"), ErrOutdated)
		s.calls.Wait()
		s.leading = false
		require.ErrorIs(t, s.post(routine, "late"), ErrNotLeading)
		assert.Empty(t, s.arrived["late"])
	})
}
