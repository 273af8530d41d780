package handler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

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
	SpentBudget   RiskKind = "budget"
	LongGrace     RiskKind = "grace"
)

// Risks lists what would hurt if any node in scope got a forced notice of some length.
func (c *Cluster) Risks(ctx context.Context, notice time.Duration) ([]Risk, error) {
	byNode, err := c.drainer.Survey(ctx)
	if err != nil {
		return nil, err
	}
	replicas := map[types.UID]int{}
	for _, pods := range byNode {
		for _, pod := range pods {
			if pod.Owner != nil && pod.ToMove() {
				replicas[pod.Owner.UID]++
			}
		}
	}

	now, risks := time.Now(), []Risk{}
	path := forcedPath{now: now, since: now, deadline: now.Add(notice)}
	for _, node := range c.Nodes() {
		for _, pod := range where(byNode[node.Name], (*drain.Pod).ToMove) {
			add := func(kind RiskKind, detail string) { risks = append(risks, Risk{node.Name, pod.String(), kind, detail}) }
			switch {
			case pod.Owner == nil:
				add(SingleReplica, "it has no controller to bring it back")
			case pod.Owner.Kind != "Job" && replicas[pod.Owner.UID] == 1:
				add(SingleReplica, fmt.Sprintf("it is the only pod of %s %s", pod.Owner.Kind, pod.Owner.Name))
			}
			if pod.BudgetSpent() || len(pod.Budgets) > 1 {
				add(SpentBudget, fmt.Sprintf("PodDisruptionBudget %s allows no eviction now, so it would be deleted after %s", pod.Budgets[0], path.lastCall(pod).Sub(now)))
			}
			if grace := path.grace(pod); grace < pod.Grace {
				add(LongGrace, fmt.Sprintf("its grace period of %s would be cut to %s", pod.Grace, grace))
			}
		}
	}
	slices.SortFunc(risks, func(a, b Risk) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Kind, b.Kind))
	})
	return risks, nil
}
