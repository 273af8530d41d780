package handler

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/internal/window"
)

// Policy is the handler's part of the config file.
type Policy struct {
	// NodeSelector chooses the nodes in scope, as in pool=gpu. Empty means all.
	NodeSelector setting.Selector `yaml:"nodeSelector"`
	// Voluntary holds the rules of voluntary drains.
	Voluntary VoluntaryPolicy `yaml:"voluntary"`
}

// VoluntaryPolicy holds the rules of voluntary drains.
type VoluntaryPolicy struct {
	// MaxUnavailable is how many nodes in scope may be cordoned or not Ready, whoever caused it: a count or a percentage.
	MaxUnavailable setting.Share `yaml:"maxUnavailable"`
	// EscalateBefore is how long before its deadline a drain turns forced, unless a pod's grace period is longer.
	EscalateBefore setting.Duration `yaml:"escalateBefore"`
	// WhenBlocked is wait, to pass over a node that cannot be drained yet, or cordon, to let its jobs end and no new ones start.
	WhenBlocked api.WhenBlocked `yaml:"whenBlocked"`
	// RequireRoom waits until a node's pods fit elsewhere. Turn it off where an autoscaler adds nodes for Pending pods.
	RequireRoom bool `yaml:"requireRoom"`
	// Windows are the times at which a drain may start. With none, that is always.
	Windows window.Windows `yaml:"windows"`
	// DoNotEvictKeys are further annotations or labels that protect a pod as lifeboat.sh/do-not-evict does.
	DoNotEvictKeys []string `yaml:"doNotEvictKeys"`
}

// DefaultPolicy returns the policy of an empty config file.
func DefaultPolicy() *Policy {
	return &Policy{Voluntary: VoluntaryPolicy{
		MaxUnavailable: setting.Percent(10), EscalateBefore: setting.Duration{Duration: 10 * time.Minute},
		WhenBlocked: api.BlockedWait, RequireRoom: true,
	}}
}

// Validate implements setting.Validator.
func (p *VoluntaryPolicy) Validate() (err error) {
	for _, key := range p.DoNotEvictKeys {
		if faults := content.IsLabelKey(key); len(faults) > 0 {
			err = errors.Join(err, fmt.Errorf("doNotEvictKeys: %q is not a key: %s", key, strings.Join(faults, "; ")))
		}
	}
	return err
}
