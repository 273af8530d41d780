package handler

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	k8swait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/lifeboat/lifeboat/internal/events"
	"github.com/lifeboat/lifeboat/internal/lease"
	"github.com/lifeboat/lifeboat/internal/metrics"
	"github.com/lifeboat/lifeboat/internal/webhook"
	"github.com/lifeboat/lifeboat/sources"
)

const (
	// checkFor bounds one try at a source, and checkEvery keeps a standby's view of its health true.
	checkFor   = 5 * time.Second
	checkEvery = 15 * time.Second
)

// Handler is one replica.
type Handler struct {
	*Cluster
	stores  []*store
	events  *events.Sender
	webhook *webhook.Sender
	// config is what the leader publishes for lifeboat plan.
	config     string
	publishing sync.Once
	// rehearsal is set in a dry run.
	rehearsal *rehearsal
	receiving sync.WaitGroup

	ready, leading atomic.Bool
}

// New returns a replica that feeds on some sources. Its config is the text of all its settings.
func New(cluster *Cluster, from []sources.Source, hook *webhook.Sender, config string) *Handler {
	h := &Handler{Cluster: cluster, events: events.NewSender(cluster.kube), webhook: hook, config: config}
	for _, source := range from {
		h.stores = append(h.stores, newStore(h, source))
	}
	metrics.Init()
	return h
}

// Ready reports whether the caches have been filled and each source has been tried once.
func (h *Handler) Ready() bool { return h.ready.Load() }

// Run leads whenever it holds the lease, until ctx ends.
func (h *Handler) Run(ctx context.Context, lease *lease.Lease) {
	go h.events.Run(ctx)
	var posting sync.WaitGroup
	posting.Go(func() { h.webhook.Run(ctx) })
	defer posting.Wait()
	defer h.receiving.Wait()
	if h.start(ctx) {
		lease.Run(ctx, h.lead)
	}
}

// DryRun logs what would be done for each notice, until ctx ends. It takes no lease and writes nothing.
func (h *Handler) DryRun(ctx context.Context) {
	h.rehearsal = newRehearsal(h.Cluster)
	if !h.start(ctx) {
		return
	}
	h.leading.Store(true)
	for _, s := range h.stores {
		h.receiving.Go(func() { s.receive(ctx) })
	}
	h.rehearsal.run(ctx)
	h.receiving.Wait()
}

// start returns once the caches are filled. It does not wait for the sources, since one that hangs must
// not keep the others from leading.
func (h *Handler) start(ctx context.Context) bool {
	var tried sync.WaitGroup
	for _, s := range h.stores {
		tried.Add(1)
		first := sync.OnceFunc(tried.Done)
		go k8swait.Until(func() {
			defer first()
			if !h.leading.Load() {
				s.check(ctx)
			}
		}, checkEvery, ctx.Done())
	}
	synced := h.sync(ctx)
	go func() {
		tried.Wait()
		h.ready.Store(synced)
	}()
	return synced
}
