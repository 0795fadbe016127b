package queries

import (
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/util/strutil"
)

// isDropRule reports whether an object is a relabelling rule that throws away what it names, and so reads none of it.
func isDropRule(n *node) bool {
	return slices.Contains([]string{"drop", "labeldrop", "drop_metrics"}, strings.ToLower(n.str("action")))
}

// choosesDropped reports whether a key of such a rule is one that says what is dropped.
func choosesDropped(key string) bool {
	return key == "regex" || key == "source_labels" || key == "sourceLabels" || key == "if"
}

var (
	blockAction = regexp.MustCompile(`action\s*[=:]\s*["'](?i:keep|drop|labeldrop)["']`)

	// innerBlock matches braces with no others inside, and the word before them.
	innerBlock = regexp.MustCompile(`(\w*)[ \t]*\{((?://[^\n]*|` + quoted + "|[^{}\"'`])*)\\}")

	// blockToken matches a comment, the name of an attribute, a string, or the use of a name.
	blockToken = regexp.MustCompile(`//[^\n]*|(\w+)\s*[=:]|(` + quoted + `)|\w+`)
)

// readBlocks reads the relabelling rules in a text of Alloy or Jsonnet, and returns it without those that it understood.
func (f *finder) readBlocks(text string, at place) string {
	if !blockAction.MatchString(text) {
		return text
	}

	var rest strings.Builder

	from := 0

	for _, found := range innerBlock.FindAllStringSubmatchIndex(text, -1) {
		block, kind := text[found[0]:found[1]], text[found[2]:found[3]]
		rule, literal := attributesOf(text[found[4]:found[5]])

		rest.WriteString(text[from:found[0]])
		at.line += strings.Count(text[from:found[0]], "\n")
		from = found[1]

		// Alloy also chooses targets by blocks named rule, but never by a metric's name.
		byName := slices.ContainsFunc(rule.list("source_labels"), func(label *node) bool { return label.text == "__name__" })
		forwards := strings.EqualFold(rule.str("action"), "keep") && (kind == "write_relabel_config" || kind == "rule" && byName)

		if forwards {
			f.readForwarding(&node{line: at.line, fields: []field{{"write_relabel_configs", &node{items: []*node{rule}}}}}, "", scope{})
		}

		lines := strings.Count(block, "\n")
		at.line += lines

		if literal && (forwards || isDropRule(rule)) {
			block = strings.Repeat("\n", lines)
		}

		rest.WriteString(block)
	}

	return rest.String() + text[from:]
}

// attributesOf reads a block as an object whose values are the strings in it, and reports whether those are all that it has.
// A regex that is computed, as by string.join(["a", "b.*"], "|"), has each string as an alternative.
func attributesOf(block string) (object *node, literal bool) {
	object, literal = &node{}, true
	value := &node{}

	for _, token := range blockToken.FindAllStringSubmatch(block, -1) {
		switch name, text := token[1], token[2]; {
		case name != "":
			value = &node{}
			object.fields = append(object.fields, field{name, value})
		case text != "":
			plain, err := strutil.Unquote(text)
			value.items, literal = append(value.items, &node{text: plain}), literal && err == nil
			value.text = value.items[0].text
		case !strings.HasPrefix(token[0], "//"):
			literal = false
		}
	}

	return object, literal
}
