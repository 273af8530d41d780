package rig

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
)

// Interruptions lists every Interruption.
func (c *Cluster) Interruptions() []api.Interruption {
	c.T.Helper()
	var list api.InterruptionList
	c.Must(c.Client.List(c.Ctx, &list))
	return list.Items
}

// Interruptions lists the node's Interruptions, those that await its instance included.
func (n *Node) Interruptions() []api.Interruption {
	n.c.T.Helper()
	return slices.DeleteFunc(n.c.Interruptions(), func(i api.Interruption) bool {
		return i.Spec.Node.Name != n.Name && i.Spec.Node.Instance != n.Instance
	})
}

// Interruption waits for the node's Interruption, and ends the test if it has several.
func (n *Node) Interruption() *api.Interruption {
	n.c.T.Helper()
	var all []api.Interruption
	n.c.Eventually(n.Name+" has an Interruption", func() bool {
		all = n.Interruptions()
		return len(all) > 0
	})
	if len(all) > 1 {
		n.c.T.Fatalf("%s has %d Interruptions, not one", n.Name, len(all))
	}
	return &all[0]
}

// Has is the condition that one of the node's Interruptions matches.
func (n *Node) Has(match func(api.Interruption) bool) func() bool {
	return func() bool { return slices.ContainsFunc(n.Interruptions(), match) }
}

// In is the condition that one of the node's Interruptions is in a phase.
func (n *Node) In(phase api.Phase) func() bool {
	return n.Has(func(i api.Interruption) bool { return i.Status.Phase == phase })
}

// WaitsFor is the condition that one of the node's Interruptions waits for a cause.
func (n *Node) WaitsFor(cause api.Cause) func() bool {
	return n.Has(func(i api.Interruption) bool { return i.Status.WaitingFor == cause })
}

// Interrupt creates an Interruption for the node, as a person would.
func (n *Node) Interrupt(terms api.Terms) *api.Interruption {
	n.c.T.Helper()
	interruption := &api.Interruption{
		ObjectMeta: metav1.ObjectMeta{GenerateName: n.Name + "-"},
		Spec:       api.Spec{Node: api.Node{Name: n.Name}, Terms: terms},
	}
	n.c.Create(interruption)
	return interruption
}

// Events lists the Kubernetes Events about the objects of a name.
func (c *Cluster) Events(name string) []corev1.Event {
	c.T.Helper()
	list, err := c.Kube.CoreV1().Events("").List(c.Ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
	c.Must(err)
	return list.Items
}

// logInterruptions shows where each drain stood when a test failed.
func (c *Cluster) logInterruptions() {
	if !c.T.Failed() {
		return
	}
	ctx, cancel := c.afterwards()
	defer cancel()
	var list api.InterruptionList
	if c.Client.List(ctx, &list) != nil {
		return
	}
	var table strings.Builder
	for _, i := range list.Items[:min(len(list.Items), 20)] {
		fmt.Fprintf(&table, "\n%s  %s  %s  %s  %s", i.Name, i.Spec.Mode, i.Status.Phase, i.Status.WaitingFor, i.Status.Message)
	}
	c.T.Logf("%d Interruptions%s", len(list.Items), table.String())
}
