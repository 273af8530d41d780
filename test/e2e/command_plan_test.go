package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

type commandPlan struct {
	Mode            api.Mode
	Start, Deadline time.Time
	Blockers        []struct{ Cause api.Cause }
	Pods            []struct {
		Pod, Fate string
		LastCall  time.Time
	}
}

func (p commandPlan) causes() (causes []api.Cause) {
	for _, blocker := range p.Blockers {
		causes = append(causes, blocker.Cause)
	}
	return causes
}

func TestPlanShowsEveryBlockerAndEachPodsFate(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	busy := c.AddNode()
	c.AddDeployment("api", 1, rig.Surge)
	c.AddDeployment("db", 1, rig.Grace(5*time.Minute))
	c.AddBudget("db", rig.MinAvailable(1))
	c.AddBudget("api", rig.MinAvailable(1))
	c.AddDeployment("web", 2)
	busy.AddPod("job", rig.DoNotEvict, rig.CPU("4"))
	idle, outside := c.AddNode(rig.NodeCPU("2")), c.AddNode(rig.NodeCPU("2"), rig.NodeLabel("unmanaged", ""))
	opens := time.Now().UTC().Add(5 * time.Hour).Truncate(time.Hour)
	c.StartLeader(rig.Config(fmt.Sprintf(`{nodeSelector: "!unmanaged", voluntary: {maxUnavailable: 1, windows: [{schedule: "0 %d * * *", duration: 1h}]}}`, opens.Hour())))
	plan := func(code int, args ...string) commandPlan {
		return printed[commandPlan](t, exits(t, code, c.Lifeboat(append([]string{"plan", "-o", "json"}, args...)...)))
	}

	assert.Equal(t, opens, plan(3, idle.Name).Start)
	exits(t, 3, c.Lifeboat("plan", idle.Name), `would start in \dh`, "No pod would be moved")
	exits(t, 3, c.Lifeboat("plan", outside.Name, "--forced"), "outside the config's nodeSelector")
	exits(t, 1, c.Lifeboat("plan", "nod-1"), "there is no node named nod-1")

	idle.Cordon()
	exits(t, 0, c.Lifeboat("pause"))
	blocked := plan(3, busy.Name)
	assert.Equal(t, []api.Cause{api.ForResume, api.ForProtection, api.ForBudget, api.ForWindow, api.ForPlace, api.ForRoom}, blocked.causes())
	assert.Zero(t, blocked.Start)
	exits(t, 0, c.Lifeboat("resume"))
	assert.Equal(t, []api.Cause{api.ForUncordon, api.ForWindow}, plan(3, idle.Name).causes())
	exits(t, 3, c.Lifeboat("plan", busy.Name, "--deadline", "3h"), "It would turn forced in 1(69|70)m",
		`default/api-\S+ +surge`, `default/db-\S+ +wait +300s .*default/db has no room`, `default/job +wait .*do-not-evict`, `default/web-\S+ +evict`)

	forced := plan(0, busy.Name, "--forced", "--deadline", "2m")
	var fates []string
	for _, pod := range forced.Pods {
		fates = append(fates, pod.Fate)
	}
	assert.Equal(t, []string{"surge", "wait", "evict", "evict", "evict"}, fates)
	assert.InDelta(t, 65, forced.Deadline.Sub(forced.Pods[1].LastCall).Seconds(), 5, "half of the notice, and the margin")
	assert.Equal(t, api.Forced, plan(0, busy.Name, "--deadline", "5m").Mode, "it would escalate at once")

	var risks []string
	for _, risk := range printed[[]struct{ Pod, Kind string }](t, exits(t, 3, c.Lifeboat("plan", "--all", "-o", "json"))) {
		risks = append(risks, risk.Pod[:len("default/db")]+" "+risk.Kind)
	}
	assert.Equal(t, []string{
		"default/db budget", "default/db grace", "default/db single-replica", "default/jo single-replica", "default/we single-node",
	}, risks, "a pod that will surge is no risk")
	assert.NotContains(t, exits(t, 3, c.Lifeboat("plan", "--all", "--deadline", "10m")), "grace")

	assert.Empty(t, c.Interruptions())
	assert.Empty(t, c.Stops())
	assert.True(t, busy.Released())
}

func TestADryRunLogsItsPlanAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	spot, maintained := c.AddNode(), c.AddNode()
	spot.AddPod("web")
	maintained.AddPod("job", rig.DoNotEvict)
	c.ForgetRequests()
	replica := c.Start(rig.Flags("--dry-run", "--log-format", "text"), rig.Config("conditions: {onNodeDeletion: true, rules: [{type: KernelDeadlock}]}"))
	c.Queue.Send(fakeaws.Spot(spot.Instance, fakeaws.SpotNotice), fakeaws.ScaleIn(spot.Instance).EventBridge())
	maintained.SetCondition("KernelDeadlock", corev1.ConditionTrue, time.Now())

	c.Eventually("the forced drain is logged", replica.Logged("pod=default/web fate=evict"))
	c.Eventually("the hook is logged", replica.Logged("kind=ScaleIn"))
	c.Eventually("the blocked drain is logged", replica.Logged("pod=default/job fate=wait"))
	replica.Terminate()
	assert.Zero(t, replica.ExitCode())
	assert.Empty(t, slices.DeleteFunc(c.Requests(), func(r rig.Request) bool { return slices.Contains([]string{"get", "list", "watch"}, r.Verb) }))
	assert.Equal(t, 2, c.Queue.Len())
	assert.Empty(t, c.Interruptions())
}

func TestDoctorSaysHowToMendAnInstallation(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	node := c.AddNode()
	exits(t, 3, c.Lifeboat("doctor", "-n", rig.Namespace), "ok +the rights", "FAULT the leader\n +no controller is running")
	c.StartLeader()
	inPod := []string{"doctor", "--kubeconfig", c.AccountKubeconfig("lifeboat"), "-n", rig.Namespace, "--sqs-queue-url", c.Queue.URL, "--nats-url", c.NATS.URL}
	assert.NotContains(t, exits(t, 0, c.Lifeboat(inPod...), "ok +the leader", "ok +delivery delay", "ok .*NATS"), "FAULT")

	c.Queue.SetDelay(time.Minute)
	c.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: rig.Namespace, Name: "nobody"}})
	exits(t, 3, c.Lifeboat("doctor", "--service-account", "nobody", "--sqs-queue-url", c.Queue.URL),
		"it may not .*create pods/eviction", "Upgrade the chart", "DelaySeconds=0", "found 2 faults")
	findings := printed[[]struct{ Check, Fault string }](t, exits(t, 0, c.Lifeboat("doctor", "-o", "json")))
	assert.Equal(t, "the API server", findings[0].Check)

	nobody := "--kubeconfig=" + c.AccountKubeconfig("nobody")
	exits(t, 1, c.Lifeboat("status", nobody), `cannot list resource "interruptions"`)
	exits(t, 1, c.Lifeboat("drain", node.Name, nobody), `cannot get resource "nodes"`)
	exits(t, 1, c.Lifeboat("pause", nobody), "say with --namespace where Lifeboat is")
}
