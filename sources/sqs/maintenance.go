package sqs

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/sources"
)

type healthDetail struct {
	ARN      string         `json:"eventArn"`
	Service  string         `json:"service"`
	Category string         `json:"eventTypeCategory"`
	Code     string         `json:"eventTypeCode"`
	Status   string         `json:"statusCode"`
	Start    string         `json:"startTime"`
	Entities []healthEntity `json:"affectedEntities"`
}

type healthEntity struct {
	Value  string `json:"entityValue"`
	Status string `json:"status"`
}

// parse reads an AWS Health event, whose pages and updates share one ARN:
//
//	{"detail-type": "AWS Health Event", "time": "2027-03-01T02:00:00Z",
//	 "detail": {"eventArn": "arn:aws:health:us-east-1::event/EC2/…", "service": "EC2",
//	  "eventTypeCategory": "scheduledChange", "eventTypeCode": "AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED",
//	  "statusCode": "upcoming", "startTime": "Mon, 15 Mar 2027 04:00:00 GMT",
//	  "affectedEntities": [{"entityValue": "i-0abc", "status": "PENDING"}]}}
func (p MaintenancePolicy) parse(e event) (string, []sources.Notice, error) {
	var d healthDetail
	if err := decode(e.detail, "detail", &d); err != nil {
		return kindMaintenance, nil, err
	}
	if keyword(d.Service) != "ec2" || keyword(d.Category) != "scheduledchange" {
		return kindOther, nil, nil
	}
	if d.ARN == "" || len(d.ARN) > api.MaxText {
		return kindMaintenance, nil, &sources.Refusal{Field: "detail.eventArn", Reason: "is missing or too long"}
	}
	var notices []sources.Notice
	for _, entity := range d.entities(e.resources) {
		instance, err := readInstance("entityValue", entity.Value)
		if err != nil {
			continue // a Dedicated Host or a volume, say
		}
		terms := api.Terms{End: api.Complete}
		if keyword(d.Status) != "closed" && keyword(entity.Status) != "resolved" {
			if terms, err = p.terms(d); err != nil {
				return kindMaintenance, nil, err
			}
		}
		notice := e.notice(kindMaintenance, instance, terms)
		notice.ID, notice.PreferWindow = d.ARN, true
		// An event's time is in whole seconds. Within one, the queue's clock orders the updates.
		notice.SentAt = e.at.Add(min(max(e.queuedAt.Sub(e.at), 0), time.Second-time.Millisecond))
		notices = append(notices, notice)
	}
	return kindMaintenance, notices, nil
}

func (p MaintenancePolicy) terms(d healthDetail) (api.Terms, error) {
	start, err := readTime("detail.startTime", d.Start)
	return api.Terms{
		Reason: cmp.Or(d.Code, "Scheduled maintenance"), Until: api.UntilReboot,
		NotBefore: stamp(start.Add(-p.StartBefore.Duration)), Deadline: stamp(start), RebootAfter: stamp(start),
	}, err
}

// entities falls back on the event's resources, which are all that some events list.
func (d healthDetail) entities(resources json.RawMessage) []healthEntity {
	var names []string
	if len(d.Entities) > 0 || json.Unmarshal(resources, &names) != nil {
		return d.Entities
	}
	entities := make([]healthEntity, len(names))
	for i, name := range names {
		entities[i].Value = name
	}
	return entities
}
