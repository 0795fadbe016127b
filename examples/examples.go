// Package examples embeds the documents of this folder, so that the built-in
// rulesets and pipelines are the very files that users read and copy.
package examples

import (
	"embed"
	"io/fs"
)

//go:embed *.yaml levels/*.yaml
var files embed.FS

// Files returns the example documents.
func Files() fs.FS { return files }
