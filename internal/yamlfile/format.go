package yamlfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// FromJSON rewrites JSON as block YAML that [Documents] reads to the same values.
// Keys keep their order, and numbers their spelling.
func FromJSON(jsonText []byte) ([]byte, error) {
	var tree yaml.Node
	if err := yaml.Unmarshal(jsonText, &tree); err != nil {
		return nil, fmt.Errorf("read JSON as YAML: %w", err)
	}

	unstyle(&tree)

	var text bytes.Buffer

	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)

	if err := encoder.Encode(&tree); err != nil {
		return nil, fmt.Errorf("write YAML: %w", err)
	}

	if err := encoder.Close(); err != nil {
		return nil, fmt.Errorf("write YAML: %w", err)
	}

	return text.Bytes(), nil
}

// unstyle lets the encoder choose, except for the words that kubectl would read as booleans, and the merge key.
func unstyle(node *yaml.Node) {
	if !slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "<<"}, strings.ToLower(node.Value)) {
		node.Style = 0
	}

	for _, inner := range node.Content {
		unstyle(inner)
	}
}
