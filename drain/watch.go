package drain

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/lifeboat/lifeboat/internal/mirror"
)

// Contents is what is on a node.
type Contents struct {
	// Pods is sorted by namespace and name.
	Pods []*Pod
	// Attached names the volumes that are attached to the node for no pod that stays, once none is left to move.
	Attached []string
}

// Watch follows the pods of one node. Only one goroutine at a time may call its methods.
type Watch struct {
	*Drainer
	node    string
	changed func()
	ctx     context.Context // of the look-ups, which outlive the call that starts them
	stop    context.CancelFunc

	pods     *mirror.Mirror[*corev1.Pod, Facts]
	stopPods context.CancelFunc
	// startWatching lets the watch follow the list.
	startWatching func()
	// cordoned says that the pods were listed after the cordon.
	cordoned bool
	// listed says that the pods of that list are in history.
	listed  bool
	history map[types.UID]*history
	// owners are the controllers that have had a pod here.
	owners    sets.Set[types.UID]
	dependent atomic.Pointer[map[string]*Budget] // the budgets over the pods that are still to move

	late []Result // guarded by the Drainer's lock

	claims      lookups[claim]
	replicaSets lookups[replicaSet]
}

// history is what a Watch remembers of a pod beyond its facts.
type history struct {
	returned bool
	// told bridges the moment until the watch shows the pod terminating.
	told     bool
	failures map[Action]Failure
	// failedIn is the circumstances of those failures.
	failedIn string
	// unanswered is a step that is still in flight, which no change of circumstances should repeat.
	unanswered Action
}

// Watch starts to follow a node until ctx ends or Stop is called. It calls changed, which must not block,
// whenever Contents may have.
func (d *Drainer) Watch(ctx context.Context, node string, changed func()) *Watch {
	w := &Watch{Drainer: d, node: node, changed: changed, history: map[types.UID]*history{}, owners: sets.New[types.UID]()}
	w.ctx, w.stop = context.WithCancel(ctx)
	w.claims.fetch, w.replicaSets.fetch = d.fetchClaim, d.fetchReplicaSet
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watches[w] = struct{}{}
	return w
}

// Stop ends the Watch and frees what only it used.
func (w *Watch) Stop() {
	w.stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.watches, w)
	w.leaveDeployments()
}

// Follow lists the node's pods at first, and again after a cordon. Its ctx only ranks that request.
//
// A forced drain acts on the list alone, and its watch opens at the first Follow after Contents has shown that.
func (w *Watch) Follow(ctx context.Context, node *corev1.Node) {
	stage := MarksOf(node).Stage
	cordoned := node.Spec.Unschedulable && stage.Held()
	if w.pods == nil || cordoned && !w.cordoned {
		w.list(ctx)
	}
	if w.cordoned = cordoned; w.listed || stage != Forced {
		w.startWatching()
	}
}

// AllTold reports whether no pod is left to move.
func (w *Watch) AllTold() bool {
	return w.listed && !slices.ContainsFunc(w.pods.All(), func(pod *Facts) bool {
		past := w.history[pod.UID]
		return !pod.Stays && !pod.Terminating() && (past == nil || !past.told && !past.returned)
	})
}

// Contents returns what is on a node that is followed, or nil while that is not known yet.
func (w *Watch) Contents(node *corev1.Node) *Contents {
	if !w.pods.IsSynced() {
		return nil
	}
	marks := MarksOf(node)
	all := w.pods.All()
	slices.SortFunc(all, func(a, b *Facts) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	w.remember(all, marks.Since)
	contents := &Contents{Pods: make([]*Pod, len(all))}
	for i, facts := range all {
		contents.Pods[i] = w.surround(facts, node, marks)
	}
	w.findBudgets(contents.Pods)
	for _, pod := range contents.Pods {
		if past := pod.past; past.failedIn == circumstances(pod) || past.unanswered != "" {
			pod.Failures = past.failures
		}
	}
	contents.Attached = w.attached(contents.Pods)
	return contents
}

// remember adds new pods to the history and drops those that are gone.
//
// A pod that lands after the cordon is usually a race with the scheduler, and is moved like the rest. One
// that tolerates the cordon, or that a controller puts back by name, would only come again.
func (w *Watch) remember(pods []*Facts, cordonedAt time.Time) {
	present := make(map[types.UID]*history, len(pods))
	for _, pod := range pods {
		past := w.history[pod.UID]
		if past == nil {
			// Timestamps are whole seconds, so they only stand in for the first list after a restart.
			later := w.cordoned && (w.listed || pod.Created.After(cordonedAt))
			putBack := pod.Placed && pod.Owner != nil && w.owners.Has(pod.Owner.UID)
			past = &history{returned: later && (toleratesCordon(pod) || putBack)}
		}
		present[pod.UID] = past
	}
	for _, pod := range pods {
		if pod.Owner != nil && w.cordoned {
			w.owners.Insert(pod.Owner.UID)
		}
	}
	w.history, w.listed = present, true
}

func toleratesCordon(pod *Facts) bool {
	_, kept := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), []corev1.Taint{
		{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule},
		{Key: Taint, Effect: corev1.TaintEffectNoSchedule},
	}, pod.Tolerations, nil, true)
	return !kept
}

func (w *Watch) surround(facts *Facts, node *corev1.Node, marks Marks) *Pod {
	past := w.history[facts.UID]
	pod := &Pod{
		past: past, seenBy: w.pods, Facts: facts, Told: facts.Terminating() || past.told, Returned: past.returned && w.cordoned,
		Own: facts.Namespace == w.namespace && facts.Labels["app.kubernetes.io/name"] == "lifeboat",
	}
	if pod.ToMove() || pod.Surged != nil && !pod.Told {
		w.findDeployment(pod, node)
	}
	if !pod.Stays && marks.Stage != Forced { // only the room check reads them
		w.findVolumes(pod)
	}
	return pod
}

// circumstances changes whenever a step that failed might work.
func circumstances(pod *Pod) string {
	versions := []string{pod.Version}
	for _, budget := range pod.Budgets {
		versions = append(versions, budget.Version)
	}
	return strings.Join(versions, " ")
}
