package nats

import (
	"errors"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"
)

// denial is a permission that the NATS user lacks.
type denial struct {
	subscribe bool
	subject   string
}

var violation = regexp.MustCompile(`for (Publish|Subscription) to "([^"]+)"`)

func asDenial(err error) *denial {
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return nil
	}
	parts := violation.FindStringSubmatch(err.Error())
	if parts == nil {
		return nil
	}
	denied := &denial{subscribe: parts[1] == "Subscription", subject: parts[2]}
	// These differ every time, so the wildcard is what has to be allowed.
	for _, prefix := range []string{nats.InboxPrefix, "$JS.ACK."} {
		if strings.HasPrefix(denied.subject, prefix) {
			denied.subject = prefix + ">"
		}
	}
	return denied
}

func (d *denial) Error() string {
	if d.subscribe {
		return "the NATS user may not subscribe to " + d.subject
	}
	return "the NATS user may not publish to " + d.subject
}

func isDenial(err error) bool {
	_, ok := errors.AsType[*denial](err)
	return ok
}
