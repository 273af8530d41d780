package main

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

// slowStart is how long a pod takes to become Ready in the surge row.
const slowStart = 5 * time.Second

// withAndWithoutSurge drains a node that holds every replica of a Deployment, in each way that it can be set up.
func withAndWithoutSurge(t *trial, replicas int) {
	t.newCluster()
	t.start(rig.Config("voluntary: {maxUnavailable: 100%}"))
	for _, way := range []struct {
		app, name string
		budget    bool
		maxSurge  string
	}{
		{"plain", "no budget", false, ""},
		{"budgeted", "budget", true, ""},
		{"quarter", "budget, surge 25%", true, "25%"},
		{"all", "budget, surge 100%", true, "100%"},
	} {
		node := t.addNodes(1, rig.NodeLabel("pool", way.app))[0]
		deployment := rig.NewDeployment(way.app, replicas, rig.Startup(slowStart))
		deployment.Spec.Template.Spec.NodeSelector = map[string]string{"pool": way.app}
		if way.maxSurge != "" {
			deployment.Spec.Template.Annotations["lifeboat.sh/surge"] = "true"
			deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.Parse(way.maxSurge))}
		}
		t.Deploy(deployment)
		if way.budget {
			t.AddBudget(way.app, rig.MaxUnavailable(1))
		}
		t.AddService(way.app)
		t.addNodes(1, rig.NodeLabel("pool", way.app))

		endpoints, asked := t.WatchEndpoints(way.app), time.Now()
		node.Interrupt(api.Terms{Mode: api.Voluntary})
		t.record(way.name+": drained", seconds, t.timeUntil(asked, "the node is drained", node.In(api.Drained)))
		t.Eventually("the replacements are Ready", t.HasReady(way.app, replicas))
		t.Eventually("they serve", endpoints.Is(replicas))
		t.record(way.name+": no endpoint", seconds, endpoints.AtZero().Seconds())
		t.record(way.name+": fewest ready", count, float64(endpoints.Least()))
	}
}
