package rig

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"

	etcd "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// pool holds the control planes that no test is using. It grows to the number of tests that run at once.
var pool planePool

type planePool struct {
	mu   sync.Mutex
	idle []*plane
}

// borrow returns a control plane that holds the chart's objects and nothing else.
func (pp *planePool) borrow(ctx context.Context) (*plane, error) {
	if p := pp.take(); p != nil {
		return p, nil
	}
	p, err := startPlane(ctx)
	if err != nil {
		return nil, err
	}
	if err = p.applyChart(ctx); err == nil {
		p.baseline, err = p.snapshot(ctx)
	}
	if err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

func (pp *planePool) take() *plane {
	pp.mu.Lock()
	defer pp.mu.Unlock()
	if len(pp.idle) == 0 {
		return nil
	}
	p := pp.idle[0]
	pp.idle = pp.idle[1:]
	return p
}

// giveBack keeps a control plane for the next test, unless it cannot be put back as it was.
func (pp *planePool) giveBack(p *plane) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if p.server.Exited() || p.restore(ctx) != nil {
		p.stop()
		return
	}
	pp.mu.Lock()
	defer pp.mu.Unlock()
	pp.idle = append(pp.idle, p)
}

func (pp *planePool) close() {
	var stopping sync.WaitGroup
	for p := pp.take(); p != nil; p = pp.take() {
		stopping.Go(p.stop)
	}
	stopping.Wait()
}

// snapshot is etcd's keys and values.
type snapshot map[string]string

func (p *plane) snapshot(ctx context.Context) (snapshot, error) {
	stored, err := p.store.Get(ctx, "/registry/", etcd.WithPrefix())
	if err != nil {
		return nil, err
	}
	s := snapshot{}
	for _, entry := range stored.Kvs {
		// The API server keeps renewing a lease of its own.
		if key := string(entry.Key); !strings.HasPrefix(key, "/registry/leases/kube-system/apiserver-") {
			s[key] = string(entry.Value)
		}
	}
	return s, nil
}

// restore writes the baseline straight into etcd, which takes milliseconds and waits for no finalizer or grace
// period. It looks again afterwards, since a request of a killed process can land late.
func (p *plane) restore(ctx context.Context) error {
	for {
		if err := p.catchUp(ctx); err != nil {
			return err
		}
		now, err := p.snapshot(ctx)
		if err != nil || maps.Equal(now, p.baseline) {
			return err
		}
		for _, op := range p.baseline.from(now) {
			if strings.HasPrefix(string(op.KeyBytes()), "/registry/apiextensions.k8s.io/") {
				return errors.New("the API server takes its own time to follow a change of CRDs")
			}
			if _, err := p.store.Do(ctx, op); err != nil {
				return err
			}
		}
	}
}

// from lists the writes that turn another snapshot into this one.
func (s snapshot) from(other snapshot) []etcd.Op {
	var ops []etcd.Op
	for key := range other {
		if _, wanted := s[key]; !wanted {
			ops = append(ops, etcd.OpDelete(key))
		}
	}
	for key, value := range s {
		if other[key] != value {
			ops = append(ops, etcd.OpPut(key, value))
		}
	}
	return ops
}

// catchUp waits until the API server's cache of pods is as new as etcd, as any consistent list does.
func (p *plane) catchUp(ctx context.Context) error {
	_, err := p.kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: "rig.test/none"})
	return err
}
