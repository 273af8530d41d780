package main

import (
	"cmp"
	"encoding"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/lifeboat/lifeboat/internal/setting"
)

var update = flag.Bool("update", false, "write docs/reference.md")

// The reference is written by a test, which can see the commands and is no part of the binary.
func TestTheReferenceIsUpToDate(t *testing.T) {
	const path = "../../docs/reference.md"
	page := &reference{t: t, comments: map[string]map[string]string{}}
	page.say("# Reference\n\n<!-- Written by go generate ./... from the code. Do not edit. -->\n")
	page.say("[Commands](#commands) · [Config](#config) · [Interruption](#interruption)")
	page.commands(newRoot())
	page.config()
	page.interruption()
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(page.String()), 0o644))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, page.String(), string(stored), "run: go generate ./...")
}

type reference struct {
	strings.Builder
	t *testing.T
	// comments holds the doc comments of each package's fields, by Type.Field.
	comments map[string]map[string]string
}

func (r *reference) say(format string, args ...any) { fmt.Fprintf(r, format+"\n", args...) }

func (r *reference) header(cells ...string) {
	r.say("\n| %s |\n|%s", strings.Join(cells, " | "), strings.Repeat("---|", len(cells)))
}

// row sets its cells as code, all but the last, which is prose.
func (r *reference) row(cells ...string) {
	for i, cell := range cells {
		if cell = strings.Join(strings.Fields(cell), " "); i == len(cells)-1 {
			cell = strings.NewReplacer("*", `\*`, "<", `\<`).Replace(cell)
		} else if cell != "" {
			cell = "`" + cell + "`"
		}
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	r.say("| %s |", strings.Join(cells, " | "))
}

func (r *reference) commands(root *cobra.Command) {
	r.say("\n## Commands\n\n[Operations](operations.md) shows them at work. A flag wins over its variable.\n\n### Every command")
	r.say("\nkubectl's other flags for reaching a cluster, such as `--as`, `--server` and `--token`, work too.")
	r.flags(root, root.PersistentFlags())
	for _, command := range root.Commands() {
		r.say("\n### lifeboat %s\n\n```\n%s\n```\n\n%s", command.Name(), command.UseLine(), cmp.Or(command.Long, command.Short+"."))
		r.flags(command, command.LocalFlags())
	}
}

func (r *reference) flags(command *cobra.Command, flags *pflag.FlagSet) {
	r.header("Flag", "Variable", "Default", "Meaning")
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		kind, usage := pflag.UnquoteUsage(f)
		name, initial := "--"+f.Name+" "+kind, f.DefValue
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if initial == "false" || initial == "[]" {
			initial = ""
		}
		r.row(name, variableOf(command, f), initial, strings.ToUpper(usage[:1])+usage[1:])
	})
}

func (r *reference) config() {
	r.say("\n## Config\n\n[Configuration](configuration.md) explains the file. `[]` in a key stands for each item of a list.")
	r.header("Key", "Default", "Meaning")
	for _, section := range newSettings().sections() {
		r.keys("", reflect.ValueOf(section).Elem())
	}
}

func (r *reference) keys(prefix string, value reflect.Value) {
	for field, content := range value.Fields() {
		key, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if option == "inline" {
			r.keys(prefix, content)
		}
		if key == "" {
			continue
		}
		meaning := r.comment(value.Type(), field.Name)
		assert.NotEmpty(r.t, meaning, "%s has no doc comment", prefix+key)
		if hasKeys(field.Type) {
			r.row(prefix+key, "", meaning)
			r.keys(prefix+key+".", content)
			continue
		}
		r.row(prefix+key, r.flow(content), meaning)
		if field.Type.Kind() == reflect.Slice && hasKeys(field.Type.Elem()) {
			item := reflect.New(field.Type.Elem())
			if defaulter, is := reflect.TypeAssert[setting.Defaulter](item); is {
				defaulter.SetDefaults()
			}
			r.keys(prefix+key+"[].", item.Elem())
		}
	}
}

func hasKeys(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// flow writes a value as one line of YAML, or nothing for an empty text.
func (r *reference) flow(value reflect.Value) string {
	var node yaml.Node
	require.NoError(r.t, node.Encode(value.Interface()))
	if node.Kind == yaml.ScalarNode {
		return node.Value
	}
	node.Style = yaml.FlowStyle
	line, err := yaml.Marshal(&node)
	require.NoError(r.t, err)
	return string(line)
}

// comment returns a field's doc comment, without the Go name that it begins with.
func (r *reference) comment(of reflect.Type, field string) string {
	folder := "."
	if inner, is := strings.CutPrefix(of.PkgPath(), "github.com/lifeboat/lifeboat/"); is {
		folder = filepath.Join("../..", inner)
	}
	if r.comments[folder] == nil {
		r.comments[folder] = r.readComments(folder)
	}
	return withoutName(r.comments[folder][of.Name()+"."+field], field)
}

func (r *reference) readComments(folder string) map[string]string {
	paths, err := filepath.Glob(filepath.Join(folder, "*.go"))
	require.NoError(r.t, err)
	comments := map[string]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		require.NoError(r.t, err)
		var typeName string
		for node := range ast.Preorder(file) {
			if spec, is := node.(*ast.TypeSpec); is {
				typeName = spec.Name.Name
			} else if field, is := node.(*ast.Field); is && field.Tag != nil && len(field.Names) == 1 {
				comments[typeName+"."+field.Names[0].Name] = field.Doc.Text()
			}
		}
	}
	return comments
}

// withoutName turns "Mode is forced or voluntary." into "Forced or voluntary.", where that reads well.
func withoutName(comment, name string) string {
	words := strings.Fields(comment)
	if len(words) < 3 || !strings.EqualFold(words[0], name) {
		return comment
	}
	words = words[1:]
	if words[0] == "is" || words[0] == "are" {
		words = words[1:]
	}
	rest := strings.Join(words, " ")
	if strings.HasSuffix(words[0], ",") { // a list of values, which keep their case
		return "Either " + rest
	}
	return strings.ToUpper(rest[:1]) + rest[1:]
}

// schema is the part of the CRD's that the reference shows.
type schema struct {
	Type, Format, Description, Default string
	Enum                               []string
	Properties                         map[string]schema
	Items                              *schema
}

func (r *reference) interruption() {
	var crd struct {
		Spec struct {
			Versions []struct{ Schema map[string]schema }
		}
	}
	content, err := os.ReadFile("../../charts/lifeboat/files/lifeboat.sh_interruptions.yaml")
	require.NoError(r.t, err)
	require.NoError(r.t, yaml.Unmarshal(content, &crd))
	root := crd.Spec.Versions[0].Schema["openAPIV3Schema"]
	r.say("\n## Interruption\n\n%s", root.Description)
	r.header("Field", "Type", "Default", "Meaning")
	r.fields("spec.", root.Properties["spec"])
	r.fields("status.", root.Properties["status"])
}

func (r *reference) fields(prefix string, object schema) {
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field := object.Properties[name]
		r.row(prefix+name, cmp.Or(strings.Join(field.Enum, "|"), field.Format, field.Type, "int or string"), field.Default, withoutName(field.Description, name))
		r.fields(prefix+name+".", field)
		if field.Items != nil {
			r.fields(prefix+name+"[].", *field.Items)
		}
	}
}
