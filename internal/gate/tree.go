package gate

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A node is a JSON value, which never changes once parsed. The nil node is a value that is absent, null or an empty list.
type node struct {
	// leaf is the compact text of a scalar or of a list of scalars, and nil for the rest.
	leaf json.RawMessage
	// The keys of a list of objects are their names or, if they have no distinct names, their places from "[0]".
	keys     []string
	children map[string]*node
	isList   bool
}

// parse takes valid JSON.
func parse(text json.RawMessage) *node {
	var (
		object map[string]json.RawMessage
		list   []json.RawMessage
	)

	text = bytes.TrimSpace(text)
	n := &node{children: map[string]*node{}}

	switch {
	case len(text) == 0 || string(text) == "null" || string(text) == "[]":
		return nil
	case text[0] == '{' && json.Unmarshal(text, &object) == nil:
		n.keys = slices.Sorted(maps.Keys(object))
		for key, value := range object {
			n.children[key] = parse(value)
		}
	case text[0] == '[' && bytes.TrimSpace(text[1:])[0] == '{' && json.Unmarshal(text, &list) == nil:
		n.isList, n.keys = true, keysOf(list)
		for i, value := range list {
			n.children[n.keys[i]] = parse(value)
		}
	default:
		n.leaf = canonical(text)
	}

	return n
}

func keysOf(list []json.RawMessage) []string {
	names, places := make([]string, len(list)), make([]string, len(list))

	for i, element := range list {
		var named struct{ Name string }

		_ = json.Unmarshal(element, &named) // what has no name is known by its place
		names[i], places[i] = named.Name, fmt.Sprintf("[%d]", i)
	}

	if slices.Contains(names, "") || len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		return places
	}

	return names
}

// canonical gives one text for a leaf however a tool has spaced it, escaped its strings or written its numbers.
// Integers stay as they are, since a float would round a large one.
func canonical(text json.RawMessage) json.RawMessage {
	value := jsontext.Value(text).Clone()
	_ = value.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.AllowInvalidUTF8(true)) // The text is valid.

	return json.RawMessage(value)
}

// encode returns the node's JSON. If brief is true, a long list of scalars, such as a trace, gives way to its checksum.
func (n *node) encode(brief bool) json.RawMessage {
	var text bytes.Buffer

	n.write(jsontext.NewEncoder(&text, jsontext.AllowInvalidUTF8(true)), brief)

	return bytes.TrimSpace(text.Bytes())
}

// write cannot fail, since the tree was parsed from JSON and goes to memory.
func (n *node) write(encoder *jsontext.Encoder, brief bool) {
	const longestList = 1000 // bytes

	token := func(t jsontext.Token) { _ = encoder.WriteToken(t) }

	switch {
	case n == nil:
		token(jsontext.Null)
	case brief && len(n.leaf) > longestList && n.leaf[0] == '[':
		token(jsontext.String(Checksum(n.leaf)))
	case n.leaf != nil:
		_ = encoder.WriteValue(jsontext.Value(n.leaf))
	case n.isList:
		token(jsontext.BeginArray)

		for _, key := range n.keys {
			n.children[key].write(encoder, brief)
		}

		token(jsontext.EndArray)
	default:
		token(jsontext.BeginObject)

		for _, key := range n.keys {
			token(jsontext.String(key))
			n.children[key].write(encoder, brief)
		}

		token(jsontext.EndObject)
	}
}

// Checksum stands for data that is too long to record.
func Checksum(data []byte) string { return fmt.Sprintf("sha256:%.6x", sha256.Sum256(data)) }

// hasChecksum reports whether some list in the node has given way to its checksum.
func (n *node) hasChecksum() bool { return bytes.Contains(n.encode(false), []byte(`"sha256:`)) }

func (n *node) child(key string) *node {
	if n == nil {
		return nil
	}

	return n.children[key]
}

func (n *node) isLeaf() bool { return n != nil && n.leaf != nil }

// unnamed returns the JSON of an object without its name.
func (n *node) unnamed() string {
	rest := *n
	rest.keys = slices.DeleteFunc(slices.Clone(n.keys), func(key string) bool { return key == "name" })

	return string(rest.encode(false))
}

func (n *node) has(key string) bool { return n.child(key) != nil }

func (n *node) keysAlsoIn(other *node) []string {
	return slices.DeleteFunc(slices.Clone(n.keys), func(key string) bool { return !other.has(key) })
}
