package nats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/retry"
	"github.com/lifeboat/lifeboat/sources"
)

// rememberTold is how long a published transition is remembered apart from Status.Answered.
const rememberTold = 10 * time.Minute

// status tells a sender that its event has entered a phase on a node.
type status struct {
	ID    string    `json:"id"`
	Node  string    `json:"node"`
	Phase api.Phase `json:"phase"`
	// Current is the phase at the time of publishing. Where it is not Phase, that is over.
	Current api.Phase `json:"current"`
	// Number orders the statuses of one event and node, and shows a repeat.
	Number       int32     `json:"number"`
	Time         time.Time `json:"time"`
	Message      string    `json:"message"`
	WaitingFor   api.Cause `json:"waitingFor,omitempty"`
	Mode         api.Mode  `json:"mode,omitempty"`
	Deadline     time.Time `json:"deadline,omitzero"`
	PodsLeft     int32     `json:"podsLeft"`
	PodsEvicted  int32     `json:"podsEvicted"`
	PodsDeleted  int32     `json:"podsDeleted"`
	Interruption string    `json:"interruption"`
}

// Answer publishes the phases that the sender has not been told of, oldest first.
func (s *source) Answer(ctx context.Context, store sources.Store, i *api.Interruption) (again time.Time, err error) {
	told := i.Status.Answered
	if number, ok := s.told.Get(i.UID); ok {
		told = max(told, number.(int32))
	}
	for _, transition := range i.Status.Transitions {
		if transition.Number <= told {
			continue
		}
		out := s.outlet.Load()
		if out == nil {
			return time.Now().Add(retry.After / 10), nil // Run is still connecting
		}
		if err = s.publish(ctx, out, i, transition); err != nil {
			break
		}
		told = transition.Number
		s.told.Set(i.UID, told, rememberTold)
	}
	if told == i.Status.Answered {
		return time.Time{}, err
	}
	s.told.Set(i.UID, told, rememberTold) // afresh, for as long as Amend fails
	return time.Time{}, errors.Join(err, store.Amend(ctx, i.Name, func(stored *api.Interruption) {
		if stored.UID == i.UID {
			stored.Status.Answered = max(stored.Status.Answered, told)
		}
	}))
}

func (s *source) publish(ctx context.Context, out *outlet, i *api.Interruption, transition api.Transition) error {
	if out.err != nil {
		return out.err
	}
	body, err := json.Marshal(statusOf(i, transition))
	if err != nil {
		return err
	}
	msg := nats.NewMsg(s.config.statusSubject(i.Spec.Node.Name))
	msg.Data = body
	msg.Header.Set(jetstream.MsgIDHeader, fmt.Sprintf("%s-%d", i.UID, transition.Number))
	return out.publish(ctx, s.config.StatusSubject, msg)
}

func statusOf(i *api.Interruption, transition api.Transition) status {
	s := status{
		ID: i.Spec.Event.ID, Node: i.Spec.Node.Name, Interruption: i.Name,
		Phase: transition.Phase, Current: i.Status.Phase, Number: transition.Number, Time: transition.At.UTC(),
		Message: i.Status.Message, WaitingFor: i.Status.WaitingFor, Mode: i.Spec.Mode, Deadline: i.Spec.Deadline.UTC(),
		PodsLeft: i.Status.PodsLeft, PodsEvicted: i.Status.PodsEvicted, PodsDeleted: i.Status.PodsDeleted,
	}
	if s.Phase != s.Current {
		s.Message, s.WaitingFor = fmt.Sprintf("No longer %s: now %s", s.Phase, s.Current), ""
	}
	return s
}

// statusSubject keeps a node's dots, so that its name can be subscribed to as it is.
func (c *Config) statusSubject(node string) string {
	if len(validation.IsDNS1123Subdomain(node)) > 0 {
		node = "_"
	}
	return string(c.StatusSubject) + "." + node
}
