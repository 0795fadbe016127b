package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/watchbill/watchbill/controller"
)

const maxFileBytes = 32 << 20

// Parse reads the documents in data, which messages call name. They may not name other files.
func Parse(name string, data []byte) (*Documents, error) {
	docs := &Documents{}
	if err := docs.read(name, "", bytes.NewReader(data)); err != nil {
		return nil, err
	}

	return docs, docs.checkMemberNames()
}

// read adds the documents of one file. The files that they name are relative to dir.
func (docs *Documents) read(name, dir string, r io.Reader) error {
	whole := position{file: name}

	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return whole.errorf("%w", err)
	}

	if len(text) > maxFileBytes {
		return whole.errorf("the file is larger than the limit of %d MiB; split it, or use a PipelineSet", maxFileBytes>>20)
	}

	text = joinJSONStream(text)
	d, unread := newDecoder(name, text), bytes.NewReader(text)
	stream, before := yaml.NewDecoder(unread), len(docs.origins)

	for {
		var tree yaml.Node

		err := stream.Decode(&tree)
		if errors.Is(err, io.EOF) {
			break
		}

		if err != nil {
			return syntaxError(name, text[:len(text)-unread.Len()], err)
		}

		for _, node := range unwrapList(tree.Content[0]) {
			if err := docs.decodeDocument(d, node, dir); err != nil {
				return err
			}
		}
	}

	if len(docs.origins) == before {
		return position{name, 1}.errorf("the file is empty: it holds no Ruleset, Pipeline or PipelineSet")
	}

	return nil
}

func newDecoder(name string, text []byte) *decoder {
	d := &decoder{locator: locator{file: name}, leadingTag: regexp.MustCompile(`^(&\S+\s+)?!`)}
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

// joinJSONStream turns JSON objects that follow one another, which are not YAML,
// into an array on the same lines. Any other text comes back as it is.
func joinJSONStream(text []byte) []byte {
	stream, joined, start := json.NewDecoder(bytes.NewReader(text)), []byte("["), int64(0)

	for stream.More() {
		var object json.RawMessage
		if stream.Decode(&object) != nil || object[0] != '{' {
			return text
		}

		joined = append(append(joined, text[start:stream.InputOffset()]...), ',')
		start = stream.InputOffset()
	}

	if len(bytes.TrimSpace(text[start:])) > 0 {
		return text
	}

	return append(joined, ']')
}

// unwrapList returns the documents in node: itself, the items of a list, or those under the key "items".
func unwrapList(node *yaml.Node) []*yaml.Node {
	if items := child(node, "items"); items != nil && child(node, "spec") == nil {
		node = items
	}

	if isNull(node) {
		return nil
	}

	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}

	var nodes []*yaml.Node
	for _, item := range node.Content {
		nodes = append(nodes, unwrapList(item)...)
	}

	return nodes
}

func child(node *yaml.Node, key string) *yaml.Node {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}

	return nil
}

func (docs *Documents) decodeDocument(d *decoder, node *yaml.Node, dir string) error {
	d.lines = map[path]int{"": node.Line}

	entries, err := d.entries(node, "", 0)
	if err != nil {
		return err
	}

	var kind Kind

	for _, e := range entries {
		if e.key.Value == "kind" {
			kind, d.lines["kind"] = Kind(e.value.Value), e.key.Line
		}
	}

	kinds := []string{string(KindRuleset), string(KindPipeline), string(KindPipelineSet)}

	switch kind {
	case KindRuleset:
		return addDocument(docs, &docs.Rulesets, Ruleset{}, d, node, dir)
	case KindPipeline:
		return addDocument(docs, &docs.Pipelines, Pipeline{Spec: DefaultPipelineSpec()}, d, node, dir)
	case KindPipelineSet:
		return addDocument(docs, &docs.Sets, PipelineSet{Spec: PipelineSetSpec{Template: Template{Spec: DefaultPipelineSpec()}}}, d, node, dir)
	case "":
		return d.find("kind").errorf("kind is missing; choose from %s", strings.Join(kinds, ", "))
	default:
		return d.find("kind").errorf("unknown kind %q%s", kind, controller.Hint(string(kind), kinds))
	}
}

// A document is a pointer to one of the three kinds.
type document[T any] interface {
	*T
	header() *Header
	// validate checks what the decoder cannot, and resolves the files named, from dir.
	validate(l locator, dir string) error
}

func (h *Header) header() *Header { return h }

// addDocument decodes node over the defaults in doc, checks the result and appends it to list.
func addDocument[T any, P document[T]](docs *Documents, list *[]T, doc T, d *decoder, node *yaml.Node, dir string) error {
	if err := d.decode(node, reflect.ValueOf(&doc).Elem(), "", ""); err != nil {
		return err
	}

	header := P(&doc).header()
	header.Metadata.Namespace, header.Metadata.Generation = "", 0

	if err := header.validateHeader(d.locator); err != nil {
		return err
	}

	if err := P(&doc).validate(d.locator, dir); err != nil {
		return err
	}

	*list = append(*list, doc)

	return docs.claimName(header, d.locator)
}
