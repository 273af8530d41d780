//go:build dist

package dist

import (
	"debug/elf"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/test/rig"
)

const certificates = "/etc/ssl/certs/ca-certificates.crt"

// useOwnStorage gives buildah a store of the test's own, and settings that need no container runtime.
func useOwnStorage(t *testing.T) (env []string) {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "storage.conf")
	settings := fmt.Appendf(nil, "[storage]\ndriver = \"vfs\"\ngraphroot = %q\nrunroot = %q\n", dir+"/root", dir+"/run")
	require.NoError(t, os.WriteFile(file, settings, 0o600))
	for name, value := range map[string]string{"CONTAINERS_STORAGE_CONF": file, "BUILDAH_ISOLATION": "chroot"} {
		t.Setenv(name, value)
		env = append(env, name+"="+value)
	}
	return env
}

// makeBuilder makes an image of this machine's Go, shell and CA certificates, so that none is pulled.
func makeBuilder(t *testing.T, name string) {
	t.Helper()
	container := run(t, "", "buildah", "from", "scratch")
	root := run(t, "", "buildah", "mount", container)
	goroot := run(t, "", "go", "env", "GOROOT")
	libraries := regexp.MustCompile(`/\S+`).FindAllString(run(t, "", "ldd", "/bin/sh"), -1)
	run(t, "", "cp", slices.Concat([]string{"--parents", "-RL", "-t", root, goroot, "/bin/sh", certificates}, libraries)...)
	run(t, root, "mkdir", "tmp")
	run(t, "", "buildah", "config", "--env", "PATH="+goroot+"/bin",
		"--env", "GOCACHE=/cache", "--env", "GOMODCACHE=/modules", "--env", "GOPROXY=off", container)
	run(t, "", "buildah", "commit", "--rm", container, name)
}

// giveServiceAccount gives a container what a kubelet would for reaching the API server, and returns the variables.
func giveServiceAccount(t *testing.T, c *rig.Cluster, container string) (env []string) {
	t.Helper()
	token := strings.TrimSpace(c.Kubectl("create", "token", "lifeboat", "--namespace", rig.Namespace))
	for name, content := range map[string]string{"token": token, "ca.crt": string(c.Config.CAData), "namespace": rig.Namespace} {
		run(t, "", "buildah", "copy", "--chmod", "644", container, c.File(name, content), "/var/run/secrets/kubernetes.io/serviceaccount/")
	}
	server, err := url.Parse(c.Config.Host)
	require.NoError(t, err)
	return []string{"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()}
}

func TestTheImageDrainsANode(t *testing.T) {
	const builder = "localhost/builder"
	buildahEnv := useOwnStorage(t)
	makeBuilder(t, builder)
	run(t, rig.Path(), "go", "mod", "download")
	flags := fmt.Sprintf("--pull-never --build-arg BUILDER=%s --volume %s:/cache --volume %s:/modules",
		builder, run(t, "", "go", "env", "GOCACHE"), run(t, "", "go", "env", "GOMODCACHE"))
	run(t, rig.Path(), "make", "image", "ENGINE=buildah", "VERSION="+version, "IMAGE_FLAGS="+flags)

	container := run(t, "", "buildah", "from", "--pull-never", "localhost/lifeboat:"+version)
	var image struct {
		OCIv1 struct {
			Config struct {
				User       string
				Entrypoint []string
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(run(t, "", "buildah", "inspect", container)), &image))
	assert.Equal(t, "65532:65532", image.OCIv1.Config.User)
	root := run(t, "", "buildah", "mount", container)
	assert.FileExists(t, root+certificates)
	binary, err := elf.Open(root + "/usr/local/bin/lifeboat")
	require.NoError(t, err)
	defer binary.Close()
	assert.Nil(t, binary.Section(".interp"), "the binary is static")
	assert.Contains(t, run(t, "", "buildah", "run", container, "lifeboat", "version"), version, "kubectl exec finds it on PATH")

	drainsANode(t, func(c *rig.Cluster, env []string, config string) *rig.Process {
		run(t, "", "buildah", "copy", "--chmod", "644", container, config, "/etc/lifeboat/config.yaml")
		args := []string{"run", "--env", "LIFEBOAT_CONFIG=/etc/lifeboat/config.yaml"}
		for _, variable := range append(env, giveServiceAccount(t, c, container)...) {
			args = append(args, "--env", variable)
		}
		args = slices.Concat(args, []string{container}, image.OCIv1.Config.Entrypoint, rig.ChartPod(t).Spec.Containers[0].Args)
		return rig.Spawn(t, "buildah", append(buildahEnv, "PATH="+os.Getenv("PATH")), args...)
	})
}
