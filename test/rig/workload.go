package rig

import (
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const controllers = "deployment,replicaset,statefulset,daemonset,job,disruption,endpointslice,garbagecollector,namespace"

// StartControllers starts kube-controller-manager and kube-scheduler, unless they run already. Adding a
// Deployment does so too; a budget or a Service needs only the former, and starts that.
func (c *Cluster) StartControllers() {
	c.T.Helper()
	c.startManager()
	c.startComponent(&c.scheduler, "kube-scheduler")
}

func (c *Cluster) startManager() {
	c.T.Helper()
	c.startComponent(&c.manager, "kube-controller-manager", "--controllers="+controllers)
}

func (c *Cluster) startComponent(once *sync.Once, name string, args ...string) {
	c.T.Helper()
	once.Do(func() {
		Spawn(c.T, Tool(c.T, name), nil, append(args,
			"--kubeconfig="+c.Kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=1000")...)
	})
}

// Selector selects an app's pods.
func Selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: app}}
}

// Template is the pod template of any workload.
func Template(app string, options ...PodOption) corev1.PodTemplateSpec {
	pod := NewPod(app, options...)
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: pod.Labels, Annotations: pod.Annotations, Finalizers: pod.Finalizers},
		Spec:       pod.Spec,
	}
}

// NewDeployment describes a Deployment, for a test that changes it before [Cluster.Deploy].
func NewDeployment(app string, replicas int, options ...PodOption) *appsv1.Deployment {
	template := Template(app, options...)
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: template.Namespace},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: Selector(app), Template: template},
	}
}

// Deploy creates a Deployment and waits until it is Ready. To choose its node, add the other nodes afterwards.
func (c *Cluster) Deploy(deployment *appsv1.Deployment) *appsv1.Deployment {
	c.T.Helper()
	c.StartControllers()
	c.Create(deployment)
	c.awaitReady(deployment.Spec.Template.Labels[appLabel], int(*deployment.Spec.Replicas))
	return deployment
}

// AddDeployment is Deploy of NewDeployment.
func (c *Cluster) AddDeployment(app string, replicas int, options ...PodOption) *appsv1.Deployment {
	c.T.Helper()
	return c.Deploy(NewDeployment(app, replicas, options...))
}

// BudgetOption changes a PodDisruptionBudget before it is created.
type BudgetOption func(*policyv1.PodDisruptionBudget)

// MinAvailable keeps so many pods Ready.
func MinAvailable(pods int) BudgetOption {
	return func(b *policyv1.PodDisruptionBudget) { b.Spec.MinAvailable = new(intstr.FromInt(pods)) }
}

// MaxUnavailable lets so many pods go at a time. It needs a real workload, whose size it reads.
func MaxUnavailable(pods int) BudgetOption {
	return func(b *policyv1.PodDisruptionBudget) { b.Spec.MaxUnavailable = new(intstr.FromInt(pods)) }
}

// NewBudget describes a PodDisruptionBudget over an app, and of its name.
func NewBudget(app string, options ...BudgetOption) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: metav1.NamespaceDefault},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: Selector(app)},
	}
	for _, option := range options {
		option(budget)
	}
	return budget
}

// AddBudget creates a PodDisruptionBudget, and waits until its status counts the app's Ready pods.
func (c *Cluster) AddBudget(app string, options ...BudgetOption) *policyv1.PodDisruptionBudget {
	c.T.Helper()
	c.startManager()
	budget := NewBudget(app, options...)
	c.Create(budget)
	c.Eventually("the budget of "+app+" has a status", func() bool {
		return c.Get(budget) && budget.Status.ObservedGeneration > 0 && int(budget.Status.CurrentHealthy) >= c.kubelets.ready(app)
	})
	return budget
}

// AddService creates a Service over an app, and waits until its EndpointSlices list the Ready pods.
func (c *Cluster) AddService(app string) {
	c.T.Helper()
	c.startManager()
	c.Create(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: metav1.NamespaceDefault},
		Spec:       corev1.ServiceSpec{Selector: Selector(app).MatchLabels, Ports: []corev1.ServicePort{{Port: 80}}},
	})
	c.Eventually("the Service "+app+" has its endpoints", func() bool { return c.Endpoints(app) >= c.kubelets.ready(app) })
}

// Endpoints counts the ready endpoints of an app's Service.
func (c *Cluster) Endpoints(app string) (ready int) {
	c.T.Helper()
	list, err := c.Kube.DiscoveryV1().EndpointSlices("").List(c.Ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + app})
	c.Must(err)
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if endpoint.Conditions.Ready != nil && *endpoint.Conditions.Ready {
				ready++
			}
		}
	}
	return ready
}
