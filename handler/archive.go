package handler

import (
	"context"
	"slices"
	"time"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/gate"
	"github.com/lifeboat/lifeboat/internal/retry"
)

// archive takes an Interruption whose sender has been answered out of every replica's memory, once no rule can
// ask for it any more. It stays in the cluster, where a redelivery meets it. The result is when to try again.
func (c *Cluster) archive(ctx context.Context, i *api.Interruption) (again time.Time) {
	if unfinished(i) || c.hasItsNode(i) || c.standsForItsSelector(i) {
		return never
	}
	if at := endedAt(i).Add(rejoinWithin); at.After(time.Now()) {
		return at
	}
	if c.countsTowardsALimit(i) {
		return time.Now().Add(rejoinWithin)
	}
	status := i.Status
	status.Archived = true
	if countForbidden(ignoreNotFound(c.save(gate.With(ctx, gate.Routine, never), i, i.Spec, status))) != nil {
		return time.Now().Add(retry.After)
	}
	return never
}

// hasItsNode keeps the past from which sources tell a node's third episode, or that its machine is back.
func (c *Cluster) hasItsNode(i *api.Interruption) bool {
	node := c.Node(i.Spec.Node.Name)
	return node != nil && isFor(i, node) || c.NodeOf(i.Spec.Node.Instance) != nil
}

// standsForItsSelector keeps one Interruption of a selector, for an end that comes after all its nodes have gone.
func (c *Cluster) standsForItsSelector(i *api.Interruption) bool {
	return i.Spec.Event.Selector != "" && !slices.ContainsFunc(c.byEvent.Get(eventKey(i.Spec.Event)), func(other *api.Interruption) bool {
		return other.Spec.Event.Selector == i.Spec.Event.Selector && other.Name < i.Name
	})
}

// countsTowardsALimit keeps the members of an event whose own maxUnavailable still applies.
func (c *Cluster) countsTowardsALimit(i *api.Interruption) bool {
	return i.Spec.MaxUnavailable != nil && slices.ContainsFunc(c.byEvent.Get(eventKey(i.Spec.Event)), unfinished)
}
