package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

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
		Example: "  lifeboat release worker-7\n  lifeboat release --all",
		Args:    nodesOrAll(&r.all, math.MaxInt, "give some nodes, or --all"), ValidArgsFunction: cluster.completeNodes,
		RunE: func(command *cobra.Command, nodes []string) error { return r.run(command.Context(), nodeNames(nodes)) },
	}
	r.out = newPrinter(command)
	flags := command.Flags()
	flags.BoolVar(&r.all, "all", false, "end every active Interruption and remove all of Lifeboat's marks and finalizers, even if the controller is gone")
	flags.BoolVar(&r.force, "force", false, "release a named node even though the cloud is about to take it")
	flags.DurationVar(&r.timeout, "timeout", 30*time.Second, "how long to wait for the controller")
	return command
}

func (r *releaseCommand) run(ctx context.Context, names []string) error {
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
	held := r.await(ctx, sets.New(names...), func(name string) *corev1.Node { return nodes.Get("", name) })
	if held.Len() == 0 {
		return nil
	}
	if why := r.cluster.standing(ctx, client).Warning; why != "" {
		return answerNo("still held: %s, since %s. lifeboat release --all works without one", text.Few(sets.List(held)), why)
	}
	return answerNo("still held: %s. A node signal may still match: see lifeboat status --all", text.Few(sets.List(held)))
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
	return each(active, func(i api.Interruption) error { return end(ctx, client, i.Name) })
}

// end completes an Interruption that has done its work, and cancels any other. It updates rather than
// patches, so that the controller's own rights are enough.
func end(ctx context.Context, client *kube.Client, name string) error {
	return retry.RetryOnConflict(againstTheController, func() error {
		i, err := client.Interruptions.Get(ctx, name, metav1.GetOptions{})
		if err != nil || i.Spec.End != "" {
			return err
		}
		if i.Spec.End = api.Cancel; i.Status.WaitingFor == api.ForEnd {
			i.Spec.End = api.Complete
		}
		_, err = client.Interruptions.Update(ctx, i, metav1.UpdateOptions{})
		return err
	})
}

// await waits for the controller to let go of some nodes, and returns those that it still holds.
func (r *releaseCommand) await(ctx context.Context, held sets.Set[string], current func(string) *corev1.Node) sets.Set[string] {
	_ = wait.PollUntilContextTimeout(ctx, refreshEvery, r.timeout, true, func(context.Context) (bool, error) {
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
	return held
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
