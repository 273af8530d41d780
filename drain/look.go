package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"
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
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return d.kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	})
	pages.PageSize = 2000
	err := pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: unfinished}, func(item runtime.Object) error {
		if listed, is := item.(*corev1.Pod); is {
			facts := d.slimPod(listed)
			byNode[listed.Spec.NodeName] = append(byNode[listed.Spec.NodeName], &Pod{Facts: facts, Told: facts.Terminating(), Budgets: budgets.over(d, facts)})
		}
		return nil
	})
	return byNode, err
}

// Usage sums the requests of the pods on a node.
func (d *Drainer) Usage(ctx context.Context, node string) (Resources, error) {
	pods, err := d.kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: onNode(node) + "," + unfinished, ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	var used Resources
	for i := range pods.Items {
		used = used.Plus(RequestsOf(&pods.Items[i]))
	}
	return used, nil
}

const unfinished = "status.phase!=Succeeded,status.phase!=Failed"

func onNode(name string) string { return "spec.nodeName=" + name }
