package sqs

import (
	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/sources"
)

// parseReservation reads the warning that reserved capacity is being taken back:
//
//	{"detail-type": "EC2 Capacity Reservation Instance Interruption Warning", "time": "2027-03-01T02:00:00Z",
//	 "detail": {"instance-id": "i-0abc", "instance-termination-time": "2027-03-01T02:02:00Z"}}
func parseReservation(e event) (string, []sources.Notice, error) {
	d, err := e.ec2()
	if err != nil {
		return kindReservation, nil, err
	}
	// The machine goes even if the warning does not say when.
	deadline := e.at.Add(spotNotice)
	if d.Termination != "" {
		if deadline, err = readTime("detail.instance-termination-time", d.Termination); err != nil {
			return kindReservation, nil, err
		}
	}
	return kindReservation, []sources.Notice{e.notice(kindReservation, d.Instance, api.Terms{
		Reason: "EC2 is taking back this instance's reserved capacity", Deadline: stamp(deadline), DownAt: stamp(deadline), Until: api.UntilReboot,
	})}, nil
}
