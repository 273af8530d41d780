package conditions

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/sources"
)

// fleet is a Store in memory. Its source has no client, so a request to the API server would panic.
type fleet struct {
	sources.Store

	dryRun  bool
	changed func(string)

	mu       sync.Mutex
	nodes    map[string]*corev1.Node
	lookups  int
	refusal  error
	health   error
	recorded []string
	warnings []string
}

func runFleet(t *testing.T, config string, size, sick int, dryRun bool) *fleet {
	t.Helper()
	f := &fleet{nodes: map[string]*corev1.Node{}, dryRun: dryRun, changed: func(string) {}}
	for i := range size {
		f.set(i, i < sick)
	}
	c := load(t, config)
	go func() { assert.NoError(t, (&source{config: *c, rules: c.allRules()}).Run(t.Context(), f)) }()
	synctest.Wait()
	return f
}

func (f *fleet) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fleet) set(i int, sick bool) {
	node := newNode(strconv.Itoa(i))
	if sick {
		node.Labels["sick"] = ""
	}
	f.locked(func() { f.nodes[node.Name] = node })
	f.changed(node.Name)
}

func (f *fleet) Node(name string) (node *corev1.Node) {
	f.locked(func() { node, f.lookups = f.nodes[name], f.lookups+1 })
	return node
}

func (f *fleet) Nodes() (all []*corev1.Node) {
	f.locked(func() { all, f.lookups = slices.Collect(maps.Values(f.nodes)), f.lookups+len(f.nodes) })
	return all
}

func (f *fleet) WatchNodes(_ context.Context, changed func(string)) {
	f.changed = changed
	for _, node := range f.Nodes() {
		changed(node.Name)
	}
}

func (f *fleet) Record(_ context.Context, n sources.Notice) (_ sources.Outcome, err error) {
	f.locked(func() {
		if err = f.refusal; err == nil {
			f.recorded = append(f.recorded, n.Target.Nodes...)
		}
	})
	return sources.Outcome{}, err
}

func (f *fleet) Warn(_ *corev1.Node, _, message string) {
	f.locked(func() { f.warnings = append(f.warnings, message) })
}

func (f *fleet) Health(err error)                { f.locked(func() { f.health = err }) }
func (f *fleet) DryRun() bool                    { return f.dryRun }
func (*fleet) InScope(*corev1.Node) bool         { return true }
func (*fleet) OfNode(string) []*api.Interruption { return nil }

func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAFalseAlarmOnEveryNodeDrainsNoneAndCostsAFewLookupsEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 5000
		f := runFleet(t, "rules: [{label: sick, for: 1m}]", size, 0, true)
		for i := range size {
			f.set(i, true)
		}
		elapse(time.Hour)
		for i := 1; i < size; i++ {
			f.set(i, false)
			elapse(time.Millisecond)
		}
		f.locked(func() { assert.Empty(t, f.recorded) })
		f.locked(func() {
			assert.Equal(t, []string{"1001 of 5000 nodes show a signal, which is more than conditions.maxUnhealthy (20%): no signal starts a new drain"}, f.warnings)
		})

		elapse(time.Minute)
		f.locked(func() { assert.Equal(t, []string{"0"}, f.recorded) })
		f.locked(func() { assert.Less(t, f.lookups, 20*size) })
	})
}

func TestANewLeaderCountsEveryNodeBeforeItActs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runFleet(t, "rules: [{label: sick}]", 100, 21, true)
		f.locked(func() { assert.Empty(t, f.recorded) })
		f.set(0, false)
		synctest.Wait()
		f.locked(func() { assert.Len(t, f.recorded, 20) })
	})
}

func TestAnEpisodeThatCannotBeStoredIsTriedAgainWithinTwoSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runFleet(t, "rules: [{label: sick}]", 10, 0, true)
		outage := errors.New("outage")
		f.refusal = outage
		f.set(3, true)
		elapse(time.Hour)
		f.locked(func() {
			assert.ErrorIs(t, f.health, outage)
			f.refusal = nil
		})
		elapse(2 * time.Second)
		f.locked(func() { assert.Equal(t, []string{"3"}, f.recorded) })
		f.locked(func() { assert.NoError(t, f.health) })
	})
}

func TestWithNoRulesNothingIsAskedOfTheAPIServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { assert.Empty(t, runFleet(t, "", 100, 1, false).recorded) })
}

func TestADryRunAddsNoFinalizer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { assert.Empty(t, runFleet(t, "onNodeDeletion: true", 100, 0, true).recorded) })
}
