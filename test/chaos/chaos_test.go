// Package chaos runs the real binary through a stream of events while its replicas and services fail.
//
// Each node has one story: the events that it gets, and what people and clouds do around them. A witness
// notes what the API server, the kubelets, NATS and the AWS stand-in saw, and the verdict rests on that alone.
package chaos

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/test/rig"
)

const (
	// pace is the mean time from one event to the next.
	pace = 80 * time.Millisecond
	// patience is how long it may be, once every story has begun, until the next one ends.
	patience = time.Minute
	tick     = 20 * time.Millisecond
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestNoNoticeIsLost(t *testing.T) {
	seed, events := number(t, "SEED", 1), number(t, "EVENTS", 150)
	r := &run{Cluster: rig.New(t), seed: uint64(seed), places: 5 + events/50, counts: map[string]int{}} //nolint:gosec // not negative
	r.cast(events)
	r.witness = watch(r)
	faults := newFaults(r)

	r.began = time.Now()
	r.faultsEnd = r.began.Add(time.Duration(events) * pace)
	for i, s := range r.stories {
		r.spawn(func(a *actor) { s.play(a, time.Duration(i*events)*pace/time.Duration(len(r.stories))) })
	}
	faults.spawn()
	r.play()
	r.Eventually("every message is deleted from the queue", r.Queue.Empty)
	r.Eventually("every event is acknowledged", r.witness.streamIsRead)
	r.Sleep(time.Second) // for a late duplicate to do its harm

	faults.checkReplicas()
	evidence := r.witness.evidence()
	for _, breach := range judge(evidence) {
		t.Error(breach)
	}
	require.GreaterOrEqual(t, r.counts["events"], events)
	r.report(evidence)
}

func number(t *testing.T, name string, fallback int) int {
	t.Helper()
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(fallback)))
	require.NoError(t, err, name)
	require.Positive(t, n, name)
	return n
}

// run is one seed's run. Its actors take turns on the test's goroutine, so they share it without locks.
type run struct {
	*rig.Cluster

	seed uint64
	// places is how many nodes voluntary drains may cordon at once.
	places           int
	began, faultsEnd time.Time
	stories          []*story
	witness          *witness
	actors           []*actor
	spawned          uint64
	counts           map[string]int
}

// actor is a coroutine with dice of its own, so that the seed fixes its choices whatever the timing.
type actor struct {
	dice   *rand.Rand
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	// awaits is what the actor is waiting for, and ready tells whether that has come.
	awaits func() string
	ready  func() bool
}

func (r *run) spawn(act func(*actor)) {
	r.spawned++
	a := &actor{dice: rand.New(rand.NewPCG(r.seed, r.spawned)), ready: func() bool { return true }}
	a.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		a.yield = yield
		act(a)
	})
	r.actors = append(r.actors, a)
}

func (a *actor) await(what func() string, ready func() bool) {
	a.awaits, a.ready = what, ready
	a.yield(struct{}{})
}

func (a *actor) sleep(period time.Duration) {
	end := time.Now().Add(period)
	a.await(func() string { return "time to pass" }, func() bool { return time.Now().After(end) })
}

// between draws a duration.
func (a *actor) between(least, most time.Duration) time.Duration {
	return least + time.Duration(a.dice.Int64N(int64(most-least)))
}

// play gives the actors their turns until all have ended.
func (r *run) play() {
	for lastEnd := time.Now(); len(r.actors) > 0; {
		if min(time.Since(r.faultsEnd), time.Since(lastEnd)) > patience {
			for _, a := range r.actors[:min(len(r.actors), 20)] {
				r.T.Errorf("still waiting for %s", a.awaits())
			}
			r.T.Fatalf("%d stories did not reach their end", len(r.actors))
		}
		r.actors = slices.DeleteFunc(r.actors, func(a *actor) bool {
			for a.ready() {
				if _, goesOn := a.resume(); !goesOn {
					lastEnd = time.Now()
					return true
				}
			}
			return false
		})
		r.Sleep(tick)
	}
}

func (r *run) report(e evidence) {
	var stops, hooks, repeats int
	for _, n := range e.nodes {
		stops, hooks, repeats = stops+len(n.stops), hooks+min(len(n.completions), 1), repeats+max(len(n.completions)-1, 0)
	}
	row := func(name string, format string, args ...any) {
		fmt.Printf("%-28s %s\n", name, fmt.Sprintf(format, args...))
	}
	row("Seed", "%d", r.seed)
	row("Time", "%s", time.Since(r.began).Round(time.Second))
	row("Events", "%d on %d nodes", r.counts["events"], len(r.stories))
	row("Besides", "%d duplicates, %d foreign or unreadable", r.counts["duplicates"], r.counts["noise"])
	row("Replicas", "%d killed, %d shut down, %d frozen", r.counts["killed"], r.counts["shut down"], r.counts["frozen"])
	row("Outages", "%d of the API server, %d of AWS, %d of NATS", r.counts["API"], r.counts["AWS"], r.counts["NATS"])
	row("Pods told to stop", "%d", stops)
	row("Hooks completed", "%d, with %d repeated calls", hooks, repeats)
	row("Voluntary cordons at once", "at most %d of %d allowed", e.peak, e.places)
	row("Broken rules", "%d", len(judge(e)))
}
