package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/mirror"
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
	return p
}

var progressHeader = []string{"NODE", "PHASE", "MODE", "KIND", "TIME LEFT", "EVICTED", "DELETED", "LEFT", "MESSAGE"}

func (p progress) row() row {
	c := map[api.Phase]colour{api.Waiting: yellow, api.Draining: blue, api.Drained: green}[p.Phase]
	if p.WaitingFor.Blocked() {
		c = red
	}
	return row{cmp.Or(c, plain), []string{
		p.Node, string(p.Phase), cmp.Or(string(p.Mode), "-"), cmp.Or(p.Kind, "-"), timeLeft(p.Deadline),
		fmt.Sprint(p.PodsEvicted), fmt.Sprint(p.PodsDeleted), fmt.Sprint(p.PodsLeft), p.Message,
	}}
}

func byNode(a, b progress) int {
	return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Interruption, b.Interruption))
}

// refreshEvery is how often a live view is drawn. It reads a watch's copy, not the API server.
const refreshEvery = 100 * time.Millisecond

// follow shows all Interruptions to look, again and again, until that says it is done or ctx ends.
func follow(ctx context.Context, client *kube.Client, look func([]progress) (done bool)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	seen := mirror.New(mirror.From[*api.Interruption](client.Interruptions, mirror.Health(api.Resource)), progressOf)
	if err := mirror.Load(ctx, seen); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, refreshEvery, true, func(context.Context) (bool, error) {
		all := mapped(seen.All(), func(p *progress) progress { return *p })
		slices.SortFunc(all, byNode)
		return look(all), nil
	})
}

// journal prints a line for each Interruption that has changed since it was last shown.
type journal struct {
	*printer
	shown map[string]progress
}

func newJournal(out *printer) *journal { return &journal{out, map[string]progress{}} }

func (j *journal) note(p progress) {
	if j.shown[p.Interruption] == p {
		return
	}
	j.shown[p.Interruption] = p
	show(j.printer, p, func() {
		cells := j.cells(p.row())
		j.line(time.Now().Format(time.TimeOnly), cells[0], cells[1]+":", cells[len(cells)-1])
	})
}
