package sqs

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/setting"
)

// The kinds, as Interruptions and metrics name them.
const (
	kindSpot        = "SpotInterruption"
	kindReservation = "CapacityReservationInterruption"
	kindStopped     = "InstanceStopped"
	kindRunning     = "InstanceRunning"
	kindScaleIn     = "ScaleIn"
	kindMaintenance = "ScheduledMaintenance"
	kindRebalance   = "RebalanceRecommendation"
	kindLaunch      = "Launch"
	kindOther       = "Other"
)

// Kinds is the kinds section of the config file.
type Kinds struct {
	// Spot is the two-minute warning for a Spot instance.
	Spot Policy `yaml:"SpotInterruption"`
	// Reservation is the warning that an instance's reserved capacity is being taken back.
	Reservation Policy `yaml:"CapacityReservationInterruption"`
	// Stopped is an instance that is stopping, stopped, shutting down or terminated.
	Stopped Policy `yaml:"InstanceStopped"`
	// ScaleIn is a terminating lifecycle hook: a scale-in, an instance refresh or a failed health check.
	ScaleIn Policy `yaml:"ScaleIn"`
	// Maintenance is a change that AWS Health has scheduled for an instance.
	Maintenance MaintenancePolicy `yaml:"ScheduledMaintenance"`
	// Rebalance says that a Spot instance's risk of interruption has risen.
	Rebalance RebalancePolicy `yaml:"RebalanceRecommendation"`
	// Launch is a launching lifecycle hook, which is completed once its node is Ready.
	Launch LaunchPolicy `yaml:"Launch"`
}

// Policy says what one kind of notice asks for.
type Policy struct {
	// Mode is forced, voluntary, cordon or notify.
	Mode api.Mode `yaml:"mode"`
	// Nodes gives groups of nodes another mode. The first that matches wins.
	Nodes []NodeMode `yaml:"nodes"`
	// Ignore counts and deletes the kind's messages, and records nothing.
	Ignore bool `yaml:"ignore"`
}

// NodeMode is the mode for a group of nodes.
type NodeMode struct {
	// NodeSelector chooses the nodes by label.
	NodeSelector setting.Selector `yaml:"nodeSelector"`
	// Mode is forced, voluntary, cordon or notify.
	Mode api.Mode `yaml:"mode"`
}

// MaintenancePolicy is the policy for scheduled maintenance.
type MaintenancePolicy struct {
	Policy `yaml:",inline"`
	// StartBefore is how long before the maintenance the drain may start.
	StartBefore setting.Duration `yaml:"startBefore"`
}

// RebalancePolicy is the policy for rebalance recommendations.
type RebalancePolicy struct {
	Policy `yaml:",inline"`
	// ExpireAfter is how long a recommendation holds. With 0s it holds until the node is gone or released.
	ExpireAfter setting.Duration `yaml:"expireAfter"`
}

// LaunchPolicy is the policy for launching hooks, which drain nothing and so have no mode.
type LaunchPolicy struct {
	// Ignore leaves launching hooks to their owners.
	Ignore bool `yaml:"ignore"`
}

func defaultKinds() Kinds {
	forced := Policy{Mode: api.Forced}
	return Kinds{
		Spot: forced, Reservation: forced, Stopped: forced, ScaleIn: forced,
		Maintenance: MaintenancePolicy{Policy{Mode: api.Voluntary}, setting.Duration{Duration: 4 * time.Hour}},
		Rebalance:   RebalancePolicy{Policy{Mode: api.Notify}, setting.Duration{Duration: time.Hour}},
	}
}

// Validate implements setting.Validator.
func (n *NodeMode) Validate() error {
	if n.NodeSelector.Labels().Empty() || n.Mode == "" {
		return errors.New("needs a nodeSelector and a mode")
	}
	return nil
}

func (k *Kinds) policy(kind string) Policy {
	switch kind {
	case kindSpot:
		return k.Spot
	case kindReservation:
		return k.Reservation
	case kindStopped:
		return k.Stopped
	case kindScaleIn:
		return k.ScaleIn
	case kindMaintenance:
		return k.Maintenance.Policy
	case kindRebalance:
		return k.Rebalance.Policy
	case kindLaunch:
		return Policy{Mode: api.Notify, Ignore: k.Launch.Ignore}
	case kindRunning:
		return Policy{Mode: api.Notify, Ignore: k.Stopped.Ignore}
	}
	return Policy{Mode: api.Notify}
}

// modeFor returns a node's mode. An instance with no node gets the weakest that could apply, so that it is
// not drained against its labels in the moment that it joins.
func (p Policy) modeFor(node *corev1.Node) api.Mode {
	mode := p.Mode
	for _, group := range p.Nodes {
		switch {
		case node != nil && group.NodeSelector.Matches(node.Labels):
			return group.Mode
		case node == nil && slices.Index(api.Modes(), group.Mode) < slices.Index(api.Modes(), mode):
			mode = group.Mode
		}
	}
	return mode
}
