// Package sources is the contract between a source of interruptions and the handler.
package sources

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
)

// Source turns messages into notices and answers their senders.
// Its errors are logged and shown to operators, so they hold no secret.
type Source interface {
	// Name is the source's word in Interruptions, logs and metrics.
	Name() string
	// Check reaches the source's service without consuming anything. Every replica calls it at start.
	Check(ctx context.Context) error
	// Run receives until ctx ends, and returns within FinishWithin of that. Only the leader calls it, never
	// twice at once, and calls it again soon if it returns early.
	Run(ctx context.Context, store Store) error
	// Answer brings the sender of one of this source's Interruptions up to date. The leader calls it for
	// each one as it takes over, whenever one or its node changes, soon after an error, and at the time
	// returned, if any; never twice at once for the same one. One that was deleted unfinished is passed a
	// last time as Cancelled.
	Answer(ctx context.Context, store Store, i *api.Interruption) (again time.Time, err error)
}

// Keeper is a Source that can object to a node's release.
type Keeper interface {
	// Keeps says why the node must stay cordoned, or nothing. It is asked again when the node changes.
	Keeps(node *corev1.Node) (why string)
}

// Store is the handler as one source sees it. It is safe for concurrent use.
// The objects that it returns are shared and must not be changed.
type Store interface {
	Fleet

	// Record stores a notice's Interruptions and counts the outcome. The message may be acknowledged unless
	// an error is returned; a *Refusal is final, and any other error asks for a redelivery.
	Record(ctx context.Context, notice Notice) (Outcome, error)
	// Skip counts a message that yields no notice. The kind comes from a fixed set, never from the sender.
	Skip(kind string, result Result)
	// Amend changes an Interruption's spec or status. It may call change more than once, and does nothing
	// if the Interruption is gone.
	Amend(ctx context.Context, name string, change func(*api.Interruption)) error
	// OfNode lists this source's Interruptions for a node, finished ones too.
	OfNode(name string) []*api.Interruption
	// OfInstance lists this source's Interruptions that were recorded for an instance, finished ones too.
	OfInstance(id string) []*api.Interruption

	// Health reports how the source's service last answered; nil means well. Only changes are logged.
	Health(err error)
	// Warn puts a warning Event on a node.
	Warn(node *corev1.Node, reason, message string)
	// DryRun reports whether the source must leave its messages alone. Answer is not called in a dry run.
	DryRun() bool
}

// Fleet is the cached nodes. They lack what no rule reads, such as images and heartbeat times.
type Fleet interface {
	// Node returns a node, in scope or not, or nil.
	Node(name string) *corev1.Node
	// NodeOf returns an instance's node, in scope or not, or nil.
	NodeOf(instance string) *corev1.Node
	// Nodes lists the nodes in scope, in no order.
	Nodes() []*corev1.Node
	// InScope reports whether the config's nodeSelector matches a node.
	InScope(node *corev1.Node) bool
	// WatchNodes calls changed for every node, in scope or not, now and whenever one is added, changed or
	// deleted, until ctx ends. It returns at once, and changed must not block.
	WatchNodes(ctx context.Context, changed func(name string))
}
