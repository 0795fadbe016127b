package queries

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A cargo is the kinds of query that something brings with it.
type cargo uint8

const (
	ofRules cargo = 1 << iota
	ofDashboards
	ofOtherQueries
)

// tell joins the words for the kinds in a cargo.
func (c cargo) tell(rules, dashboards, others string) string {
	var parts []string

	for i, words := range []string{rules, dashboards, others} {
		if c&(1<<i) != 0 {
			parts = append(parts, words)
		}
	}

	return strings.Join(parts, " and ")
}

var (
	namesRules      = regexp.MustCompile(`(?i)(?:\b|_|prometheus|vm)(?:rules?|alerts?|alerting)(?:\b|_)`)
	namesDashboards = regexp.MustCompile(`(?i)dashboards|(?:grafana|monitoring).*dashboard|dashboard.*\.json`)
	namesBoth       = regexp.MustCompile(`(?i)mixin|kube-prometheus|\bmonitoring\b|\bobservability\b`)
	namesCRDs       = regexp.MustCompile(`(?i)(?:\b|_)crds?(?:\b|_)|prometheus-operator-crd|monitoring\.coreos\.com_|/setup\b`)
)

// cargoNamed returns what a URL or a file holds, going by its name.
func cargoNamed(name string) (c cargo) {
	if namesRules.MatchString(name) {
		c |= ofRules
	}
	if namesDashboards.MatchString(name) {
		c |= ofDashboards
	}

	switch {
	case namesCRDs.MatchString(name):
		return 0
	case c == 0 && namesBoth.MatchString(name):
		return ofRules | ofDashboards
	}

	return c
}

// A carrier is a chart, a URL, a plug-in or a file that brings queries which the inputs do not show.
type carrier struct {
	kind    gapKind
	subject string

	// what names it at the start of a sentence.
	what  string
	cargo cargo

	// cure says how to give its queries as files, if that can be done. It starts a sentence.
	cure string
}

var (
	// urlSecrets matches a URL. Its groups are all but the parts that may hold a token.
	urlSecrets = regexp.MustCompile(`^((?:git::)?(?:https?|oci)://)(?:[^/]*@)?([^?]*).*`)
	plainWord  = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
)

// shellWord returns a path or a URL as one word of a cure's command, without credentials.
func shellWord(text string) string {
	text = urlSecrets.ReplaceAllString(text, "$1$2")
	if plainWord.MatchString(text) {
		return text
	}

	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// noteObject notes what an object says of programs, and of queries that are elsewhere.
func (f *finder) noteObject(n *node, key string, in scope) {
	f.notePrograms(n, in)
	f.notePlugins(n, key, in)
	f.noteEncrypted(n, key, in)
	f.noteRelease(n, key, in)
	f.noteValueHolder(n, key)
	f.noteRemotes(n, in)
}

// noteFile notes what a file says as a whole, and where it lies.
func (f *finder) noteFile(text string, documents []*node) {
	for folder := range foldersAbove(f.path) {
		f.references.paths[folder] = true
	}
	f.references.paths[f.path] = true

	if path.Base(f.file) == "Chart.yaml" && len(documents) > 0 {
		f.references.chartNames[path.Dir(f.path)] = documents[0].str("name")
	}

	f.noteValuesFile(documents)
	f.noteRendered(text)
	f.noteJsonnet(text, documents)
	f.noteTerraform(text)
}

// noteCarriers opens a gap for each carrier, unless a server or its query log has shown all the queries of that kind.
func (s *Set) noteCarriers(haveQueryLog bool) {
	var seen cargo

	for kind, shown := range map[cargo]bool{ofRules: s.fromServer, ofDashboards: s.fromGrafana, ofOtherQueries: haveQueryLog} {
		if shown {
			seen |= kind
		}
	}

	all := slices.Concat(s.unrenderedCharts(), s.unrenderedTemplates(), s.missingRemotes(), s.unrenderedJsonnet(),
		s.unknownSlothPlugins(), s.references.carriers)

	for _, c := range all {
		unseen := c.cargo &^ seen
		if unseen == 0 {
			continue
		}

		live := unseen.tell("the server's rules with --prometheus", "the dashboards with --grafana", "the queries with --query-log")

		fix := "Read " + live + "."
		if c.cure != "" {
			fix = c.cure + ", or read " + live + "."
		}

		s.recognized = true
		s.addGap(c.kind, c.subject, fmt.Sprintf("%s brings %s that were not given.", c.what, unseen.tell("rules", "dashboards", "queries")), fix)
	}
}

// absolute returns the path by which files are compared.
func absolute(file string) string {
	whole, _ := filepath.Abs(file) // It fails only without a working directory, and then no relative path was opened.

	return filepath.ToSlash(whole)
}

// foldersAbove yields the folders that hold a file, from the nearest on.
func foldersAbove(file string) func(yield func(string) bool) {
	return func(yield func(string) bool) {
		for below := absolute(file); below != path.Dir(below) && yield(path.Dir(below)); {
			below = path.Dir(below)
		}
	}
}

// locate returns the input or folder of inputs that a file points to, or "". The
// path may start at the file, or at the root of its repository, which is some folder above.
func (r *references) locate(target, from string) string {
	for folder := range foldersAbove(from) {
		if whole := path.Join(folder, target); r.paths[whole] {
			return whole
		}
	}

	return ""
}
