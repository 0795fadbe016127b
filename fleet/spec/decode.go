package spec

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/controller"
)

// Limits on YAML's aliases, with which a small file can stand for a huge one.
const (
	maxAliasedValues = 1_000_000
	maxMergeDepth    = 16
)

// A decoder fills documents from the YAML trees of one file. It is strict, and
// unlike the YAML library's own it keeps the line of every value, follows the
// json tags, and can say which key was meant.
type decoder struct {
	locator

	source     [][]rune // by line; nil for a line with no "!"
	leadingTag *regexp.Regexp
	aliased    int // values reached through aliases so far
	inAlias    bool
}

// An entry is one key of a mapping, and its value.
type entry struct {
	key, value *yaml.Node
	merged     bool // whether it came through "<<"
}

// decode stores node in target, leaving alone what node leaves out.
func (d *decoder) decode(node *yaml.Node, target reflect.Value, at path, tag reflect.StructTag) error {
	if node.Kind == yaml.AliasNode {
		defer func(was bool) { d.inAlias = was }(d.inAlias)
		node, d.inAlias = node.Alias, true
	}

	if err := d.admit(node, at); err != nil {
		return err
	}

	if isNull(node) {
		if tag.Get("required") != "" {
			return d.errorf(at, "the value is missing")
		}

		return nil
	}

	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}

	switch kind := target.Kind(); {
	case kind == reflect.Struct && target.Type() != reflect.TypeFor[controller.Value]():
		return d.decodeStruct(node, target, at)
	case kind == reflect.Map:
		return d.decodeMap(node, target, at)
	case kind == reflect.Slice:
		return d.decodeList(node, target, at, tag)
	}

	if err := decodeScalar(node, target, tag); err != nil {
		return d.errorf(at, "%w", err)
	}

	return nil
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// admit refuses a tagged value, and counts the aliased ones.
func (d *decoder) admit(node *yaml.Node, at path) error {
	if d.inAlias {
		if d.aliased++; d.aliased > maxAliasedValues {
			return d.errorf(at, "aliases expand to more than the limit of %d values", maxAliasedValues)
		}
	}

	// The parser drops a bare "!" without a trace, so only the text shows it.
	tagged := node.Style&yaml.TaggedStyle != 0
	if node.Kind == yaml.ScalarNode && node.Line <= len(d.source) && node.Column <= len(d.source[node.Line-1]) {
		rest := d.source[node.Line-1][node.Column-1:]
		tagged = tagged || d.leadingTag.MatchString(string(rest[:min(len(rest), 256)]))
	}

	if tagged {
		return position{d.file, node.Line}.errorf(`%s: YAML takes a leading "!" for a tag, and tags are not allowed; put the value in quotes`, at)
	}

	return nil
}

// entries returns the entries of a mapping, with those that its merge keys bring.
func (d *decoder) entries(node *yaml.Node, at path, depth int) ([]entry, error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}

	if node.Kind != yaml.MappingNode {
		return nil, d.errorf(at, "expected keys with values, but found %s", describe(node))
	}

	var own, merged []entry

	lines := make(map[string]int, len(node.Content)/2)

	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if first, seen := lines[key.Value]; seen {
			return nil, position{d.file, key.Line}.errorf("duplicate key %q, first on line %d; if a new document starts here, put --- before it", key.Value, first)
		}

		lines[key.Value] = key.Line

		if key.Tag != "!!merge" {
			own = append(own, entry{key: key, value: value})

			continue
		}

		var err error
		if merged, err = d.merge(value, at, depth+1); err != nil {
			return nil, err
		}
	}

	for _, e := range merged {
		if _, overridden := lines[e.key.Value]; !overridden {
			lines[e.key.Value] = e.key.Line
			own = append(own, entry{key: e.key, value: e.value, merged: true})
		}
	}

	return own, nil
}

func (d *decoder) merge(node *yaml.Node, at path, depth int) ([]entry, error) {
	sources := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		sources = node.Content
	}

	var merged []entry

	for _, source := range sources {
		if d.aliased++; depth > maxMergeDepth || d.aliased > maxAliasedValues {
			return nil, d.errorf(at, "merged aliases go past the limit of %d levels or %d values", maxMergeDepth, maxAliasedValues)
		}

		entries, err := d.entries(source, at, depth)
		if err != nil {
			return nil, err
		}

		d.aliased += len(entries)
		merged = append(merged, entries...)
	}

	return merged, nil
}

func (d *decoder) decodeEntry(e entry, target reflect.Value, at path, tag reflect.StructTag) error {
	defer func(was bool) { d.inAlias = was }(d.inAlias)
	d.inAlias = d.inAlias || e.merged

	at = at.to(e.key.Value)
	d.lines[at] = e.key.Line

	if err := d.admit(e.key, at); err != nil {
		return err
	}

	return d.decode(e.value, target, at, tag)
}

func (d *decoder) decodeStruct(node *yaml.Node, target reflect.Value, at path) error {
	entries, err := d.entries(node, at, 0)
	if err != nil {
		return err
	}

	fields := fieldsByKey(target.Type())
	keys := slices.Sorted(maps.Keys(fields))

	for _, e := range entries {
		// A document that was read back from a fleet has a status, which is not the user's to set.
		if at == "" && e.key.Value == "status" {
			continue
		}

		field, known := fields[e.key.Value]
		if !known {
			return position{d.file, e.key.Line}.errorf("unknown key %q in %s%s", e.key.Value, at, controller.Hint(e.key.Value, keys))
		}

		if err := d.decodeEntry(e, target.FieldByIndex(field.Index), at, field.Tag); err != nil {
			return err
		}
	}

	for _, key := range keys {
		if fields[key].Tag.Get("required") != "" && d.lines[at.to(key)] == 0 {
			return d.find(at).errorf("%s is missing", at.to(key))
		}
	}

	return nil
}

func (d *decoder) decodeMap(node *yaml.Node, target reflect.Value, at path) error {
	entries, err := d.entries(node, at, 0)
	if err != nil || len(entries) == 0 {
		return err
	}

	target.Set(reflect.MakeMapWithSize(target.Type(), len(entries)))

	for _, e := range entries {
		value := reflect.New(target.Type().Elem()).Elem()
		if err := d.decodeEntry(e, value, at, `required:"true"`); err != nil {
			return err
		}

		target.SetMapIndex(reflect.ValueOf(e.key.Value), value)
	}

	return nil
}

func (d *decoder) decodeList(node *yaml.Node, target reflect.Value, at path, tag reflect.StructTag) error {
	if node.Kind != yaml.SequenceNode {
		return d.errorf(at, "expected a list, but found %s", describe(node))
	}

	for i, item := range node.Content {
		itemAt := at.to(strconv.Itoa(i))
		d.lines[itemAt] = item.Line

		target.Set(reflect.Append(target, reflect.Zero(target.Type().Elem())))

		if err := d.decode(item, target.Index(i), itemAt, `required:"true" `+tag); err != nil {
			return err
		}
	}

	return nil
}
