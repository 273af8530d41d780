package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// The annotations that tell a simulated kubelet how a pod behaves.
const (
	startupKey    = "rig.test/startup"
	shutdownKey   = "rig.test/shutdown"
	neverReadyKey = "rig.test/never-ready"
)

// kubelets starts and stops the pods of every node.
type kubelets struct {
	kube  kubernetes.Interface
	queue workqueue.TypedDelayingInterface[types.UID]

	mu    sync.Mutex
	pods  map[types.UID]*podState
	stops map[string][]*Stop
	count int
	off   map[string]bool
	ips   int
}

type podState struct {
	pod  *corev1.Pod
	ip   string
	due  time.Time // of the pod's start or, once it has a stop, its exit
	stop *Stop
}

func startKubelets(t T, kube kubernetes.Interface, only labels.Set) *kubelets {
	t.Helper()
	ctx := t.Context()
	k := &kubelets{
		kube: kube, queue: workqueue.NewTypedDelayingQueue[types.UID](),
		pods: map[types.UID]*podState{}, stops: map[string][]*Stop{}, off: map[string]bool{},
	}
	bound := func(o *metav1.ListOptions) { o.FieldSelector, o.LabelSelector = "spec.nodeName!=", only.String() }
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(kube.CoreV1().RESTClient(), "pods", "", bound),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(pod any) { k.observe(pod, false) },
			UpdateFunc: func(_, pod any) { k.observe(pod, false) },
			DeleteFunc: func(pod any) { k.observe(pod, true) },
		},
	})
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	for range 16 {
		running.Go(func() { k.work(ctx) })
	}
	t.Cleanup(func() {
		k.queue.ShutDown()
		running.Wait()
	})
	within(t, patience, "the kubelets watch their pods", informer.HasSynced)
	return k
}

func (k *kubelets) observe(object any, gone bool) {
	if last, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = last.Obj
	}
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	state := k.pods[pod.UID]
	if state == nil {
		k.ips++
		state = &podState{ip: fmt.Sprintf("10.%d.%d.%d", 128+k.ips>>16, k.ips>>8&255, k.ips&255)}
		k.pods[pod.UID] = state
		k.schedule(pod.UID, takes(pod, startupKey))
	}
	state.pod = pod
	if state.stop == nil && (gone || pod.DeletionTimestamp != nil) {
		state.stop = stopOf(pod)
		k.stops[pod.Spec.NodeName] = append(k.stops[pod.Spec.NodeName], state.stop)
		k.count++
		k.schedule(pod.UID, min(takes(pod, shutdownKey), state.stop.Grace))
	}
	if state.stop != nil && state.stop.Reason == "" {
		state.stop.Reason = podCondition(pod, corev1.DisruptionTarget).Reason
	}
	if gone {
		state.stop.Gone = time.Now()
		delete(k.pods, pod.UID)
	}
}

func (k *kubelets) schedule(uid types.UID, after time.Duration) {
	k.pods[uid].due = time.Now().Add(after)
	k.queue.AddAfter(uid, after)
}

func takes(pod *corev1.Pod, key string) time.Duration {
	duration, _ := time.ParseDuration(pod.Annotations[key])
	return duration
}

func (k *kubelets) work(ctx context.Context) {
	for uid, closed := k.queue.Get(); !closed; uid, closed = k.queue.Get() {
		if err := k.advance(ctx, uid); err != nil && !apierrors.IsNotFound(err) {
			k.queue.AddAfter(uid, 250*time.Millisecond)
		}
		k.queue.Done(uid)
	}
}

// advance starts a pod or lets it exit, if that is due and its node is on.
func (k *kubelets) advance(ctx context.Context, uid types.UID) error {
	state, ok := k.runnable(uid)
	switch {
	case !ok:
	case time.Now().Before(state.due):
		k.queue.AddAfter(uid, time.Until(state.due))
	case state.stop != nil:
		return k.kube.CoreV1().Pods(state.pod.Namespace).Delete(ctx, state.pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(uid)),
		})
	case state.pod.Status.Phase == corev1.PodPending:
		status := statusOf(corev1.PodRunning, state.pod.Annotations[neverReadyKey] == "")
		status.StartTime, status.PodIP, status.PodIPs = new(metav1.Now()), state.ip, []corev1.PodIP{{IP: state.ip}}
		return k.report(ctx, state.pod, status)
	}
	return nil
}

func (k *kubelets) runnable(uid types.UID) (podState, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if state := k.pods[uid]; state != nil && !k.off[state.pod.Spec.NodeName] {
		return *state, true
	}
	return podState{}, false
}

func statusOf(phase corev1.PodPhase, ready bool) corev1.PodStatus {
	condition := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if ready {
		condition.Status = corev1.ConditionTrue
	}
	return corev1.PodStatus{Phase: phase, Conditions: []corev1.PodCondition{condition}}
}

// report merges a status into a pod's. The UID keeps it off a namesake.
func (k *kubelets) report(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	patch, err := json.Marshal(struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   corev1.PodStatus  `json:"status"`
	}{metav1.ObjectMeta{UID: pod.UID}, status})
	if err == nil {
		_, err = k.kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}

func (k *kubelets) power(node string, on bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.off[node] = !on
	for uid, state := range k.pods {
		if on && state.pod.Spec.NodeName == node {
			k.queue.Add(uid)
		}
	}
}

// ready counts an app's Ready pods without a request.
func (k *kubelets) ready(app string) (n int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, state := range k.pods {
		if state.pod.Labels[appLabel] == app && Ready(state.pod) {
			n++
		}
	}
	return n
}
