package drain

import (
	"context"
	"io"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	kubectl "k8s.io/kubectl/pkg/drain"
)

// slimPod keeps a pod's facts, and kubectl's verdict on whether a drain moves it.
func (d *Drainer) slimPod(pod *corev1.Pod) *Facts {
	helper := kubectl.Helper{
		Client: fromWatches{pod: pod, drainer: d},
		Force:  true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		Out: io.Discard, ErrOut: io.Discard,
	}
	going, _ := helper.GetPodsForDeletion(pod.Spec.NodeName) // nothing that fromWatches answers is an error to it
	facts := factsOf(pod)
	facts.Stays = len(going.Pods()) == 0
	return facts
}

// fromWatches answers the two calls that kubectl's rules make, which would otherwise cost a list for each
// pass and a request for each DaemonSet pod.
type fromWatches struct {
	kubernetes.Interface
	pod     *corev1.Pod
	drainer *Drainer
}

func (c fromWatches) CoreV1() typedcorev1.CoreV1Interface { return watchedCore{pod: c.pod} }
func (c fromWatches) AppsV1() typedappsv1.AppsV1Interface { return watchedApps{drainer: c.drainer} }

type watchedCore struct {
	typedcorev1.CoreV1Interface
	pod *corev1.Pod
}

func (c watchedCore) Pods(string) typedcorev1.PodInterface { return watchedPod{pod: c.pod} }

type watchedPod struct {
	typedcorev1.PodInterface
	pod *corev1.Pod
}

func (c watchedPod) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	return &corev1.PodList{Items: []corev1.Pod{*c.pod}}, nil
}

type watchedApps struct {
	typedappsv1.AppsV1Interface
	drainer *Drainer
}

func (c watchedApps) DaemonSets(namespace string) typedappsv1.DaemonSetInterface {
	return watchedDaemonSets{drainer: c.drainer, namespace: namespace}
}

type watchedDaemonSets struct {
	typedappsv1.DaemonSetInterface
	drainer   *Drainer
	namespace string
}

func (c watchedDaemonSets) Get(_ context.Context, name string, _ metav1.GetOptions) (*appsv1.DaemonSet, error) {
	if c.drainer.daemonSets.Get(c.namespace, name) == nil {
		return nil, apierrors.NewNotFound(appsv1.Resource("daemonsets"), name)
	}
	return &appsv1.DaemonSet{}, nil
}
