// Package lease elects the leader. Unlike controller-runtime's election, losing it does not end the process.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/lifeboat/lifeboat/internal/health"
	"github.com/lifeboat/lifeboat/internal/metrics"
)

// Name is the Lease's name.
const Name = "lifeboat"

// A standby looks at most 2.2 periods apart, so it leads within 1.4s of a shutdown and 8.7s of a crash.
const (
	period   = 600 * time.Millisecond
	renewBy  = 4 * time.Second
	sureFor  = 5 * time.Second
	duration = 6 * time.Second
)

var errLapsed = errors.New("the lease lapsed while this replica held it")

// Lease is one replica's claim to lead.
type Lease struct {
	resourcelock.Interface
	health  *health.Reporter
	renewed atomic.Pointer[time.Time]
}

// New returns a Lease that is not held yet.
func New(client coordinationv1.LeasesGetter, namespace string) *Lease {
	host, _ := os.Hostname() // only there for people to read
	return &Lease{
		Interface: &resourcelock.LeaseLock{
			Client: client, LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: Name},
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()[:8]},
		},
		health: health.New("the lease", metrics.WatchUp.WithLabelValues("leases")),
	}
}

// Held reports whether this replica has written the lease so lately that no other can have taken it by force.
// That holds for a while after it has handed the lease over, in which its sources store their last messages.
func (l *Lease) Held() bool {
	renewed := l.renewed.Load()
	return renewed != nil && time.Since(*renewed) < sureFor
}

// Run calls lead for each term that this replica wins, until ctx ends. The lease is given up only once
// lead has returned.
func (l *Lease) Run(ctx context.Context, lead func(term context.Context)) {
	for ctx.Err() == nil {
		l.stand(ctx, lead)
	}
}

func (l *Lease) stand(ctx context.Context, lead func(context.Context)) {
	l.renewed.Store(nil)
	election, resign := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	won, over := make(chan context.Context, 1), make(chan struct{})
	go leaderelection.RunOrDie(election, leaderelection.LeaderElectionConfig{
		Lock: l, LeaseDuration: duration, RenewDeadline: renewBy, RetryPeriod: period, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { won <- held },
			OnStoppedLeading: func() { close(over) },
		},
	})
	select {
	case <-ctx.Done():
	case held := <-won:
		term, end := context.WithCancel(ctx)
		context.AfterFunc(held, end)
		slog.Info("leading", "identity", l.Identity())
		lead(term)
		slog.Info("no longer leading")
	}
	resign()
	<-over
}

// Get implements resourcelock.Interface.
func (l *Lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, renewBy)
	defer cancel()
	record, raw, err := l.Interface.Get(ctx)
	if !apierrors.IsNotFound(err) && !errors.Is(err, context.Canceled) {
		l.health.Report(err)
	}
	return record, raw, err
}

// Create implements resourcelock.Interface.
func (l *Lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

// Update implements resourcelock.Interface.
func (l *Lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *Lease) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	sent := time.Now()
	if renewed := l.renewed.Load(); renewed != nil && sent.Sub(*renewed) > duration {
		return errLapsed // another replica may have led meanwhile, so this term must end
	}
	ctx, cancel := context.WithTimeout(ctx, renewBy)
	defer cancel()
	err := send(ctx, record)
	if err == nil {
		l.renewed.Store(&sent)
	}
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !errors.Is(err, context.Canceled) {
		l.health.Report(err)
	}
	return err
}
