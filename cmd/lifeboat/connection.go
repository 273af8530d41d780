package main

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return kube.AnswerWithin(c.patience, next) })
	}
	return kube.New(config)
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
