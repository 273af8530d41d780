package setting_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/internal/setting"
)

var twoOClock = []string{
	"2027-03-01T02:00:00Z", "2027-03-01t02:00:00z", " 2027-03-01T02:00:00.000Z\r\n", "2027-03-01T02:00Z", "2027-03-01T2:00Z",
	"2027-03-01 02:00:00Z", "2027-03-01 02:00 UTC", "2027-03-01 02:00 GMT", "2027-03-01\u00a002:00\u00a0utc", "2027-03-01 T 02:00Z",
	"2027-03-01T03:00:00+01:00", "2027-03-01 03:00:00 +0100", "2027-02-28 21:00-05", "2027-03-01T07:30+05:30",
	"Mon, 1 Mar 2027 02:00:00 GMT", "Mon, 01 Mar 2027 02:00:00 GMT",
}

func TestATimeIsReadAsPeopleTypeIt(t *testing.T) {
	for _, typed := range twoOClock {
		read, err := setting.Time(typed)
		require.NoError(t, err, typed)
		assert.Equal(t, time.Date(2027, 3, 1, 2, 0, 0, 0, time.UTC), read, typed)
	}
}

func TestATimeThatCouldBeMisreadIsRefused(t *testing.T) {
	for typed, why := range map[string]string{
		"2027-03-01 02:00":             "no zone",
		"2027-03-01T02:00:00":          "no zone",
		"2027-03-01":                   "not a time",
		"01/03/2027 02:00Z":            "not a time",
		"2027-03-01 02:00 CET":         "not a time",
		"2027-03-01 02:00 GMT+1":       "not a time",
		"2027-03-01 02:00 PM UTC":      "not a time",
		"2027-02-30T02:00Z":            "not a time",
		"1803866400":                   "not a time",
		"":                             "not a time",
		"9999-12-31T23:59:59Z":         "the year",
		"Fri, 1 Jan 9999 00:00:00 GMT": "the year",
	} {
		_, err := setting.Time(typed)
		assert.ErrorContains(t, err, why, typed)
	}
}

func FuzzAnyTimeThatIsReadCanBeStored(f *testing.F) {
	for _, typed := range twoOClock {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if read, err := setting.Time(typed); err == nil {
			again, err := setting.Time(read.Format(time.RFC3339Nano))
			require.NoError(t, err)
			assert.Equal(t, read, again)
		}
	})
}

func TestADurationIsReadAsPeopleTypeIt(t *testing.T) {
	var d setting.Duration
	for _, typed := range []string{"90m", "1h30m", "1h 30m", "1.5h", "90 M", "90\u00a0m", " 5400s\n"} {
		require.NoError(t, d.UnmarshalText([]byte(typed)), typed)
		assert.Equal(t, 90*time.Minute, d.Duration, typed)
	}
	for _, typed := range []string{"90", "-1m", "1,5h", "1:30", "2d", ""} {
		assert.ErrorContains(t, d.UnmarshalText([]byte(typed)), "is not a duration", typed)
	}
}

func TestAPercentageRoundsUp(t *testing.T) {
	var share setting.Share
	for typed, of25 := range map[string]int{"10%": 3, "10 %": 3, "1%": 1, "0%": 0, "100%": 25, "0": 0, "010": 10, "40": 40} {
		require.NoError(t, share.UnmarshalText([]byte(typed)), typed)
		assert.Equal(t, of25, share.Of(25), typed)
	}
	for _, typed := range []string{"101%", "-1", "0.1", "2.5%", "%", "1,000", "4294967297"} {
		assert.ErrorContains(t, share.UnmarshalText([]byte(typed)), "is not a count", typed)
	}
}
