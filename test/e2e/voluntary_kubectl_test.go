package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

func TestAnInterruption(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.AddNode()
	c.StartLeader(noNodeBudget)
	sideBySide(t, c,
		isAskedForByApplyAndCancelledByDelete,
		isRefusedWithTheFieldOfABadValue,
		keepsItsNodeAndItsEnd,
		saysSoIfItsNodeIsMisspelt,
		isDeletedADayAfterItsEndUnlessMadeByHand,
	)
}

func handWritten(name, spec string) string {
	return fmt.Sprintf("{apiVersion: lifeboat.sh/v1alpha1, kind: Interruption, metadata: {name: %s}, spec: {%s}}", name, spec)
}

func isAskedForByApplyAndCancelledByDelete(t *testing.T, c *rig.Cluster) {
	node := c.AddNode()
	node.AddPod("web")
	manifest := "---\n" + handWritten("new-disk", "node: {name: "+node.Name+"}, deadline: 2099-01-01T02:00:00.5+02:00")
	c.Apply(manifest)
	i := node.Interruption()
	assert.Contains(t, awaitDrained(c, i), "lifeboat release "+node.Name)
	assert.Equal(t, api.Voluntary, i.Spec.Mode)
	assert.Regexp(t, "new-disk +"+node.Name+" +voluntary +Drained", c.Kubectl("get", "intr", "new-disk"))

	c.Apply(manifest)
	c.Get(i)
	assert.Equal(t, node.Get().UID, i.Spec.Node.UID, "applying it again keeps it tied to its node")
	c.Kubectl("delete", "interruption", "new-disk")
	c.Eventually("the node is given back", node.Released)
	awaitUnmarked(c, node)
}

// One stored value that cannot be decoded would break the watch of every Interruption.
func isRefusedWithTheFieldOfABadValue(t *testing.T, c *rig.Cluster) {
	const node = "node: {name: worker}, "
	bad := map[string]string{
		"mode: forced":                      "spec.node",
		"node: {}":                          "name is required",
		`node: {name: ""}`:                  "spec.node.name",
		"node: {name: Worker_7}":            "spec.node.name",
		"node: worker":                      "spec.node",
		node + "mode: drain":                "spec.mode",
		node + "until: tomorrow":            "spec.until",
		node + "end: true":                  "spec.end",
		node + "whenBlocked: evict":         "spec.whenBlocked",
		node + "deadLine: soon":             "spec.deadLine",
		node + "maxUnavailable: 0":          "spec.maxUnavailable",
		node + "maxUnavailable: 1.5":        "spec.maxUnavailable",
		node + "maxUnavailable: 101%":       "spec.maxUnavailable",
		node + "maxUnavailable: 9999999999": "spec.maxUnavailable",
		node + `event: {sentAt: "2027-02-30T00:00:00.000000Z"}`:                      "spec.event.sentAt",
		node + `notBefore: "2027-03-02T00:00:00Z", deadline: "2027-03-01T00:00:00Z"`: "notBefore must not be after the deadline",
	}
	for _, field := range []string{"deadline", "notBefore", "downAt", "rebootAfter", "expiresAt"} {
		for _, stamp := range []string{
			"", "2h", "2027-03-01", "2027-03-01T02:00:00", "2027-03-01 02:00:00Z", "2027-03-01t02:00:00z", "2027-03-01T02:00Z",
			"2027-02-30T02:00:00Z", "2027-03-01T24:00:00Z", "2027-03-01T23:59:60Z", "2027-03-01T02:00:00+0200", "2027-03-01T02:00:00:5Z",
		} {
			bad[fmt.Sprintf("%s%s: %q", node, field, stamp)] = "spec." + field
		}
	}
	for spec, says := range bad {
		var object unstructured.Unstructured
		require.NoError(t, yaml.Unmarshal([]byte(handWritten("bad", spec)), &object.Object))
		assert.ErrorContains(t, c.Client.Create(c.Ctx, &object, client.DryRunAll, client.FieldValidation("Strict")), says, spec)
	}
}

func keepsItsNodeAndItsEnd(t *testing.T, c *rig.Cluster) {
	i := c.AddNode().Interrupt(api.Terms{Mode: api.Notify})
	endWith(c, i, api.Cancel)
	merge := func(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }
	require.ErrorContains(t, c.Client.Patch(c.Ctx, i, merge(`{"spec": {"node": {"name": "another"}}}`)), "name cannot be changed")
	require.ErrorContains(t, c.Client.Patch(c.Ctx, i, merge(`{"spec": {"end": null}}`)), "end cannot be taken back")
	require.ErrorContains(t, c.Client.Status().Patch(c.Ctx, i, merge(`{"status": {"phase": "Draining"}}`)), "stays finished")
}

func saysSoIfItsNodeIsMisspelt(t *testing.T, c *rig.Cluster) {
	i := c.NewNode(rig.NodeName("worker-77")).Interrupt(api.Terms{})
	assert.Contains(t, awaitStatus(c, i, api.Completed, ""), "no node named worker-77")
}

func isDeletedADayAfterItsEndUnlessMadeByHand(_ *testing.T, c *rig.Cluster) {
	const day = 24 * time.Hour
	finished := func(id string, deadline time.Time) *api.Interruption {
		node := c.AddNode()
		c.NATS.Publish(rig.Event{ID: id, Node: node.Name, Deadline: deadline})
		i := node.Interruption()
		c.NATS.Publish(rig.Event{ID: id, Node: node.Name, Action: api.Complete})
		c.Eventually("the sender is answered", c.NATS.Reported(id, node, api.Completed))
		return i
	}
	old, recent, dueLater := finished("old", time.Time{}), finished("recent", time.Time{}), finished("due-later", time.Now().Add(2*time.Hour))
	byHand := c.AddNode().Interrupt(api.Terms{})
	endWith(c, byHand, api.Complete)

	c.Backdate(recent, day-time.Hour)
	c.Backdate(dueLater, day+time.Hour)
	c.Backdate(byHand, 10*day)
	c.Backdate(old, day+time.Hour)
	c.Eventually("the old one is deleted", func() bool { return !c.Get(old) })
	c.Never(aWhile, "another one is", func() bool { return !c.Get(recent) || !c.Get(dueLater) || !c.Get(byHand) })
}
