// Package strictyaml decodes YAML or JSON into structs, and refuses what a user
// would not want passed over: an unknown or repeated key, a tag, a number out of
// range. Every error is an [input.Error] with the file, the line and the cause.
//
// Unlike the YAML library's own decoder, it keeps the line of every value and can
// say which key was meant. Three struct tags bind it: json gives the key, range
// ("0,100") a number's bounds, and required marks a key that may not be left out.
// A string type with a method Choices() []string takes only those values.
package strictyaml

import (
	"io"
	"iter"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

// Options adapt the decoder to a format. The zero value suits plain structs.
type Options struct {
	// Ignore lists keys to pass over, whatever they hold.
	Ignore []Path
	// Scalar returns a function that fills target, a pointer, from a single value, or nil for the usual decoding.
	Scalar func(target any) func(*yaml.Node) error
}

// A Document is one document of a file. Its Locator knows the keys that have been peeked at or decoded.
type Document struct {
	Locator

	decoder *decoder
	node    *yaml.Node
}

// Documents yields the documents in r, which messages call name, and those in its lists. It ends at an error.
func Documents(name string, r io.Reader, options Options) iter.Seq2[*Document, error] {
	return func(yield func(*Document, error) bool) {
		text, err := yamlfile.Read(r)
		if err != nil {
			yield(nil, &input.Error{File: name, Err: err})

			return
		}

		d := newDecoder(name, text, options)

		for node, fault := range yamlfile.Documents(text) {
			if fault != nil {
				yield(nil, &input.Error{File: name, Line: fault.Line, Err: fault})

				return
			}

			if !yield(&Document{Locator: Locator{file: name, lines: map[Path]int{"": node.Line}}, decoder: d, node: node}, nil) {
				return
			}
		}
	}
}

// Decode reads the one document in r into target, a pointer to a struct. The Locator serves the caller's own checks.
func Decode(name string, r io.Reader, target any) (Locator, error) {
	var only *Document

	for doc, err := range Documents(name, r, Options{}) {
		if err == nil && only != nil {
			err = doc.Find("").Errorf("the file holds more than one document, or is a list; it must be one set of keys with values")
		}

		if err != nil {
			return Locator{}, err
		}

		only = doc
	}

	if only == nil {
		return Locator{}, input.Position{File: name}.Errorf("the file is empty")
	}

	return only.Locator, only.Decode(target)
}

// Decode stores the document in target, a pointer to a struct, and leaves alone what the document leaves out.
func (doc *Document) Decode(target any) error {
	doc.decoder.Locator = doc.Locator

	return doc.decoder.decode(doc.node, reflect.ValueOf(target).Elem(), "", "")
}

// HasAny reports whether the document, whatever else it is, has one of these as its own key.
func (doc *Document) HasAny(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return yamlfile.Child(doc.node, key) != nil })
}

// Peek returns the text of one of the document's own keys, such as kind, or "" if it has none.
func (doc *Document) Peek(key string) (string, error) {
	doc.decoder.Locator = doc.Locator

	entries, err := doc.decoder.entries(doc.node, "")

	for _, e := range entries {
		if e.Key.Value == key {
			doc.lines[Path(key)] = e.Key.Line

			return e.Value.Value, nil
		}
	}

	return "", err
}
