package queries

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	adapterLabels = regexp.MustCompile(`<<\s*\.(?:GroupBy|LabelMatchers)\s*>>`)

	yamlComment = regexp.MustCompile(`(?:^|\s)#.*`)
	base64Text  = regexp.MustCompile(`^[A-Za-z0-9+/\r\n]{16,}={0,2}\s*$`)
)

// maxEmbedding limits how many documents in strings, and encodings, may lie one inside another.
const maxEmbedding = 8

const renderAdvice = "it is a Helm template; render it with `helm template` and give the output"

// A finder walks one file. It reads the structures that it knows, and passes all other text to the search for names.
type finder struct {
	*Set

	// path is the file's name, made [absolute].
	file, path string

	// found counts the groups of rules, dashboards and queries so far.
	found int

	// dropRules counts the relabelling rules that drop, whose text is no mention.
	dropRules int
}

// A scope is what the objects around a node say about it.
type scope struct {
	// depth counts the strings that the document is embedded in. Inside a YAML literal block, whose
	// lines are the file's, offset lines come before it. Inside any other string, line is the string's.
	depth, offset, line int

	// resource is the kind and name of the Kubernetes object.
	resource string

	// title is that of the nearest panel, or of Grafana's alert rule if alert is set.
	title string
	alert bool

	dashboard  *dashboard
	datasource string // the type, if known
	group      *group
}

func (f *finder) understood() int {
	return f.found + f.dropRules
}

func (f *finder) at(n *node, in scope) place {
	return place{f.file, cmp.Or(in.line, in.offset+n.line)}
}

// unreadable accounts for a text that is neither JSON nor YAML.
func (f *finder) unreadable(at place, text string, err error) {
	switch {
	case helmAction.MatchString(text):
		f.skip(at, notUnderstood, renderAdvice)
		f.noteTemplate(at, text)
	case errors.Is(err, io.ErrUnexpectedEOF):
		f.unopened(at.file, fmt.Sprintf("is cut short (%v)", err))
	case errors.Is(err, errBinary):
		f.skip(at, notUnderstood, "it is not text")
	default:
		f.skip(at, notUnderstood, "it is neither JSON nor YAML (%v)", err)
	}
}

func resourceOf(n *node) string {
	if n.str("apiVersion") == "" || n.str("kind") == "" {
		return ""
	}

	return strings.TrimSpace(n.str("kind") + " " + n.str("metadata", "name"))
}

// walk visits a node, which is the value of a key or an item in the key's list.
func (f *finder) walk(n *node, key string, in scope) {
	if n.visited {
		return
	}
	n.visited = true

	if n.fields != nil {
		in = f.enter(n, key, in)
	}

	drops := isDropRule(n)
	if drops {
		f.dropRules++
	}

	for _, field := range n.fields {
		if drops && choosesDropped(field.key) {
			continue
		}

		f.searchKey(field.key, f.at(field.value, in))
		f.walk(field.value, field.key, in)
	}
	for _, item := range n.items {
		f.walk(item, key, in)
	}

	if plain, ok := fromBase64(n.text); ok && in.depth < maxEmbedding {
		before := f.understood()
		in.depth++

		f.walk(&node{line: n.line, text: plain}, "", in)
		n.explained = n.explained || f.understood() > before
	}

	if !n.explained && strings.TrimSpace(n.text) != "" {
		f.scalar(n, key, in)
	}
}

// enter reads an object if it is of a known kind, and returns the scope of its fields.
func (f *finder) enter(n *node, key string, in scope) scope {
	in.resource = cmp.Or(resourceOf(n), in.resource)
	in.title = cmp.Or(n.str("title"), in.title)

	switch {
	case n.get("status") != nil && (n.get("data", "groups") != nil || n.get("errorType") != nil):
		f.readRulesAnswer(n)
	case isGroup(n, key):
		in.group = f.readGroup(n, in)
	case n.get("condition") != nil && n.list("data") != nil:
		in.alert = true
		f.noteGrafanaRecording(n)
	case isRule(n, in):
		f.readRule(n, in)
	case in.dashboard == nil && isDashboard(n):
		in.dashboard = f.readDashboard(n, in)
		in.title = "untitled panel"
	case in.dashboard != nil && key == "annotations":
		in.title = "annotation"
	case n.str("kind") == "HorizontalPodAutoscaler":
		f.readAutoscaler(n, in)
	case key == "groups" && n.get("name") != nil:
		f.found++ // A group with no rules.
	}

	f.hasAdapter = f.hasAdapter || n.get("seriesQuery") != nil

	f.OnGoogle = f.OnGoogle || strings.HasPrefix(n.str("apiVersion"), googleHost+"/") || n.str("datasource", "type") == "stackdriver"

	f.readForwarding(n, key, in)
	f.readFederation(n, in)
	f.noteLibrary(n, in)
	f.noteReferences(n, key, in)
	f.noteObject(n, key, in)
	in.datasource = in.datasourceOf(n, key)

	// A legend can only show labels that its query returns.
	if n.str("expr") != "" && !strings.ContainsAny(legendLabels.ReplaceAllString(n.str("legendFormat"), ""), "_:{") {
		n.get("legendFormat").explain()
	}

	return in
}

var legendLabels = regexp.MustCompile(`\{\{\s*\w+\s*\}\}`)

// scalar reads a string as a query or an embedded document if it is one, and otherwise searches it for names.
func (f *finder) scalar(n *node, key string, in scope) {
	at, lower := f.at(n, in), strings.ToLower(key)

	certain := lower == "expr" || lower == "promql"
	likely := (strings.HasSuffix(lower, "query") || lower == "expression") && strings.ContainsAny(n.text, "({[")

	switch {
	case (certain || likely) && (otherLanguage(in.datasource) || isLogQL(n.text)):
		f.skip(at, notPromQL, "%s is a %s query", in.name(), cmp.Or(in.datasource, "LogQL"))
		f.search(n.text, at, wordsOnly)
	case strings.HasPrefix(lower, "expr") && in.resource != "" && in.group == nil && in.dashboard == nil && isCEL(n.text):
		f.skip(at, notPromQL, "%s has an expression in CEL", in.name())
		f.search(n.text, at, withSelectors)
	case certain || likely && in.datasource != expressionDatasource:
		f.addQuery(n.text, at, in)
	case key == "alertInstanceLabelFilter": // It is written as a selector, but filters Grafana's list of alerts.
		f.search(n.text, at, wordsOnly)
	case !f.embedded(n, in):
		if n.literal {
			at.line++
		}

		f.search(f.readBlocks(n.text, at), f.at(n, in), withSelectors)
	}
}

// name returns what messages call the query in a scope.
func (in scope) name() string {
	switch {
	case in.dashboard != nil:
		return in.dashboard.title + " / " + in.title
	case in.alert:
		return in.title
	}

	return cmp.Or(in.title, in.resource, "query")
}

// addQuery adds a query that is not a Prometheus rule's.
func (f *finder) addQuery(text string, at place, in scope) {
	f.found++

	// prometheus-adapter fills these in as Grafana does variables. Its <<.Series>> has no such meaning, and does not parse.
	if filled := adapterLabels.ReplaceAllString(text, "$${adapter}"); !strings.Contains(filled, "<<") {
		text = filled
	}

	panel := Panel{Name: in.name(), text: text, place: at}
	if in.dashboard != nil {
		panel.variables, panel.filters = in.dashboard.variables, in.dashboard.filters
	}

	panel.Uses = f.usesOfPanel(panel)

	switch {
	case in.alert:
		f.Others = append(f.Others, Reader{Reason{Kind: KindAlert, Name: panel.Name, Place: at.String()}, panel.Uses})
	case in.dashboard == nil && in.title == "":
		f.Others = append(f.Others, Reader{Reason{Kind: KindManifest, Name: panel.Name, Place: at.String()}, panel.Uses})
	default:
		f.Panels = append(f.Panels, panel)
	}
}

// embedded walks a document that a string holds, as in a ConfigMap or a Secret. It
// reports whether any of that was understood, in which case the string needs no search of its own.
func (f *finder) embedded(n *node, in scope) bool {
	text, at := n.text, f.at(n, in)

	in.depth++
	if in.depth > maxEmbedding {
		return false
	}

	structured := strings.Contains(text, ":") && strings.ContainsAny(text, "\n{[")
	if !structured && !strings.HasPrefix(text, `"`) && !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "- ") {
		return false
	}

	documents, err := decode(text)
	if err != nil {
		if strings.Contains(text, "expr:") || strings.Contains(text, `"expr"`) && strings.Contains(text, `"panels"`) {
			f.unreadable(at, text, err)
		}

		return false
	}

	before := f.understood()

	in.offset = at.line
	if !n.literal {
		in.line = at.line
	}

	for _, document := range documents {
		f.walk(document, "", in)
	}

	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		for _, comment := range yamlComment.FindAllString(text, -1) {
			f.search(comment, at, wordsOnly)
		}
	}

	return f.understood() > before
}

// fromBase64 decodes a value of a Secret, of binaryData, or of a gzipped dashboard.
func fromBase64(text string) (string, bool) {
	if !base64Text.MatchString(text) {
		return "", false
	}

	data, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil {
		return "", false
	}

	plain, err := readContents(bytes.NewReader(data))

	return plain.text, err == nil && !plain.noisy && utf8.ValidString(plain.text)
}

// readAutoscaler reads an HPA's custom and external metrics. Its adapter may rename them:
// prometheus-adapter's stock rules take off container_, _seconds and _total, and many add _per_second.
func (f *finder) readAutoscaler(n *node, in scope) {
	for _, metric := range n.list("spec", "metrics") {
		for _, source := range []string{"pods", "object", "external"} {
			name := cmp.Or(metric.str(source, "metric", "name"), metric.str(source, "metricName"))
			if name == "" {
				continue
			}

			at := f.at(metric, in)
			pattern := "(container_)?" + regexp.QuoteMeta(strings.TrimSuffix(name, "_per_second")) + "(_per_second|_seconds)?(_total|_count)?"

			f.found++
			f.Others = append(f.Others, Reader{Reason{Kind: KindManifest, Name: in.resource, Place: at.String()}, []Use{namesMatching(pattern)}})
			f.adapted = append(f.adapted, name)
		}
	}
}
