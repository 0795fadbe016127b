package strictyaml

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/watchbill/watchbill/internal/input"
)

// A Path leads into a document by keys and list indexes, joined with dots: spec.rules.2.when.
type Path string

// To returns the path one key further.
func (p Path) To(step string) Path {
	if p == "" {
		return Path(step)
	}

	return p + "." + Path(step)
}

// Item returns the path to an item of the list at p.
func (p Path) Item(i int) Path { return p.To(strconv.Itoa(i)) }

// String gives the path as people write it: spec.rules[2].when.
func (p Path) String() string {
	if p == "" {
		return "the document"
	}

	var text strings.Builder

	for i, step := range strings.Split(string(p), ".") {
		switch {
		case step != "" && strings.Trim(step, "0123456789") == "":
			text.WriteString("[" + step + "]")
		case i > 0:
			text.WriteString("." + step)
		default:
			text.WriteString(step)
		}
	}

	return text.String()
}

// A Locator knows the line of every key and list item of one document.
type Locator struct {
	file  string
	lines map[Path]int
}

// Find returns the position of p or, if the document leaves p out, of what would hold it.
func (l Locator) Find(p Path) input.Position {
	for p != "" && l.lines[p] == 0 {
		p = p[:max(0, strings.LastIndexByte(string(p), '.'))]
	}

	return input.Position{File: l.file, Line: l.lines[p]}
}

// Has reports whether the document gives p.
func (l Locator) Has(p Path) bool { return l.lines[p] != 0 }

// Errorf returns an [input.Error] that begins with p, at its line.
func (l Locator) Errorf(p Path, format string, args ...any) error {
	return l.Find(p).Errorf("%s: %w", p, fmt.Errorf(format, args...))
}
