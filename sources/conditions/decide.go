package conditions

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/internal/when"
	"github.com/lifeboat/lifeboat/sources"
)

// situation is all that decide knows of one node.
type situation struct {
	now     time.Time
	node    *corev1.Node
	inScope bool
	// stored are the Interruptions that rules have made for the node, finished ones too.
	stored  []*api.Interruption
	tracks  tracks
	breaker breakerState
}

// decision is what one node's signals need now.
type decision struct {
	tracks tracks
	// begin holds new episodes by rule name. Whoever stores one opens its track.
	begin map[string]sources.Notice
	// end and move hold ends and new deadlines by Interruption name.
	end  map[string]api.End
	move map[string]time.Time
	// wake is when time alone changes the decision, or zero.
	wake time.Time
}

// decide holds the rules of node signals. It is pure.
func decide(rules []Rule, s situation) decision {
	d := decision{tracks: tracks{}, begin: map[string]sources.Notice{}, end: map[string]api.End{}, move: map[string]time.Time{}}
	for _, rule := range rules {
		d.follow(&rule, s)
	}
	for _, i := range s.stored {
		if !isEnded(i) && isOrphan(i, rules) {
			d.end[i.Name] = api.Cancel
		}
	}
	return d
}

func (d *decision) follow(rule *Rule, s situation) {
	seen, shows := rule.find(s.node, s.now)
	t := s.tracks[rule.name()].observe(shows && s.inScope, seen.since, s.now)
	stored := ofRule(s.stored, rule)
	live := slices.DeleteFunc(slices.Clone(stored), isEnded)
	d.reached(rule.countsFrom(s.node), s.now)

	t.completing = t.completing && len(live) > 0
	switch {
	case !t.shows && (t.open || len(live) > 0):
		if d.reached(t.since.Add(rule.ClearFor.Duration), s.now) || len(live) == 0 && wasRepaired(stored, t.since) {
			t.open, t.completing = false, slices.ContainsFunc(live, endsWithItsEpisode)
		}
	case t.shows && len(live) > 0:
		t.open = !t.completing
	case t.shows && !t.open && d.isDue(rule, t, s):
		d.begin[rule.name()] = notice(rule, t, seen, s)
	}

	for _, i := range live {
		if t.completing && endsWithItsEpisode(i) {
			d.end[i.Name] = api.Complete
		} else if start := rule.start(s.node); rule.StartLabel != "" && isRescheduled(i, start, s.now) {
			d.move[i.Name] = start
		}
	}
	if t.shows || t.open || len(live) > 0 {
		d.tracks[rule.name()] = t
	}
}

// isDue reports whether a signal has held for long enough, and the breaker lets it act. The hold starts
// again when the breaker closes, or the last nodes to recover from a false alarm would all be drained.
func (d *decision) isDue(rule *Rule, t track, s situation) bool {
	held := func(since time.Time) bool { return d.reached(since.Add(rule.For.Duration), s.now) }
	if rule.Mode == api.Notify {
		return held(t.since)
	}
	return !s.breaker.open && held(t.since) && held(s.breaker.closedAt)
}

// reached reports whether a time has come, and asks to be woken then if it has not.
func (d *decision) reached(t, now time.Time) bool {
	if t.After(now) {
		d.wake = when.Earliest(d.wake, t)
	}
	return !t.After(now)
}

func notice(rule *Rule, t track, seen sighting, s situation) sources.Notice {
	terms := api.Terms{
		Mode:          rule.Mode,
		Until:         rule.Until,
		Reason:        "The node shows the " + rule.signal(),
		Deadline:      metav1.NewTime(rule.deadline(s.node, s.now)),
		SkipAdmission: rule.Mode == api.Cordon,
	}
	if rule.Mode != api.Notify && recentEpisodes(s.stored, s.now) >= maxEpisodes {
		terms.Until = api.UntilManual
		terms.Reason += ", and stays cordoned for a person after three episodes in 24 hours"
	}
	if seen.detail != "" {
		terms.Reason = text.Plain(terms.Reason+": "+seen.detail, api.MaxText)
	}
	return sources.Notice{
		Kind: rule.kind(), ID: episodeID(rule, t), SentAt: s.now, NeverStale: true,
		Target: sources.Target{Nodes: []string{s.node.Name}}, Terms: terms,
	}
}

// keeps says which signal holds a node back from release, if any does.
func keeps(rules []Rule, node *corev1.Node, now time.Time) string {
	for _, rule := range rules {
		if rule.Until != api.UntilReboot && rule.troubles(node, now) {
			return "the node still shows the " + rule.signal()
		}
	}
	return ""
}

func isEnded(i *api.Interruption) bool { return i.Spec.End != "" || i.Status.Phase.Finished() }

func endsWithItsEpisode(i *api.Interruption) bool { return i.Spec.Until == api.UntilComplete }

// isOrphan reports whether an Interruption's rule is gone. One that waits for a person outlives a change of
// its rule's mode.
func isOrphan(i *api.Interruption, rules []Rule) bool {
	return !slices.ContainsFunc(rules, func(rule Rule) bool {
		return ruleName(i) == rule.name() || i.Spec.Until == api.UntilManual && strings.HasPrefix(ruleName(i), rule.signal()+" ")
	})
}

// isRescheduled reports whether the platform has moved its start to a time to come, or withdrawn it.
func isRescheduled(i *api.Interruption, start, now time.Time) bool {
	return !start.Equal(i.Spec.Deadline.Time) && (start.IsZero() || start.After(now))
}

// wasRepaired reports whether someone completed an Interruption after its signal had cleared. That ends the
// episode at once, so that a repair which did not hold is drained again.
func wasRepaired(stored []*api.Interruption, clearSince time.Time) bool {
	return slices.ContainsFunc(stored, func(i *api.Interruption) bool {
		return i.Spec.End == api.Complete && i.Status.Entered(api.Completed).After(clearSince)
	})
}
