package drain

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Budget is what a drain needs to know of a PodDisruptionBudget.
type Budget struct {
	Namespace, Name string
	Version         string
	// HasRoom says that it would allow an eviction now.
	HasRoom bool
	// Never says that it would allow none even with all its pods healthy.
	Never bool

	generation int64
	selector   labels.Selector
}

func (b *Budget) String() string { return b.Namespace + "/" + b.Name }

func budgetOf(budget *policyv1.PodDisruptionBudget) *Budget {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // as the API server reads it
	}
	status := budget.Status
	observed := status.ObservedGeneration >= budget.Generation
	return &Budget{
		Namespace: budget.Namespace, Name: budget.Name, Version: budget.ResourceVersion,
		HasRoom:    observed && status.DisruptionsAllowed > 0,
		Never:      observed && status.DisruptionsAllowed == 0 && status.ExpectedPods > 0 && status.DesiredHealthy >= status.ExpectedPods,
		generation: budget.Generation, selector: selector,
	}
}

// BudgetSpent reports whether the pod's budget is sure to refuse it now. Of a pod that is not Ready, only
// the server can say.
func (p *Pod) BudgetSpent() bool { return p.Ready && len(p.Budgets) == 1 && !p.Budgets[0].HasRoom }

// budgetFinder reads each namespace's budgets once.
type budgetFinder map[string][]*Budget

// over returns the budgets that cover a pod, by name.
func (f budgetFinder) over(d *Drainer, pod *Facts) (budgets []*Budget) {
	if _, read := f[pod.Namespace]; !read {
		f[pod.Namespace] = d.budgetsIn.Get(pod.Namespace)
	}
	for _, budget := range f[pod.Namespace] {
		if budget.selector.Matches(labels.Set(pod.Labels)) {
			budgets = append(budgets, budget)
		}
	}
	slices.SortFunc(budgets, func(a, b *Budget) int { return cmp.Compare(a.Name, b.Name) })
	return budgets
}

// findBudgets gives the pods that are still to move their budgets, and has changes to those wake the Watch.
func (w *Watch) findBudgets(pods []*Pod) {
	finder, found := budgetFinder{}, map[string]*Budget{}
	for _, pod := range pods {
		if pod.ToMove() {
			pod.Budgets = finder.over(w.Drainer, pod.Facts)
		}
		for _, budget := range pod.Budgets {
			found[budget.String()] = budget
		}
	}
	w.dependent.Store(&found)
	for _, budget := range found {
		if w.budgets.Get(budget.Namespace, budget.Name) != budget {
			w.changed() // it changed before we were listening
		}
	}
}

func (w *Watch) dependsOn(budget *Budget) bool {
	found := w.dependent.Load()
	return found != nil && (*found)[budget.String()] != nil
}

// turn makes the evictions under one budget go one at a time, across nodes too, since each that loses a
// race on the budget costs half a second.
type turn struct {
	taken chan struct{}
	// refusal is the budget's last, which spares the other nodes from asking until it has changed.
	refusal atomic.Pointer[refusal]
}

type refusal struct {
	version string
	at      time.Time
}

func (d *Drainer) turnOf(budget *Budget) *turn {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.turns[budget.String()] == nil {
		d.turns[budget.String()] = &turn{taken: make(chan struct{}, 1)}
	}
	return d.turns[budget.String()]
}

func (d *Drainer) budgetChanged(before, after *Budget) {
	if before != nil && after == nil {
		d.mu.Lock()
		delete(d.turns, before.String())
		d.mu.Unlock()
	}
	onlyStatus := before != nil && after != nil && before.generation == after.generation
	d.wake(func(w *Watch) bool { return !onlyStatus || w.dependsOn(after) })
}
