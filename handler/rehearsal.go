package handler

import (
	"context"
	"log/slog"
	"time"

	"k8s.io/utils/lru"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/sources"
)

// rehearsal stands in for the cluster's store in a dry run: it logs each Interruption's plan.
type rehearsal struct {
	cluster *Cluster
	// seen holds the names that were logged, since a message that is never deleted comes back.
	seen  *lru.Cache
	queue chan *api.Interruption
}

func newRehearsal(c *Cluster) *rehearsal {
	return &rehearsal{c, lru.New(maxLive), make(chan *api.Interruption, maxLive)}
}

func (r *rehearsal) record(i *api.Interruption) sources.Result {
	version := [2]string{i.Name, i.Spec.Event.SentAt.String()}
	if _, seen := r.seen.Get(version); seen {
		return sources.Duplicate
	}
	select {
	case r.queue <- i:
		r.seen.Add(version, nil)
		return sources.Recorded
	default:
		return sources.Failed
	}
}

func (r *rehearsal) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case i := <-r.queue:
			r.log(ctx, i)
		}
	}
}

func (r *rehearsal) log(ctx context.Context, i *api.Interruption) {
	log := slog.With("node", subjectOf(i), "kind", i.Spec.Event.Kind, "id", text.Plain(i.Spec.Event.ID, 200))
	if i.Spec.End != "" || i.Spec.Node.Name == "" {
		log.Info("dry run: would store an Interruption that drains nothing now", "end", i.Spec.End)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	plan, err := r.cluster.Plan(ctx, i)
	if err != nil {
		log.Warn("dry run: no plan", "error", err)
		return
	}
	log.Info("dry run: would interrupt the node", "mode", plan.Mode, "blockers", plan.Blockers)
	for _, pod := range plan.Pods {
		log.Info("dry run: a pod's fate", "pod", pod.Pod, "fate", pod.Fate, "graceSeconds", pod.GraceSeconds, "why", pod.Why)
	}
}
