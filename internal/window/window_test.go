package window_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/internal/window"
)

func load(list string) (window.Windows, error) {
	var config struct {
		Windows window.Windows `yaml:"windows"`
	}
	err := setting.Load([]byte("windows: ["+list+"]"), &config)
	return config.Windows, err
}

func windows(t *testing.T, list string) window.Windows {
	t.Helper()
	loaded, err := load(list)
	require.NoError(t, err)
	return loaded
}

func at(t *testing.T, utc string) time.Time {
	t.Helper()
	parsed, err := setting.Time(utc + "Z")
	require.NoError(t, err)
	return parsed
}

const (
	saturdays = `{schedule: "0 2 * * 6", duration: 4h, timeZone: Europe/Berlin}`
	sundays   = `{schedule: "30 2 * * 0", duration: 1h, timeZone: Europe/Berlin}`
)

func TestNextOpen(t *testing.T) {
	for _, c := range []struct{ name, windows, now, want string }{
		{"with none it is always open", "", "2027-01-04 12:00", "2027-01-04 12:00"},
		{"winter time", saturdays, "2027-01-04 12:00", "2027-01-09 01:00"},
		{"summer time", saturdays, "2027-07-05 12:00", "2027-07-10 00:00"},
		{"open at its first moment", saturdays, "2027-01-09 01:00", "2027-01-09 01:00"},
		{"open to its last", saturdays, "2027-01-09 04:59:59", "2027-01-09 04:59:59"},
		{"shut at its end", saturdays, "2027-01-09 05:00", "2027-01-16 01:00"},
		{"the earliest of several", saturdays + "," + sundays, "2027-01-09 05:00", "2027-01-10 01:30"},
		{"UTC by default, and past midnight", `{schedule: "0 22 * * fri", duration: 8h}`, "2027-01-09 05:00", "2027-01-09 05:00"},
		{"a zone of half hours", `{schedule: "@daily", duration: 1h, timeZone: Asia/Kolkata}`, "2027-01-04 12:00", "2027-01-04 18:30"},
		{"the zone's own day", `{schedule: "0 2 * * 1", duration: 1h, timeZone: Pacific/Auckland}`, "2027-01-02 12:00", "2027-01-03 13:00"},
		{"a skipped time opens as the clocks jump", sundays, "2027-03-22 12:00", "2027-03-28 01:00"},
		{"and lasts its duration", sundays, "2027-03-28 01:59", "2027-03-28 01:59"},
		{"and no longer", sundays, "2027-03-28 02:00", "2027-04-04 00:30"},
		{"west of Greenwich too", `{schedule: "0 2 * * 0", duration: 1h, timeZone: America/New_York}`, "2027-03-10 12:00", "2027-03-14 07:00"},
		{"a jump opens no other window", saturdays, "2027-03-27 12:00", "2027-04-03 00:00"},
		{"a repeated time opens the first time", sundays, "2027-10-30 12:00", "2027-10-31 00:30"},
		{"and the second", sundays, "2027-10-31 02:00", "2027-10-31 02:00"},
		{"a leap day", `{schedule: "0 0 29 2 *", duration: 1h, timeZone: Europe/Berlin}`, "2028-12-31 12:00", "2032-02-28 23:00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, at(t, c.want), windows(t, c.windows).NextOpen(at(t, c.now)).UTC())
		})
	}
}

func TestLastOpen(t *testing.T) {
	for _, c := range []struct{ name, windows, now, by, want string }{
		{"with none", "", "2027-01-04 12:00", "2027-01-20 12:00", "2027-01-20 12:00"},
		{"inside one", saturdays, "2027-01-04 12:00", "2027-01-16 03:00", "2027-01-16 03:00"},
		{"the last before", saturdays, "2027-01-04 12:00", "2027-01-20 12:00", "2027-01-16 01:00"},
		{"the latest of several", saturdays + "," + sundays, "2027-01-04 12:00", "2027-01-20 12:00", "2027-01-17 01:30"},
		{"one that is open now", saturdays, "2027-01-16 04:00", "2027-01-20 12:00", "2027-01-16 01:00"},
		{"not one that is over", saturdays, "2027-01-16 05:00", "2027-01-20 12:00", "2027-01-20 12:00"},
		{"one that the clocks jump over", sundays, "2027-03-01 12:00", "2027-03-30 12:00", "2027-03-28 01:00"},
		{"a frequent one, far off", `{schedule: "*/5 * * * *", duration: 1m}`, "2027-01-04 12:00", "2200-01-01 00:03", "2200-01-01 00:00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, at(t, c.want), windows(t, c.windows).LastOpen(at(t, c.now), at(t, c.by)).UTC())
		})
	}
}

func TestSundayIsWrittenAsInACrontab(t *testing.T) {
	for days, want := range map[string]string{
		"0": "......S", "7": "......S", "SUN": "......S", "1,7": "M.....S", "6-7": ".....SS", "Sat-Sun": ".....SS",
		"2,5-7": ".T..FSS", "0-7": "MTWTFSS", "mon-sun": "MTWTFSS", "1-5": "MTWTF..",
	} {
		week, open := windows(t, `{schedule: "0 7 * * `+days+`", duration: 1h}`), []byte("MTWTFSS")
		for day := range open {
			if seven := at(t, "2027-01-04 07:00").AddDate(0, 0, day); week.NextOpen(seven).After(seven) {
				open[day] = '.'
			}
		}
		assert.Equal(t, want, string(open), days)
	}
}

func TestAWindowThatCannotWorkIsRefused(t *testing.T) {
	for list, want := range map[string]string{
		`{duration: 1h}`:                                       "windows[0]: schedule is required",
		`{schedule: "@daily"}`:                                 "windows[0]: duration is required",
		`{schedule: "0 2 30 2 *", duration: 1h}`:               "never comes round",
		`{schedule: "0 0 2 * * 6", duration: 1h}`:              "is not a cron schedule",
		`{schedule: "0 2 * * 8", duration: 1h}`:                "is not a cron schedule",
		`{schedule: "@every 1h", duration: 1h}`:                "names no time of day",
		`{schedule: "CRON_TZ=UTC 0 2 * * 6", duration: 1h}`:    "give the zone in timeZone",
		`{schedule: "@daily", duration: 1h, timeZone: Berlin}`: `windows[0].timeZone: "Berlin" is not a time zone`,
		`{schedule: "@daily", duration: 1h, timeZone: Local}`:  "is not a time zone",
	} {
		_, err := load(list)
		assert.ErrorContains(t, err, want, list)
	}
}
