package sqs

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/when"
	"github.com/lifeboat/lifeboat/sources"
)

// rejoinPoll is how often a launching hook looks for its node after the first one was deleted. Its
// Interruption has finished by then, and hears of no new node.
const rejoinPoll = 5 * time.Second

// Answer implements sources.Source.
func (s *source) Answer(ctx context.Context, store sources.Store, i *api.Interruption) (again time.Time, err error) {
	known := store.OfInstance(i.Spec.Node.Instance)
	if i.Spec.Hook != nil {
		again, err = s.answerHook(ctx, store, s.action(store, i, known))
	}
	// This event may bear on the instance's others, or they on it.
	for _, other := range known {
		if !other.Status.Phase.Finished() {
			err = errors.Join(err, amend(ctx, store, other, func(spec *api.Spec) { s.correct(store, spec, known) }))
		}
	}
	return again, err
}

// correct applies what has been learned of an instance since its notice was stored.
func (s *source) correct(store sources.Store, spec *api.Spec, known []*api.Interruption) {
	spec.PoweredOff = stillOff(spec.Terms, known)
	if spec.End == "" && launchedSince(spec.Terms, known) {
		spec.End = api.Complete
	}
	if policy, node := s.kinds.policy(spec.Event.Kind), store.Node(spec.Node.Name); node != nil && len(policy.Nodes) > 0 {
		spec.Mode = policy.modeFor(node)
	}
}

func (s *source) action(store sources.Store, i *api.Interruption, known []*api.Interruption) *action {
	a := &action{config: &s.config, interruption: i, hook: s.scaling.latest(i), node: store.NodeOf(i.Spec.Node.Instance), now: time.Now()}
	a.inScope = a.node != nil && store.InScope(a.node)
	mode := i.Spec.Mode
	if i.Spec.Node.Name == "" {
		mode = s.kinds.ScaleIn.Mode // the stored one is provisional
	}
	a.onlyNotify = mode == api.Notify
	a.heldByAnother = slices.ContainsFunc(known, func(other *api.Interruption) bool {
		return other.Name != i.Name && other.Spec.Event.Kind == kindScaleIn && !other.Status.Phase.Finished() &&
			other.Spec.Hook != nil && other.Spec.Hook.Outcome == ""
	})
	return a
}

// answerHook holds or completes an action, and stores what that showed.
func (s *source) answerHook(ctx context.Context, store sources.Store, a *action) (again time.Time, err error) {
	if a.launching() && a.open() && a.interruption.Status.Phase == api.Completed && !a.reached(a.interruption.Spec.ExpiresAt.Time) {
		again = a.now.Add(rejoinPoll)
	}
	due, ours := a.due()
	if !ours {
		return again, nil
	}
	var deadline time.Time
	if !a.launching() {
		if a.open() && !a.reached(due) {
			err = s.scaling.hold(ctx, a)
		}
		deadline = a.deadline()
	}
	if due = when.Earliest(due, deadline); a.open() && a.reached(due) {
		err = s.scaling.complete(ctx, a)
	}
	s.scaling.remember(a)
	err = errors.Join(err, amend(ctx, store, a.interruption, func(spec *api.Spec) { a.write(spec, deadline) }))
	if !a.open() {
		return time.Time{}, err
	}
	return when.Earliest(again, due, a.nextHeartbeat()), err
}

func (a *action) write(spec *api.Spec, deadline time.Time) {
	if spec.Hook == nil || spec.Hook.Outcome == "" {
		spec.Hook = a.hook.DeepCopy()
	}
	switch {
	case !a.launching():
		spec.Deadline, spec.DownAt = stamp(deadline), stamp(when.Earliest(deadline, a.hook.EndedAt.Time))
	case !a.open() && spec.End == "":
		spec.End = api.Complete
	}
}

// amend writes a change to a spec, unless it changes nothing.
func amend(ctx context.Context, store sources.Store, i *api.Interruption, change func(*api.Spec)) error {
	changed := i.Spec.DeepCopy()
	if change(changed); equality.Semantic.DeepEqual(*changed, i.Spec) {
		return nil
	}
	return store.Amend(ctx, i.Name, func(latest *api.Interruption) { change(&latest.Spec) })
}
