package rig

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
)

// Cluster is one test's cluster, with the services that send it notices.
type Cluster struct {
	T   T
	Ctx context.Context

	// These are the administrator's. Client knows Interruptions too.
	Kube       kubernetes.Interface
	Client     client.WithWatch
	Config     *rest.Config
	Kubeconfig string

	NATS  *NATS
	AWS   *fakeaws.Server
	Queue *fakeaws.Queue

	settings
	dir                string
	plane              *plane
	kubelets           *kubelets
	manager, scheduler sync.Once
	machines, pods     atomic.Int64
	auditFrom          int64
}

type settings struct {
	fresh, noChart bool
	// running selects the pods that kubelets run.
	running labels.Set
}

// Option changes how a cluster is made.
type Option func(*settings)

// Fresh starts a control plane that no other test has used or will use.
func Fresh(s *settings) { s.fresh = true }

// NoChart is Fresh without the chart's objects, or even their namespace.
func NoChart(s *settings) { s.fresh, s.noChart = true, true }

// OnlyRun is for large clusters: kubelets run the pods of one app, and all others stay Pending on their nodes.
func OnlyRun(app string) Option { return func(s *settings) { s.running = labels.Set{appLabel: app} } }

// The libraries would otherwise print each broken watch of an outage.
var silence = sync.OnceFunc(func() {
	discard := klog.Logger{}.WithSink(log.NullLogSink{})
	klog.SetLogger(discard)
	log.SetLogger(discard)
})

// New returns an empty cluster that holds the chart's objects. No replica runs until [Cluster.Start].
func New(t T, options ...Option) *Cluster {
	t.Helper()
	silence()
	c := &Cluster{T: t, Ctx: t.Context(), dir: TempDir(t)}
	for _, option := range options {
		option(&c.settings)
	}
	c.getPlane()
	c.Kube, c.Config, c.Kubeconfig = c.plane.kube, rest.CopyConfig(c.plane.admin), c.plane.file("kubeconfig")
	scheme := runtime.NewScheme()
	c.Must(clientgoscheme.AddToScheme(scheme))
	api.AddToScheme(scheme)
	var err error
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme})
	c.Must(err)
	c.ForgetRequests()
	t.Cleanup(c.logInterruptions)

	c.kubelets = startKubelets(t, c.Kube, c.running)
	c.NATS, c.AWS = StartNATS(t, nil), fakeaws.Start()
	t.Cleanup(c.AWS.Close)
	c.Queue = c.AWS.Queue("interruptions")
	return c
}

func (c *Cluster) getPlane() {
	c.T.Helper()
	var err error
	if !c.fresh {
		c.plane, err = pool.borrow(c.Ctx)
		c.Must(err)
		c.T.Cleanup(func() { pool.giveBack(c.plane) })
		return
	}
	c.plane, err = startPlane(c.Ctx)
	c.Must(err)
	c.T.Cleanup(c.plane.stop)
	if !c.noChart {
		c.Must(c.plane.applyChart(c.Ctx))
	}
}

// afterwards is a context for clean-ups, which run when the test's own has ended.
func (c *Cluster) afterwards() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(c.Ctx), 5*time.Second)
}

// Must ends the test on an error.
func (c *Cluster) Must(err error) {
	c.T.Helper()
	Must(c.T, err)
}

// File writes a file that lasts until the test ends, and returns its path.
func (c *Cluster) File(name, content string) string {
	c.T.Helper()
	dir, err := os.MkdirTemp(c.dir, "")
	c.Must(err)
	path := filepath.Join(dir, name)
	c.Must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Create creates any object.
func (c *Cluster) Create(object client.Object) {
	c.T.Helper()
	c.Must(c.Client.Create(c.Ctx, object))
}

// Get reads an object again in place, and reports whether it exists.
func (c *Cluster) Get(object client.Object) bool {
	c.T.Helper()
	// Decoding into the object itself would keep the fields that have since been removed.
	target := reflect.ValueOf(object).Elem()
	read, _ := reflect.TypeAssert[client.Object](reflect.New(target.Type()))
	read.GetObjectKind().SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	err := c.Client.Get(c.Ctx, client.ObjectKeyFromObject(object), read)
	if apierrors.IsNotFound(err) {
		return false
	}
	c.Must(err)
	target.Set(reflect.ValueOf(read).Elem())
	return true
}

// persistently outlasts the conflicts with a busy controller.
var persistently = wait.Backoff{Steps: 100, Duration: 10 * time.Millisecond, Jitter: 1}

// Update reads an object again, calls change, and writes it, as often as a conflict needs.
func (c *Cluster) Update(object client.Object, change func()) {
	c.T.Helper()
	c.Must(retry.RetryOnConflict(persistently, func() error {
		c.Get(object)
		change()
		return c.Client.Update(c.Ctx, object)
	}))
}

// Delete deletes any object.
func (c *Cluster) Delete(object client.Object) {
	c.T.Helper()
	c.Must(c.Client.Delete(c.Ctx, object))
}

// AdminEnv is the environment in which a program reaches this cluster, as its administrator, and the AWS stand-in.
func (c *Cluster) AdminEnv() []string { return append(c.AWS.Env(), "KUBECONFIG="+c.Kubeconfig) }

// Kubectl runs kubectl as the administrator, and ends the test if it fails.
func (c *Cluster) Kubectl(args ...string) string {
	c.T.Helper()
	out, err := c.plane.run(c.Ctx, "kubectl", args...)
	c.Must(err)
	return out
}

// Helm runs helm as the administrator, and ends the test if it fails.
func (c *Cluster) Helm(args ...string) string {
	c.T.Helper()
	out, err := c.plane.run(c.Ctx, "helm", args...)
	c.Must(err)
	return out
}

// Apply runs kubectl apply on a manifest.
func (c *Cluster) Apply(manifest string) {
	c.T.Helper()
	c.Kubectl("apply", "-f", c.File("manifest.yaml", manifest))
}

// Lifeboat runs one of Lifeboat's commands to its end, as the administrator.
func (c *Cluster) Lifeboat(args ...string) Result {
	c.T.Helper()
	return Exec(c.T, Binary(c.T), c.AdminEnv(), args...)
}

// SpawnLifeboat is Lifeboat for a command that keeps running.
func (c *Cluster) SpawnLifeboat(args ...string) *Process {
	c.T.Helper()
	return Spawn(c.T, Binary(c.T), c.AdminEnv(), args...)
}
