package handler

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/nodes"
)

// world is a small cluster around Decide and Admit. It judges each write by what it knows to be true, not
// by the marks that the rules go by.
type world struct {
	t        *rapid.T
	now      time.Time
	policy   *Policy
	limit    int
	machines []*machine
	budget   *drain.Budget
	serial   int
}

type machine struct {
	node          *corev1.Node
	pods          []*drain.Pod
	interruptions []*api.Interruption

	// What is true.
	cordonIsOurs, kept, rivalled bool
	// What the controller remembers, and a restart loses.
	watched   bool
	verdict   Verdict
	candidate *Candidate
	moving    Moving
}

func newWorld(t *rapid.T) *world {
	w := &world{t: t, now: t0, policy: DefaultPolicy(), limit: rapid.IntRange(1, 3).Draw(t, "limit"), budget: &drain.Budget{Name: "shared"}}
	w.policy.Voluntary.MaxUnavailable = count(w.limit)
	w.policy.Voluntary.WhenBlocked = rapid.SampledFrom([]api.WhenBlocked{api.BlockedWait, api.BlockedCordon}).Draw(t, "whenBlocked")
	for n := range rapid.IntRange(2, 5).Draw(t, "nodes") {
		m := &machine{node: aNode(fmt.Sprint("node-", n))}
		for range rapid.IntRange(0, 3).Draw(t, "pods") {
			w.addPod(m)
		}
		w.machines = append(w.machines, m)
	}
	return w
}

func (w *world) name(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, w.serial)
}

func (w *world) addPod(m *machine) {
	kinds := []func(*drain.Pod){protected, under(w.budget), graceOf(20 * time.Minute), needing(2), needing(1)}
	m.pods = append(m.pods, aPod(w.name("pod-"), rapid.SampledFrom(kinds).Draw(w.t, "kind")))
}

// edit changes a node as the API server does, into a new object.
func (m *machine) edit(changes ...func(*corev1.Node)) { m.node = with(m.node.DeepCopy(), changes...) }

func (m *machine) active(now time.Time) []*api.Interruption {
	return where(m.interruptions, func(i *api.Interruption) bool {
		return unfinished(i) && i.Spec.End == "" && i.Spec.Mode != api.Notify && !i.Spec.NotBefore.After(now)
	})
}

// doomed reports whether anything gives the right to force: a forced notice, or a deadline that is near.
func (m *machine) doomed(now time.Time) bool {
	return slices.ContainsFunc(m.active(now), func(i *api.Interruption) bool {
		return i.Spec.Mode == api.Forced || !i.Spec.Deadline.IsZero() && i.Spec.Deadline.Sub(now) <= 20*time.Minute
	})
}

func (m *machine) down() bool { return m.node.Spec.Unschedulable || !nodes.Ready(m.node) }

// pass makes the reconciler's writes in its order, and stops after some of them as a crash would.
func (w *world) pass(m *machine, admitted *Candidate, writes int) {
	s := Situation{Now: w.now, Policy: w.policy, Node: m.node, Interruptions: m.interruptions, Verdict: m.verdict}
	if s.Verdict.Admitted = admitted; m.watched {
		s.Contents = &drain.Contents{Pods: m.pods}
	}
	d := Decide(s)
	mark, report := func() { w.mark(m, d) }, func() { m.interruptions = s.stored(d).Interruptions }
	order := []func(){mark, func() { w.take(m, d) }, report}
	if drain.MarksOf(m.node).Stage.Held() && !d.Want.Stage.Held() {
		order = []func(){report, mark}
	}
	for _, write := range order[:min(writes, len(order))] {
		write()
	}
	m.watched, m.candidate, m.moving = d.NeedsPods, d.Candidate, d.Moving
}

func (w *world) mark(m *machine, d Decision) {
	marked := drain.Marked(m.node, d.Want, w.now)
	switch was, is := m.node.Spec.Unschedulable, marked.Spec.Unschedulable; {
	case !was && is:
		require.NotEmpty(w.t, m.active(w.now), "a cordon with no cause")
		if !m.doomed(w.now) && !m.down() {
			down := where(w.machines, func(other *machine) bool { return other.down() && !other.kept })
			require.Less(w.t, len(down), w.limit, "maxUnavailable is exceeded")
		}
		m.cordonIsOurs = true
	case was && !is:
		require.True(w.t, m.cordonIsOurs && !m.kept && !m.rivalled, "a cordon that must stay is undone")
		m.cordonIsOurs = false
	}
	if !drain.SameMarks(m.node, marked) {
		m.node = marked
	}
}

func (w *world) take(m *machine, d Decision) {
	for _, step := range d.Steps {
		if step.Action == drain.Annotate {
			if delete(step.Pod.Annotations, drain.DeadlineAnnotation); !step.Deadline.IsZero() {
				step.Pod.Annotations[drain.DeadlineAnnotation] = step.Deadline.Format(time.RFC3339)
			}
			continue
		}
		require.NotEmpty(w.t, m.active(w.now), "an eviction with no cause")
		if !m.doomed(w.now) {
			require.False(w.t, slices.ContainsFunc(m.pods, isProtected), "a voluntary drain evicts from a protected node")
			require.Equal(w.t, drain.Step{Action: drain.Evict, Pod: step.Pod}, step, "a voluntary drain deletes, or cuts a grace period")
			require.True(w.t, m.cordonIsOurs && !m.rivalled, "a voluntary drain evicts under someone else's cordon")
		}
		if len(step.Pod.Budgets) > 0 && step.Action == drain.Evict {
			require.True(w.t, w.budget.HasRoom, "a spent budget is asked")
			w.budget.HasRoom = false
		}
		step.Pod.Told, step.Pod.ExitBy = true, w.now.Add(step.Pod.Grace)
	}
}

func isProtected(pod *drain.Pod) bool {
	return !pod.Told && pod.Annotations["lifeboat.sh/do-not-evict"] == "true"
}

// round is one of the admitter's.
func (w *world) round(writes int) {
	byName := map[string]*machine{}
	fleet := Fleet{Now: w.now, Policy: w.policy, RoomiestFirst: slices.Clone[[]*corev1.Node], Usage: func(name string) (used drain.Resources, known bool) {
		for _, pod := range byName[name].pods {
			used = used.Plus(pod.Requests)
		}
		return used, true
	}}
	for _, m := range w.machines {
		byName[m.node.Name], fleet.Nodes, fleet.Moving = m, append(fleet.Nodes, m.node), fleet.Moving.plus(m.moving)
		if m.candidate != nil {
			fleet.Candidates = append(fleet.Candidates, with(new(*m.candidate), func(c *Candidate) { c.Node = m.node }))
		}
	}
	verdicts, _ := Admit(fleet)
	for _, m := range w.machines {
		if m.verdict = verdicts[m.node.Name]; m.verdict.Admitted != nil {
			w.pass(m, m.verdict.Admitted, writes)
		}
	}
}

func (w *world) restart() {
	for _, m := range w.machines {
		m.watched, m.verdict, m.candidate, m.moving = false, Verdict{}, nil, Moving{}
	}
}

// settle lets the controller and the kubelets work undisturbed.
func (w *world) settle() {
	for range 4 {
		for _, m := range w.machines {
			w.pass(m, nil, 3)
			m.pods = where(m.pods, func(pod *drain.Pod) bool { return !pod.Told })
		}
		w.round(3)
	}
}
