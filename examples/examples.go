// Package examples embeds the files of this folder, so that the built-in
// rulesets and pipelines are the very files that users read and copy.
package examples

import (
	"embed"
	"io/fs"
)

//go:embed *
var files embed.FS

// Files returns this folder and all beneath it.
func Files() fs.FS { return files }
