package nats

import (
	"encoding"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/sources"
)

const (
	maxMessage = 1 << 20
	// maxWord bounds the values that an error quotes.
	maxWord = 64
	// maxCount is the highest maxUnavailable that an Interruption can hold.
	maxCount = 1_000_000
)

// The fields of an event.
const (
	fieldID             = "id"
	fieldNode           = "node"
	fieldNodes          = "nodes"
	fieldProviderID     = "providerID"
	fieldSelector       = "nodeSelector"
	fieldAction         = "action"
	fieldMode           = "mode"
	fieldReason         = "reason"
	fieldNotBefore      = "notBefore"
	fieldDeadline       = "deadline"
	fieldUntil          = "until"
	fieldWhenBlocked    = "whenBlocked"
	fieldMaxUnavailable = "maxUnavailable"
)

var (
	targetFields = []string{fieldNode, fieldNodes, fieldProviderID, fieldSelector}
	termFields   = []string{fieldMode, fieldReason, fieldNotBefore, fieldDeadline, fieldUntil, fieldWhenBlocked, fieldMaxUnavailable}
	allFields    = append(append([]string{fieldID, fieldAction}, targetFields...), termFields...)
)

// event is what a message asks for.
type event struct {
	id     string
	target sources.Target
	// targetField is the field that gave the target.
	targetField string
	terms       api.Terms
}

// parse reads a message. A refused event still has its ID, if that could be read, for the answer.
func parse(header nats.Header, body []byte) (event, *sources.Refusal) {
	if len(body) > maxMessage {
		return event{}, refusef("", "the message has %d bytes, and the limit is %d", len(body), maxMessage)
	}
	fields, refusal := unwrap(header, body)
	if refusal != nil {
		return event{}, refusal
	}
	var e event
	for _, step := range []func(object) *sources.Refusal{e.readID, refuseRepeats, e.readTarget, e.readTerms} {
		if refusal := step(fields); refusal != nil {
			return event{id: e.id}, refusal
		}
	}
	return e, nil
}

func (e *event) readID(fields object) *sources.Refusal {
	if fields.get(fieldID) == nil {
		return refusef(fieldID, "is required")
	}
	id, err := fields.get(fieldID).text()
	switch {
	case err != nil:
		return refusef(fieldID, "%v", err)
	case strings.TrimSpace(id) == "":
		return refusef(fieldID, "is required")
	case len(id) > api.MaxText:
		return refusef(fieldID, "has %d bytes, and the limit is %d", len(id), api.MaxText)
	}
	e.id = id
	return nil
}

func refuseRepeats(fields object) *sources.Refusal {
	if key, twice := fields.repeated(allFields...); twice {
		return refusef(key, "is set twice")
	}
	return nil
}

func (e *event) readTerms(fields object) *sources.Refusal {
	if v := fields.get(fieldAction); v != nil {
		// An end reads no terms, so none can spoil it.
		if err := readWord(v, &e.terms.End); err != nil {
			return refusef(fieldAction, "%v", err)
		}
		return refuseDryRun(fields)
	}
	e.terms = api.Terms{Mode: api.Voluntary, Until: api.UntilComplete}
	for _, field := range termFields {
		if v := fields.get(field); v != nil {
			if err := readTerm(field, v, &e.terms); err != nil {
				return refusef(field, "%v", err)
			}
		}
	}
	if !e.terms.Deadline.IsZero() && e.terms.NotBefore.After(e.terms.Deadline.Time) {
		return refusef(fieldNotBefore, "is after the deadline")
	}
	return refuseMisspelt(fields)
}

func readTerm(field string, v value, terms *api.Terms) error {
	switch field {
	case fieldMode:
		return readWord(v, &terms.Mode)
	case fieldUntil:
		return readWord(v, &terms.Until)
	case fieldWhenBlocked:
		return readWord(v, &terms.WhenBlocked)
	case fieldNotBefore:
		return readWord(v, (*stamp)(&terms.NotBefore))
	case fieldDeadline:
		return readWord(v, (*stamp)(&terms.Deadline))
	case fieldMaxUnavailable:
		var share setting.Share
		if err := readWord(v, &share); err != nil {
			return err
		}
		if n := share.Of(100); n < 1 || n > maxCount {
			return fmt.Errorf("must be a count from 1 to %d, or a percentage from 1%% to 100%%", maxCount)
		}
		terms.MaxUnavailable = &share.IntOrString
	case fieldReason:
		// It changes nothing, so no form of it costs the event.
		reason, err := v.text()
		if err != nil {
			reason = string(v)
		}
		terms.Reason = text.Plain(reason, api.MaxText)
	}
	return nil
}

func readWord(v value, into encoding.TextUnmarshaler) error {
	word, err := v.text()
	if err != nil {
		return err
	}
	if len(word) > maxWord {
		return errors.New("is too long")
	}
	return into.UnmarshalText([]byte(word))
}

// stamp is a time as senders write it.
type stamp metav1.Time

func (s *stamp) UnmarshalText(word []byte) (err error) {
	s.Time, err = setting.Time(string(word))
	return err
}
