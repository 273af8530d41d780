// Package window says when maintenance windows are open.
package window

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/lifeboat/lifeboat/internal/setting"
)

// Window is a span of time that recurs.
type Window struct {
	// Schedule says when it opens, in cron's five fields.
	Schedule Schedule `yaml:"schedule"`
	// Duration is how long it stays open.
	Duration setting.Duration `yaml:"duration"`
	// TimeZone is the zone of the schedule, such as Europe/Berlin.
	TimeZone Zone `yaml:"timeZone"`
}

// Validate implements setting.Validator.
func (w *Window) Validate() error {
	switch {
	case w.Schedule.parsed == nil:
		return errors.New("schedule is required")
	case w.Duration.Duration == 0:
		return errors.New("duration is required")
	case w.next(time.Now()).IsZero():
		return fmt.Errorf("the schedule %q never comes round", w.Schedule.source)
	}
	return nil
}

// next returns the first opening after a time. One that the clocks jump over, which cron would leave out,
// comes as they jump.
func (w *Window) next(after time.Time) time.Time {
	opens := w.Schedule.parsed.Next(after.In(w.TimeZone.location()))
	for jump, _ := opens.ZoneBounds(); jump.After(after); {
		before := jump.Add(-time.Second)
		_, from := before.Zone()
		_, to := jump.Zone()
		if w.Schedule.parsed.Next(before.In(time.FixedZone("", from))).Sub(jump) < time.Duration(to-from)*time.Second {
			opens = jump
		}
		jump, _ = before.ZoneBounds()
	}
	return opens
}

// Windows are the times at which voluntary drains may start. With none, that is always.
type Windows []Window

// NextOpen returns t if a window is open then, and otherwise when the next one opens.
func (windows Windows) NextOpen(t time.Time) time.Time {
	if len(windows) == 0 {
		return t
	}
	openings := make([]time.Time, len(windows))
	for i, w := range windows {
		if openings[i] = w.next(t.Add(-w.Duration.Duration)); !openings[i].After(t) {
			return t
		}
	}
	return slices.MinFunc(openings, time.Time.Compare)
}

// LastOpen returns t if a window is open then, and otherwise when the last one before it opens, leaving out
// those that are over by now. With no such window it returns t.
func (windows Windows) LastOpen(now, t time.Time) time.Time {
	if windows.NextOpen(t).Equal(t) {
		return t
	}
	// Looking back twice as far each time keeps a frequent schedule cheap for a distant t.
	for back := time.Hour; ; back *= 2 {
		var last time.Time
		for _, w := range windows {
			from := slices.MaxFunc([]time.Time{t.Add(-back), now.Add(-w.Duration.Duration)}, time.Time.Compare)
			for opens := w.next(from); !opens.IsZero() && opens.Before(t); opens = w.next(opens) {
				if opens.After(last) {
					last = opens
				}
			}
		}
		if !last.IsZero() {
			return last
		}
		if back > t.Sub(now)+maxLookBack {
			return t
		}
	}
}

// maxLookBack covers a window that opened before now and is still open.
const maxLookBack = 31 * 24 * time.Hour

// Schedule is a cron expression.
type Schedule struct {
	source string
	parsed *cron.SpecSchedule
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Schedule) UnmarshalText(text []byte) error {
	s.source = strings.TrimSpace(string(text))
	if strings.Contains(s.source, "TZ=") {
		return errors.New("give the zone in timeZone, not in the schedule")
	}
	schedule, err := cron.ParseStandard(sundayFirst(s.source))
	if err != nil {
		return fmt.Errorf("%q is not a cron schedule such as \"0 2 * * 6\": %w", text, err)
	}
	var fixed bool
	if s.parsed, fixed = schedule.(*cron.SpecSchedule); !fixed {
		return fmt.Errorf("%q names no time of day: use a schedule such as \"0 2 * * 6\"", text)
	}
	return nil
}

// sundayFirst rewrites a week that ends on Sunday, as in 7 or sat-sun, which crontab takes and the parser does not.
func sundayFirst(schedule string) string {
	fields := strings.Fields(strings.ToLower(schedule))
	if len(fields) != 5 {
		return schedule
	}
	days := strings.Split(fields[4], ",")
	for i, day := range days {
		if first, last, _ := strings.Cut(day, "-"); first == "7" && last == "" {
			days[i] = "0"
		} else if (last == "7" || last == "sun") && first != last {
			days[i] = first + "-6,0"
		}
	}
	fields[4] = strings.Join(days, ",")
	return strings.Join(fields, " ")
}

// MarshalText implements encoding.TextMarshaler.
func (s Schedule) MarshalText() ([]byte, error) { return []byte(s.source), nil }

// Zone is a time zone. The zero value is UTC.
type Zone struct{ loaded *time.Location }

func (z Zone) location() *time.Location {
	if z.loaded == nil {
		return time.UTC
	}
	return z.loaded
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (z *Zone) UnmarshalText(text []byte) (err error) {
	// Local would be one zone in the controller and another in lifeboat plan.
	if z.loaded, err = time.LoadLocation(strings.TrimSpace(string(text))); err != nil || z.loaded == time.Local {
		return fmt.Errorf("%q is not a time zone such as Europe/Berlin", text)
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (z Zone) MarshalText() ([]byte, error) { return []byte(z.location().String()), nil }
