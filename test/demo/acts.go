package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

// beat is time for the viewer to read.
const beat = 2 * time.Second

type demo struct {
	*rig.Cluster
	*narrator

	nodes []*rig.Node
}

func setUp(t rig.T, s *screen, options ...rig.Option) *demo {
	s.heading("Lifeboat on a throwaway cluster", "All on loopback. The kubelets and SQS are simulated; the rest is real.")
	c := rig.New(t, options...)
	c.StartControllers()
	s.done("etcd, kube-apiserver, controller-manager, scheduler, NATS and a queue")
	c.StartLeader()
	c.Start()
	s.done("two replicas of Lifeboat, with only the chart's rights")

	first := c.AddNode()
	pace := []rig.PodOption{rig.Startup(time.Second), rig.Shutdown(time.Second)}
	c.AddDeployment("web", 2, pace...)
	c.AddBudget("web", rig.MaxUnavailable(1))
	c.AddDeployment("api", 1, append(pace, rig.Surge)...)
	c.AddDeployment("trainer", 1, append(pace, rig.DoNotEvict, rig.Grace(10*time.Minute), onNodes("gpu"))...)
	s.done("web has a budget of one pod at a time; api has one replica, and asks to surge")
	return &demo{c, newNarrator(c, s), []*rig.Node{first, c.AddNode(), c.AddNode(rig.NodeLabel(poolLabel, "gpu"))}}
}

const poolLabel = "pool"

// onNodes makes the scheduler prefer a pool.
func onNodes(pool string) rig.PodOption {
	return func(pod *corev1.Pod) {
		inPool := corev1.NodeSelectorRequirement{Key: poolLabel, Operator: corev1.NodeSelectorOpIn, Values: []string{pool}}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
				{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{inPool}}},
			},
		}}
	}
}

func (d *demo) spotWarning() {
	node := d.nodes[0]
	d.act("1. A Spot warning", "The machine goes in two minutes, so the drain is forced: every pod must get its SIGTERM in time.")
	d.sendSpot(node)
	d.until("the node is drained", node.In(api.Drained))
	d.until("every pod has moved", func() bool { return d.HasReady("web", 2)() && d.HasReady("api", 1)() && d.HasReady("trainer", 1)() })
	d.say("EC2", "takes the machine back, with %s still to go", time.Until(node.Interruption().Spec.Deadline.Time).Round(time.Second))
	node.Delete()
	d.nodes = d.nodes[1:]
	d.until("the Interruption is complete", node.In(api.Completed))
	d.Sleep(beat)
}

func (d *demo) maintenance() {
	node := d.nodes[0]
	job := d.addJob("backup", node)
	d.act("2. Planned maintenance", "Nothing is lost by waiting, so the drain is voluntary: do-not-evict holds it back.")
	event := rig.Event{ID: "chg-1042", Node: node.Name, Until: api.UntilReboot}
	body, err := json.Marshal(event)
	d.Must(err)
	d.sendEvent(string(body))
	d.until("the drain waits for the job", node.WaitsFor(api.ForProtection))
	d.Never(beat, "the node is touched while the job runs", func() bool { return node.Cordoned() || node.Stopped(1)() })

	d.Finish(job)
	d.until("the sender hears that the node is drained", d.NATS.Reported(event.ID, node, api.Drained))
	d.say("NATS", "the sender reads Drained on lifeboat.status.%s, and reboots it", node.Name)
	node.PowerOff()
	d.until("the node is down", func() bool { return true })
	d.Sleep(beat)
	node.Reboot()
	d.until("the node is back in service", func() bool { return node.Released() && node.In(api.Completed)() })
	d.screen.line("")
	d.showPods()
}

func (d *demo) act(title, subtitle string) {
	d.screen.line("")
	d.screen.heading(title, subtitle)
	d.showPods()
	d.screen.line("")
	d.Sleep(beat)
	d.begin()
}

// until narrates while it waits for a condition.
func (d *demo) until(what string, condition func() bool) {
	d.Eventually(what, func() bool {
		d.catchUp()
		return condition()
	})
	d.Sleep(100 * time.Millisecond) // the watches can be a moment behind
	d.catchUp()
}

func (d *demo) sendSpot(node *rig.Node) {
	d.say("SQS", "Spot warning for %s, which is %s", node.Instance, node.Name)
	d.Queue.Send(fakeaws.Spot(node.Instance, fakeaws.SpotNotice))
}

func (d *demo) sendEvent(body string) {
	d.say("NATS", "%s", body)
	d.NATS.PublishText(body)
}

// addJob starts a protected Job on a node, and returns its pod.
func (d *demo) addJob(name string, node *rig.Node) *corev1.Pod {
	template := rig.Template(name, rig.DoNotEvict)
	template.Spec.NodeName, template.Spec.RestartPolicy = node.Name, corev1.RestartPolicyNever
	d.Create(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: template.Namespace}, Spec: batchv1.JobSpec{Template: template}})
	d.Eventually("the job runs", d.HasReady(name, 1))
	return &d.Pods(name)[0]
}

func (d *demo) showPods() {
	for _, node := range d.nodes {
		var names []string
		for _, pod := range slices.DeleteFunc(node.Pods(), func(pod corev1.Pod) bool { return finished(&pod) }) {
			name := podName(&pod)
			if protected(&pod) {
				name += d.screen.paint(yellow, " (do-not-evict)")
			}
			names = append(names, name)
		}
		if len(names) == 0 {
			names = []string{d.screen.paint(dim, "no pods")}
		}
		d.screen.line("%s  %s", d.screen.paint(bold, fmt.Sprintf("%*s", timeWidth, node.Name)), strings.Join(names, "  "))
	}
}
