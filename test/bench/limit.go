package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lifeboat/lifeboat/test/rig"
)

// Evictions in flight. Those that race on one budget hold each other up, so they go in turn.
const manyAtOnce, inTurn = 128, 1

// drainBare sends the fewest requests that drain nodes, as the administrator, whom the API server never queues.
func (t *trial) drainBare(nodes []*rig.Node, inFlight int) {
	t.Each(len(nodes), func(i int) error {
		cordon := []byte(`{"spec": {"unschedulable": true}}`)
		_, err := t.Kube.CoreV1().Nodes().Patch(t.Ctx, nodes[i].Name, types.MergePatchType, cordon, metav1.PatchOptions{})
		return err
	})
	var evictions errgroup.Group
	evictions.SetLimit(inFlight)
	t.Each(len(nodes), func(i int) error {
		pods, err := t.Kube.CoreV1().Pods("").List(t.Ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + nodes[i].Name, ResourceVersion: "0"})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			evictions.Go(func() error { return t.evict(&pod) })
		}
		return nil
	})
	t.Must(evictions.Wait())
}

// evict asks until the pod's budget allows it.
func (t *trial) evict(pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	return wait.PollUntilContextTimeout(t.Ctx, 10*time.Millisecond, longWait, true, func(ctx context.Context) (bool, error) {
		err := t.Kube.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
			SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx).Error()
		if apierrors.IsTooManyRequests(err) {
			return false, nil
		}
		return true, err
	})
}
