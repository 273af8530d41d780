package rig

import (
	"net/http"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// For returns the cluster as one of several subtests that run side by side sees it: its failures end that
// subtest, and its nodes have names of their own. Apps' names are shared, so each subtest needs its own.
func (c *Cluster) For(t T) *Cluster {
	t.Helper()
	const namesEach = 100
	c.StartControllers() // they must outlast the subtest
	view := &Cluster{
		T: t, Ctx: t.Context(), Config: rest.CopyConfig(c.Config), Kubeconfig: c.Kubeconfig, NATS: c.NATS, AWS: c.AWS, Queue: c.Queue,
		settings: c.settings, dir: c.dir, plane: c.plane, kubelets: c.kubelets, auditFrom: c.auditFrom,
	}
	view.manager.Do(func() {})
	view.scheduler.Do(func() {})
	view.machines.Store(c.machines.Add(namesEach) - namesEach)

	reads := flowcontrol.NewTokenBucketRateLimiter(8, 10)
	view.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return pacedReads{next, reads} })
	var err error
	view.Kube, err = kubernetes.NewForConfig(view.Config)
	view.Must(err)
	view.Client, err = client.NewWithWatch(view.Config, client.Options{Scheme: c.Client.Scheme(), Mapper: c.Client.RESTMapper()})
	view.Must(err)
	return view
}

// pacedReads keeps dozens of subtests that all poll from starving what they wait for.
type pacedReads struct {
	next  http.RoundTripper
	reads flowcontrol.RateLimiter
}

func (p pacedReads) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		p.reads.Accept()
	}
	return p.next.RoundTrip(request)
}
