package handler

import (
	"fmt"
	"slices"
	"time"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/internal/when"
)

// detachFor bounds the wait for volumes, which a broken CSI driver would never end.
const detachFor = 2 * time.Minute

// reportStarting takes nothing back while a new leader lists the pods of a node that is drained already.
func (d *decider) reportStarting() {
	d.Passing = true
	d.report(api.Draining, wait{api.ForEviction, "Cordoning the node and listing its pods"},
		where(d.Active, func(i *api.Interruption) bool { return i.Status.Phase != api.Draining && i.Status.Phase != api.Drained })...)
}

// reportProgress names the pods that hold the drain up most.
func (d *decider) reportProgress() {
	for _, cause := range []api.Cause{api.ForBudget, api.ForReplacement, api.ForEviction, api.ForExit} {
		if waiting := where(d.Fates, func(f Fate) bool { return f.WaitsFor == cause }); len(waiting) > 0 {
			d.amend(func(status *api.Status) { status.PodsGoneAt.Time = never }, d.Active...)
			d.report(api.Draining, wait{cause, describe(waiting)}, d.Active...)
			return
		}
	}
	switch attached := d.Contents.Attached; {
	case len(attached) > 0 && !d.staysDrained() && !d.reached(d.podsGoneAt().Add(detachFor)):
		d.report(api.Draining, wait{api.ForVolumes, "Waiting for volumes to detach: " + text.Few(attached)}, d.Active...)
	case len(attached) > 0:
		d.reportDone(api.Drained, "Drained, with volumes still attached: "+text.Few(attached))
	case len(d.Fates) > 0:
		d.reportDone(api.Drained, fmt.Sprintf("Drained, with %s left (%s)", podNames(d.Fates), d.Fates[0].Why))
	default:
		d.reportDone(api.Drained, "Drained")
	}
}

// podsGoneAt returns when the wait for volumes began, and stores that.
func (d *decider) podsGoneAt() time.Time {
	at := d.Now.Truncate(time.Second)
	for _, i := range d.Active {
		at = when.Earliest(at, i.Status.PodsGoneAt.Time)
	}
	d.amend(func(status *api.Status) { status.PodsGoneAt.Time = at }, d.Active...)
	return at
}

// describe gives the first reason among fates of one cause, and names the pods that share it.
func describe(fates []Fate) string {
	first := fates[max(slices.IndexFunc(fates, func(f Fate) bool { return f.Why != "" }), 0)]
	switch {
	case first.WaitsFor == api.ForExit:
		if running := where(fates, func(f Fate) bool { return f.Pod.Told && !f.Pod.Finished() }); len(running) > 0 {
			fates = running
		}
		return "Waiting for " + podNames(fates) + " to exit"
	case first.Why == "":
		return "Evicting " + podNames(fates)
	}
	message := fmt.Sprintf("Waiting to move %s: %s", podNames(where(fates, func(f Fate) bool { return f.Why == first.Why })), first.Why)
	if !first.LastCall.IsZero() {
		message += ". Last call is at " + text.Stamp(first.LastCall)
	}
	return message
}

func podNames(fates []Fate) string {
	names := make([]string, len(fates))
	for i, fate := range fates {
		names[i] = fate.Pod.String()
	}
	if len(names) == 1 {
		return "pod " + names[0]
	}
	return "pods " + text.Few(names)
}

func (d *decider) countPods() {
	if d.Contents != nil {
		left := len(d.pods(func(pod *drain.Pod) bool { return !pod.Stays }))
		d.amend(func(status *api.Status) { status.PodsLeft = int32(left) }, d.Active...) //nolint:gosec // one node's pods
	}
}
