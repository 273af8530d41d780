// Package sqs is the source for what AWS announces through SQS queues. It also holds and completes the
// Auto Scaling lifecycle actions that wait for a node.
package sqs

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/lifeboat/lifeboat/internal/setting"
)

// Plugin is the source before it is opened.
type Plugin struct {
	// Kinds says what each kind of notice from AWS asks for.
	Kinds Kinds `yaml:"kinds"`
	// SQS says which lifecycle hooks are answered, and how long they are held.
	SQS Config `yaml:"sqs"`

	queueURLs []string
	region    string
}

// Config is the sqs section of the config file.
type Config struct {
	// MaxHold is the longest that a terminating instance is held for its drain.
	MaxHold setting.Duration `yaml:"maxHold"`
	// MinHold is how long a terminating instance is held once it is drained, for load balancers to let go.
	MinHold setting.Duration `yaml:"minHold"`
	// AssumedHookTimeout stands in for a hook's heartbeat timeout where that cannot be read.
	AssumedHookTimeout setting.Duration `yaml:"assumedHookTimeout"`
	// AutoScalingGroups are name patterns of this cluster's groups, with * for any text. The hook of an
	// instance that has no node is answered only in these groups.
	AutoScalingGroups []Pattern `yaml:"autoScalingGroups"`
	// HookNames are name patterns of the hooks to act on. If any is set, other hooks are left to their owners.
	HookNames []Pattern `yaml:"hookNames"`
}

// New returns the plugin with its defaults.
func New() *Plugin {
	return &Plugin{Kinds: defaultKinds(), SQS: Config{
		MaxHold:            setting.Duration{Duration: time.Hour},
		AssumedHookTimeout: setting.Duration{Duration: 5 * time.Minute},
	}}
}

// Flags implements sources.Plugin.
func (p *Plugin) Flags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&p.queueURLs, "sqs-queue-url", nil, "URL of an SQS queue to read; repeat it for several")
	flags.StringVar(&p.region, "aws-region", "", "AWS region of a queue whose URL names none")
}

// Validate implements setting.Validator.
func (c *Config) Validate() error {
	switch {
	case c.MaxHold.Duration < minHookTimeout || c.MaxHold.Duration > maxActionTime:
		return errors.New("maxHold must be from 30s to 48h, the longest that Auto Scaling waits")
	case c.MinHold.Duration > c.MaxHold.Duration:
		return errors.New("minHold must not be more than maxHold")
	case c.AssumedHookTimeout.Duration < minHookTimeout || c.AssumedHookTimeout.Duration > maxHookTimeout:
		return errors.New("assumedHookTimeout must be from 30s to 2h, as a hook's timeout is")
	}
	return nil
}

func (c *Config) ownsGroup(name string) bool { return anyMatches(c.AutoScalingGroups, name) }

func (c *Config) ownsHook(name string) bool {
	return len(c.HookNames) == 0 || anyMatches(c.HookNames, name)
}

// Pattern is a name in which, as in IAM, * stands for any text and ? for one character.
type Pattern struct {
	text   string
	parsed *regexp.Regexp
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	p.text = strings.TrimSpace(string(text))
	p.parsed, err = regexp.Compile("^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(p.text)) + "$")
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.text), nil }

// Validate implements setting.Validator.
func (p *Pattern) Validate() error {
	if p.text == "" {
		return errors.New("must be a name, or a pattern such as prod-*")
	}
	return nil
}

func anyMatches(patterns []Pattern, name string) bool {
	return slices.ContainsFunc(patterns, func(p Pattern) bool { return p.parsed.MatchString(name) })
}
