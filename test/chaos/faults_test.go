package chaos

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

// faults breaks the replicas and each service, all independently.
type faults struct {
	*run

	config   string
	replicas [2]*rig.Replica
	frozen   *rig.Replica
}

func newFaults(r *run) *faults {
	maxUnavailable := r.places
	for _, s := range r.stories {
		if s.set.cordoned {
			maxUnavailable++
		}
	}
	r.AWS.Seed(r.seed)
	r.AWS.SetHookTimeout(fakeaws.DefaultHook, 10*time.Minute) // so that no deadline excuses an early completion
	f := &faults{run: r, config: fmt.Sprintf(`
voluntary: {maxUnavailable: %d}
conditions:
  maxUnhealthy: 100%%
  rules: [{type: KernelDeadlock, for: 500ms, clearFor: 500ms, mode: forced}]`, maxUnavailable)}
	f.replicas = [2]*rig.Replica{r.StartLeader(rig.Linked, rig.Config(f.config)), r.Start(rig.Linked, rig.Config(f.config))}
	return f
}

func (f *faults) spawn() {
	const slow = 100 * time.Millisecond
	f.deal(f.killLeader, f.shutDownLeader, f.freezeLeader, f.killAny)

	api := func(damage func(*rig.APILink)) func(*actor) {
		return f.outage("API", f.onEach(func(r *rig.Replica) { damage(r.API) }), f.onEach(func(r *rig.Replica) { r.API.Mend() }))
	}
	f.deal(api((*rig.APILink).Cut), api((*rig.APILink).Stall), api(func(l *rig.APILink) { l.Slow(slow) }), api(failSome))

	nats := func(damage func(rig.NATSLink)) func(*actor) {
		return f.outage("NATS", f.onEach(func(r *rig.Replica) { damage(r.NATS) }), f.onEach(func(r *rig.Replica) { r.NATS.Mend() }))
	}
	f.deal(nats(rig.NATSLink.Cut), nats(rig.NATSLink.Stall), nats(func(l rig.NATSLink) { l.Slow(slow) }),
		nats(func(l rig.NATSLink) { l.Fail("Authorization Violation") }))

	aws := func(damage fakeaws.Faults) func(*actor) {
		return f.outage("AWS", func() { f.AWS.SetFaults(damage) }, func() { f.AWS.SetFaults(fakeaws.Faults{}) })
	}
	f.deal(aws(fakeaws.Faults{Down: true}), aws(fakeaws.Faults{Silent: true}), aws(fakeaws.Faults{Latency: 5 * slow}),
		aws(fakeaws.Faults{Errors: 0.3, Throttled: 0.2, BatchFailures: 0.3}))
}

// deal goes through some faults in a random order: once whole, and then for as long as stories begin.
func (f *faults) deal(deck ...func(*actor)) {
	f.run.spawn(func(a *actor) {
		for round := 0; round == 0 || time.Now().Before(f.faultsEnd); round++ {
			for _, i := range a.dice.Perm(len(deck)) {
				if round == 0 {
					a.sleep(a.between(time.Second, 2*time.Second))
				} else if a.sleep(a.between(2*time.Second, 8*time.Second)); time.Now().After(f.faultsEnd) {
					return
				}
				deck[i](a)
			}
		}
	})
}

func (f *faults) outage(service string, damage, mend func()) func(*actor) {
	return func(a *actor) {
		f.counts[service]++
		damage()
		a.sleep(a.between(500*time.Millisecond, 5*time.Second))
		mend()
	}
}

func (f *faults) onEach(do func(*rig.Replica)) func() {
	return func() {
		for _, replica := range f.replicas {
			do(replica)
		}
	}
}

// failSome refuses three requests in seven.
func failSome(link *rig.APILink) {
	answers := []int{http.StatusInternalServerError, 0, http.StatusTooManyRequests, 0, http.StatusServiceUnavailable, 0, 0}
	var turn atomic.Int32
	link.Fail(func(*http.Request) int { return answers[int(turn.Add(1))%len(answers)] })
}

// leader waits for a replica that is not frozen to lead, and returns its place.
func (f *faults) leader(a *actor) int {
	for {
		f.checkReplicas()
		if i := slices.IndexFunc(f.replicas[:], func(r *rig.Replica) bool { return r != f.frozen && r.Leads() }); i >= 0 {
			return i
		}
		next := time.Now().Add(200 * time.Millisecond)
		a.await(func() string { return "a replica to lead" }, func() bool { return time.Now().After(next) })
	}
}

// busyLeader is leader, after it has had a moment to start on its work.
func (f *faults) busyLeader(a *actor) int {
	i := f.leader(a)
	a.sleep(a.between(0, time.Second))
	return i
}

func (f *faults) killLeader(a *actor) { f.kill(f.busyLeader(a)) }
func (f *faults) killAny(a *actor)    { f.kill(a.dice.IntN(len(f.replicas))) }

func (f *faults) kill(i int) {
	f.checkReplicas()
	f.counts["killed"]++
	f.replicas[i].Kill()
	f.replace(i)
}

func (f *faults) shutDownLeader(a *actor) {
	i := f.busyLeader(a)
	f.checkReplicas()
	f.counts["shut down"]++
	f.replicas[i].Terminate()
	a.await(func() string { return "the leader to exit" }, f.replicas[i].Exited)
	f.replace(i)
}

func (f *faults) freezeLeader(a *actor) {
	f.frozen = f.replicas[f.busyLeader(a)]
	f.counts["frozen"]++
	f.frozen.Freeze()
	f.busyLeader(a)
	f.frozen.Thaw()
	f.frozen = nil
}

func (f *faults) replace(i int) { f.replicas[i] = f.Launch(rig.Linked, rig.Config(f.config)) }

func (f *faults) checkReplicas() {
	for _, replica := range f.replicas {
		if replica.Exited() {
			f.T.Fatalf("a replica exited by itself, with code %d", replica.ExitCode())
		}
	}
}
