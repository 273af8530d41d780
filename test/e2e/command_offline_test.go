package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/test/rig"
)

// exits checks a command's code, what it says on either stream, and that a pipe gets nothing that steers a terminal.
func exits(t *testing.T, code int, result rig.Result, says ...string) string {
	t.Helper()
	all := result.Stdout + result.Stderr
	require.Equal(t, code, result.Code, all)
	assert.NotRegexp(t, `[\x1b\r\x{9b}\x{202e}]`, all)
	for _, pattern := range says {
		assert.Regexp(t, pattern, all)
	}
	return result.Stdout
}

func printed[T any](t *testing.T, output string) (result T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(output), &result), output)
	return result
}

// withoutCluster points kubectl's fallback at a port of the test's own, where nothing listens.
func withoutCluster(t *testing.T, env ...string) func(args ...string) rig.Result {
	env = append(env, "KUBERNETES_MASTER=http://"+rig.Address(t), "AWS_EC2_METADATA_DISABLED=true")
	return func(args ...string) rig.Result { return rig.Exec(t, rig.Binary(t), env, args...) }
}

func TestBadArgumentsExitWith2AndSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	lifeboat := withoutCluster(t)
	for args, says := range map[string]string{
		"stauts":                               `Did you mean this\?\s.*status`,
		"status -o yaml":                       "not one of text, json",
		"plan":                                 "give one node, or --all\nSee lifeboat plan --help",
		"plan a b":                             "give one node, or --all",
		"release":                              "give some nodes, or --all",
		"release a --all":                      "give some nodes, or --all",
		"drain":                                "at least 1 arg",
		"drain a --deadline 0":                 "it has passed",
		"drain a --deadline 2020-01-01T00:00Z": "it has passed",
		"drain a --deadline 2199-01-01T00:00":  "no zone",
	} {
		exits(t, 2, lifeboat(strings.Fields(args)...), says)
	}
	exits(t, 2, withoutCluster(t, "LIFEBOAT_LOG_FORMAT=xml")("run"), "LIFEBOAT_LOG_FORMAT.*not one of json, text")
}

func TestAMissingOrSilentClusterIsAFailureAndNoHang(t *testing.T) {
	t.Parallel()
	lifeboat := withoutCluster(t)
	exits(t, 1, lifeboat("status"), "there is no cluster to talk to")
	exits(t, 3, lifeboat("doctor"), "FAULT the API server", "lifeboat doctor FILE")

	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }))
	defer silent.Close()
	exits(t, 1, lifeboat("status", "--server", silent.URL, "--request-timeout", "100ms"), "no answer within 100ms")
	exits(t, 1, lifeboat("status", "--watch", "--server", silent.URL, "--request-timeout", "100ms"), "no answer within 100ms")
}

func TestDoctorChecksAFileOffline(t *testing.T) {
	t.Parallel()
	lifeboat, path := withoutCluster(t), filepath.Join(t.TempDir(), "config.yaml")
	exits(t, 3, lifeboat("doctor", path), "no such file")
	require.NoError(t, os.WriteFile(path, []byte("voluntary:\n  maxUnavailable: 2\n"), 0o600))
	assert.Equal(t, "ok    the config "+path+"\n", exits(t, 0, lifeboat("doctor", path)))
	require.NoError(t, os.WriteFile(path, []byte("voluntary:\n  maxUnavailable: many\nsqs:\n  maxhold: 1h\n"), 0o600))
	faults := []string{"line 2: voluntary.maxUnavailable", "line 4: sqs.maxhold: unknown key"}
	exits(t, 3, lifeboat("doctor", path), faults...)
	exits(t, 1, lifeboat("run", "--config", path), faults...)
}

func TestVersionNamesTheBuild(t *testing.T) {
	t.Parallel()
	lifeboat := withoutCluster(t)
	build := printed[struct{ Version, Platform string }](t, exits(t, 0, lifeboat("version", "-o", "json")))
	assert.NotEmpty(t, build.Version)
	assert.Equal(t, runtime.GOOS+"/"+runtime.GOARCH, build.Platform)
	assert.Contains(t, exits(t, 0, lifeboat("version")), "lifeboat "+build.Version+" go")
}

func TestCommandsSayThatTheCRDIsMissing(t *testing.T) {
	t.Parallel()
	bare := httptest.NewServer(http.NotFoundHandler())
	defer bare.Close()
	lifeboat := withoutCluster(t, "LIFEBOAT_SERVER="+bare.URL)
	exits(t, 1, lifeboat("status"), "install the chart")
	exits(t, 1, lifeboat("status", "--watch"), "install the chart")
}
