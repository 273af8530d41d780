// Lifeboat gets pods off a Kubernetes node before the node is lost, and gives the node back afterwards.
package main

//go:generate go test -run ^TestTheReferenceIsUpToDate$ . -update

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	_ "time/tzdata" // for windows, where the host has no zones

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

// The exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
	// exitNo is for a command that worked and whose answer is no: blocked, faulty, or not drained.
	exitNo = 3
)

// exitError is an error with an exit code of its own.
type exitError struct {
	error
	code int
}

func answerNo(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitNo}
}
func badUsage(message string) error { return exitError{errors.New(message), exitUsage} }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	setLogger(slog.DiscardHandler) // only run has a log
	root, accepted := newRoot(), false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := readEnvironment(command)
		accepted = err == nil
		return err
	}
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl lifeboat"}
	}
	command, err := root.ExecuteContextC(ctx)
	if stop(); err == nil {
		return
	}
	warn(err.Error())
	if exit, has := errors.AsType[exitError](err); has {
		os.Exit(exit.code)
	}
	if !accepted {
		fmt.Fprintf(os.Stderr, "See %s --help.\n", command.CommandPath())
		os.Exit(exitUsage)
	}
	os.Exit(exitFailure)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "lifeboat",
		Short: "Get pods off a node before it is lost, and give the node back afterwards",
		Long: "Lifeboat gets pods off a node before it is lost, and gives the node back afterwards.\n" +
			"Every command also takes kubectl's other flags for reaching a cluster, such as --as, --server and --token.",
		SilenceErrors: true, SilenceUsage: true,
	}
	cluster := newConnection(root.PersistentFlags())
	root.AddCommand(
		newRun(cluster), newStatus(cluster), newPlan(cluster), newDrain(cluster), newRelease(cluster),
		newPause(cluster, true), newPause(cluster, false), newDoctor(cluster), newVersion(),
	)
	for _, command := range root.Commands() {
		if command.Use == command.Name() {
			command.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
	return root
}

// variableOf names the variable that stands in for a flag, if one does. Settings have one. What is done to a
// node has to be typed, so that a forgotten LIFEBOAT_ALL cannot widen a release.
func variableOf(command *cobra.Command, flag *pflag.Flag) string {
	isSetting := command.Flags().Lookup("config") != nil && flag.Name != "output"
	if !isSetting && command.Root().PersistentFlags().Lookup(flag.Name) == nil {
		return ""
	}
	return "LIFEBOAT_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// readEnvironment fills each flag that was not given from its variable.
func readEnvironment(command *cobra.Command) (err error) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		variable := variableOf(command, flag)
		if value := os.Getenv(variable); value != "" && !flag.Changed {
			if bad := command.Flags().Set(flag.Name, value); bad != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", variable, bad))
			}
		}
	})
	return err
}

func setLogger(handler slog.Handler) {
	slog.SetDefault(slog.New(handler))
	klog.SetSlogLogger(slog.Default())
}
