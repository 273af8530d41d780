// Package drain marks one node and moves its pods. It knows nothing of events, and decides nothing: a Watch
// shows what is on a node, and takes the steps that it is given.
package drain

import (
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/lifeboat/lifeboat/internal/health"
	"github.com/lifeboat/lifeboat/internal/mirror"
)

// Drainer holds what the drains of all nodes share. It caches no pods but theirs.
type Drainer struct {
	kube kubernetes.Interface
	// namespace is where Lifeboat's own pods run.
	namespace string

	budgets      *mirror.Mirror[*policyv1.PodDisruptionBudget, Budget]
	budgetsIn    *mirror.Index[Budget]
	daemonSets   *mirror.Mirror[*appsv1.DaemonSet, types.UID]
	namespaces   *mirror.Mirror[*corev1.Namespace, namespace]
	attachments  *mirror.Mirror[*storagev1.VolumeAttachment, attachment]
	attachmentOn *mirror.Index[attachment]

	podHealth, deploymentHealth *health.Reporter

	mu          sync.Mutex
	watches     map[*Watch]struct{}
	turns       map[string]*turn
	deployments map[types.UID]*deploymentWatch
}

type namespace struct{ surges bool }

// New returns a Drainer for a Lifeboat that runs in a namespace. Its Mirrors must be synced before it is used.
func New(client kubernetes.Interface, ownNamespace string) *Drainer {
	const all = metav1.NamespaceAll
	d := &Drainer{
		kube: client, namespace: ownNamespace,
		budgets: mirror.New(mirror.From[*policyv1.PodDisruptionBudget](client.PolicyV1().PodDisruptionBudgets(all), mirror.Health("poddisruptionbudgets")), budgetOf),
		daemonSets: mirror.New(mirror.From[*appsv1.DaemonSet](client.AppsV1().DaemonSets(all), mirror.Health("daemonsets")),
			func(set *appsv1.DaemonSet) *types.UID { return new(set.UID) }),
		namespaces: mirror.New(mirror.From[*corev1.Namespace](client.CoreV1().Namespaces(), mirror.Health("namespaces")),
			func(n *corev1.Namespace) *namespace {
				value, _ := Lookup(SurgeAnnotation, n.Annotations, n.Labels)
				return &namespace{surges: value == "true"}
			}),
		attachments: mirror.New(mirror.From[*storagev1.VolumeAttachment](client.StorageV1().VolumeAttachments(), mirror.Health("volumeattachments")), attachmentOf),

		podHealth: mirror.Health("pods"), deploymentHealth: mirror.Health("deployments"),
		watches: map[*Watch]struct{}{}, turns: map[string]*turn{}, deployments: map[types.UID]*deploymentWatch{},
	}
	d.podHealth.Report(nil) // these two are watched only during a drain
	d.deploymentHealth.Report(nil)

	d.budgetsIn = d.budgets.Index(func(b *Budget) string { return b.Namespace })
	d.attachmentOn = d.attachments.Index(func(a *attachment) string { return a.node })
	d.budgets.OnChange(d.budgetChanged)
	d.attachments.OnChange(func(before, after *attachment) {
		d.wake(func(w *Watch) bool { return before != nil && after == nil && before.node == w.node })
	})
	d.namespaces.OnChange(func(before, after *namespace) {
		d.wake(func(*Watch) bool { return before != nil && after != nil && *before != *after })
	})
	return d
}

// Mirrors lists the caches that the caller must run.
func (d *Drainer) Mirrors() []mirror.Runner {
	return []mirror.Runner{d.budgets, d.daemonSets, d.namespaces, d.attachments}
}

// wake tells the owners of the Watches that a change concerns.
func (d *Drainer) wake(concerns func(*Watch) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for w := range d.watches {
		if concerns(w) {
			w.changed()
		}
	}
}
