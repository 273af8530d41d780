package conditions

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/setting"
)

func load(t *testing.T, section string) *Config {
	t.Helper()
	plugin := New()
	require.NoError(t, setting.Load([]byte("conditions: {"+section+"}"), plugin))
	return &plugin.Conditions
}

func TestBadRulesStopTheStart(t *testing.T) {
	const healthy, ours = "healthy nodes show", "is a mark of a drain"
	for rules, want := range map[string]string{
		"{}":                                    "conditions.rules[0]: needs exactly one of type, taint and label",
		"null":                                  "is empty",
		`{status: "True"}`:                      "needs exactly one",
		"{type: A, label: b}":                   "needs exactly one",
		"{taint: a, status: True}":              "status goes with type",
		"{type: A, status: Yes}":                `"Yes" is not one of True, False, Unknown`,
		`{type: "*"}`:                           `"*" cannot name`,
		`{taint: ":NoSchedule"}`:                `"" cannot name`,
		`{label: "a!=b"}`:                       `"a!" cannot name`,
		`{label: "a=b,c=d"}`:                    "cannot be the value",
		`{taint: "a:Never"}`:                    `the effect "Never"`,
		"{label: a, startLabel: a b}":           `startLabel "a b"`,
		"{label: a, startLabel: a, within: 1m}": "keep one",
		"{type: A}, {type: A, status: true}":    "rules[1] has the same signal and mode as rules[0]",

		"{type: Ready}":                       healthy,
		"{type: ready, status: true}":         healthy,
		"{type: DiskPressure, status: False}": healthy,
		"{type: KernelReady}":                 healthy,
		"{type: XfsShutdown, status: False}":  healthy,
		"{label: kubernetes.io/hostname}":     healthy,
		"{label: kubernetes.io/os=linux}":     healthy,

		`{taint: "node.kubernetes.io/unschedulable:NoSchedule"}`:           ours,
		"{taint: node.kubernetes.io/out-of-service}":                       ours,
		"{taint: lifeboat.sh/interrupted}":                                 ours,
		"{label: node.kubernetes.io/exclude-from-external-load-balancers}": ours,
	} {
		assert.ErrorContains(t, setting.Load([]byte("conditions: {rules: ["+rules+"]}"), New()), want, rules)
	}
}

func TestRulesOnKubernetesOwnTroubleAreTaken(t *testing.T) {
	config := load(t, `rules: [{type: Ready, status: Unknown}, {type: Ready, status: false}, {type: DiskPressure},
		{taint: node.kubernetes.io/unreachable}, {label: kubernetes.io/hostname=worker-7}]`)
	assert.Len(t, config.allRules(), 5)
}

func TestPresetsAreValidAndFaultsWaitForAPerson(t *testing.T) {
	for preset, rules := range presets() {
		for _, rule := range rules {
			require.NoError(t, rule.Validate())
			assert.Equal(t, preset == "eks" || preset == "node-problem-detector", rule.Until == api.UntilManual, rule.name())
		}
	}
	assert.ErrorContains(t, setting.Load([]byte("conditions: {presets: [npd]}"), New()), "not one of aks, eks, gke, node-problem-detector")
}

func TestARuleReplacesAPresetsOnTheSameSignal(t *testing.T) {
	rules := load(t, "presets: [EKS, eks], rules: [{type: KernelReady, status: False, for: 1m}]").allRules()
	require.Len(t, rules, len(presets()["eks"]))
	assert.Equal(t, time.Minute, rules[0].For.Duration)
}

func TestTheConfigSurvivesADump(t *testing.T) {
	want := &Plugin{Conditions: *load(t, `maxUnhealthy: 3, onNodeDeletion: true, presets: [gke],
		rules: [{type: A, status: False, clearFor: 0s, within: 1m}, {taint: "a=b:NoExecute"}, {label: a, startLabel: a, before: 0s}]`)}
	file, err := setting.Dump(want)
	require.NoError(t, err)
	got := New()
	require.NoError(t, setting.Load(file, got))
	assert.Equal(t, want, got)
}
