package handler

import (
	"context"
	"maps"
	"slices"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/setting"
)

// blockers lists all that a plan would wait for. The rules name only the first, so it takes that one away
// and asks them again.
func (c *Cluster) blockers(ctx context.Context, s Situation, i *api.Interruption) (found []Blocker) {
	rules := &decider{Situation: s}
	s = s.withTerms(func(terms *api.Terms) { terms.WhenBlocked = api.BlockedWait }) // a cordon alone is no start
	for {
		d := Decide(s)
		if d.Candidate != nil {
			d.Candidate.Moving = rules.pods(rules.needsRoom) // the protected pods will need room too
			return append(found, c.admissionBlockers(ctx, d.Candidate)...)
		}
		status := d.Statuses[i.Name]
		if started(status) || status.WaitingFor == "" || names(found, status.WaitingFor) {
			return found
		}
		found, s = append(found, Blocker{status.WaitingFor, status.Message}), s.without(status.WaitingFor)
	}
}

// admissionBlockers does the same with Admit, and with the other nodes that wait in line.
func (c *Cluster) admissionBlockers(ctx context.Context, candidate *Candidate) (found []Blocker) {
	line := []*Candidate{candidate}
	inLine := func(i *api.Interruption) bool {
		return i.Status.WaitingFor == api.ForPlace || i.Status.WaitingFor == api.ForWindow
	}
	for _, node := range c.nodes.All() {
		if node.Name != candidate.Node.Name && slices.ContainsFunc(c.bySubject.Get(node.Name), inLine) {
			line = append(line, Decide(c.situation(node.Name)).Candidate)
		}
	}
	fleet := c.fleet(ctx, newUsage(c), where(line, func(c *Candidate) bool { return c != nil }))
	for fleet.Policy = new(*c.policy); ; {
		verdicts, _ := Admit(fleet)
		w := verdicts[candidate.Node.Name].wait
		if w.cause == "" || names(found, w.cause) {
			return found
		}
		found, fleet.Policy.Voluntary.Windows = append(found, Blocker{w.cause, w.message}), nil
		if w.cause == api.ForPlace {
			fleet.Policy.Voluntary.MaxUnavailable = setting.Percent(100)
			fleet.Candidates = where(fleet.Candidates, func(other *Candidate) bool { return other.Node.Name == candidate.Node.Name })
		}
	}
}

func names(blockers []Blocker, cause api.Cause) bool {
	return slices.ContainsFunc(blockers, func(b Blocker) bool { return b.Cause == cause })
}

// without returns the situation as it would be once a cause of waiting is gone.
func (s Situation) without(cause api.Cause) Situation {
	rules, node := &decider{Situation: s}, *s.Node
	protecting := func(key, _ string) bool { return slices.Contains(doNotEvictKeys, key) }
	node.Annotations, node.Labels = maps.Clone(node.Annotations), maps.Clone(node.Labels)
	switch s.Node = &node; cause {
	case api.ForStart:
		s = s.withTerms(func(terms *api.Terms) { terms.NotBefore.Time = never })
	case api.ForResume:
		s.Paused = false
	case api.ForUncordon:
		maps.DeleteFunc(node.Annotations, func(key, value string) bool { return !protecting(key, value) })
		node.Spec.Unschedulable, node.Spec.Taints, node.ManagedFields = false, nil, nil
	case api.ForProtection:
		maps.DeleteFunc(node.Annotations, protecting)
		maps.DeleteFunc(node.Labels, protecting)
		s.Contents = &drain.Contents{Pods: rules.pods(func(pod *drain.Pod) bool { return rules.protects(pod) == "" })}
	case api.ForBudget:
		s.Contents = &drain.Contents{Pods: rules.pods(func(pod *drain.Pod) bool { return len(pod.Budgets) == 0 })}
	}
	return s
}

// withTerms changes the Interruption that is being planned, which is the last.
func (s Situation) withTerms(change func(*api.Terms)) Situation {
	last := len(s.Interruptions) - 1
	planned := s.Interruptions[last].DeepCopy()
	change(&planned.Spec.Terms)
	s.Interruptions = append(slices.Clone(s.Interruptions[:last]), planned)
	return s
}
