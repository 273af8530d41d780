package handler

import (
	"flag"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
)

// seeded checks a property on the same cases each time, unless -rapid.seed and -rapid.checks ask for others.
func seeded(t *testing.T, checks int, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]int{"rapid.seed": 1, "rapid.checks": checks} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, f.Value.Set(strconv.Itoa(value)))
			defer func() { require.NoError(t, f.Value.Set(f.DefValue)) }()
		}
	}
	rapid.Check(t, property)
}

// The world checks the safety rules at each write. Here it is driven, and then left to finish.
func TestNoSequenceBreaksARuleAndEveryDrainThatCanProceedDoes(t *testing.T) {
	seeded(t, 2000, func(t *rapid.T) {
		w := newWorld(t)
		happenings := w.happenings()
		for range rapid.IntRange(1, 80).Draw(t, "steps") {
			m := w.machines[rapid.IntRange(0, len(w.machines)-1).Draw(t, "node")]
			happenings[rapid.IntRange(0, len(happenings)-1).Draw(t, "happening")](m)
			w.now = w.now.Add(time.Second)
		}
		w.finish()
	})
}

func (w *world) happenings() []func(*machine) {
	someWrites := func() int { return rapid.IntRange(0, 2).Draw(w.t, "writes") }
	return []func(*machine){
		w.send, w.send, w.send,
		func(m *machine) { w.change(m, func(i *api.Interruption) { i.Spec.End = api.Complete }) },
		func(m *machine) { w.change(m, func(i *api.Interruption) { i.Spec.Mode = w.someMode() }) },
		func(m *machine) { w.change(m, func(i *api.Interruption) { i.Spec.Deadline = w.someTime() }) },
		func(m *machine) { m.interruptions = m.interruptions[min(1, len(m.interruptions)):] },

		func(*machine) { w.settle() },
		func(*machine) { w.settle() },
		func(m *machine) { w.pass(m, nil, 3) },
		func(m *machine) { w.pass(m, nil, 3) },
		func(*machine) { w.round(3) },
		func(m *machine) { w.pass(m, nil, someWrites()); w.restart() },
		func(*machine) { w.round(someWrites()); w.restart() },

		func(m *machine) {
			if !m.node.Spec.Unschedulable { // on a cordoned node, kubectl writes nothing
				m.edit(cordonedByAPerson)
			}
		},
		func(m *machine) { m.edit(uncordoned); m.cordonIsOurs = false },
		func(m *machine) { m.edit(cordonedByAPerson); m.cordonIsOurs = false }, // uncordon and cordon, unseen
		func(m *machine) { m.annotate(drain.KeepCordoned, &m.kept) },
		func(m *machine) { m.annotate("weave.works/kured-reboot-in-progress", &m.rivalled) },
		func(m *machine) { m.edit(notReady) },
		(*machine).reboot,

		w.addPod,
		func(m *machine) { m.pods = m.pods[min(1, len(m.pods)):] },
		func(*machine) { w.budget.HasRoom = true },
		func(*machine) { w.now = w.now.Add(7 * time.Minute) },
	}
}

func (w *world) someMode() api.Mode {
	return rapid.SampledFrom([]api.Mode{api.Voluntary, api.Voluntary, api.Voluntary, api.Cordon, api.Forced, api.Notify}).Draw(w.t, "mode")
}

func (w *world) someTime() (t metav1.Time) {
	if minutes := rapid.SampledFrom([]int{0, 0, 0, 5, 30, 600}).Draw(w.t, "minutes"); minutes > 0 {
		t.Time = w.now.Add(time.Duration(minutes) * time.Minute)
	}
	return t
}

func (w *world) send(m *machine) {
	m.interruptions = append(m.interruptions, anInterruption(w.name("event-"), w.someMode(), func(i *api.Interruption) {
		i.CreationTimestamp.Time, i.Spec.Event.SentAt.Time = w.now, w.now
		i.Spec.Node, i.Spec.Deadline, i.Spec.NotBefore = api.Node{Name: m.node.Name, UID: m.node.UID}, w.someTime(), w.someTime()
		i.Spec.Until = rapid.SampledFrom([]api.Until{api.UntilComplete, api.UntilReboot}).Draw(w.t, "until")
	}))
}

func (w *world) change(m *machine, change func(*api.Interruption)) {
	if live := where(m.interruptions, unfinished); len(live) > 0 {
		change(live[rapid.IntRange(0, len(live)-1).Draw(w.t, "which")])
	}
}

// annotate flips an annotation, and the truth that goes with it.
func (m *machine) annotate(key string, truth *bool) {
	*truth = !*truth
	m.edit(func(node *corev1.Node) {
		if delete(node.Annotations, key); *truth {
			node.Annotations[key] = "true"
		}
	})
}

func (m *machine) reboot() {
	m.edit(newBootID, func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionTrue })
}

// finish clears every obstacle but the node budget, and has each sender complete what is done and nothing
// else. All must then end, and leave no mark.
func (w *world) finish() {
	spare := aNode("spare")
	spare.Status.Allocatable[corev1.ResourceCPU] = spare.Status.Allocatable[corev1.ResourcePods]
	w.machines = append(w.machines, &machine{node: spare})
	for _, m := range w.machines {
		m.reboot()
		m.kept, m.rivalled = true, true
		m.annotate(drain.KeepCordoned, &m.kept)
		m.annotate("weave.works/kured-reboot-in-progress", &m.rivalled)
		for _, pod := range m.pods {
			delete(pod.Annotations, "lifeboat.sh/do-not-evict")
		}
		for _, i := range m.interruptions {
			i.Spec.NotBefore = metav1.Time{}
		}
	}
	for range 100 {
		w.budget.HasRoom = true
		w.settle()
		for _, m := range w.machines {
			w.answer(m)
		}
		if !slices.ContainsFunc(w.machines, (*machine).busy) {
			return
		}
	}
	for _, m := range where(w.machines, (*machine).busy) {
		w.t.Errorf("%s is stuck with the marks %+v and %+v", m.node.Name, drain.MarksOf(m.node), where(m.interruptions, unfinished))
	}
}

func (w *world) answer(m *machine) {
	for _, i := range where(m.interruptions, unfinished) {
		if i.Status.Phase == api.Drained {
			require.Empty(w.t, where(m.pods, (*drain.Pod).ToMove), "Drained with pods to move")
		}
		if i.Status.WaitingFor == api.ForEnd || i.Status.WaitingFor == api.ForEscalation {
			i.Spec.End = api.Complete
		}
	}
	// People lift their own cordons, and those that were left for them.
	if m.node.Spec.Unschedulable && (!m.cordonIsOurs || !drain.MarksOf(m.node).Stage.Held()) {
		m.edit(uncordoned)
		m.cordonIsOurs = false
	}
}

func (m *machine) busy() bool {
	return slices.ContainsFunc(m.interruptions, unfinished) || m.node.Spec.Unschedulable || len(m.node.Spec.Taints) > 0 ||
		drain.MarksOf(m.node) != drain.Marks{} || m.node.Labels[corev1.LabelNodeExcludeBalancers] != "" ||
		slices.ContainsFunc(m.pods, func(pod *drain.Pod) bool { return pod.Annotations[drain.DeadlineAnnotation] != "" })
}
