package handler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/gate"
	"github.com/lifeboat/lifeboat/internal/retry"
	"github.com/lifeboat/lifeboat/internal/when"
)

// mayLandFor is how long the API server can go on with a write that we have given up on.
const mayLandFor = time.Minute

// admitter runs Admit, one round at a time. A round ends only when the nodes that it admitted are cordoned,
// so the next one counts them, and no two can give away the same place.
type admitter struct {
	term   *term
	usage  *usage
	nudged chan struct{}
	// unconfirmed holds the cordons that failed without a clear no.
	unconfirmed map[string]attempt

	mu         sync.Mutex
	candidates map[string]*Candidate
	moving     map[string]Moving
	verdicts   map[string]Verdict
}

type attempt struct {
	// version is the only one of the node that the write can land on.
	version string
	at      time.Time
}

func newAdmitter(t *term) *admitter {
	return &admitter{
		term: t, usage: newUsage(t.Cluster), nudged: make(chan struct{}, 1),
		unconfirmed: map[string]attempt{}, candidates: map[string]*Candidate{}, moving: map[string]Moving{},
	}
}

// nudge asks for a round. Nudges during one make just one more.
func (a *admitter) nudge() {
	select {
	case a.nudged <- struct{}{}:
	default:
	}
}

func (a *admitter) podMoved() { a.usage.outdate() }

// update takes note of a node's latest Decision.
func (a *admitter) update(node string, d Decision) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if d.Candidate != nil || a.candidates[node] != nil || len(d.Moving.Pods) < len(a.moving[node].Pods) || a.moving[node].Unseen {
		a.nudge()
	}
	delete(a.candidates, node)
	delete(a.moving, node)
	if d.Candidate != nil {
		a.candidates[node] = d.Candidate
	} else {
		delete(a.verdicts, node)
	}
	if len(d.Moving.Pods) > 0 || d.Moving.Unseen {
		a.moving[node] = d.Moving
	}
}

func (a *admitter) verdict(node string) Verdict {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.verdicts[node]
}

func (a *admitter) run(ctx context.Context) {
	timer := time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.nudged:
		case <-timer.C:
		}
		wake, rest := a.round(ctx)
		if timer.Stop(); !wake.IsZero() {
			timer.Reset(time.Until(wake))
		}
		when.Sleep(ctx, rest)
	}
}

// round returns when the next one is due at the latest, and how long to rest before it: as long as the
// deciding took, which keeps a large fleet from taking more than half a core.
func (a *admitter) round(ctx context.Context) (wake time.Time, rest time.Duration) {
	a.mu.Lock()
	candidates, moving := slices.Collect(maps.Values(a.candidates)), Moving{}
	if len(candidates) > 0 {
		for _, more := range a.moving {
			moving = moving.plus(more)
		}
	}
	a.mu.Unlock()
	if len(candidates) == 0 {
		a.usage.forget()
		return never, 0
	}

	fleet := a.term.fleet(gate.With(ctx, gate.Routine, never), a.usage, candidates)
	fleet.Moving, fleet.Unconfirmed = moving, a.stillUnconfirmed()
	verdicts, wake := Admit(fleet)
	rest = min(time.Since(fleet.Now), retry.After)

	var admitted []*Candidate
	a.mu.Lock()
	before := a.verdicts
	a.verdicts = verdicts
	for node, verdict := range verdicts {
		if verdict.cause == api.ForRoom { // no watch tells of a pod that ends elsewhere
			wake = when.Earliest(wake, a.usage.expiry())
		}
		if verdict.Admitted != nil {
			admitted = append(admitted, verdict.Admitted)
		} else if verdict != before[node] {
			a.term.lanes.add(node)
		}
	}
	a.mu.Unlock()
	if !a.cordon(admitted) {
		a.nudge()
		rest = retry.After
	}
	return wake, rest
}

// cordon reports whether every write got a clear answer.
func (a *admitter) cordon(admitted []*Candidate) bool {
	var group errgroup.Group
	group.SetLimit(workers)
	for _, c := range admitted {
		group.Go(func() error {
			err := a.term.reconcile(c.Node.Name, c)
			if err == nil || apierrors.IsConflict(err) || errors.Is(err, gate.ErrOutdated) {
				return nil
			}
			a.mu.Lock()
			defer a.mu.Unlock()
			a.unconfirmed[c.Node.Name] = attempt{c.Node.ResourceVersion, time.Now()}
			return err
		})
	}
	return group.Wait() == nil
}

func (a *admitter) stillUnconfirmed() sets.Set[string] {
	maps.DeleteFunc(a.unconfirmed, func(name string, tried attempt) bool {
		node := a.term.Node(name)
		return node == nil || node.ResourceVersion != tried.version || time.Since(tried.at) > mayLandFor
	})
	return sets.KeySet(a.unconfirmed)
}
