package sqs

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/sources"
)

const (
	secret = "71514b9d-6a40-4b26-8523-05e7ee35fa40"

	spot = `{"version": "0", "id": "1e5527d7-bb36-4607-3370-4164db56a40e", "detail-type": "EC2 Spot Instance Interruption Warning",
		"source": "aws.ec2", "account": "123456789012", "time": "2027-03-01T02:00:00Z", "region": "eu-west-1",
		"resources": ["arn:aws:ec2:eu-west-1b:instance/i-0abc"], "detail": {"instance-id": "i-0abc", "instance-action": "terminate"}}`
	reservation = `{"detail-type": "EC2 Capacity Reservation Instance Interruption Warning", "time": "2027-03-01T02:00:00Z",
		"detail": {"instance-id": "i-0abc", "instance-action": "terminate", "instance-termination-time": "2027-03-01T02:05:00Z"}}`
	stopped = `{"detail-type": "EC2 Instance State-change Notification", "time": "2027-03-01T02:00:00Z",
		"detail": {"instance-id": "i-0abc", "state": "stopped"}}`
	rebalance = `{"detail-type": "EC2 Instance Rebalance Recommendation", "time": "2027-03-01T02:00:00Z", "detail": {"instance-id": "i-0abc"}}`
	health    = `{"detail-type": "AWS Health Event", "time": "2027-03-01T02:00:00Z", "resources": ["i-0def"], "detail": {
		"eventArn": "arn:aws:health:eu-west-1::event/EC2/RETIREMENT/1", "service": "EC2", "eventTypeCode": "AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED",
		"eventTypeCategory": "scheduledChange", "statusCode": "upcoming", "startTime": "Wed, 3 Mar 2027 02:00:00 GMT", "page": "1", "backupEvent": "false",
		"affectedEntities": [{"entityValue": "i-0abc", "status": "PENDING"}]}}`
	actionFields = `"LifecycleActionToken": "` + secret + `", "AutoScalingGroupName": "workers", "LifecycleHookName": "drain",
		"EC2InstanceId": "i-0abc", "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING", "Origin": "AutoScalingGroup", "Destination": "EC2"`
	scaleIn       = `{"detail-type": "EC2 Instance-terminate Lifecycle Action", "time": "2027-03-01T02:00:00Z", "region": "eu-west-1", "detail": {` + actionFields + `}}`
	scaleInDirect = `{"Service": "AWS Auto Scaling", "Time": "2027-03-01T02:00:01.457Z", ` + actionFields + `}`
)

var (
	start    = time.Date(2027, 3, 1, 2, 0, 0, 0, time.UTC)
	samples  = []string{spot, reservation, stopped, rebalance, health, scaleIn, scaleInDirect, throughSNS(scaleInDirect)}
	received = delivery{region: "us-east-1", at: start.Add(7 * time.Second)}
)

func configured(t testing.TB, config string) *source {
	plugin := New()
	require.NoError(t, setting.Load([]byte(config), plugin))
	return &source{kinds: plugin.Kinds, config: plugin.SQS}
}

func throughSNS(body string) string {
	wrapped, _ := json.Marshal(map[string]string{"Type": "Notification", "TopicArn": "arn:aws:sns:ap-south-1:123456789012:events", "Message": body})
	return string(wrapped)
}

func with(body string, oldAndNew ...string) string {
	return strings.NewReplacer(oldAndNew...).Replace(body)
}

func only(t *testing.T, config, body string) sources.Notice {
	t.Helper()
	kind, notices, err := configured(t, config).parse(body, received)
	require.NoError(t, err)
	require.Len(t, notices, 1)
	require.Equal(t, kind, notices[0].Kind)
	return notices[0]
}

func TestEachKindGivesItsTerms(t *testing.T) {
	at := func(d time.Duration) api.Terms {
		return api.Terms{Deadline: stamp(start.Add(d)), DownAt: stamp(start.Add(d)), Until: api.UntilReboot}
	}
	down := api.Terms{DownAt: stamp(start), Until: api.UntilReboot}
	off := api.Terms{DownAt: stamp(start), Until: api.UntilReboot, PoweredOff: true}
	maintenance := func(lead time.Duration) api.Terms {
		begins := start.Add(48 * time.Hour)
		return api.Terms{NotBefore: stamp(begins.Add(-lead)), Deadline: stamp(begins), RebootAfter: stamp(begins), Until: api.UntilReboot}
	}
	ended := api.Terms{End: api.Complete}
	hook := &api.Hook{Group: "workers", Name: "drain", Token: secret, Region: "eu-west-1", StartedAt: stamp(start)}

	for name, c := range map[string]struct {
		config, body, kind string
		terms              api.Terms
		awaits             bool
	}{
		"spot":                       {"", spot, kindSpot, at(2 * time.Minute), true},
		"spot with milliseconds":     {"", with(spot, "00Z", "00.250Z"), kindSpot, at(2 * time.Minute), true},
		"spot with odd resources":    {"", with(spot, `["arn:aws:ec2:eu-west-1b:instance/i-0abc"]`, `"?"`), kindSpot, at(2 * time.Minute), true},
		"spot with no time":          {"", with(spot, `"time"`, `"x"`), kindSpot, at(2*time.Minute + 7*time.Second), true},
		"spot saved with a BOM":      {"", "\uFEFF" + spot + "\r\n", kindSpot, at(2 * time.Minute), true},
		"spot pasted from a page":    {"", with(spot, "EC2 Spot", " ec2\u00a0Spot"), kindSpot, at(2 * time.Minute), true},
		"spot that hibernates":       {"", with(spot, "terminate", "hibernate"), kindSpot, at(0), true},
		"reservation":                {"", reservation, kindReservation, at(5 * time.Minute), false},
		"reservation with no time":   {"", with(reservation, "instance-termination-time", "x"), kindReservation, at(2 * time.Minute), false},
		"stopping":                   {"", with(stopped, "stopped", "stopping"), kindStopped, down, false},
		"shutting down":              {"", with(stopped, "stopped", "shutting-down"), kindStopped, down, false},
		"stopped":                    {"", stopped, kindStopped, off, false},
		"terminated":                 {"", with(stopped, "stopped", "terminated"), kindStopped, off, false},
		"running":                    {"", with(stopped, "stopped", "running"), kindRunning, ended, false},
		"rebalance":                  {"", rebalance, kindRebalance, api.Terms{ExpiresAt: stamp(start.Add(time.Hour)), Until: api.UntilComplete}, false},
		"rebalance that never ends":  {"kinds: {RebalanceRecommendation: {expireAfter: 0s}}", rebalance, kindRebalance, api.Terms{Until: api.UntilManual}, false},
		"maintenance":                {"", health, kindMaintenance, maintenance(4 * time.Hour), false},
		"maintenance a day ahead":    {"kinds: {ScheduledMaintenance: {startBefore: 24h}}", health, kindMaintenance, maintenance(24 * time.Hour), false},
		"maintenance with no status": {"", with(health, "statusCode", "x"), kindMaintenance, maintenance(4 * time.Hour), false},
		"maintenance by ARN":         {"", with(health, "i-0abc", "arn:aws:ec2:eu-west-1:123456789012:instance/i-0abc"), kindMaintenance, maintenance(4 * time.Hour), false},
		"maintenance by resources":   {"", with(health, "affectedEntities", "x", "i-0def", "i-0abc"), kindMaintenance, maintenance(4 * time.Hour), false},
		"maintenance closed":         {"", with(health, "upcoming", "closed", "startTime", "x"), kindMaintenance, ended, false},
		"maintenance resolved":       {"", with(health, "PENDING", "RESOLVED"), kindMaintenance, ended, false},
		"scale-in": {"", scaleIn, kindScaleIn, api.Terms{
			Deadline: stamp(start.Add(time.Hour)), DownAt: stamp(start.Add(5 * time.Minute)), Until: api.UntilReboot, Hook: hook,
		}, true},
		"launch": {"", with(scaleIn, "-terminate", "-launch", "TERMINATING", "LAUNCHING"), kindLaunch, api.Terms{
			ExpiresAt: stamp(start.Add(time.Hour)), Until: api.UntilComplete, Hook: hook,
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			for _, body := range []string{c.body, throughSNS(c.body)} {
				notice := only(t, c.config, body)
				notice.Terms.Reason = ""
				assert.Equal(t, c.terms, notice.Terms)
				assert.Equal(t, c.kind, notice.Kind)
				assert.Equal(t, c.awaits, notice.AwaitNode)
				assert.Equal(t, sources.Target{Instance: "i-0abc"}, notice.Target)
				assert.True(t, notice.FromCloud)
			}
		})
	}
}

func TestOneActionHasOneIDInEveryEnvelope(t *testing.T) {
	id := only(t, "", scaleIn).ID
	for body, region := range map[string]string{throughSNS(scaleIn): "eu-west-1", scaleInDirect: "us-east-1", throughSNS(scaleInDirect): "ap-south-1"} {
		notice := only(t, "", body)
		assert.Equal(t, id, notice.ID)
		assert.Equal(t, region, notice.Terms.Hook.Region)
	}
	assert.NotEqual(t, id, only(t, "", with(scaleIn, "71514b9d", "00000000")).ID, "a later action of the same hook")
	assert.NotEqual(t, id, only(t, "", with(scaleIn, `"drain"`, `"logs"`)).ID, "another hook")
}

func TestEachInstanceOfAHealthEventHasItsOwnFate(t *testing.T) {
	body := with(health, `"PENDING"}`, `"PENDING"}, {"entityValue": "h-0host"}, {"entityValue": "i-0fed", "status": "RESOLVED"}`)
	_, notices, err := configured(t, "").parse(body, received)
	require.NoError(t, err)
	ends := map[string]api.End{}
	for _, notice := range notices {
		ends[notice.Target.Instance] = notice.Terms.End
		assert.Equal(t, "arn:aws:health:eu-west-1::event/EC2/RETIREMENT/1", notice.ID)
		assert.True(t, notice.PreferWindow)
	}
	assert.Equal(t, map[string]api.End{"i-0abc": "", "i-0fed": api.Complete}, ends)
}

func TestHealthUpdatesAreOrderedByTheirOwnTimeAndThenTheQueues(t *testing.T) {
	sentAt := func(body string, queued time.Duration) time.Time {
		_, notices, err := configured(t, "").parse(body, delivery{at: start.Add(queued)})
		require.NoError(t, err)
		return notices[0].SentAt
	}
	assert.Less(t, sentAt(health, 200*time.Millisecond), sentAt(health, 300*time.Millisecond))
	assert.Less(t, sentAt(health, time.Hour), sentAt(with(health, "02:00:00Z", "02:00:01Z"), time.Second))
}

func TestMessagesThatAskForNothingAreNotErrors(t *testing.T) {
	for name, body := range map[string]string{
		"test notification": `{"Service": "AWS Auto Scaling", "Event": "autoscaling:TEST_NOTIFICATION"}`,
		"subscription":      `{"Type": "SubscriptionConfirmation", "Message": "You have chosen to subscribe"}`,
		"another event":     `{"detail-type": "EBS Volume Notification", "detail": {}}`,
		"pending":           with(stopped, "stopped", "pending"),
		"another service":   with(health, `"EC2"`, `"RDS"`),
		"an issue":          with(health, "scheduledChange", "issue"),
		"a host":            with(health, "i-0abc", "h-0abc"),
		"another's hook":    scaleIn,
	} {
		_, notices, err := configured(t, "sqs: {hookNames: [lifeboat-*]}").parse(body, received)
		require.NoError(t, err, name)
		assert.Empty(t, notices, name)
	}
}

func TestAnUnreadableMessageIsRefusedWithItsField(t *testing.T) {
	for body, want := range map[string]string{
		"":                                     "the message: is missing",
		"hello":                                "not JSON",
		"[1]":                                  "the message: cannot be a JSON array",
		"{}":                                   "not an EventBridge event",
		throughSNS("hello"):                    "not JSON",
		with(spot, `"detail":`, `"x":`):        "detail: is missing",
		with(spot, `"i-0abc",`, `7,`):          "detail.instance-id: cannot be a JSON number",
		with(spot, `"i-0abc",`, `"",`):         `detail.instance-id: "" is not an instance ID`,
		with(spot, "00Z", "00"):                "time: the time has no zone",
		with(reservation, "02:05:00Z", "soon"): "detail.instance-termination-time: not a time",
		with(stopped, "stopped", "halted"):     `detail.state: "halted" is not`,
		with(health, "startTime", "x"):         "detail.startTime: not a time",
		with(health, "eventArn", "x"):          "detail.eventArn: is missing",
		with(scaleIn, `"workers"`, `""`):       "AutoScalingGroupName: is missing",
		with(scaleIn, "TERMINATING", "ODD"):    "LifecycleTransition:",
	} {
		_, notices, err := configured(t, "").parse(body, received)
		require.ErrorContains(t, err, want)
		assert.Empty(t, notices)
	}
}

func TestNoPartOfATokenSurvivesInABrokenMessage(t *testing.T) {
	for _, body := range []string{scaleIn, throughSNS(scaleIn), with(throughSNS(scaleIn), `\"`, `\u0022`), with(scaleIn, `"`, `'`), with(scaleIn, `"`, ``)} {
		for cut := range len(body) {
			require.NotContains(t, excerpt(body[:cut]), secret[:6], "cut at %d", cut)
		}
		assert.Contains(t, excerpt(body), "i-0abc", "the rest stays readable")
	}
	assert.NotContains(t, excerpt(with(scaleIn, "LifecycleActionToken", "x")), secret)
}

func FuzzParse(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample)
	}
	s := configured(f, "")
	f.Fuzz(func(t *testing.T, body string) {
		_, notices, err := s.parse(body, received)
		require.False(t, err != nil && len(notices) > 0)
		for _, notice := range notices {
			require.Regexp(t, instanceID, notice.Target.Instance)
			require.NotEmpty(t, notice.ID)
			require.LessOrEqual(t, len(notice.ID), api.MaxText)
			require.False(t, notice.Terms.NotBefore.After(notice.Terms.Deadline.Time))
		}
	})
}

func FuzzExcerpt(f *testing.F) {
	f.Add(`{"LifecycleActionToken": "`, `"}`)
	f.Add("\x1b[2J", "\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		logged := excerpt(before + " " + secret + after)
		require.NotContains(t, logged, secret)
		require.NotContains(t, logged, "\n")
		require.LessOrEqual(t, len(logged), maxExcerpt)
	})
}
