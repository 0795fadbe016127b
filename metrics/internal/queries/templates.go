package queries

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	helmAction = regexp.MustCompile(`\{\{(?:[^}]*[\s($-])?(?:\.(?:Values|Release|Chart|Files|Capabilities)\b|include "|n?indent \d)`)

	// templateActions matches all that a template of Go or Jinja fills in.
	templateActions = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}`)

	// choosingKey matches a line with a key that says what is sent on. Its groups are the indentation, the key and the value.
	choosingKey = regexp.MustCompile(`^([ \t-]*)(["']?(?:regex|replacement|match\[\])["']?:)(.*)`)

	// controlAction matches an action that prints nothing.
	controlAction = regexp.MustCompile(`\{\{-?\s*(?:if|else|end|range|with|/\*)[^}]*\}\}`)

	// readerKey matches a key for readers that no search for names can find.
	readerKey = regexp.MustCompile(`(?m)^\s*(?:- )?(?:remote_write|(?:write_relabel_c|writeRelabelC)onfigs|rule_files|gnetId|` +
		`kind:\W*(?:HelmRelease|GrafanaDashboard))\b`)

	// These match a template that takes a whole query, whole rules or whole files from elsewhere.
	filledQuery = regexp.MustCompile(`\b(?:expr|query):[\s|>"'-]*\{\{`)
	filledRules = regexp.MustCompile(`(?s)(?:\bgroups|(?:PrometheusRule|VMRule|groups:).*\b(?:spec|rules)):\s*` +
		`(?:\{\{[^}]*\}\}\s*)*\{\{[^}]*\b(?:toYaml|tpl|include|n?indent)\b`)
	filledFiles = regexp.MustCompile(`\.Files\.(?:Get|GetBytes|Glob|Lines)\b[\s(]*(?:printf\s+)?(?:"([^"*%]*))?`)

	// writtenQuery matches an action that has the query in a string, and the settings that a Prometheus has under "query".
	writtenQuery = regexp.MustCompile(`\{\{-?\s*(?:printf\s+)?["\x60][^"\x60%]*[_(]|\bquery:\s*\{\{-?\s*toYaml`)

	// otherGroups matches a template whose groups are of users or of an API.
	otherGroups = regexp.MustCompile(`(?i)\b(?:oidc|ldap|oauth2?|rbac|sso|saml|users?)\b`)
)

// A template is a file of a chart that takes queries from elsewhere.
type template struct {
	place place

	// cargo comes from values, and fileCargo from the chart's files whose paths start with one of files.
	cargo, fileCargo cargo
	files            []string
}

// noteTemplate notes what a Helm template hides, and what it shows once its actions are taken out.
func (f *finder) noteTemplate(at place, text string) {
	t, about := template{place: at}, cargoNamed(path.Base(at.file))

	if strings.Contains(text, "PrometheusRule") || strings.Contains(text, "VMRule") {
		about = ofRules
	} else if strings.Contains(text, "GrafanaDashboard") || strings.Contains(text, "grafana_dashboard") {
		about = ofDashboards
	}

	hidesQuery := filledQuery.MatchString(writtenQuery.ReplaceAllString(text, "written"))

	switch {
	case filledRules.MatchString(text) && (about != 0 || !otherGroups.MatchString(text)):
		t.cargo = ofRules
	case hidesQuery && about != 0:
		t.cargo = about
	case hidesQuery:
		t.cargo = ofOtherQueries
	}

	for _, match := range filledFiles.FindAllStringSubmatch(text, -1) {
		t.fileCargo |= about | cargoNamed(match[1])

		if match[1] != "" {
			t.files = append(t.files, match[1])
		}
	}

	f.references.templates = append(f.references.templates, t)
}

// noteOutline reads what it can of a YAML file that does not parse. A template is mostly YAML once its actions are taken out.
// It also returns the text without what its relabelling rules drop and what it federates, which are no mentions.
func (f *finder) noteOutline(text string) (documents []*node, rest string) {
	keepLines := func(action string) string { return strings.Repeat("\n", strings.Count(action, "\n")) }
	outline := templateActions.ReplaceAllStringFunc(markComputed(text), keepLines)
	lines := strings.Split(text, "\n")

	documents, err := decodeYAML(outline) // Those before an error still count.
	if key := readerKey.FindString(text); err != nil && key != "" {
		f.unopened(f.file, fmt.Sprintf("has %q, and is not valid YAML (%v)", strings.TrimLeft(key, "- \t\r\n"), err))
	}

	leaveOut := func(value *node) {
		if value != nil && value.line <= len(lines) {
			lines[value.line-1] = strings.Replace(lines[value.line-1], value.text, "", 1)
		}
	}

	var walk func(n *node, key string)

	walk = func(n *node, key string) {
		if n.visited {
			return
		}
		n.visited = true

		if n.fields != nil {
			f.readForwarding(n, key, scope{})
			f.readFederation(n, scope{})
			f.noteReferences(n, key, scope{})
			f.noteObject(n, key, scope{})
		}
		if isDropRule(n) {
			leaveOut(n.get("regex"))
		}
		for _, selector := range n.list("params", "match[]") {
			leaveOut(selector)
		}
		for _, field := range n.fields {
			walk(field.value, field.key)
		}
		for _, item := range n.items {
			walk(item, key)
		}
	}

	for _, document := range documents {
		walk(document, "")
	}

	return documents, strings.Join(lines, "\n")
}

// markComputed puts [computed] for each value of a choosingKey that has an action in it. Without the action, it would seem to choose less.
func markComputed(text string) string {
	lines := strings.Split(text, "\n")

	for i := range lines {
		match := choosingKey.FindStringSubmatch(lines[i])
		if match == nil {
			continue
		}

		end, below := i+1, strings.Trim(match[3], " \t\r|>+-") == ""

		for ; below && end < len(lines); end++ {
			rest := strings.TrimLeft(lines[end], " \t")
			deeper := len(lines[end]) - len(rest) - len(match[1])

			if deeper <= 0 && !strings.HasPrefix(rest, "{") && (deeper < 0 || !strings.HasPrefix(rest, "-")) {
				break
			}
		}

		if strings.Contains(controlAction.ReplaceAllString(strings.Join(lines[i:end], ""), ""), "{{") {
			clear(lines[i:end])
			lines[i] = match[1] + match[2] + " '" + computed + "'"
		}
	}

	return strings.Join(lines, "\n")
}

// unrenderedTemplates leaves out the templates of a chart that was also given rendered, and those whose files were given.
func (s *Set) unrenderedTemplates() (carriers []carrier) {
	refs := &s.references

	for _, t := range refs.templates {
		folder := path.Dir(refs.locate("Chart.yaml", t.place.file))
		if name := refs.chartNames[folder]; name != "" && refs.rendered[name].objects > 0 {
			continue
		}

		if len(t.files) == 0 || slices.ContainsFunc(t.files, func(start string) bool { return !refs.hasPath(folder + "/" + start) }) {
			t.cargo |= t.fileCargo
		}

		cure := fmt.Sprintf("Add --rules <(helm template CHART --values VALUES %s)", operatorAPI)
		if refs.chartNames[folder] == "" {
			cure += " --exclude " + shellWord(t.place.file)
		}

		carriers = append(carriers, carrier{gapHelmTemplate, t.place.file, "The Helm template " + t.place.file, t.cargo, cure})
	}

	return carriers
}

// hasPath reports whether the path of some input starts so.
func (r *references) hasPath(start string) bool {
	for given := range r.paths {
		if strings.HasPrefix(given, start) {
			return true
		}
	}

	return false
}
