package setting_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/lifeboat/lifeboat/internal/setting"
)

type config struct {
	Scope  setting.Selector `yaml:"scope"`
	Limits struct {
		Share setting.Share `yaml:"share"`
		Room  bool          `yaml:"room"`
	} `yaml:"limits"`
	Rules []rule `yaml:"rules"`
}

type rule struct {
	Name string           `yaml:"name"`
	For  setting.Duration `yaml:"for"`
}

func (r *rule) SetDefaults() { r.For.Duration = time.Minute }

func (r *rule) Validate() error {
	if r.Name == "" {
		return errors.New("name is required")
	}
	return nil
}

func defaults() *config {
	c := &config{}
	c.Limits.Share, c.Limits.Room = setting.Percent(10), true
	return c
}

func load(t *testing.T, file string) *config {
	t.Helper()
	c := defaults()
	require.NoError(t, setting.Load([]byte(file), c))
	return c
}

const clean = `scope: pool=gpu
limits:
  room: false
rules:
  - name: größe
    for: 5m
  - name: b
    for: 5m
  - name: c
`

func TestAFileChangesOnlyWhatItNames(t *testing.T) {
	c := load(t, clean)
	assert.Equal(t, "pool=gpu", c.Scope.Labels().String())
	assert.Equal(t, setting.Percent(10), c.Limits.Share)
	assert.False(t, c.Limits.Room)
	minutes := func(n int) setting.Duration { return setting.Duration{Duration: time.Duration(n) * time.Minute} }
	assert.Equal(t, []rule{{"größe", minutes(5)}, {"b", minutes(5)}, {"c", minutes(1)}}, c.Rules)

	for _, empty := range []string{"", "\n", "# nothing\n", "---\n", "{}", "limits:\n", "limits: {share: null}"} {
		assert.Equal(t, defaults(), load(t, empty), empty)
	}
}

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		require.NoError(t, err)
		return encoded
	}
	for name, file := range map[string]string{
		"byte order mark":  "\ufeff" + clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"no-break spaces":  strings.ReplaceAll(clean, " ", "\u00a0"),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"document markers": "---\n" + clean + "---\n",
		"a quoted bool":    strings.Replace(clean, "false", `"False"`, 1),
		"no for false":     strings.Replace(clean, "false", "no", 1),
		"JSON":             `{"scope": "pool=gpu", "limits": {"room": false},` + "\n\t" + `"rules": [{"name": "gr\u00f6ße", "for": "5m"}, {"name": "b", "for": "5m"}, {"name": "c"}]}`,
		"an alias":         "{scope: pool=gpu, limits: {room: false}, rules: [{name: größe, for: &t 5m}, {name: b, for: *t}, {name: c}]}",
		"merge keys":       "{scope: pool=gpu, limits: {room: false}, rules: [&a {name: größe, for: 5m}, {name: b, <<: *a}, {<<: [{name: c, for: 1m}, *a]}]}",
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, load(t, clean), load(t, file)) })
	}
}

func TestAFaultIsNamedWithItsLineAndPath(t *testing.T) {
	for file, want := range map[string]string{
		"limits:\n  shares: 1":                    "line 2: limits.shares: unknown key: the keys here are room, share",
		"Scope: a=b":                              "line 1: Scope: unknown key: the keys here are limits, rules, scope",
		"limits:\n  share: 1\n  share: 2":         "line 3: limits.share: is set twice",
		"limits:\n  share: lots":                  `line 2: limits.share: "lots" is not a count`,
		"limits:\n  room: maybe":                  `line 2: limits.room: "maybe" is not a bool`,
		"limits:\n  room: ''":                     `line 2: limits.room: "" is not a bool`,
		"limits:\n  share: [1]":                   "line 2: limits.share: must be a single value",
		"limits: 3":                               "line 1: limits: must be a mapping",
		"- a":                                     "line 1: must be a mapping",
		"rules:\n  name: a":                       "line 2: rules: must be a list",
		"rules:\n- name: a\n-\n":                  "line 3: rules[1]: is empty",
		"rules:\n- name: a\n- for: 1m":            "line 3: rules[1]: name is required",
		"rules:\n- name: a\n  for: 5":             `line 3: rules[0].for: "5" is not a duration`,
		"rules:\n- <<:\n    nome: a":              "line 3: rules[0].nome: unknown key",
		"rules:\n- &a {<<: *a}":                   "line 2: rules[0]: yaml: anchor 'a' value contains itself",
		"scope: !spot":                            "line 1: scope: YAML reads !spot as a tag: put the value in quotes",
		"scope:\n  pool: gpu":                     "line 2: scope: must be a label selector on one line",
		"scope: pool gpu":                         `line 1: scope: "pool gpu" is not a label selector`,
		"scope: a=b\n---\nscope: c=d":             "line 2: a second YAML document",
		"limits:\n\troom: true":                   "line 2 begins with a tab",
		"```yaml\nscope: a=b\n```":                "line 1 begins with a tab or a Markdown fence",
		"scope: a b\nlimits: {share: 1, room: 7}": "\nline 2: limits.room:",
	} {
		assert.ErrorContains(t, setting.Load([]byte(file), defaults()), want, file)
	}
}

func TestWhatIsDumpedLoadsTheSameOverOtherDefaults(t *testing.T) {
	running, read := load(t, clean), &config{Rules: []rule{{Name: "stale"}}}
	dumped, err := setting.Dump(running)
	require.NoError(t, err)
	require.NoError(t, setting.Load(dumped, read))
	assert.Equal(t, running, read)
}
