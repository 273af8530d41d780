package setting

import (
	"bytes"
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Validator is a config value with rules that its type alone does not enforce.
// Load calls Validate once the value is filled, and adds the place to its error.
type Validator interface{ Validate() error }

// Defaulter is a struct, in a list or a map, whose defaults are not its zero values.
type Defaulter interface{ SetDefaults() }

// Section is a pointer to a struct whose tagged fields are top-level keys of the config.
type Section any

// Load reads a YAML or JSON config over the defaults in its sections. Every unknown key and bad value is
// reported with its line and path, which yaml.Decoder does not do for a type's own errors.
func Load(file []byte, into ...Section) error {
	if utf8.Valid(file) {
		file = bytes.ReplaceAll(file, []byte("\u00a0"), []byte(" ")) // as pasted from a web page
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(file)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			if root == nil {
				return nil
			}
			return decodeFields(root, "", topLevel(into))
		case err != nil:
			return explain(err, file)
		case isNull(document.Content[0]):
		case root != nil:
			return fmt.Errorf("line %d: a second YAML document: the config is one", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

var tabOrFence = regexp.MustCompile("(?m)^ *(\t|```)")

// explain adds the likely cause to a syntax error, which the parser words as a character that starts no token.
func explain(err error, file []byte) error {
	if at := tabOrFence.FindIndex(file); at != nil {
		return fmt.Errorf("%w (line %d begins with a tab or a Markdown fence, and YAML allows neither)", err, 1+bytes.Count(file[:at[0]], []byte("\n")))
	}
	return err
}

// Dump writes the structs that Load fills as one YAML document.
func Dump(from ...Section) ([]byte, error) {
	keys := map[string]any{}
	for key, field := range topLevel(from) {
		keys[key] = field.Interface()
	}
	return yaml.Marshal(keys)
}

type fields map[string]reflect.Value

func topLevel(structs []Section) fields {
	all := fields{}
	for _, s := range structs {
		maps.Copy(all, fieldsOf(reflect.ValueOf(s).Elem()))
	}
	return all
}

func fieldsOf(value reflect.Value) fields {
	tagged := fields{}
	for field, content := range value.Fields() {
		if key, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); option == "inline" {
			maps.Copy(tagged, fieldsOf(content))
		} else if key != "" && key != "-" {
			tagged[key] = content
		}
	}
	return tagged
}

func decode(node *yaml.Node, path string, into reflect.Value) error {
	node = cmp.Or(node.Alias, node)
	if err := fill(node, path, into); err != nil {
		return err
	}
	if validator, ok := reflect.TypeAssert[Validator](into.Addr()); ok {
		return at(node, path, validator.Validate())
	}
	return nil
}

func fill(node *yaml.Node, path string, into reflect.Value) error {
	text, isText := reflect.TypeAssert[encoding.TextUnmarshaler](into.Addr())
	switch kind := into.Kind(); {
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		// Otherwise the selector !spot would be empty, and match every node.
		return at(node, path, fmt.Errorf("YAML reads %s as a tag: put the value in quotes", node.Tag))
	case isNull(node):
		return nil
	case kind == reflect.Pointer:
		into.Set(fresh(into.Type().Elem()).Addr())
		return decode(node, path, into.Elem())
	case !isText && kind == reflect.Struct:
		return decodeFields(node, path, fieldsOf(into))
	case !isText && kind == reflect.Map:
		return decodeMap(node, path, into)
	case !isText && kind == reflect.Slice:
		return decodeList(node, path, into)
	case node.Kind != yaml.ScalarNode && into.Type() == reflect.TypeFor[Selector]():
		return at(node, path, errors.New(`must be a label selector on one line, such as "pool=gpu,zone in (a,b)"`))
	case node.Kind != yaml.ScalarNode:
		return at(node, path, errors.New("must be a single value"))
	case isText:
		return at(node, path, text.UnmarshalText([]byte(node.Value)))
	case kind == reflect.String:
		into.SetString(node.Value)
	default:
		// Decoded afresh, so that "true" in quotes is true.
		if bare := (&yaml.Node{Kind: yaml.ScalarNode, Value: node.Value}); isNull(bare) || bare.Decode(into.Addr().Interface()) != nil {
			return at(node, path, fmt.Errorf("%q is not a %s", node.Value, kind))
		}
	}
	return nil
}

func decodeFields(node *yaml.Node, path string, into fields) error {
	return eachKey(node, path, func(key, value *yaml.Node, path string) error {
		field, known := into[key.Value]
		if !known {
			return at(key, path, fmt.Errorf("unknown key: the keys here are %s", strings.Join(slices.Sorted(maps.Keys(into)), ", ")))
		}
		return decode(value, path, field)
	})
}

func decodeMap(node *yaml.Node, path string, into reflect.Value) error {
	into.Set(reflect.MakeMap(into.Type()))
	return eachKey(node, path, func(key, value *yaml.Node, path string) error {
		k, v := fresh(into.Type().Key()), fresh(into.Type().Elem())
		err := errors.Join(decode(key, path, k), decode(value, path, v))
		into.SetMapIndex(k, v)
		return err
	})
}

func decodeList(node *yaml.Node, path string, into reflect.Value) (err error) {
	if node.Kind != yaml.SequenceNode {
		return at(node, path, errors.New("must be a list, such as [a, b]"))
	}
	into.SetZero()
	for i, item := range node.Content {
		element, place := fresh(into.Type().Elem()), fmt.Sprintf("%s[%d]", path, i)
		if isNull(item) {
			err = errors.Join(err, at(item, place, errors.New("is empty")))
			continue
		}
		err = errors.Join(err, decode(item, place, element))
		into.Set(reflect.Append(into, element))
	}
	return err
}

func eachKey(node *yaml.Node, path string, do func(key, value *yaml.Node, path string) error) error {
	if node.Kind != yaml.MappingNode {
		return at(node, path, errors.New("must be a mapping of keys to values"))
	}
	pairs, err := withMerges(node)
	err = at(node, path, err)
	seen := map[string]bool{}
	for pair := range slices.Chunk(pairs, 2) {
		key, place := pair[0], strings.TrimPrefix(path+"."+pair[0].Value, ".")
		if seen[key.Value] {
			err = errors.Join(err, at(key, place, errors.New("is set twice")))
		}
		seen[key.Value] = true
		err = errors.Join(err, do(key, pair[1], place))
	}
	return err
}

// withMerges returns a mapping's keys and values in turn, with << replaced by the keys that it adds.
func withMerges(mapping *yaml.Node) (pairs []*yaml.Node, err error) {
	var own []string
	merged := map[string]yaml.Node{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].ShortTag() == "!!merge" {
			err = errors.Join(err, (&yaml.Node{Kind: yaml.MappingNode, Content: pair}).Decode(merged))
		} else {
			pairs, own = append(pairs, pair...), append(own, pair[0].Value)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(merged)) {
		if value := merged[key]; !slices.Contains(own, key) {
			pairs = append(pairs, &yaml.Node{Kind: yaml.ScalarNode, Value: key, Line: value.Line}, &value)
		}
	}
	return pairs, err
}

func fresh(t reflect.Type) reflect.Value {
	pointer := reflect.New(t)
	if defaulter, ok := reflect.TypeAssert[Defaulter](pointer); ok {
		defaulter.SetDefaults()
	}
	return pointer.Elem()
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func at(node *yaml.Node, path string, err error) error {
	switch {
	case err == nil:
		return nil
	case path == "":
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return fmt.Errorf("line %d: %s: %w", node.Line, path, err)
}
