package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/lifeboat/lifeboat/handler"
	"github.com/lifeboat/lifeboat/internal/gate"
	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/lease"
	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/internal/webhook"
)

// gcPercent trades a little CPU, of which the controller uses next to none, for a lower peak of memory.
const gcPercent = 40

type runCommand struct {
	cluster   *connection
	settings  *settings
	address   string
	dryRun    bool
	logLevel  slog.Level
	logFormat *choice
}

func newRun(cluster *connection) *cobra.Command {
	r := &runCommand{cluster: cluster, settings: newSettings(), logFormat: newChoice("json", "text")}
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the controller",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return r.run(command.Context()) },
	}
	flags := command.Flags()
	r.settings.addFlags(flags)
	flags.StringVar(&r.address, "http-address", ":8080", "the `address` of /metrics, /healthz and /readyz")
	flags.BoolVar(&r.dryRun, "dry-run", false, "only log what would be done: take no lease, store nothing, answer no sender, delete no message")
	flags.TextVar(&r.logLevel, "log-level", slog.LevelInfo, "the `level` of the log: debug, info, warn or error")
	flags.Var(r.logFormat, "log-format", "the format of the log")
	return command
}

func (r *runCommand) run(ctx context.Context) error {
	debug.SetGCPercent(gcPercent)
	options := &slog.HandlerOptions{Level: r.logLevel}
	if r.logFormat.value == "text" {
		setLogger(slog.NewTextHandler(os.Stderr, options))
	} else {
		setLogger(slog.NewJSONHandler(os.Stderr, options))
	}
	if err := r.settings.loadFile(); err != nil {
		return err
	}
	replica, claim, err := r.wire(ctx)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", r.address)
	if err != nil {
		return fmt.Errorf("--http-address: %w", err)
	}
	go serve(listener, replica)

	slog.Info("starting", "version", currentVersion(), "dryRun", r.dryRun)
	if r.dryRun {
		replica.DryRun(ctx)
	} else {
		replica.Run(ctx, claim)
	}
	return nil
}

func (r *runCommand) wire(ctx context.Context) (*handler.Handler, *lease.Lease, error) {
	config, err := r.cluster.config()
	if err != nil {
		return nil, nil, err
	}
	namespace, _, err := r.cluster.flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, nil, err
	}
	client, claim, err := leaderClients(config, namespace)
	if err != nil {
		return nil, nil, err
	}
	from, badSource := r.settings.openSources(ctx, client)
	hook, badHook := webhook.New(r.settings.webhookURL, r.settings.Webhook)
	text, badDump := setting.Dump(r.settings.sections()...)
	if err := errors.Join(badSource, badHook, badDump); err != nil {
		return nil, nil, err
	}
	return handler.New(handler.NewCluster(client, namespace, &r.settings.Policy), from, hook, string(text)), claim, nil
}

// leaderClients gives the lease a connection of its own, outside the gate, so that no storm can starve it.
func leaderClients(config *rest.Config, namespace string) (*kube.Client, *lease.Lease, error) {
	// These are client-go's only way to notice a silent break in less than 45s.
	if err := errors.Join(os.Setenv("HTTP2_READ_IDLE_TIMEOUT_SECONDS", "2"), os.Setenv("HTTP2_PING_TIMEOUT_SECONDS", "5")); err != nil {
		return nil, nil, err
	}
	leases, err := kube.New(config)
	if err != nil {
		return nil, nil, err
	}
	claim, turnstile := lease.New(leases.CoordinationV1(), namespace), new(gate.Gate)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return turnstile.Wrap(next, claim.Held) })
	client, err := kube.New(config)
	return client, claim, err
}

func serve(listener net.Listener, replica *handler.Handler) {
	routes, metrics := http.NewServeMux(), promhttp.Handler()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, request *http.Request) {
		replica.Measure()
		metrics.ServeHTTP(w, request)
	})
	// No outage makes a replica unhealthy, since a restart's back-off can outlast a Spot notice.
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !replica.Ready() {
			http.Error(w, "not ready: the log says why", http.StatusServiceUnavailable)
		}
	})
	server := http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	slog.Error("the HTTP server stopped", "error", server.Serve(listener))
}
