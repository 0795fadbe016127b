package spec

import (
	"fmt"
	"strings"
)

// An Error is a fault in a user's documents.
type Error struct {
	File string
	// Line counts from 1. It is 0 for a fault of the file as a whole.
	Line int
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}

	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// A position is a place in a file.
type position struct {
	file string
	line int
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

func (p position) errorf(format string, args ...any) error {
	return &Error{File: p.file, Line: p.line, Err: fmt.Errorf(format, args...)}
}

// A path leads into a document by keys and list indexes, joined with dots: spec.rules.2.when.
type path string

func (p path) to(step string) path {
	if p == "" {
		return path(step)
	}

	return p + "." + path(step)
}

// String gives the path as people write it: spec.rules[2].when.
func (p path) String() string {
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

// A locator knows the line of every key and list item of one document.
type locator struct {
	file  string
	lines map[path]int
}

// find returns the position of p or, if the document leaves p out, of what would hold it.
func (l locator) find(p path) position {
	for p != "" && l.lines[p] == 0 {
		p = p[:max(0, strings.LastIndexByte(string(p), '.'))]
	}

	return position{file: l.file, line: l.lines[p]}
}

func (l locator) errorf(p path, format string, args ...any) error {
	return l.find(p).errorf("%s: %w", p, fmt.Errorf(format, args...))
}
