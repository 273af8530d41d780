package chaos

import (
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

// Every pod has this grace period, and takes this long to exit.
const (
	grace    = 2 * time.Second
	shutdown = 500 * time.Millisecond
)

const keepCordonedKey = "lifeboat.sh/keep-cordoned"

var never = time.Unix(1<<40, 0)

// story is a plot on one node.
type story struct {
	plot
	limits
	*actor

	run    *run
	node   *rig.Node
	pod    *corev1.Pod
	budget *policyv1.PodDisruptionBudget
	// repeats are the messages that will be sent again.
	repeats []func()
}

// limits are the times before which something must not happen.
type limits struct{ mayCordon, mayStop, joined time.Time }

// cast deals out plots until they hold so many events, and sets up their nodes.
func (r *run) cast(events int) {
	dice := rand.New(rand.NewPCG(r.seed, 0))
	for all := plots(); events > 0; {
		for _, i := range dice.Perm(len(all)) {
			node := r.NewNode(func(n *corev1.Node) { n.Spec.Unschedulable = all[i].set.cordoned })
			r.stories = append(r.stories, &story{plot: all[i], run: r, node: node})
			events -= all[i].events
		}
	}
	for _, s := range r.stories {
		s.setUp()
	}
	for _, s := range r.stories {
		if s.pod != nil {
			r.Eventually(s.pod.Name+" is Ready", r.HasReady(s.pod.Name, 1))
		}
	}
}

func (s *story) setUp() {
	if s.set.absent {
		return
	}
	s.node.Join()
	s.pod = rig.NewPod("on-"+s.node.Name, rig.Grace(grace), rig.Shutdown(shutdown))
	s.pod.Spec.NodeName = s.node.Name
	if s.set.protected {
		rig.DoNotEvict(s.pod)
	}
	s.run.Create(s.pod)
	if s.set.budgeted {
		// The budget never changes, so its status is written here and no controller has to run.
		s.budget = rig.NewBudget(s.pod.Name, rig.MinAvailable(1))
		s.run.Create(s.budget)
		s.budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, CurrentHealthy: 1, DesiredHealthy: 1, ExpectedPods: 1}
		s.run.Must(s.run.Client.Status().Update(s.run.Ctx, s.budget))
	}
}

func (s *story) play(a *actor, after time.Duration) {
	s.actor = a
	s.sleep(after)
	s.tell(s)
	s.until("every Interruption to finish", func(n *nodeRecord) bool {
		return len(n.interruptions) >= n.want.interruptions && !n.has(func(i *api.Interruption) bool { return !i.Status.Phase.Finished() })
	})
	s.until("the marks to go", func(n *nodeRecord) bool { return len(n.marks()) == 0 })
	for _, i := range s.dice.Perm(len(s.repeats)) {
		s.repeat(s.repeats[i])
	}
}

// deliver sends a message. Some are sent again at once, and some when the story is over, in any order.
func (s *story) deliver(send func()) {
	s.run.counts["events"]++
	send()
	switch s.dice.IntN(5) {
	case 0:
		s.repeat(send)
	case 1:
		s.repeats = append(s.repeats, send)
	}
}

func (s *story) repeat(send func()) {
	s.run.counts["duplicates"]++
	send()
}

func (s *story) enqueue(body string) {
	if s.dice.IntN(3) == 0 {
		body = fakeaws.SNS(body)
	}
	if s.dice.IntN(10) == 0 {
		s.run.counts["noise"] += 3
		s.run.Queue.Send("{not JSON", fakeaws.StateChange("i-0ffffffffffffffff", "terminated", time.Now()))
		s.run.NATS.PublishText(`{"id": "no target"}`)
	}
	s.deliver(func() { s.run.Queue.Send(body) })
}

func (s *story) addressed(event rig.Event) rig.Event {
	event.ID, event.Node = "chg-"+s.node.Name, s.node.Name
	return event
}

func (s *story) publish(event rig.Event) {
	s.deliver(func() { s.run.NATS.Publish(s.addressed(event)) })
}

func (s *story) publishOnce(event rig.Event) {
	s.run.counts["events"]++
	s.run.NATS.Publish(s.addressed(event))
}

func (s *story) signal(status corev1.ConditionStatus) {
	s.run.counts["events"]++
	s.node.SetCondition("KernelDeadlock", status, time.Now())
}

// pause is the time that a person or a machine takes.
func (s *story) pause() { s.sleep(s.between(100*time.Millisecond, 1500*time.Millisecond)) }

func (s *story) until(what string, holds func(*nodeRecord) bool) {
	w := s.run.witness
	s.await(
		func() string {
			return fmt.Sprintf("%s on %s (%s): %s", what, s.node.Name, s.name, w.describe(s.node.Name))
		},
		func() bool { return w.check(s.node.Name, holds) },
	)
}

func (s *story) awaitPhase(phase api.Phase) {
	s.until("the phase "+string(phase), func(n *nodeRecord) bool {
		return n.has(func(i *api.Interruption) bool { return i.Status.Phase == phase })
	})
}

func (s *story) awaitStatus(phase api.Phase) {
	s.until("NATS to hear "+string(phase), func(n *nodeRecord) bool { return !n.heard[phase].IsZero() })
}

func (s *story) awaitHook() {
	s.until("the hook", func(*nodeRecord) bool { return len(s.run.AWS.Completions(s.node.Instance)) > 0 })
}

func (s *story) completeOnceDrained() {
	s.awaitStatus(api.Drained)
	s.pause()
	s.publish(rig.Event{Action: api.Complete})
	s.awaitStatus(api.Completed)
}
