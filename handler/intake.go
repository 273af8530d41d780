package handler

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/gate"
	"github.com/lifeboat/lifeboat/internal/metrics"
	"github.com/lifeboat/lifeboat/internal/nodes"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/internal/when"
	"github.com/lifeboat/lifeboat/sources"
)

const (
	staleAfterDeadline = 10 * time.Minute
	staleAfterSending  = 24 * time.Hour
	clockSkew          = 5 * time.Minute
	// maxLive bounds the unfinished Interruptions. A forced notice for a known node is taken regardless.
	maxLive = 20_000
)

// record stores a notice as one Interruption for each of its targets.
func (s *store) record(ctx context.Context, n sources.Notice) (sources.Outcome, error) {
	if len(n.ID) > api.MaxText || !utf8.ValidString(n.ID) {
		return sources.Outcome{}, &sources.Refusal{Field: "id", Reason: fmt.Sprintf("must be text of at most %d bytes", api.MaxText)}
	}
	n = s.tidy(n)
	targets, err := s.resolve(urgency(ctx, n, true), n)
	if err != nil {
		return sources.Outcome{}, err
	}
	if err := s.checkLimit(n, targets.found); err != nil {
		return sources.Outcome{}, err
	}

	results := make([]sources.Result, len(targets.found))
	var group errgroup.Group
	group.SetLimit(workers)
	for i, t := range targets.found {
		group.Go(func() (err error) {
			results[i], err = s.recordFor(urgency(ctx, n, t.node != nil), n, t)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return sources.Outcome{}, err
	}
	for _, result := range []sources.Result{sources.Recorded, sources.Updated, sources.Duplicate, sources.Stale} {
		if slices.Contains(results, result) {
			return sources.Outcome{Result: result, Unknown: targets.unknown}, nil
		}
	}
	return sources.Outcome{Result: sources.Unknown, Unknown: targets.unknown}, nil
}

// tidy brings a notice to the form in which it is stored, so that a second delivery compares equal.
func (s *store) tidy(n sources.Notice) sources.Notice {
	now := time.Now()
	if n.SentAt.IsZero() || n.SentAt.After(now.Add(clockSkew)) {
		n.SentAt = now // or no later version could ever replace it
	}
	n.SentAt = n.SentAt.Truncate(time.Microsecond)
	if n.Terms.End != "" {
		n.Terms = api.Terms{End: n.Terms.End, Mode: api.Notify, Until: api.UntilComplete}
		return n
	}
	terms := &n.Terms
	terms.Reason = text.Plain(terms.Reason, api.MaxText)
	if n.PreferWindow && !terms.NotBefore.IsZero() {
		terms.NotBefore.Time = s.policy.Voluntary.Windows.LastOpen(now, terms.NotBefore.Time)
	}
	for _, t := range []*metav1.Time{&terms.NotBefore, &terms.Deadline, &terms.DownAt, &terms.RebootAfter, &terms.ExpiresAt} {
		t.Time = t.Truncate(time.Second)
	}
	return n
}

// urgency keeps another cluster's notices, whose nodes we do not know, behind our own drains.
func urgency(ctx context.Context, n sources.Notice, known bool) context.Context {
	if known && forcesNow(n.Terms, time.Now()) {
		return gate.With(ctx, gate.Doom, n.Terms.Deadline.Time)
	}
	return gate.With(ctx, gate.Routine, n.Terms.Deadline.Time)
}

func (s *store) checkLimit(n sources.Notice, found []target) error {
	live := len(where(found, func(t target) bool {
		return n.Terms.End == "" && (n.Terms.Mode != api.Forced || t.node == nil) && !t.archived && s.interruptions.Get("", t.name) == nil
	}))
	if live == 0 {
		return nil
	}
	for _, phase := range []api.Phase{api.Scheduled, api.Waiting, api.Draining, api.Drained} {
		live += s.byPhase.Count(string(phase))
	}
	if live > maxLive {
		return &sources.Refusal{Reason: fmt.Sprintf("it would make more than %d unfinished Interruptions", maxLive)}
	}
	return nil
}

func (s *store) recordFor(ctx context.Context, n sources.Notice, t target) (sources.Result, error) {
	if t.archived {
		return sources.Duplicate, nil
	}
	if s.interruptions.Get("", t.name) == nil {
		if isStale(n, t.node, time.Now()) {
			return sources.Stale, nil
		}
		result, err := s.create(ctx, s.interruptionFor(n, t))
		if !apierrors.IsAlreadyExists(err) {
			return result, refuseIfInvalid(err)
		}
		if err := s.fetch(ctx, t.name); err != nil {
			return "", err
		}
	}
	result := sources.Duplicate
	err := s.change(ctx, t.name, func(i *api.Interruption) {
		if result = sources.Duplicate; update(i, n) {
			result = sources.Updated
		}
	})
	return result, refuseIfInvalid(err)
}

func (s *store) interruptionFor(n sources.Notice, t target) *api.Interruption {
	i := &api.Interruption{ObjectMeta: metav1.ObjectMeta{Name: t.name}, Spec: api.Spec{
		Node:  api.Node{Instance: n.Target.Instance},
		Event: api.Event{Source: s.name, Kind: n.Kind, ID: n.ID, SentAt: metav1.NewMicroTime(n.SentAt), FromCloud: n.FromCloud},
		Terms: n.Terms,
	}}
	if t.node != nil {
		i.Spec.Node.Name, i.Spec.Node.UID = t.node.Name, t.node.UID
	}
	if n.Target.Selector != nil {
		i.Spec.Event.Selector = n.Target.Selector.String()
	}
	return i
}

func (s *store) create(ctx context.Context, i *api.Interruption) (sources.Result, error) {
	if s.rehearsal != nil {
		return s.rehearsal.record(i), nil
	}
	created, err := s.kube.Interruptions.Create(ctx, i, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("storing an Interruption: %w", err)
	}
	s.interruptions.Put(created)
	metrics.MessageAge.WithLabelValues(s.name).Observe(time.Since(i.Spec.Event.SentAt.Time).Seconds())
	return sources.Recorded, nil
}

// update applies a later version of an event, and reports whether that changed anything.
func update(i *api.Interruption, n sources.Notice) bool {
	terms := n.Terms
	switch {
	case finished(i) || i.Spec.End != "":
		return false
	case terms.End != "":
		i.Spec.End = terms.End
		return true
	case !n.SentAt.After(i.Spec.Event.SentAt.Time) || i.Spec.Hook != nil:
		return false // a hook has one version, whose terms its source has refined since
	}
	changed := !equality.Semantic.DeepEqual(i.Spec.Terms, terms)
	i.Spec.Terms, i.Spec.Event.SentAt.Time = terms, n.SentAt
	return changed
}

// isStale reports whether a new notice is about a past that no longer matters.
func isStale(n sources.Notice, node *corev1.Node, now time.Time) bool {
	terms := n.Terms
	past := func(t time.Time) bool { return !t.IsZero() && t.Before(now) }
	switch byName := n.Target.Instance == "" && n.Target.ProviderID == ""; {
	case n.NeverStale:
		return false
	case node != nil && byName && n.SentAt.Before(node.CreationTimestamp.Time):
		return true
	case terms.End != "": // it must outlast the event that it overtook, however old both are
		return false
	case past(terms.ExpiresAt.Time), node != nil && past(terms.DownAt.Time) && nodes.TurnedReadyAfter(node, terms.DownAt.Time):
		return true
	case terms.Deadline.IsZero():
		return past(when.Latest(n.SentAt, terms.NotBefore.Time).Add(staleAfterSending))
	}
	return past(staleAt(terms.Deadline.Time))
}

func staleAt(deadline time.Time) time.Time {
	if deadline.IsZero() {
		return never
	}
	return deadline.Add(staleAfterDeadline)
}

// refuseIfInvalid keeps a notice that the CRD will never accept from coming back for ever.
func refuseIfInvalid(err error) error {
	if apierrors.IsInvalid(err) {
		return &sources.Refusal{Reason: text.Plain(err.Error(), api.MaxText)}
	}
	return err
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// nameOf is the same for each delivery of an event. The sender's ID goes in only through the hash.
func nameOf(source, id, target string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", source, id, target))
	host, _, _ := strings.Cut(strings.ToLower(target), ".")
	return fmt.Sprintf("%s-%.40s-%x", source, notInName.ReplaceAllString(host, "-"), sum[:6])
}
