package handler

import (
	"time"

	"github.com/lifeboat/lifeboat/drain"
)

const (
	// margin is for the delete to reach the kubelet.
	margin = 5 * time.Second
	// stuckAfter is how long past its grace period a pod is still waited for.
	stuckAfter = 15 * time.Second
	// surgeFor bounds the wait for a replacement where no deadline does.
	surgeFor = 5 * time.Minute
)

// forced drains a machine that is going whatever we do. Nothing gates it: not do-not-evict, admission,
// someone else's cordon or an uncordon. Only budgets are kept, each until its pod's last call.
func (d *decider) forced(since time.Time) {
	d.take(drain.Forced)
	d.movePods(forcedPath{now: d.Now, since: since, deadline: d.Deadline})
}

type forcedPath struct{ now, since, deadline time.Time }

// lastCall leaves the pod its whole grace period, but gives its budget at least half of the notice.
func (p forcedPath) lastCall(pod *drain.Pod) time.Time {
	if p.deadline.IsZero() {
		return never
	}
	half := max(p.deadline.Sub(p.since)/2, 0)
	return p.deadline.Add(-margin - min(pod.Grace, half))
}

// grace is the pod's own, cut to the time left. It is never none, which would skip the SIGTERM.
func (p forcedPath) grace(pod *drain.Pod) time.Duration {
	grace := pod.Grace
	if !p.deadline.IsZero() {
		grace = min(grace, p.deadline.Sub(p.now))
	}
	return max(grace.Truncate(time.Second), time.Second)
}

func (p forcedPath) surgeUntil() time.Time {
	if p.deadline.IsZero() {
		return p.since.Add(surgeFor)
	}
	return never // the last call ends the wait
}

// stuckAt gives up on a pod that a finalizer or a silent kubelet keeps.
func (forcedPath) stuckAt(pod *drain.Pod) time.Time {
	if !pod.Terminating() {
		return never
	}
	return pod.ExitBy.Add(stuckAfter)
}
