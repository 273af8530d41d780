package sqs

import (
	"cmp"
	"time"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/sources"
)

const spotNotice = 2 * time.Minute

// parseSpot reads a Spot warning:
//
//	{"detail-type": "EC2 Spot Instance Interruption Warning", "time": "2027-03-01T02:00:00Z",
//	 "detail": {"instance-id": "i-0abc", "instance-action": "terminate"}}
func parseSpot(e event) (string, []sources.Notice, error) {
	d, err := e.ec2()
	if err != nil {
		return kindSpot, nil, err
	}
	deadline := stamp(e.at.Add(spotNotice))
	if keyword(d.Action) == "hibernate" {
		deadline = stamp(e.at) // hibernation begins at once
	}
	notice := e.notice(kindSpot, d.Instance, api.Terms{
		Reason: "EC2 will " + cmp.Or(d.Action, "interrupt") + " this Spot instance", Deadline: deadline, DownAt: deadline, Until: api.UntilReboot,
	})
	notice.AwaitNode = true
	return kindSpot, []sources.Notice{notice}, nil
}
