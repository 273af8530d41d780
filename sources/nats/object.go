package nats

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lifeboat/lifeboat/sources"
)

// maxMembers is the most keys that an object can have.
const maxMembers = 1000

// object is a JSON object as it was sent, with its order and any repeated keys.
type object []member

type member struct {
	key, folded string
	value       value
}

// value is one well-formed JSON value.
type value []byte

func readObject(data []byte) (object, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	var whole json.RawMessage
	if err := json.Unmarshal(data, &whole); err != nil {
		return nil, errors.New("is not one JSON object: " + err.Error())
	}
	if whole[0] != '{' {
		return nil, errors.New("is not one JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(whole))
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	var o object
	for decoder.More() {
		if len(o) == maxMembers {
			return nil, errors.New("has more than 1000 fields")
		}
		token, err := decoder.Token()
		var raw json.RawMessage
		if err := errors.Join(err, decoder.Decode(&raw)); err != nil {
			return nil, err
		}
		key, _ := token.(string)
		o = append(o, member{key, fold(key), value(raw)})
	}
	return o, nil
}

// find returns the first member that has a name, however its words are cased and joined.
func (o object) find(name string) (member, bool) {
	name = fold(name)
	i := slices.IndexFunc(o, func(m member) bool { return m.folded == name })
	if i < 0 {
		return member{}, false
	}
	return o[i], true
}

// get returns a member's value, or nil if it is absent, null or empty.
func (o object) get(name string) value {
	if m, _ := o.find(name); !m.value.empty() {
		return m.value
	}
	return nil
}

// repeated returns a key that comes twice: as it is or, for one of some names, in any spelling.
func (o object) repeated(names ...string) (string, bool) {
	folded := map[string]bool{}
	for _, name := range names {
		folded[fold(name)] = true
	}
	seen := map[string]bool{}
	for _, m := range o {
		key := m.key
		if folded[m.folded] {
			key = m.folded
		}
		if seen[key] {
			return m.key, true
		}
		seen[key] = true
	}
	return "", false
}

// fold makes notBefore, NotBefore and not_before one name.
func fold(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || invisible(r) {
			return -1
		}
		return r
	}, strings.ToLower(key))
}

// empty reports whether a value is what senders write for a field that they have not set.
func (v value) empty() bool {
	if len(v) == 0 || v[0] == 'n' {
		return true
	}
	return strings.ContainsRune(`"[{`, rune(v[0])) && len(bytes.TrimSpace(v[1:len(v)-1])) == 0
}

// text returns a string's content, or a number's digits. A sender that has only floats writes 2 as 2.0.
func (v value) text() (s string, err error) {
	switch {
	case len(v) > 0 && v[0] == '"':
		err = json.Unmarshal(v, &s)
		return s, err
	case len(v) > 0 && (v[0] == '-' || '0' <= v[0] && v[0] <= '9'):
		return strings.TrimSuffix(string(v), ".0"), nil
	}
	return "", errors.New("must be text")
}

// unwrap returns the event in a message, which is the message itself unless that is a structured CloudEvent.
func unwrap(header nats.Header, body []byte) (object, *sources.Refusal) {
	envelope, err := readObject(body)
	if err != nil {
		return nil, refusef("", "the message %v", err)
	}
	const plain, encoded = "data", "data_base64"
	field, data := plain, envelope.get(plain)
	if data == nil {
		field, data = encoded, envelope.get(encoded)
	}
	if data == nil || envelope.get("specversion") == nil || isBinaryCloudEvent(header) {
		return envelope, nil
	}
	if key, twice := envelope.repeated(plain, encoded); twice {
		return nil, refusef(key, "is set twice")
	}
	if content, err := data.text(); err == nil {
		data = value(content)
	}
	if field == encoded {
		if data, err = base64.StdEncoding.DecodeString(string(data)); err != nil {
			return nil, refusef(field, "is not base64")
		}
	}
	inner, err := readObject(data)
	if err != nil {
		return nil, refusef(field, "%v", err)
	}
	return inner, nil
}

func isBinaryCloudEvent(header nats.Header) (binary bool) {
	for key, values := range header {
		if strings.EqualFold(key, "content-type") && strings.HasPrefix(strings.ToLower(strings.Join(values, "")), "application/cloudevents") {
			return false
		}
		binary = binary || strings.EqualFold(key, "ce-specversion")
	}
	return binary
}
