package sources

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lifeboat/lifeboat/api"
)

// RedeliverAfter is how soon a message that could not be stored should return.
const RedeliverAfter = 5 * time.Second

// FinishWithin is how long a source may go on storing what it has been handed, once it is told to stop.
const FinishWithin = 5 * time.Second

// MaxNodes is the most nodes that one notice can name or select.
const MaxNodes = 10_000

// Notice is one event, in the handler's words.
//
// The same ID and target again update an unfinished Interruption's terms, unless sent earlier than the
// stored ones. With Terms.End set, nothing else is read from the terms, and the end holds even if it
// overtakes its event.
type Notice struct {
	// Kind comes from a fixed set, since it labels metrics.
	Kind   string
	ID     string
	SentAt time.Time
	Target Target
	Terms  api.Terms

	// FromCloud marks a cloud's own notice, which a pause does not hold back if it is forced.
	FromCloud bool
	// NeverStale is for a notice that describes the present, however long ago that began.
	NeverStale bool
	// AwaitNode stores a notice for an unknown instance, to be bound to its node if that joins.
	AwaitNode bool
	// PreferWindow moves Terms.NotBefore back to the last maintenance window, if none is open by then.
	PreferWindow bool
}

// Target says which nodes a notice is for. Exactly one field is set.
type Target struct {
	Nodes []string
	// ProviderID finds a node, which is then treated as if it had been named.
	ProviderID string
	// Instance is the end of a provider ID. Its Interruption is named for the instance, not the node.
	Instance string
	Selector labels.Selector
}

// Instance returns the end of a provider ID, such as i-0abc in aws:///us-east-1a/i-0abc.
func Instance(providerID string) string {
	return providerID[strings.LastIndexByte(providerID, '/')+1:]
}

// Outcome is what became of a message.
type Outcome struct {
	Result Result
	// Unknown lists the named nodes that do not exist or are out of scope. The others were recorded.
	Unknown []string
}

// Result is an outcome in one word, as metrics count it. For several nodes, it is the first that applies to any.
type Result string

// The results.
const (
	Recorded  Result = "recorded"
	Updated   Result = "updated"
	Duplicate Result = "duplicate"
	Stale     Result = "stale"
	// Unknown is a target that matches no node in scope.
	Unknown Result = "unknown"
	// Ignored is a well-formed message that asks for nothing.
	Ignored Result = "ignored"
	// Refused is a message that cannot be read, or is past a limit.
	Refused Result = "refused"
	// Failed is a notice that could not be stored this time.
	Failed Result = "failed"
)

// Refusal is an error that no redelivery will mend.
type Refusal struct { //nolint:errname // it is also the answer that a sender gets
	// Field is the part of the message at fault, if one is.
	Field  string
	Reason string
}

func (r *Refusal) Error() string {
	if r.Field == "" {
		return r.Reason
	}
	return r.Field + ": " + r.Reason
}
