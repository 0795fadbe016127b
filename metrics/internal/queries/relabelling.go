package queries

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/util/strutil"

	"github.com/watchbill/watchbill/metrics/internal/forward"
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

	// blockToken matches a comment, the name of an attribute, a string, or the use of a name or an operator.
	blockToken = regexp.MustCompile(`//[^\n]*|(\w+)\s*[=:]|(` + quoted + `)|[\w.]+|\+`)

	// component matches the start of one of Alloy's, or of an endpoint in one.
	component = regexp.MustCompile(`(?m)^[ \t]*(?:(\w+\.[\w.]+)[ \t]+"\w+"|endpoint)[ \t]*\{`)
)

// readBlocks reads the remote writes and relabelling rules in a text of Alloy or Jsonnet, and returns it without those that it understood.
func (f *finder) readBlocks(text string, at place) string {
	rest, choosing := []byte(nil), 0
	line, counted := at.line, 0

	for _, chain := range chainsIn(text) {
		var write forwarding

		line += strings.Count(text[counted:chain.blocks[0].from], "\n")
		counted = chain.blocks[0].from

		if chain.ofMetrics {
			var chooses bool

			write, chooses = f.readWrite(chain.asWrite(line), anAgent, scope{})
			if chooses && chain.ofEndpoint {
				choosing++
			}
		}

		for _, block := range chain.blocks {
			if block.literal && (isDropRule(block.rule) || write.Selective() && strings.EqualFold(block.rule.str("action"), "keep")) {
				rest = append(append(rest, text[len(rest):block.from]...), blanked(text[block.from:block.to])...)
			}
		}
	}

	// One write of everything is how series come to the audited store. A manual's examples are alternatives.
	if endpointsIn(text)-choosing > 1 && path.Ext(f.file) != ".md" {
		f.forwardings = append(f.forwardings, forwarding{forward.New(f.file, labels.EmptyLabels(), nil), at, anAgent})
	}

	return string(rest) + text[len(rest):]
}

// blanked returns as many bytes and lines as a text has, with nothing in them.
func blanked(text string) []byte {
	blank := []byte(text)
	for i := range blank {
		if blank[i] != '\n' {
			blank[i] = ' '
		}
	}

	return blank
}

// endpointsIn counts the receivers of Alloy's remote writes.
func endpointsIn(text string) (count int) {
	const writer = "prometheus.remote_write"

	if !strings.Contains(text, writer) {
		return 0
	}

	within := ""

	for _, match := range component.FindAllStringSubmatch(text, -1) {
		within = cmp.Or(match[1], within)
		if match[1] == "" && within == writer {
			count++
		}
	}

	return count
}

// A chain is blocks that follow each other inside one block, as the rules of one write do.
type chain struct {
	blocks []block

	// ofMetrics tells them from the rules by which Alloy chooses targets, which never read a metric's name.
	ofMetrics, ofEndpoint bool
}

// asWrite returns the remote write that has the blocks for its rules.
func (c chain) asWrite(line int) *node {
	rules := &node{}
	for _, block := range c.blocks {
		rules.items = append(rules.items, block.rule)
	}

	return &node{line: line, fields: []field{{"write_relabel_configs", rules}}}
}

type block struct {
	from, to int
	rule     *node
	literal  bool
}

func chainsIn(text string) (chains []chain) {
	if !blockAction.MatchString(text) {
		return nil
	}

	end := 0

	for _, found := range innerBlock.FindAllStringSubmatchIndex(text, -1) {
		if len(chains) == 0 || strings.Contains(text[end:found[0]], "}") {
			chains = append(chains, chain{})
		}

		end = found[1]

		last, kind := &chains[len(chains)-1], text[found[2]:found[3]]
		rule, literal := attributesOf(text[found[4]:found[5]])
		byName := slices.ContainsFunc(rule.list("source_labels"), func(label *node) bool { return label.text == model.MetricNameLabel })

		last.blocks = append(last.blocks, block{found[0], end, rule, literal})
		last.ofEndpoint = last.ofEndpoint || kind == "write_relabel_config"
		last.ofMetrics = last.ofMetrics || last.ofEndpoint || kind == "rule" && byName
	}

	return chains
}

// attributesOf reads a block as an object, and reports whether its values are all literal. One that is not is [computed],
// but for string.join(["a", "b.*"], "|").
func attributesOf(block string) (object *node, literal bool) {
	object, literal = &node{}, true
	value, listed, joins := &node{}, false, []*node(nil)

	for _, token := range blockToken.FindAllStringSubmatchIndex(block, -1) {
		text := block[token[0]:token[1]]
		plain, err := strutil.Unquote(text)

		switch {
		case token[2] >= 0:
			value = &node{}
			listed = strings.HasPrefix(strings.TrimSpace(block[token[1]:]), "[")
			object.fields = append(object.fields, field{block[token[2]:token[3]], value})
		case strings.HasPrefix(text, "//") || value.text == computed:
		case text == "string.join" || text == "join":
			listed, literal, joins = true, false, append(joins, value)
		case err != nil:
			*value, literal = node{text: computed}, false
		case listed:
			value.items = append(value.items, &node{text: plain})
		default:
			value.text = plain
		}
	}

	for _, value := range joins {
		var parts []string
		for _, item := range value.items {
			parts = append(parts, item.text)
		}

		if last := len(parts) - 1; last >= 0 {
			*value = node{text: strings.Join(parts[:last], parts[last])}
		}
	}

	return object, literal
}
