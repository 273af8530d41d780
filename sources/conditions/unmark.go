package conditions

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
)

// Unmark takes this source's finalizer and annotation off a node, for when no controller is left to.
func Unmark(ctx context.Context, kube kubernetes.Interface, node *corev1.Node) error {
	if !isHeld(node) && node.Annotations[Annotation] == "" {
		return nil
	}
	s := &source{nodes: kube.CoreV1().Nodes()}
	return s.patch(ctx, node, metadata{RemoveFinalizers: []string{Finalizer}, Annotations: map[string]*string{Annotation: nil}})
}
