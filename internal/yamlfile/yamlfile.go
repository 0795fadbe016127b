// Package yamlfile splits a file of YAML or JSON into its documents, in all the
// forms that people and kubectl write: one document, several, a list, or a stream of JSON objects.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/input"
)

const maxBytes = 32 << 20

// Read returns the text to give to [Documents]. Its lines are those of the file.
func Read(r io.Reader) ([]byte, error) {
	text, err := input.ReadAll(input.Text(r), maxBytes)
	if errors.As(err, new(input.SizeError)) {
		err = fmt.Errorf("%w; split it", err)
	}

	if err != nil {
		return nil, err
	}

	return escapeJSON(joinJSONStream(text)), nil
}

// Documents yields the documents in text, and those in its lists. It ends at a *[SyntaxError].
func Documents(text []byte) iter.Seq2[*yaml.Node, *SyntaxError] {
	text = respellJSON(text)

	return func(yield func(*yaml.Node, *SyntaxError) bool) {
		unread := bytes.NewReader(text)
		stream := yaml.NewDecoder(unread)

		for {
			var tree yaml.Node

			if err := stream.Decode(&tree); err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, syntaxError(text[:len(text)-unread.Len()], err))
				}

				return
			}

			for _, node := range unwrapList(tree.Content[0]) {
				if !yield(node, nil) {
					return
				}
			}
		}
	}
}

// Edit gives change the text to give to [Documents], and returns the result in the form that text has.
// A change to JSON must leave JSON.
func Edit(text []byte, change func([]byte) ([]byte, error)) ([]byte, error) {
	joined := joinJSONStream(text)

	edited, err := change(escapeJSON(joined))
	if err != nil || bytes.Equal(joined, text) {
		return edited, err
	}

	return splitJSONStream(edited)
}

// unwrapList returns the documents in node: itself, the items of a list, or those under the key "items".
func unwrapList(node *yaml.Node) []*yaml.Node {
	if items := Child(node, "items"); items != nil && Child(node, "spec") == nil {
		node = items
	}

	if node.Kind == yaml.ScalarNode && node.Tag == "!!null" {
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
