package conditions

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/lifeboat/lifeboat/api"
)

// Validate implements setting.Validator.
func (r *Rule) Validate() error {
	switch {
	case len(slices.DeleteFunc([]string{r.Type, r.Taint, r.Label}, func(s string) bool { return s == "" })) != 1:
		return errors.New("needs exactly one of type, taint and label")
	case r.Status != "" && r.Type == "":
		return errors.New("status goes with type: for a taint or a label, write key=value")
	case r.StartLabel != "" && r.Within.Duration > 0:
		return errors.New("within and startLabel both give the deadline: keep one")
	}
	if err := r.wellFormed(); err != nil {
		return err
	}
	switch {
	case r.matchesHealthyNodes():
		return fmt.Errorf("healthy nodes show the %s, so the rule would match them all", r.signal())
	case r.matchesOurMarks():
		return fmt.Errorf("the %s is a mark of a drain, or reserved for one, so the rule would keep itself going", r.signal())
	}
	return nil
}

func (r *Rule) wellFormed() error {
	p := r.pattern()
	name := r.Type + p.key
	if faults := content.IsLabelKey(name); faults != nil {
		return fmt.Errorf("%q cannot name a condition, a taint or a label: %s", name, faults[0])
	}
	if faults := content.IsLabelValue(p.value); faults != nil {
		return fmt.Errorf("%q cannot be the value of a taint or a label: %s", p.value, faults[0])
	}
	if faults := content.IsLabelKey(r.StartLabel); faults != nil && r.StartLabel != "" {
		return fmt.Errorf("startLabel %q cannot name a label: %s", r.StartLabel, faults[0])
	}
	switch p.effect {
	case "", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
		return nil
	}
	return fmt.Errorf("the effect %q is not one of NoSchedule, PreferNoSchedule, NoExecute", p.effect)
}

// matchesHealthyNodes knows Kubernetes' own conditions and labels, and the presets' conditions. For any
// other signal there is the breaker.
func (r *Rule) matchesHealthyNodes() bool {
	if r.kind() == kindCondition {
		bad, known := badStatuses()[strings.ToLower(r.Type)]
		return known && r.status() != bad && r.status() != statusUnknown
	}
	switch p := r.pattern(); strings.TrimPrefix(p.key, "beta.") {
	case corev1.LabelOSStable, corev1.LabelArchStable:
		return r.kind() == kindLabel
	case corev1.LabelHostname, corev1.LabelInstanceTypeStable, corev1.LabelTopologyZone, corev1.LabelTopologyRegion:
		return r.kind() == kindLabel && !p.hasValue
	}
	return false
}

// badStatuses gives the bad status of each known condition, by its type in lower case.
func badStatuses() map[string]Status {
	bad := map[string]Status{
		"ready": statusFalse, "memorypressure": statusTrue, "diskpressure": statusTrue,
		"pidpressure": statusTrue, "networkunavailable": statusTrue,
	}
	for _, rules := range presets() {
		for _, rule := range rules {
			bad[strings.ToLower(rule.Type)] = rule.status()
		}
	}
	return bad
}

func (r *Rule) matchesOurMarks() bool {
	switch key := r.pattern().key; key {
	case corev1.TaintNodeUnschedulable, corev1.TaintNodeOutOfService, corev1.LabelNodeExcludeBalancers:
		return true
	default:
		return strings.HasPrefix(key, api.GroupVersion.Group+"/")
	}
}
