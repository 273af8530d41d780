package conditions

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
)

// Annotation lists the rules that have had their drain for a signal that is not over. It tells the next
// leader so even if the Interruption is gone, and for signals that carry no time.
const Annotation = "lifeboat.sh/episodes"

// A node is given back by itself after maxEpisodes episodes within repeatPeriod, and no more.
const (
	maxEpisodes  = 2
	repeatPeriod = 24 * time.Hour
)

// track is what the leader remembers of one rule on one node.
type track struct {
	shows bool
	// noticed is when shows last changed here, and since is when it changed on the node.
	noticed, since time.Time
	// open says that this episode has had its Interruption.
	open bool
	// completing outlasts a cache that does not show the end yet, so that a signal which is back by then
	// is a new episode.
	completing bool
}

// observe notes whether a signal shows. The node's word for when it began counts only if that is in the past.
func (t track) observe(shows bool, claimed, now time.Time) track {
	if shows == t.shows && !t.noticed.IsZero() {
		return t
	}
	t.shows, t.noticed, t.since = shows, now, now
	// A stored time has lost its fraction of a second, and a hold must not be cut short by that.
	if latest := claimed.Add(time.Second); shows && claimed.Unix() > 0 && latest.Before(now) {
		t.since = latest
	}
	return t
}

// tracks are one node's tracks by rule name.
type tracks map[string]track

// restore reads the annotation. Whatever a node writes there can only concern that node.
func restore(node *corev1.Node) tracks {
	restored := tracks{}
	for name := range strings.SplitSeq(node.Annotations[Annotation], ", ") {
		restored[name] = track{open: true}
	}
	return restored
}

func (ts tracks) opened(rule string) {
	t := ts[rule]
	t.open = true
	ts[rule] = t
}

func (ts tracks) annotation() string {
	var open []string
	for name, t := range ts {
		if t.open {
			open = append(open, name)
		}
	}
	slices.Sort(open)
	return strings.Join(open, ", ")
}

// episodeID is the same on every try to store an episode. It has our time in it, not the node's, which
// may repeat.
func episodeID(rule *Rule, t track) string {
	return rule.name() + " @ " + t.noticed.UTC().Format("2006-01-02T15:04:05.000Z")
}

func ruleName(i *api.Interruption) string {
	name, _, _ := strings.Cut(i.Spec.Event.ID, " @ ")
	return name
}

func ofRule(stored []*api.Interruption, rule *Rule) []*api.Interruption {
	return slices.DeleteFunc(slices.Clone(stored), func(i *api.Interruption) bool { return ruleName(i) != rule.name() })
}

// recentEpisodes counts the node's episodes that began within repeatPeriod and are over. One fault often
// shows several signals, so episodes that overlap count as one.
func recentEpisodes(stored []*api.Interruption, now time.Time) (count int) {
	oldestFirst := func(a, b *api.Interruption) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }
	var busyUntil time.Time
	for _, i := range slices.SortedFunc(slices.Values(stored), oldestFirst) {
		began := i.CreationTimestamp.Time
		if i.Spec.Mode == api.Notify || now.Sub(began) > repeatPeriod {
			continue
		}
		if !began.Before(busyUntil) {
			count++
		}
		switch ended := i.Status.Entered(i.Status.Phase); {
		case !isEnded(i):
			return count - 1
		case ended.After(busyUntil):
			busyUntil = ended
		}
	}
	return count
}
