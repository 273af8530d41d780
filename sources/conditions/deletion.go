package conditions

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/nodes"
	"github.com/lifeboat/lifeboat/sources"
)

// Finalizer holds a deleted node until it is drained.
const Finalizer = "lifeboat.sh/drain"

// guard keeps the finalizer on the nodes that should have it, and asks for the drain of one that is deleted.
func (s *source) guard(ctx context.Context, store sources.Store, name string) error {
	node := store.Node(name)
	if node == nil {
		return nil
	}
	deleted := node.DeletionTimestamp != nil
	// A node that is not Ready may never report its pods gone.
	wanted := s.config.OnNodeDeletion && store.InScope(node) && (!deleted || nodes.Ready(node))
	switch {
	case !wanted:
		return s.letGo(ctx, store, node)
	case !deleted && !isHeld(node) && !store.DryRun():
		return s.patch(ctx, node, metadata{AddFinalizers: []string{Finalizer}})
	case deleted && isHeld(node) && !slices.ContainsFunc(storedFor(store, node), isDeletion):
		_, err := store.Record(ctx, sources.Notice{
			Kind: kindDeletion, ID: "deletion of " + string(node.UID), SentAt: time.Now(), NeverStale: true,
			Target: sources.Target{Nodes: []string{name}},
			Terms:  api.Terms{Mode: api.Forced, Until: api.UntilComplete, Reason: "The node is being deleted"},
		})
		return err
	}
	return nil
}

// answerDeletion lets a deleted node go once it is drained, or once a person has ended its drain.
func (s *source) answerDeletion(ctx context.Context, store sources.Store, i *api.Interruption) error {
	node := store.Node(i.Spec.Node.Name)
	done := i.Status.Phase == api.Drained || i.Status.Phase.Finished()
	if !done || node == nil || node.UID != i.Spec.Node.UID || node.DeletionTimestamp == nil {
		return nil
	}
	return s.letGo(ctx, store, node)
}

func (s *source) letGo(ctx context.Context, store sources.Store, node *corev1.Node) error {
	if !isHeld(node) || store.DryRun() {
		return nil
	}
	return s.patch(ctx, node, metadata{RemoveFinalizers: []string{Finalizer}})
}

func isHeld(node *corev1.Node) bool { return slices.Contains(node.Finalizers, Finalizer) }

func isDeletion(i *api.Interruption) bool { return i.Spec.Event.Kind == kindDeletion }
