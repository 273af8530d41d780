package drain

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The marks that Lifeboat puts on a node, and the one that people do.
const (
	// Taint keeps pods off a node: PreferNoSchedule while it is avoided, NoSchedule once it is held.
	Taint = "lifeboat.sh/interrupted"
	// MarksAnnotation records which of a node's marks are ours.
	MarksAnnotation = "lifeboat.sh/marks"
	// KeepCordoned is how a person says that a cordon must outlast us.
	KeepCordoned = "lifeboat.sh/keep-cordoned"
)

// Stage is how far Lifeboat has gone with a node.
type Stage string

// The stages.
const (
	Unmarked Stage = ""
	// Noted leaves the node as it is, and remembers that its pods may carry marks of ours.
	Noted Stage = "noted"
	// Avoided asks the scheduler to prefer other nodes.
	Avoided Stage = "avoided"
	// Cordoned holds the node and evicts nothing.
	Cordoned Stage = "cordoned"
	// Voluntary and Forced hold the node and move its pods.
	Voluntary Stage = "voluntary"
	Forced    Stage = "forced"
)

// Held reports whether the node is kept out of service.
func (s Stage) Held() bool { return s == Cordoned || s.Draining() }

// Draining reports whether the node's pods are being moved.
func (s Stage) Draining() bool { return s == Voluntary || s == Forced }

// Want is the marks that a node should have.
type Want struct {
	Stage                          Stage
	OffLoadBalancers, OutOfService bool
}

// Marks is the record on a node. Its booleans say which of the marks that others also use are ours.
type Marks struct {
	Stage Stage `json:"stage"`
	// Since is when the node was first held.
	Since            time.Time `json:"since,omitzero"`
	Cordon           bool      `json:"cordon,omitempty"`
	OffLoadBalancers bool      `json:"offLoadBalancers,omitempty"`
	OutOfService     bool      `json:"outOfService,omitempty"`
}

// MarksOf reads a node's record. One that is lost or unreadable claims nothing but our own taint.
func MarksOf(node *corev1.Node) Marks {
	record, recorded := node.Annotations[MarksAnnotation]
	if !recorded && !hasTaint(node, Taint) {
		return Marks{}
	}
	var marks Marks
	if json.Unmarshal([]byte(record), &marks) != nil || marks.Stage == Unmarked {
		return Marks{Stage: Noted}
	}
	return marks
}

// Uncordoned reports whether someone has lifted our cordon, whether or not they have cordoned again since.
func (m Marks) Uncordoned(node *corev1.Node) bool {
	return (m.Cordon || m.Stage == Voluntary) && !node.Spec.Unschedulable || m.Cordon && cordonedByAnother(node)
}

// Rival names whoever else has taken the node out of service, if anyone has.
func (m Marks) Rival(node *corev1.Node) string {
	switch _, rebooting := node.Annotations["weave.works/kured-reboot-in-progress"]; {
	case hasTaint(node, "karpenter.sh/disrupted"):
		return "Karpenter"
	case hasTaint(node, "ToBeDeletedByClusterAutoscaler"):
		return "cluster-autoscaler"
	case rebooting:
		return "kured"
	case node.Spec.Unschedulable && (!m.Cordon || cordonedByAnother(node)):
		return "someone else"
	}
	return ""
}

// CordonStays says why a release would leave the node cordoned, or nothing.
func (m Marks) CordonStays(node *corev1.Node) (why string) {
	switch rival := m.Rival(node); {
	case !node.Spec.Unschedulable:
		return ""
	case rival != "":
		return rival + " has taken it out of service"
	case IsKeptCordoned(node):
		return "it has " + KeepCordoned
	}
	return ""
}

// IsKeptCordoned reports whether a node has KeepCordoned, as an annotation or a label, and not set to false.
func IsKeptCordoned(node *corev1.Node) bool {
	value, set := Lookup(KeepCordoned, node.Annotations, node.Labels)
	return set && value != "false"
}

// Marked returns the node as it would be with the wanted marks, and none of ours besides.
func Marked(node *corev1.Node, want Want, now time.Time) *corev1.Node {
	had := MarksOf(node)
	marks := Marks{Stage: want.Stage}
	next := *node
	next.Labels, next.Annotations = cloned(node.Labels), cloned(node.Annotations)

	if want.Stage.Held() {
		marks.Since = had.Since
		if marks.Since.IsZero() || marks.Since.After(now) {
			marks.Since = now.UTC().Truncate(time.Second)
		}
		marks.Cordon = !node.Spec.Unschedulable || had.Cordon && !cordonedByAnother(node)
		next.Spec.Unschedulable = true
	} else if had.Cordon && had.CordonStays(node) == "" {
		next.Spec.Unschedulable = false
	}

	_, off := node.Labels[corev1.LabelNodeExcludeBalancers]
	marks.OffLoadBalancers = want.OffLoadBalancers && (had.OffLoadBalancers || !off)
	if marks.OffLoadBalancers {
		next.Labels[corev1.LabelNodeExcludeBalancers] = "lifeboat"
	} else if had.OffLoadBalancers {
		delete(next.Labels, corev1.LabelNodeExcludeBalancers)
	}

	marks.OutOfService = want.OutOfService && (had.OutOfService || !hasTaint(node, corev1.TaintNodeOutOfService))
	next.Spec.Taints = taintsFor(node, had, marks)

	delete(next.Annotations, MarksAnnotation)
	if marks.Stage != Unmarked {
		record, _ := json.Marshal(marks) // holds nothing that can fail
		next.Annotations[MarksAnnotation] = string(record)
	}
	return &next
}

// taintsFor keeps the taints that stay in their order, so that marking a marked node changes nothing.
func taintsFor(node *corev1.Node, had, marks Marks) []corev1.Taint {
	var ours []corev1.Taint
	if marks.Stage.Held() {
		ours = append(ours, corev1.Taint{Key: Taint, Effect: corev1.TaintEffectNoSchedule})
	} else if marks.Stage == Avoided {
		ours = append(ours, corev1.Taint{Key: Taint, Effect: corev1.TaintEffectPreferNoSchedule})
	}
	if marks.OutOfService {
		ours = append(ours, corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute})
	}
	among := func(taints []corev1.Taint, t corev1.Taint) bool {
		return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&t) })
	}
	taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		return (t.Key == Taint || t.Key == corev1.TaintNodeOutOfService && had.OutOfService) && !among(ours, t)
	})
	for _, t := range ours {
		if !among(taints, t) {
			taints = append(taints, t)
		}
	}
	return taints
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func cloned(m map[string]string) map[string]string {
	clone := make(map[string]string, len(m)+1)
	maps.Copy(clone, m)
	return clone
}
