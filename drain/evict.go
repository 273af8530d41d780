package drain

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// lastTry bounds each request that comes before the delete at a last call, to fit in its margin.
const lastTry = 1500 * time.Millisecond

var errBudget = errors.New("its PodDisruptionBudget has no room")

func (w *Watch) evict(ctx context.Context, step Step) error {
	pod := step.Pod
	if len(pod.Budgets) != 1 || !pod.Ready {
		return w.askToEvict(ctx, step)
	}
	budget := pod.Budgets[0]
	turn := w.turnOf(budget)
	select {
	case turn.taken <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	pass := sync.OnceFunc(func() { <-turn.taken })
	defer pass()
	if last := turn.refusal.Load(); last != nil && last.version == budget.Version && time.Since(last.at) < askAgain/2 {
		return errBudget
	}
	err := w.askToEvict(whenSlow(ctx, pass), step)
	if errors.Is(err, errBudget) {
		turn.refusal.Store(&refusal{budget.Version, time.Now()})
	}
	return err
}

// askToEvict makes the request itself, since the typed client would sleep on a refusal's Retry-After.
func (w *Watch) askToEvict(ctx context.Context, step Step) error {
	pod := step.Pod
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: new(deleteOptions(step))}
	err := w.kube.PolicyV1().RESTClient().Post().AbsPath("/api/v1").
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		UseProtobufAsDefault().Body(eviction).MaxRetries(0).Do(ctx).Error()
	if apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
		return errBudget
	}
	return err
}

func (w *Watch) lastCall(ctx context.Context, step Step) (Outcome, error) {
	if !step.Pod.BudgetSpent() {
		try, cancel := context.WithTimeout(ctx, lastTry)
		defer cancel()
		if err := w.evict(try, step); err == nil || apierrors.IsNotFound(err) {
			return Evicted, err
		}
	}
	// The SIGTERM matters more than the condition, which still counts if it is set before the pod has exited.
	unset := w.setDisruptionTarget(ctx, step.Pod)
	err := w.kube.CoreV1().Pods(step.Pod.Namespace).Delete(ctx, step.Pod.Name, deleteOptions(step))
	if unset != nil && err == nil {
		_ = w.setDisruptionTarget(ctx, step.Pod)
	}
	return Deleted, err
}

// setDisruptionTarget does what an eviction would, for a Job's podFailurePolicy.
func (w *Watch) setDisruptionTarget(ctx context.Context, pod *Pod) error {
	ctx, cancel := context.WithTimeout(ctx, lastTry)
	defer cancel()
	patch, _ := json.Marshal(struct {
		Metadata metadataPatch    `json:"metadata"`
		Status   corev1.PodStatus `json:"status"`
	}{metadataPatch{UID: pod.UID}, corev1.PodStatus{Conditions: []corev1.PodCondition{{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(),
		Reason: "DeletionByLifeboat", Message: "The node is about to be lost, and the pod could not be evicted in time",
	}}}})
	mayPass := func(err error) bool {
		return ctx.Err() == nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err)
	}
	return retry.OnError(wait.Backoff{Steps: 6, Duration: 20 * time.Millisecond, Factor: 2}, mayPass, func() error {
		_, err := w.kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

// deleteOptions names the pod's UID, so that a retry cannot hit a StatefulSet's replacement on a healthy node.
func deleteOptions(step Step) metav1.DeleteOptions {
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(step.Pod.UID))}
	if step.Grace > 0 {
		options.GracePeriodSeconds = new(int64(step.Grace / time.Second))
	}
	return options
}
