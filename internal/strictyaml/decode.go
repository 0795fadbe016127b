package strictyaml

import (
	"bytes"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

// maxAliasedValues limits YAML's aliases, with which a small file can stand for a huge one.
const maxAliasedValues = 1_000_000

// A decoder fills values from the YAML trees of one file.
type decoder struct {
	Locator
	Options

	source     [][]rune // by line; nil for a line with no "!"
	leadingTag *regexp.Regexp
	aliased    int // values reached through aliases so far
	inAlias    bool
}

func newDecoder(name string, text []byte, options Options) *decoder {
	d := &decoder{Locator: Locator{file: name}, Options: options, leadingTag: regexp.MustCompile(`^(&\S+\s+)?!`)}
	if !bytes.ContainsRune(text, '!') {
		return d
	}

	// These are the line breaks that the YAML parser counts.
	for _, line := range regexp.MustCompile("\r\n|[\n\r\u0085\u2028\u2029]").Split(string(text), -1) {
		if !strings.Contains(line, "!") {
			line = ""
		}

		d.source = append(d.source, []rune(line))
	}

	return d
}

// decode stores node in target, leaving alone what node leaves out.
func (d *decoder) decode(node *yaml.Node, target reflect.Value, at Path, tag reflect.StructTag) error {
	if node.Kind == yaml.AliasNode {
		defer func(was bool) { d.inAlias = was }(d.inAlias)
		node, d.inAlias = node.Alias, true
	}

	if err := d.admit(node, at); err != nil {
		return err
	}

	if isNull(node) {
		if tag.Get("required") != "" {
			return d.Errorf(at, "the value is missing")
		}

		return nil
	}

	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}

	var scalar func(*yaml.Node) error
	if d.Scalar != nil {
		scalar = d.Scalar(target.Addr().Interface())
	}

	switch kind := target.Kind(); {
	case scalar != nil:
	case kind == reflect.Struct:
		return d.decodeStruct(node, target, at)
	case kind == reflect.Map:
		return d.decodeMap(node, target, at)
	case kind == reflect.Slice:
		return d.decodeList(node, target, at, tag)
	default:
		scalar = func(node *yaml.Node) error { return decodeScalar(node, target, tag) }
	}

	if node.Kind != yaml.ScalarNode {
		return d.Errorf(at, "expected a single value, but found %s", describe(node))
	}

	if err := scalar(node); err != nil {
		return d.Errorf(at, "%w", err)
	}

	return nil
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// admit refuses a tagged value, and counts the aliased ones.
func (d *decoder) admit(node *yaml.Node, at Path) error {
	if d.inAlias {
		d.aliased++

		if d.aliased > maxAliasedValues {
			return d.Errorf(at, "aliases expand to more than the limit of %d values", maxAliasedValues)
		}
	}

	// The parser drops a bare "!" without a trace, so only the text shows it.
	tagged := node.Style&yaml.TaggedStyle != 0
	if node.Kind == yaml.ScalarNode && node.Line <= len(d.source) && node.Column <= len(d.source[node.Line-1]) {
		rest := d.source[node.Line-1][node.Column-1:]
		tagged = tagged || d.leadingTag.MatchString(string(rest[:min(len(rest), 256)]))
	}

	if tagged {
		return d.at(node).Errorf(`%s: YAML takes a leading "!" for a tag, and tags are not allowed; put the value in quotes`, at)
	}

	return nil
}

// entries returns the entries of a mapping, with those that its merge keys bring.
func (d *decoder) entries(node *yaml.Node, at Path) ([]yamlfile.Entry, error) {
	node = yamlfile.Resolve(node)
	if node.Kind != yaml.MappingNode {
		return nil, d.Errorf(at, "expected keys with values, but found %s", describe(node))
	}

	entries, err := yamlfile.Entries(node)
	if err != nil {
		return nil, d.Errorf(at, "%w", err)
	}

	// The mapping's own keys include "<<", which is no entry.
	var keys []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		keys = append(keys, pair[0])
	}

	for _, e := range entries {
		if e.Merged {
			keys = append(keys, e.Key)
		}
	}

	lines := make(map[string]int, len(keys))

	for _, key := range keys {
		if first, seen := lines[key.Value]; seen {
			return nil, d.at(key).Errorf("duplicate key %q, first on line %d; if a new document starts here, put --- before it",
				key.Value, first)
		}

		lines[key.Value] = key.Line
	}

	return entries, nil
}

func (d *decoder) at(node *yaml.Node) input.Position {
	return input.Position{File: d.file, Line: node.Line}
}

func (d *decoder) decodeEntry(e yamlfile.Entry, target reflect.Value, at Path, tag reflect.StructTag) error {
	defer func(was bool) { d.inAlias = was }(d.inAlias)
	d.inAlias = d.inAlias || e.Merged

	at = at.To(e.Key.Value)
	d.lines[at] = e.Key.Line

	if err := d.admit(e.Key, at); err != nil {
		return err
	}

	return d.decode(e.Value, target, at, tag)
}

func (d *decoder) decodeStruct(node *yaml.Node, target reflect.Value, at Path) error {
	entries, err := d.entries(node, at)
	if err != nil {
		return err
	}

	fields := fieldsByKey(target.Type())
	keys := slices.Sorted(maps.Keys(fields))

	for _, e := range entries {
		if slices.Contains(d.Ignore, at.To(e.Key.Value)) {
			continue
		}

		field, known := fields[e.Key.Value]
		if !known {
			// Between braces, a comma ends a number and what follows it reads as a key.
			if isNull(e.Value) && e.Key.Value != "" && strings.Trim(e.Key.Value, "0123456789.") == "" {
				return d.at(e.Key).Errorf("%s: a number has a comma before %s; write it like 10_000 or 6.50", at, e.Key.Value)
			}

			return d.at(e.Key).Errorf("unknown key %q in %s%s", e.Key.Value, at, hint.For(e.Key.Value, keys))
		}

		if err := d.decodeEntry(e, target.FieldByIndex(field.Index), at, field.Tag); err != nil {
			return err
		}
	}

	for _, key := range keys {
		if fields[key].Tag.Get("required") != "" && !d.Has(at.To(key)) {
			return d.Find(at).Errorf("%s is missing", at.To(key))
		}
	}

	return nil
}

func (d *decoder) decodeMap(node *yaml.Node, target reflect.Value, at Path) error {
	entries, err := d.entries(node, at)
	if err != nil || len(entries) == 0 {
		return err
	}

	target.Set(reflect.MakeMapWithSize(target.Type(), len(entries)))

	for _, e := range entries {
		value := reflect.New(target.Type().Elem()).Elem()
		if err := d.decodeEntry(e, value, at, `required:"true"`); err != nil {
			return err
		}

		target.SetMapIndex(reflect.ValueOf(e.Key.Value), value)
	}

	return nil
}

func (d *decoder) decodeList(node *yaml.Node, target reflect.Value, at Path, tag reflect.StructTag) error {
	if node.Kind != yaml.SequenceNode {
		return d.Errorf(at, "expected a list, but found %s", describe(node))
	}

	for i, item := range node.Content {
		itemAt := at.Item(i)
		d.lines[itemAt] = item.Line

		target.Set(reflect.Append(target, reflect.Zero(target.Type().Elem())))

		if err := d.decode(item, target.Index(i), itemAt, `required:"true" `+tag); err != nil {
			return err
		}
	}

	return nil
}
