package sqs

import (
	"fmt"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/sources"
)

// parseState reads an instance's change of state:
//
//	{"detail-type": "EC2 Instance State-change Notification", "time": "2027-03-01T02:00:00Z",
//	 "detail": {"instance-id": "i-0abc", "state": "stopped"}}
func parseState(e event) (string, []sources.Notice, error) {
	d, err := e.ec2()
	if err != nil {
		return kindStopped, nil, err
	}
	state := keyword(d.State)
	switch state {
	case "stopping", "shutting-down", "stopped", "terminated":
		notice := e.notice(kindStopped, d.Instance, api.Terms{
			Reason: "The instance is " + state, DownAt: stamp(e.at), Until: api.UntilReboot, PoweredOff: state == "stopped" || state == "terminated",
		})
		notice.ID += "/" + state // two states can share a second
		return kindStopped, []sources.Notice{notice}, nil
	case "running":
		// Stored already ended, so that it is remembered when an earlier stop arrives after it.
		return kindRunning, []sources.Notice{e.notice(kindRunning, d.Instance, api.Terms{End: api.Complete})}, nil
	case "pending":
		return kindOther, nil, nil
	}
	return kindStopped, nil, &sources.Refusal{Field: "detail.state", Reason: fmt.Sprintf("%q is not an instance's state", d.State)}
}
