package nats

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/sources"
)

func schema(t *testing.T) *jsonschema.Schema {
	compiled, err := jsonschema.NewCompiler().Compile("../../docs/event.schema.json")
	require.NoError(t, err)
	return compiled
}

func validate(t *testing.T, s *jsonschema.Schema, body string) error {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
	require.NoError(t, err, body)
	return s.Validate(document)
}

// onPage returns what a pattern's group matches in the manual.
func onPage(t *testing.T, pattern string) (found []string) {
	page, err := os.ReadFile("../../docs/nats.md")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(page, -1) {
		found = append(found, string(match[1]))
	}
	require.NotEmpty(t, found, pattern)
	return found
}

func TestTheSchemaHasTheParsersFieldsAndDefaults(t *testing.T) {
	properties := schema(t).Properties
	assert.ElementsMatch(t, allFields, slices.Collect(maps.Keys(properties)))
	assert.Subset(t, onPage(t, "(?m)^\\| `(\\w+)` \\|"), allFields, "the manual's table has them too")

	m, _ := messageOf(t, plain)
	assert.EqualValues(t, m.terms.Mode, *properties[fieldMode].Default)
	assert.EqualValues(t, m.terms.Until, *properties[fieldUntil].Default)
}

func TestTheSchemaOffersTheWordsThatTheParserDoes(t *testing.T) {
	for field, property := range schema(t).Properties {
		_, refusal := parse(nil, []byte(with(fmt.Sprintf(`%q:"?"`, field))))
		if property.Enum == nil {
			assert.NotContains(t, fmt.Sprint(refusal), "not one of", field)
			continue
		}
		words := strings.ReplaceAll(strings.Trim(fmt.Sprint(property.Enum.Values), "[]"), " ", ", ")
		assert.EqualError(t, refusal, field+`: "?" is not one of `+words)
	}
}

func TestTheSchemaAndTheParserAgreeOnPlainEvents(t *testing.T) {
	long := func(n int) string { return `"` + strings.Repeat("a", n) + `"` }
	list := func(n int) string { return `[` + strings.Repeat(`"a",`, n-1) + `"a"]` }
	padded := func(n int) string { return `"a=b` + strings.Repeat(" ", n-len(`"a=b"`)) + `"` }
	times := []string{`"2027-03-01T02:00:00Z"`, `"2027-03-01T02:00:00.5-08:00"`, `"2027-03-01T02:00:00"`, `"2027-03-01"`, `1803880800`}
	bodies := []string{`{}`, `[]`, `{"id":"e"}`, `{"node":"n"}`, with(`"nodes":["m"]`), with(`"ticket":{"any":"thing"}`)}
	for format, values := range map[string][]string{
		`{"node":"n","id":%s}`:       {`"e"`, `7`, `""`, `" "`, `true`, long(api.MaxText), long(api.MaxText + 1)},
		`{"id":"e","node":%s}`:       {`"a.b-c"`, `"a..b"`, `"a*"`, `""`, `["a"]`, long(253), long(254)},
		`{"id":"e","nodes":%s}`:      {`[]`, `[""]`, list(sources.MaxNodes), list(sources.MaxNodes + 1)},
		`{"id":"e","providerID":%s}`: {`"aws:///a/i-1"`, `"aws:///a/"`, `""`, long(api.MaxText), long(api.MaxText + 1)},
		selecting(`%s`): {
			`"a=b"`, `""`, `{}`, `{"a":"b"}`, `{"a":null}`, `["a"]`, `{"matchLabels":{"a":"b"}}`, `{"matchLabels":{}}`,
			`{"matchExpressions":[{"key":"a","operator":"Exists"}]}`, `{"matchExpressions":[{"key":"a","operator":"Has"}]}`,
			`{"matchExpressions":[]}`, padded(maxSelector), padded(maxSelector + 1),
		},
		with(`"notBefore":%s`):      times,
		with(`"deadline":%s`):       times,
		with(`"reason":%s`):         {long(2 * api.MaxText)},
		with(`"maxUnavailable":%s`): {`0`, `1`, `-1`, `1.5`, fmt.Sprint(maxCount), fmt.Sprint(maxCount + 1), `"0%"`, `"1%"`, `"100%"`, `"101%"`},
	} {
		for _, v := range values {
			bodies = append(bodies, fmt.Sprintf(format, v))
		}
	}
	s := schema(t)
	for _, body := range bodies {
		_, refusal := parse(nil, []byte(body))
		assert.Equal(t, refusal == nil, validate(t, s, body) == nil, "%.100s: the parser says %v", body, refusal)
	}
}

func TestTheManualsExamplesAreWhatLifeboatReadsAndWrites(t *testing.T) {
	s := schema(t)
	for _, example := range append(onPage(t, "(?s)```json\n(.*?)```"), onPage(t, `nats pub .* '(.*)'`)...) {
		switch {
		case strings.Contains(example, `"phase"`):
			isWrittenAs[status](t, example)
		case strings.Contains(example, `"field"`):
			isWrittenAs[rejection](t, example)
		default:
			_, refusal := parse(nil, []byte(example))
			assert.Nil(t, refusal, example)
			if data := new(struct{ Data json.RawMessage }); json.Unmarshal([]byte(example), data) == nil && data.Data != nil {
				example = string(data.Data)
			}
			assert.NoError(t, validate(t, s, example))
		}
	}
}

func isWrittenAs[T status | rejection](t *testing.T, example string) {
	var answer T
	require.NoError(t, json.Unmarshal([]byte(example), &answer))
	written, err := json.Marshal(answer)
	require.NoError(t, err)
	assert.JSONEq(t, example, string(written))
}

func TestTheManualShowsTheDefaults(t *testing.T) {
	var shown Plugin
	require.NoError(t, setting.Load([]byte(onPage(t, "(?s)# config.yaml\n(.*?)```")[0]), &shown))
	assert.Equal(t, New(), &shown)
}
