package drain

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// SurgeAnnotation on a pod or its namespace asks for the replacement to start before the pod goes.
	SurgeAnnotation = "lifeboat.sh/surge"
	// surgedAnnotation holds a surgeRecord.
	surgedAnnotation = "lifeboat.sh/surged"

	hashLabel = appsv1.DefaultDeploymentUniqueLabelKey
)

// surgeRecord is all that it takes to finish or undo a surge after a crash.
type surgeRecord struct {
	Hash       string                `json:"hash"`
	ReplicaSet metav1.OwnerReference `json:"replicaSet"`
	Deployment types.UID             `json:"deployment"`
	At         time.Time             `json:"at"`
	// Replicas and Ready are the Deployment's counts at that time.
	Replicas int `json:"replicas"`
	Ready    int `json:"ready"`
}

func surgeRecordOf(pod *corev1.Pod) *surgeRecord {
	text, recorded := pod.Annotations[surgedAnnotation]
	var record surgeRecord
	if !recorded || metav1.GetControllerOfNoCopy(pod) != nil || json.Unmarshal([]byte(text), &record) != nil {
		return nil
	}
	return &record
}

// replicaSetOf returns the ReplicaSet that a pod belongs to, or did until it surged, and its template's hash.
func replicaSetOf(pod *Facts) (*metav1.OwnerReference, string) {
	switch {
	case pod.Surged != nil:
		return &pod.Surged.ReplicaSet, pod.Surged.Hash
	case pod.Owner != nil && pod.Owner.Kind == "ReplicaSet" && pod.Labels[hashLabel] != "":
		return pod.Owner, pod.Labels[hashLabel]
	}
	return nil, ""
}

// ownerPatch adds an owner in a strategic merge patch, or with a directive removes one.
type ownerPatch struct {
	metav1.OwnerReference `json:",inline"`
	Directive             string `json:"$patch,omitempty"`
}

func swapOwner(from types.UID, to metav1.OwnerReference) []ownerPatch {
	return []ownerPatch{{OwnerReference: metav1.OwnerReference{UID: from}, Directive: "delete"}, {OwnerReference: to}}
}

var errNoSurgeRoom = errors.New("the Deployment's maxSurge is used up")

// surge takes a pod out of its ReplicaSet, which starts another while this one keeps serving. The
// Deployment owns it meanwhile, so that it goes if the Deployment does, even with Lifeboat gone.
func (w *Watch) surge(ctx context.Context, pod *Pod) error {
	watch := pod.Deployment.watch
	watch.surging.Lock()
	defer watch.surging.Unlock()
	deployment := watch.now(pod.Owner.UID)
	if deployment == nil || deployment.SurgeRoom() <= 0 {
		return errNoSurgeRoom
	}
	ready := deployment.ready()
	for _, earlier := range deployment.surged() {
		ready = min(ready, earlier.Surged.Ready) // its replacement may be Ready already, and is no part of the count to keep
	}
	record, err := json.Marshal(surgeRecord{
		Hash: pod.Labels[hashLabel], ReplicaSet: *pod.Owner, Deployment: watch.owner.UID,
		At: time.Now(), Replicas: deployment.Replicas, Ready: max(ready, 1),
	})
	if err != nil {
		return err
	}
	owner := watch.owner
	owner.Controller, owner.BlockOwnerDeletion = nil, nil
	patched, err := w.patchPod(ctx, pod, metadataPatch{
		ResourceVersion: pod.Version, OwnerReferences: swapOwner(pod.Owner.UID, owner),
		Labels: map[string]*string{hashLabel: nil}, Annotations: map[string]*string{surgedAnnotation: new(string(record))},
	})
	if err == nil {
		watch.pods.Put(patched)
	}
	return err
}

// unsurge gives a pod back to its ReplicaSet, which then removes whichever pod is one too many. If the
// ReplicaSet is gone, the garbage collector removes this one.
func (w *Watch) unsurge(ctx context.Context, pod *Pod) error {
	owner := pod.Surged.ReplicaSet
	owner.BlockOwnerDeletion = nil // setting it takes a right on the ReplicaSet that we lack
	_, err := w.patchPod(ctx, pod, metadataPatch{
		OwnerReferences: swapOwner(pod.Surged.Deployment, owner),
		Labels:          map[string]*string{hashLabel: &pod.Surged.Hash}, Annotations: map[string]*string{surgedAnnotation: nil},
	})
	return err
}
