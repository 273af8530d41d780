package handler

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/when"
)

// A status that has only new counts or names is written once it has been behind for settleFor, so that each
// exiting pod does not cost a write. One of a passing moment is written only if that turns out to last.
const (
	settleFor        = 2 * time.Second
	settlePassingFor = 10 * time.Second
)

// minorPerSecond bounds the writes of minor changes over all nodes, since in a storm they would hold up the pods' exits.
const minorPerSecond = 20

// report writes the statuses that have changed.
func (p *pass) report(ctx context.Context) (err error) {
	now, behind := p.situation.Now, false
	due := when.Earliest(p.behindSince, now).Add(settleFor)
	if p.decision.Passing {
		due = due.Add(settlePassingFor - settleFor)
	}
	for _, i := range p.situation.Interruptions {
		status, decided := p.decision.Statuses[i.Name]
		status.PodsEvicted += p.unreported[i.Name][drain.Evicted]
		status.PodsDeleted += p.unreported[i.Name][drain.Deleted]
		switch {
		case !decided || equality.Semantic.DeepEqual(status, i.Status):
		case !p.pressing(i, status) && (now.Before(due) || minor(i.Status, status) && !p.minorWrites.Allow()):
			behind = true
		default:
			failed := p.save(ctx, i, i.Spec, status)
			if err = errors.Join(err, ignoreNotFound(failed)); failed == nil {
				delete(p.unreported, i.Name)
				p.announceStatus(i, status)
			}
		}
	}
	if behind {
		if !due.After(now) {
			due = now.Add(settleFor)
		}
		p.behindSince, p.decision.Wake = when.Earliest(p.behindSince, now), when.Earliest(p.decision.Wake, due)
	} else if err == nil {
		p.behindSince = never
	}
	return err
}

// minor reports whether a status has only new counts or names.
func minor(was, next api.Status) bool {
	return next.Phase == was.Phase && next.WaitingFor == was.WaitingFor
}

// pressing reports whether a status has news for a sender, or something that a restart must not forget.
func (p *pass) pressing(i *api.Interruption, next api.Status) bool {
	was := i.Status
	switch {
	case next.Phase.Finished() || next.PutOff != was.PutOff:
		return true
	case p.decision.Passing:
		return false
	}
	return next.Phase != was.Phase || next.Phase == api.Waiting && next.WaitingFor != was.WaitingFor ||
		next.BootID != was.BootID || !next.ForcedAt.Equal(&was.ForcedAt)
}
