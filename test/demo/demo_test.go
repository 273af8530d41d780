package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lifeboat/lifeboat/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestTheDemoTellsBothDrains(t *testing.T) {
	var out strings.Builder
	d := setUp(t, &screen{out: &out})
	d.spotWarning()
	d.maintenance()
	assert.Regexp(t, `(?s)Spot warning for.*node-1 +cordoned.*trainer-\w+ +SIGTERM[^\n]*do-not-evict.*Drained.*`+
		`Waiting:[^\n]*backup.*finished its work.*node-2 +cordoned.*Drained.*node-2 +down.*node-2 +back in service`, out.String())

	out.Reset()
	d.obey("spot node-1")
	d.obey("spot node-3")
	d.until("the typed warning drains its node", d.nodes[1].Cordoned)
	assert.Regexp(t, `(?s)no node "node-1".*node-3 +cordoned`, out.String())
}
