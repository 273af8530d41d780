package drain

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/lru"

	"github.com/lifeboat/lifeboat/internal/kube"
)

// SlimNode keeps what the rules read of a node. Of its managed fields, that is whether anyone else owns
// the cordon: an uncordon drops every owner, so this shows a second cordon even if we never saw the gap.
func SlimNode(node *corev1.Node) *corev1.Node {
	slim := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion,
			CreationTimestamp: node.CreationTimestamp, DeletionTimestamp: node.DeletionTimestamp,
			Labels: interned(node.Labels), Annotations: interned(node.Annotations), Finalizers: node.Finalizers,
		},
		Spec: corev1.NodeSpec{ProviderID: node.Spec.ProviderID, Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints},
		Status: corev1.NodeStatus{
			Allocatable: sharedSize(node.Status.Allocatable), Conditions: slices.Clone(node.Status.Conditions),
			NodeInfo: corev1.NodeSystemInfo{BootID: node.Status.NodeInfo.BootID},
		},
	}
	for i := range slim.Status.Conditions {
		slim.Status.Conditions[i].LastHeartbeatTime = metav1.Time{}
	}
	for _, entry := range node.ManagedFields {
		if entry.Manager != kube.Manager && manages(entry, "unschedulable") {
			slim.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: entry.Manager}}
		}
	}
	return slim
}

func cordonedByAnother(slim *corev1.Node) bool { return len(slim.ManagedFields) > 0 }

// manages reports whether a manager has written a field whose name is unique in its object.
func manages(entry metav1.ManagedFieldsEntry, field string) bool {
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+field+`"`))
}

// interned shares the keys and values that most objects have in common.
func interned(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	shared := make(map[string]string, len(m))
	for key, value := range m {
		shared[unique.Make(key).Value()] = unique.Make(value).Value()
	}
	return shared
}

// sizes holds recent sizes of node, of which a cluster has few.
var sizes = lru.New(64)

func sharedSize(size corev1.ResourceList) corev1.ResourceList {
	key, _ := json.Marshal(size) // quantities always encode
	cached, _ := sizes.Get(string(key))
	if shared, has := cached.(corev1.ResourceList); has {
		return shared
	}
	sizes.Add(string(key), size)
	return size
}

// SameMarks reports whether Marked changed nothing.
func SameMarks(node, marked *corev1.Node) bool {
	return node.Spec.Unschedulable == marked.Spec.Unschedulable && maps.Equal(node.Labels, marked.Labels) &&
		maps.Equal(node.Annotations, marked.Annotations) && equality.Semantic.DeepEqual(node.Spec.Taints, marked.Spec.Taints)
}

// metadataPatch is the metadata of a merge patch, in which a nil value removes its key.
type metadataPatch struct {
	UID             types.UID          `json:"uid,omitempty"`
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Labels          map[string]*string `json:"labels,omitempty"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
	OwnerReferences []ownerPatch       `json:"ownerReferences,omitempty"`
}

// Mark stores what Marked made of a node, in one write that fails if the node has changed since.
func Mark(ctx context.Context, client kubernetes.Interface, node, marked *corev1.Node) (*corev1.Node, error) {
	var patch struct {
		Metadata metadataPatch `json:"metadata"`
		Spec     struct {
			Unschedulable bool           `json:"unschedulable"`
			Taints        []corev1.Taint `json:"taints"`
		} `json:"spec"`
	}
	patch.Metadata = metadataPatch{
		ResourceVersion: node.ResourceVersion,
		Labels:          only(marked.Labels, corev1.LabelNodeExcludeBalancers),
		Annotations:     only(marked.Annotations, MarksAnnotation),
	}
	patch.Spec.Unschedulable, patch.Spec.Taints = marked.Spec.Unschedulable, marked.Spec.Taints
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	stored, err := client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: kube.Manager})
	if err != nil {
		return nil, fmt.Errorf("marking the node: %w", err)
	}
	return stored, nil
}

// only returns the patch that gives one key the value that it has in m, or removes it.
func only(m map[string]string, key string) map[string]*string {
	if value, set := m[key]; set {
		return map[string]*string{key: &value}
	}
	return map[string]*string{key: nil}
}
