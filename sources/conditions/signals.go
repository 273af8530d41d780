package conditions

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat/lifeboat/internal/metrics"
	"github.com/lifeboat/lifeboat/sources"
)

// signals carries out what decide says, for one term as leader.
type signals struct {
	*source

	store sources.Store
	// The writes that follow a pass queue apart, so that they never hold up another node's new episode.
	queue, followUps *queue

	mu      sync.Mutex
	breaker *breaker
	// memory holds only the nodes that have a signal or an episode. It overrules the annotation, which the
	// cache shows late and which others can change.
	memory map[string]remembered
	// pending holds each node's latest follow-up until it is done.
	pending map[string]*followUp
}

type remembered struct {
	uid    types.UID
	tracks tracks
}

// recount brings the breaker up to date with some nodes, and returns its state.
func (s *signals) recount(names ...string) breakerState {
	if len(s.rules) == 0 {
		return breakerState{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, name := range names {
		node := s.store.Node(name)
		inScope := node != nil && s.store.InScope(node)
		s.breaker.count(name, inScope, inScope && slices.ContainsFunc(s.rules, func(r Rule) bool { return r.troubles(node, now) }))
	}
	if s.breaker.settle(now) {
		s.announceBreaker()
	}
	return s.breaker.breakerState
}

func (s *signals) announceBreaker() {
	b := s.breaker
	metrics.BreakerOpen.Set(metrics.Bool(b.open))
	if !b.open {
		slog.Info("The breaker has closed: signals start drains again", "unhealthy", b.unhealthy.Len())
		for name := range b.unhealthy {
			s.queue.Add(name)
		}
		return
	}
	message := fmt.Sprintf("%d of %d nodes show a signal, which is more than conditions.maxUnhealthy (%s): no signal starts a new drain",
		b.unhealthy.Len(), b.inScope.Len(), b.maxUnhealthy.String())
	slog.Warn("The breaker has opened", "reason", message)
	for name := range b.unhealthy {
		if node := s.store.Node(name); node != nil {
			s.store.Warn(node, "BreakerOpen", message)
			return // one Event, however large the fleet
		}
	}
}

// pass does what one node's signals need now.
func (s *signals) pass(ctx context.Context, name string) error {
	breaker := s.recount(name) // time alone can bring a start label into the count
	node := s.store.Node(name)
	if node == nil {
		s.forget(name)
		return nil
	}
	d := decide(s.rules, situation{
		now: time.Now(), node: node, inScope: s.store.InScope(node), breaker: breaker, tracks: s.recall(node),
		stored: slices.DeleteFunc(storedFor(s.store, node), isDeletion),
	})
	if !d.wake.IsZero() {
		s.queue.AddAfter(name, time.Until(d.wake))
	}
	err := s.begin(ctx, d)
	s.remember(node, d.tracks)
	if !s.store.DryRun() {
		s.schedule(&followUp{node, d})
	}
	return err
}

func (s *signals) begin(ctx context.Context, d decision) (errs error) {
	for rule, notice := range d.begin {
		outcome, err := s.store.Record(ctx, notice)
		if err == nil && outcome.Result != sources.Unknown {
			d.tracks.opened(rule)
		}
		errs = errors.Join(errs, err)
	}
	return errs
}

func (s *signals) recall(node *corev1.Node) tracks {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m, found := s.memory[node.Name]; found && m.uid == node.UID {
		return m.tracks
	}
	return restore(node)
}

func (s *signals) remember(node *corev1.Node, ts tracks) {
	if len(ts) == 0 && node.Annotations[Annotation] == "" {
		s.forget(node.Name)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.memory[node.Name] = remembered{uid: node.UID, tracks: ts}
}

func (s *signals) forget(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.memory, name)
}
