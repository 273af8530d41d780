package nats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/sources"
)

// kind is the kind of every event from NATS.
const kind = "Maintenance"

// receive runs on the one goroutine that reads, so it waits for nothing.
func (r *run) receive(m *message, header nats.Header, body []byte) {
	if r.config.isAnswer(Subject(m.subject)) {
		// Someone else's consumer may deliver these, and a status would read as an event.
		m.settle(nil)
		return
	}
	var refusal *sources.Refusal
	m.size = len(body)
	switch m.event, refusal = parse(header, body); {
	case refusal != nil:
		m.settle(r.refuse(m, refusal))
	case r.intake.offer(m):
	case m.receipt != nil:
		_ = m.receipt.NakWithDelay(sources.RedeliverAfter)
	default:
		_ = r.refuse(m, refusef("", "too many events are waiting to be stored: send it again later")) // it cannot return
	}
}

// record stores a message or answers it. After an error, it has to be tried again.
func (r *run) record(ctx context.Context, m *message) error {
	if refusal := r.forcesTooMany(m.event); refusal != nil {
		return r.refuse(m, refusal)
	}
	outcome, err := r.store.Record(ctx, sources.Notice{Kind: kind, ID: m.id, SentAt: m.sentAt, Target: m.target, Terms: m.terms})
	if refusal, final := errors.AsType[*sources.Refusal](err); final {
		return r.reject(m, refusal, nil)
	}
	switch deadline := m.terms.Deadline.Time; {
	case err != nil:
		return err
	case len(outcome.Unknown) > 0 && m.target.Nodes != nil:
		return r.reject(m, refusef(m.targetField, "no node in scope is named %s", text.Few(outcome.Unknown)), outcome.Unknown)
	case outcome.Result == sources.Unknown:
		return r.reject(m, refusef(m.targetField, "matches no node in scope"), nil)
	case outcome.Result == sources.Stale && !deadline.IsZero() && deadline.Before(m.sentAt):
		return r.reject(m, refusef(fieldDeadline, "had passed when the event was sent"), nil)
	}
	return nil
}

// forcesTooMany counts a deadline as force, because it escalates every node that is still waiting at once.
func (r *run) forcesTooMany(e event) *sources.Refusal {
	escalates := e.terms.Mode == api.Voluntary && !e.terms.Deadline.IsZero()
	if e.target.Selector == nil || e.terms.Mode != api.Forced && !escalates {
		return nil
	}
	nodes, matched := r.store.Nodes(), 0
	for _, node := range nodes {
		if e.target.Selector.Matches(labels.Set(node.Labels)) {
			matched++
		}
	}
	limit := r.config.MaxForcedBySelector.Of(len(nodes))
	if matched <= limit {
		return nil
	}
	how, mend := "would force", "narrow it, or name the nodes"
	if escalates {
		how, mend = "with a deadline can force", "narrow it, name the nodes, or leave the deadline out"
	}
	return refusef(fieldSelector, "%s %d of %s, and nats.maxForcedBySelector allows %d: %s",
		how, matched, text.Count(len(nodes), "node"), limit, mend)
}

// rejection is the answer to an event that was refused, or to the part of it that named unknown nodes.
type rejection struct {
	ID     string   `json:"id,omitempty"`
	Field  string   `json:"field,omitempty"`
	Reason string   `json:"reason"`
	Nodes  []string `json:"nodes,omitempty"`
	// Subject and Sequence find a message that has no readable ID.
	Subject  string    `json:"subject"`
	Sequence uint64    `json:"sequence,omitempty"`
	SentAt   time.Time `json:"sentAt"`
}

// refuse counts and answers a message that the store has not seen.
func (r *run) refuse(m *message, refusal *sources.Refusal) error {
	r.store.Skip(kind, sources.Refused)
	return r.reject(m, refusal, nil)
}

// reject does not wait for the server: the acknowledgement that follows it cannot arrive without it.
func (r *run) reject(m *message, refusal *sources.Refusal, unknown []string) error {
	const longestField, mostNodes = 128, 1000 // so that the answer fits in a message
	answer := rejection{
		ID: m.id, Field: text.Plain(refusal.Field, longestField), Reason: text.Plain(refusal.Reason, api.MaxText),
		Nodes:   unknown[:min(len(unknown), mostNodes)],
		Subject: text.Plain(m.subject, api.MaxText), Sequence: m.sequence, SentAt: m.sentAt.UTC(),
	}
	slog.Warn("refused a NATS event", "id", text.Plain(m.id, api.MaxText), "field", answer.Field, "reason", answer.Reason,
		"subject", answer.Subject, "sequence", m.sequence)
	if r.store.DryRun() {
		return nil
	}
	body, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	out := r.outlet.Load()
	if out == nil || out.link == nil {
		return nats.ErrDisconnected
	}
	// An answer that this server will never take must not bring its message back for ever.
	if err := out.link.conn.Publish(string(r.config.RejectedSubject), body); !errors.Is(err, nats.ErrMaxPayload) {
		return err
	}
	return nil
}

func refusef(field, format string, args ...any) *sources.Refusal {
	return &sources.Refusal{Field: field, Reason: fmt.Sprintf(format, args...)}
}
