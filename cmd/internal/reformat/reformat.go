// Package reformat turns compact JSON into indented JSON or into YAML as it is
// written, so that a long result never has to be in memory as text or as a tree.
package reformat

import (
	"bufio"
	"cmp"
	"io"
	"strings"

	"github.com/watchbill/watchbill/fleet/spec"
)

// A Source writes one valid JSON value, as a json.Encoder does. It may do so in any number of pieces.
type Source func(io.Writer) error

// JSON writes the value indented by two spaces.
func JSON(w io.Writer, source Source) error {
	return convert(w, source, func(c *converter) { c.json("\n") })
}

// YAML writes the value as [spec.ToYAML] would.
func YAML(w io.Writer, source Source) error {
	return convert(w, source, func(c *converter) { c.yaml("\n", 0) })
}

func convert(w io.Writer, source Source, value func(*converter)) error {
	reader, writer := io.Pipe()
	done := make(chan error)

	go func() {
		err := source(writer)
		writer.CloseWithError(err)
		done <- err
	}()

	c := &converter{in: bufio.NewReader(reader), out: bufio.NewWriter(w), strings: map[string]string{}}
	value(c)
	c.write("\n")

	if c.err == nil {
		_, c.err = io.Copy(io.Discard, c.in) // an encoder's last newline
	}

	reader.CloseWithError(c.err)

	if err := cmp.Or(<-done, c.err); err != nil {
		return err
	}

	return c.out.Flush()
}

// A converter keeps its first error, after which it reads only zeros.
type converter struct {
	in  *bufio.Reader
	out *bufio.Writer
	err error

	token   []byte
	strings map[string]string // the YAML of recent JSON strings
}

func (c *converter) write(text string) {
	if c.err == nil {
		_, c.err = c.out.WriteString(text)
	}
}

func (c *converter) read() (b byte) {
	if c.err == nil {
		b, c.err = c.in.ReadByte()
	}

	return b
}

// next passes over separators, and returns the first byte of the next token.
func (c *converter) next() byte {
	for {
		if b := c.read(); b != ',' && b != ':' && b != '\n' && b != ' ' {
			return b
		}
	}
}

// scalar returns the string, number or word that begins with first.
func (c *converter) scalar(first byte) string {
	c.token = append(c.token[:0], first)

	for c.err == nil {
		b := c.read()
		if first != '"' && strings.IndexByte(",]}\n", b) >= 0 {
			c.err = c.in.UnreadByte()

			break
		}

		if c.token = append(c.token, b); b == '\\' {
			c.token = append(c.token, c.read())
		} else if b == '"' {
			break
		}
	}

	return string(c.token)
}

// entries calls entry with the key of each entry of the object or list that open began, where the key of
// an element is empty. Entry must read the value. An empty object or list is written here, after space.
func (c *converter) entries(open byte, space string, entry func(i int, key string)) (count int) {
	for b := c.next(); c.err == nil && b != '}' && b != ']'; b = c.next() {
		key := ""
		if open == '{' {
			key = c.scalar(b)
		} else {
			c.err = c.in.UnreadByte()
		}

		entry(count, key)
		count++
	}

	if count == 0 {
		c.write(space + string(open) + closing(open))
	}

	return count
}

func closing(open byte) string {
	if open == '{' {
		return "}"
	}

	return "]"
}

// json converts a value whose lines begin with newline.
func (c *converter) json(newline string) {
	first := c.next()
	if first != '{' && first != '[' {
		c.write(c.scalar(first))

		return
	}

	inner, before := newline+"  ", string(first)

	count := c.entries(first, "", func(_ int, key string) {
		if key != "" {
			key += ": "
		}

		c.write(before + inner + key)
		c.json(inner)

		before = ","
	})
	if count > 0 {
		c.write(newline + closing(first))
	}
}

// yaml converts a value whose entries' lines begin with newline. It comes after a ':', a '-' or, at the top, 0.
func (c *converter) yaml(newline string, after byte) {
	first, space := c.next(), " "
	if after == 0 {
		space = ""
	}

	if first != '{' && first != '[' {
		c.write(space + c.yamlScalar(c.scalar(first), newline))

		return
	}

	inner := newline + "  "

	c.entries(first, space, func(i int, key string) {
		if i == 0 && after != ':' {
			c.write(space)
		} else {
			c.write(newline)
		}

		if key == "" {
			c.write("-")
			c.yaml(inner, '-')

			return
		}

		// A key stays on one line.
		if plain := c.yamlScalar(key, newline); !strings.Contains(plain, "\n") {
			key = plain
		}

		c.write(key + ":")
		c.yaml(inner, ':')
	})
}

// yamlScalar leaves to the YAML library how a string is quoted.
func (c *converter) yamlScalar(token, newline string) string {
	const mostRemembered = 10_000

	if token[0] != '"' || c.err != nil {
		return token
	}

	text, known := c.strings[token]
	if !known {
		if len(c.strings) == mostRemembered {
			clear(c.strings)
		}

		var list []byte

		list, c.err = spec.ToYAML([]byte("[" + token + "]"))
		text = strings.TrimSuffix(strings.TrimPrefix(string(list), "- "), "\n")
		c.strings[token] = text
	}

	return strings.ReplaceAll(text, "\n  ", newline)
}
