// Package kube builds the clients through which Lifeboat reaches the API server.
package kube

import (
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/lifeboat/lifeboat/api"
)

// Manager is the field manager of Lifeboat's writes. It tells our cordon from anyone else's.
const Manager = "lifeboat"

// Client reaches the built-in resources and Interruptions over connections of its own.
type Client struct {
	kubernetes.Interface
	Interruptions *gentype.ClientWithList[*api.Interruption, *api.InterruptionList]
}

// New returns a Client with no rate limit of its own.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent, config.DisableCompression = -1, Manager, true
	transport, err := newTransport(config)
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig's credentials: %w", err)
	}
	connections := &http.Client{Transport: transport}
	builtIn, err := kubernetes.NewForConfigAndClient(config, connections)
	if err != nil {
		return nil, err
	}

	scheme := runtime.NewScheme()
	api.AddToScheme(scheme)
	config.APIPath, config.GroupVersion = "/apis", &api.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	custom, err := rest.RESTClientForConfigAndClient(config, connections)
	if err != nil {
		return nil, err
	}
	return &Client{builtIn, gentype.NewClientWithList(api.Resource, custom, runtime.NewParameterCodec(scheme), "",
		func() *api.Interruption { return &api.Interruption{} },
		func() *api.InterruptionList { return &api.InterruptionList{} },
	)}, nil
}
