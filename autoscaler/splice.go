package autoscaler

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// A source is YAML or JSON text, in which single values are replaced and keys
// added. The parser gives where a node starts, and the text where it ends.
type source struct {
	text       []byte
	lineStarts []int
	newline    string
}

func newSource(text []byte) *source {
	s := &source{text: text, lineStarts: []int{0}, newline: "\n"}

	// These are the line breaks that the YAML parser counts.
	for i, found := range regexp.MustCompile("\r\n|[\n\r\u0085\u2028\u2029]").FindAllIndex(text, -1) {
		s.lineStarts = append(s.lineStarts, found[1])

		if i == 0 && text[found[0]] == '\r' {
			s.newline = string(text[found[0]:found[1]])
		}
	}

	return s
}

// start returns the offset of node, after any anchor and tag.
func (s *source) start(node *yaml.Node) int {
	at := s.lineStarts[node.Line-1]
	for range node.Column - 1 {
		_, size := utf8.DecodeRune(s.text[at:])
		at += size
	}

	return at + len(regexp.MustCompile(`^(?:[&!]\S*\s+)*`).Find(s.text[at:]))
}

// end returns the offset after the last character of node.
func (s *source) end(node *yaml.Node) int {
	at := s.start(node)
	through := func(pattern string) int { return at + len(regexp.MustCompile(pattern).Find(s.text[at:])) }

	switch {
	case node.Kind == yaml.AliasNode:
		return at + len("*"+node.Value)
	case node.Style&yaml.FlowStyle != 0:
		at++ // the opening bracket

		if len(node.Content) > 0 {
			at = s.end(node.Content[len(node.Content)-1])
		}

		return through(`^(?:[\s,]|#[^\r\n]*)*[\]}]`)
	case len(node.Content) > 0:
		return s.end(node.Content[len(node.Content)-1])
	case node.Style&yaml.DoubleQuotedStyle != 0:
		return through(`(?s)^"(?:[^"\\]|\\.)*"`)
	case node.Style&yaml.SingleQuotedStyle != 0:
		return through(`^'(?:[^']|'')*'`)
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		at = through(`^[^\r\n]*`)
	}

	// A plain or block scalar holds its words as they are, however they are folded.
	for word := range strings.FieldsSeq(node.Value) {
		at += max(0, bytes.Index(s.text[at:], []byte(word))) + len(word)
	}

	return at
}

func (s *source) lineEnd(at int) int {
	if i := bytes.IndexAny(s.text[at:], "\r\n"); i >= 0 {
		return at + i
	}

	return len(s.text)
}

func (s *source) splice(from, to int, text string) []byte {
	return slices.Concat(s.text[:from], []byte(strings.ReplaceAll(text, "\n", s.newline)), s.text[to:])
}

func scalar(tag, value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: value}
}

// parsed returns the node of some YAML that the program wrote, and that is therefore valid.
func parsed(format string, args ...any) *yaml.Node {
	var tree yaml.Node

	_ = yaml.Unmarshal(fmt.Appendf(nil, format, args...), &tree)

	return tree.Content[0]
}

var errShared = errors.New("the value is shared through a YAML anchor; write it out first")

// set returns the text with value at path beneath node. A step is a key, or the index of an item that exists.
func (s *source) set(node *yaml.Node, path []string, value *yaml.Node) ([]byte, error) {
	quoted := false // whether keys are, as in JSON

	for ; ; path = path[1:] {
		index := -1

		switch node.Kind {
		case yaml.SequenceNode:
			index, _ = strconv.Atoi(path[0]) // the callers write it with Itoa
		case yaml.MappingNode:
			for i := 0; i < len(node.Content); i += 2 {
				quoted = node.Content[i].Style&yaml.DoubleQuotedStyle != 0

				if strings.EqualFold(node.Content[i].Value, path[0]) {
					index = i + 1

					break
				}
			}
		default:
			return nil, errShared
		}

		if index < 0 {
			return s.insert(node, nest(path, value), quoted), nil
		}

		if child := node.Content[index]; len(path) == 1 || child.Tag == "!!null" {
			return s.replace(node, index, nest(path[1:], value), quoted), nil
		}

		node = node.Content[index]
	}
}

func nest(path []string, value *yaml.Node) *yaml.Node {
	for _, key := range slices.Backward(path) {
		value = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar("!!str", key), value}}
	}

	return value
}

// insert adds the one entry of addition at the end of parent.
func (s *source) insert(parent, addition *yaml.Node, quoted bool) []byte {
	if parent.Style&yaml.FlowStyle == 0 {
		at := s.lineEnd(s.end(parent))

		return s.splice(at, at, block(addition, parent.Content[0].Column-1))
	}

	entry := flow(addition, quoted)
	entry = entry[1 : len(entry)-1]

	if len(parent.Content) == 0 {
		return s.splice(s.start(parent)+1, s.start(parent)+1, entry)
	}

	last, gap := parent.Content[len(parent.Content)-2], " "
	if before := s.text[s.lineStarts[last.Line-1]:s.start(last)]; len(bytes.TrimSpace(before)) == 0 {
		gap = "\n" + string(before)
	}

	at := s.end(parent.Content[len(parent.Content)-1])

	return s.splice(at, at, ","+gap+entry)
}

// replace puts value in place of a mapping's value, in the style of the old one.
func (s *source) replace(parent *yaml.Node, index int, value *yaml.Node, quoted bool) []byte {
	key, old := parent.Content[index-1], parent.Content[index]
	from, to := s.start(old), s.end(old)
	afterColon := s.end(key) + bytes.IndexByte(s.text[s.end(key):], ':') + 1

	if old.Tag == "!!null" && old.Value == "" {
		from, to = afterColon, afterColon
	}

	text := flow(value, quoted)

	switch {
	case value.Kind != yaml.ScalarNode && (parent.Style|old.Style)&yaml.FlowStyle == 0:
		if old.Kind == yaml.SequenceNode {
			return s.splice(s.lineEnd(afterColon), s.lineEnd(to), block(value, old.Column-1))
		}

		return s.splice(afterColon, s.lineEnd(to), string(s.text[to:s.lineEnd(to)])+block(value, key.Column-1+indent))
	case old.Style&yaml.SingleQuotedStyle != 0:
		text = "'" + strings.ReplaceAll(value.Value, "'", "''") + "'"
	case old.Style&yaml.DoubleQuotedStyle != 0:
		text = strconv.Quote(value.Value)
	case old.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		margin := string(regexp.MustCompile(`^\s*?( *)\S`).FindSubmatch(s.text[s.lineEnd(from):])[1])
		from, text = s.lineEnd(from), strings.ReplaceAll("\n"+strings.TrimSpace(value.Value), "\n", "\n"+margin)
	case from == afterColon:
		text = " " + text
	}

	return s.splice(from, to, text)
}

const indent = 2

// block writes a mapping or a list of mappings, with a line break before each line.
func block(node *yaml.Node, margin int) string {
	var text strings.Builder

	start := "\n" + strings.Repeat(" ", margin)

	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			text.WriteString(start + "- " + strings.TrimSpace(block(item, margin+len("- "))))
		}

		return text.String()
	}

	for pair := range slices.Chunk(node.Content, 2) {
		if pair[1].Kind == yaml.ScalarNode || len(pair[1].Content) == 0 {
			text.WriteString(start + pair[0].Value + ": " + flow(pair[1], false))
		} else {
			text.WriteString(start + pair[0].Value + ":" + block(pair[1], margin+indent))
		}
	}

	return text.String()
}

// plainWord matches the strings that manifests write without quotes.
var plainWord = regexp.MustCompile(`^(Max|Min|Disabled|Pods|Percent|Resource|Utilization|cpu|\d+[A-Za-z]+)$`)

// flow writes node on one line: as JSON if quoted.
func flow(node *yaml.Node, quoted bool) string {
	var parts []string

	switch {
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			parts = append(parts, flow(item, quoted))
		}

		return "[" + strings.Join(parts, ", ") + "]"
	case node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			parts = append(parts, flow(pair[0], quoted)+": "+flow(pair[1], quoted))
		}

		return "{" + strings.Join(parts, ", ") + "}"
	case node.Tag != "!!str", !quoted && plainWord.MatchString(node.Value):
		return node.Value
	case !quoted && strings.Contains(node.Value, `"`):
		return "'" + strings.ReplaceAll(node.Value, "'", "''") + "'"
	default:
		return strconv.Quote(node.Value)
	}
}
