package nats

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/sources"
)

// fleet is ten nodes: two in rack a and eight in rack b.
type fleet struct{ sources.Store }

func (fleet) Nodes() (nodes []*corev1.Node) {
	for i, rack := range "aabbbbbbbb" {
		nodes = append(nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), Labels: map[string]string{"rack": string(rack)}}})
	}
	return nodes
}

func TestASelectorCannotForceMoreThanItsShare(t *testing.T) {
	const deadline = `,"deadline":"2027-03-01T06:00:00Z"`
	r := &run{source: &source{config: New().NATS}, store: fleet{}}
	for fields, says := range map[string]string{
		`"rack=a","mode":"forced"`:                   "",
		`"rack=a"` + deadline:                        "",
		`"rack"`:                                     "",
		`"rack","mode":"cordon"` + deadline:          "",
		`"rack","mode":"forced","action":"complete"`: "",
		`"rack=b","mode":"forced"`:                   "would force 8 of 10 nodes, and nats.maxForcedBySelector allows 2",
		`"rack=b","maxUnavailable":1` + deadline:     "with a deadline can force 8 of 10 nodes",
		`"!no-such-label","mode":"forced"`:           "would force 10 of 10 nodes",
		`"rack!=","mode":"forced"`:                   "would force 10 of 10 nodes",
	} {
		m, _ := messageOf(t, selecting(fields))
		if refusal := r.forcesTooMany(m.event); says == "" {
			assert.Nil(t, refusal, fields)
		} else if assert.NotNil(t, refusal, fields) {
			assert.ErrorContains(t, refusal, "nodeSelector: "+says)
		}
	}
}
