package sqs

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/sources"
)

// launchLimit is how long a launching hook waits for its node: the timeout that AWS gives a hook by default.
const launchLimit = time.Hour

// maxName is the longest name that Auto Scaling gives a group or a hook.
const maxName = 255

type actionDetail struct {
	Instance    string `json:"EC2InstanceId"`
	Group       string `json:"AutoScalingGroupName"`
	Hook        string `json:"LifecycleHookName"`
	Token       string `json:"LifecycleActionToken"`
	Transition  string `json:"LifecycleTransition"`
	Destination string `json:"Destination"`
}

// parseAction reads a lifecycle action. EventBridge puts these fields in a detail, and Auto Scaling at the top:
//
//	{"LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING", "EC2InstanceId": "i-0abc",
//	 "AutoScalingGroupName": "workers", "LifecycleHookName": "drain", "Origin": "AutoScalingGroup",
//	 "LifecycleActionToken": "71514b9d-6a40-4b26-8523-05e7ee35fa40", "Destination": "EC2"}
func (c *Config) parseAction(e event) (string, []sources.Notice, error) {
	var d actionDetail
	if err := decode(e.detail, "detail", &d); err != nil {
		return kindOther, nil, err
	}
	kind, terms, err := c.actionTerms(d, e.at)
	if err != nil {
		return kind, nil, err
	}
	instance, err := readInstance("EC2InstanceId", d.Instance)
	if err = cmp.Or(err, checkName("AutoScalingGroupName", d.Group), checkName("LifecycleHookName", d.Hook)); err != nil || !c.ownsHook(d.Hook) {
		return kind, nil, err
	}
	terms.Hook = &api.Hook{Group: d.Group, Name: d.Hook, Token: d.Token, Region: e.region, StartedAt: stamp(e.at)}
	notice := e.notice(kind, instance, terms)
	// Only the token is the same in every envelope. An ID is shown and logged, so it holds a digest.
	digest := sha256.Sum256([]byte(cmp.Or(d.Token, text.Stamp(e.at))))
	notice.ID, notice.AwaitNode = fmt.Sprintf("%s/%x", d.Hook, digest[:8]), true
	return kind, []sources.Notice{notice}, nil
}

func (c *Config) actionTerms(d actionDetail, start time.Time) (kind string, terms api.Terms, err error) {
	switch keyword(d.Transition) {
	case "autoscaling:ec2_instance_launching":
		return kindLaunch, api.Terms{
			Reason: "The group " + d.Group + " is launching this instance", Until: api.UntilComplete, ExpiresAt: stamp(start.Add(launchLimit)),
		}, nil
	case "autoscaling:ec2_instance_terminating":
		reason := "The group " + d.Group + " is terminating this instance"
		if d.Destination == "WarmPool" {
			reason = "The group " + d.Group + " is returning this instance to its warm pool"
		}
		// The drain starts on the longest hold, and Answer corrects it. DownAt is when the action has
		// lapsed if no one held it, which makes an old message stale for a machine that has since come back.
		return kindScaleIn, api.Terms{
			Reason: reason, Until: api.UntilReboot, Deadline: stamp(start.Add(c.MaxHold.Duration)), DownAt: stamp(start.Add(c.AssumedHookTimeout.Duration)),
		}, nil
	}
	return kindOther, terms, &sources.Refusal{Field: "LifecycleTransition", Reason: fmt.Sprintf("%q is neither launching nor terminating", d.Transition)}
}

func checkName(field, name string) error {
	if name == "" || len(name) > maxName {
		return &sources.Refusal{Field: field, Reason: "is missing or too long"}
	}
	return nil
}
