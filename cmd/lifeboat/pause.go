package main

import (
	"github.com/spf13/cobra"

	"github.com/lifeboat/lifeboat/internal/state"
)

// newPause returns the pause command, or with paused false, resume.
func newPause(cluster *connection, paused bool) *cobra.Command {
	command := &cobra.Command{Use: "resume", Short: "End a pause", Args: cobra.NoArgs}
	done := "Resumed."
	if paused {
		command.Use, command.Short = "pause", "Act only on forced notices from the cloud, until resume"
		command.Long = "Hold back every drain but those that a forced notice from the cloud asks for, until resume. Notices are still\n" +
			"recorded, cordons stay, and a node whose Interruptions end is given back. The pause outlasts a restart and a GitOps sync."
		done = "Paused: only forced notices from the cloud are acted on. To go on, run: lifeboat resume"
	}
	out := newPrinter(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		client, err := cluster.client()
		if err != nil {
			return err
		}
		found, err := cluster.findInstallation(command.Context(), client)
		if err != nil {
			return err
		}
		if err := state.SetPaused(command.Context(), client, found.namespace, paused); err != nil {
			return err
		}
		show(out, struct {
			Namespace string `json:"namespace"`
			Paused    bool   `json:"paused"`
		}{found.namespace, paused}, func() { out.line(done) })
		return nil
	}
	return command
}
