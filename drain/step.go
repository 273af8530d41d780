package drain

import (
	"context"
	"encoding/json"
	"errors"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat/lifeboat/internal/gate"
	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/retry"
	"github.com/lifeboat/lifeboat/internal/text"
)

// DeadlineAnnotation tells a protected pod when its machine goes, so that a job can checkpoint.
const DeadlineAnnotation = "lifeboat.sh/deadline"

// Action is something that can be done to a pod.
type Action string

// The actions.
const (
	// Evict goes through the Eviction API, and so keeps the pod's budget.
	Evict Action = "evict"
	// LastCall evicts the pod if that works, and deletes it if not.
	LastCall Action = "delete"
	// Surge starts the pod's replacement, and Unsurge takes that back.
	Surge   Action = "surge"
	Unsurge Action = "unsurge"
	// Annotate sets or removes the DeadlineAnnotation.
	Annotate Action = "annotate"
)

// Step is an action on a pod.
type Step struct {
	Action Action
	Pod    *Pod
	// Grace replaces the pod's own grace period, unless it is zero.
	Grace time.Duration
	// Deadline is what Annotate writes. The zero time removes the annotation.
	Deadline time.Time
}

// Outcome is how a pod was told to stop.
type Outcome string

// The outcomes.
const (
	Evicted Outcome = "evicted"
	Deleted Outcome = "deleted"
)

// Result is what came of a step. It has no Outcome unless the step told the pod to stop.
type Result struct {
	Step
	Outcome Outcome
	// Err is why the step failed, unless a budget refused it or it only lost a race.
	Err error
}

const (
	// parallel bounds the goroutines of one node. The gate bounds the requests of all.
	parallel = 32
	// askAgain only backs up what usually brings the next try: a change to a budget, or a late result.
	askAgain  = 15 * time.Second
	slowAfter = 2 * time.Second
	maxReason = 300
)

var errSlow = errors.New("the API server has not answered yet")

// Take takes steps, each on a pod of its own, in parallel. Those that fail show in the next Contents.
//
// It does not wait for a request that hangs, as on a dead admission webhook. That step shows as failed
// until its result comes from Late.
func (w *Watch) Take(ctx context.Context, steps []Step) []Result {
	results, settled := make([]Result, 0, len(steps)), make(chan Result, len(steps))
	for started := 0; len(results) < len(steps); {
		if started < len(steps) && started-len(results) < parallel {
			go w.settle(ctx, steps[started], settled)
			started++
		} else {
			results = append(results, w.note(<-settled))
		}
	}
	return results
}

// settle sends one result: the step's own, or that it is slow.
func (w *Watch) settle(ctx context.Context, step Step, settled chan<- Result) {
	var sent atomic.Bool
	send := func(result Result) bool {
		first := !sent.Swap(true)
		if first {
			settled <- result
		}
		return first
	}
	if result := w.take(whenSlow(ctx, func() { send(Result{Step: step, Err: errSlow}) }), step); !send(result) {
		w.mu.Lock()
		w.late = append(w.late, result)
		w.mu.Unlock()
		w.changed()
	}
}

// whenSlow calls then some time after a request has gone out. Time in line at the gate does not count, since
// waiting there is what bounds the work of a storm.
func whenSlow(ctx context.Context, then func()) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { time.AfterFunc(slowAfter, then) }})
}

// Late returns the results that have come in since Take stopped waiting for them.
func (w *Watch) Late() []Result {
	w.mu.Lock()
	results := w.late
	w.late = nil
	w.mu.Unlock()
	for i, result := range results {
		results[i] = w.note(result)
	}
	return results
}

func (w *Watch) take(ctx context.Context, step Step) Result {
	result := Result{Step: step}
	switch step.Action {
	case Evict:
		result.Outcome, result.Err = Evicted, w.evict(ctx, step)
	case LastCall:
		result.Outcome, result.Err = w.lastCall(ctx, step)
	case Surge:
		result.Err = w.surge(ctx, step.Pod)
	case Unsurge:
		result.Err = w.unsurge(ctx, step.Pod)
	case Annotate:
		value := new(text.Stamp(step.Deadline))
		if step.Deadline.IsZero() {
			value = nil
		}
		_, result.Err = w.patchPod(ctx, step.Pod, metadataPatch{Annotations: map[string]*string{DeadlineAnnotation: value}})
	}
	return result
}

// note puts a result in its pod's history, and returns what of it the caller needs to hear.
func (w *Watch) note(result Result) Result {
	past := result.Pod.past
	if errors.Is(result.Err, errSlow) {
		past.unanswered = result.Action
	} else if past.unanswered == result.Action {
		past.unanswered = ""
		delete(past.failures, result.Action)
	}
	switch {
	case result.Err == nil && !past.told:
		past.told = result.Outcome != ""
		return result
	case result.Err == nil: // a slow eviction and the last call's delete can both succeed
		return Result{Step: result.Step}
	case errors.Is(result.Err, gate.ErrOutdated), errors.Is(result.Err, context.Canceled): // it is decided again at once
		return Result{Step: result.Step}
	}
	failure := Failure{Reason: text.Plain(result.Err.Error(), maxReason), ByBudget: errors.Is(result.Err, errBudget), RetryAt: time.Now().Add(retry.After)}
	if failure.ByBudget || errors.Is(result.Err, errSlow) && result.Action != LastCall {
		failure.RetryAt = time.Now().Add(askAgain)
	}
	if now := circumstances(result.Pod); past.failedIn != now {
		past.failures, past.failedIn = map[Action]Failure{}, now
	}
	past.failures[result.Action] = failure

	result.Outcome = ""
	if failure.ByBudget || lostRace(result.Err) {
		result.Err = nil
	}
	return result
}

// lostRace reports whether the pod was gone, replaced or changed, or the lease lost. None is news for the log.
func lostRace(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err) || errors.Is(err, errNoSurgeRoom) || errors.Is(err, gate.ErrNotLeading)
}

// patchPod changes a pod's metadata, unless another pod has taken its name.
func (w *Watch) patchPod(ctx context.Context, pod *Pod, metadata metadataPatch) (*corev1.Pod, error) {
	metadata.UID = pod.UID
	patch, err := json.Marshal(map[string]metadataPatch{"metadata": metadata})
	if err != nil {
		return nil, err
	}
	patched, err := w.kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: kube.Manager})
	if err == nil {
		pod.seenBy.Put(patched.DeepCopy())
	}
	return patched, err
}
