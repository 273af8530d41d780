// Package e2e tests the real binary on the local cluster of package rig.
package e2e

import (
	"testing"

	"github.com/lifeboat/lifeboat/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
