package sqs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/sources"
)

var instanceID = regexp.MustCompile(`^i-[0-9A-Za-z-]{1,61}$`)

// envelope has the top-level fields of whatever can arrive.
type envelope struct {
	raw []byte

	// From SNS.
	Type     string `json:"Type"`
	TopicARN string `json:"TopicArn"`
	Message  string `json:"Message"`

	// From EventBridge. Auto Scaling has a Time too.
	DetailType string          `json:"detail-type"`
	Time       string          `json:"time"`
	Region     string          `json:"region"`
	Resources  json.RawMessage `json:"resources"`
	Detail     json.RawMessage `json:"detail"`

	// From Auto Scaling.
	Transition string `json:"LifecycleTransition"`
	Event      string `json:"Event"`
}

// delivery says where and when a message was sent. Each envelope knows better than the one around it.
type delivery struct {
	region string
	at     time.Time
}

// event is a message out of its envelopes.
type event struct {
	delivery
	// queuedAt is when it reached the queue.
	queuedAt          time.Time
	detail, resources json.RawMessage
}

// parser returns a message's kind, even with an error, and its notices, which have no mode yet.
type parser func(event) (kind string, notices []sources.Notice, err error)

func (s *source) parserFor(detailType string) parser {
	switch keyword(detailType) {
	case "ec2 spot instance interruption warning":
		return parseSpot
	case "ec2 capacity reservation instance interruption warning":
		return parseReservation
	case "ec2 instance state-change notification":
		return parseState
	case "ec2 instance rebalance recommendation":
		return s.kinds.Rebalance.parse
	case "aws health event":
		return s.kinds.Maintenance.parse
	case "ec2 instance-terminate lifecycle action", "ec2 instance-launch lifecycle action":
		return s.config.parseAction
	}
	return nil
}

// parse reads a message. One that is well-formed and asks for nothing gives no notice and no error.
func (s *source) parse(body string, from delivery) (kind string, notices []sources.Notice, err error) {
	e, err := readEnvelope(body)
	if err == nil && keyword(e.Type) == "notification" {
		topic, _ := arn.Parse(e.TopicARN) // an odd one leaves the queue's region
		from.region = cmp.Or(topic.Region, from.region)
		e, err = readEnvelope(e.Message)
	}
	parse := s.parserFor(e.DetailType)
	switch {
	case err != nil:
		return kindOther, nil, err
	case e.Transition != "":
		parse, e.Detail = s.config.parseAction, e.raw
	case e.DetailType == "" && e.Event == "" && !strings.HasSuffix(keyword(e.Type), "confirmation"):
		return kindOther, nil, &sources.Refusal{Reason: "not an EventBridge event, a lifecycle action or an SNS notification"}
	case parse == nil:
		return kindOther, nil, nil
	}
	opened := event{delivery: from, queuedAt: from.at, detail: e.Detail, resources: e.Resources}
	if regionName.MatchString(e.Region) {
		opened.region = e.Region
	}
	if e.Time != "" {
		if opened.at, err = readTime("time", e.Time); err != nil {
			return kindOther, nil, err
		}
	}
	return parse(opened)
}

func readEnvelope(body string) (envelope, error) {
	e := envelope{raw: []byte(strings.TrimPrefix(body, "\uFEFF"))}
	err := decode(e.raw, "", &e)
	return e, err
}

// notice starts the notice of an event for one instance. Its ID is its kind and time, which every route
// delivers alike, and which tell two test events apart when both have the ID of the sample that they came from.
func (e event) notice(kind, instance string, terms api.Terms) sources.Notice {
	return sources.Notice{
		Kind: kind, ID: kind + "@" + text.Stamp(e.at), SentAt: e.at, Target: sources.Target{Instance: instance}, Terms: terms, FromCloud: true,
	}
}

// ec2Detail has the fields of the events that EC2 itself sends.
type ec2Detail struct {
	Instance    string `json:"instance-id"`
	Action      string `json:"instance-action"`
	Termination string `json:"instance-termination-time"`
	State       string `json:"state"`
}

func (e event) ec2() (d ec2Detail, err error) {
	if err = decode(e.detail, "detail", &d); err == nil {
		d.Instance, err = readInstance("detail.instance-id", d.Instance)
	}
	return d, err
}

// decode reads a JSON object, and names the field at fault in the message's own terms.
func decode[T any](raw []byte, field string, into *T) error {
	err := json.Unmarshal(raw, into)
	wrong, isWrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case err == nil:
		return nil
	case len(raw) == 0:
		return &sources.Refusal{Field: cmp.Or(field, "the message"), Reason: "is missing"}
	case isWrongType:
		return &sources.Refusal{Field: cmp.Or(strings.Trim(field+"."+wrong.Field, "."), "the message"), Reason: "cannot be a JSON " + wrong.Value}
	}
	return &sources.Refusal{Field: field, Reason: "not JSON: " + err.Error()}
}

// keyword lets an event that was typed or pasted as a test read like one from AWS.
func keyword(s string) string { return strings.ToLower(strings.Join(strings.Fields(s), " ")) }

// readInstance takes an instance's ID or ARN.
func readInstance(field, value string) (string, error) {
	id := sources.Instance(strings.TrimSpace(value))
	if !instanceID.MatchString(id) {
		return "", &sources.Refusal{Field: field, Reason: fmt.Sprintf("%q is not an instance ID", value)}
	}
	return id, nil
}

func readTime(field, value string) (time.Time, error) {
	t, err := setting.Time(value)
	if err == nil && t.IsZero() {
		err = errors.New("is empty")
	}
	if err != nil {
		return t, &sources.Refusal{Field: field, Reason: err.Error()}
	}
	return t, nil
}

// stamp is a time as the API server will give it back.
func stamp(t time.Time) metav1.Time { return metav1.NewTime(t.UTC().Truncate(time.Second)) }
