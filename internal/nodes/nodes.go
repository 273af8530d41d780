// Package nodes reads a node's conditions.
package nodes

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// condition returns a node's condition of one type, or the zero value.
func condition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.NodeCondition{}
}

// Ready reports whether a node is Ready.
func Ready(node *corev1.Node) bool {
	return condition(node, corev1.NodeReady).Status == corev1.ConditionTrue
}

// TurnedReadyAfter reports whether a node is Ready, and was not at some point after a time. No node has
// turned Ready after the zero time.
func TurnedReadyAfter(node *corev1.Node, t time.Time) bool {
	return !t.IsZero() && Ready(node) && condition(node, corev1.NodeReady).LastTransitionTime.After(t)
}
