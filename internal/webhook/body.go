package webhook

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"text/template"

	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/internal/text"
)

const maxValue = 2000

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
	// Template is a Go template of a JSON body of your own. Values are escaped for use inside its strings, and
	// for Slack too unless the format is json.
	Template string `yaml:"template"`
}

// DefaultConfig announces every moment to Slack.
func DefaultConfig() Config {
	return Config{Moments: []Moment{Start, Blocked, Drained, End}, Format: Slack}
}

// Validate implements setting.Validator, by trying the template on awkward text and on none.
func (c *Config) Validate() error {
	const awkward = "a \"quoted\" \\ word"
	for _, moment := range DefaultConfig().Moments {
		full := Announcement{moment, "name", "node", "nats", "Maintenance", awkward, awkward, "forced", "Draining", awkward, "2027-03-01T06:00:00Z", 1}
		for _, a := range []Announcement{full, {Moment: moment, Node: "node"}} {
			if _, err := c.render(a); err != nil {
				return err
			}
		}
	}
	return nil
}

const slackTemplate = `{"text": "*{{.Node}}* {{if eq .Moment "start"}}Interrupted{{else if eq .Moment "blocked"}}Blocked{{else}}{{.Phase}}{{end}} ` +
	`({{.Mode}}{{with .Kind}}, {{.}}{{end}}{{with .Deadline}}, deadline {{.}}{{end}}{{with .Reason}}: {{.}}{{end}}). {{.Message}}"}`

func (c *Config) render(a Announcement) ([]byte, error) {
	source := c.Template
	switch {
	case source != "":
	case c.Format == JSON:
		return json.Marshal(a)
	default:
		source = slackTemplate
	}
	parsed, err := template.New("template").Parse(source)
	if err != nil {
		return nil, err
	}
	for _, value := range []*string{&a.Interruption, &a.Node, &a.Source, &a.Kind, &a.ID, &a.Reason, &a.Message} {
		*value = c.escape(*value)
	}
	var body bytes.Buffer
	if err := parsed.Execute(&body, a); err != nil {
		return nil, err
	}
	if !json.Valid(body.Bytes()) {
		return nil, errors.New(`template: the result is not JSON: put each value inside quotes, as in {"text": "{{.Node}}"}`)
	}
	return body.Bytes(), nil
}

// escape keeps a value inside its JSON string and, for Slack, from becoming a mention, a disguised link or a second line.
func (c *Config) escape(value string) string {
	if c.Format == Slack {
		value = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text.Plain(value, maxValue))
	}
	quoted, _ := json.Marshal(value) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}
