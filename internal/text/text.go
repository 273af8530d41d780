// Package text shapes words for statuses, Events and terminals.
package text

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Plain makes a sender's text safe to show: one line, with no control or direction characters, and at
// most limit bytes.
func Plain(s string, limit int) string {
	s = strings.Map(func(r rune) rune {
		if steers(r) {
			return ' '
		}
		return r
	}, s)
	if len(s) > limit {
		return strings.ToValidUTF8(s[:limit-len("…")], "") + "…"
	}
	return s
}

// EscapeJSON escapes, in one line of JSON, the characters that steer a terminal and that encoding/json lets through.
func EscapeJSON(line string) string {
	var escaped strings.Builder
	for _, r := range line {
		if steers(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

func steers(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Few lists names, sorted and cut short so that a sentence built on it does not churn.
func Few(names []string) string {
	const shown = 3
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// Count returns "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Stamp formats a time as RFC 3339 in UTC.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
