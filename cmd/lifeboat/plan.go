package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/handler"
	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/internal/text"
)

const (
	spotNotice  = 2 * time.Minute
	planTimeout = 2 * time.Minute
)

type planCommand struct {
	termFlags
	cluster *connection
	out     *printer
	all     bool
}

func newPlan(cluster *connection) *cobra.Command {
	p := &planCommand{cluster: cluster}
	command := &cobra.Command{
		Use:   "plan (NODE | --all)",
		Short: "Show what a drain would do to each pod, and what would block it",
		Long: "Show what a drain would do to each pod and when, and what would block it, under the running installation's policy.\n" +
			"It changes nothing. It exits with 3 if the drain could not start now, or if --all finds anything.",
		Example: "  lifeboat plan worker-7\n  lifeboat plan worker-7 --forced --deadline 2m\n  lifeboat plan --all",
		Args:    nodesOrAll(&p.all, 1, "give one node, or --all"), ValidArgsFunction: cluster.completeNodes,
		RunE: func(command *cobra.Command, nodes []string) error { return p.run(command.Context(), nodeNames(nodes)) },
	}
	p.out = newPrinter(command)
	p.addFlags(command.Flags())
	command.Flags().BoolVar(&p.all, "all", false, "list what would hurt if any node were lost now, with a Spot notice's two minutes or --deadline")
	return command
}

func (p *planCommand) run(ctx context.Context, nodes []string) error {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	view, err := p.view(ctx)
	if err != nil {
		return err
	}
	if p.all {
		return p.listRisks(ctx, view)
	}
	plan, err := view.Plan(ctx, &api.Interruption{
		ObjectMeta: metav1.ObjectMeta{Name: "(plan)", CreationTimestamp: metav1.Now()},
		Spec:       api.Spec{Node: api.Node{Name: nodes[0]}, Terms: p.terms()},
	})
	if err != nil {
		return err
	}
	if show(p.out, plan, func() { p.print(plan) }); len(plan.Blockers) > 0 {
		return answerNo("the drain could not start now")
	}
	return nil
}

// view sees the cluster as the running installation does.
func (p *planCommand) view(ctx context.Context) (*handler.Cluster, error) {
	client, err := p.cluster.client()
	if err != nil {
		return nil, err
	}
	found, err := p.cluster.findInstallation(ctx, client)
	if err != nil {
		return nil, err
	}
	running := newSettings()
	if err := setting.Load([]byte(found.Config), running.sections()...); err != nil {
		return nil, fmt.Errorf("reading the running config, which may be of another version: %w", err)
	}
	view := handler.NewCluster(client, found.namespace, &running.Policy)
	return view, view.Load(ctx)
}

func (p *planCommand) print(plan handler.Plan) {
	heading := fmt.Sprintf("A %s drain of %s", plan.Mode, plan.Node)
	if !plan.Deadline.IsZero() {
		heading += ", with " + timeLeft(plan.Deadline) + " until its deadline,"
	}
	switch {
	case len(plan.Blockers) == 0:
		p.out.line(heading, p.out.paint(green, "would start now."))
	case plan.Start.IsZero():
		p.out.line(heading, p.out.paint(red, "could not start now:"))
	default:
		p.out.line(heading, p.out.paint(yellow, "would start in "+timeLeft(plan.Start)+":"))
	}
	for _, blocker := range plan.Blockers {
		p.out.line("  -", p.out.paint(plain, blocker.Message))
	}
	if plan.Mode != api.Forced && !plan.Escalation.IsZero() {
		p.out.line("It would turn forced in", timeLeft(plan.Escalation)+", at", text.Stamp(plan.Escalation)+".")
	}
	if p.out.line(); len(plan.Pods) == 0 {
		p.out.line("No pod would be moved.")
		return
	}
	colours := map[handler.Outlook]colour{handler.Evicted: green, handler.Surges: blue, handler.Waits: yellow, handler.Deleted: red, handler.Stays: plain}
	p.out.table([]string{"POD", "FATE", "GRACE", "LAST CALL IN", "WHY"}, mapped(plan.Pods, func(pod handler.PodPlan) row {
		return row{colours[pod.Fate], []string{pod.Pod, string(pod.Fate), fmt.Sprint(pod.GraceSeconds, "s"), timeLeft(pod.LastCall), pod.Why}}
	}))
}

func (p *planCommand) listRisks(ctx context.Context, view *handler.Cluster) error {
	notice := spotNotice
	if !p.deadline.IsZero() {
		notice = time.Until(p.deadline).Round(time.Second)
	}
	risks, err := view.Risks(ctx, notice)
	if err != nil {
		return err
	}
	show(p.out, risks, func() {
		if len(risks) == 0 {
			p.out.line("Any one node could be lost with", notice.String(), "of notice.")
			return
		}
		p.out.table([]string{"NODE", "RISK", "POD", "DETAIL"}, mapped(risks, func(risk handler.Risk) row {
			return row{yellow, []string{risk.Node, string(risk.Kind), risk.Pod, risk.Detail}}
		}))
	})
	if len(risks) > 0 {
		return answerNo("found %s", text.Count(len(risks), "risk"))
	}
	return nil
}
