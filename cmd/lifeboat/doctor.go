package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/internal/webhook"
	"github.com/lifeboat/lifeboat/sources"
)

const doctorTimeout = time.Minute

type doctorCommand struct {
	cluster  *connection
	settings *settings
	out      *printer
	account  string
	findings []sources.Finding
}

func newDoctor(cluster *connection) *cobra.Command {
	d := &doctorCommand{cluster: cluster, settings: newSettings()}
	command := &cobra.Command{
		Use:   "doctor [FILE]",
		Short: "Check a config file, or an installation",
		Long: "With a file, check that config offline. Without, check the CRD, the rights and the leader in the cluster, and each\n" +
			"source whose flags are given, consuming nothing. It exits with 3 if it finds a fault that is not minor.",
		Example: "  lifeboat doctor config.yaml\n  kubectl -n lifeboat exec deploy/lifeboat -- lifeboat doctor",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(command *cobra.Command, files []string) error { return d.run(command.Context(), files) },
	}
	d.out = newPrinter(command)
	d.settings.addFlags(command.Flags())
	command.Flags().StringVar(&d.account, "service-account", "lifeboat", "the `name` of the service account whose rights are checked, unless doctor runs as one itself")
	return command
}

func (d *doctorCommand) run(ctx context.Context, files []string) error {
	ctx, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	if len(files) == 1 {
		d.settings.file = files[0]
	}
	if d.settings.file != "" || len(files) == 1 {
		d.note("the config "+d.settings.file, d.settings.readFile(), "Correct it: docs/reference.md lists every key.")
	}
	if len(files) == 0 {
		d.checkCluster(ctx)
	}

	show(d.out, d.findings, d.print)
	if faults := slices.DeleteFunc(d.findings, func(f sources.Finding) bool { return f.Fault == "" || f.Minor }); len(faults) > 0 {
		return answerNo("found %s", text.Count(len(faults), "fault"))
	}
	return nil
}

// note adds a finding, and reports whether all was well.
func (d *doctorCommand) note(check string, fault error, mend string) bool {
	finding := sources.Finding{Check: check}
	if fault != nil {
		finding.Fault, finding.Mend = fault.Error(), mend
	}
	if apierrors.IsForbidden(fault) {
		finding.Mend = "Run doctor as someone who may check this. If this is the controller's pod, upgrade the chart."
	}
	d.findings = append(d.findings, finding)
	return fault == nil
}

func (d *doctorCommand) checkCluster(ctx context.Context) {
	client, err := d.cluster.client()
	if err == nil {
		err = client.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error()
	}
	if !d.note("the API server", err, "Check --kubeconfig and --context. To check only a config file, run: lifeboat doctor FILE") {
		return
	}
	_, err = listInterruptions(ctx, client)
	d.note("the Interruption resource", err, "Install the chart, which holds the CRD.")

	found, err := d.cluster.findInstallation(ctx, client)
	if namespace := cmp.Or(found.namespace, *d.cluster.flags.Namespace); namespace != "" {
		d.checkRights(ctx, client, namespace)
	}
	if err == nil {
		err = found.checkLeader(ctx, client)
	}
	d.note("the leader", err, "Look at the pods and their log: kubectl logs -l app.kubernetes.io/name=lifeboat, in Lifeboat's namespace.")
	if found.State != nil && d.settings.file == "" {
		d.note("the running config", setting.Load([]byte(found.Config), d.settings.sections()...), "Use the lifeboat of the controller's version.")
	}
	if found.State != nil && found.Paused {
		d.findings = append(d.findings, sources.Finding{Check: "the brake", Fault: "Lifeboat is paused", Mend: "Run: lifeboat resume", Minor: true})
	}
	d.checkSources(ctx, client)
}

func (d *doctorCommand) checkSources(ctx context.Context, client *kube.Client) {
	if d.settings.webhookURL != "" {
		_, err := webhook.New(d.settings.webhookURL, d.settings.Webhook)
		d.note("the webhook's URL", err, "Correct the Secret that holds it.")
	}
	opened, err := d.settings.openSources(ctx, client)
	before := len(d.findings)
	if err != nil {
		d.note("the sources' flags", err, "Correct the flag, or the chart's value for it.")
	}
	for _, source := range opened {
		if doctor, is := source.(sources.Doctor); is {
			d.findings = append(d.findings, doctor.Diagnose(ctx)...)
		}
	}
	if len(d.findings) == before {
		d.findings = append(d.findings, sources.Finding{
			Check: "the sources", Fault: "no queue or NATS server was given, so none was checked", Minor: true,
			Mend: "Give their flags, or use the controller's own: kubectl -n NAMESPACE exec deploy/lifeboat -- lifeboat doctor",
		})
	}
}

func (d *doctorCommand) print() {
	for _, f := range d.findings {
		verdict, c := "FAULT", red
		switch {
		case f.Fault == "":
			verdict, c = "ok   ", green
		case f.Minor:
			verdict, c = "minor", yellow
		}
		d.out.line(d.out.paint(c, verdict), d.out.paint(plain, f.Check))
		for line := range strings.Lines(f.Fault + "\n" + f.Mend) {
			if line = strings.TrimSpace(line); line != "" {
				d.out.line("     ", d.out.paint(plain, line))
			}
		}
	}
}
