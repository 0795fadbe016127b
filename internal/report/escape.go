package report

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// isControl reports whether a character moves a terminal's cursor, begins a command to it, or reorders the text around it.
func isControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Printable makes a text one harmless line, by spelling out its control characters as Go would.
func Printable(text string) string {
	if isPlain(text) {
		return text
	}

	var out strings.Builder

	for _, r := range text {
		if isControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}

	return out.String()
}

// Escaping returns a writer that spells out every control character but the newline and the tab, and every byte that is not UTF-8.
// It writes \u001b, so JSON and quoted YAML keep their values. It is safe for concurrent use.
func Escaping(w io.Writer) io.Writer { return &escaper{w: w} }

type escaper struct {
	w io.Writer

	mu sync.Mutex
	// pending is the start of a character that the next write completes. Both buffers are reused.
	pending, escaped []byte
}

func (e *escaper) Write(data []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()

	text, out := append(e.pending, data...), e.escaped[:0]
	copied, at := 0, 0

	for at < len(text) {
		if b := text[at]; b >= ' ' && b <= '~' || b == '\n' || b == '\t' {
			at++

			continue
		}

		if !utf8.FullRune(text[at:]) {
			break
		}

		r, size := utf8.DecodeRune(text[at:])
		if isControl(r) || size == 1 {
			out, copied = fmt.Appendf(append(out, text[copied:at]...), `\u%04x`, r), at+size
		}

		at += size
	}

	e.escaped = append(out, text[copied:at]...)
	e.pending = append(text[:0], text[at:]...)

	if _, err := e.w.Write(e.escaped); err != nil {
		return 0, err
	}

	return len(data), nil
}
