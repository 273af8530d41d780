// Package webhook posts what happens to a URL, off the drain path.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lifeboat/lifeboat/internal/metrics"
	"github.com/lifeboat/lifeboat/internal/when"
)

const (
	backlog   = 5000
	attempts  = 6
	timeout   = 10 * time.Second
	maxPause  = 30 * time.Second
	lastWords = 2 * time.Second
)

// Sender posts Announcements in order. A nil Sender posts nothing.
type Sender struct {
	url    string
	config Config
	queue  chan *Announcement
}

// New returns a Sender for a URL, or nil if that is empty. The URL is a secret, and no error holds it.
func New(address string, config Config) (*Sender, error) {
	if address = strings.TrimSpace(address); address == "" {
		return nil, nil
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, errors.New("--webhook-url is not an http or https URL")
	}
	return &Sender{address, config, make(chan *Announcement, backlog)}, nil
}

// Send queues an Announcement. It never blocks.
func (s *Sender) Send(a Announcement) {
	if s == nil || !slices.Contains(s.config.Moments, a.Moment) {
		return
	}
	select {
	case s.queue <- &a:
	default:
		metrics.Webhooks.WithLabelValues("dropped").Inc()
	}
}

// Run posts until ctx ends, and then for a moment what is left, since a drain can evict the replica that tells of it.
func (s *Sender) Run(ctx context.Context) {
	calls := when.Outlast(ctx, lastWords)
	for s != nil && calls.Err() == nil && (ctx.Err() == nil || len(s.queue) > 0) {
		select {
		case <-ctx.Done():
		case a := <-s.queue:
			outcome := "sent"
			if err := s.deliver(calls, *a); err != nil {
				outcome = "failed"
				slog.Warn("a webhook was not delivered", "node", a.Node, "moment", a.Moment, "error", err)
			}
			metrics.Webhooks.WithLabelValues(outcome).Inc()
		}
	}
}

func (s *Sender) deliver(ctx context.Context, a Announcement) error {
	body, err := s.config.render(a)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		pause, err := s.post(ctx, body, time.Duration(attempt)*time.Second/2)
		if pause == 0 || attempt == attempts || !when.Sleep(ctx, pause) {
			return err
		}
	}
}

// post returns how long to pause before another attempt, or zero if none would help.
func (s *Sender) post(ctx context.Context, body []byte, usual time.Duration) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	// A redirect would turn the POST into a GET that seems to succeed, and pass the URL on as its Referer.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return usual, errors.Unwrap(err) // the *url.Error around it quotes the URL
	}
	defer func() { _ = response.Body.Close() }()

	err = fmt.Errorf("the receiver answered %d", response.StatusCode)
	switch code := response.StatusCode; {
	case code < http.StatusMultipleChoices:
		return 0, nil
	case code < http.StatusInternalServerError && code != http.StatusTooManyRequests && code != http.StatusRequestTimeout:
		return 0, err
	}
	asked, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return min(max(usual, time.Duration(asked)*time.Second), maxPause), err
}
