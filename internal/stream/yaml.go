package stream

import (
	"bufio"
	"cmp"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// YAML writes the value's JSON as block YAML, which readers of YAML 1.1 and 1.2 take for the same values.
// No YAML library for Go writes a document without holding all of it.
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
			c.write(before + c.key(c.read(), newline) + ":")
			c.value(inner, ':')
		}
	}

	c.read()
}

// key stays on one line. YAML wants a long one marked.
func (c *converter) key(token, newline string) string {
	const longestUnmarked = 1000

	text := c.scalar(token, "\n")
	if strings.Contains(text, "\n") {
		text, c.err = yamlString(token, true)
	}

	if len(text) > longestUnmarked {
		return "? " + text + newline
	}

	return text
}

func (c *converter) scalar(token, newline string) string {
	const mostRemembered = 10_000

	if c.err != nil || token[0] != '"' {
		return yamlLiteral(token)
	}

	text, known := c.strings[token]
	if !known {
		if len(c.strings) == mostRemembered {
			clear(c.strings)
		}

		text, c.err = yamlString(token, false)
		c.strings[token] = text
	}

	return strings.ReplaceAll(text, "\n  ", newline)
}

// yamlLiteral spells a number, true, false or null. To YAML 1.1, 1e-7 without a point is a string.
func yamlLiteral(token string) string {
	if digits, exponent, has := strings.Cut(token, "e"); has && exponent != "" && !strings.Contains(digits, ".") {
		return digits + ".0e" + exponent
	}

	return token
}

// misread matches what the library leaves unquoted although a reader would change it: what YAML 1.1 takes for a boolean,
// a special key, a number or a date; lines that begin with a blank; and characters that only an escape keeps.
var misread = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|<<|=|[-+]?0[box]\w+|[-+.]*\d[\d_.:]*(e[-+]?\d+)?)$|^\d{4}-\d\d?-\d|` +
	`^\n|^ .*\n|[^\n\P{C}]|[\p{Zl}\p{Zp}]`)

// yamlString spells a JSON string as the library would in a list that is indented by two.
func yamlString(token string, quoted bool) (string, error) {
	text, err := jsontext.AppendUnquote(nil, []byte(token))
	if err != nil {
		return "", err
	}

	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: string(text)}
	if quoted || misread.Match(text) {
		node.Style = yaml.DoubleQuotedStyle
	}

	list, err := yaml.Marshal(&yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{node}})

	return strings.TrimSuffix(strings.TrimPrefix(string(list), "- "), "\n"), err
}
