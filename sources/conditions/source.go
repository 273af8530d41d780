package conditions

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/gate"
	"github.com/lifeboat/lifeboat/internal/metrics"
	"github.com/lifeboat/lifeboat/sources"
)

type source struct {
	config Config
	rules  []Rule
	nodes  typedcorev1.NodeInterface
	// running is the signals' queue while Run lasts.
	running atomic.Pointer[queue]
}

var _ sources.Keeper = (*source)(nil)

func (*source) Name() string { return "conditions" }

// Check has nothing to reach: the nodes are the handler's.
func (*source) Check(context.Context) error { return nil }

func (s *source) Keeps(node *corev1.Node) string { return keeps(s.rules, node, time.Now()) }

func (s *source) Run(ctx context.Context, store sources.Store) error {
	health := newHealth(store.Health)
	// Finalizers queue apart, so that putting one on every node never holds up a signal.
	finalizers := newQueue(health)
	signals := &signals{
		source: s, store: store, queue: newQueue(health), followUps: newQueue(health),
		breaker: newBreaker(s.config.MaxUnhealthy), memory: map[string]remembered{}, pending: map[string]*followUp{},
	}
	s.running.Store(signals.queue)
	defer s.running.Store(nil)
	defer metrics.BreakerOpen.Set(0)

	// The whole fleet is counted before any node is acted on.
	var names []string
	for _, node := range store.Nodes() {
		names = append(names, node.Name)
	}
	signals.recount(names...)
	store.WatchNodes(ctx, func(name string) {
		signals.recount(name) // here, so that a backlog of passes cannot hide a storm
		signals.queue.Add(name)
		finalizers.Add(name)
	})

	var queues sync.WaitGroup
	queues.Go(func() { signals.queue.work(ctx, signals.pass) })
	queues.Go(func() { signals.followUps.work(ctx, signals.followUp) })
	finalizers.work(ctx, func(ctx context.Context, name string) error { return s.guard(ctx, store, name) })
	queues.Wait()
	return nil
}

func (s *source) Answer(ctx context.Context, store sources.Store, i *api.Interruption) (time.Time, error) {
	if isDeletion(i) {
		return time.Time{}, s.answerDeletion(ctx, store, i)
	}
	if queue := s.running.Load(); queue != nil { // Run starts with a pass over every node
		queue.Add(i.Spec.Node.Name)
	}
	return time.Time{}, nil
}

// storedFor lists this source's Interruptions for a node, and not for an earlier one of its name.
func storedFor(store sources.Store, node *corev1.Node) []*api.Interruption {
	return slices.DeleteFunc(slices.Clone(store.OfNode(node.Name)), func(i *api.Interruption) bool {
		return i.Spec.Node.UID != node.UID
	})
}

// metadata is a strategic merge patch, which leaves everyone else's annotations and finalizers alone.
type metadata struct {
	// UID makes the patch fail on a new node of the same name.
	UID              types.UID          `json:"uid"`
	Annotations      map[string]*string `json:"annotations,omitempty"`
	AddFinalizers    []string           `json:"finalizers,omitempty"`
	RemoveFinalizers []string           `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
}

func (s *source) patch(ctx context.Context, node *corev1.Node, change metadata) error {
	ctx = gate.With(ctx, gate.Routine, time.Time{}) // which also refuses the write once the lease has lapsed
	change.UID = node.UID
	patch, err := json.Marshal(map[string]metadata{"metadata": change})
	if err == nil {
		_, err = s.nodes.Patch(ctx, node.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("patching the node %s: %w", node.Name, err)
	}
	return nil
}
