// Demo shows a forced and a voluntary drain on a throwaway local cluster.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/lifeboat/lifeboat/test/rig"
)

func main() {
	stay := pflag.Bool("stay", false, "keep the cluster up afterwards, until Ctrl-C")
	colour := pflag.Bool("colour", term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "", "print in colour")
	pflag.Parse()
	if err := run(&screen{out: os.Stdout, colour: *colour}, *stay); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(s *screen, stay bool) error {
	ctx, stop := rig.Interruptible()
	defer stop()
	defer rig.Close()
	err := rig.Run(ctx, func(t rig.T) {
		d := setUp(t, s, rig.Fresh)
		d.spotWarning()
		d.maintenance()
		if stay {
			d.stay(os.Stdin)
		}
	})
	s.line("\n%s", s.paint(dim, "The cluster is gone, and its files with it."))
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil // what failed was interrupted
	}
	return err
}
