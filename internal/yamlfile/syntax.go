package yamlfile

import (
	"bytes"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A SyntaxError is text that is not YAML.
type SyntaxError struct {
	// Line counts from 1. The message leaves it to the caller, who knows the file.
	Line  int
	Cause string
}

func (e *SyntaxError) Error() string { return "not valid YAML: " + e.Cause }

// syntaxError gives the parser's error its true line, and the cure for the common slips.
// The text may end where the parser stopped reading.
func syntaxError(text []byte, err error) *SyntaxError {
	parts := regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`).FindStringSubmatch(err.Error())
	reported, _ := strconv.Atoi(parts[1])
	cause := parts[2]

	lines := slices.Collect(bytes.Lines(text))
	first := max(0, min(reported, len(lines))-1)

	// The parser names the line on which the enclosing block starts, or none.
	// The fault is on the first line with which the text fails in the same way.
	faulty := first + sort.Search(len(lines)-1-first, func(i int) bool {
		const padding = "   " // so that a stray byte is not taken for a character cut short

		return firstError(append(bytes.Join(lines[:first+i+1], nil), padding...)).Error() == err.Error()
	})

	return &SyntaxError{Line: faulty + 1, Cause: cause + cure(cause, text, lines[faulty])}
}

// firstError returns io.EOF for valid YAML.
func firstError(text []byte) (err error) {
	for stream := yaml.NewDecoder(bytes.NewReader(text)); err == nil; {
		err = stream.Decode(&yaml.Node{})
	}

	return err
}

func cure(cause string, text, line []byte) string {
	has := func(pattern string) bool { return regexp.MustCompile(pattern).Match(line) }

	switch {
	case has(`^ *\t`):
		return "; indent with spaces, not tabs"
	case bytes.Contains(text, []byte(":\u00a0")):
		return "; a colon is followed by a no-break space, as in text copied from a page, so type a plain one"
	case has("^```"):
		return "; remove the Markdown fence around the documents"
	case strings.Contains(cause, "mapping values are not allowed"):
		return `; check the indentation, and put quotes around a value that holds ": "`
	case has(`^[^#"']*: +!`):
		return `; YAML takes a leading "!" for a tag, so put such a value in quotes`
	case strings.Contains(cause, "UTF-8"):
		return "; save the file as UTF-8"
	case has(`^[\s\w-]+: +"[^"]*" *[^\s#]`):
		return "; a value that starts with a quote ends at the next, so put single quotes around all of it"
	case strings.Contains(cause, "expected key"), strings.Contains(cause, "expected '-'"):
		return "; check the indentation"
	default:
		return ""
	}
}
