package sqs_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/sources"
	"github.com/lifeboat/lifeboat/test/fakeaws"
)

func storm(queue *fakeaws.Queue, size int) {
	for n := range size {
		queue.Send(spot(fmt.Sprint("i-", n)))
	}
}

func TestAStormIsStoredConcurrentlyAndDeletedInBatches(t *testing.T) {
	server, queue := setUp(t)
	storm(queue, 1000)
	s := &store{gate: make(chan struct{})}
	run(t, open(t, server, queue.URL), s)

	eventually(t, "many notices are on their way at once", func() bool { return s.waiting.Load() >= 200 })
	assert.Equal(t, 1000, queue.Len(), "nothing is deleted before it is stored")
	close(s.gate)
	eventually(t, "every message is deleted", queue.Empty)
	assert.Less(t, server.Count("DeleteMessageBatch"), 200)
}

func TestAnotherClustersStormDoesNotHoldUpOurNotice(t *testing.T) {
	server, queue := setUp(t)
	for n := range 900 {
		queue.Send(spot(fmt.Sprint(foreign, n)))
	}
	queue.Send(spot("i-ours"))
	s := &store{gate: make(chan struct{})}
	run(t, open(t, server, queue.URL), s)

	eventually(t, "ours is stored while none of theirs is", s.has("i-ours"))
	assert.Zero(t, s.count(foreign+"0"))
	close(s.gate)
	eventually(t, "every message is deleted", queue.Empty)
	for n := range 900 {
		assert.Positive(t, s.count(fmt.Sprint(foreign, n)))
	}
}

func TestThrottlingAndPartialFailuresLoseNothing(t *testing.T) {
	server, queue := setUp(t)
	fifo := server.Queue("events.fifo")
	server.SetFaults(fakeaws.Faults{Throttled: 0.1, Errors: 0.1, BatchFailures: 0.15})
	storm(queue, 200)
	fifo.Send("not JSON", spot("i-fifo"))
	s := &store{}
	run(t, open(t, server, queue.URL, fifo.URL), s)

	eventually(t, "every message is deleted", func() bool { return queue.Empty() && fifo.Empty() })
	for n := range 200 {
		assert.Positive(t, s.count(fmt.Sprint("i-", n)))
	}
	assert.Positive(t, s.count("i-fifo"))
}

func TestAMessageThatCannotBeStoredReturnsWithThreeRights(t *testing.T) {
	server, queue := setUp(t)
	server.SetFaults(fakeaws.Faults{Denied: fakeaws.ThreeRights()})
	queue.Send(spot("i-1"), "not JSON")
	s := &store{}
	s.down.Store(true)
	run(t, open(t, server, queue.URL), s)

	eventually(t, "only the unreadable message is deleted", func() bool { return queue.Len() == 1 })
	s.down.Store(false)
	eventually(t, "the other returns before the queue's own 30s", s.has("i-1"))
}

func TestAStoppingLeaderStoresWhatItsLastPollBrings(t *testing.T) {
	server, queue := setUp(t)
	source, s := open(t, server, queue.URL), &store{notices: map[string]int{}}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- source.Run(ctx, s) }()
	eventually(t, "the leader polls", func() bool { return server.Count("ReceiveMessage") > 0 })
	stop()
	queue.Send(spot("i-1"))
	require.NoError(t, <-ended)
	assert.Equal(t, 1, s.count("i-1"))
	assert.True(t, queue.Empty())
	assert.Equal(t, 1, server.Count("ReceiveMessage"), "it starts no other")
}

func TestASilentConnectionIsNoticed(t *testing.T) {
	server, queue := setUp(t)
	server.SetFaults(fakeaws.Faults{Silent: true})
	s := &store{}
	run(t, open(t, server, queue.URL), s)
	eventually(t, "a poll is swallowed", func() bool { return server.Count("ReceiveMessage") > 0 })
	server.SetFaults(fakeaws.Faults{})
	eventually(t, "the silence is reported", s.failsWith("no answer within"))

	queue.Send(spot("i-1"))
	eventually(t, "the queue is read again", func() bool { return s.has("i-1")() && s.well() })
}

func TestAWrongQueueIsReportedWhileTheOthersGoOn(t *testing.T) {
	server, queue := setUp(t)
	source := open(t, server, queue.URL, queue.URL+"-typo")
	require.ErrorContains(t, source.Check(t.Context()), "QueueDoesNotExist")
	s := &store{}
	run(t, source, s)

	queue.Send(spot("i-1"))
	eventually(t, "the good queue is read", queue.Empty)
	assert.Condition(t, s.failsWith("check the name, account and region"))
}

func TestAMissingRightIsReportedUntilItIsGranted(t *testing.T) {
	server, queue := setUp(t)
	server.SetFaults(fakeaws.Faults{Denied: []string{"DeleteMessage"}})
	source := open(t, server, queue.URL)
	require.ErrorContains(t, source.Check(t.Context()), "allow sqs:DeleteMessage")
	s := &store{}
	run(t, source, s)
	eventually(t, "a good poll does not hide it", s.failsWith("allow sqs:DeleteMessage"))

	server.SetFaults(fakeaws.Faults{})
	eventually(t, "it clears with no message to delete", s.well)
}

func TestChecksConsumeNothingAndSayHowToMend(t *testing.T) {
	server, queue := setUp(t)
	queue.Send(spot("i-1"))
	source := open(t, server, queue.URL)
	faults := func() (major, minor []string) {
		for _, finding := range source.(sources.Doctor).Diagnose(t.Context()) {
			if finding.Minor {
				minor = append(minor, finding.Mend)
			} else if finding.Fault != "" {
				major = append(major, finding.Mend)
			}
		}
		return major, minor
	}
	major, minor := faults()
	assert.Empty(t, append(major, minor...))

	queue.SetDelay(time.Minute)
	major, _ = faults()
	assert.Equal(t, []string{"aws sqs set-queue-attributes --queue-url " + queue.URL + " --attributes DelaySeconds=0"}, major)

	server.SetFaults(fakeaws.Faults{Denied: fakeaws.ThreeRights()})
	require.NoError(t, source.Check(t.Context()))
	major, minor = faults()
	assert.Empty(t, major)
	require.Len(t, minor, 3)
	assert.Contains(t, minor[1], "allow autoscaling:RecordLifecycleActionHeartbeat")
	assert.Equal(t, 1, queue.Visible())
}

func TestADryRunShowsEachMessageOnceAndLeavesIt(t *testing.T) {
	server, queue := setUp(t)
	storm(queue, 15)
	s := &store{dryRun: true}
	run(t, open(t, server, queue.URL), s)

	eventually(t, "it sees past the first batch", s.has("i-14"))
	eventually(t, "every message is visible again", func() bool { return queue.Visible() == 15 })
	eventually(t, "it looks again", func() bool { return server.Count("ReceiveMessage") > 3 })
	assert.Equal(t, 1, s.count("i-0"))
	assert.Equal(t, 15, queue.Len())
}

func TestAnActionIsCompletedOnceEvenIfThatCannotBeStored(t *testing.T) {
	server, queue := setUp(t)
	source := open(t, server, queue.URL)
	i := &api.Interruption{
		Spec: api.Spec{Node: api.Node{Name: "a", Instance: "i-1"}, Terms: api.Terms{
			Mode: api.Forced, Hook: &api.Hook{Group: "workers", Name: "drain", Region: fakeaws.Region, StartedAt: metav1.Now()},
		}},
		Status: api.Status{Phase: api.Drained},
	}
	for range 3 {
		_, err := source.Answer(t.Context(), &store{}, i)
		require.ErrorContains(t, err, "the API server is down")
	}
	assert.Len(t, server.Completions("i-1"), 1)
}
