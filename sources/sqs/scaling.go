package sqs

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/lifeboat/lifeboat/api"
)

// The rights that hooks use.
const (
	rightComplete  = "autoscaling:CompleteLifecycleAction"
	rightHeartbeat = "autoscaling:RecordLifecycleActionHeartbeat"
	rightDescribe  = "autoscaling:DescribeLifecycleHooks"
)

// costWithout says what is lost with each of those rights.
var costWithout = map[string]string{
	rightComplete:  "an instance waits for its hook's timeout",
	rightHeartbeat: "a terminating instance cannot be held past its hook's timeout",
	rightDescribe:  "a hook's timeout is taken to be sqs.assumedHookTimeout",
}

const (
	// timeoutKept is how long a hook's timeout is taken as read. A scale-in asks for it once per instance,
	// and Auto Scaling throttles early.
	timeoutKept = time.Minute
	// actionKept outlasts the lag of the cache, and an outage of the API server between two answers.
	actionKept = 10 * time.Minute
)

// scaling is Auto Scaling, in whichever region an action came from.
type scaling struct {
	client *autoscaling.Client

	describing singleflight.Group
	timeouts   *cache.Expiring
	// actions is ahead of the stored hooks, so that a call is not made again before its result is seen stored.
	actions *cache.Expiring
	warned  sync.Map
}

func newScaling(config aws.Config) *scaling {
	return &scaling{client: autoscaling.NewFromConfig(config), timeouts: cache.NewExpiring(), actions: cache.NewExpiring()}
}

func (s *scaling) remember(a *action) {
	if a.interruption.Spec.Hook.Outcome == "" {
		s.actions.Set(a.interruption.UID, a.hook, actionKept)
	}
}

// latest returns an Interruption's hook as this replica or the last leader left it, whichever is newer.
func (s *scaling) latest(i *api.Interruption) api.Hook {
	stored := *i.Spec.Hook
	remembered, _ := s.actions.Get(i.UID)
	if hook, ok := remembered.(api.Hook); ok && stored.Outcome == "" && (hook.Outcome != "" || !hook.HeartbeatAt.Time.Before(stored.HeartbeatAt.Time)) {
		return hook
	}
	return stored
}

// hold sends the heartbeat that is due, and finds the hook's timeout.
func (s *scaling) hold(ctx context.Context, a *action) (err error) {
	if a.reached(a.nextHeartbeat()) {
		switch err = s.heartbeat(ctx, a.hook, a.interruption.Spec.Node.Instance); {
		case err == nil:
			a.hook.HeartbeatAt = stamp(a.now)
		case s.denied(rightHeartbeat, err):
			a.hook.HeartbeatDenied, err = true, nil
		case isOver(err):
			a.end(api.HookLost)
			return nil
		}
	}
	if a.hook.TimeoutSeconds > 0 {
		return err
	}
	seconds, unread := s.timeout(ctx, a.hook)
	a.hook.TimeoutSeconds = seconds
	return errors.Join(err, unread)
}

// complete lets the instance go on.
func (s *scaling) complete(ctx context.Context, a *action) error {
	err := s.proceed(ctx, a.hook, a.interruption.Spec.Node.Instance)
	switch {
	case err == nil:
		a.end(api.HookCompleted)
	case isOver(err):
		a.end(api.HookLost)
		return nil
	case s.denied(rightComplete, err):
		a.end(api.HookDenied) // the error is counted once, and not tried again
	}
	return err
}

func (a *action) end(outcome api.HookOutcome) {
	a.hook.Outcome, a.hook.EndedAt = outcome, stamp(a.now)
	slog.Info("A lifecycle action has ended", "outcome", outcome, "instance", a.interruption.Spec.Node.Instance, "group", a.hook.Group, "hook", a.hook.Name)
}

// timeout returns 0 if the role may not ask, or the hook has been deleted.
func (s *scaling) timeout(ctx context.Context, hook api.Hook) (int32, error) {
	key := strings.Join([]string{hook.Region, hook.Name, hook.Group}, " ")
	found, err, _ := s.describing.Do(key, func() (any, error) {
		if seconds, ok := s.timeouts.Get(key); ok {
			return seconds, nil
		}
		seconds, err := s.describe(ctx, hook)
		if err != nil && !s.denied(rightDescribe, err) && !isOver(err) {
			return nil, err
		}
		s.timeouts.Set(key, seconds, timeoutKept)
		return seconds, nil
	})
	seconds, _ := found.(int32)
	return seconds, err
}

func (s *scaling) heartbeat(ctx context.Context, hook api.Hook, instance string) error {
	_, err := call(ctx, rightHeartbeat, callTimeout, s.client.RecordLifecycleActionHeartbeat, &autoscaling.RecordLifecycleActionHeartbeatInput{
		AutoScalingGroupName: &hook.Group, LifecycleHookName: &hook.Name, InstanceId: &instance, LifecycleActionToken: token(hook),
	}, inRegionOf(hook))
	return err
}

func (s *scaling) proceed(ctx context.Context, hook api.Hook, instance string) error {
	_, err := call(ctx, rightComplete, callTimeout, s.client.CompleteLifecycleAction, &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: &hook.Group, LifecycleHookName: &hook.Name, InstanceId: &instance, LifecycleActionToken: token(hook),
		LifecycleActionResult: new("CONTINUE"),
	}, inRegionOf(hook))
	return err
}

func (s *scaling) describe(ctx context.Context, hook api.Hook) (seconds int32, err error) {
	output, err := call(ctx, rightDescribe, callTimeout, s.client.DescribeLifecycleHooks,
		&autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &hook.Group, LifecycleHookNames: []string{hook.Name}}, inRegionOf(hook))
	if err != nil || len(output.LifecycleHooks) == 0 {
		return 0, err
	}
	return aws.ToInt32(output.LifecycleHooks[0].HeartbeatTimeout), nil
}

// denied reports whether the role lacks a right, and says so the first time.
func (s *scaling) denied(right string, err error) bool {
	if !isDenied(err) {
		return false
	}
	if _, said := s.warned.LoadOrStore(right, true); !said {
		slog.Warn("Without "+right+", "+costWithout[right], "mend", mend(err))
	}
	return true
}

// isOver reports whether Auto Scaling no longer knows an action, or the hook or group that it belonged to.
func isOver(err error) bool { return hasCode(err, "ValidationError") }

func token(hook api.Hook) *string {
	if hook.Token == "" {
		return nil
	}
	return &hook.Token
}

func inRegionOf(hook api.Hook) func(*autoscaling.Options) {
	return func(o *autoscaling.Options) { o.Region = hook.Region }
}
