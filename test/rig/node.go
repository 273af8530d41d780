package rig

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Node is a machine and its kubelet.
type Node struct {
	Name string
	// Instance is its EC2 instance ID.
	Instance   string
	ProviderID string

	c      *Cluster
	object *corev1.Node
}

// NodeOption changes a node before it joins.
type NodeOption func(*corev1.Node)

// NodeName replaces the name node-1, node-2 and so on.
func NodeName(name string) NodeOption {
	return func(n *corev1.Node) { n.Name, n.Labels[corev1.LabelHostname] = name, name }
}

// NodeLabel sets a label.
func NodeLabel(key, value string) NodeOption { return func(n *corev1.Node) { n.Labels[key] = value } }

// NodeCPU replaces the 8 CPUs that a node has.
func NodeCPU(quantity string) NodeOption {
	return func(n *corev1.Node) { n.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse(quantity) }
}

// NewNode describes a machine that has not joined the cluster.
func (c *Cluster) NewNode(options ...NodeOption) *Node {
	const zone = "us-east-1a"
	number := c.machines.Add(1)
	name, instance := fmt.Sprint("node-", number), fmt.Sprintf("i-%017x", 0xa1b2c3d4e5f0000+number)
	size := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
			corev1.LabelTopologyRegion: "us-east-1", corev1.LabelTopologyZone: zone, corev1.LabelInstanceTypeStable: "m6i.2xlarge",
		}},
		Spec: corev1.NodeSpec{ProviderID: "aws:///" + zone + "/" + instance},
		Status: corev1.NodeStatus{
			Capacity: size, Allocatable: size, NodeInfo: corev1.NodeSystemInfo{BootID: rand.Text()},
			Conditions: []corev1.NodeCondition{nodeCondition(corev1.NodeReady, corev1.ConditionTrue, time.Now().Add(-time.Hour))},
		},
	}
	for _, option := range options {
		option(object)
	}
	return &Node{Name: object.Name, Instance: instance, ProviderID: object.Spec.ProviderID, c: c, object: object}
}

// AddNode adds a node that has been Ready for an hour.
func (c *Cluster) AddNode(options ...NodeOption) *Node {
	c.T.Helper()
	return c.AddNodes(1, options...)[0]
}

// AddNodes adds many nodes at once.
func (c *Cluster) AddNodes(count int, options ...NodeOption) []*Node {
	c.T.Helper()
	nodes := make([]*Node, count)
	for i := range nodes {
		nodes[i] = c.NewNode(options...)
	}
	c.Each(count, func(i int) error { return nodes[i].join() })
	return nodes
}

// Join registers the node. After Delete, it makes a new node of the same name.
func (n *Node) Join() {
	n.c.T.Helper()
	n.c.Must(n.join())
}

func (n *Node) join() error {
	_, err := n.c.Kube.CoreV1().Nodes().Create(n.c.Ctx, n.object, metav1.CreateOptions{})
	return err
}

// Delete deletes the node object, and does not wait for its finalizers.
func (n *Node) Delete() {
	n.c.T.Helper()
	n.c.Delete(n.stub())
}

// Gone reports whether the node object no longer exists.
func (n *Node) Gone() bool {
	n.c.T.Helper()
	return !n.c.Get(n.stub())
}

// Get reads the node.
func (n *Node) Get() *corev1.Node {
	n.c.T.Helper()
	node, err := n.c.Kube.CoreV1().Nodes().Get(n.c.Ctx, n.Name, metav1.GetOptions{})
	n.c.Must(err)
	return node
}

// Update changes the node's metadata or spec, as a person or another tool would.
func (n *Node) Update(change NodeOption) {
	n.c.T.Helper()
	node := n.stub()
	n.c.Update(node, func() { change(node) })
}

func (n *Node) stub() *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}} }

// Annotate sets an annotation.
func (n *Node) Annotate(key, value string) {
	n.c.T.Helper()
	n.Update(func(node *corev1.Node) { metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value) })
}

// Cordon does what kubectl cordon does.
func (n *Node) Cordon() {
	n.c.T.Helper()
	n.Update(func(node *corev1.Node) { node.Spec.Unschedulable = true })
}

// Uncordon does what kubectl uncordon does.
func (n *Node) Uncordon() {
	n.c.T.Helper()
	n.Update(func(node *corev1.Node) { node.Spec.Unschedulable = false })
}

// Cordoned reports whether the node is unschedulable.
func (n *Node) Cordoned() bool {
	n.c.T.Helper()
	return n.Get().Spec.Unschedulable
}

// Released reports whether the node is schedulable and bears none of Lifeboat's taints and labels.
func (n *Node) Released() bool {
	n.c.T.Helper()
	node := n.Get()
	for _, taint := range node.Spec.Taints {
		if strings.HasPrefix(taint.Key, "lifeboat.sh/") || taint.Key == corev1.TaintNodeOutOfService {
			return false
		}
	}
	return !node.Spec.Unschedulable && !metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers)
}

// Tainted is the condition that the node has a taint.
func (n *Node) Tainted(key string) func() bool {
	return func() bool {
		for _, taint := range n.Get().Spec.Taints {
			if taint.Key == key {
				return true
			}
		}
		return false
	}
}

// SetCondition reports a condition that has held since a time.
func (n *Node) SetCondition(kind corev1.NodeConditionType, status corev1.ConditionStatus, since time.Time) {
	n.c.T.Helper()
	n.c.Must(n.Report(kind, status, since))
}

// Report is SetCondition for [Cluster.Each] and other goroutines.
func (n *Node) Report(kind corev1.NodeConditionType, status corev1.ConditionStatus, since time.Time) error {
	condition, err := json.Marshal(nodeCondition(kind, status, since))
	if err == nil {
		_, err = n.c.Kube.CoreV1().Nodes().PatchStatus(n.c.Ctx, n.Name, fmt.Appendf(nil, `{"status": {"conditions": [%s]}}`, condition))
	}
	return err
}

func nodeCondition(kind corev1.NodeConditionType, status corev1.ConditionStatus, since time.Time) corev1.NodeCondition {
	return corev1.NodeCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(since), LastHeartbeatTime: metav1.Now()}
}

// PowerOff silences the kubelet: the node stops being Ready, and its pods neither start nor exit.
func (n *Node) PowerOff() {
	n.c.T.Helper()
	n.c.kubelets.power(n.Name, false)
	n.SetCondition(corev1.NodeReady, corev1.ConditionUnknown, time.Now())
}

// PowerOn brings the node back with the same boot ID, as after hibernation.
func (n *Node) PowerOn() {
	n.c.T.Helper()
	n.SetCondition(corev1.NodeReady, corev1.ConditionTrue, time.Now())
	n.c.kubelets.power(n.Name, true)
}

// Reboot takes the node down and brings it back with a new boot ID.
func (n *Node) Reboot() {
	n.c.T.Helper()
	n.PowerOff()
	patch := fmt.Appendf(nil, `{"status": {"nodeInfo": {"bootID": %q}}}`, rand.Text())
	_, err := n.c.Kube.CoreV1().Nodes().Patch(n.c.Ctx, n.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	n.c.Must(err)
	n.PowerOn()
}
