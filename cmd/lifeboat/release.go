package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/mirror"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/sources/conditions"
)

type releaseCommand struct {
	cluster    *connection
	out        *printer
	all, force bool
	timeout    time.Duration

	printing sync.Mutex
}

func newRelease(cluster *connection) *cobra.Command {
	r := &releaseCommand{cluster: cluster}
	command := &cobra.Command{
		Use:   "release (NODE... | --all)",
		Short: "End the drains of some nodes, and give the nodes back",
		Long: "End the Interruptions that are active on some nodes, and wait until the controller has given the nodes back.\n" +
			"Scheduled Interruptions stay, and so does a cordon that is not Lifeboat's. It exits with 3 if Lifeboat still holds a node.",
		ValidArgsFunction: cluster.completeNodes,
		RunE:              func(command *cobra.Command, nodes []string) error { return r.run(command.Context(), nodes) },
	}
	r.out = newPrinter(command)
	flags := command.Flags()
	flags.BoolVar(&r.all, "all", false, "end every active Interruption and remove all of Lifeboat's marks and finalizers, even if the controller is gone")
	flags.BoolVar(&r.force, "force", false, "release a named node even though the cloud is about to take it")
	flags.DurationVar(&r.timeout, "timeout", 30*time.Second, "how long to wait for the controller")
	return command
}

func (r *releaseCommand) run(ctx context.Context, names []string) error {
	if r.all == (len(names) > 0) {
		return badUsage("give some nodes, or --all")
	}
	client, err := r.cluster.client()
	if err != nil {
		return err
	}
	if err := checkNodes(ctx, client, names); err != nil {
		return err
	}
	if err := r.endInterruptions(ctx, client, sets.New(names...)); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	feed := mirror.From[*corev1.Node](client.CoreV1().Nodes(), mirror.Health("nodes"))
	if len(names) == 1 {
		feed.Fields = "metadata.name=" + names[0]
	}
	nodes := mirror.New(feed, drain.SlimNode)
	if err := mirror.Load(ctx, nodes); err != nil {
		return err
	}
	if r.all {
		return r.clearAll(ctx, client, nodes.All())
	}
	return r.await(ctx, sets.New(names...), func(name string) *corev1.Node { return nodes.Get("", name) })
}

func (r *releaseCommand) endInterruptions(ctx context.Context, client *kube.Client, names sets.Set[string]) error {
	stored, err := listInterruptions(ctx, client)
	if err != nil && !errors.Is(err, errNoCRD) {
		return err
	}
	active := slices.DeleteFunc(stored, func(i api.Interruption) bool {
		asks := !i.Status.Phase.Finished() && i.Spec.End == "" && i.Spec.Mode != api.Notify && !i.Spec.NotBefore.After(time.Now())
		return !asks || i.Spec.Node.Name == "" || !r.all && !names.Has(i.Spec.Node.Name)
	})
	for _, i := range active {
		if doomed := i.Spec.Event.FromCloud && i.Spec.Mode == api.Forced && i.Spec.Deadline.After(time.Now()); doomed && !r.force && !r.all {
			return answerNo("the cloud takes %s in %s (%s): add --force to release it anyway", i.Spec.Node.Name, timeLeft(i.Spec.Deadline.Time), i.Spec.Event.Kind)
		}
	}
	return each(active, func(i api.Interruption) error {
		end := api.Cancel
		if i.Status.WaitingFor == api.ForEnd {
			end = api.Complete
		}
		_, err := client.Interruptions.Patch(ctx, i.Name, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"end":%q}}`, end), metav1.PatchOptions{})
		return err
	})
}

// await waits for the controller to let go of some nodes.
func (r *releaseCommand) await(ctx context.Context, held sets.Set[string], current func(string) *corev1.Node) error {
	err := wait.PollUntilContextTimeout(ctx, refreshEvery, r.timeout, true, func(context.Context) (bool, error) {
		for _, name := range sets.List(held) {
			if node := current(name); node == nil {
				held.Delete(name)
			} else if drain.MarksOf(node).Stage == drain.Unmarked {
				held.Delete(name)
				r.tell(node)
			}
		}
		return held.Len() == 0, nil
	})
	if err != nil {
		return answerNo("still held: %s. A node signal may still match (see lifeboat status --all), or the controller may not be running (see lifeboat release --all)", text.Few(sets.List(held)))
	}
	return nil
}

// clearAll does the controller's part itself.
func (r *releaseCommand) clearAll(ctx context.Context, client *kube.Client, nodes []*corev1.Node) error {
	drainer := drain.New(client, "")
	err := each(nodes, func(node *corev1.Node) error {
		if drain.MarksOf(node).Stage != drain.Unmarked {
			cleared, err := drainer.Clear(ctx, node.Name)
			if err != nil {
				return fmt.Errorf("releasing %s: %w", node.Name, err)
			}
			r.tell(cleared)
		}
		return conditions.Unmark(ctx, client, node)
	})
	if err == nil && !r.out.wantsJSON() {
		r.out.line("No node has a mark or a finalizer of Lifeboat's.")
	}
	return err
}

func (r *releaseCommand) tell(node *corev1.Node) {
	result := struct {
		Node     string `json:"node"`
		Cordoned bool   `json:"cordoned"`
	}{node.Name, node.Spec.Unschedulable}
	r.printing.Lock()
	defer r.printing.Unlock()
	show(r.out, result, func() {
		if result.Cordoned {
			r.out.line(node.Name, r.out.paint(yellow, "is released, and stays cordoned:"), "the cordon is not Lifeboat's to undo")
		} else {
			r.out.line(node.Name, r.out.paint(green, "is in service"))
		}
	})
}
