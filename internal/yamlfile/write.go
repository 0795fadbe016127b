package yamlfile

import (
	"cmp"
	"io"

	"go.yaml.in/yaml/v3"
)

// Write writes one document, indented by two spaces.
func Write[T any](w io.Writer, document T) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)

	return cmp.Or(encoder.Encode(document), encoder.Close())
}
