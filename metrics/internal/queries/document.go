package queries

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/yamlfile"
)

// A node is a value in a JSON or YAML document: an object, a list or a scalar.
// Its methods accept nil, which is a value that is not there.
type node struct {
	line   int
	text   string  // of a scalar
	fields []field // of an object, in order, with any repeated keys
	items  []*node // of a list

	// literal is set for a YAML block that begins with "|".
	literal bool

	// explained is set once a scalar has been read as a query or as a name that belongs to one, or an object as a remote write.
	explained bool

	// visited stops a YAML alias from being followed twice.
	visited bool
}

type field struct {
	key   string
	value *node
}

// get follows a path of keys. Where a key is repeated, the first one counts.
func (n *node) get(path ...string) *node {
	if n == nil || len(path) == 0 {
		return n
	}

	for _, field := range n.fields {
		if field.key == path[0] {
			return field.value.get(path[1:]...)
		}
	}

	return nil
}

// str returns the scalar at a path, or "".
func (n *node) str(path ...string) string {
	return cmp.Or(n.get(path...), &node{}).text
}

// list returns the items at a path.
func (n *node) list(path ...string) []*node {
	return cmp.Or(n.get(path...), &node{}).items
}

// object returns the fields at a path.
func (n *node) object(path ...string) []field {
	return cmp.Or(n.get(path...), &node{}).fields
}

func (n *node) explain() {
	if n != nil {
		n.explained = true
	}
}

// errTemplate is for YAML such as "name: {{ .Release.Name }}", which is valid but has an object for a key.
var errTemplate = errors.New("it has {{ }} in place of a value")

// decode returns the documents in a text of JSON or YAML.
func decode(text string) ([]*node, error) {
	if trimmed := strings.TrimSpace(text); !strings.HasPrefix(trimmed, "{") && !strings.HasPrefix(trimmed, "[") {
		return decodeYAML(text)
	}

	// JSON is not left to the YAML parser, which refuses some of its escapes.
	documents, err := decodeJSON(text)
	if err != nil {
		if documents, yamlErr := decodeYAML(text); yamlErr == nil {
			return documents, nil
		}
	}

	return documents, err
}

type jsonReader struct {
	*json.Decoder

	text         string
	line, offset int
}

func decodeJSON(text string) ([]*node, error) {
	r := &jsonReader{Decoder: json.NewDecoder(strings.NewReader(text)), text: text, line: 1}
	r.UseNumber()

	var documents []*node

	for strings.TrimSpace(text[r.InputOffset():]) != "" {
		document, err := r.value(0)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", r.currentLine(), err)
		}

		documents = append(documents, document)
	}

	return documents, nil
}

func (r *jsonReader) currentLine() int {
	offset := int(r.InputOffset())
	r.line += strings.Count(r.text[r.offset:offset], "\n")
	r.offset = offset

	return r.line
}

func (r *jsonReader) value(depth int) (*node, error) {
	const maxDepth = 1000

	token, err := r.Token()
	if err != nil {
		return nil, err
	}
	if depth > maxDepth {
		return nil, errors.New("it is nested too deeply")
	}

	n := &node{line: r.currentLine()}

	opening, nested := token.(json.Delim)
	if !nested {
		if token != nil {
			n.text = fmt.Sprint(token)
		}

		return n, nil
	}

	for r.More() {
		child, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		if opening == '[' {
			n.items = append(n.items, child)
			continue
		}

		value, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		n.fields = append(n.fields, field{child.text, value})
	}

	_, err = r.Token()

	return n, err
}

type yamlReader struct {
	converted map[*yaml.Node]*node
	err       error
}

func decodeYAML(text string) ([]*node, error) {
	var documents []*node

	r := &yamlReader{converted: map[*yaml.Node]*node{}}

	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, r.err
		} else if err != nil {
			return documents, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
		}

		if root := document.Content[0]; root.Tag != "!!null" {
			documents = append(documents, r.convert(root, false))
		}
	}
}

// convert gives one node for a value that is reached twice. Shared says that it lies beneath an anchor or a "<<", and so may be.
func (r *yamlReader) convert(from *yaml.Node, shared bool) *node {
	from = yamlfile.Resolve(from)
	if known := r.converted[from]; known != nil {
		return known
	}

	n := &node{line: from.Line, literal: from.Style&yaml.LiteralStyle != 0}

	shared = shared || from.Anchor != ""
	if shared {
		r.converted[from] = n
	}

	switch from.Kind {
	case yaml.SequenceNode:
		for _, item := range from.Content {
			n.items = append(n.items, r.convert(item, shared))
		}
	case yaml.MappingNode:
		r.convertFields(from, n, shared)
	default:
		if from.Tag != "!!null" {
			n.text = from.Value
		}
	}

	return n
}

// convertFields keeps "<<" itself as a field, so that what an object overrides is still searched.
func (r *yamlReader) convertFields(from *yaml.Node, n *node, shared bool) {
	for pair := range slices.Chunk(from.Content, 2) {
		key, value := r.convert(pair[0], shared), r.convert(pair[1], shared || pair[0].Value == "<<")
		if key.fields != nil || key.items != nil {
			r.err = errTemplate
		}

		n.fields = append(n.fields, field{key.text, value})
	}

	if n.get("<<") == nil {
		return
	}

	entries, _ := yamlfile.Entries(from) // What cannot be merged stays under "<<".

	for _, entry := range entries {
		if entry.Merged {
			n.fields = append(n.fields, field{entry.Key.Value, r.convert(entry.Value, true)})
		}
	}
}
