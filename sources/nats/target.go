package nats

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/sources"
)

// maxSelector is in bytes. Every Interruption of the event holds a copy.
const maxSelector = 4096

var errEmptyTarget = errors.New("is empty, which never means every node")

func (e *event) readTarget(fields object) *sources.Refusal {
	given := slices.DeleteFunc(slices.Clone(targetFields), func(field string) bool { return fields.get(field) == nil })
	if len(given) == 0 {
		return refuseNoTarget(fields)
	}
	if len(given) > 1 {
		return refusef(given[1], "cannot go with %s: an event has one target", given[0])
	}
	var err error
	e.targetField = given[0]
	switch v := fields.get(e.targetField); e.targetField {
	case fieldNode:
		e.target.Nodes, err = nodeNames([]value{v})
	case fieldNodes:
		e.target.Nodes, err = nodeNames(v.list())
	case fieldProviderID:
		e.target.ProviderID, err = providerID(v)
	case fieldSelector:
		e.target.Selector, err = selector(v)
	}
	if err != nil {
		return refusef(e.targetField, "%v", err)
	}
	return nil
}

func refuseNoTarget(fields object) *sources.Refusal {
	for _, field := range targetFields {
		if _, found := fields.find(field); found {
			return refusef(field, "%v", errEmptyTarget)
		}
	}
	if refusal := refuseLookalikes(fields, targetLookalikes); refusal != nil {
		return refusal
	}
	return refusef(fieldNode, "a target is required: one of %s", strings.Join(targetFields, ", "))
}

// list takes a lone value for a list of one, as some JSON writers do.
func (v value) list() []value {
	var items []json.RawMessage
	if json.Unmarshal(v, &items) != nil {
		return []value{v}
	}
	values := make([]value, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return values
}

// nodeNames lowers the names, as the kubelet does with its host's.
func nodeNames(values []value) ([]string, error) {
	if len(values) > sources.MaxNodes {
		return nil, fmt.Errorf("has %d names, and the limit is %d", len(values), sources.MaxNodes)
	}
	names := make([]string, len(values))
	for i, v := range values {
		name, err := v.text()
		names[i] = strings.ToLower(strings.TrimSpace(name))
		if err != nil || len(validation.IsDNS1123Subdomain(names[i])) > 0 {
			return nil, fmt.Errorf("%s is not a node's name", text.Plain(string(v), maxWord))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func providerID(v value) (string, error) {
	id, err := v.text()
	switch id = strings.TrimSpace(id); {
	case err != nil:
		return "", err
	case len(id) > api.MaxText:
		return "", fmt.Errorf("has %d bytes, and the limit is %d", len(id), api.MaxText)
	case sources.Instance(id) == "":
		return "", errors.New("names no machine")
	}
	return id, nil
}

// selector reads kubectl's text, a map of labels, or matchLabels and matchExpressions.
func selector(v value) (labels.Selector, error) {
	if len(v) > maxSelector {
		return nil, fmt.Errorf("has %d bytes, and the limit is %d", len(v), maxSelector)
	}
	read := selectorFromText
	if v[0] == '{' {
		read = selectorFromObject
	}
	parsed, err := read(v)
	if err == nil && parsed.Empty() {
		err = errEmptyTarget
	}
	return parsed, err
}

func selectorFromText(v value) (labels.Selector, error) {
	written, err := v.text()
	if err != nil {
		return nil, errors.New(`must be text such as "rack=r12", or a map of labels`)
	}
	var parsed setting.Selector
	err = parsed.UnmarshalText([]byte(written))
	return parsed.Labels(), err
}

// selectorFromObject passes over nothing, since a requirement that is dropped selects more nodes.
func selectorFromObject(v value) (labels.Selector, error) {
	const byLabels, byExpressions = "matchLabels", "matchExpressions"
	members, err := readObject(v)
	if err != nil {
		return nil, err
	}
	if key, twice := members.repeated(byLabels, byExpressions); twice {
		return nil, fmt.Errorf("%s is set twice", key)
	}
	var structured metav1.LabelSelector
	var wanted object
	for _, m := range members {
		switch key := m.folded; {
		case key != fold(byLabels) && key != fold(byExpressions):
			wanted = append(wanted, m)
		case m.value.empty():
		case key == fold(byLabels):
			more, err := readObject(m.value)
			if err != nil {
				return nil, fmt.Errorf("%s %w", m.key, err)
			}
			wanted = append(wanted, more...)
		default:
			strict, err := strictjson.UnmarshalStrict(m.value, &structured.MatchExpressions)
			if err := errors.Join(append(strict, err)...); err != nil {
				return nil, fmt.Errorf("%s: %w", m.key, err)
			}
		}
	}
	if structured.MatchLabels, err = labelSet(wanted); err != nil {
		return nil, err
	}
	return metav1.LabelSelectorAsSelector(&structured)
}

func labelSet(wanted object) (map[string]string, error) {
	if key, twice := wanted.repeated(); twice {
		return nil, fmt.Errorf("%s is set twice", key)
	}
	set := map[string]string{}
	for _, m := range wanted {
		label, err := m.value.text()
		if written := string(m.value); written == "true" || written == "false" {
			label = written
		} else if err != nil {
			return nil, fmt.Errorf("the value of %s %w", m.key, err)
		}
		set[m.key] = strings.TrimSpace(label)
	}
	return set, nil
}
