package stream

import (
	"bufio"
	"cmp"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/watchbill/watchbill/internal/yamlfile"
)

// YAML writes the value's JSON as [yamlfile.FromJSON] would. No YAML library for Go writes a document without holding all of it.
func YAML(w io.Writer, value any) error {
	reader, writer := io.Pipe()
	encoded := make(chan error)

	go func() {
		err := encode(writer, value)
		writer.CloseWithError(err)
		encoded <- err
	}()

	c := &converter{in: jsontext.NewDecoder(reader), out: bufio.NewWriter(w), strings: map[string]string{}}
	c.value("\n", 0)
	c.write("\n")

	if c.err == nil {
		_, c.err = io.Copy(io.Discard, reader) // the encoder's last newline
	}

	reader.CloseWithError(c.err)

	if err := cmp.Or(<-encoded, c.err); err != nil {
		return err
	}

	return c.out.Flush()
}

// A converter keeps its first error, after which it does nothing.
type converter struct {
	in  *jsontext.Decoder
	out *bufio.Writer
	err error

	strings map[string]string // the YAML of recent JSON strings
}

func (c *converter) write(text string) {
	if c.err == nil {
		_, c.err = c.out.WriteString(text)
	}
}

// read returns the next token as it is written.
func (c *converter) read() string {
	if c.err != nil {
		return ""
	}

	if kind := c.in.PeekKind(); strings.IndexByte("{}[]", byte(kind)) >= 0 {
		_, c.err = c.in.ReadToken()

		return string(kind)
	}

	var text jsontext.Value

	text, c.err = c.in.ReadValue()

	return string(text)
}

// value converts a value whose entries' lines begin with newline. It comes after a ':', a '-' or, at the top, 0.
func (c *converter) value(newline string, after byte) {
	first, space := c.read(), " "
	if after == 0 {
		space = ""
	}

	more := func() bool { return c.err == nil && c.in.PeekKind() != '}' && c.in.PeekKind() != ']' }

	switch {
	case first != "{" && first != "[":
		c.write(space + c.scalar(first, newline))

		return
	case !more():
		c.write(space + first + c.read())

		return
	case after == ':':
		space = newline
	}

	for before, inner := space, newline+"  "; more(); before = newline {
		if first == "[" {
			c.write(before + "-")
			c.value(inner, '-')
		} else {
			c.write(before + c.key(c.read()) + ":")
			c.value(inner, ':')
		}
	}

	c.read()
}

// key stays on one line.
func (c *converter) key(token string) string {
	if text := c.scalar(token, "\n"); !strings.Contains(text, "\n") {
		return text
	}

	return token
}

// scalar leaves to the YAML library how a string is quoted.
func (c *converter) scalar(token, newline string) string {
	const mostRemembered = 10_000

	if c.err != nil || token[0] != '"' {
		return token
	}

	text, known := c.strings[token]
	if !known {
		if len(c.strings) == mostRemembered {
			clear(c.strings)
		}

		var list []byte

		list, c.err = yamlfile.FromJSON([]byte("[" + token + "]"))
		text = strings.TrimSuffix(strings.TrimPrefix(string(list), "- "), "\n")
		c.strings[token] = text
	}

	return strings.ReplaceAll(text, "\n  ", newline)
}
