package nats

import (
	"slices"
	"strings"

	"github.com/lifeboat/lifeboat/sources"
)

// lookalike says which unknown keys were probably meant as a field. The rest are the sender's own business.
type lookalike struct {
	field string
	// typos is how many slips of the hand a key can be from the field.
	typos int
	// aliases are other names that people give it, folded.
	aliases []string
	// words are the field's values. If there are any, the key's value has to resemble one too, which tells
	// "mod": "forced" from "model": "R760".
	words []string
}

var termLookalikes = []lookalike{
	{fieldAction, 2, []string{"end", "cancel", "cancelled", "canceled", "complete", "completed"}, []string{"complete", "cancel"}},
	{fieldMode, 2, []string{"force", "forced", "drainmode"}, []string{"voluntary", "forced", "cordon", "notify"}},
	{fieldUntil, 2, nil, []string{"reboot", "complete", "manual"}},
	{fieldNotBefore, 2, []string{"notbeforetime", "startat", "startsat", "starttime", "startafter"}, nil},
	{fieldDeadline, 2, []string{"deadlinetime", "deadlineutc", "deadlineseconds", "notafter"}, nil},
	{fieldWhenBlocked, 2, []string{"ifblocked", "onblocked"}, nil},
	{fieldMaxUnavailable, 3, []string{"maxunavail", "maxunavailablenodes"}, nil},
}

var targetLookalikes = []lookalike{
	{fieldNode, 1, []string{"nodename", "host", "hostname"}, nil},
	{fieldNodes, 1, []string{"nodenames", "hosts"}, nil},
	{fieldProviderID, 1, []string{"instance", "instanceid"}, nil},
	{fieldSelector, 2, []string{"selector", "labelselector"}, nil},
}

// ordinaryWords are near a field's name by chance.
var ordinaryWords = []string{"headline", "baseline", "note", "notes", "code"}

// refuseMisspelt refuses an event that would do something else than its sender meant.
func refuseMisspelt(fields object) *sources.Refusal {
	if refusal := refuseDryRun(fields); refusal != nil {
		return refusal
	}
	return refuseLookalikes(fields, termLookalikes)
}

func refuseDryRun(fields object) *sources.Refusal {
	m, _ := fields.find("dryRun")
	if !m.value.empty() && !slices.Contains([]string{"false", "0", "no", "none"}, m.value.word()) {
		return refusef(m.key, `is not a field, and the event would be acted on: "mode": "notify" only records it`)
	}
	return nil
}

func refuseLookalikes(fields object, lookalikes []lookalike) *sources.Refusal {
	for _, m := range fields {
		key := m.folded
		known := slices.ContainsFunc(allFields, func(field string) bool { return strings.EqualFold(field, key) })
		if known || m.value.empty() || slices.Contains(ordinaryWords, key) {
			continue
		}
		for _, l := range lookalikes {
			if l.resembles(key, m.value) && fields.get(l.field) == nil {
				return refusef(m.key, "is not a field: did you mean %s?", l.field)
			}
		}
	}
	return nil
}

func (l lookalike) resembles(key string, v value) bool {
	alias := slices.Contains(l.aliases, key)
	if !alias && !within(l.typos, key, fold(l.field)) {
		return false
	}
	word := v.word()
	if word == "true" {
		return alias // "force": true, but not "more": true
	}
	return l.words == nil || slices.ContainsFunc(l.words, func(w string) bool { return within(len(w)/2-1, word, w) })
}

func (v value) word() string { return strings.ToLower(strings.Trim(string(v), `" `)) }

// within reports whether so many letters added, dropped, changed or swapped can turn a into b.
func within(typos int, a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	switch {
	case a == "" || b == "":
		return len(a)+len(b) <= typos
	case typos == 0 || max(len(a)-len(b), len(b)-len(a)) > typos:
		return false
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return within(typos-1, a[1:], b) || within(typos-1, a, b[1:]) || within(typos-1, a[1:], b[1:]) ||
		swapped && within(typos-1, a[2:], b[2:])
}
