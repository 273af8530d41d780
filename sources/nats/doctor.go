package nats

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lifeboat/lifeboat/sources"
)

// amplePending stands in for no limit, which the nats command cannot set.
const amplePending = 1_000_000

// Diagnose implements sources.Doctor. It creates and publishes nothing, so it cannot try the right to publish.
func (s *source) Diagnose(ctx context.Context) []sources.Finding {
	l, err := s.access.dial(ctx, func(error) {})
	findings := []sources.Finding{finding("NATS connection", err)}
	if err != nil {
		return findings
	}
	defer l.close()
	c := &s.config
	if c.Core {
		return append(findings, finding("NATS subscription to "+string(c.Subject), l.maySubscribe(c.Subject)))
	}
	if _, err := l.findConsumer(ctx, c); errors.Is(err, errNoJetStream) {
		return append(findings, finding("NATS JetStream", err))
	}
	events, err := l.findStream(ctx, c.eventStream())
	if errors.Is(err, errMissing) {
		if other, lookup := l.streamOf(ctx, c.Subject); lookup == nil {
			err = mendable{fmt.Errorf("stream %s stores %s", other, c.Subject), "set nats.stream to " + other}
		}
	}
	findings = append(findings, l.diagnoseStream(c.Stream, events, err))
	findings = append(findings, l.diagnoseConsumer(ctx, c)...)

	statuses, err := l.findStatusStream(ctx, c)
	kept := l.diagnoseStream(c.StatusStream, statuses, err)
	kept.Minor = kept.Fault != ""
	return append(findings, kept)
}

func (l *link) maySubscribe(subject Subject) error {
	return l.confirm(string(subject), func() error {
		subscription, err := l.conn.SubscribeSync(string(subject))
		if err != nil {
			return err
		}
		return subscription.Unsubscribe()
	})
}

func (l *link) diagnoseStream(name Name, have *jetstream.StreamInfo, err error) sources.Finding {
	check := "NATS stream " + string(name)
	switch {
	case errors.Is(err, errMissing):
		return notYet(check)
	case err != nil:
		f := finding(check, err)
		f.Minor = isDenial(err) // Lifeboat can use a stream that it may not look at
		return f
	case have.Config.Retention == jetstream.InterestPolicy:
		return minor(check, "it drops what is sent while it has no consumer", "make it again with limits retention")
	case have.Config.Storage == jetstream.MemoryStorage && have.Config.Replicas == 1:
		return minor(check, "it is lost when its server restarts", "make it again with file storage")
	case have.Config.Replicas == 1 && l.conn.ConnectedClusterName() != "":
		return minor(check, "it is on one server of the cluster, and away while that is", "nats stream edit "+have.Config.Name+" --replicas 3")
	}
	return sources.Finding{Check: check}
}

func (l *link) diagnoseConsumer(ctx context.Context, c *Config) (findings []sources.Finding) {
	check := "NATS consumer " + string(c.Consumer)
	consumer, err := l.findConsumer(ctx, c)
	if errors.Is(err, errMissing) {
		return []sources.Finding{notYet(check)}
	} else if err != nil {
		return []sources.Finding{finding(check, err)}
	}
	have := consumer.CachedInfo()
	edit := fmt.Sprintf("nats consumer edit %s %s ", c.Stream, c.Consumer)
	if have.Config.AckWait != sources.RedeliverAfter {
		findings = append(findings, minor(check, fmt.Sprintf("what a killed leader held returns after %s", have.Config.AckWait),
			edit+"--wait "+sources.RedeliverAfter.String()))
	}
	if have.Config.MaxDeliver > 0 {
		findings = append(findings, minor(check, fmt.Sprintf("an event is lost after %d tries to store it", have.Config.MaxDeliver),
			edit+"--max-deliver=-1"))
	}
	if limit := have.Config.MaxAckPending; limit > 0 && limit < amplePending {
		findings = append(findings, minor(check, fmt.Sprintf("a forced event can wait behind %d slow ones", limit),
			fmt.Sprint(edit, "--max-pending ", amplePending)))
	}
	if findings == nil {
		return []sources.Finding{{Check: check}}
	}
	return findings
}

func notYet(check string) sources.Finding {
	return minor(check, "it does not exist yet", "start Lifeboat, which creates it; if its NATS user may not, create it as docs/nats.md shows")
}

func minor(check, fault, mend string) sources.Finding {
	return sources.Finding{Check: check, Fault: fault, Mend: mend, Minor: true}
}

func finding(check string, err error) sources.Finding {
	if err == nil {
		return sources.Finding{Check: check}
	}
	if m, ok := errors.AsType[mendable](err); ok {
		return sources.Finding{Check: check, Fault: m.fault.Error(), Mend: m.mend}
	}
	return sources.Finding{Check: check, Fault: err.Error(), Mend: mendFor(err)}
}

func mendFor(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	// The client passes on what the server and the TLS handshake say as text.
	said := strings.ToLower(err.Error())
	switch {
	case isDenial(err):
		return "allow that subject in the user's permissions: docs/nats.md lists them"
	case untrusted:
		return "give the server's authority in --nats-ca-file, and use a host name that its certificate has"
	case errors.Is(err, nats.ErrSecureConnWanted):
		return "turn TLS on at the server, or leave out tls:// and the certificate flags"
	case strings.Contains(said, "tls"):
		return "give a certificate that the server trusts in --nats-cert-file and --nats-key-file"
	case strings.Contains(said, "authorization"), strings.Contains(said, "authentication"):
		return "give current credentials in --nats-creds-file, --nats-nkey-file, --nats-token or the URL"
	}
	return "check --nats-url, that the server is up, and that no network policy is in the way"
}
