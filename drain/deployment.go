package drain

import (
	"cmp"
	"context"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/lifeboat/lifeboat/internal/mirror"
	"github.com/lifeboat/lifeboat/internal/nodes"
)

// Deployment is a surging pod's Deployment, as of one moment.
type Deployment struct {
	Name               string
	Replicas, MaxSurge int
	// Pods is its pods on all nodes, surged ones included, that are neither terminating nor finished.
	Pods []*Facts

	watch *deploymentWatch
}

// SurgeRoom returns how many more pods can surge now, within the Deployment's maxSurge.
func (d *Deployment) SurgeRoom() int {
	return d.MaxSurge - max(len(d.surged()), len(d.Pods)-d.Replicas)
}

// Replaced reports whether a surged pod can go and leave as many Ready as there were when it surged.
// Surged pods take the Ready replacements in a fixed order, so that no two nodes count the same one.
func (d *Deployment) Replaced(pod *Facts) bool {
	place := slices.IndexFunc(d.surged(), func(other *Facts) bool { return other.UID == pod.UID })
	return place >= 0 && d.ready()-(place+1) >= min(pod.Surged.Ready, d.Replicas)
}

// Shrunk reports whether the Deployment was scaled down while a pod was out of its reach.
func (d *Deployment) Shrunk(pod *Facts) bool { return d.Replicas < pod.Surged.Replicas }

func (d *Deployment) surged() []*Facts {
	surged := slices.DeleteFunc(slices.Clone(d.Pods), func(pod *Facts) bool { return pod.Surged == nil || !pod.Ready })
	slices.SortFunc(surged, func(a, b *Facts) int { return cmp.Or(a.Surged.At.Compare(b.Surged.At), cmp.Compare(a.Name, b.Name)) })
	return surged
}

func (d *Deployment) ready() (n int) {
	for _, pod := range d.Pods {
		if pod.Ready {
			n++
		}
	}
	return n
}

type replicaSet struct {
	uid        types.UID
	deployment metav1.OwnerReference
	// selector matches the pods of all the Deployment's ReplicaSets.
	selector string
}

func (d *Drainer) fetchReplicaSet(ctx context.Context, name cache.ObjectName) (*replicaSet, error) {
	set, err := d.kube.AppsV1().ReplicaSets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	owner := metav1.GetControllerOf(set)
	if owner == nil || owner.Kind != "Deployment" || set.Spec.Selector.MatchLabels[hashLabel] == "" {
		return nil, nil
	}
	delete(set.Spec.Selector.MatchLabels, hashLabel)
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	if err != nil {
		return nil, err
	}
	return &replicaSet{set.UID, *owner, selector.String()}, nil
}

// findDeployment sets the pod's Deployment, if surge is asked for and can work.
func (w *Watch) findDeployment(pod *Pod, node *corev1.Node) {
	owner, _ := replicaSetOf(pod.Facts)
	if owner == nil || !pod.Ready || !nodes.Ready(node) || pod.Surged == nil && !w.asksToSurge(pod) {
		return
	}
	set, known := w.replicaSets.get(w, pod.Namespace, owner.Name)
	if slices.ContainsFunc(w.lastingClaims(pod), func(c *claim) bool { return !c.shared }) {
		return
	}
	if pod.Unsure = pod.Unsure || !known; set == nil || set.uid != owner.UID || pod.Unsure {
		return
	}
	watch := w.joinDeployment(pod.Namespace, set)
	if pod.Unsure = !watch.spec.IsSynced() || !watch.pods.IsSynced(); !pod.Unsure {
		pod.Deployment = watch.now(set.uid)
	}
}

func (w *Watch) asksToSurge(pod *Pod) bool {
	if value, set := Lookup(SurgeAnnotation, pod.Annotations, pod.Labels); set {
		return value == "true"
	}
	return ptr.Deref(w.namespaces.Get("", pod.Namespace), namespace{}).surges
}

// deploymentWatch follows a Deployment and its pods for all the nodes that have one of them. It counts pods
// itself, since the Deployment's status goes on counting a surged pod for a moment.
type deploymentWatch struct {
	namespace string
	owner     metav1.OwnerReference
	spec      *mirror.Mirror[*appsv1.Deployment, deploymentSpec]
	pods      *mirror.Mirror[*corev1.Pod, Facts]
	users     map[*Watch]struct{}
	stop      context.CancelFunc
	// surging keeps two nodes from taking the same room under maxSurge.
	surging sync.Mutex
}

type deploymentSpec struct {
	uid                types.UID
	replicas, maxSurge int
}

func deploymentSpecOf(deployment *appsv1.Deployment) *deploymentSpec {
	spec := &deploymentSpec{uid: deployment.UID, replicas: int(ptr.Deref(deployment.Spec.Replicas, 1))}
	if rolling := deployment.Spec.Strategy.RollingUpdate; rolling != nil && deployment.DeletionTimestamp == nil {
		spec.maxSurge, _ = intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, spec.replicas, true) // the server has validated it
	}
	return spec
}

// now returns the Deployment, or nil if it is gone or allows no surge.
func (w *deploymentWatch) now(replicaSet types.UID) *Deployment {
	spec := w.spec.Get(w.namespace, w.owner.Name)
	if spec == nil || spec.uid != w.owner.UID || spec.maxSurge == 0 {
		return nil
	}
	pods := slices.DeleteFunc(w.pods.All(), func(pod *Facts) bool {
		// Another Deployment's selector may overlap this one's.
		owner, hash := replicaSetOf(pod)
		return owner == nil || owner.UID != replicaSet && owner.Name != w.owner.Name+"-"+hash || pod.Terminating() || pod.Finished()
	})
	return &Deployment{Name: w.namespace + "/" + w.owner.Name, Replicas: spec.replicas, MaxSurge: spec.maxSurge, Pods: pods, watch: w}
}

func (w *Watch) joinDeployment(namespace string, set *replicaSet) *deploymentWatch {
	w.mu.Lock()
	defer w.mu.Unlock()
	watch := w.deployments[set.deployment.UID]
	if watch == nil {
		watch = w.watchDeployment(namespace, set)
		w.deployments[set.deployment.UID] = watch
	}
	watch.users[w] = struct{}{}
	return watch
}

func (d *Drainer) watchDeployment(namespace string, set *replicaSet) *deploymentWatch {
	spec := mirror.From[*appsv1.Deployment](d.kube.AppsV1().Deployments(namespace), d.deploymentHealth)
	pods := mirror.From[*corev1.Pod](d.kube.CoreV1().Pods(namespace), d.podHealth)
	spec.Fields, pods.Labels = "metadata.name="+set.deployment.Name, set.selector

	ctx, stop := context.WithCancel(context.Background())
	watch := &deploymentWatch{
		namespace: namespace, owner: set.deployment, users: map[*Watch]struct{}{}, stop: stop,
		spec: mirror.New(spec, deploymentSpecOf), pods: mirror.New(pods, factsOf),
	}
	uses := func(w *Watch) bool { _, uses := watch.users[w]; return uses }
	watch.spec.OnChange(func(_, _ *deploymentSpec) { d.wake(uses) })
	watch.pods.OnChange(func(_, _ *Facts) { d.wake(uses) })
	go watch.spec.Run(ctx)
	go watch.pods.Run(ctx)
	return watch
}

// leaveDeployments needs the Drainer's lock.
func (w *Watch) leaveDeployments() {
	for uid, watch := range w.deployments {
		if delete(watch.users, w); len(watch.users) == 0 {
			watch.stop()
			delete(w.deployments, uid)
		}
	}
}
