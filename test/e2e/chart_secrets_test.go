package e2e

import (
	"crypto/tls"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

// environment does a kubelet's part: it fills the pod's volume and resolves its variables. Secrets are by name/key.
func (m manifests) environment(t *testing.T, secrets map[string]string) (env []string) {
	t.Helper()
	pod, dir := m.pod(t).Spec, t.TempDir()
	write := func(name, content string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	secret := func(name, key string) string {
		require.Contains(t, secrets, name+"/"+key)
		return secrets[name+"/"+key]
	}
	for _, source := range pod.Volumes[0].Projected.Sources {
		if source.ConfigMap != nil {
			write("config.yaml", m.data(t, source.ConfigMap.Name, "config.yaml"))
			continue
		}
		for _, item := range source.Secret.Items {
			write(item.Path, secret(source.Secret.Name, item.Key))
		}
	}
	container := pod.Containers[0]
	for _, variable := range container.Env {
		value := strings.Replace(variable.Value, container.VolumeMounts[0].MountPath, dir, 1)
		if from := variable.ValueFrom; from != nil {
			value = secret(from.SecretKeyRef.Name, from.SecretKeyRef.Key)
		}
		env = append(env, variable.Name+"="+value)
	}
	return env
}

func TestChartGivesEachSettingToItsFlag(t *testing.T) {
	t.Parallel()
	objects := renderChart(t, `
config: {nodeSelector: pool=gpu}
dryRun: true
log: {level: debug, format: text}
sqs: {queueURLs: ["https://sqs.test/1/a", "https://sqs.test/1/b"], region: eu-west-1}
nats:
  urlSecret: {name: a}
  tokenSecret: {name: a}
  credsSecret: {name: b}
  nkeySecret: {name: b, key: seed}
  caSecret: {name: c}
  certSecret: {name: c}
  keySecret: {name: c}
webhook: {urlSecret: {name: d}}`)
	env := objects.environment(t, map[string]string{
		"a/url": "the URL", "a/token": "the token", "b/user.creds": "the creds", "b/seed": "the seed",
		"c/ca.crt": "the CA", "c/tls.crt": "the cert", "c/tls.key": "the key", "d/url": "the hook",
	})

	flags := map[string]string{}
	for _, variable := range env {
		if setting, ours := strings.CutPrefix(variable, "LIFEBOAT_"); ours {
			name, value, _ := strings.Cut(setting, "=")
			if content, err := os.ReadFile(value); err == nil {
				value = "a file of " + strings.TrimSpace(string(content))
			}
			flags[strings.ReplaceAll(strings.ToLower(name), "_", "-")] = value
		}
	}
	assert.Equal(t, map[string]string{
		"config": "a file of nodeSelector: pool=gpu", "namespace": rig.Namespace, "dry-run": "true", "log-level": "debug", "log-format": "text",
		"sqs-queue-url": "https://sqs.test/1/a,https://sqs.test/1/b", "aws-region": "eu-west-1", "webhook-url": "the hook",
		"nats-url": "the URL", "nats-token": "the token", "nats-creds-file": "a file of the creds", "nats-nkey-file": "a file of the seed",
		"nats-ca-file": "a file of the CA", "nats-cert-file": "a file of the cert", "nats-key-file": "a file of the key",
	}, flags)
	known := captures(`--([a-z-]+) `, rig.Exec(t, rig.Binary(t), nil, "run", "--help").Stdout)
	assert.Subset(t, known, slices.Collect(maps.Keys(flags)))
}

func TestChartsPodDrainsWithCredentialsFromSecrets(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	require.NoError(t, err)
	roots, err := cert.NewPoolFromBytes(certPEM)
	require.NoError(t, err)
	c.NATS = rig.StartNATS(t, func(options *server.Options) {
		options.Authorization = "sesame"
		options.TLSConfig = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}
	}, nats.Token("sesame"), nats.Secure(&tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots}))
	var called atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { called.Store(true) }))
	t.Cleanup(receiver.Close)

	objects := renderChart(t, `
sqs: {queueURLs: ["`+c.Queue.URL+`", "`+c.AWS.Queue("second").URL+`"]}
nats: {urlSecret: {name: a}, tokenSecret: {name: a}, caSecret: {name: a}, certSecret: {name: a}, keySecret: {name: a}}
webhook: {urlSecret: {name: b}}`)
	// A Secret that was made from a file ends in a newline.
	env := objects.environment(t, map[string]string{
		"a/url": c.NATS.URL + "\n", "a/token": "sesame\n", "b/url": receiver.URL + "\n",
		"a/ca.crt": string(certPEM), "a/tls.crt": string(certPEM), "a/tls.key": string(keyPEM),
	})
	nodes := c.AddNodes(2)
	c.Start(rig.NoSQS, rig.NoNATS, rig.Env(env...))

	c.NATS.Publish(rig.Event{ID: "chg-1", Node: nodes[0].Name, Mode: api.Forced})
	c.AWS.Queue("second").Send(fakeaws.Spot(nodes[1].Instance, fakeaws.SpotNotice))
	c.Eventually("the sender hears of the drain", c.NATS.Reported("chg-1", nodes[0], api.Drained))
	c.Eventually("the second queue's node is drained", nodes[1].In(api.Drained))
	c.Eventually("the webhook is called", called.Load)

	inPod := slices.Concat(c.AWS.Env(), env, []string{"KUBECONFIG=" + c.AccountKubeconfig(objects.pod(t).Spec.ServiceAccountName)})
	doctor := rig.Exec(t, rig.Binary(t), inPod, "doctor")
	assert.Zero(t, doctor.Code, doctor.Stdout+doctor.Stderr)
	assert.Contains(t, doctor.Stdout, "second", "doctor sees the pod's settings")
}
