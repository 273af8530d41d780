package handler

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// fleet gathers what Admit needs, with each candidate's node as it is now.
func (c *Cluster) fleet(ctx context.Context, u *usage, candidates []*Candidate) Fleet {
	fleet := Fleet{Now: time.Now(), Policy: c.policy, Nodes: c.nodes.All(), Members: c.members, RoomiestFirst: u.roomiestFirst}
	fleet.Usage = u.reader(ctx, fleet.Nodes)
	byName := make(map[string]*corev1.Node, len(fleet.Nodes))
	for _, node := range fleet.Nodes {
		byName[node.Name] = node
	}
	for _, candidate := range candidates {
		fresh := *candidate
		if fresh.Node = byName[candidate.Node.Name]; fresh.Node != nil {
			fleet.Candidates = append(fleet.Candidates, &fresh)
		}
	}
	return fleet
}

func (c *Cluster) members(event string) (names []string) {
	for _, i := range c.byEvent.Get(event) {
		names = append(names, subjectOf(i))
	}
	return names
}
