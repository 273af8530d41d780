package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker.
var version string

func currentVersion() string {
	if build, known := debug.ReadBuildInfo(); known {
		return cmp.Or(version, build.Main.Version)
	}
	return version
}

func newVersion() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs}
	out := newPrinter(command)
	command.Run = func(*cobra.Command, []string) {
		result := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{currentVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		show(out, result, func() { out.line("lifeboat", result.Version, result.Go, result.Platform) })
	}
	return command
}
