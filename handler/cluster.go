// Package handler records notices and decides what each node needs now.
//
// The rules are two pure functions. Decide rules one node, by the path in forced.go or in voluntary.go, and
// Admit says which voluntary drains may start. The rest brings them their input and carries out their
// answer: intake.go stores a notice, reconcile.go acts on a node, and answer.go has its sender told.
package handler

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/mirror"
	"github.com/lifeboat/lifeboat/internal/nodes"
	"github.com/lifeboat/lifeboat/internal/state"
	"github.com/lifeboat/lifeboat/internal/when"
	"github.com/lifeboat/lifeboat/sources"
)

// Cluster is what a replica, or an operator's command, sees of the cluster. It implements sources.Fleet.
type Cluster struct {
	kube      *kube.Client
	namespace string
	policy    *Policy
	drainer   *drain.Drainer

	nodes           *mirror.Mirror[*corev1.Node, corev1.Node]
	nodesByInstance *mirror.Index[corev1.Node]
	state           *mirror.Mirror[*corev1.ConfigMap, state.State]

	interruptions                           *mirror.Mirror[*api.Interruption, api.Interruption]
	bySubject, byInstance, byEvent, byPhase *mirror.Index[api.Interruption]
	// stored has the archived Interruptions too.
	stored    mirror.Feed[*api.Interruption]
	nextSweep nextSweep
}

// NewCluster returns a view for the installation in a namespace. It is empty until it is loaded.
func NewCluster(client *kube.Client, namespace string, policy *Policy) *Cluster {
	stateFeed := mirror.From[*corev1.ConfigMap](client.CoreV1().ConfigMaps(namespace), mirror.Health("configmaps"))
	stateFeed.Fields = "metadata.name=" + state.Name
	c := &Cluster{
		kube: client, namespace: namespace, policy: policy, drainer: drain.New(client, namespace),
		nodes:  mirror.New(mirror.From[*corev1.Node](client.CoreV1().Nodes(), mirror.Health("nodes")), drain.SlimNode),
		state:  mirror.New(stateFeed, state.Of),
		stored: mirror.From[*api.Interruption](client.Interruptions, mirror.Health(api.Resource)),
	}
	c.interruptions = mirror.New(c.stored, c.keep)
	c.nodesByInstance = c.nodes.Index(func(node *corev1.Node) string { return sources.Instance(node.Spec.ProviderID) })
	c.bySubject = c.interruptions.Index(subjectOf)
	c.byInstance = c.interruptions.Index(func(i *api.Interruption) string { return i.Spec.Node.Instance })
	c.byEvent = c.interruptions.Index(func(i *api.Interruption) string { return eventKey(i.Spec.Event) })
	c.byPhase = c.interruptions.Index(func(i *api.Interruption) string { return string(cmp.Or(i.Status.Phase, api.Waiting)) })
	return c
}

// keep is what stays in memory of an Interruption. Of an archived one, that is only when to delete it.
func (c *Cluster) keep(i *api.Interruption) *api.Interruption {
	if c.nextSweep.after(expiry(i)); i.Status.Archived && finished(i) {
		return nil
	}
	i.ManagedFields = nil
	return i
}

// subjectOf names what an Interruption is reconciled under: its node, or the instance that it awaits.
func subjectOf(i *api.Interruption) string {
	return cmp.Or(i.Spec.Node.Name, awaiting(i.Spec.Node.Instance))
}

func awaiting(instance string) string { return "instance/" + instance }

func (c *Cluster) mirrors() []mirror.Runner {
	return append(c.drainer.Mirrors(), c.nodes, c.state, c.interruptions)
}

// Load fills the view for a command, and keeps it current until ctx ends.
func (c *Cluster) Load(ctx context.Context) error { return mirror.Load(ctx, c.mirrors()...) }

// sync is Load for a replica, which outwaits any fault. It reports whether it did so before ctx ended.
func (c *Cluster) sync(ctx context.Context) bool {
	for _, m := range c.mirrors() {
		go m.Run(when.Outlast(ctx, sources.FinishWithin))
	}
	for _, m := range c.mirrors() {
		select {
		case <-m.Synced():
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// Node implements sources.Fleet.
func (c *Cluster) Node(name string) *corev1.Node { return c.nodes.Get("", name) }

// NodeOf implements sources.Fleet. Of several nodes that claim an instance, a later one cannot take its
// notices from one that works.
func (c *Cluster) NodeOf(instance string) *corev1.Node {
	claimants := c.nodesByInstance.Get(instance)
	if ready := where(claimants, nodes.Ready); len(ready) > 0 {
		claimants = ready
	}
	if len(claimants) == 0 {
		return nil
	}
	return slices.MinFunc(claimants, func(a, b *corev1.Node) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}

// Nodes implements sources.Fleet.
func (c *Cluster) Nodes() []*corev1.Node { return where(c.nodes.All(), c.InScope) }

// InScope implements sources.Fleet.
func (c *Cluster) InScope(node *corev1.Node) bool { return c.policy.NodeSelector.Matches(node.Labels) }

// WatchNodes implements sources.Fleet.
func (c *Cluster) WatchNodes(ctx context.Context, changed func(name string)) {
	c.onNodeChange(ctx, func(node *corev1.Node) { changed(node.Name) })
	for _, node := range c.nodes.All() {
		changed(node.Name)
	}
}

// onNodeChange passes over the updates that are only a heartbeat.
func (c *Cluster) onNodeChange(ctx context.Context, changed func(*corev1.Node)) {
	context.AfterFunc(ctx, c.nodes.OnChange(func(before, after *corev1.Node) {
		if before != nil && after != nil {
			same := *before
			if same.ResourceVersion = after.ResourceVersion; equality.Semantic.DeepEqual(&same, after) {
				return
			}
		}
		if node := cmp.Or(after, before); node != nil {
			changed(node)
		}
	}))
}

// fetchNode asks the API server, where acting on a watch that lags would lose a notice.
func (c *Cluster) fetchNode(ctx context.Context, name string) (*corev1.Node, error) {
	node, err := c.kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return c.nodes.Put(node), nil
}

func (c *Cluster) paused() bool {
	return ptr.Deref(c.state.Get(c.namespace, state.Name), state.State{}).Paused
}

// situation is what the view knows of a subject, which leaves out its pods.
func (c *Cluster) situation(subject string) Situation {
	return Situation{Now: time.Now(), Policy: c.policy, Paused: c.paused(), Node: c.Node(subject), Interruptions: c.bySubject.Get(subject)}
}
