package chaos

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

// plot is a kind of story.
type plot struct {
	name   string
	events int
	tell   func(*story)
	set    setting
	want   outcome
}

// setting is how a story's node starts out. It has one pod, unless it is absent.
type setting struct{ protected, budgeted, cordoned, absent bool }

// outcome is a story's right end.
type outcome struct {
	// interruptions is how many the node has, all in this phase.
	interruptions int
	phase         api.Phase
	// voluntary says that nothing may force the drain.
	voluntary         bool
	hook, cordonStays bool
}

func plots() []plot {
	const done, cancelled = api.Completed, api.Cancelled
	return []plot{
		{"Spot warning", 3, spotWarning, setting{protected: true}, outcome{interruptions: 3, phase: done}},
		{"scale-in", 1, scaleIn, setting{}, outcome{interruptions: 1, phase: done, hook: true}},
		{"launch", 1, launch, setting{absent: true}, outcome{interruptions: 1, phase: done, hook: true}},
		{"stop and start", 2, stopAndStart, setting{}, outcome{interruptions: 2, phase: done}},
		{"AWS maintenance", 2, awsMaintenance, setting{}, outcome{interruptions: 1, phase: done, voluntary: true}},
		{"condition", 2, condition, setting{protected: true}, outcome{interruptions: 1, phase: done}},
		{"maintenance", 2, maintenance, setting{}, outcome{interruptions: 1, phase: done, voluntary: true}},
		{"reboot", 1, reboot, setting{}, outcome{interruptions: 1, phase: done, voluntary: true}},
		{"protected job", 2, protectedJob, setting{protected: true}, outcome{interruptions: 1, phase: done, voluntary: true}},
		{"budget", 2, budget, setting{budgeted: true}, outcome{interruptions: 1, phase: done, voluntary: true}},
		{"last call", 2, lastCall, setting{budgeted: true}, outcome{interruptions: 1, phase: done}},
		{"update to forced", 3, updateToForced, setting{protected: true}, outcome{interruptions: 1, phase: done}},
		{"cancel overtakes", 2, cancelOvertakes, setting{}, outcome{interruptions: 1, phase: cancelled, voluntary: true}},
		{"person uncordons", 1, personUncordons, setting{}, outcome{interruptions: 1, phase: cancelled, voluntary: true}},
		{"keep-cordoned", 2, keepCordoned, setting{}, outcome{interruptions: 1, phase: done, voluntary: true, cordonStays: true}},
		{"forced on their cordon", 2, forced, setting{cordoned: true}, outcome{interruptions: 1, phase: done, cordonStays: true}},
		{"voluntary on their cordon", 2, leftAlone, setting{cordoned: true}, outcome{interruptions: 1, phase: cancelled, voluntary: true, cordonStays: true}},
	}
}

func spotWarning(s *story) {
	warnings := []string{fakeaws.Rebalance(s.node.Instance, time.Now()), fakeaws.Spot(s.node.Instance, fakeaws.SpotNotice)}
	for _, i := range s.dice.Perm(len(warnings)) {
		s.enqueue(warnings[i])
	}
	s.awaitPhase(api.Drained)
	s.enqueue(fakeaws.StateChange(s.node.Instance, "shutting-down", time.Now()))
	s.until("all three events to be stored", func(n *nodeRecord) bool { return len(n.interruptions) == 3 })
	s.node.Delete()
}

func scaleIn(s *story) {
	s.enqueue(fakeaws.ScaleIn(s.node.Instance).EventBridge())
	s.awaitHook()
	s.node.Delete()
}

func launch(s *story) {
	s.enqueue(fakeaws.Launch(s.node.Instance).Direct())
	s.pause()
	s.joined = time.Now()
	s.node.Join()
	s.awaitHook()
}

func stopAndStart(s *story) {
	s.node.PowerOff()
	s.enqueue(fakeaws.StateChange(s.node.Instance, "stopped", time.Now()))
	s.until("the out-of-service taint", func(n *nodeRecord) bool { return hasTaint(n.latest, corev1.TaintNodeOutOfService) })
	s.until("the eviction", func(*nodeRecord) bool { return len(s.node.Stops()) > 0 })
	s.sleep(2 * time.Second) // EC2's times are whole seconds
	s.enqueue(fakeaws.StateChange(s.node.Instance, "running", time.Now()))
	s.node.PowerOn()
}

func awsMaintenance(s *story) {
	event := fakeaws.Health(time.Now().Add(time.Hour), s.node.Instance)
	s.enqueue(event.EventBridge())
	s.awaitPhase(api.Drained)
	s.pause()
	event.Status = "closed"
	s.enqueue(event.EventBridge())
}

func condition(s *story) {
	s.signal(corev1.ConditionTrue)
	s.awaitPhase(api.Drained)
	s.signal(corev1.ConditionFalse)
}

func maintenance(s *story) {
	s.publish(rig.Event{})
	s.completeOnceDrained()
}

func reboot(s *story) {
	s.publish(rig.Event{Until: api.UntilReboot})
	s.awaitStatus(api.Drained)
	s.pause()
	s.node.Reboot()
	s.awaitStatus(api.Completed)
}

func protectedJob(s *story) {
	s.mayCordon, s.mayStop = never, never
	s.publish(rig.Event{})
	s.awaitStatus(api.Waiting)
	s.pause()
	s.mayCordon, s.mayStop = time.Now(), time.Now()
	s.run.Update(s.pod, func() { delete(s.pod.Annotations, "lifeboat.sh/do-not-evict") })
	s.completeOnceDrained()
}

func budget(s *story) {
	s.mayStop = never
	s.publish(rig.Event{})
	s.until("the drain to wait for the budget", func(n *nodeRecord) bool {
		return n.has(func(i *api.Interruption) bool { return i.Status.WaitingFor == api.ForBudget })
	})
	s.pause()
	s.mayStop = time.Now()
	s.run.Delete(s.budget)
	s.completeOnceDrained()
}

func lastCall(s *story) {
	deadline := time.Now().Add(12 * time.Second).Truncate(time.Second)
	s.mayStop = deadline.Add(-5*time.Second - grace)
	s.publish(rig.Event{Mode: api.Forced, Deadline: deadline})
	s.completeOnceDrained()
}

func updateToForced(s *story) {
	s.mayStop = never
	s.publishOnce(rig.Event{}) // sent again later, it would be a newer update
	s.pause()
	s.mayStop = time.Now()
	forced(s)
}

func cancelOvertakes(s *story) {
	s.publish(rig.Event{Action: api.Cancel})
	s.publish(rig.Event{})
	s.awaitStatus(api.Cancelled)
}

func personUncordons(s *story) {
	s.publish(rig.Event{})
	s.awaitStatus(api.Drained)
	s.node.Uncordon()
	s.awaitStatus(api.Cancelled)
}

func keepCordoned(s *story) {
	s.publish(rig.Event{})
	s.awaitStatus(api.Drained)
	s.node.Annotate(keepCordonedKey, "true")
	s.completeOnceDrained()
}

func forced(s *story) {
	s.publish(rig.Event{Mode: api.Forced})
	s.completeOnceDrained()
}

func leftAlone(s *story) {
	s.mayStop = never
	s.publish(rig.Event{})
	s.awaitStatus(api.Waiting)
	s.pause()
	s.publish(rig.Event{Action: api.Cancel})
	s.awaitStatus(api.Cancelled)
}
