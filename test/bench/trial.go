package main

import (
	"crypto/sha256"
	"fmt"
	"math"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

// contender is who drains the nodes.
type contender string

const (
	limit     contender = "limit"
	lifeboat  contender = "lifeboat"
	tunedPeer contender = "nth-tuned"
	peer      contender = "nth"
)

const (
	// awsLatency is a round trip inside a region.
	awsLatency = 10 * time.Millisecond
	// inTime leaves a pod its 30s of grace within a Spot notice.
	inTime = fakeaws.SpotNotice - 30*time.Second
	// tooLate stands for a time that is longer than that.
	tooLate = math.MaxFloat64
	// settle lets the work of setting up die down before the clock starts.
	settle = 3 * time.Second
	// longWait bounds a wait that no deadline does.
	longWait = 30 * time.Minute
)

// The pods of app run. Those of backdrop only exist, where a trial runs no others.
const app, backdrop = "web", "backdrop"

// trial is one run of a row by one contender.
type trial struct {
	*rig.Cluster

	test     rig.T
	options  options
	who      contender
	measured *results
	process  *rig.Process
	replica  *rig.Replica
}

func newTrial(t rig.T, o options, who contender, measured *results) *trial {
	return &trial{test: t, options: o, who: who, measured: measured}
}

// newCluster is the first step of every row.
func (t *trial) newCluster(options ...rig.Option) {
	t.Cluster = rig.New(t.test, append(options, rig.Fresh)...)
	t.AWS.SetFaults(fakeaws.Faults{Latency: awsLatency})
}

// newLargeCluster has so many nodes that all hold pods, and returns the first. Only its pods run.
func (t *trial) newLargeCluster(size, podsEach int) *rig.Node {
	t.newCluster(rig.OnlyRun(app))
	t.Fill(t.addNodes(size-1), backdrop, podsEach)
	return t.addFullNodes(1, podsEach)[0]
}

func (t *trial) addNodes(size int, options ...rig.NodeOption) []*rig.Node {
	nodes := t.AddNodes(size, append(options, withImages)...)
	for _, node := range nodes {
		t.AWS.AddInstance(node.Instance, node.Name)
	}
	return nodes
}

func (t *trial) addFullNodes(size, podsEach int, options ...rig.PodOption) []*rig.Node {
	nodes := t.addNodes(size)
	t.Fill(nodes, app, podsEach, options...)
	return nodes
}

// withImages makes a node as large an object as a real one, most of which is its list of images.
func withImages(node *corev1.Node) {
	for i := range 30 {
		name := fmt.Sprint("images.test/platform/service-", i)
		names := []string{name + ":1.0.0", fmt.Sprintf("%s@sha256:%x", name, sha256.Sum256([]byte(name)))}
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: names, SizeBytes: 100e6})
	}
}

// runtimeEnv is how the chart sets up the Go runtime.
func runtimeEnv(t rig.T) (env []string) {
	for _, variable := range rig.ChartPod(t).Spec.Containers[0].Env {
		if strings.HasPrefix(variable.Name, "GO") {
			env = append(env, variable.Name+"="+variable.Value)
		}
	}
	return env
}

// start starts the contender, and counts requests from then on.
func (t *trial) start(options ...rig.ReplicaOption) {
	switch t.who {
	case limit:
	case lifeboat:
		options = append(options, rig.Env(runtimeEnv(t.T)...))
		t.replica = t.StartLeader(options...)
		t.process = t.replica.Process
		for range t.options.replicas - 1 {
			t.Start(options...)
		}
	case peer, tunedPeer:
		t.process = t.startPeer()
	}
	t.Sleep(settle)
	t.ForgetRequests()
}

func (t *trial) startPeer() *rig.Process {
	const account = "peer"
	t.Kubectl("create", "serviceaccount", account, "--namespace", rig.Namespace)
	t.Kubectl("create", "clusterrolebinding", account, "--clusterrole=cluster-admin", "--serviceaccount="+rig.Namespace+":"+account)
	flags := []string{"--enable-sqs-termination-draining", "--queue-url=" + t.Queue.URL, "--aws-endpoint=" + t.AWS.URL, "--node-name=none"}
	if t.who == tunedPeer {
		flags = append(flags, "--workers=500", "--kube-api-qps=5000", "--kube-api-burst=5000", "--check-tag-before-draining=false")
	}
	process := rig.Spawn(t.T, t.options.peer, append(t.AWS.Env(), "KUBECONFIG="+t.AccountKubeconfig(account)), flags...)
	t.Eventually("the peer has started", process.Logged("has started successfully"))
	return process
}

// spot warns of the loss of nodes.
func (t *trial) spot(nodes ...*rig.Node) {
	if t.who == limit {
		t.drainBare(nodes, manyAtOnce)
		return
	}
	messages := make([]string, len(nodes))
	for i, node := range nodes {
		messages[i] = fakeaws.Spot(node.Instance, fakeaws.SpotNotice)
	}
	t.Queue.Send(messages...)
}

// timeDrain calls send, and returns the seconds until so many more pods have had their SIGTERM, and how many did in time.
func (t *trial) timeDrain(pods int, send func()) (took float64, stopped int) {
	before, sent := len(t.Stops()), time.Now()
	send()
	all := t.Stopped(before + pods)
	t.Within(longWait, "the time is up", func() bool { return all() || time.Since(sent) > inTime })
	for _, stop := range t.Stops()[before:] {
		if after := stop.At.Sub(sent); after <= inTime {
			took, stopped = after.Seconds(), stopped+1
		}
	}
	if stopped < pods {
		took = tooLate
	}
	return took, stopped
}

// timeSpot is timeDrain of a Spot warning for each node.
func (t *trial) timeSpot(pods int, nodes ...*rig.Node) float64 {
	took, _ := t.timeDrain(pods, func() { t.spot(nodes...) })
	return took
}

// timeUntil waits for a condition, and returns the seconds since a start. It can be 40ms late.
func (t *trial) timeUntil(start time.Time, what string, condition func() bool) float64 {
	t.Within(longWait, what, condition)
	return time.Since(start).Seconds()
}

func (t *trial) record(name string, u unit, value float64) { t.measured.add(name, u, t.who, value) }

const lastSIGTERM = "last SIGTERM"

// recordCost records the requests since the start for each piece of work, and the peak memory. The lease's go
// by time, not by work, and are left out.
func (t *trial) recordCost(pieces int, piece string) {
	if t.who != limit {
		t.record("requests per "+piece, each, float64(t.workRequests())/float64(max(pieces, 1)))
	}
	t.recordMemory()
}

func (t *trial) recordMemory() {
	if t.who != limit {
		peak, err := t.process.PeakMiB()
		t.Must(err)
		t.record("peak memory", mib, peak)
	}
}
