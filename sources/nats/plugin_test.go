package nats

import (
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/sources"
)

func open(t *testing.T, args ...string) (sources.Source, error) {
	plugin, flags := New(), pflag.NewFlagSet("", pflag.ContinueOnError)
	plugin.Flags(flags)
	require.NoError(t, flags.Parse(args))
	return plugin.Open(t.Context(), nil)
}

func TestWithNoURLThereIsNoSource(t *testing.T) {
	source, err := open(t)
	require.NoError(t, err)
	assert.Nil(t, source)
}

func TestURLsAreTakenAsSecretsHoldThem(t *testing.T) {
	for _, url := range []string{"localhost", "nats://u:p%2Fw@a:4222\n", "tls://a:4222, tls://b:4222", "wss://token@a/nats"} {
		source, err := open(t, "--nats-url", url)
		require.NoError(t, err, url)
		assert.Implements(t, (*sources.Doctor)(nil), source)
	}
}

func TestABadFlagIsNamedAndItsSecretIsNot(t *testing.T) {
	const server = "--nats-url=nats://localhost"
	for _, c := range []struct {
		says string
		args []string
	}{
		{"%2F", []string{"--nats-url=nats://u:hunter2/x@localhost"}},
		{"%2F", []string{"--nats-url=nats://hunter2:123/x@localhost"}},
		{"%23", []string{"--nats-url=nats://hunter2#x@localhost"}},
		{"%25", []string{"--nats-url=nats://u:hunter2%@localhost"}},
		{"%2C", []string{"--nats-url=nats://hunter2,x@localhost"}},
		{"must start with nats://", []string{"--nats-url=http://u:hunter2@localhost"}},
		{"--nats-url: is needed", []string{"--nats-token=hunter2"}},
		{"would not be used", []string{"--nats-url=nats://u:hunter2@localhost", "--nats-token=hunter2"}},
		{"not both", []string{server, "--nats-creds-file=a", "--nats-nkey-file=b"}},
		{"go together", []string{server, "--nats-cert-file=a"}},
		{"--nats-creds-file: no such file", []string{server, "--nats-creds-file=hunter2"}},
		{"--nats-nkey-file: no such file", []string{server, "--nats-nkey-file=hunter2"}},
		{"--nats-ca-file: no such file", []string{server, "--nats-ca-file=hunter2"}},
		{"--nats-key-file: no such file", []string{server, "--nats-cert-file=plugin.go", "--nats-key-file=hunter2"}},
	} {
		_, err := open(t, c.args...)
		require.ErrorContains(t, err, c.says, c.args)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheConfigSurvivesADump(t *testing.T) {
	plugin, again := New(), New()
	require.NoError(t, setting.Load([]byte("nats: {core: true, subject: ops.*.drain, maxForcedBySelector: 3}"), plugin))
	dumped, err := setting.Dump(plugin)
	require.NoError(t, err)
	require.NoError(t, setting.Load(dumped, again))
	assert.Equal(t, plugin, again)
	assert.NotEqual(t, New(), again)
}

func TestABadConfigSaysWhy(t *testing.T) {
	for config, says := range map[string]string{
		`{subject: "lifeboat.>"}`:                  "its own answers",
		`{subject: "*.rejected"}`:                  "its own answers",
		`{subject: "a.>.b"}`:                       "nats.subject",
		`{subject: "a b"}`:                         "nats.subject",
		`{statusSubject: "status.>"}`:              "wildcards",
		`{statusSubject: "status."}`:               "nats.statusSubject",
		`{rejectedSubject: lifeboat.status.wrong}`: "pass for a node",
		`{stream: a.b}`:                            "nats.stream",
		`{consumer: ""}`:                           "nats.consumer",
		`{statusStream: LIFEBOAT}`:                 "must differ",
	} {
		assert.ErrorContains(t, setting.Load([]byte("nats: "+config), New()), says, config)
	}
}
