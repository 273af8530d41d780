package sqs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/client-go/kubernetes"

	"github.com/lifeboat/lifeboat/sources"
)

type source struct {
	kinds   Kinds
	config  Config
	queues  []*queue
	scaling *scaling

	// reporting keeps one queue's older report from overtaking another's.
	reporting sync.Mutex
}

// Open implements sources.Plugin.
func (p *Plugin) Open(ctx context.Context, _ kubernetes.Interface) (sources.Source, error) {
	s := &source{kinds: p.Kinds, config: p.SQS}
	for _, address := range p.queueURLs {
		q, err := parseQueue(address, p.region)
		if err != nil {
			return nil, fmt.Errorf("--sqs-queue-url: %w", err)
		}
		if !slices.ContainsFunc(s.queues, func(other *queue) bool { return other.url == q.url }) {
			s.queues = append(s.queues, q)
		}
	}
	if len(s.queues) == 0 {
		return nil, nil
	}
	config, err := loadAWS(ctx, s.queues[0].region)
	if err != nil {
		return nil, fmt.Errorf("the AWS settings: %w", err)
	}
	for _, q := range s.queues {
		if err := q.connect(config); err != nil {
			return nil, err
		}
	}
	s.scaling = newScaling(config)
	return s, nil
}

// Name implements sources.Source.
func (*source) Name() string { return "sqs" }

// Check implements sources.Source.
func (s *source) Check(ctx context.Context) error {
	s.eachQueue(func(q *queue) {
		if q.probeReceive(ctx) == nil {
			_ = q.probeDelete(ctx) // the queue keeps its faults
		}
	})
	return s.fault()
}

// Run implements sources.Source.
func (s *source) Run(ctx context.Context, store sources.Store) error {
	s.eachQueue(func(q *queue) {
		if store.DryRun() {
			s.overhear(ctx, store, q)
		} else {
			s.read(ctx, store, q)
		}
	})
	return nil
}

func (s *source) eachQueue(do func(*queue)) {
	var all sync.WaitGroup
	for _, q := range s.queues {
		all.Go(func() { do(q) })
	}
	all.Wait()
}

// fault joins the queues' faults, so that a working queue never hides a broken one.
func (s *source) fault() (err error) {
	for _, q := range s.queues {
		err = errors.Join(err, q.fault())
	}
	return err
}

func (s *source) report(store sources.Store) {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	store.Health(s.fault())
}
