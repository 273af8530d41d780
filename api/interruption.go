package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Interruption is one event for one node. Creating one asks for a drain, and deleting it cancels that.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=intr
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.spec.node.name`
// +kubebuilder:printcolumn:name=Kind,type=string,JSONPath=`.spec.event.kind`
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Left,type=integer,JSONPath=`.status.podsLeft`
// +kubebuilder:printcolumn:name=Deadline,type=string,JSONPath=`.spec.deadline`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
// +kubebuilder:printcolumn:name=Source,type=string,JSONPath=`.spec.event.source`,priority=1
// +kubebuilder:printcolumn:name=Until,type=string,JSONPath=`.spec.until`,priority=1
type Interruption struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitempty,omitzero"`
}

// InterruptionList is a list of Interruptions.
//
// +kubebuilder:object:root=true
type InterruptionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Interruption `json:"items"`
}

// Spec says which node is interrupted, by what, and on which terms.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.end) || has(self.end)",message="end cannot be taken back"
type Spec struct {
	Node Node `json:"node"`
	// Event is absent from an Interruption that was made by hand.
	Event Event `json:"event,omitempty,omitzero"`
	Terms `json:",inline"`
}

// Node is the interrupted node. A new node of the same name inherits nothing.
//
// +kubebuilder:validation:XValidation:rule="has(self.name) || has(self.instance)",message="name is required"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.name) || (has(self.name) && self.name == oldSelf.name)",message="name cannot be changed"
type Node struct {
	// Name is absent while the instance has not joined the cluster.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name,omitempty"`
	// UID is filled in by Lifeboat.
	UID types.UID `json:"uid,omitempty"`
	// Instance is the end of the node's provider ID, where the event named a machine.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:MinLength=1
	Instance string `json:"instance,omitempty"`
}

// Event says where an Interruption came from.
type Event struct {
	// Source is the name of the source that recorded it, and that answers its sender.
	Source string `json:"source,omitempty"`
	// Kind is one of a fixed set of names for each source.
	Kind string `json:"kind,omitempty"`
	// ID is the sender's own name for the event.
	// +kubebuilder:validation:MaxLength=1024
	ID string `json:"id,omitempty"`
	// Selector is the label selector that chose the node, if one did.
	Selector string `json:"selector,omitempty"`
	// SentAt is when its latest version was sent.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$`
	SentAt metav1.MicroTime `json:"sentAt,omitempty,omitzero"`
	// FromCloud marks a cloud's own notice. A forced one is acted on even while Lifeboat is paused.
	FromCloud bool `json:"fromCloud,omitempty"`
}

// Terms are what an event asks for.
//
// +kubebuilder:validation:XValidation:rule="!has(self.notBefore) || !has(self.deadline) || self.notBefore <= self.deadline",message="notBefore must not be after the deadline"
type Terms struct {
	// +kubebuilder:default=voluntary
	Mode Mode `json:"mode,omitempty"`
	// Reason is the sender's own words.
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason,omitempty"`
	// NotBefore is the earliest time at which anything is done.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	NotBefore metav1.Time `json:"notBefore,omitempty,omitzero"`
	// Deadline is when the machine goes, whatever Lifeboat does.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	Deadline metav1.Time `json:"deadline,omitempty,omitzero"`
	// +kubebuilder:default=manual
	Until Until `json:"until,omitempty"`
	End   End   `json:"end,omitempty"`

	// WhenBlocked overrides voluntary.whenBlocked.
	WhenBlocked WhenBlocked `json:"whenBlocked,omitempty"`
	// MaxUnavailable is a further limit among the nodes of the same event: a count or a percentage.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 1000000 : self.matches('^(100|[1-9][0-9]?)%$')",message="must be a count from 1, or a percentage from 1% to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// SkipAdmission lets the cordon mode start at once.
	SkipAdmission bool `json:"skipAdmission,omitempty"`

	// DownAt is when the machine stops. The Interruption completes if the node turns Ready after that.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	DownAt metav1.Time `json:"downAt,omitempty,omitzero"`
	// PoweredOff says that the cloud reports the machine as stopped or terminated.
	PoweredOff bool `json:"poweredOff,omitempty"`
	// RebootAfter is the time before which a reboot does not end the Interruption.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	RebootAfter metav1.Time `json:"rebootAfter,omitempty,omitzero"`
	// ExpiresAt is when the Interruption completes by itself.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]+T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	ExpiresAt metav1.Time `json:"expiresAt,omitempty,omitzero"`

	// Hook is the lifecycle action that waits for this Interruption.
	Hook *Hook `json:"hook,omitempty"`
}

// Mode says how far Lifeboat goes with a node.
//
// +kubebuilder:validation:Enum=voluntary;forced;cordon;notify
type Mode string

// The modes.
const (
	// Notify is only recorded and announced.
	Notify Mode = "notify"
	// Cordon evicts nothing.
	Cordon Mode = "cordon"
	// Voluntary honors do-not-evict, budgets and other people's cordons.
	Voluntary Mode = "voluntary"
	// Forced gets every pod its SIGTERM before the machine goes.
	Forced Mode = "forced"
)

// Modes lists the modes, weakest first.
func Modes() []Mode { return []Mode{Notify, Cordon, Voluntary, Forced} }

// Until says what ends an Interruption.
//
// +kubebuilder:validation:Enum=reboot;complete;manual
type Until string

// The ends that an Interruption can wait for.
const (
	// UntilReboot waits for a new boot ID since the cordon, and Ready.
	UntilReboot Until = "reboot"
	// UntilComplete waits for the source's word.
	UntilComplete Until = "complete"
	// UntilManual waits for a person.
	UntilManual Until = "manual"
)

// End ends an Interruption. Unlike deleting it, this holds against a redelivery.
//
// +kubebuilder:validation:Enum=complete;cancel
type End string

// The ways to end an Interruption.
const (
	Complete End = "complete"
	Cancel   End = "cancel"
)

// WhenBlocked says what happens to a node that cannot be drained yet.
//
// +kubebuilder:validation:Enum=wait;cordon
type WhenBlocked string

// The ways to treat a blocked node.
const (
	// BlockedWait passes the node over.
	BlockedWait WhenBlocked = "wait"
	// BlockedCordon cordons it, so that its jobs end and no new ones start.
	BlockedCordon WhenBlocked = "cordon"
)

// MaxText is the most bytes that an event's ID or reason can hold.
const MaxText = 1024
