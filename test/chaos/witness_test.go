package chaos

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

// witness follows the API server and NATS over paths that never fail. It misses no version of a node.
type witness struct {
	run *run

	mu sync.Mutex
	// nodes has each record under its node's name and its instance's.
	nodes map[string]*nodeRecord
	// placed holds the nodes that take a place under maxUnavailable for a voluntary drain.
	placed map[string]bool
	peak   int
	// broken says why the record is not whole.
	broken error
}

func watch(r *run) *witness {
	w := &witness{run: r, nodes: map[string]*nodeRecord{}, placed: map[string]bool{}}
	for _, s := range r.stories {
		record := &nodeRecord{name: s.node.Name, plot: s.plot, interruptions: map[string]*api.Interruption{}, heard: map[api.Phase]time.Time{}}
		w.nodes[s.node.Name], w.nodes[s.node.Instance] = record, record
	}
	var nodes corev1.NodeList
	r.Must(r.Client.List(r.Ctx, &nodes))
	for i := range nodes.Items {
		w.nodes[nodes.Items[i].Name].latest = &nodes.Items[i]
	}
	w.follow(&nodes)
	var interruptions api.InterruptionList
	r.Must(r.Client.List(r.Ctx, &interruptions))
	w.follow(&interruptions)
	_, err := r.NATS.Conn.Subscribe("lifeboat.status.>", w.hear)
	r.Must(err)
	return w
}

// follow sees every change since a list.
func (w *witness) follow(list client.ObjectList) {
	watcher, err := watchtools.NewRetryWatcherWithContext(w.run.Ctx, list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			return w.run.Client.Watch(ctx, list, &client.ListOptions{Raw: &options})
		},
	})
	w.run.Must(err)
	go func() {
		for event := range watcher.ResultChan() {
			w.see(event)
		}
	}()
}

func (w *witness) see(event apiwatch.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch object := event.Object.(type) {
	case *corev1.Node:
		w.seeNode(object, event.Type == apiwatch.Deleted)
	case *api.Interruption:
		record := w.nodes[cmp.Or(object.Spec.Node.Name, object.Spec.Node.Instance)]
		if record == nil || event.Type == apiwatch.Deleted {
			w.broken = fmt.Errorf("the Interruption %s is deleted, or for no story's node", object.Name)
			return
		}
		record.interruptions[object.Name] = object
	default:
		w.broken = fmt.Errorf("a watch broke: %v", object)
	}
}

func (w *witness) seeNode(node *corev1.Node, gone bool) {
	n := w.nodes[node.Name]
	switch was := n.latest != nil && n.latest.Spec.Unschedulable; {
	case node.Spec.Unschedulable && !was:
		n.cordons = append(n.cordons, time.Now())
	case !node.Spec.Unschedulable && was:
		n.uncordons++
	}
	if n.latest = node; gone {
		n.latest = nil
	}
	delete(w.placed, node.Name)
	if n.want.voluntary && !n.set.cordoned && node.Spec.Unschedulable && !metav1.HasAnnotation(node.ObjectMeta, keepCordonedKey) {
		w.placed[node.Name] = true
	}
	w.peak = max(w.peak, len(w.placed))
}

func (w *witness) hear(message *nats.Msg) {
	var status rig.Status
	err := json.Unmarshal(message.Data, &status)
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := w.nodes[status.Node]; err != nil || n == nil {
		w.broken = fmt.Errorf("a status for no story's node: %s", message.Data)
	} else if n.heard[status.Phase].IsZero() {
		n.heard[status.Phase] = time.Now()
	}
}

func (w *witness) check(node string, holds func(*nodeRecord) bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return holds(w.nodes[node])
}

func (w *witness) describe(node string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := w.nodes[node]
	lines := []string{fmt.Sprint("marks ", n.marks(), ", heard ", slices.Sorted(maps.Keys(n.heard)))}
	for _, i := range n.interruptions {
		lines = append(lines, fmt.Sprintf("%s is %s: %s", i.Name, i.Status.Phase, i.Status.Message))
	}
	return strings.Join(lines, "; ")
}

// streamIsRead reports whether Lifeboat's consumer has acknowledged every event.
func (w *witness) streamIsRead() bool {
	stream, err := w.run.NATS.JetStream.Stream(w.run.Ctx, "LIFEBOAT")
	w.run.Must(err)
	read := false
	for consumer := range stream.ListConsumers(w.run.Ctx).Info() {
		read = consumer.NumPending == 0 && consumer.NumAckPending == 0
	}
	return read
}

// evidence adds what the kubelets and the AWS stand-in saw.
func (w *witness) evidence() evidence {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.run.Must(w.broken)
	e := evidence{peak: w.peak, places: w.run.places}
	for _, s := range w.run.stories {
		n := *w.nodes[s.node.Name]
		n.interruptions, n.heard = maps.Clone(n.interruptions), maps.Clone(n.heard)
		n.limits, n.stops, n.completions = s.limits, s.node.Stops(), w.run.AWS.Completions(s.node.Instance)
		e.nodes = append(e.nodes, n)
	}
	return e
}
