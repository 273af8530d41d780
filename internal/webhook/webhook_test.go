package webhook

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const awkward = "\"a\" \\ <!channel> &\n\x1b[2J{{.ID}}"

func TestASendersTextStaysText(t *testing.T) {
	const own = `{"text": "{{.Reason}}"}`
	for _, c := range []struct {
		config      Config
		field, want string
	}{
		{Config{Format: Slack}, "text", `*n* Interrupted (forced: "a" \ &lt;!channel&gt; &amp;  [2J{{.ID}}). Going`},
		{Config{Format: JSON}, "reason", awkward},
		{Config{Format: Slack, Template: own}, "text", `"a" \ &lt;!channel&gt; &amp;  [2J{{.ID}}`},
		{Config{Format: JSON, Template: own}, "text", awkward},
	} {
		body, err := c.config.render(Announcement{Moment: Start, Node: "n", Mode: "forced", Reason: awkward, Message: "Going"})
		require.NoError(t, err)
		var fields map[string]any
		require.NoError(t, json.Unmarshal(body, &fields))
		assert.Equal(t, c.want, fields[c.field])
	}
}

func TestATemplateIsTriedBeforeItIsNeeded(t *testing.T) {
	for template, want := range map[string]string{
		`{"text": "{{.Node"}`:                `{{.Node"} is not a placeholder`,
		`{"text": "{{.Nodes}}"}`:             "{{.Nodes}} is not a placeholder such as {{.Node}}: the names are .Deadline, .ID,",
		`{"text": "{{if .Reason}}a{{end}}"}`: "{{if .Reason}} is not a placeholder",
		`{"text": {{.Node}}}`:                "not JSON",
		`{{.Node}} is going`:                 "not JSON",
		`{"a": [{{.Deadline}}]}`:             "not JSON",
	} {
		require.ErrorContains(t, (&Config{Template: template}).Validate(), want, template)
	}
	assert.NoError(t, (&Config{Template: `{"a": {"text": "{{ .Node }}: {{.Reason}}", "left": {{.PodsLeft}}}}`}).Validate())
}

func TestOnlyAnAnswerThatMayPassIsTriedAgain(t *testing.T) {
	for _, c := range []struct {
		code       int
		retryAfter string
		pause      time.Duration
		fails      bool
	}{
		{code: http.StatusNoContent},
		{code: http.StatusFound, fails: true},
		{code: http.StatusNotFound, fails: true},
		{code: http.StatusRequestTimeout, pause: time.Second, fails: true},
		{code: http.StatusBadGateway, pause: time.Second, fails: true},
		{code: http.StatusTooManyRequests, retryAfter: "7", pause: 7 * time.Second, fails: true},
		{code: http.StatusTooManyRequests, retryAfter: "86400", pause: maxPause, fails: true},
	} {
		var calls atomic.Int32
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			w.Header().Set("Retry-After", c.retryAfter)
			w.Header().Set("Location", "/login")
			w.WriteHeader(c.code)
		}))
		pause, err := (&Sender{url: receiver.URL}).post(t.Context(), nil, time.Second)
		receiver.Close()
		assert.Equal(t, c.pause, pause, c.code)
		assert.Equal(t, c.fails, err != nil, c.code)
		assert.EqualValues(t, 1, calls.Load(), c.code)
	}
}

func TestNoErrorHoldsTheURL(t *testing.T) {
	for _, address := range []string{"hooks.example/s3cret", "ftp://hooks.example/s3cret", "https://hooks.example/%zzs3cret"} {
		_, err := New(address, DefaultConfig())
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer receiver.Close()
	_, err := (&Sender{url: receiver.URL + "/s3cret"}).post(t.Context(), nil, time.Second)
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "s3cret")
}

func TestOnlyTheChosenMomentsArePostedInOrderEvenAtShutdown(t *testing.T) {
	bodies := make(chan string, 3)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		bodies <- string(body)
	}))
	defer receiver.Close()
	sender, err := New(receiver.URL+"\n", Config{Moments: []Moment{Blocked, End}, Template: `"{{.Moment}}"`})
	require.NoError(t, err)
	for _, moment := range DefaultConfig().Moments {
		sender.Send(Announcement{Moment: moment})
	}
	ended, end := context.WithCancel(t.Context())
	end()
	sender.Run(ended)
	require.Len(t, bodies, 2)
	assert.Equal(t, []string{`"blocked"`, `"end"`}, []string{<-bodies, <-bodies})
}

func TestAFullBacklogDropsAndDoesNotBlock(t *testing.T) {
	sender := &Sender{config: DefaultConfig(), queue: make(chan *Announcement, 1)}
	sender.Send(Announcement{Moment: Start})
	sender.Send(Announcement{Moment: End})
	assert.Equal(t, Start, (<-sender.queue).Moment)
	assert.Empty(t, sender.queue)
}
