package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/lifeboat/lifeboat/internal/mirror"
)

// Look returns a node's Contents once, when all of them are known.
func (d *Drainer) Look(ctx context.Context, node *corev1.Node) (*Contents, error) {
	w, contents, err := d.look(ctx, node)
	w.Stop()
	return contents, err
}

// Clear takes all our marks off a node and its pods, as a release would, and returns the node.
func (d *Drainer) Clear(ctx context.Context, name string) (node *corev1.Node, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		stored, err := d.kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		slim := SlimNode(stored)
		if err := d.clearPods(ctx, slim); err != nil {
			return err
		}
		node, err = Mark(ctx, d.kube, slim, Marked(slim, Want{}, time.Now()))
		return err
	})
	return node, err
}

func (d *Drainer) clearPods(ctx context.Context, node *corev1.Node) error {
	w, contents, err := d.look(ctx, node)
	defer w.Stop()
	if err != nil {
		return err
	}
	var unsurge, annotate []Step
	for _, pod := range contents.Pods {
		if pod.Surged != nil {
			unsurge = append(unsurge, Step{Action: Unsurge, Pod: pod})
		}
		if _, has := pod.Annotations[DeadlineAnnotation]; has {
			annotate = append(annotate, Step{Action: Annotate, Pod: pod})
		}
	}
	for _, result := range slices.Concat(w.Take(ctx, unsurge), w.Take(ctx, annotate)) {
		err = errors.Join(err, result.Err)
	}
	return err
}

func (d *Drainer) look(ctx context.Context, node *corev1.Node) (*Watch, *Contents, error) {
	changed := make(chan struct{}, 1)
	w := d.Watch(ctx, node.Name, func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	for w.Follow(ctx, node); ; {
		if contents := w.Contents(node); contents != nil && !slices.ContainsFunc(contents.Pods, func(pod *Pod) bool { return pod.Unsure }) {
			return w, contents, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return w, nil, fmt.Errorf("reading the pods of %s: %w", node.Name, errors.Join(d.podHealth.Fault(), ctx.Err()))
		}
	}
}

// Survey returns the unfinished pods of all nodes, by node, with their budgets.
func (d *Drainer) Survey(ctx context.Context) (map[string][]*Pod, error) {
	byNode, budgets := map[string][]*Pod{}, budgetFinder{}
	err := d.allPods().Each(ctx, unfinished, func(pod *corev1.Pod) error {
		facts := d.slimPod(pod)
		byNode[pod.Spec.NodeName] = append(byNode[pod.Spec.NodeName], &Pod{Facts: facts, Told: facts.Terminating(), Budgets: budgets.over(d, facts)})
		return nil
	})
	return byNode, err
}

// Usage sums, by node, the requests of the pods on some nodes. For more than one, it reads every pod in the cluster.
func (d *Drainer) Usage(ctx context.Context, nodes ...string) (map[string]Resources, error) {
	used := make(map[string]Resources, len(nodes))
	add := func(pod *corev1.Pod) error {
		used[pod.Spec.NodeName] = used[pod.Spec.NodeName].Plus(requestsOf(pod))
		return nil
	}
	if len(nodes) != 1 {
		return used, d.allPods().Each(ctx, unfinished, add)
	}
	pods, err := d.kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: onNode(nodes[0]) + "," + unfinished, ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	for i := range pods.Items {
		_ = add(&pods.Items[i])
	}
	return used, nil
}

func (d *Drainer) allPods() mirror.Feed[*corev1.Pod] {
	return mirror.From[*corev1.Pod](d.kube.CoreV1().Pods(metav1.NamespaceAll), d.podHealth)
}

const unfinished = "status.phase!=Succeeded,status.phase!=Failed"

func onNode(name string) string { return "spec.nodeName=" + name }
