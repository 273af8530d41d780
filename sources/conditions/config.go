// Package conditions is the source for what a node itself shows: a condition, a taint, a label, or its deletion.
package conditions

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	"k8s.io/client-go/kubernetes"

	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/sources"
)

// Plugin is the source before it is opened.
type Plugin struct {
	// Conditions says which node signals are acted on.
	Conditions Config `yaml:"conditions"`
}

// Config is the conditions section of the config file.
type Config struct {
	// MaxUnhealthy is the breaker: while more nodes than this show a signal, no signal starts a new drain.
	MaxUnhealthy setting.Share `yaml:"maxUnhealthy"`
	// OnNodeDeletion makes the deletion of a node a forced drain, with the finalizer lifeboat.sh/drain.
	OnNodeDeletion bool `yaml:"onNodeDeletion"`
	// Presets are ready-made rules: node-problem-detector, eks, aks or gke.
	Presets []Preset `yaml:"presets"`
	// Rules are your own. One on the same signal as a preset's rule replaces that rule.
	Rules []Rule `yaml:"rules"`
}

// New returns the plugin with its defaults.
func New() *Plugin { return &Plugin{Conditions: Config{MaxUnhealthy: setting.Percent(20)}} }

// Flags implements sources.Plugin. The source has none.
func (*Plugin) Flags(*pflag.FlagSet) {}

// Open implements sources.Plugin. The source opens even with no rules, to clear up after an earlier config.
func (p *Plugin) Open(_ context.Context, kube kubernetes.Interface) (sources.Source, error) {
	return &source{config: p.Conditions, rules: p.Conditions.allRules(), nodes: kube.CoreV1().Nodes()}, nil
}

// Validate implements setting.Validator.
func (c *Config) Validate() error {
	for i, rule := range c.Rules {
		if first := slices.IndexFunc(c.Rules, func(r Rule) bool { return r.name() == rule.name() }); first < i {
			return fmt.Errorf("rules[%d] has the same signal and mode as rules[%d]", i, first)
		}
	}
	return nil
}

func (c *Config) allRules() []Rule {
	rules := slices.Clone(c.Rules)
	for _, preset := range c.Presets {
		for _, rule := range presets()[preset] {
			if !slices.ContainsFunc(rules, func(r Rule) bool { return r.signal() == rule.signal() }) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}
