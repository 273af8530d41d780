package nats

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// slip is a receipt that notes what it is told.
type slip struct {
	mu   sync.Mutex
	told []string
}

func (s *slip) Ack() error                         { return s.note("ack") }
func (s *slip) NakWithDelay(d time.Duration) error { return s.note("return in " + d.String()) }
func (s *slip) InProgress() error                  { return s.note("working") }

func (s *slip) note(word string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.told = append(s.told, word)
	return nil
}

func (s *slip) heard() []string {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.told)
}

func messageOf(t *testing.T, body string) (*message, *slip) {
	e, refusal := parse(nil, []byte(body))
	require.Nil(t, refusal)
	s := &slip{}
	return &message{event: e, size: len(body), receipt: s}, s
}

// offered starts an intake, and returns how to send it an event.
func offered(ctx context.Context, t *testing.T, record func(context.Context, *message) error) (*intake, func(string) *slip) {
	in := startIntake(ctx, record)
	synctest.Wait()
	return in, func(body string) *slip {
		m, s := messageOf(t, body)
		require.True(t, in.offer(m))
		return s
	}
}

// stuckUnlessUrgent stores a forced event or an end at once, and nothing else ever.
func stuckUnlessUrgent(ctx context.Context, m *message) error {
	if m.terms.Mode == "voluntary" {
		<-ctx.Done()
	}
	return ctx.Err()
}

func TestASlowEventIsKeptInProgressAndAcknowledgedOnceStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := make(chan error)
		_, send := offered(t.Context(), t, func(context.Context, *message) error { return <-stored })
		s := send(plain)
		time.Sleep(3 * time.Second)
		assert.Equal(t, []string{"working", "working"}, s.heard())
		stored <- nil
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"working", "working", "ack"}, s.heard())
	})
}

func TestAnEventThatWasNotStoredReturnsInFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, send := offered(t.Context(), t, func(context.Context, *message) error { return errors.New("down") })
		assert.Equal(t, []string{"return in 5s"}, send(plain).heard())
	})
}

func TestAnEventThatCannotReturnIsTriedUntilItIsStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back, stored := time.Now().Add(time.Hour), make(chan time.Time, 2)
		in, _ := offered(t.Context(), t, func(context.Context, *message) error {
			if time.Now().Before(back) {
				return errors.New("down")
			}
			stored <- time.Now()
			return nil
		})
		m, _ := messageOf(t, plain)
		m.receipt = nil
		require.True(t, in.offer(m))
		assert.WithinDuration(t, back, <-stored, 2*time.Second)
	})
}

func TestAForcedEventPassesAnyNumberOfVoluntaryOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, send := offered(t.Context(), t, stuckUnlessUrgent)
		for _, body := range []string{plain, with(`"deadline":"2027-03-01T06:00:00Z"`)} {
			first, _ := messageOf(t, body)
			taken := 0
			for ; in.offer(new(*first)); taken++ {
				require.LessOrEqual(t, taken, laneMessages+laneWorkers, "what is held has a bound")
			}
			assert.GreaterOrEqual(t, taken, laneMessages)
		}
		assert.Equal(t, []string{"ack"}, send(with(`"mode":"forced"`)).heard())
	})
}

func TestLargeEventsAreBoundedByTheirSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, _ := offered(t.Context(), t, stuckUnlessUrgent)
		large, _ := messageOf(t, plain)
		large.size = laneBytes / 2
		assert.Equal(t, []bool{true, true, false}, []bool{in.offer(new(*large)), in.offer(new(*large)), in.offer(new(*large))})
	})
}

func TestAnEndPassesItsSlowEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, send := offered(t.Context(), t, stuckUnlessUrgent)
		for range laneWorkers {
			send(plain)
		}
		assert.Equal(t, []string{"ack"}, send(with(`"action":"cancel"`)).heard())
	})
}

func TestAShutdownHandsBackWhatIsHeldAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		in, send := offered(ctx, t, stuckUnlessUrgent)
		var slips []*slip
		for range laneWorkers + 1 {
			slips = append(slips, send(plain))
		}
		stop()
		in.handBack()
		for _, s := range slips {
			assert.Equal(t, []string{"return in 0s"}, s.heard())
		}
	})
}
