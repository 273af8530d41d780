// Bench times the real binary on the local cluster, beside the API server's own limit and, if given, a peer.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/lifeboat/lifeboat/test/rig"
)

type options struct {
	runs, replicas int
	peer           string
	only           []string
}

func main() {
	var o options
	pflag.IntVar(&o.runs, "runs", 3, "runs to take the median of, each on a new cluster")
	pflag.IntVar(&o.replicas, "replicas", 1, "replicas of Lifeboat; a standby shares the leader's cores here")
	pflag.StringVar(&o.peer, "peer", "", "an aws-node-termination-handler `binary` that reads $KUBECONFIG")
	pflag.StringSliceVar(&o.only, "only", nil, "the `columns` to measure: limit, lifeboat, nth-tuned, nth")
	pflag.Usage = usage
	pflag.Parse()
	if err := run(o, pflag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func usage() {
	fmt.Printf(`Usage: make bench ARGS='[flags] [ROW[=SIZE,...]]...'

With no row, it measures %s.
A row with no size is measured small and large. "all" is every row at both sizes, and "small" at the first.

%s
Rows:
`, headline, pflag.CommandLine.FlagUsages())
	for _, r := range rows {
		fmt.Printf("  %-13s %s\n", r.name, fmt.Sprintf(r.title, fmt.Sprintf("%d or %d", r.small, r.large)))
	}
}

func run(o options, args []string) error {
	cases, err := choose(args)
	if err != nil {
		return err
	}
	columns, err := o.columns()
	if err != nil {
		return err
	}
	ctx, stop := rig.Interruptible()
	defer stop()
	defer rig.Close()
	if err := rig.Run(ctx, func(t rig.T) { printSetting(t, o) }); err != nil {
		return err
	}
	out := table{os.Stdout, columns}
	out.printHead()
	var failures []error
	for _, c := range cases {
		measured, err := c.measure(ctx, o, columns)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		out.print(c.title(), measured)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// columns checks the options, and lists who is measured.
func (o *options) columns() (columns []contender, err error) {
	if o.runs < 1 || o.replicas < 1 {
		return nil, errors.New("--runs and --replicas must be at least 1")
	}
	columns = []contender{limit, lifeboat}
	if o.peer != "" {
		if o.peer, err = filepath.Abs(o.peer); err != nil {
			return nil, err
		}
		if _, err := os.Stat(o.peer); err != nil {
			return nil, fmt.Errorf("--peer: %w", err)
		}
		columns = append(columns, tunedPeer, peer)
	}
	for _, name := range o.only {
		if !slices.Contains(columns, contender(name)) {
			return nil, fmt.Errorf("--only: %q is none of %v", name, columns)
		}
	}
	return slices.DeleteFunc(columns, func(c contender) bool { return o.only != nil && !slices.Contains(o.only, string(c)) }), nil
}

// measure lets the contenders take turns, so that a slow spell of the machine falls on all of them.
func (c benchCase) measure(ctx context.Context, o options, columns []contender) (results, error) {
	var measured results
	var failures []error
	for range o.runs {
		for _, who := range columns {
			if ctx.Err() != nil || (who != lifeboat && !c.row.compared) {
				continue
			}
			err := rig.Run(ctx, func(t rig.T) { c.row.measure(newTrial(t, o, who, &measured), c.size) })
			if err != nil {
				failures = append(failures, fmt.Errorf("%s=%d, %s: %w", c.row.name, c.size, who, err))
			}
		}
	}
	return measured, errors.Join(failures...)
}
