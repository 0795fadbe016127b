package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// maxMerges bounds the mappings that one may merge in, since anchors can name each other many times over, or themselves.
const maxMerges = 100

// Resolve returns what an alias stands for, and any other node as it is.
func Resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// An Entry is one key of a mapping, and its value.
type Entry struct {
	Key, Value *yaml.Node
	// Merged is whether it came through the merge key "<<".
	Merged bool
}

// Entries returns a mapping's own entries, and then those that "<<" merges in and no earlier mapping overrides.
// A key that one mapping repeats is repeated. Beside an error it returns the entries that it could find.
func Entries(mapping *yaml.Node) ([]Entry, error) {
	m := merger{entries: make([]Entry, 0, len(mapping.Content)/2)}
	err := m.add(mapping)

	return m.entries, err
}

type merger struct {
	entries []Entry
	merges  int
}

func (m *merger) add(mapping *yaml.Node) (err error) {
	overridden := map[string]bool{}
	for _, entry := range m.entries {
		overridden[entry.Key.Value] = true
	}

	var sources []*yaml.Node

	for pair := range slices.Chunk(mapping.Content, 2) {
		switch key, value := pair[0], Resolve(pair[1]); {
		case key.Tag != "!!merge":
			if !overridden[key.Value] {
				m.entries = append(m.entries, Entry{Key: key, Value: pair[1], Merged: m.merges > 0})
			}
		case value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			sources = append(sources, value)
		}
	}

	for _, source := range sources {
		m.merges++

		switch source := Resolve(source); {
		case m.merges > maxMerges:
			return fmt.Errorf("merged aliases go past the limit of %d mappings", maxMerges)
		case source.Kind != yaml.MappingNode:
			err = errors.New("<< can only merge keys with values")
		default:
			err = cmp.Or(err, m.add(source))
		}
	}

	return err
}

// Child returns the value of one of a mapping's own keys, or nil.
func Child(node *yaml.Node, key string) *yaml.Node {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}

	return nil
}
