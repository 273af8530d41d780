package sqs

import (
	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/sources"
)

// parse reads a rebalance recommendation:
//
//	{"detail-type": "EC2 Instance Rebalance Recommendation", "time": "2027-03-01T02:00:00Z",
//	 "detail": {"instance-id": "i-0abc"}}
func (p RebalancePolicy) parse(e event) (string, []sources.Notice, error) {
	d, err := e.ec2()
	if err != nil {
		return kindRebalance, nil, err
	}
	terms := api.Terms{Reason: "This Spot instance's risk of interruption has risen", Until: api.UntilManual}
	if p.ExpireAfter.Duration > 0 {
		terms.Until, terms.ExpiresAt = api.UntilComplete, stamp(e.at.Add(p.ExpireAfter.Duration))
	}
	return kindRebalance, []sources.Notice{e.notice(kindRebalance, d.Instance, terms)}, nil
}
