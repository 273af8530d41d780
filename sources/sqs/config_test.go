package sqs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/setting"
)

const byPool = `
kinds:
  ScaleIn:
    nodes:
      - {nodeSelector: pool=gpu, mode: Voluntary}
      - {nodeSelector: pool, mode: cordon}
sqs: {autoScalingGroups: ["prod-*", "a.b?"]}`

func TestTheFirstMatchingGroupGivesTheMode(t *testing.T) {
	policy := configured(t, byPool).kinds.policy(kindScaleIn)
	labelled := func(key, value string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{key: value}}}
	}
	assert.Equal(t, api.Voluntary, policy.modeFor(labelled("pool", "gpu")))
	assert.Equal(t, api.Cordon, policy.modeFor(labelled("pool", "web")))
	assert.Equal(t, api.Forced, policy.modeFor(labelled("zone", "a")))
	assert.Equal(t, api.Cordon, policy.modeFor(nil), "the weakest, until the node joins")
}

func TestGroupPatternsMatchAsInIAM(t *testing.T) {
	config := configured(t, byPool).config
	for name, want := range map[string]bool{"prod-": true, "prod-eu/web": true, "preprod-eu": false, "a.b1": true, "axb1": false, "a.b12": false} {
		assert.Equal(t, want, config.ownsGroup(name), name)
	}
}

func TestTheConfigSurvivesADump(t *testing.T) {
	s := configured(t, byPool)
	dumped, err := setting.Dump(&Plugin{Kinds: s.kinds, SQS: s.config})
	require.NoError(t, err)
	assert.Equal(t, s, configured(t, string(dumped)))
}

func TestABadConfigNamesItsPlace(t *testing.T) {
	for config, want := range map[string]string{
		"kinds: {Spot: {mode: forced}}":               "kinds.Spot: unknown key",
		"kinds: {Launch: {mode: forced}}":             "kinds.Launch.mode: unknown key",
		"kinds: {ScaleIn: {mode: gentle}}":            "kinds.ScaleIn.mode:",
		"kinds: {ScaleIn: {nodes: [{mode: notify}]}}": "kinds.ScaleIn.nodes[0]: needs a nodeSelector",
		"sqs: {maxHold: 49h}":                         "sqs: maxHold",
		"sqs: {minHold: 2h}":                          "sqs: minHold",
		"sqs: {assumedHookTimeout: 1s}":               "sqs: assumedHookTimeout",
		`sqs: {hookNames: [""]}`:                      "sqs.hookNames[0]",
	} {
		require.ErrorContains(t, setting.Load([]byte(config), New()), want)
	}
}

func TestTheRegionComesFromTheQueueURL(t *testing.T) {
	for address, want := range map[string]string{
		"https://sqs.eu-west-1.amazonaws.com/123456789012/q":                     "eu-west-1",
		"https://sqs.cn-north-1.amazonaws.com.cn/123456789012/q.fifo/":           "cn-north-1",
		"https://sqs-fips.us-gov-west-1.amazonaws.com/123456789012/q":            "us-gov-west-1",
		"https://ap-southeast-2.queue.amazonaws.com/123456789012/q":              "ap-southeast-2",
		"https://queue.amazonaws.com/123456789012/q":                             "us-east-1",
		"https://vpce-0a1-b2.sqs.ca-central-1.vpce.amazonaws.com/123456789012/q": "ca-central-1",
		"http://127.0.0.1:4566/123456789012/q":                                   "from-flag",
	} {
		q, err := parseQueue(" "+address+"\n", "from-flag")
		require.NoError(t, err)
		assert.Equal(t, want, q.region, address)
	}
	for _, address := range []string{"", "interruptions", "arn:aws:sqs:eu-west-1:123456789012:q", "https://sqs.eu-west-1.amazonaws.com"} {
		_, err := parseQueue(address, "")
		require.ErrorContains(t, err, "is not a queue URL")
	}
}
