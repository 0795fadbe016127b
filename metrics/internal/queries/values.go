package queries

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// switches are the Helm values that are true or false, by their keys with dots between them.
type switches map[string]bool

// set lets true win over false, since which of several sources counts depends on the cluster.
func (s switches) set(keys string, on bool) {
	s[keys] = s[keys] || on
}

// add adds the switches beneath a prefix, which it takes off. Those that only may apply can turn nothing off.
func (s switches) add(other switches, prefix string, certain bool) {
	for keys, on := range other {
		if rest, found := strings.CutPrefix(keys, prefix); found && (on || certain) {
			s.set(rest, on)
		}
	}
}

// read adds the switches of values, which are an object or its text.
func (s switches) read(values *node) {
	if values.object() != nil {
		s.flatten(values, "", map[*node]int{})

		return
	}

	documents, _ := decode(templateActions.ReplaceAllString(values.str(), "")) // What does not parse sets nothing.
	for _, document := range documents {
		s.flatten(document, "", map[*node]int{})
	}
}

// flatten counts its visits, so that YAML aliases cannot keep it going.
func (s switches) flatten(n *node, prefix string, visits map[*node]int) {
	const mostVisits = 16

	visits[n]++
	if visits[n] > mostVisits {
		return
	}

	for _, field := range n.fields {
		switch {
		case field.key == "<<":
		case field.value.fields != nil:
			s.flatten(field.value, prefix+field.key+".", visits)
		default:
			s.readScalar(prefix+field.key, field.value.text)
		}
	}

	// By convention a list of rules beside the switch is all that the chart installs, and that list has been read.
	if len(n.all("rules.expr"))+len(n.all("spec.expr"))+len(n.all("groups.rules.expr"))+len(n.all("spec.groups.rules.expr")) > 0 {
		delete(s, prefix+"enabled")
	}
}

// readScalar takes a value that is encrypted, or filled in later, for true.
func (s switches) readScalar(keys, text string) {
	unknown := strings.HasPrefix(text, "${") || strings.HasPrefix(text, "ENC[") && strings.HasSuffix(text, "type:bool]")

	if on := unknown || strings.EqualFold(text, "true"); on || strings.EqualFold(text, "false") {
		s.set(keys, on)
	}
}

// switchFor matches the keys that turn on what one of the nouns names. Some nouns, such as
// "dashboard", are also used for other things, and count only among the values for monitoring.
func switchFor(nouns, vagueNouns string) *regexp.Regexp {
	const (
		verb       = `(?:enabled?|create|install|deploy|forcedeploy)`
		monitoring = `(?:^|\.)(?:monitoring|metamonitoring|metrics|prometheus|grafana|servicemonitor|podmonitor)\.(?:.*\.)?`
		both       = `mixins?|(?:kube-?)?prometheus-?stack`
	)

	return regexp.MustCompile(`(?i)(?:(?:^|\.)` + verb + `?(?:` + nouns + `|` + both + `)|` + monitoring + verb + `?(?:` + vagueNouns + `))` +
		`(?:\.?` + verb + `)?$`)
}

var (
	rulesSwitch      = switchFor(`(?:prometheus|alert|alerting|recording|vm|default)_?rules?|(?:prometheus|default)?alerts`, `rules?|alerting`)
	dashboardsSwitch = switchFor(`grafana_?dashboards?|(?:default)?dashboards`, `dashboard`)

	// loaderSwitch matches the values of Grafana's sidecar, its settings and CRDs, which make room for what others bring.
	loaderSwitch = regexp.MustCompile(`(?:^|\.)(?:sidecar|grafana\.ini|crds)\.`)
)

// turnedOn returns the first key that matches and is true, or "".
func (s switches) turnedOn(wanted *regexp.Regexp) string {
	for _, keys := range slices.Sorted(maps.Keys(s)) {
		if s[keys] && wanted.MatchString(keys) && !loaderSwitch.MatchString(keys) {
			return keys
		}
	}

	return ""
}

// allow reports whether every one of the switches is true, with its default where s lacks it.
func (s switches) allow(defaults switches) bool {
	for keys, byDefault := range defaults {
		if on, given := s[keys]; given && !on || !given && !byDefault {
			return false
		}
	}

	return true
}

// values are a release's, as far as one object gives them.
type values struct {
	switches switches

	// files hold more. Their paths are as the file named by from has them.
	files []string
	from  string
}

// noteValuesFile keeps the switches of a file that is no manifest, since a release may name it.
func (f *finder) noteValuesFile(documents []*node) {
	if len(documents) == 0 || documents[0].fields == nil || documents[0].get("apiVersion") != nil || isDashboard(documents[0]) {
		return
	}
	if len(documents[0].fields) == 1 && documents[0].get("groups") != nil && f.found > 0 { // It is a rule file.
		return
	}

	found := switches{}
	found.read(documents[0])
	f.references.valueFiles[f.path] = found

	if chart := chartOfValues(f.path, documents[0]); chart != "" {
		r := release{chart: chart, place: place{file: f.file}, values: values{switches: found, from: f.file}}
		f.references.byHand = append(f.references.byHand, r)
	}
}

// valuesPath matches the paths of files of values. Its parts are the names that the chart may have.
var valuesPath = regexp.MustCompile(`(?:([^/]+)[._-]values|([^/]+)/values(?:[._-][^/]+)?|/(?:charts|helm|values)/([^/]+))\.ya?ml$`)

// chartOfValues guesses the chart that a file is for, by its keys or by its path. It returns "" if the file does not look like values.
func chartOfValues(file string, document *node) string {
	for _, chart := range known().Charts {
		if slices.ContainsFunc(chart.Keys, func(keys string) bool { return document.all(keys) != nil }) {
			return chart.Name
		}
	}

	if match := valuesPath.FindStringSubmatch(file); match != nil {
		return cmp.Or(match[1:]...)
	}

	return ""
}

// noteValueHolder keeps the values of a ConfigMap or a Secret, since a HelmRelease may name it.
func (f *finder) noteValueHolder(n *node, key string) {
	held, name := values{switches: switches{}, from: f.file}, ""

	switch kind := n.str("kind"); {
	case kind == "ConfigMap" || kind == "Secret":
		name = n.str("metadata", "name")

		for _, field := range slices.Concat(n.object("data"), n.object("stringData")) {
			if extension := path.Ext(field.key); extension != ".yaml" && extension != ".yml" {
				continue
			}

			if plain, encoded := fromBase64(field.value.text); encoded {
				held.switches.read(&node{text: plain})
			} else {
				held.switches.read(field.value)
			}
		}

	case key == "configMapGenerator" || key == "secretGenerator":
		name = n.str("name")

		for _, file := range n.list("files") {
			held.files = append(held.files, file.text[strings.Index(file.text, "=")+1:])
		}

	default:
		return
	}

	f.references.valueHolders[name] = append(f.references.valueHolders[name], held)
}

// resolve returns the switches of values, with those of its files. Those files are then not installed by hand.
func (r *references) resolve(v values) switches {
	all := maps.Clone(v.switches)
	for _, file := range v.files {
		found := r.locate(file, v.from)
		all.add(r.valueFiles[found], "", true)

		r.byHand = slices.DeleteFunc(r.byHand, func(other release) bool { return absolute(other.from) == found })
	}

	return all
}

// nearest returns those of several objects with one name that lie closest to a file. Names repeat between namespaces and clusters.
func nearest[T any](all []T, file string, fileOf func(T) string) []T {
	for folder := range foldersAbove(file) {
		beneath := strings.TrimSuffix(folder, "/") + "/"

		found := slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !strings.HasPrefix(absolute(fileOf(one)), beneath) })
		if len(found) > 0 {
			return found
		}
	}

	return nil
}
