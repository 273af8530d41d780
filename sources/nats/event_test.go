package nats

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/sources"
)

// describe shows all of an event on one line.
func describe(e event) string {
	words := []string{e.id}
	add := func(name string, value any, set bool) {
		if set {
			words = append(words, fmt.Sprint(name, value))
		}
	}
	add("", e.target.Nodes, e.target.Nodes != nil)
	add("provider=", e.target.ProviderID, e.target.ProviderID != "")
	add("selector=", e.target.Selector, e.target.Selector != nil)
	add("", e.terms.Mode, e.terms.Mode != "")
	add("until=", e.terms.Until, e.terms.Until != "")
	add("end=", e.terms.End, e.terms.End != "")
	add("from=", text.Stamp(e.terms.NotBefore.Time), !e.terms.NotBefore.IsZero())
	add("by=", text.Stamp(e.terms.Deadline.Time), !e.terms.Deadline.IsZero())
	add("blocked=", e.terms.WhenBlocked, e.terms.WhenBlocked != "")
	add("max=", e.terms.MaxUnavailable, e.terms.MaxUnavailable != nil)
	add("reason=", e.terms.Reason, e.terms.Reason != "")
	return strings.Join(words, " ")
}

// with returns an event for node n with more fields.
func with(fields string) string { return `{"id":"e","node":"n",` + fields + `}` }

func selecting(selector string) string { return `{"id":"e","nodeSelector":` + selector + `}` }

func cloudEvent(data string) string {
	return `{"specversion":"1.0","id":"envelope","source":"/cmdb","type":"maintenance",` + data + `}`
}

const (
	plain       = `{"id":"e","node":"n"}`
	plainMeans  = "e [n] voluntary until=complete"
	bySelector  = "e selector=%s voluntary until=complete"
	forcedMeans = "e [n] forced until=complete"
)

func utf16(s string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
	return encoded
}

var accepted = map[string]struct{ body, means string }{
	"defaults": {plain, plainMeans},
	"every term": {
		with(`"mode":"cordon","reason":"Kernel","notBefore":"2027-03-01T02:00:00Z","deadline":"2027-03-01T06:00:00Z",` +
			`"until":"reboot","whenBlocked":"cordon","maxUnavailable":"25%"`),
		"e [n] cordon until=reboot from=2027-03-01T02:00:00Z by=2027-03-01T06:00:00Z blocked=cordon max=25% reason=Kernel",
	},
	"nodes, each once":      {`{"id":"e","nodes":["b","a"," B "]}`, "e [a b] voluntary until=complete"},
	"a list of one":         {`{"id":"e","nodes":"n"}`, plainMeans},
	"a provider ID":         {`{"id":"e","providerId":"aws:///eu-west-1a/i-0abc"}`, "e provider=aws:///eu-west-1a/i-0abc voluntary until=complete"},
	"complete":              {with(`"action":"complete"`), "e [n] end=complete"},
	"an end reads no terms": {with(`"action":"Cancel","mode":"forced","deadline":"soon","dedline":1`), "e [n] end=cancel"},

	"letter case":             {`{"ID":"e","Node":"N","MODE":" Forced "}`, forcedMeans},
	"snake and kebab case":    {with(`"not_before":"2027-03-01T02:00:00Z","max-unavailable":2`), plainMeans + " from=2027-03-01T02:00:00Z max=2"},
	"an offset":               {with(`"deadline":"2027-03-01T07:00:00.250+01:00"`), plainMeans + " by=2027-03-01T06:00:00Z"},
	"Python's str of a time":  {with(`"deadline":"2027-03-01 06:00:00+00:00"`), plainMeans + " by=2027-03-01T06:00:00Z"},
	"a byte order mark":       {"\ufeff" + plain + "\r\n", plainMeans},
	"UTF-16":                  {utf16(plain), plainMeans},
	"a number as id":          {`{"id":12345678901234567890,"node":"n"}`, "12345678901234567890 [n] voluntary until=complete"},
	"any text as id":          {`{"id":"CHG 1042/ü.>*","node":"n"}`, "CHG 1042/ü.>* [n] voluntary until=complete"},
	"whole numbers as floats": {`{"id":88.0,"node":"n","maxUnavailable":2.0}`, "88 [n] voluntary until=complete max=2"},
	"a count as text":         {with(`"maxUnavailable":"3"`), plainMeans + " max=3"},
	"null for absent":         {with(`"nodes":null,"nodeSelector":null,"action":null,"mode":null,"deadline":null,"maxUnavailable":null`), plainMeans},
	"Go's zero values":        {with(`"nodes":[],"nodeSelector":{},"providerID":"","action":"","mode":"","deadline":"0001-01-01T00:00:00Z"`), plainMeans},
	"a reason on one line":    {with(`"reason":"a\n\u001b[31mb"`), plainMeans + " reason=a  [31mb"},
	"a reason that isn't one": {with(`"reason":{"code":7}`), plainMeans + ` reason={"code":7}`},

	"extra fields": {with(`"ticket":{"url":"x","mode":"forced"},"note":"n","notes":"n","code":5,"model":"R760","more":true,"unit":"kubelet",` +
		`"util":0.9,"actor":"ops","actions":["reboot"],"region":"eu","headline":"CVE","uid":"u","provider":"aws","end":"2027-03-01"`), plainMeans},
	"a misspelt reason":                   {with(`"reasn":"x"`), plainMeans},
	"a lookalike beside the real field":   {with(`"mode":"forced","force":true`), forcedMeans},
	"a lookalike that asks for nothing":   {with(`"force":false,"dryRun":false,"dedline":null`), plainMeans},
	"a version that is not a CloudEvent":  {with(`"specversion":"2"`), plainMeans},
	"a selector as text":                  {selecting(`"rack in (r1, r2), pool=gpu"`), fmt.Sprintf(bySelector, "pool=gpu,rack in (r1,r2)")},
	"a selector as a map":                 {selecting(`{"rack":12,"gpu":true,"role":""}`), fmt.Sprintf(bySelector, "gpu=true,rack=12,role=")},
	"a selector as Kubernetes writes one": {selecting(`{"matchLabels":{"pool":"gpu"},"matchExpressions":[{"key":"rack","operator":"In","values":["r1"]}]}`), fmt.Sprintf(bySelector, "pool=gpu,rack in (r1)")},

	"a CloudEvent":                {cloudEvent(`"data":` + with(`"mode":"forced"`)), forcedMeans},
	"a CloudEvent with text data": {cloudEvent(fmt.Sprintf(`"data":%q`, plain)), plainMeans},
	"a CloudEvent in base64":      {cloudEvent(`"data_base64":"` + base64.StdEncoding.EncodeToString([]byte(plain)) + `"`), plainMeans},
}

var refused = map[string]struct{ body, field, reason string }{
	"nothing":         {``, "", "not one JSON object"},
	"prose":           {`drain n please`, "", "not one JSON object"},
	"a list":          {`[` + plain + `]`, "", "not one JSON object"},
	"two events":      {plain + "\n" + plain, "", "not one JSON object"},
	"half an event":   {`{"id":"e","node":"n"`, "", "not one JSON object"},
	"no id":           {`{"node":"n"}`, "id", "required"},
	"a blank id":      {`{"id":"\t","node":"n"}`, "id", "required"},
	"an object as id": {`{"id":{"a":1},"node":"n"}`, "id", "must be text"},

	"a key twice":           {with(`"mode":"voluntary","mode":"forced"`), "mode", "twice"},
	"a key in two cases":    {with(`"Node":"other"`), "Node", "twice"},
	"an extra key twice":    {with(`"team":"a","team":"b"`), "team", "twice"},
	"a label twice":         {selecting(`{"rack":"a","rack":"b"}`), "nodeSelector", "rack is set twice"},
	"no target":             {`{"id":"e"}`, "node", "a target is required"},
	"two targets":           {with(`"nodeSelector":"a=b"`), "nodeSelector", "one target"},
	"an empty node":         {`{"id":"e","node":" "}`, "node", "empty"},
	"no nodes":              {`{"id":"e","nodes":[ ]}`, "nodes", "empty"},
	"an empty name":         {`{"id":"e","nodes":["a",""]}`, "nodes", "not a node's name"},
	"a wildcard":            {`{"id":"e","node":"worker-*"}`, "node", "not a node's name"},
	"a subject in a name":   {`{"id":"e","node":"a\r\nPUB x 0"}`, "node", "not a node's name"},
	"half a provider ID":    {`{"id":"e","providerID":"aws:///eu-west-1a/"}`, "providerID", "no machine"},
	"an empty selector":     {selecting(`""`), "nodeSelector", "empty"},
	"a blank selector":      {selecting(`"\n"`), "nodeSelector", "empty"},
	"an empty map":          {selecting(`{}`), "nodeSelector", "empty"},
	"empty matchLabels":     {selecting(`{"matchLabels":{},"matchExpressions":null}`), "nodeSelector", "empty"},
	"a null label":          {selecting(`{"pool":"gpu","rack":null}`), "nodeSelector", "rack"},
	"a misspelt matcher":    {selecting(`{"matchLabels":{"a":"b"},"matchExpresions":[{"key":"c","operator":"Exists"}]}`), "nodeSelector", "matchExpresions"},
	"a misspelt expression": {selecting(`{"matchExpressions":[{"key":"c","operator":"Exists","value":"x"}]}`), "nodeSelector", "value"},
	"a broken selector":     {selecting(`"rack in (a"`), "nodeSelector", "not a label selector"},
	"a selector in a label": {selecting(`{"rack":"a,pool!=b"}`), "nodeSelector", "Invalid value"},

	"an unknown mode":        {with(`"mode":"force"`), "mode", "not one of"},
	"an unknown action":      {with(`"action":"drain"`), "action", "complete, cancel"},
	"a time with no zone":    {with(`"deadline":"2027-03-01T06:00:00"`), "deadline", "no zone"},
	"a date":                 {with(`"notBefore":"2027-03-01"`), "notBefore", "not a time"},
	"a number as time":       {with(`"deadline":1803880800`), "deadline", "not a time"},
	"a start after the end":  {with(`"notBefore":"2027-03-02T00:00:00Z","deadline":"2027-03-01T00:00:00Z"`), "notBefore", "after the deadline"},
	"no place for any node":  {with(`"maxUnavailable":"0%"`), "maxUnavailable", "from 1"},
	"a misspelt mode":        {with(`"mdoe":"forced"`), "mdoe", "did you mean mode?"},
	"both misspelt":          {with(`"mod":"force"`), "mod", "did you mean mode?"},
	"force as a switch":      {with(`"force":true`), "force", "did you mean mode?"},
	"a misspelt deadline":    {with(`"dedline":"tomorrow"`), "dedline", "did you mean deadline?"},
	"a misspelt notBefore":   {with(`"notBefor":"2027-03-01T02:00:00Z"`), "notBefor", "did you mean notBefore?"},
	"another name for it":    {with(`"start_time":"2027-03-01T02:00:00Z"`), "start_time", "did you mean notBefore?"},
	"a misspelt until":       {with(`"unitl":"reboot"`), "unitl", "did you mean until?"},
	"a misspelt action":      {with(`"acton":"completed"`), "acton", "did you mean action?"},
	"a misspelt limit":       {with(`"maxUnavaliable":1`), "maxUnavaliable", "did you mean maxUnavailable?"},
	"a misspelt whenBlocked": {with(`"whenBloked":"cordon"`), "whenBloked", "did you mean whenBlocked?"},
	"a misspelt target":      {`{"id":"e","selector":"a=b"}`, "selector", "did you mean nodeSelector?"},
	"a dry run":              {with(`"dryRun":true`), "dryRun", "would be acted on"},

	"a CloudEvent of prose":   {cloudEvent(`"data":"hello"`), "data", "not one JSON object"},
	"a CloudEvent not base64": {cloudEvent(`"data_base64":"?"`), "data_base64", "base64"},
	"a CloudEvent with no id": {cloudEvent(`"data":{"node":"n"}`), "id", "required"},
}

func TestEventsAreReadAsTheirSendersMeanThem(t *testing.T) {
	for name, c := range accepted {
		t.Run(name, func(t *testing.T) {
			e, refusal := parse(nil, []byte(c.body))
			require.Nil(t, refusal)
			assert.Equal(t, c.means, describe(e))
		})
	}
}

func TestARefusalNamesTheField(t *testing.T) {
	for name, c := range refused {
		t.Run(name, func(t *testing.T) {
			e, refusal := parse(nil, []byte(c.body))
			require.NotNil(t, refusal, describe(e))
			assert.Equal(t, c.field, refusal.Field)
			assert.Contains(t, refusal.Reason, c.reason)
			if c.field != "" && strings.HasPrefix(c.body, `{"id":"e"`) {
				assert.Equal(t, "e", e.id, "the sender can tell which event it was")
			}
		})
	}
}

func TestABinaryCloudEventsBodyIsTheEvent(t *testing.T) {
	body := []byte(with(`"specversion":"1.0","data":{"id":"inner","node":"other"}`))
	e, refusal := parse(nats.Header{"CE-SpecVersion": {"1.0"}}, body)
	require.Nil(t, refusal)
	assert.Equal(t, plainMeans, describe(e))

	e, refusal = parse(nats.Header{"ce-specversion": {"1.0"}, "Content-Type": {"application/cloudevents+json"}}, body)
	require.Nil(t, refusal)
	assert.Equal(t, "inner", e.id, "the content type says that it is structured")
}

func TestLimitsAreExact(t *testing.T) {
	each := func(n int, format string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, ",")
	}
	for field, c := range map[string]struct {
		limit int
		event func(n int) string
	}{
		"id":    {api.MaxText, func(n int) string { return `{"node":"n","id":"` + strings.Repeat("x", n) + `"}` }},
		"nodes": {sources.MaxNodes, func(n int) string { return `{"id":"e","nodes":[` + each(n, `"n%063d"`) + `]}` }},
		"bytes": {maxMessage, func(n int) string { return plain + strings.Repeat(" ", n-len(plain)) }},
		"keys":  {maxMembers, func(n int) string { return with(each(n-2, `"extra%d":1`)) }},
		"selector": {maxSelector, func(n int) string {
			return selecting(`"a=b` + strings.Repeat(" ", n-len(`"a=b"`)) + `"`)
		}},
	} {
		_, refusal := parse(nil, []byte(c.event(c.limit)))
		assert.Nil(t, refusal, field)
		_, refusal = parse(nil, []byte(c.event(c.limit+1)))
		require.NotNil(t, refusal, field)
		assert.Contains(t, refusal.Reason, fmt.Sprint(c.limit))
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range accepted {
		f.Add([]byte(c.body))
	}
	for _, c := range refused {
		f.Add([]byte(c.body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		e, refusal := parse(nil, body)
		require.LessOrEqual(t, len(e.id), api.MaxText)
		require.True(t, utf8.ValidString(e.id))
		if refusal != nil {
			require.NotEmpty(t, refusal.Reason)
			return
		}
		require.NotEmpty(t, strings.TrimSpace(e.id))
		require.NotEqual(t, e.terms.End == "", e.terms.Mode == "", "it is an end or has a mode")
		_, err := json.Marshal(e.terms)
		require.NoError(t, err)

		targets := min(len(e.target.Nodes), 1) + min(len(e.target.ProviderID), 1)
		for _, name := range e.target.Nodes {
			require.Empty(t, validation.IsDNS1123Subdomain(name))
		}
		if e.target.Selector != nil {
			targets++
			stored, err := labels.Parse(e.target.Selector.String())
			require.NoError(t, err)
			require.False(t, stored.Empty())
		}
		require.Equal(t, 1, targets)
	})
}
