package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat/lifeboat/internal/kube"
)

// nodeNames also takes node/NAME, as kubectl get -o name writes it.
func nodeNames(args []string) []string {
	return sets.List(sets.New(mapped(args, func(arg string) string { return strings.TrimPrefix(arg, "node/") })...))
}

// checkNodes finds a misspelt name before anything is done for the others.
func checkNodes(ctx context.Context, client *kube.Client, nodes []string) error {
	return each(nodes, func(node string) error {
		_, err := client.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return errors.New("there is no node named " + node)
		}
		return err
	})
}

// completeNodes offers the names of nodes to the shell.
func (c *connection) completeNodes(command *cobra.Command, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), 5*time.Second)
	defer cancel()
	badVariable := readEnvironment(command)
	client, err := c.client()
	if err != nil || badVariable != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return slices.DeleteFunc(mapped(nodes.Items, func(node corev1.Node) string { return node.Name }), func(name string) bool {
		return !strings.HasPrefix(name, typed) || slices.Contains(given, name)
	}), cobra.ShellCompDirectiveNoFileComp
}

// nodesOrAll is the Args rule of a command that takes up to so many nodes, or --all.
func nodesOrAll(all *bool, most int, usage string) cobra.PositionalArgs {
	return func(_ *cobra.Command, nodes []string) error {
		if *all == (len(nodes) > 0) || len(nodes) > most {
			return errors.New(usage)
		}
		return nil
	}
}
