// Package nats reads maintenance events from NATS, and tells their senders how each drain goes.
package nats

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"

	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/sources"
)

// Plugin is the NATS source before it is opened.
type Plugin struct {
	// NATS sets up the source that reads maintenance events. It runs if --nats-url is given.
	NATS Config `yaml:"nats"`

	access access
}

// Config names what Lifeboat uses on the NATS server.
type Config struct {
	// MaxForcedBySelector is the most nodes that one nodeSelector event can force, by its mode or by its
	// deadline: a count, or a percentage of the nodes in scope.
	MaxForcedBySelector setting.Share `yaml:"maxForcedBySelector"`
	// Core uses plain subscriptions, for servers without JetStream. An event that is sent while no replica
	// listens is then lost, and no status is kept.
	Core bool `yaml:"core"`
	// Subject is where events are sent. It may have wildcards.
	Subject Subject `yaml:"subject"`
	// Stream holds the events. It is created if it is missing, and never changed.
	Stream Name `yaml:"stream"`
	// Consumer is the durable consumer that reads them. It is created if it is missing, and never changed.
	Consumer Name `yaml:"consumer"`
	// StatusSubject, followed by a dot and the node's name, is where each phase is published.
	StatusSubject Subject `yaml:"statusSubject"`
	// RejectedSubject is where a refused event is answered.
	RejectedSubject Subject `yaml:"rejectedSubject"`
	// StatusStream keeps statuses and refusals for 24 hours. It is created if it is missing, and never changed.
	StatusStream Name `yaml:"statusStream"`
}

// New returns the plugin with its defaults.
func New() *Plugin {
	return &Plugin{NATS: Config{
		MaxForcedBySelector: setting.Percent(20),
		Subject:             "lifeboat.events.>",
		Stream:              "LIFEBOAT",
		Consumer:            "lifeboat",
		StatusSubject:       "lifeboat.status",
		RejectedSubject:     "lifeboat.rejected",
		StatusStream:        "LIFEBOAT_STATUS",
	}}
}

// Flags implements sources.Plugin.
func (p *Plugin) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&p.access.url, "nats-url", "", "NATS server to read events from, or several with commas; may hold user:password@")
	flags.StringVar(&p.access.credsFile, "nats-creds-file", "", "NATS credentials file, with a user's JWT and seed")
	flags.StringVar(&p.access.nkeyFile, "nats-nkey-file", "", "file with a NATS user's NKey seed")
	flags.StringVar(&p.access.token, "nats-token", "", "NATS token; best given in the environment")
	flags.StringVar(&p.access.caFile, "nats-ca-file", "", "PEM file of the authorities that sign the NATS server's certificate")
	flags.StringVar(&p.access.certFile, "nats-cert-file", "", "PEM file of the client certificate for NATS")
	flags.StringVar(&p.access.keyFile, "nats-key-file", "", "PEM file of that certificate's key")
}

// Open implements sources.Plugin.
func (p *Plugin) Open(context.Context, kubernetes.Interface) (sources.Source, error) {
	if p.access == (access{}) {
		return nil, nil
	}
	if err := p.access.validate(); err != nil {
		return nil, err
	}
	return &source{config: p.NATS, access: p.access, told: cache.NewExpiring()}, nil
}

// Validate implements setting.Validator.
func (c *Config) Validate() error {
	switch {
	case strings.ContainsAny(string(c.StatusSubject+c.RejectedSubject), "*>"):
		return errors.New("statusSubject and rejectedSubject cannot have wildcards")
	case c.isAnswer(c.Subject):
		return errors.New("subject overlaps statusSubject or rejectedSubject, so Lifeboat would read its own answers")
	case c.RejectedSubject.overlaps(c.statuses()):
		return errors.New("rejectedSubject is under statusSubject, where it would pass for a node")
	case c.Stream == c.StatusStream:
		return errors.New("stream and statusStream must differ: a stream that stores the statuses too is found by itself")
	}
	return nil
}

func (c *Config) statuses() Subject { return c.StatusSubject + ".>" }

func (c *Config) isAnswer(s Subject) bool {
	return s.overlaps(c.statuses()) || s.overlaps(c.RejectedSubject)
}

// Name is the name of a stream or a consumer.
type Name string

// Validate implements setting.Validator.
func (n Name) Validate() error {
	if n == "" || strings.ContainsAny(string(n), `.*>/\`) || strings.ContainsFunc(string(n), invisible) {
		return fmt.Errorf(`%q is not a name: it cannot be empty, or have spaces or any of . * > / \`, n)
	}
	return nil
}

// Subject is a NATS subject.
type Subject string

// Validate implements setting.Validator.
func (s Subject) Validate() error {
	tokens := strings.Split(string(s), ".")
	for i, token := range tokens {
		wildcard := token == "*" || token == ">" && i == len(tokens)-1
		if token == "" || strings.ContainsFunc(token, invisible) || strings.ContainsAny(token, "*>") && !wildcard {
			return fmt.Errorf("%q is not a subject such as lifeboat.events.>", s)
		}
	}
	return nil
}

// overlaps reports whether some message would match both subjects.
func (s Subject) overlaps(other Subject) bool {
	a, b := strings.Split(string(s), "."), strings.Split(string(other), ".")
	for i := range min(len(a), len(b)) {
		if a[i] == ">" || b[i] == ">" {
			return true
		}
		if a[i] != b[i] && a[i] != "*" && b[i] != "*" {
			return false
		}
	}
	return len(a) == len(b)
}

func invisible(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }
