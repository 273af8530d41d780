package webhook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/internal/text"
)

const maxValue = 4000

// Moment is a point in an Interruption's life that is announced.
type Moment string

// The moments.
const (
	Start   Moment = "start"
	Blocked Moment = "blocked"
	Drained Moment = "drained"
	End     Moment = "end"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Moment) UnmarshalText(text []byte) (err error) {
	*m, err = setting.OneOf(string(text), Start, Blocked, Drained, End)
	return err
}

// Format is the shape of a webhook's body.
type Format string

// The formats.
const (
	Slack Format = "slack"
	JSON  Format = "json"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *Format) UnmarshalText(text []byte) (err error) {
	*f, err = setting.OneOf(string(text), Slack, JSON)
	return err
}

// Announcement is the body in the json format, and the data of a template.
type Announcement struct {
	Moment       Moment `json:"moment"`
	Interruption string `json:"interruption"`
	Node         string `json:"node"`
	Source       string `json:"source"`
	Kind         string `json:"kind"`
	ID           string `json:"id"`
	Reason       string `json:"reason"`
	Mode         string `json:"mode"`
	Phase        string `json:"phase"`
	Message      string `json:"message"`
	Deadline     string `json:"deadline"`
	PodsLeft     int32  `json:"podsLeft"`
}

// Config says what is posted to --webhook-url.
type Config struct {
	// Moments lists what is announced: start, blocked, drained and end.
	Moments []Moment `yaml:"moments"`
	// Format is slack, for one line of text, or json, for every field.
	Format Format `yaml:"format"`
	// Template is a JSON body of your own, with placeholders such as {{.Node}}. Values are escaped for use inside
	// its strings, and for Slack too unless the format is json.
	Template string `yaml:"template"`
}

// DefaultConfig announces every moment to Slack.
func DefaultConfig() Config {
	return Config{Moments: []Moment{Start, Blocked, Drained, End}, Format: Slack}
}

// Validate implements setting.Validator, by trying the template on awkward text and on none.
func (c *Config) Validate() error {
	const awkward = "a \"quoted\" \\ word"
	_, err := c.render(Announcement{})
	if err == nil {
		_, err = c.render(Announcement{Start, awkward, awkward, awkward, awkward, awkward, awkward, awkward, awkward, awkward, awkward, 1})
	}
	return err
}

func (c *Config) render(a Announcement) ([]byte, error) {
	switch {
	case c.Template != "":
		return c.fill(a)
	case c.Format == JSON:
		return json.Marshal(a)
	}
	return []byte(`{"text": "` + c.escape(a.line()) + `"}`), nil
}

// line is the Announcement as a sentence for Slack.
func (a Announcement) line() string {
	about := a.Mode
	if a.Kind != "" {
		about += ", " + a.Kind
	}
	if a.Deadline != "" {
		about += ", deadline " + a.Deadline
	}
	if a.Reason != "" {
		about += ": " + a.Reason
	}
	state := cmp.Or(map[Moment]string{Start: "Interrupted", Blocked: "Blocked"}[a.Moment], a.Phase)
	return fmt.Sprintf("*%s* %s (%s). %s", a.Node, state, about, a.Message)
}

// placeholder stands in for text/template, whose use keeps the linker from dropping any unused method.
var placeholder = regexp.MustCompile(`{{[^{}]*}?}?`)

func (c *Config) fill(a Announcement) (body []byte, err error) {
	values := map[string]string{
		".Moment": string(a.Moment), ".Interruption": a.Interruption, ".Node": a.Node, ".Source": a.Source, ".Kind": a.Kind, ".ID": a.ID,
		".Reason": a.Reason, ".Mode": a.Mode, ".Phase": a.Phase, ".Message": a.Message, ".Deadline": a.Deadline, ".PodsLeft": fmt.Sprint(a.PodsLeft),
	}
	body = []byte(placeholder.ReplaceAllStringFunc(c.Template, func(found string) string {
		value, known := values[strings.TrimSpace(strings.TrimSuffix(found[len("{{"):], "}}"))]
		if !known || !strings.HasSuffix(found, "}}") {
			err = cmp.Or(err, fmt.Errorf("template: %s is not a placeholder such as {{.Node}}: the names are %s", found, strings.Join(slices.Sorted(maps.Keys(values)), ", ")))
		}
		return c.escape(value)
	}))
	if err == nil && !json.Valid(body) {
		err = errors.New(`template: the result is not JSON: put each value inside quotes, as in {"text": "{{.Node}}"}`)
	}
	return body, err
}

// escape keeps a value inside its JSON string and, for Slack, from becoming a mention, a disguised link or a second line.
func (c *Config) escape(value string) string {
	if c.Format == Slack {
		value = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text.Plain(value, maxValue))
	}
	quoted, _ := json.Marshal(value) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}
