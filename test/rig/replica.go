package rig

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Replica is a running lifeboat run.
type Replica struct {
	*Process

	// Address serves /metrics, /healthz and /readyz.
	Address string
	// API and NATS are the replica's own paths to those servers, if it was started Linked.
	API  *APILink
	NATS NATSLink

	t T
}

type launchPlan struct {
	config                string
	flags, env            []string
	noSQS, noNATS, linked bool
	before                func(*Replica)
}

// ReplicaOption changes how a replica is started.
type ReplicaOption func(*launchPlan)

// Config is the text of the config file.
func Config(yaml string) ReplicaOption { return func(l *launchPlan) { l.config = yaml } }

// Flags adds flags. The rig sets its own through LIFEBOAT_ variables, so these win.
func Flags(flags ...string) ReplicaOption {
	return func(l *launchPlan) { l.flags = append(l.flags, flags...) }
}

// Env adds or replaces variables, each as KEY=value.
func Env(env ...string) ReplicaOption { return func(l *launchPlan) { l.env = append(l.env, env...) } }

// NoSQS leaves out the cluster's queue.
func NoSQS(l *launchPlan) { l.noSQS = true }

// NoNATS leaves out the cluster's NATS server.
func NoNATS(l *launchPlan) { l.noNATS = true }

// Linked sends the replica's traffic through [Replica.API] and [Replica.NATS], which a test can damage.
func Linked(l *launchPlan) { l.linked = true }

// Damaged is Linked, with faults that are in place before the process starts.
func Damaged(damage func(*Replica)) ReplicaOption {
	return func(l *launchPlan) { l.linked, l.before = true, damage }
}

// Start starts a replica under the chart's service account, and waits until it is ready.
func (c *Cluster) Start(options ...ReplicaOption) *Replica {
	c.T.Helper()
	r := c.Launch(options...)
	c.Eventually("the replica is ready", func() bool { return r.Exited() || r.Ready() })
	if r.Exited() {
		c.T.Fatalf("the replica exited with code %d", r.ExitCode())
	}
	return r
}

// StartLeader is Start, and also waits until the replica holds the lease.
func (c *Cluster) StartLeader(options ...ReplicaOption) *Replica {
	c.T.Helper()
	r := c.Start(options...)
	c.Eventually("the replica leads", r.Leads)
	return r
}

// Leader waits until one of the replicas holds the lease, and returns it.
func (c *Cluster) Leader(replicas ...*Replica) *Replica {
	c.T.Helper()
	var i int
	c.Eventually("a replica leads", func() bool {
		i = slices.IndexFunc(replicas, (*Replica).Leads)
		return i >= 0
	})
	return replicas[i]
}

// Launch is Start without the wait.
func (c *Cluster) Launch(options ...ReplicaOption) *Replica {
	c.T.Helper()
	var plan launchPlan
	for _, option := range options {
		option(&plan)
	}
	r := &Replica{Address: Address(c.T), t: c.T}
	env := append(c.environment(r, plan), plan.env...)
	if plan.before != nil {
		plan.before(r)
	}
	r.Process = Spawn(c.T, Binary(c.T), env, append([]string{"run"}, plan.flags...)...)
	c.T.Cleanup(r.review)
	return r
}

// environment tells a replica where everything is.
func (c *Cluster) environment(r *Replica, plan launchPlan) []string {
	c.T.Helper()
	apiServer, natsURL := c.plane.address, c.NATS.URL
	if plan.linked {
		r.API, r.NATS = c.newAPILink(), NATSLink{NewLink(c.T, c.NATS.Address)}
		apiServer, natsURL = r.API.Address, "nats://"+r.NATS.Address
	}
	kubeconfig := c.accountKubeconfig(apiServer, ChartPod(c.T).Spec.ServiceAccountName)
	env := append(c.AWS.Env(),
		"KUBECONFIG="+kubeconfig, "LIFEBOAT_KUBECONFIG="+kubeconfig, "LIFEBOAT_NAMESPACE="+Namespace, "LIFEBOAT_HTTP_ADDRESS="+r.Address,
		"GORACE=atexit_sleep_ms=0",
	)
	if !plan.noSQS {
		env = append(env, "LIFEBOAT_SQS_QUEUE_URL="+c.Queue.URL)
	}
	if !plan.noNATS {
		env = append(env, "LIFEBOAT_NATS_URL="+natsURL)
	}
	if plan.config != "" {
		env = append(env, "LIFEBOAT_CONFIG="+c.File("config.yaml", plan.config))
	}
	return env
}

// AccountKubeconfig writes a kubeconfig for a service account in Lifeboat's namespace, and returns its path.
func (c *Cluster) AccountKubeconfig(account string) string {
	c.T.Helper()
	return c.accountKubeconfig(c.plane.address, account)
}

func (c *Cluster) accountKubeconfig(apiServer, account string) string {
	c.T.Helper()
	const month = 30 * 24 * 60 * 60
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(month))}}
	request, err := c.Kube.CoreV1().ServiceAccounts(Namespace).CreateToken(c.Ctx, account, request, metav1.CreateOptions{})
	c.Must(err)
	path := c.File("kubeconfig", "")
	c.Must(c.plane.writeKubeconfig(path, apiServer, request.Status.Token))
	return path
}

// review fails the test on a race or a panic, and shows the log of a test that failed.
func (r *Replica) review() {
	r.Kill()
	log := r.Log()
	for _, fault := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: ", "Observed a panic"} {
		if at := strings.Index(log, fault); at >= 0 {
			r.t.Errorf("the replica at %s printed:\n%.6000s", r.Address, log[at:])
			return
		}
	}
	if r.t.Failed() {
		r.t.Logf("the log of the replica at %s ends:\n%s", r.Address, r.tail())
	}
}

// Get fetches a path from the replica. If it does not answer, the code is 0 and the body is the reason.
func (r *Replica) Get(path string) (body string, code int) {
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, fmt.Sprint("http://", r.Address, path), http.NoBody)
	if err != nil {
		return err.Error(), 0
	}
	response, err := (&http.Client{Timeout: 10 * time.Second}).Do(request)
	if err != nil {
		return err.Error(), 0
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error(), 0
	}
	return string(page), response.StatusCode
}

// Ready reports whether /readyz answers well.
func (r *Replica) Ready() bool {
	_, code := r.Get("/readyz")
	return code == http.StatusOK
}
