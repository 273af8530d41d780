package main

import (
	"bytes"
	"context"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/kube"
)

type statusCommand struct {
	cluster    *connection
	out        *printer
	watch, all bool
}

func newStatus(cluster *connection) *cobra.Command {
	s := &statusCommand{cluster: cluster}
	command := &cobra.Command{
		Use:   "status",
		Short: "Show each interrupted node, and what it waits for",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return s.run(command.Context()) },
	}
	s.out = newPrinter(command)
	command.Flags().BoolVarP(&s.watch, "watch", "w", false, "keep showing changes")
	command.Flags().BoolVarP(&s.all, "all", "A", false, "show finished Interruptions too")
	return command
}

func (s *statusCommand) run(ctx context.Context) error {
	client, err := s.cluster.client()
	if err != nil {
		return err
	}
	if s.watch {
		return s.keepShowing(ctx, client)
	}
	stored, err := listInterruptions(ctx, client)
	if err != nil {
		return err
	}
	all := mapped(stored, func(i api.Interruption) progress { return *progressOf(&i) })
	view := overview{s.cluster.standing(ctx, client), s.wanted(append(all, heldWithoutCause(ctx, client, all)...))}
	slices.SortFunc(view.Interruptions, byNode)
	show(s.out, view, func() { view.print(s.out) })
	return nil
}

func (s *statusCommand) wanted(all []progress) []progress {
	return slices.DeleteFunc(all, func(p progress) bool { return p.Phase.Finished() && !s.all })
}

// heldWithoutCause finds the nodes that we hold with no Interruption to show for it, if nodes can be read.
func heldWithoutCause(ctx context.Context, client *kube.Client, all []progress) (held []progress) {
	cordoned, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})
	if err != nil {
		return nil
	}
	explained := map[string]bool{}
	for _, p := range all {
		explained[p.Node] = explained[p.Node] || !p.Phase.Finished()
	}
	for _, node := range cordoned.Items {
		if drain.MarksOf(&node).Stage.Held() && !explained[node.Name] {
			held = append(held, progress{Node: node.Name, Phase: api.Waiting, Message: "Still cordoned: a node signal holds it, or the controller is not running"})
		}
	}
	return held
}

func (o overview) print(out *printer) {
	if warning := o.caution(); warning != "" {
		out.line(out.paint(yellow, "Warning: "+warning))
	}
	if len(o.Interruptions) == 0 {
		out.line("No node is interrupted.")
		return
	}
	out.table(progressHeader, mapped(o.Interruptions, progress.row))
}

// keepShowing redraws the table on a terminal, and elsewhere prints a line for each change.
func (s *statusCommand) keepShowing(ctx context.Context, client *kube.Client) error {
	lines, drawn := journal{printer: s.out}, ""
	asking, held := rate.Sometimes{Interval: askEvery}, []progress(nil)
	err := s.cluster.follow(ctx, client, func(view overview) bool {
		asking.Do(func() { held = heldWithoutCause(ctx, client, view.Interruptions) })
		view.Interruptions = slices.SortedFunc(slices.Values(append(view.Interruptions, held...)), byNode)
		if !s.out.terminal || s.out.wantsJSON() {
			lines.note(view, s.all)
			return false
		}
		var screen bytes.Buffer
		overview{view.standing, s.wanted(view.Interruptions)}.print(&printer{&screen, s.out.format, true})
		if screen.String() != drawn {
			drawn = screen.String()
			s.out.line("\x1b[H\x1b[J" + drawn)
		}
		return false
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Ctrl-C is how a watch ends
	}
	return err
}
