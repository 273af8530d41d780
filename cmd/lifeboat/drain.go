package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/text"
)

// againstTheController retries a write to an Interruption whose status changes all the while.
var againstTheController = wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Jitter: 1}

type drainCommand struct {
	termFlags
	cluster *connection
	out     *printer
	until   *choice
	reason  string
	wait    bool
	timeout time.Duration
}

func newDrain(cluster *connection) *cobra.Command {
	d := &drainCommand{cluster: cluster, until: newChoice(string(api.UntilManual), string(api.UntilReboot))}
	command := &cobra.Command{
		Use:   "drain NODE...",
		Short: "Ask for a drain, and follow it",
		Long: "Ask the controller to drain some nodes, and follow it until they are drained. It goes on if you stop following.\n" +
			"Asking again replaces its terms. It exits with 3 if a drain ends or times out before its node is drained.",
		Example: "  lifeboat drain worker-7 --reason 'new disk'\n  lifeboat drain worker-7 worker-8 --until reboot\n  lifeboat drain worker-7 --forced --deadline 5m",
		Args:    cobra.MinimumNArgs(1), ValidArgsFunction: cluster.completeNodes,
		RunE: func(command *cobra.Command, nodes []string) error { return d.run(command.Context(), nodeNames(nodes)) },
	}
	d.out = newPrinter(command)
	flags := command.Flags()
	d.addFlags(flags)
	d.until.addTo(command, "until", "", "what gives the node back: lifeboat release, or its reboot")
	flags.StringVar(&d.reason, "reason", "", "why, for the status and the pods' Events")
	flags.BoolVar(&d.wait, "wait", true, "follow the drain")
	flags.DurationVar(&d.timeout, "timeout", 0, "how long to follow it; 0 is for as long as it takes")
	return command
}

func (d *drainCommand) run(ctx context.Context, nodes []string) error {
	client, err := d.cluster.client()
	if err != nil {
		return err
	}
	if err := checkNodes(ctx, client, nodes); err != nil {
		return err
	}
	if err := each(nodes, func(node string) error { return d.ask(ctx, client, node) }); err != nil {
		return err
	}
	return d.follow(ctx, client, sets.New(mapped(nodes, drainName)...))
}

// drainName is the same for each drain of a node, so that asking again changes the terms of the first.
func drainName(node string) string {
	if name := "drain-" + node; len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	return fmt.Sprintf("drain-%x", sha256.Sum256([]byte(node)))
}

func (d *drainCommand) ask(ctx context.Context, client *kube.Client, node string) error {
	wanted := &api.Interruption{ObjectMeta: metav1.ObjectMeta{Name: drainName(node)}, Spec: api.Spec{Node: api.Node{Name: node}, Terms: d.terms()}}
	wanted.Spec.Until, wanted.Spec.Reason = api.Until(d.until.value), text.Plain(d.reason, api.MaxText)
	return retry.RetryOnConflict(againstTheController, func() error {
		switch stored, err := client.Interruptions.Get(ctx, wanted.Name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return err
		case stored.Spec.End == "" && !stored.Status.Phase.Finished() && !stored.Status.PutOff:
			stored.Spec.Terms = wanted.Spec.Terms
			_, err = client.Interruptions.Update(ctx, stored, metav1.UpdateOptions{})
			return err
		default:
			if err := client.Interruptions.Delete(ctx, stored.Name, *metav1.NewPreconditionDeleteOptions(string(stored.UID))); err != nil {
				return err
			}
		}
		_, err := client.Interruptions.Create(ctx, wanted, metav1.CreateOptions{})
		if apierrors.IsNotFound(err) {
			return errNoCRD
		}
		return err
	})
}

func (d *drainCommand) follow(ctx context.Context, client *kube.Client, names sets.Set[string]) error {
	if d.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.timeout)
		defer cancel()
	}
	lines, drained := journal{printer: d.out}, sets.New[string]()
	err := d.cluster.follow(ctx, client, func(view overview) bool {
		ours := slices.DeleteFunc(view.Interruptions, func(p progress) bool { return !names.Has(p.Interruption) })
		lines.note(overview{view.standing, ours}, true)
		for _, p := range ours {
			if p.Phase == api.Drained {
				drained.Insert(p.Interruption)
			}
		}
		return !d.wait || !slices.ContainsFunc(ours, func(p progress) bool { return !drained.Has(p.Interruption) && !p.Phase.Finished() })
	})
	switch {
	case ctx.Err() != nil:
		return answerNo("stopped following, and the drain goes on: see lifeboat status, or end it with lifeboat release")
	case err == nil && d.wait && drained.Len() < names.Len():
		return answerNo("ended before its node was drained: %s", text.Few(sets.List(names.Difference(drained))))
	}
	return err
}
