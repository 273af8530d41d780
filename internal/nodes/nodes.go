// Package nodes reads a node's conditions.
package nodes

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Condition returns a node's condition of one type, or the zero value.
func Condition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// Ready reports whether a node is Ready.
func Ready(node *corev1.Node) bool {
	return Condition(node, corev1.NodeReady).Status == corev1.ConditionTrue
}

// TurnedReadyAfter reports whether a node is Ready, and was not at some point after a time. No node has
// turned Ready after the zero time.
func TurnedReadyAfter(node *corev1.Node, t time.Time) bool {
	return !t.IsZero() && Ready(node) && Condition(node, corev1.NodeReady).LastTransitionTime.After(t)
}
