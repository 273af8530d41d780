package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/state"
	"github.com/lifeboat/lifeboat/internal/text"
)

// connection is kubectl's usual flags.
type connection struct {
	flags *genericclioptions.ConfigFlags
}

func newConnection(flags *pflag.FlagSet) *connection {
	c := &connection{genericclioptions.NewConfigFlags(false)}
	c.flags.CacheDir, c.flags.DisableCompression = nil, nil
	c.flags.AddFlags(flags)
	flags.Lookup("namespace").Usage = "The namespace that Lifeboat is installed in. The operator's commands find it if there is only one"
	return c
}

// config refuses kubectl's fallback to localhost:8080, which is where our own metrics are.
func (c *connection) config() (*rest.Config, error) {
	config, err := c.flags.ToRESTConfig()
	if clientcmd.IsEmptyConfig(err) || err == nil && config.Host == clientcmd.ClusterDefaults.Server && *c.flags.APIServer == "" {
		return nil, errors.New("there is no cluster to talk to: give --kubeconfig, or set KUBECONFIG")
	}
	return config, err
}

func (c *connection) client() (*kube.Client, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	return kube.New(config)
}

// installation is a Lifeboat that has run in the cluster.
type installation struct {
	namespace string
	*state.State
}

// findInstallation looks in --namespace, or else in all of them.
func (c *connection) findInstallation(ctx context.Context, client *kube.Client) (installation, error) {
	list, err := client.CoreV1().ConfigMaps(*c.flags.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + state.Name})
	switch {
	case err != nil:
		return installation{}, fmt.Errorf("looking for Lifeboat (--namespace narrows the search): %w", err)
	case len(list.Items) == 0:
		return installation{}, errors.New("no controller has run in this cluster, or none in the namespace given")
	case len(list.Items) > 1:
		return installation{}, badUsage("choose with --namespace: Lifeboat has run in " + text.Few(mapped(list.Items, func(m corev1.ConfigMap) string { return m.Namespace })))
	}
	return installation{list.Items[0].Namespace, state.Of(&list.Items[0])}, nil
}

// completeNodes offers the names of nodes to the shell.
func (c *connection) completeNodes(command *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), 5*time.Second)
	defer cancel()
	client, err := c.client()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return mapped(nodes.Items, func(node corev1.Node) string { return node.Name }), cobra.ShellCompDirectiveNoFileComp
}

var errNoCRD = errors.New("the cluster has no Interruption resource: install the chart")

func listInterruptions(ctx context.Context, client *kube.Client) ([]api.Interruption, error) {
	list, err := client.Interruptions.List(ctx, metav1.ListOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, errNoCRD
	case err != nil:
		return nil, err
	}
	return list.Items, nil
}

func mapped[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
