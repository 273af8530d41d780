//go:build dist

// Package dist checks that each way of getting Lifeboat gives a binary that works away from the checkout.
package dist

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

const version = "0.0.0-test"

// zonedConfig needs a time zone, which an image has only if the binary brings it.
const zonedConfig = `voluntary: {windows: [{schedule: "0 2 * * 6", duration: 4h, timeZone: Europe/Berlin}]}`

func TestMain(m *testing.M) { rig.Main(m) }

// run runs a command in a folder, with the test's own environment, and returns its output.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, out, &stderr)
	return strings.TrimSpace(string(out))
}

// drainsANode sends a Spot warning to the replica that start runs, in an environment and with a config file.
func drainsANode(t *testing.T, start func(c *rig.Cluster, env []string, config string) *rig.Process) {
	t.Helper()
	c := rig.New(t)
	node := c.AddNode()
	node.AddPods("web", 3, rig.DoNotEvict)

	env := append(c.AWS.Env(), "LIFEBOAT_NAMESPACE="+rig.Namespace, "LIFEBOAT_HTTP_ADDRESS="+rig.Address(t), "LIFEBOAT_SQS_QUEUE_URL="+c.Queue.URL)
	replica := start(c, env, c.File("config.yaml", zonedConfig))

	c.Queue.Send(fakeaws.Spot(node.Instance, fakeaws.SpotNotice))
	c.Eventually("the node is drained", func() bool { return replica.Exited() || node.In(api.Drained)() })
	require.False(t, replica.Exited(), replica.Log())
	assert.True(t, node.Empty())
	replica.Terminate()
	c.Eventually("the replica stops", replica.Exited)
}

func installedBinaryDrainsANode(t *testing.T, bin string) {
	t.Helper()
	drainsANode(t, func(c *rig.Cluster, env []string, config string) *rig.Process {
		return rig.Spawn(t, "env", env, "--chdir", bin, "./lifeboat", "run", "--config", config, "--kubeconfig", c.AccountKubeconfig("lifeboat"))
	})
}

func TestTheArchiveHoldsAKubectlPluginThatDrainsANode(t *testing.T) {
	run(t, rig.Path(), "make", "dist", "VERSION="+version, "PLATFORMS=linux/"+runtime.GOARCH)
	archive, chart := "lifeboat_"+version+"_linux_"+runtime.GOARCH+".tar.gz", "lifeboat-"+version+".tgz"
	checked := run(t, rig.Path("dist"), "sha256sum", "--check", "checksums.txt")
	assert.ElementsMatch(t, []string{archive + ": OK", chart + ": OK"}, strings.Split(checked, "\n"))
	assert.Contains(t, run(t, rig.Path("dist"), rig.Tool(t, "helm"), "template", chart), `image: "localhost/lifeboat:`+version)

	bin := t.TempDir()
	run(t, bin, "tar", "-xzf", rig.Path("dist", archive), "--strip-components=1", "--exclude=LICENSE")
	require.NoError(t, os.Symlink(rig.Tool(t, "kubectl"), filepath.Join(bin, "kubectl")))
	kubectl := func(args ...string) string {
		return rig.Exec(t, filepath.Join(bin, "kubectl"), []string{"PATH=" + bin}, args...).Stdout
	}
	assert.Contains(t, kubectl("lifeboat", "version"), version)
	assert.Contains(t, kubectl("__complete", "lifeboat", "sta"), "status")
	installedBinaryDrainsANode(t, bin)
}

func TestAnInstallFromAGitURLDrainsANode(t *testing.T) {
	clone, bin := t.TempDir(), t.TempDir()
	run(t, clone, "git", "clone", "file://"+rig.Path(), ".")
	run(t, clone, "env", "GOBIN="+bin, "go", "install", "./cmd/lifeboat")
	require.NoError(t, os.RemoveAll(clone))
	installedBinaryDrainsANode(t, bin)
}
