package queries

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A reference is a dashboard or a rule file that an input points to.
type reference struct {
	name  string
	place place

	source source
}

// A source is a ConfigMap, or a dashboard's ID at grafana.com. The zero source is another URL, which no file can be matched with.
type source struct {
	configMap, catalogID string
}

var catalogURL = regexp.MustCompile(`//grafana\.com/api/dashboards/(\d+)/`)

// catalogID returns the ID at grafana.com that a URL downloads, or "".
func catalogID(url string) string {
	if match := catalogURL.FindStringSubmatch(url); match != nil {
		return match[1]
	}

	return ""
}

// references has what inputs point to, and what was given.
type references struct {
	dashboards []reference
	given      []source

	// ruleFiles are named by their patterns. ruleHolders are the names of the files, and of ConfigMaps' keys, that may be those.
	ruleFiles   []reference
	ruleHolders []string

	// paths has every input and every folder above one, and withQueries the inputs that hold queries. These paths are [absolute].
	paths       map[string]bool
	withQueries []string

	programs []*program

	// carriers stay what they are. What the others bring depends on the rest of the inputs.
	carriers     []carrier
	releases     []release
	templates    []template
	remotes      []remote
	jsonnet      []jsonnetFile
	slothPlugins []slothPlugin

	// byHand are the files of values that no release names, as a script gives them to `helm install`.
	byHand []release

	chartNames   map[string]string       // by folder
	valueFiles   map[string]switches     // by path
	valueHolders map[string][]values     // by name
	sources      map[string][]fluxSource // by kind and name
	rendered     map[string]rendering    // by chart
}

func newReferences() references {
	return references{
		paths: map[string]bool{}, chartNames: map[string]string{}, valueFiles: map[string]switches{},
		valueHolders: map[string][]values{}, sources: map[string][]fluxSource{}, rendered: map[string]rendering{},
	}
}

// generatedFromURL matches a file that Kustomize's configMapGenerator downloads, if it looks like a dashboard.
var generatedFromURL = regexp.MustCompile(`^(?:[^=]+\.json=https?://|https?://.*\.json$)`)

// noteReferences notes the dashboards that grafana-operator, Grafana's Helm chart or Kustomize would fetch,
// and the rules that Prometheus would load.
func (f *finder) noteReferences(n *node, key string, in scope) {
	note := func(name string, at *node, from source) {
		f.references.dashboards = append(f.references.dashboards, reference{cmp.Or(name, f.file), f.at(at, in), from})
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
			from := source{n.str("spec", "configMapRef", "name"), cmp.Or(spec.str("grafanaCom", "id"), catalogID(spec.str("url")))}
			note(n.str("metadata", "name"), n, from)
		}

	case n.str("kind") == "ConfigMap" && (n.get("data") != nil || n.get("binaryData") != nil):
		f.references.given = append(f.references.given, source{configMap: n.str("metadata", "name")})

	case isDashboard(n):
		f.references.given = append(f.references.given, source{catalogID: n.str("gnetId")})

	case key == "configMapGenerator":
		f.references.given = append(f.references.given, source{configMap: n.str("name")})

		for _, file := range n.list("files") {
			if generatedFromURL.MatchString(file.text) {
				name, _, _ := strings.Cut(file.text, "=")
				note(path.Base(name), file, source{catalogID: catalogID(file.text)})
			}
		}

	case key == "dashboards":
		for _, provider := range n.fields {
			for _, board := range provider.value.fields {
				if board.value.str("gnetId") != "" || board.value.str("url") != "" {
					note(board.key, board.value, source{catalogID: cmp.Or(board.value.str("gnetId"), catalogID(board.value.str("url")))})
				}
			}
		}
	}
}

// noteMissingDashboards opens a gap for each dashboard that was not given, unless Grafana itself was read.
func (s *Set) noteMissingDashboards() {
	for _, r := range s.references.dashboards {
		fix := "Read it with --grafana, or give its JSON with --dashboards."

		if r.source == (source{}) {
			fix = "Read it with --grafana, or give its JSON with --dashboards and waive this."
		} else if slices.Contains(s.references.given, r.source) {
			continue
		}

		s.skipForGap(r.place, "the dashboard %s is fetched from elsewhere", r.name)

		if !s.fromGrafana {
			s.addGap(gapRemoteDashboard, r.name, fmt.Sprintf("The dashboard at %s is fetched from elsewhere.", r.place), fix)
		}
	}
}

// noteMissingRuleFiles opens a gap if a configuration loads a rule file that was not given,
// unless a server listed its rules. Paths differ between a server and a checkout, so only the last element is compared.
func (s *Set) noteMissingRuleFiles() {
	for _, r := range s.references.ruleFiles {
		given := slices.ContainsFunc(s.references.ruleHolders, func(name string) bool {
			matched, _ := path.Match(path.Base(r.name), name) // A broken pattern matches nothing.

			return matched
		})

		if !given && !s.fromServer {
			s.skipForGap(r.place, "rule_files loads %s, which was not given", r.name)
			s.addGap(gapRuleFiles, r.name, fmt.Sprintf("The configuration at %s loads %s, which was not given.", r.place, r.name),
				"Give those files with --rules, or the server with --prometheus.")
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
	case strings.TrimSpace(text) == "" && path.Base(name) != "values.yaml": // A chart need have no values.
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
