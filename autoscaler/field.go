package autoscaler

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

// A field is a place in a manifest, which may be empty. Reading one never
// fails: the first fault of the whole manifest is kept in a shared place.
//
// Manifests are not decoded into the types of k8s.io/api. Those lack v2beta1, v2beta2, the JSON in v1's annotations
// and ScaledObjects, their decoder gives neither a line nor the key that was meant, and they add 7 MB to the binary.
// Nor does strictyaml suit: it refuses every unknown key, and a manifest has many that do not matter here.
type field struct {
	node *yaml.Node // nil if the manifest leaves the field out, or gives null
	path string
	line int
	// anyCase matches keys as encoding/json does, for the JSON in an annotation.
	anyCase bool
	fault   *fault
}

type fault struct {
	line int
	err  error
}

func root(node *yaml.Node) field { return field{node: node, line: node.Line, fault: &fault{}} }

func (f field) failf(format string, args ...any) {
	if f.fault.err == nil {
		*f.fault = fault{f.line, fmt.Errorf("%s: %s", f.path, fmt.Sprintf(format, args...))}
	}
}

func (f field) given() bool { return f.node != nil }

func (f field) required() field {
	if !f.given() {
		f.failf("it is missing")
	}

	return f
}

// is reports whether the field is given, and fails if it has another shape than kind.
func (f field) is(kind yaml.Kind, shape string) bool {
	if f.given() && f.node.Kind != kind {
		f.failf("it must be %s%s", shape, templateHint(f.node))

		return false
	}

	return f.given()
}

// templateHint recognises {{ .Values.x }}, which YAML reads as a mapping whose key is a mapping.
func templateHint(node *yaml.Node) string {
	if node.Kind == yaml.MappingNode && len(node.Content) > 0 && node.Content[0].Kind == yaml.MappingNode {
		return "; " + renderFirst
	}

	return ""
}

const renderFirst = "this looks like a template, so render it first, as with helm template"

func (f field) inner(node *yaml.Node, path string) field {
	f.path, f.node = path, nil

	if node != nil {
		if !f.anyCase {
			f.line = node.Line
		}

		if node := yamlfile.Resolve(node); node.Tag != "!!null" {
			f.node = node
		}
	}

	return f
}

func (f field) entries() []yamlfile.Entry {
	if !f.is(yaml.MappingNode, "a mapping of keys to values") {
		return nil
	}

	entries, err := yamlfile.Entries(f.node)
	if err != nil {
		f.failf("%v", err)
	}

	return entries
}

func (f field) matches(written, key string) bool {
	return written == key || f.anyCase && strings.EqualFold(written, key)
}

func (f field) get(keys ...string) field {
	for _, key := range keys {
		var found *yaml.Node

		for _, entry := range f.entries() {
			if f.matches(entry.Key.Value, key) {
				if found == nil {
					found = entry.Value
				} else if !entry.Merged {
					f.inner(entry.Key, f.path).failf("the key %s is given twice; remove one", key)
				}
			}
		}

		f = f.inner(found, strings.TrimPrefix(f.path+"."+key, "."))
	}

	return f
}

// only refuses other keys, as kubectl does: a misspelt setting must not pass for its default.
func (f field) only(keys ...string) field {
	for _, entry := range f.entries() {
		if !slices.ContainsFunc(keys, func(key string) bool { return f.matches(entry.Key.Value, key) }) {
			f.inner(entry.Key, f.path).failf("unknown key %q%s", entry.Key.Value, hint.For(entry.Key.Value, keys))
		}
	}

	return f
}

func (f field) items() (items []field) {
	if f.is(yaml.SequenceNode, "a list") {
		for i, node := range f.node.Content {
			items = append(items, f.inner(node, fmt.Sprintf("%s[%d]", f.path, i)))
		}
	}

	return items
}

func (f field) text() string {
	if !f.is(yaml.ScalarNode, "a single value") {
		return ""
	}

	return f.node.Value
}

// number takes a quoted number too, since a trigger's settings are all strings.
func (f field) number(otherwise float64) float64 {
	if !f.is(yaml.ScalarNode, "a number") {
		return otherwise
	}

	var n float64
	if f.node.Decode(&n) != nil {
		var err error
		if n, err = strconv.ParseFloat(strings.TrimSpace(f.node.Value), 64); err != nil {
			n = math.NaN()
		}
	}

	if !(n >= 0) || math.IsInf(n, 0) {
		f.failf("%q is not a number of 0 or more", f.node.Value)

		return otherwise
	}

	return n
}

func (f field) whole(otherwise int64) int64 {
	n := f.number(float64(otherwise))
	if n != math.Trunc(n) || n > math.MaxInt32 {
		f.failf("%q is not a whole number up to %d", f.node.Value, math.MaxInt32)

		return otherwise
	}

	return int64(n)
}

func (f field) seconds(otherwise time.Duration) time.Duration {
	return time.Duration(f.whole(int64(otherwise/time.Second))) * time.Second
}

// quantity rounds up to the thousandth, as the controller does.
func (f field) quantity(otherwise float64) float64 {
	if !f.is(yaml.ScalarNode, "a quantity") {
		return otherwise
	}

	q, err := resource.ParseQuantity(strings.TrimSpace(f.node.Value))
	if err != nil || q.Sign() < 0 || q.AsApproximateFloat64() > math.MaxInt64/1000 {
		f.failf("%q is not a quantity such as 10, 500m or 2Gi", f.node.Value)

		return otherwise
	}

	return float64(q.MilliValue()) / 1000
}

func (f field) boolean(otherwise bool) bool {
	if !f.given() {
		return otherwise
	}

	b, err := strconv.ParseBool(f.text())
	if err != nil && f.node.Decode(&b) != nil {
		f.failf("%q is neither true nor false", f.node.Value)
	}

	return b
}

// choice returns the first of the choices for a field that is left out.
func choice[T ~string](f field, choices ...T) T {
	chosen := cmp.Or(T(f.text()), choices[0])
	if !slices.Contains(choices, chosen) {
		names := make([]string, len(choices))
		for i, c := range choices {
			names[i] = string(c)
		}

		f.failf("%q is not modelled%s", chosen, hint.For(string(chosen), names))
	}

	return chosen
}

// embedded returns the JSON that a string holds.
func (f field) embedded() field {
	var tree yaml.Node
	if err := yaml.Unmarshal([]byte(f.text()), &tree); err != nil {
		f.failf("it is not JSON: %v", err)
	}

	f.anyCase = true

	if len(tree.Content) == 0 {
		return f.inner(nil, f.path)
	}

	return f.inner(tree.Content[0], f.path)
}
