// Package setting holds the kinds of value that config files and events share, each parsed in one place.
package setting

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Duration is a span of time that is not negative, such as 90s or 1h30m.
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(string(text)), "")))
	if err != nil || d.Duration < 0 {
		return fmt.Errorf("%q is not a duration such as 90s, 10m, 1h30m or 48h", text)
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// Share is a count, such as 3, or a percentage, such as 10%.
type Share struct{ intstr.IntOrString }

// Percent returns a share of n percent.
func Percent(n int) Share { return Share{intstr.FromString(strconv.Itoa(n) + "%")} }

// Of returns the share of a total. Percentages round up.
func (s Share) Of(total int) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(&s.IntOrString, total, true) // what does not parse allows nothing
	return n
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Share) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	n, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 32)
	switch {
	case err != nil || n < 0 || percent && n > 100:
		return fmt.Errorf("%q is not a count such as 3 or a percentage from 0%% to 100%%", text)
	case percent:
		*s = Percent(int(n))
	default:
		*s = Share{intstr.FromInt32(int32(n))}
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (s Share) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Selector is a label selector as kubectl takes it. The zero value matches everything.
type Selector struct{ parsed labels.Selector }

// Labels returns the parsed selector.
func (s Selector) Labels() labels.Selector {
	if s.parsed == nil {
		return labels.Everything()
	}
	return s.parsed
}

// Matches reports whether the selector matches an object's labels.
func (s Selector) Matches(set map[string]string) bool { return s.Labels().Matches(labels.Set(set)) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Selector) UnmarshalText(text []byte) (err error) {
	if s.parsed, err = labels.Parse(string(text)); err != nil {
		return fmt.Errorf("%q is not a label selector such as pool=gpu: %w", text, err)
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (s Selector) MarshalText() ([]byte, error) { return []byte(s.Labels().String()), nil }

// OneOf returns the choice that a word names, in any letter case.
func OneOf[T ~string](word string, choices ...T) (T, error) {
	i := slices.IndexFunc(choices, func(choice T) bool { return strings.EqualFold(strings.TrimSpace(word), string(choice)) })
	if i < 0 {
		names := make([]string, len(choices))
		for i, choice := range choices {
			names[i] = string(choice)
		}
		return "", fmt.Errorf("%q is not one of %s", word, strings.Join(names, ", "))
	}
	return choices[i], nil
}

// Time reads a time as RFC 3339 has it, as people type that, or as AWS Health writes it. It needs a zone.
func Time(text string) (time.Time, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if t, err := time.Parse("Mon, 2 Jan 2006 15:04:05 GMT", text); err == nil {
		return inRange(t)
	}
	words := strings.Fields(strings.NewReplacer("UTC", "Z", "GMT", "Z").Replace(text))
	if len(words) > 1 && !strings.Contains(words[0]+words[1], "T") {
		words[0] += "T"
	}
	text = strings.Join(words, "")
	for _, clock := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(clock+zone, text); err == nil {
				return inRange(t.UTC())
			}
		}
		if _, err := time.Parse(clock, text); err == nil {
			return time.Time{}, errors.New("the time has no zone: add Z or an offset such as +01:00")
		}
	}
	return time.Time{}, errors.New("not a time such as 2027-03-01T02:00:00Z")
}

// inRange refuses what the API server could not store. Year 1 is Go's zero time, which senders use for none.
func inRange(t time.Time) (time.Time, error) {
	if !t.IsZero() && (t.Year() < 1970 || t.Year() > 2200) {
		return time.Time{}, errors.New("the year is not between 1970 and 2200")
	}
	return t, nil
}
