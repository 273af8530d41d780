package handler

import (
	"time"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
)

// voluntary drains or cordons a node that could stay. It yields to everything, for as long as it takes.
func (d *decider) voluntary() {
	evicts := d.Active[0].Spec.Mode == api.Voluntary
	d.NeedsPods = d.NeedsPods || evicts && (d.Contents != nil || d.Verdict.Look)
	if d.skipsAdmission() {
		d.take(drain.Cordoned)
	}

	switch rival := d.marks.Rival(d.Node); {
	case !evicts && d.cordonStands():
		d.take(drain.Cordoned)
		d.reportDone(api.Waiting, "Cordoned; nothing is evicted")
	case rival != "" && !d.staysDrained():
		d.waitFor(wait{api.ForUncordon, "The node is left alone while " + rival + " has it out of service"})
	case evicts && (d.marks.Stage == drain.Voluntary || d.staysDrained()):
		d.drainVoluntarily()
	default:
		d.seekAdmission(evicts)
	}
}

// seekAdmission passes over a blocked node, unless it should be cordoned so that its jobs end.
func (d *decider) seekAdmission(evicts bool) {
	blocker, blocked := d.blocker()
	if evicts && blocked && (d.cordonStands() || !d.cordonsWhenBlocked()) {
		d.avoid()
		d.waitFor(blocker)
		return
	}
	switch candidate := d.candidate(evicts && !blocked); {
	case !d.Verdict.admits(candidate):
		d.Candidate = candidate
		d.waitForAdmission()
	case candidate.Evicts:
		d.drainVoluntarily()
	default:
		d.take(drain.Cordoned)
		d.Passing = true
	}
}

// drainVoluntarily looks for protection before every eviction, and pauses the whole drain if it finds any.
func (d *decider) drainVoluntarily() {
	d.take(drain.Voluntary)
	if protection, protected := d.protection(); protected && !d.staysDrained() {
		d.waitFor(protection)
		return
	}
	d.movePods(voluntaryPath{})
}

// voluntaryPath gives each pod its own grace period, and never overrides a budget or gives up.
type voluntaryPath struct{}

func (voluntaryPath) lastCall(*drain.Pod) time.Time  { return never }
func (voluntaryPath) grace(*drain.Pod) time.Duration { return 0 }
func (voluntaryPath) surgeUntil() time.Time          { return never }
func (voluntaryPath) stuckAt(*drain.Pod) time.Time   { return never }
