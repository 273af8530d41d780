package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/lifeboat/lifeboat/internal/setting"
)

// choice is a flag with a few values, of which the first is the default.
type choice struct {
	value  string
	values []string
}

func newChoice(values ...string) *choice { return &choice{values[0], values} }

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.values, "|") }

func (c *choice) Set(word string) (err error) {
	c.value, err = setting.OneOf(word, c.values...)
	return err
}

// addTo makes it a flag that the shell can complete.
func (c *choice) addTo(command *cobra.Command, name, short, usage string) {
	command.Flags().VarP(c, name, short, usage)
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.values, cobra.ShellCompDirectiveNoFileComp)))
}
