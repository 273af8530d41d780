package main

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

const rackLabel, rack, inRack = "rack", "r1", rackLabel + "=" + rack

// send publishes an event without waiting for the stream, as a queue's senders do not wait for each other.
func (t *trial) send(event rig.Event) error {
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return t.NATS.Conn.Publish(rig.EventSubject, body)
}

// listener is a sender's view of its event: which nodes have reached which phase.
type listener struct {
	mu      sync.Mutex
	reached map[api.Phase]sets.Set[string]
}

// anyPhase is reached with a node's first status.
const anyPhase api.Phase = ""

// listen follows the statuses, and shows each to react.
func (t *trial) listen(react func(rig.Status) error) *listener {
	l := &listener{reached: map[api.Phase]sets.Set[string]{}}
	_, err := t.NATS.Conn.Subscribe("lifeboat.status.>", func(message *nats.Msg) {
		var status rig.Status
		err := json.Unmarshal(message.Data, &status)
		if err == nil {
			l.add(status)
			err = react(status)
		}
		if err != nil && t.Ctx.Err() == nil {
			t.T.Errorf("answering a status: %v", err)
		}
	})
	t.Must(err)
	return l
}

func ignore(rig.Status) error { return nil }

func (l *listener) add(status rig.Status) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, phase := range []api.Phase{anyPhase, status.Phase} {
		if l.reached[phase] == nil {
			l.reached[phase] = sets.New[string]()
		}
		l.reached[phase].Insert(status.Node)
	}
}

func (l *listener) heard(phase api.Phase, nodes int) func() bool {
	return func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.reached[phase].Len() >= nodes
	}
}

// bySelector rolls through a rack under the default budget. The sender completes each node as soon as it is drained.
func bySelector(t *trial, size int) {
	t.newCluster()
	t.Fill(t.addNodes(size, rig.NodeLabel(rackLabel, rack)), app, 2)
	t.addNodes(1)
	t.start()
	sender := t.listen(func(status rig.Status) error {
		if status.Phase != api.Drained {
			return nil
		}
		return t.send(rig.Event{ID: status.ID, Node: status.Node, Action: api.Complete})
	})
	sent := time.Now()
	t.Must(t.send(rig.Event{ID: "roll", NodeSelector: inRack}))
	t.record("a status for every node", seconds, t.timeUntil(sent, "every node has a status", sender.heard(anyPhase, size)))
	t.record("every node drained and completed", seconds, t.timeUntil(sent, "every node is completed", sender.heard(api.Completed, size)))
	t.recordCost(size, "node")
}

// admission drains a node whose pods fit anywhere, and then asks for one whose pod fits nowhere.
func admission(t *trial, size int) {
	const podsEach = 10
	easy := t.newLargeCluster(size, podsEach)
	hard := t.addFullNodes(1, 1, rig.CPU("7500m"))[0]
	t.start()
	took, _ := t.timeDrain(podsEach, func() { t.Must(t.send(rig.Event{ID: "easy", Node: easy.Name})) })
	t.record(lastSIGTERM, seconds, took)
	t.awaitQuiet()
	t.recordCost(podsEach, "pod")

	// A place under maxUnavailable must not be what it waits for, and the empty node must not be room.
	easy.Delete()
	sent := time.Now()
	t.Must(t.send(rig.Event{ID: "hard", Node: hard.Name}))
	t.record("finding that a pod fits nowhere", seconds, t.timeUntil(sent, "the node waits for room", hard.WaitsFor(api.ForRoom)))
}

// forcedFirst has half of the voluntary drains wait for a protected pod, and half for a place.
func forcedFirst(t *trial, size int) {
	const pods = 30
	t.newCluster()
	waiting := t.addNodes(size, rig.NodeLabel(rackLabel, rack))
	t.Fill(waiting[:size/2], backdrop, 1, rig.DoNotEvict)
	t.Fill(waiting[size/2:], backdrop, 1)
	doomed := t.addFullNodes(2*samples+1, pods)
	// The nodes that the first forced drains cordon take the only place.
	t.start(rig.Config("voluntary: {maxUnavailable: 1}"))
	idle := t.timeOneByOne(doomed[:samples], pods)

	sender := t.listen(ignore)
	t.Must(t.send(rig.Event{ID: "wait", NodeSelector: inRack}))
	t.Within(longWait, "the first one waits", sender.heard(api.Waiting, 1))
	arriving := t.timeSpot(pods, doomed[samples])
	t.Within(longWait, "they all wait", sender.heard(api.Waiting, size))
	t.Sleep(settle)
	busy := t.timeOneByOne(doomed[samples+1:], pods)

	t.record(lastSIGTERM+", idle", seconds, idle)
	t.record(lastSIGTERM+", as they arrive", seconds, arriving)
	t.record(lastSIGTERM+", while they wait", seconds, busy)
	t.record("while they wait / idle", times, busy/idle)
}
