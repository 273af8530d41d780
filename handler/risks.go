package handler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat/lifeboat/drain"
)

// Risk is something that would hurt if a node were lost now.
type Risk struct {
	Node   string   `json:"node"`
	Pod    string   `json:"pod"`
	Kind   RiskKind `json:"kind"`
	Detail string   `json:"detail"`
}

// RiskKind is a risk in one word.
type RiskKind string

// The kinds of risk.
const (
	SingleReplica RiskKind = "single-replica"
	SingleNode    RiskKind = "single-node"
	SpentBudget   RiskKind = "budget"
	LongGrace     RiskKind = "grace"
)

// Risks lists what would hurt if any node in scope got a forced notice of some length.
func (c *Cluster) Risks(ctx context.Context, notice time.Duration) ([]Risk, error) {
	byNode, err := c.drainer.Survey(ctx)
	if err != nil {
		return nil, err
	}
	spread := map[types.UID]map[string]int{} // each owner's pods by node
	for node, pods := range byNode {
		for _, pod := range where(pods, func(pod *drain.Pod) bool { return node != "" && pod.Owner != nil && pod.ToMove() }) {
			if spread[pod.Owner.UID] == nil {
				spread[pod.Owner.UID] = map[string]int{}
			}
			spread[pod.Owner.UID][node]++
		}
	}

	now, nodes := time.Now(), c.Nodes()
	path, found := forcedPath{now: now, since: now, deadline: now.Add(notice)}, make([][]Risk, len(nodes))
	var looks errgroup.Group
	looks.SetLimit(16)
	for n, node := range nodes {
		if len(risksOn(node.Name, byNode[node.Name], spread, path)) == 0 {
			continue
		}
		looks.Go(func() error { // only a closer look tells which pods will surge
			contents, err := c.drainer.Look(ctx, node)
			if err == nil {
				found[n] = risksOn(node.Name, contents.Pods, spread, path)
			}
			return err
		})
	}
	if err := looks.Wait(); err != nil {
		return nil, err
	}
	risks := append([]Risk{}, slices.Concat(found...)...)
	slices.SortFunc(risks, func(a, b Risk) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Kind, b.Kind))
	})
	return risks, nil
}

func risksOn(node string, pods []*drain.Pod, spread map[types.UID]map[string]int, path forcedPath) (risks []Risk) {
	pods, named := where(pods, func(pod *drain.Pod) bool { return pod.ToMove() && !pod.Finished() }), sets.New[types.UID]()
	slices.SortFunc(pods, func(a, b *drain.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, pod := range pods {
		add := func(kind RiskKind, format string, args ...any) {
			risks = append(risks, Risk{node, pod.String(), kind, fmt.Sprintf(format, args...)})
		}
		surges := pod.Deployment != nil
		switch owner := pod.Owner; {
		case surges:
		case owner == nil:
			add(SingleReplica, "it has no controller to bring it back")
		case owner.Kind == "Job" || len(spread[owner.UID]) > 1 || named.Has(owner.UID):
		case spread[owner.UID][node] > 1:
			named.Insert(owner.UID)
			add(SingleNode, "%s %s has %d pods, all on this node", owner.Kind, owner.Name, spread[owner.UID][node])
		default:
			add(SingleReplica, "it is the only pod of %s %s", owner.Kind, owner.Name)
		}
		if wait := max(path.lastCall(pod).Sub(path.now), 0); len(pod.Budgets) > 1 {
			add(SpentBudget, "it is under more than one PodDisruptionBudget, so it would be deleted after %s", wait)
		} else if pod.BudgetSpent() && !surges {
			add(SpentBudget, "%s, so it would be deleted after %s", noRoomIn(pod.Budgets[0]), wait)
		}
		if grace := path.grace(pod); grace < pod.Grace {
			add(LongGrace, "its grace period of %s is longer than the notice of %s", pod.Grace, grace)
		}
	}
	return risks
}
