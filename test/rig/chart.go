package rig

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lifeboat/lifeboat/api"
)

// Namespace is where the chart is installed, and the name of its release.
const Namespace = "lifeboat"

// chart is the output of helm template.
type chart struct {
	// deployment is not applied: replicas are started as processes instead.
	deployment appsv1.Deployment
	rest       string
}

var defaultChart = sync.OnceValues(func() (*chart, error) { return render(context.Background()) })

func render(ctx context.Context, helmArgs ...string) (*chart, error) {
	args := []string{"template", Namespace, Path("charts", "lifeboat"), "--namespace", Namespace, "--include-crds", "--no-hooks"}
	home, err := os.MkdirTemp("", "lifeboat-rig-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	out, err := runTool(ctx, home, "helm", nil, append(args, helmArgs...)...)
	if err != nil {
		return nil, err
	}
	const separator = "\n---\n"
	rendered := &chart{rest: "{apiVersion: v1, kind: Namespace, metadata: {name: " + Namespace + "}}"}
	for document := range strings.SplitSeq("\n"+out, separator) {
		if !strings.Contains(document, "\nkind: Deployment\n") {
			rendered.rest += separator + document
		} else if err := yaml.Unmarshal([]byte(document), &rendered.deployment); err != nil {
			return nil, fmt.Errorf("the chart's Deployment: %w", err)
		}
	}
	return rendered, nil
}

func (p *plane) applyChart(ctx context.Context) error {
	rendered, err := defaultChart()
	if err != nil {
		return err
	}
	return p.apply(ctx, rendered)
}

func (p *plane) apply(ctx context.Context, rendered *chart) error {
	// The comment keeps kubectl from taking the first document for JSON.
	if err := os.WriteFile(p.file("chart.yaml"), []byte("# chart\n"+rendered.rest), 0o600); err != nil {
		return err
	}
	if _, err := p.run(ctx, "kubectl", "apply", "--server-side", "--validate=false", "--namespace", Namespace, "-f", p.file("chart.yaml")); err != nil {
		return err
	}
	var err error
	poll(ctx, patience, func() bool {
		if _, err = p.kube.Discovery().ServerResourcesForGroupVersion(api.GroupVersion.String()); err == nil {
			err = p.kube.Discovery().RESTClient().Get().AbsPath("apis", api.GroupVersion.String(), api.Resource).Do(ctx).Error()
		}
		return err == nil
	})
	return err
}

// ApplyChart applies the chart's objects again, rendered with further arguments such as --set.
func (c *Cluster) ApplyChart(helmArgs ...string) {
	c.T.Helper()
	rendered, err := render(c.Ctx, helmArgs...)
	c.Must(err)
	c.Must(c.plane.apply(c.Ctx, rendered))
}

// ChartPod is the pod that the chart's Deployment makes by default.
func ChartPod(t T) *corev1.Pod {
	t.Helper()
	rendered, err := defaultChart()
	Must(t, err)
	template := rendered.deployment.Spec.Template.DeepCopy()
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Labels: template.Labels, Annotations: template.Annotations},
		Spec:       template.Spec,
	}
}
