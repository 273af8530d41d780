package conditions

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/setting"
)

// The kinds of notice.
const (
	kindCondition = "NodeCondition"
	kindTaint     = "NodeTaint"
	kindLabel     = "NodeLabel"
	kindDeletion  = "NodeDeletion"
)

// Rule says what to do about one signal. Exactly one of Type, Taint and Label is set.
type Rule struct {
	// Type is a node condition, such as KernelDeadlock.
	Type string `yaml:"type,omitempty"`
	// Status is the condition's bad status: True, which is the default, False or Unknown.
	Status Status `yaml:"status,omitempty"`
	// Taint is a taint: key, key=value, key:effect or key=value:effect.
	Taint string `yaml:"taint,omitempty"`
	// Label is a label: key or key=value.
	Label string `yaml:"label,omitempty"`

	// For is how long the signal must hold.
	For setting.Duration `yaml:"for"`
	// ClearFor is how long the signal must be gone for its episode to be over.
	ClearFor setting.Duration `yaml:"clearFor"`
	// Mode is voluntary, forced, cordon or notify.
	Mode api.Mode `yaml:"mode"`
	// Until is what gives the node back: complete (the episode is over), reboot or manual.
	Until api.Until `yaml:"until"`

	// Within is the time allowed, which makes a deadline. 0s is none.
	Within setting.Duration `yaml:"within"`
	// StartLabel is a label that holds, in Unix seconds, when the platform starts its work. That is the deadline.
	StartLabel string `yaml:"startLabel,omitempty"`
	// Before is how long before the time in startLabel the signal begins to count.
	Before setting.Duration `yaml:"before"`
}

// SetDefaults implements setting.Defaulter.
func (r *Rule) SetDefaults() {
	r.Mode, r.Until = api.Voluntary, api.UntilComplete
	r.ClearFor.Duration, r.Before.Duration = 5*time.Minute, 4*time.Hour
}

// Status is a condition's status.
type Status corev1.ConditionStatus

// The statuses.
const (
	statusTrue    = Status(corev1.ConditionTrue)
	statusFalse   = Status(corev1.ConditionFalse)
	statusUnknown = Status(corev1.ConditionUnknown)
)

// UnmarshalText reads a status in any letter case.
func (s *Status) UnmarshalText(text []byte) (err error) {
	*s, err = setting.OneOf(string(text), statusTrue, statusFalse, statusUnknown)
	return err
}

func (r *Rule) status() Status { return cmp.Or(r.Status, statusTrue) }

func (r *Rule) kind() string {
	switch {
	case r.Taint != "":
		return kindTaint
	case r.Label != "":
		return kindLabel
	}
	return kindCondition
}

// signal says what the rule looks for, such as "condition KernelDeadlock=True".
func (r *Rule) signal() string {
	switch r.kind() {
	case kindTaint:
		return "taint " + r.Taint
	case kindLabel:
		return "label " + r.Label
	}
	return "condition " + r.Type + "=" + string(r.status())
}

// name is how stored episodes know their rule. It has the mode in it, so that one signal can cordon soon
// and drain later.
func (r *Rule) name() string { return r.signal() + " (" + string(r.Mode) + ")" }

// pattern is a taint or a label as kubectl takes it.
type pattern struct {
	key, value string
	hasValue   bool
	effect     corev1.TaintEffect
}

func (r *Rule) pattern() (p pattern) {
	pair, effect, _ := strings.Cut(r.Taint, ":")
	p.key, p.value, p.hasValue = strings.Cut(cmp.Or(pair, r.Label), "=")
	p.effect = corev1.TaintEffect(effect)
	return p
}

func (p pattern) matches(key, value string) bool {
	return key == p.key && (!p.hasValue || value == p.value)
}

// sighting is a signal as a node shows it. All of it is the node's own word.
type sighting struct {
	// since is zero if the signal carries no time.
	since  time.Time
	detail string
}

// find looks for the rule's signal. One whose start is still far off does not count yet.
func (r *Rule) find(node *corev1.Node, now time.Time) (sighting, bool) {
	if now.Before(r.countsFrom(node)) {
		return sighting{}, false
	}
	switch r.kind() {
	case kindTaint:
		return r.findTaint(node)
	case kindLabel:
		p := r.pattern()
		value, found := node.Labels[p.key]
		return sighting{}, found && p.matches(p.key, value)
	}
	for _, c := range node.Status.Conditions {
		if strings.EqualFold(string(c.Type), r.Type) && Status(c.Status) == r.status() {
			return sighting{since: c.LastTransitionTime.Time, detail: cmp.Or(c.Message, c.Reason)}, true
		}
	}
	return sighting{}, false
}

func (r *Rule) findTaint(node *corev1.Node) (seen sighting, found bool) {
	p := r.pattern()
	i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return p.matches(t.Key, t.Value) && (p.effect == "" || p.effect == t.Effect)
	})
	if i >= 0 && node.Spec.Taints[i].TimeAdded != nil {
		seen.since = node.Spec.Taints[i].TimeAdded.Time
	}
	return seen, i >= 0
}

// troubles reports whether the node shows the signal of a rule that does more than notify.
func (r *Rule) troubles(node *corev1.Node, now time.Time) bool {
	_, shows := r.find(node, now)
	return shows && r.Mode != api.Notify
}

// start returns the time in the rule's start label, or zero if that is missing or unreadable.
func (r *Rule) start(node *corev1.Node) time.Time {
	const bits = 33 // enough until 2242, and too few for milliseconds
	seconds, err := strconv.ParseUint(node.Labels[r.StartLabel], 10, bits)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0) //nolint:gosec // 33 bits fit
}

func (r *Rule) countsFrom(node *corev1.Node) time.Time { return r.start(node).Add(-r.Before.Duration) }

// deadline returns a new episode's deadline, or zero. A start that has passed gives none: the machine is
// still here, and a leftover label must not cut its pods' grace.
func (r *Rule) deadline(node *corev1.Node, now time.Time) time.Time {
	if start := r.start(node); start.After(now) {
		return start
	}
	if r.Within.Duration > 0 {
		return now.Add(r.Within.Duration)
	}
	return time.Time{}
}
