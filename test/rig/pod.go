package rig

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const appLabel = "app"

// PodOption changes a pod, or a workload's template, before it is created.
type PodOption func(*corev1.Pod)

// Annotation sets an annotation.
func Annotation(key, value string) PodOption {
	return func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value) }
}

// Label sets a label.
func Label(key, value string) PodOption {
	return func(p *corev1.Pod) { metav1.SetMetaDataLabel(&p.ObjectMeta, key, value) }
}

// Startup is how long the pod takes to become Ready.
func Startup(d time.Duration) PodOption { return Annotation(startupKey, d.String()) }

// Shutdown is how long the pod takes to exit, if its grace period allows that long.
func Shutdown(d time.Duration) PodOption { return Annotation(shutdownKey, d.String()) }

// Grace replaces the pod's grace period of 30s.
func Grace(d time.Duration) PodOption {
	return func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(d.Seconds())) }
}

// CPU replaces the pod's request of 100m.
func CPU(quantity string) PodOption {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(quantity)
	}
}

// InNamespace replaces the namespace default.
func InNamespace(namespace string) PodOption { return func(p *corev1.Pod) { p.Namespace = namespace } }

// DoNotEvict protects the pod from voluntary drains.
func DoNotEvict(p *corev1.Pod) { Annotation("lifeboat.sh/do-not-evict", "true")(p) }

// Surge asks for the pod's replacement to start first.
func Surge(p *corev1.Pod) { Annotation("lifeboat.sh/surge", "true")(p) }

// NeverReady makes the pod run without ever passing its probe.
func NeverReady(p *corev1.Pod) { Annotation(neverReadyKey, "true")(p) }

// Critical gives the pod the priority system-cluster-critical.
func Critical(p *corev1.Pod) { p.Spec.PriorityClassName = "system-cluster-critical" }

// Bare leaves the pod without an owner.
func Bare(p *corev1.Pod) { p.OwnerReferences = nil }

// Stuck gives the pod a finalizer that nothing removes.
func Stuck(p *corev1.Pod) { p.Finalizers = append(p.Finalizers, "rig.test/stuck") }

// NewPod describes a pod with the label app=<app>. It has an owner of a kind that no controller serves, so a
// drain takes it for a workload's, yet nothing replaces or collects it.
func NewPod(app string, options ...PodOption) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: app, Namespace: metav1.NamespaceDefault, Labels: map[string]string{appLabel: app},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "rig.test/v1", Kind: "Workload", Name: app, UID: types.UID(app), Controller: new(true)}},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "app", Image: "images.test/" + app,
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}},
		}}},
	}
	for _, option := range options {
		option(pod)
	}
	return pod
}

// AddPod puts a pod on the node, as its own app, and waits until it runs.
func (n *Node) AddPod(name string, options ...PodOption) *corev1.Pod {
	n.c.T.Helper()
	pod := NewPod(name, options...)
	pod.Spec.NodeName = n.Name
	n.c.Create(pod)
	n.c.Eventually(name+" runs", func() bool { return n.c.Get(pod) && pod.Status.Phase != corev1.PodPending })
	return pod
}

// AddPods puts pods of one app on the node, and waits until they are Ready.
func (n *Node) AddPods(app string, count int, options ...PodOption) {
	n.c.T.Helper()
	n.c.Fill([]*Node{n}, app, count, options...)
}

// Fill puts so many pods of one app on each node, and waits until they are Ready if kubelets run them.
func (c *Cluster) Fill(nodes []*Node, app string, each int, options ...PodOption) {
	c.T.Helper()
	before, count := c.kubelets.ready(app), len(nodes)*each
	c.Each(count, func(i int) error {
		pod := NewPod(app, options...)
		pod.Name, pod.Spec.NodeName = fmt.Sprint(app, "-", c.pods.Add(1)), nodes[i/each].Name
		_, err := c.Kube.CoreV1().Pods(pod.Namespace).Create(c.Ctx, pod, metav1.CreateOptions{})
		return err
	})
	if c.running == nil || c.running[appLabel] == app {
		c.awaitReady(app, before+count)
	}
}

func (c *Cluster) awaitReady(app string, count int) {
	c.T.Helper()
	limit := patience + time.Duration(count)*20*time.Millisecond
	c.Within(limit, fmt.Sprintf("%s has %d Ready pods", app, count), c.HasReady(app, count))
}

// HasReady is the condition that at least so many of an app's pods are Ready.
func (c *Cluster) HasReady(app string, count int) func() bool {
	return func() bool { return c.kubelets.ready(app) >= count }
}

// Pods lists an app's pods.
func (c *Cluster) Pods(app string) []corev1.Pod {
	c.T.Helper()
	return c.listPods(metav1.ListOptions{LabelSelector: appLabel + "=" + app})
}

// Pods lists the pods on the node.
func (n *Node) Pods() []corev1.Pod {
	n.c.T.Helper()
	return n.c.listPods(metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.Name})
}

// Empty reports whether the node has no pods.
func (n *Node) Empty() bool {
	n.c.T.Helper()
	return len(n.Pods()) == 0
}

func (c *Cluster) listPods(options metav1.ListOptions) []corev1.Pod {
	c.T.Helper()
	list, err := c.Kube.CoreV1().Pods("").List(c.Ctx, options)
	c.Must(err)
	return list.Items
}

// Finish ends a pod as a job that has succeeded.
func (c *Cluster) Finish(pod *corev1.Pod) {
	c.T.Helper()
	c.Must(c.kubelets.report(c.Ctx, pod, statusOf(corev1.PodSucceeded, false)))
}

// SetReady makes a running pod pass or fail its probe.
func (c *Cluster) SetReady(pod *corev1.Pod, ready bool) {
	c.T.Helper()
	c.Must(c.kubelets.report(c.Ctx, pod, statusOf(corev1.PodRunning, ready)))
}

// Ready reports whether a pod is Ready and not terminating.
func Ready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}
