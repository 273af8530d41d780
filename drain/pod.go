package drain

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/kubectl/pkg/util/podutils"
	"k8s.io/utils/ptr"

	"github.com/lifeboat/lifeboat/internal/mirror"
)

// Facts is what a drain needs to know of a pod, at a fraction of the pod's size.
type Facts struct {
	Namespace, Name string
	UID             types.UID
	Version         string

	Labels, Annotations map[string]string
	// Owner is the pod's controller. It is nil for a bare pod.
	Owner            *metav1.OwnerReference
	Created, Started time.Time
	// ExitBy is the end of a terminating pod's grace period.
	ExitBy time.Time
	Grace  time.Duration

	Phase corev1.PodPhase
	Ready bool
	// Unschedulable says that the scheduler has found no node for the pod.
	Unschedulable bool
	// Critical pods, such as DNS, are the ones that the others need while they shut down.
	Critical bool
	// Stays is kubectl's verdict on DaemonSet and mirror pods.
	Stays bool
	// Placed says that the pod's creator chose its node, past the scheduler and any cordon.
	Placed bool

	Requests     Resources
	NodeSelector map[string]string
	Affinity     *corev1.Affinity
	Tolerations  []corev1.Toleration
	// Claims names the pod's PersistentVolumeClaims; Scratch is how many at the end are ephemeral.
	Claims  []string
	Scratch int

	// Surged is set while the pod serves outside its ReplicaSet, waiting for its replacement.
	Surged *surgeRecord
}

// Pod is a pod on an interrupted node, and what surrounds it.
type Pod struct {
	*Facts

	// Told says that the pod has been told to stop.
	Told bool
	// Returned marks a pod that came after the cordon and would come again.
	Returned bool
	// Own marks one of Lifeboat's own pods.
	Own     bool
	Budgets []*Budget
	// Deployment is set if the pod surges.
	Deployment *Deployment
	// Volumes holds the node affinity of the pod's volumes.
	Volumes []*corev1.NodeSelector
	// Unsure says that Deployment or Volumes is still being looked up.
	Unsure bool
	// Failures holds what was last tried in vain, if nothing that bears on it has changed since.
	Failures map[Action]Failure

	past   *history
	seenBy *mirror.Mirror[*corev1.Pod, Facts]
}

// Failure is a step that did not work.
type Failure struct {
	Reason string
	// ByBudget says that a PodDisruptionBudget refused it.
	ByBudget bool
	RetryAt  time.Time
}

func (f *Facts) String() string { return f.Namespace + "/" + f.Name }

// Finished reports whether all of the pod's containers have ended for good.
func (f *Facts) Finished() bool { return f.Phase == corev1.PodSucceeded || f.Phase == corev1.PodFailed }

// Terminating reports whether the pod is being deleted.
func (f *Facts) Terminating() bool { return !f.ExitBy.IsZero() }

// Reference names the pod in an Event.
func (f *Facts) Reference() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: f.Namespace, Name: f.Name, UID: f.UID}
}

// ToMove reports whether a drain has yet to tell the pod to stop.
func (p *Pod) ToMove() bool { return !p.Stays && !p.Returned && !p.Told }

// Lookup returns a key's value, trimmed and in lower case, from the first map that has it. People set
// the same switch as an annotation or as a label.
func Lookup(key string, in ...map[string]string) (value string, set bool) {
	for _, m := range in {
		if value, set := m[key]; set {
			return strings.ToLower(strings.TrimSpace(value)), true
		}
	}
	return "", false
}

// maxAnnotation is more than any switch needs, and less than the documents that tools keep in annotations.
const maxAnnotation = 1024

func factsOf(pod *corev1.Pod) *Facts {
	facts := &Facts{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Version: pod.ResourceVersion,
		Labels: pod.Labels, Annotations: pod.Annotations, Owner: metav1.GetControllerOf(pod),
		Created: pod.CreationTimestamp.Time, Started: ptr.Deref(pod.Status.StartTime, pod.CreationTimestamp).Time,
		ExitBy: ptr.Deref(pod.DeletionTimestamp, metav1.Time{}).Time,
		Grace:  time.Duration(min(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds), 1<<31)) * time.Second,
		Phase:  pod.Status.Phase, Ready: podutils.IsPodReady(pod),
		Critical: pod.Spec.PriorityClassName == "system-node-critical" || pod.Spec.PriorityClassName == "system-cluster-critical",
		Placed:   slices.ContainsFunc(pod.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return manages(e, "nodeName") }),
		Requests: requestsOf(pod), NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations,
		Surged:        surgeRecordOf(pod),
		Unschedulable: slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }),
	}
	for key, value := range facts.Annotations {
		if len(value) > maxAnnotation {
			facts.Annotations[key] = "…"
		}
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		facts.Affinity = &corev1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			facts.Claims = slices.Insert(facts.Claims, 0, claim.ClaimName)
		} else if volume.Ephemeral != nil {
			facts.Claims = append(facts.Claims, ephemeral.VolumeClaimName(pod, &volume))
			facts.Scratch++
		}
	}
	return facts
}

// Resources is amounts in thousandths, as a list because a map of three takes ten times the memory.
type Resources []Amount

// Amount is so many thousandths of a resource.
type Amount struct {
	Name  corev1.ResourceName
	Milli int64
}

// requestsOf returns what the scheduler sets aside for a pod, its place among the node's pods included.
func requestsOf(pod *corev1.Pod) Resources {
	requests := Resources{{corev1.ResourcePods, 1000}}
	for name, quantity := range resource.PodRequests(pod, resource.PodResourcesOptions{}) {
		if !quantity.IsZero() {
			requests = append(requests, Amount{name, quantity.MilliValue()})
		}
	}
	return requests
}

// Of returns the amount of one resource.
func (r Resources) Of(name corev1.ResourceName) int64 {
	for _, amount := range r {
		if amount.Name == name {
			return amount.Milli
		}
	}
	return 0
}

// Plus returns the sum of two sets of amounts.
func (r Resources) Plus(more Resources) Resources {
	sum := slices.Clone(r)
	for _, amount := range more {
		if i := slices.IndexFunc(sum, func(a Amount) bool { return a.Name == amount.Name }); i >= 0 {
			sum[i].Milli += amount.Milli
		} else {
			sum = append(sum, amount)
		}
	}
	return sum
}
