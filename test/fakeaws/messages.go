package fakeaws

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// SpotNotice is how long before the interruption a Spot warning is sent.
const SpotNotice = 2 * time.Minute

// The names in an Action until they are changed.
const (
	DefaultGroup = "workers"
	DefaultHook  = "drain"
)

type object = map[string]any

// Spot is a Spot warning whose instance goes after the time left. A fresh one has SpotNotice left.
func Spot(instance string, left time.Duration) string {
	return ec2("EC2 Spot Instance Interruption Warning", instance, time.Now().Add(left-SpotNotice), object{"instance-action": "terminate"})
}

// Rebalance is a rebalance recommendation.
func Rebalance(instance string, at time.Time) string {
	return ec2("EC2 Instance Rebalance Recommendation", instance, at, object{})
}

// CapacityReservation warns that an instance's reserved capacity is taken back at a deadline.
func CapacityReservation(instance string, deadline time.Time) string {
	return ec2("EC2 Capacity Reservation Instance Interruption Warning", instance, time.Now(),
		object{"instance-action": "terminate", "instance-termination-time": deadline.UTC().Format(time.RFC3339)})
}

// StateChange says that an instance entered a state, such as stopped or running.
func StateChange(instance, state string, at time.Time) string {
	return ec2("EC2 Instance State-change Notification", instance, at, object{"state": state})
}

func ec2(detailType, instance string, at time.Time, detail object) string {
	detail["instance-id"] = instance
	return eventBridge("aws.ec2", detailType, at, detail, "arn:aws:ec2:"+Region+":"+Account+":instance/"+instance)
}

// Maintenance is an AWS Health scheduled change. Change a field and build it again for an update.
type Maintenance struct {
	ARN string
	// Status is upcoming, open or closed.
	Status    string
	Start     time.Time
	Instances []string
	// Resolved lists those of the instances that are no longer affected.
	Resolved []string
}

// Health is a new, upcoming reboot of some instances.
func Health(start time.Time, instances ...string) Maintenance {
	return Maintenance{ARN: "arn:aws:health:" + Region + "::event/EC2/" + healthCode + "/" + uuid(), Status: "upcoming", Start: start, Instances: instances}
}

const healthCode = "AWS_EC2_SYSTEM_REBOOT_MAINTENANCE_SCHEDULED"

// EventBridge is the event as a rule delivers it.
func (m Maintenance) EventBridge() string {
	date := func(t time.Time) string { return t.UTC().Format("Mon, 2 Jan 2006 15:04:05 GMT") }
	var entities []object
	for _, instance := range m.Instances {
		status := "PENDING"
		if slices.Contains(m.Resolved, instance) {
			status = "RESOLVED"
		}
		entities = append(entities, object{"entityValue": instance, "status": status})
	}
	return eventBridge("aws.health", "AWS Health Event", time.Now(), object{
		"eventArn": m.ARN, "service": "EC2", "eventTypeCode": healthCode, "eventTypeCategory": "scheduledChange",
		"statusCode": m.Status, "startTime": date(m.Start), "endTime": date(m.Start.Add(2 * time.Hour)), "lastUpdatedTime": date(time.Now()),
		"affectedEntities": entities, "page": "1", "totalPages": "1", "backupEvent": "false",
	}, m.Instances...)
}

// Action is a lifecycle action. Every message built from one Action is a delivery of the same action.
type Action struct {
	Instance, Group, Hook, Token string
	Launching                    bool
	// Origin and Destination are EC2, AutoScalingGroup or WarmPool.
	Origin, Destination string
	At                  time.Time
}

// ScaleIn is a new action of a terminating hook.
func ScaleIn(instance string) Action {
	return Action{Instance: instance, Group: DefaultGroup, Hook: DefaultHook, Token: uuid(), Origin: "AutoScalingGroup", Destination: "EC2", At: time.Now()}
}

// Launch is a new action of a launching hook.
func Launch(instance string) Action {
	return Action{Instance: instance, Group: DefaultGroup, Hook: "join", Token: uuid(), Launching: true, Origin: "EC2", Destination: "AutoScalingGroup", At: time.Now()}
}

// EventBridge is the action as a rule delivers it.
func (a Action) EventBridge() string {
	detailType := "EC2 Instance-terminate Lifecycle Action"
	if a.Launching {
		detailType = "EC2 Instance-launch Lifecycle Action"
	}
	return eventBridge("aws.autoscaling", detailType, a.At, a.fields())
}

// Direct is the action as Auto Scaling writes it to a hook's own queue or topic.
func (a Action) Direct() string {
	fields := a.fields()
	fields["Service"], fields["AccountId"], fields["RequestId"], fields["Time"] = "AWS Auto Scaling", Account, uuid(), millis(a.At)
	return encode(fields)
}

func (a Action) fields() object {
	transition := "autoscaling:EC2_INSTANCE_TERMINATING"
	if a.Launching {
		transition = "autoscaling:EC2_INSTANCE_LAUNCHING"
	}
	return object{
		"EC2InstanceId": a.Instance, "AutoScalingGroupName": a.Group, "LifecycleHookName": a.Hook, "LifecycleActionToken": a.Token,
		"LifecycleTransition": transition, "Origin": a.Origin, "Destination": a.Destination,
	}
}

// TestNotification is what Auto Scaling sends when a hook is given a queue.
func TestNotification() string {
	return encode(object{"Service": "AWS Auto Scaling", "Event": "autoscaling:TEST_NOTIFICATION", "AutoScalingGroupName": DefaultGroup, "Time": millis(time.Now())})
}

// SNS wraps a message as a subscription without raw delivery does.
func SNS(body string) string {
	return encode(object{
		"Type": "Notification", "MessageId": uuid(), "TopicArn": "arn:aws:sns:" + Region + ":" + Account + ":events",
		"Message": body, "Timestamp": millis(time.Now()),
	})
}

func eventBridge(source, detailType string, at time.Time, detail object, resources ...string) string {
	return encode(object{
		"version": "0", "id": uuid(), "source": source, "detail-type": detailType, "account": Account, "region": Region,
		"time": at.UTC().Format(time.RFC3339), "resources": append([]string{}, resources...), "detail": detail,
	})
}

func millis(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func encode(o object) string {
	encoded, _ := json.Marshal(o) // only strings, lists and objects
	return string(encoded)
}

func uuid() string {
	b := make([]byte, 16)
	_, _ = rand.Read(b)
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
