package queries

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/promapi"
)

// A reference is a dashboard or a rule file that an input points to.
type reference struct {
	name  string
	place place

	source source
}

// A source is a ConfigMap, or a dashboard's ID at grafana.com. The zero source is a URL, which no file can be matched with.
type source struct {
	configMap, catalogID string
}

// references has the dashboards and rule files that inputs point to, and what was given.
type references struct {
	dashboards []reference
	given      []source

	// ruleFiles are named by their patterns. ruleHolders are the names of the files, and of ConfigMaps' keys, that may be those.
	ruleFiles   []reference
	ruleHolders []string
}

// generatedFromURL matches a file that Kustomize's configMapGenerator downloads, if it looks like a dashboard.
var generatedFromURL = regexp.MustCompile(`^(?:[^=]+\.json=https?://|https?://.*\.json$)`)

// noteReferences notes the dashboards that grafana-operator, Grafana's Helm chart or Kustomize would fetch,
// and the rules that Prometheus would load.
func (f *finder) noteReferences(n *node, key string, in scope) {
	note := func(name string, at *node, from source) {
		f.references.dashboards = append(f.references.dashboards, reference{name, f.at(at, in), from})
	}

	// promtool's unit tests have this key too, but no server loads their files.
	if n.get("tests") == nil {
		for _, pattern := range n.list("rule_files") {
			f.references.ruleFiles = append(f.references.ruleFiles, reference{name: pattern.text, place: f.at(pattern, in)})
		}
	}

	for _, field := range n.fields {
		if path.Ext(field.key) != "" && (field.value.get("groups") != nil || strings.Contains(field.value.text, "groups")) {
			f.references.ruleHolders = append(f.references.ruleHolders, field.key)
		}
	}

	switch {
	case n.str("kind") == "GrafanaDashboard":
		if spec := n.get("spec"); cmp.Or(spec.get("url"), spec.get("grafanaCom"), spec.get("oci"), spec.get("configMapRef")) != nil {
			from := source{n.str("spec", "configMapRef", "name"), n.str("spec", "grafanaCom", "id")}
			note(strings.TrimSpace("GrafanaDashboard "+n.str("metadata", "name")), n, from)
		}

	case n.str("kind") == "ConfigMap" && (n.get("data") != nil || n.get("binaryData") != nil):
		f.references.given = append(f.references.given, source{configMap: n.str("metadata", "name")})

	case isDashboard(n):
		f.references.given = append(f.references.given, source{catalogID: n.str("gnetId")})

	case key == "configMapGenerator":
		f.references.given = append(f.references.given, source{configMap: n.str("name")})

		for _, file := range n.list("files") {
			if generatedFromURL.MatchString(file.text) {
				note("a file of ConfigMap "+n.str("name"), file, source{})
			}
		}

	case key == "dashboards":
		for _, provider := range n.fields {
			for _, board := range provider.value.fields {
				if board.value.str("gnetId") != "" || board.value.str("url") != "" {
					note("dashboard "+board.key, board.value, source{catalogID: board.value.str("gnetId")})
				}
			}
		}
	}
}

// noteMissingDashboards makes the evidence partial if a dashboard was not given, unless Grafana itself was read.
func (s *Set) noteMissingDashboards() {
	missing := slices.DeleteFunc(s.references.dashboards, func(r reference) bool {
		return r.source != source{} && slices.Contains(s.references.given, r.source)
	})

	for _, r := range missing {
		s.skip(r.place, notUnderstood, "%s is fetched from elsewhere; read it from Grafana, or give its JSON in place of this", r.name)
	}

	if len(missing) > 0 && !s.fromGrafana {
		s.MarkPartial("some dashboards are fetched from elsewhere, as at " + missing[0].place.String())
	}
}

// noteMissingRuleFiles makes the evidence partial if a configuration loads a rule file that was not given,
// unless a server listed its rules. Paths differ between a server and a checkout, so only the last element is compared.
func (s *Set) noteMissingRuleFiles() {
	for _, r := range s.references.ruleFiles {
		given := slices.ContainsFunc(s.references.ruleHolders, func(name string) bool {
			matched, _ := path.Match(path.Base(r.name), name) // A broken pattern matches nothing.

			return matched
		})

		if !given && !s.fromServer {
			s.skip(r.place, notUnderstood, "rule_files loads %s; give that too, or leave this file out", r.name)
			s.MarkPartial("some rule files were not given, as at " + r.place.String())
		}
	}
}

var webPage = regexp.MustCompile(`(?i)^\s*<(?:!doctype html|html)`)

// standInFor says what a JSON or YAML file holds if fetching its contents failed, and is otherwise empty.
func standInFor(name, text string) string {
	switch {
	case !slices.Contains([]string{".json", ".yaml", ".yml"}, path.Ext(name)):
		return ""
	case strings.HasPrefix(text, "version https://git-lfs."):
		return "a Git LFS pointer, which `git lfs pull` replaces"
	case strings.TrimSpace(text) == "":
		return "empty, as after an export that failed"
	case isErrorAnswer(text):
		return "a server's error message, which was saved in its place"
	case webPage.MatchString(text):
		return "a web page, such as a login page that was saved in its place"
	}

	return ""
}

// isErrorAnswer reports whether text is a JSON object with a message or an error, and nothing nested that could hold a query.
func isErrorAnswer(text string) bool {
	const longest = 4096

	if len(text) > longest {
		return false
	}

	documents, err := decodeJSON(text)
	if err != nil || len(documents) != 1 {
		return false
	}

	answer := documents[0]
	isNested := func(f field) bool { return f.value.fields != nil || f.value.items != nil }

	return cmp.Or(answer.str("message"), answer.str("error")) != "" && !slices.ContainsFunc(answer.fields, isNested)
}

// readForwarding reads a relabelling rule that chooses metrics for remote write. Whatever receives them has queries of its own.
func (s *Set) readForwarding(n *node, at place) {
	sources := slices.Concat(n.list("source_labels"), n.list("sourceLabels"))
	if !strings.EqualFold(n.str("action"), "keep") || len(sources) != 1 || sources[0].text != model.MetricNameLabel {
		return
	}

	reason := Reason{Kind: KindMention, Name: "remote write", Place: at.String()}
	s.Others = append(s.Others, Reader{reason, []Use{namesMatching(n.str("regex"))}})
}

// addServerForwarding reads a server's remote writes, which lose whatever is dropped at the scrape. Only Prometheus shows them.
func (s *Set) addServerForwarding(ctx context.Context, server *promapi.Client) {
	text, err := server.Configuration(ctx)
	if err != nil {
		return
	}

	documents, err := decode(text)
	if err != nil || len(documents) == 0 || documents[0].list("remote_write") == nil {
		return
	}

	for _, write := range documents[0].list("remote_write") {
		for _, rule := range write.list("write_relabel_configs") {
			s.readForwarding(rule, place{file: "the server's configuration"})
		}
	}

	s.warnings = append(s.warnings, "the server has remote_write, whose receiver also loses what is dropped; "+
		"give that side's rules and dashboards too")
}

// unknownAlerts returns the alerts that the data shows to have been pending or firing, and that no given rule defines.
func (u *Usage) unknownAlerts() []string {
	alerts := u.metrics["ALERTS"]
	if alerts == nil || !u.Given {
		return nil
	}

	known := map[string]bool{"": true}
	for _, reader := range u.readers() {
		known[reader.Name] = known[reader.Name] || reader.Kind == KindAlert
	}

	names := slices.Compact(slices.Sorted(slices.Values(alerts.Column(model.AlertNameLabel))))

	return slices.DeleteFunc(names, func(name string) bool { return known[name] })
}
