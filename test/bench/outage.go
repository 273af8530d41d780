package main

import (
	"time"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

// natsOutage cuts Lifeboat off from NATS for so many seconds, in which one drain ends and another is asked for.
func natsOutage(t *trial, length int) {
	t.newCluster()
	nodes := t.addFullNodes(2, 1, rig.Shutdown(settle))
	t.start(rig.Linked)
	before, during := nodes[0], nodes[1]
	t.NATS.Publish(rig.Event{ID: "before", Node: before.Name, Mode: api.Forced})
	t.Eventually("the first drain has begun", before.Stopped(1))

	t.replica.NATS.Cut()
	t.NATS.Publish(rig.Event{ID: "during", Node: during.Name, Mode: api.Forced})
	t.Sleep(time.Duration(length) * time.Second)
	mended := time.Now()
	took, _ := t.timeDrain(1, t.replica.NATS.Mend)
	t.record(lastSIGTERM+" of a waiting event", seconds, took)
	t.record("a waiting status is published", seconds, t.timeUntil(mended, "the sender is told", t.NATS.Reported("before", before, api.Drained)))
}
