package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Hook is an Auto Scaling lifecycle action, with all that a new leader needs to go on holding it.
type Hook struct {
	Group  string `json:"group"`
	Name   string `json:"name"`
	Region string `json:"region,omitempty"`
	// Token tells this action from a later one of the same instance. It is never logged.
	Token string `json:"token,omitempty"`
	// StartedAt is when the instance began to wait.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	StartedAt metav1.Time `json:"startedAt,omitempty,omitzero"`

	// TimeoutSeconds is the hook's heartbeat timeout, once it has been read.
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
	// HeartbeatAt is when the last heartbeat was sent.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	HeartbeatAt metav1.Time `json:"heartbeatAt,omitempty,omitzero"`
	// HeartbeatDenied says that the IAM role may not send heartbeats.
	HeartbeatDenied bool `json:"heartbeatDenied,omitempty"`

	// Outcome is absent until the action has ended.
	Outcome HookOutcome `json:"outcome,omitempty"`
	// EndedAt is when the outcome became known.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	EndedAt metav1.Time `json:"endedAt,omitempty,omitzero"`
}

// HookOutcome says how a lifecycle action ended.
//
// +kubebuilder:validation:Enum=completed;lost;denied
type HookOutcome string

// The outcomes.
const (
	// HookCompleted is an action that Lifeboat completed.
	HookCompleted HookOutcome = "completed"
	// HookLost is an action that timed out, or that someone else completed.
	HookLost HookOutcome = "lost"
	// HookDenied is an action that the IAM role may not complete.
	HookDenied HookOutcome = "denied"
)
