package handler

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/when"
)

const (
	// minTrust is the least time for which a node's usage is not read again, if no pod has been moved.
	minTrust = 5 * time.Second
	// A round that has read so many nodes, and one in so many of all, reads the rest in one list.
	minSingleReads, singleReadsAmong = 32, 20
)

// usage reads what is requested on the nodes that the room check comes to. That is a few in most rounds,
// and spares us a cache of every pod in the cluster.
type usage struct {
	cluster *Cluster
	read    map[string]reading
	// spent is how long the last round that read anything took over it.
	spent   time.Duration
	movedAt atomic.Int64
}

type reading struct {
	used drain.Resources
	at   time.Time
}

func newUsage(c *Cluster) *usage { return &usage{cluster: c, read: map[string]reading{}} }

// outdate may be called from any goroutine.
func (u *usage) outdate() { u.movedAt.Store(time.Now().UnixNano()) }

func (u *usage) forget() { clear(u.read) }

// trust grows with the cost of reading, so that a large full cluster is read a tenth of the time at most.
func (u *usage) trust() time.Duration { return max(minTrust, 10*u.spent) }

func (u *usage) expiry() time.Time { return time.Now().Add(u.trust()) }

// reader serves one round. After a failure it asks no more, since each try could take a timeout.
func (u *usage) reader(ctx context.Context, all []*corev1.Node) func(string) (drain.Resources, bool) {
	trustedFrom := when.Latest(time.Now().Add(-u.trust()), time.Unix(0, u.movedAt.Load()))
	failed, reads, spent := false, 0, time.Duration(0)
	return func(node string) (drain.Resources, bool) {
		if !failed && !u.read[node].at.After(trustedFrom) {
			start, wanted := time.Now(), []string{node}
			if reads++; reads > max(minSingleReads, len(all)/singleReadsAmong) {
				wanted = namesOf(all)
			}
			failed = u.fetch(ctx, wanted) != nil
			spent += time.Since(start)
			u.spent = spent
		}
		return u.read[node].used, u.read[node].at.After(trustedFrom)
	}
}

func (u *usage) fetch(ctx context.Context, nodes []string) error {
	asked := time.Now()
	used, err := u.cluster.drainer.Usage(ctx, nodes...)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		u.read[node] = reading{used[node], asked}
	}
	return nil
}

func namesOf(nodes []*corev1.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

// roomiestFirst goes by the last reading, however old, and takes a node that was never read for half full.
func (u *usage) roomiestFirst(nodes []*corev1.Node) []*corev1.Node {
	type ranked struct {
		node *corev1.Node
		// tenths is how full the node's fullest resource is.
		tenths int64
	}
	all := make([]ranked, len(nodes))
	for i, node := range nodes {
		all[i].node = node
		for _, used := range u.read[node.Name].used {
			allocatable := node.Status.Allocatable[used.Name]
			all[i].tenths = max(all[i].tenths, used.Milli/max(allocatable.MilliValue()/10, 1))
		}
		if _, read := u.read[node.Name]; !read {
			all[i].tenths = 5
		}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.tenths, b.tenths), cmp.Compare(a.node.Name, b.node.Name))
	})
	sorted := make([]*corev1.Node, len(all))
	for i, r := range all {
		sorted[i] = r.node
	}
	return sorted
}
