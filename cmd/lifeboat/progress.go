package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/mirror"
	"github.com/lifeboat/lifeboat/internal/text"
)

// progress is an Interruption as the commands show it. It leaves out a hook's token.
type progress struct {
	Interruption string    `json:"interruption,omitempty"`
	Node         string    `json:"node"`
	Phase        api.Phase `json:"phase"`
	Mode         api.Mode  `json:"mode,omitempty"`
	Source       string    `json:"source,omitempty"`
	Kind         string    `json:"kind,omitempty"`
	ID           string    `json:"id,omitempty"`
	Reason       string    `json:"reason,omitempty"`
	Deadline     time.Time `json:"deadline,omitzero"`
	PodsEvicted  int32     `json:"podsEvicted"`
	PodsDeleted  int32     `json:"podsDeleted"`
	PodsLeft     int32     `json:"podsLeft"`
	WaitingFor   api.Cause `json:"waitingFor,omitempty"`
	Message      string    `json:"message"`
}

func progressOf(i *api.Interruption) *progress {
	spec, status := i.Spec, i.Status
	p := &progress{
		Interruption: i.Name, Node: cmp.Or(spec.Node.Name, spec.Node.Instance), Phase: cmp.Or(status.Phase, api.Waiting), Mode: spec.Mode,
		Source: spec.Event.Source, Kind: spec.Event.Kind, ID: spec.Event.ID, Reason: spec.Reason, Deadline: spec.Deadline.UTC(),
		PodsEvicted: status.PodsEvicted, PodsDeleted: status.PodsDeleted, PodsLeft: status.PodsLeft,
		WaitingFor: status.WaitingFor, Message: cmp.Or(status.Message, "Waiting for the controller to take it up"),
	}
	if !status.ForcedAt.IsZero() {
		p.Mode = api.Forced
	}
	if ended := map[api.End]api.Phase{api.Complete: api.Completed, api.Cancel: api.Cancelled}[spec.End]; ended != "" && !p.Phase.Finished() {
		p.end(ended, string(ended)+" on request") // no controller may be left to say so
	}
	return p
}

func (p *progress) end(phase api.Phase, message string) {
	p.Phase, p.WaitingFor, p.Message = phase, "", message
}

// key tells the lines of a view apart. A node that is held with no Interruption has one too.
func (p progress) key() string { return cmp.Or(p.Interruption, "node/"+p.Node) }

const maxCause = 40

var progressHeader = []string{"NODE", "PHASE", "MODE", "CAUSE", "TIME LEFT", "EVICTED", "DELETED", "LEFT", "MESSAGE"}

func (p progress) row() row {
	c := map[api.Phase]colour{api.Waiting: yellow, api.Draining: blue, api.Drained: green}[p.Phase]
	if p.WaitingFor.Blocked() {
		c = red
	}
	if p.Phase.Finished() {
		p.Deadline = time.Time{}
	}
	cause := strings.Trim(p.Kind+": "+p.Reason, ": ")
	return row{cmp.Or(c, plain), []string{
		p.Node, string(p.Phase), cmp.Or(string(p.Mode), "-"), text.Plain(cmp.Or(cause, "-"), maxCause), timeLeft(p.Deadline),
		fmt.Sprint(p.PodsEvicted), fmt.Sprint(p.PodsDeleted), fmt.Sprint(p.PodsLeft), p.Message,
	}}
}

func byNode(a, b progress) int {
	return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Interruption, b.Interruption))
}

// overview is all Interruptions at one moment.
type overview struct {
	standing
	Interruptions []progress `json:"interruptions"`
}

const (
	// refreshEvery is how often a live view is drawn. It reads a watch's copy, not the API server.
	refreshEvery = 100 * time.Millisecond
	// askEvery is how often it asks for the installation's standing.
	askEvery = 3 * time.Second
)

// follow shows the overview to look, again and again, until that says it is done or ctx ends.
func (c *connection) follow(ctx context.Context, client *kube.Client, look func(overview) (done bool)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	seen := mirror.New(mirror.From[*api.Interruption](client.Interruptions, mirror.Health(api.Resource)), progressOf)
	if err := mirror.Load(ctx, seen); err != nil {
		return err
	}
	var view overview
	asking := rate.Sometimes{Interval: askEvery}
	return wait.PollUntilContextCancel(ctx, refreshEvery, true, func(context.Context) (bool, error) {
		if err := seen.Fault(); err != nil {
			view.Warning = "this may be out of date: " + err.Error()
		} else {
			asking.Do(func() { view.standing = c.standing(ctx, client) })
		}
		view.Interruptions = mapped(seen.All(), func(p *progress) progress { return *p })
		slices.SortFunc(view.Interruptions, byNode)
		return look(view), nil
	})
}

// journal prints a line for each Interruption that has changed since it was last shown.
type journal struct {
	*printer
	shown  map[string]progress
	warned string
}

// note leaves out those that had finished before it began, unless it is to show them all.
func (j *journal) note(view overview, all bool) {
	if warning := view.caution(); warning != j.warned {
		if j.warned = warning; warning != "" {
			warn(warning)
		}
	}
	first, gone := j.shown == nil, j.shown
	j.shown = make(map[string]progress, len(gone))
	for _, p := range view.Interruptions {
		if gone[p.key()] != p && (all || !first || !p.Phase.Finished()) {
			j.print(p)
		}
		j.shown[p.key()] = p
		delete(gone, p.key())
	}
	for _, p := range slices.SortedFunc(maps.Values(gone), byNode) {
		switch {
		case p.Phase.Finished():
			continue
		case p.Interruption == "":
			p.end(api.Completed, "No longer held without an Interruption")
		default:
			p.end(api.Cancelled, "The Interruption was deleted")
		}
		j.print(p)
	}
}

func (j *journal) print(p progress) {
	show(j.printer, p, func() {
		cells := j.cells(p.row())
		j.line(time.Now().Format(time.TimeOnly), cells[0], cells[1], "("+cells[2]+"):", cells[len(cells)-1])
	})
}
