package sqs

import (
	"regexp"

	"github.com/lifeboat/lifeboat/internal/text"
)

// maxExcerpt is the most bytes of a message that are logged.
const maxExcerpt = 2048

// A token is found by its key or by its shape, since a broken message may have lost either. Inside an SNS
// envelope, the quotes around both are escaped.
var (
	tokenByKey   = regexp.MustCompile(`(?i)(token(?:\\+u0022|[\\"'\s])*[:=](?:\\+u0022|[\\"'\s\[])*)[^\\"'\s,}]+`)
	tokenByShape = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

// redact takes lifecycle tokens out of a text.
func redact(s string) string {
	return tokenByShape.ReplaceAllString(tokenByKey.ReplaceAllString(s, "${1}REDACTED"), "REDACTED")
}

// excerpt makes a sender's text fit for the log.
func excerpt(s string) string {
	return text.Plain(redact(s[:min(len(s), 2*maxExcerpt)]), maxExcerpt)
}
