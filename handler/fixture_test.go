package handler

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
)

var t0 = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func at(offset time.Duration) metav1.Time { return metav1.NewTime(t0.Add(offset)) }

func with[T any](value *T, changes ...func(*T)) *T {
	for _, change := range changes {
		change(value)
	}
	return value
}

// aNode is Ready, with 8 CPUs.
func aNode(name string, changes ...func(*corev1.Node)) *corev1.Node {
	return with(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), CreationTimestamp: at(-48 * time.Hour),
			Labels: map[string]string{corev1.LabelHostname: name}, Annotations: map[string]string{},
		},
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourcePods: resource.MustParse("110")},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: at(-48 * time.Hour)}},
			NodeInfo:    corev1.NodeSystemInfo{BootID: "boot-0"},
		},
	}, changes...)
}

func notReady(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionUnknown }

func cordonedByAPerson(node *corev1.Node) {
	node.Spec.Unschedulable, node.ManagedFields = true, []metav1.ManagedFieldsEntry{{Manager: "kubectl"}}
}

func uncordoned(node *corev1.Node) { node.Spec.Unschedulable, node.ManagedFields = false, nil }

func heldAt(stage drain.Stage) func(*corev1.Node) {
	return func(node *corev1.Node) { *node = *drain.Marked(node, drain.Want{Stage: stage}, t0) }
}

func labelled(key, value string) func(*corev1.Node) {
	return func(node *corev1.Node) { node.Labels[key] = value }
}

func cpus(n int64) drain.Resources {
	return drain.Resources{{Name: corev1.ResourcePods, Milli: 1000}, {Name: corev1.ResourceCPU, Milli: n * 1000}}
}

// aPod is a ReplicaSet's, Ready, with 30s of grace and one CPU.
func aPod(name string, changes ...func(*drain.Pod)) *drain.Pod {
	return with(&drain.Pod{Facts: &drain.Facts{
		Namespace: "shop", Name: name, UID: types.UID(name), Annotations: map[string]string{},
		Owner: &metav1.OwnerReference{Kind: "ReplicaSet", Name: name}, Started: t0.Add(-time.Hour),
		Grace: 30 * time.Second, Phase: corev1.PodRunning, Ready: true, Requests: cpus(1),
	}}, changes...)
}

func annotated(key, value string) func(*drain.Pod) {
	return func(pod *drain.Pod) { pod.Annotations[key] = value }
}

var protected = annotated("lifeboat.sh/do-not-evict", "true")

func graceOf(d time.Duration) func(*drain.Pod) { return func(pod *drain.Pod) { pod.Grace = d } }
func needing(n int64) func(*drain.Pod)         { return func(pod *drain.Pod) { pod.Requests = cpus(n) } }

func under(budget *drain.Budget) func(*drain.Pod) {
	return func(pod *drain.Pod) { pod.Budgets = append(pod.Budgets, budget) }
}

func terminatingUntil(offset time.Duration) func(*drain.Pod) {
	return func(pod *drain.Pod) { pod.Told, pod.ExitBy = true, t0.Add(offset) }
}

// anInterruption was sent at t0 for the node "n".
func anInterruption(name string, mode api.Mode, changes ...func(*api.Interruption)) *api.Interruption {
	return with(&api.Interruption{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: at(0)}, Spec: api.Spec{
		Node:  api.Node{Name: "n", UID: "n"},
		Event: api.Event{Source: "test", ID: name, SentAt: metav1.NewMicroTime(t0)},
		Terms: api.Terms{Mode: mode, Until: api.UntilComplete},
	}}, changes...)
}

func due(offset time.Duration) func(*api.Interruption) {
	return func(i *api.Interruption) { i.Spec.Deadline = at(offset) }
}

func in(phase api.Phase) func(*api.Interruption) {
	return func(i *api.Interruption) { i.Status.Enter(phase, t0) }
}

// scene is a Situation at t0 whose pods are known.
func scene(node *corev1.Node, i *api.Interruption, pods ...*drain.Pod) Situation {
	return Situation{Now: t0, Policy: DefaultPolicy(), Node: node, Interruptions: []*api.Interruption{i}, Contents: &drain.Contents{Pods: pods}}
}

func (s Situation) after(d time.Duration) Situation {
	s.Now = t0.Add(d)
	return s
}

func (s Situation) and(i *api.Interruption) Situation {
	s.Interruptions = append([]*api.Interruption{i}, s.Interruptions...)
	return s
}

// stored returns the Situation once a Decision's statuses have been written.
func (s Situation) stored(d Decision) Situation {
	before := s.Interruptions
	s.Interruptions = nil
	for _, i := range before {
		if status, decided := d.Statuses[i.Name]; decided {
			i = with(i.DeepCopy(), func(i *api.Interruption) { i.Status = status })
		}
		s.Interruptions = append(s.Interruptions, i)
	}
	return s
}

// actions gives each step as "pod action".
func actions(d Decision) (all []string) {
	for _, step := range d.Steps {
		all = append(all, step.Pod.Name+" "+string(step.Action))
	}
	return all
}
