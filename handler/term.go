package handler

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/gate"
	"github.com/lifeboat/lifeboat/internal/retry"
	"github.com/lifeboat/lifeboat/internal/state"
	"github.com/lifeboat/lifeboat/internal/when"
	"github.com/lifeboat/lifeboat/sources"
)

// finishFor is how long the writes under way get when a term ends. An eviction that is broken off can take
// its budget's room and leave its pod, and the budget then stays shut for two minutes.
const finishFor = 600 * time.Millisecond

// term is one stretch of leadership. All that it holds can be rebuilt from the cluster.
type term struct {
	*Handler
	lifetime context.Context
	// acting outlasts lifetime by finishFor.
	acting    context.Context
	lanes     *lanes
	admission *admitter
	answers   *answers
	// minorWrites paces the statuses that nothing depends on.
	minorWrites *rate.Limiter

	mu   sync.Mutex
	work map[string]*work
}

// lead does the leader's work until ctx ends. It does not wait for the sources, or the next leader would too.
func (h *Handler) lead(ctx context.Context) {
	if !retry.Until(ctx, func() error { return h.catchUp(ctx) }) {
		return
	}
	published := h.publish(ctx) == nil // the commands find a leader by this
	h.leading.Store(true)
	defer h.leading.Store(false)

	t := &term{
		Handler: h, lifetime: ctx, acting: when.Outlast(ctx, finishFor), work: map[string]*work{},
		answers: newAnswers(h), minorWrites: rate.NewLimiter(minorPerSecond, 5*minorPerSecond),
	}
	t.lanes, t.admission = newLanes(t.rank), newAdmitter(t)
	t.follow()

	var running sync.WaitGroup
	running.Go(func() { t.lanes.run(ctx, func(subject string) { _ = t.reconcile(subject, nil) }) })
	running.Go(func() { t.admission.run(ctx) })
	running.Go(func() { t.answers.run(ctx) })
	running.Go(func() { t.expire(ctx) })
	if !published {
		running.Go(func() { retry.Until(ctx, func() error { return h.publish(ctx) }) })
	}
	for _, s := range h.stores {
		h.receiving.Go(func() { s.receive(ctx) })
	}
	running.Wait()
	for _, w := range t.work {
		w.stopWatching()
	}
}

// catchUp reads what the last leader wrote, in case our watches have not shown it yet.
func (h *Handler) catchUp(ctx context.Context) error {
	return errors.Join(h.interruptions.CatchUp(ctx, ""), h.nodes.CatchUp(ctx, "spec.unschedulable=true"))
}

func (h *Handler) publish(ctx context.Context) error {
	err := state.Publish(gate.With(ctx, gate.Routine, never), h.kube, h.namespace, h.config)
	if err != nil && ctx.Err() == nil {
		h.publishing.Do(func() {
			slog.Warn("the running config cannot be stored, so lifeboat plan and pause cannot find it", "error", err)
		})
	}
	return err
}

// follow turns each change into work, starting with all that there is.
func (t *term) follow() {
	context.AfterFunc(t.lifetime, t.interruptions.OnChange(t.interruptionChanged))
	context.AfterFunc(t.lifetime, t.state.OnChange(func(_, _ *state.State) {
		for _, i := range where(t.interruptions.All(), unfinished) {
			t.lanes.add(subjectOf(i))
		}
	}))
	t.onNodeChange(t.lifetime, t.nodeChanged)

	for _, i := range t.interruptions.All() {
		t.lanes.add(subjectOf(i))
		t.answers.add(i)
	}
	for _, node := range t.nodes.All() {
		// Admission must know every candidate before its first round, or a later deadline could go first.
		if t.concerns(node) {
			t.admission.update(node.Name, Decide(t.situation(node.Name)))
			t.lanes.add(node.Name)
		}
	}
}

func (t *term) concerns(node *corev1.Node) bool {
	return t.bySubject.Count(node.Name) > 0 || drain.MarksOf(node).Stage != drain.Unmarked
}

func (t *term) interruptionChanged(before, after *api.Interruption) {
	i := cmp.Or(after, before)
	if before != nil && (after == nil || after.UID != before.UID) && unfinished(before) {
		t.deleted(before)
	}
	if before != nil && subjectOf(before) != subjectOf(i) {
		t.lanes.add(subjectOf(before))
	}
	t.lanes.add(subjectOf(i))
	t.answers.add(i)
}

func (t *term) nodeChanged(node *corev1.Node) {
	t.admission.nudge()
	if t.concerns(node) {
		t.lanes.add(node.Name)
	}
	if subject := awaiting(sources.Instance(node.Spec.ProviderID)); t.bySubject.Count(subject) > 0 {
		t.lanes.add(subject)
	}
	for _, i := range t.bySubject.Get(node.Name) {
		t.answers.add(i)
	}
}
