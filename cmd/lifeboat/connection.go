package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/kube"
)

// connection is kubectl's usual flags.
type connection struct {
	flags *genericclioptions.ConfigFlags
	// patience is our own --request-timeout. kubectl's would cut every watch, and hide the in-cluster config.
	patience time.Duration
}

func newConnection(flags *pflag.FlagSet) *connection {
	c := &connection{flags: genericclioptions.NewConfigFlags(false)}
	c.flags.CacheDir, c.flags.DisableCompression, c.flags.Timeout = nil, nil, nil
	c.flags.AddFlags(flags)
	shown := map[string]string{
		"kubeconfig": "the kubeconfig `file`; without one, as kubectl finds it",
		"context":    "the kubeconfig's context to use",
		"namespace":  "where Lifeboat is installed; the operator's commands find it if there is only one",
	}
	flags.VisitAll(func(flag *pflag.Flag) { flag.Usage, flag.Hidden = shown[flag.Name], shown[flag.Name] == "" })
	flags.DurationVar(&c.patience, "request-timeout", 30*time.Second, "how long an operator's command waits for each answer of the API server; 0 is for ever")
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
	if c.patience > 0 {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return impatient{next, c.patience} })
	}
	return kube.New(config)
}

// impatient bounds the wait for an answer to begin, and lets a watch's answer run on.
type impatient struct {
	next  http.RoundTripper
	limit time.Duration
}

func (i impatient) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	timer := time.AfterFunc(i.limit, cancel)
	response, err := i.next.RoundTrip(request.WithContext(ctx))
	if !timer.Stop() && err != nil {
		return nil, fmt.Errorf("no answer within %s", i.limit)
	}
	return response, err
}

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
