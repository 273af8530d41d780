package hack_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	platform    = runtime.GOOS + "-" + runtime.GOARCH
	helmRelease = "get.helm.sh/helm-v4.2.0-" + platform + ".tar.gz"
)

// micromamba makes the programs that its packages would bring, and each prints how it was asked for.
const micromamba = `#!/bin/sh
asked="$*"
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin"
for name in moto_server kube-apiserver kube-controller-manager kube-scheduler kubectl; do
	printf '#!/bin/sh\necho %s %s\n' "$name" "$asked" >"$2/bin/$name"
	chmod +x "$2/bin/$name"
done
`

func program(name string) []byte { return []byte("#!/bin/sh\necho " + name + "\n") }

func archive(t *testing.T, folder string, names ...string) []byte {
	t.Helper()
	files := fstest.MapFS{folder: {Mode: os.ModeDir | 0o755}}
	for _, name := range names {
		files[folder+"/"+name] = &fstest.MapFile{Data: program(name), Mode: 0o755}
	}
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	packed := tar.NewWriter(zipped)
	require.NoError(t, packed.AddFS(files))
	require.NoError(t, packed.Close())
	require.NoError(t, zipped.Close())
	return out.Bytes()
}

// releases lays files out as their makers do.
func releases(t *testing.T) fstest.MapFS {
	t.Helper()
	site := fstest.MapFS{}
	withDigest := func(name string, data []byte) {
		site[name] = &fstest.MapFile{Data: data}
		site[name+".sha256"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%x", sha256.Sum256(data))}
	}
	withList := func(name, list string, data []byte) {
		site[name] = &fstest.MapFile{Data: data}
		site[list] = &fstest.MapFile{Data: fmt.Appendf(nil, "%064x  other.zip\n%x  %s\n", 0, sha256.Sum256(data), path.Base(name))}
	}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"} {
		withDigest("dl.k8s.io/release/v1.34.3/bin/linux/"+runtime.GOARCH+"/"+name, program(name))
	}
	for _, name := range []string{"linux-64", "linux-aarch64", "osx-64", "osx-arm64"} {
		withDigest("github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0/micromamba-"+name, []byte(micromamba))
	}
	const (
		linter     = "github.com/golangci/golangci-lint/releases/download/v2.12.2/golangci-lint-2.12.2-"
		prometheus = "github.com/prometheus/prometheus/releases/download/v2.42.0/"
	)
	withList(helmRelease, helmRelease+".sha256sum", archive(t, platform, "helm"))
	withList(linter+platform+".tar.gz", linter+"checksums.txt", archive(t, "golangci-lint-2.12.2-"+platform, "golangci-lint"))
	withList(prometheus+"prometheus-2.42.0."+platform+".tar.gz", prometheus+"sha256sums.txt",
		archive(t, "prometheus-2.42.0."+platform, "prometheus", "promtool"))
	return site
}

// fetch runs the script as on a machine without micromamba.
func fetch(t *testing.T, site fstest.MapFS, dir string, tools ...string) (string, error) {
	t.Helper()
	server := httptest.NewServer(http.FileServerFS(site))
	defer server.Close()
	// Reading the script ties the cached result of the test to it.
	script, err := os.ReadFile("tools.sh")
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), "bash", append([]string{"-c", string(script), "tools.sh"}, tools...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "MICROMAMBA=", "TOOLS=" + dir, "TOOLS_MIRROR=" + server.URL}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func output(t *testing.T, dir, name string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), filepath.Join(dir, "bin", name)).Output()
	require.NoError(t, err)
	return string(out)
}

func TestToolsComeFromTheirReleasesOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a folder")
	tools := []string{"kubernetes", "helm", "golangci-lint", "prometheus"}
	out, err := fetch(t, releases(t), dir, tools...)
	require.NoError(t, err, out)
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "helm", "golangci-lint", "prometheus", "promtool"} {
		assert.Contains(t, output(t, dir, name), name)
	}

	out, err = fetch(t, fstest.MapFS{}, dir, tools...)
	require.NoError(t, err, out)
	assert.Empty(t, out)
}

func TestAToolWithNoReleaseBringsMicromamba(t *testing.T) {
	dir := t.TempDir()
	out, err := fetch(t, releases(t), dir, "moto")
	require.NoError(t, err, out)
	assert.Contains(t, output(t, dir, "moto_server"), "--override-channels --channel conda-forge moto=5.1.22 flask flask-cors")
}

func TestAnUncheckedDownloadIsNotInstalled(t *testing.T) {
	const list = helmRelease + ".sha256sum"
	for name, test := range map[string]struct {
		damage func(fstest.MapFS)
		says   string
	}{
		"changed":          {func(site fstest.MapFS) { site[helmRelease].Data = archive(t, "other", "helm") }, "has the SHA-256"},
		"not listed":       {func(site fstest.MapFS) { site[list].Data = nil }, "gives none"},
		"no checksum file": {func(site fstest.MapFS) { delete(site, list) }, "cannot download"},
		"no release":       {func(site fstest.MapFS) { delete(site, helmRelease) }, "cannot download"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, site := t.TempDir(), releases(t)
			test.damage(site)
			out, err := fetch(t, site, dir, "helm")
			require.Error(t, err)
			assert.Contains(t, out, test.says)
			assert.NoFileExists(t, filepath.Join(dir, "bin", "helm"))

			out, err = fetch(t, releases(t), dir, "helm")
			require.NoError(t, err, out)
			assert.Equal(t, "helm\n", output(t, dir, "helm"))
		})
	}
}
