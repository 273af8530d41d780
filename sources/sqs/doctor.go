package sqs

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/sources"
)

// A probe names a receipt, a hook and an instance that do not exist, so that it changes nothing.
const (
	probeName     = "lifeboat-probe"
	probeInstance = "i-00000000000000000"
)

const rightAttributes = "sqs:GetQueueAttributes"

// minReceives lets a message return for the 10 minutes in which a notice is of use.
const minReceives = 120

// Diagnose implements sources.Doctor.
func (s *source) Diagnose(ctx context.Context) (findings []sources.Finding) {
	reached := false
	for _, q := range s.queues {
		receive := finding(rightReceive+" on "+q.url, q.probeReceive(ctx))
		if findings = append(findings, receive); receive.Fault == "" {
			reached = true
			findings = append(findings, finding(rightDelete+" on "+q.url, q.probeDelete(ctx)))
			findings = append(findings, q.diagnoseSettings(ctx)...)
		}
	}
	if reached {
		findings = append(findings, s.diagnoseHooks(ctx)...)
	}
	return findings
}

func (q *queue) diagnoseSettings(ctx context.Context) []sources.Finding {
	output, err := call(ctx, rightAttributes, callTimeout, q.client.GetQueueAttributes,
		&sqs.GetQueueAttributesInput{QueueUrl: &q.url, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll}})
	delay := finding("delivery delay of "+q.url, err)
	if err != nil {
		delay.Minor = true
		return []sources.Finding{delay}
	}
	if seconds := output.Attributes[string(types.QueueAttributeNameDelaySeconds)]; seconds != "" && seconds != "0" {
		delay.Fault = fmt.Sprintf("every message is held back for %ss, and a Spot notice lasts 120s", seconds)
		delay.Mend = "aws sqs set-queue-attributes --queue-url " + q.url + " --attributes DelaySeconds=0"
	}
	return []sources.Finding{delay, q.diagnoseRedrive(output.Attributes[string(types.QueueAttributeNameRedrivePolicy)])}
}

func (q *queue) diagnoseRedrive(policy string) sources.Finding {
	found := sources.Finding{Check: "dead-letter limit of " + q.url}
	var redrive struct {
		Limit json.Number `json:"maxReceiveCount"`
	}
	_ = json.Unmarshal([]byte(policy), &redrive) // most queues have none
	if limit, err := redrive.Limit.Int64(); err == nil && limit < minReceives {
		found.Fault = fmt.Sprintf("a notice that cannot be stored returns every %s, and is lost to the dead-letter queue after %d tries", sources.RedeliverAfter, limit)
		found.Mend = fmt.Sprintf("raise maxReceiveCount to %d or remove the redrive policy: Lifeboat deletes what it cannot read", minReceives)
		found.Minor = true
	}
	return found
}

func (s *source) diagnoseHooks(ctx context.Context) (findings []sources.Finding) {
	hook := api.Hook{Group: probeName, Name: probeName, Region: s.queues[0].region}
	if groups := s.config.AutoScalingGroups; len(groups) > 0 {
		// A policy may be limited to this cluster's groups.
		hook.Group = strings.NewReplacer("*", probeName, "?", "x").Replace(groups[0].text)
	}
	check := func(right string, err error) {
		found := finding(right, unlessInvalid(err))
		if found.Minor = found.Fault != ""; isDenied(err) {
			found.Fault = "denied for the group " + hook.Group + "; without it, " + costWithout[right]
			found.Mend += ", or name the groups that its policy allows in sqs.autoScalingGroups"
		}
		findings = append(findings, found)
	}
	check(rightComplete, s.scaling.proceed(ctx, hook, probeInstance))
	check(rightHeartbeat, s.scaling.heartbeat(ctx, hook, probeInstance))
	_, err := s.scaling.describe(ctx, hook)
	check(rightDescribe, err)
	return findings
}

func finding(check string, err error) sources.Finding {
	if err == nil {
		return sources.Finding{Check: check}
	}
	return sources.Finding{Check: check, Fault: err.Error(), Mend: mend(err)}
}
