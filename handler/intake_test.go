package handler

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"pgregory.net/rapid"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/sources"
)

func TestWhichNoticesAreStale(t *testing.T) {
	const day = 24 * time.Hour
	byName, byInstance := sources.Target{Nodes: []string{"n"}}, sources.Target{Instance: "i-1"}
	for name, c := range map[string]struct {
		sent  time.Duration
		to    sources.Target
		terms api.Terms
		stale bool
	}{
		"just past its deadline":       {-time.Hour, byName, api.Terms{Deadline: at(-9 * time.Minute)}, false},
		"long past its deadline":       {-time.Hour, byName, api.Terms{Deadline: at(-11 * time.Minute)}, true},
		"old, with a deadline ahead":   {-30 * time.Hour, byName, api.Terms{Deadline: at(day)}, false},
		"old, with none":               {-25 * time.Hour, byName, api.Terms{}, true},
		"old, but scheduled for later": {-25 * time.Hour, byName, api.Terms{NotBefore: at(day)}, false},
		"an old end":                   {-25 * time.Hour, byName, api.Terms{End: api.Cancel}, false},
		"older than the named node":    {-3 * day, byName, api.Terms{Deadline: at(day)}, true},
		"older than an instance's":     {-3 * day, byInstance, api.Terms{Deadline: at(day)}, false},
		"the machine has come back":    {-time.Hour, byInstance, api.Terms{DownAt: at(-time.Hour)}, true},
		"the machine has not":          {-time.Minute, byInstance, api.Terms{DownAt: at(-time.Minute)}, false},
	} {
		notice := sources.Notice{SentAt: t0.Add(c.sent), Target: c.to, Terms: c.terms}
		assert.Equal(t, c.stale, isStale(notice, aNode("n", readySince(-30*time.Minute)), t0), name)
	}
}

func TestOnlyALaterVersionUpdatesAndAnEndAlwaysHolds(t *testing.T) {
	i := anInterruption("i", api.Voluntary)
	version := func(sent time.Duration, terms api.Terms) bool {
		return update(i, sources.Notice{SentAt: t0.Add(sent), Terms: terms})
	}
	assert.False(t, version(-time.Second, api.Terms{Mode: api.Forced}))
	assert.True(t, version(time.Second, api.Terms{Mode: api.Cordon}))
	assert.True(t, version(-time.Hour, api.Terms{End: api.Cancel}))
	assert.False(t, version(time.Hour, api.Terms{Mode: api.Forced}))
	assert.Equal(t, api.Terms{Mode: api.Cordon, End: api.Cancel}, i.Spec.Terms)
}

func TestAnyIDAndTargetMakeAValidNameOfTheirOwn(t *testing.T) {
	seeded(t, 500, func(t *rapid.T) {
		id, target := rapid.String().Draw(t, "id"), rapid.String().Draw(t, "target")+strings.Repeat("x", rapid.IntRange(0, 300).Draw(t, "length"))
		assert.Empty(t, content.IsDNS1123Subdomain(nameOf("nats", id, target)))
		assert.NotEqual(t, nameOf("nats", id+" ", target), nameOf("nats", id, " "+target))
	})
}

// Stored Interruptions are found again by this name, so it can never change.
func TestNamesAreStable(t *testing.T) {
	assert.Equal(t, "nats-worker-7-600b57a218f6", nameOf("nats", "chg-1042", "worker-7.example.com"))
}
