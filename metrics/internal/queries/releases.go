package queries

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

// A release is a chart that some tool installs.
type release struct {
	// chart is a name, a path or a URL. A patch has none, and adds values to the releases of the same name.
	chart, name string
	place       place

	// repository is a URL. A HelmRelease has the kind and name of a Flux source in its place.
	repository, source string

	// inGit is set if chart is a folder of a Git repository, which Helm cannot fetch.
	inGit bool

	values
	holders []string

	// dependency is set for a chart that another depends on. Its name is the key of its values, and condition a switch beside those.
	dependency bool
	condition  string
}

// noteRelease notes the charts that an object installs.
func (f *finder) noteRelease(n *node, key string, in scope) {
	r := release{place: f.at(n, in), values: values{switches: switches{}, from: f.file}}

	switch kind, spec := n.str("kind"), n.get("spec"); {
	case kind == "HelmRelease":
		source := cmp.Or(spec.get("chartRef"), spec.get("chart", "spec", "sourceRef"))

		r.name, r.source = n.str("metadata", "name"), source.str("kind")+" "+source.str("name")
		r.chart = cmp.Or(spec.str("chart", "spec", "chart"), spec.str("chartRef", "name"))
		r.readValues(spec, "")

		for _, holder := range spec.list("valuesFrom") {
			r.holders = append(r.holders, holder.str("name"))
		}

	case (kind == "HelmChart" || kind == "HelmChartConfig") && spec.get("sourceRef") == nil: // Those of k3s.
		r.name, r.chart, r.repository = n.str("metadata", "name"), spec.str("chart"), spec.str("repo")
		r.readValues(spec, "")

	case key == "helmCharts": // Kustomize's.
		r.chart, r.repository = n.str("name"), n.str("repo")
		r.readValues(n, "")

	case key == "dependencies" && (path.Base(f.file) == "Chart.yaml" || path.Base(f.file) == "requirements.yaml"):
		r.chart, r.name, r.repository = n.str("name"), cmp.Or(n.str("alias"), n.str("name")), n.str("repository")
		r.dependency, r.condition = true, n.str("condition")

	case n.str("repoURL") != "" && n.str("chart") == "" && n.get("path") != nil: // Argo CD's, from Git or an OCI registry.
		r.chart = path.Join(".", n.str("path"))
		r.inGit = r.chart != "."

		if !r.inGit {
			r.chart = n.str("repoURL")
		}

		r.readValues(n.get("helm"), n.str("path"))

	// Argo CD, its generators, helmfile and Terraform all have this key. So have labels, and the specs that were read above.
	case n.str("chart") != "" && key != "spec" && !strings.HasSuffix(strings.ToLower(key), "labels") && n.str("installed") != "false":
		r.chart, r.repository = n.str("chart"), cmp.Or(n.str("repoURL"), n.str("repository"))
		r.readValues(n, "")
		r.readValues(n.get("helm"), r.chart)

	default:
		return
	}

	f.references.releases = append(f.references.releases, r)
}

// fileVariable matches what Argo CD and Terraform put before a path to say where it starts.
var fileVariable = regexp.MustCompile(`^\$(?:\{[^}]*\}|[\w-]+)/`)

// readValues reads values in all the forms that tools take. The paths of files start at a folder.
func (r *release) readValues(n *node, folder string) {
	for _, key := range []string{
		"values", "valuesObject", "valuesInline", "valuesContent", "valuesFile", "valueFiles", "additionalValuesFiles",
	} {
		for _, value := range n.all(key) {
			switch {
			case value.fields != nil || strings.Contains(value.text, ":"):
				r.switches.read(value)
			case fileVariable.MatchString(value.text):
				r.files = append(r.files, fileVariable.ReplaceAllString(value.text, ""))
			default:
				r.files = append(r.files, path.Join(folder, value.text))
			}
		}
	}

	for _, key := range []string{"set", "parameters"} {
		for _, setting := range n.all(key) {
			r.switches.readScalar(setting.str("name"), setting.str("value"))
			r.switches.read(setting) // k3s has the keys and values in one object.
		}
	}
}

// terraformToken matches a comment, the start of a here-document, a string, a word or a sign of Terraform's language.
var terraformToken = regexp.MustCompile(`#.*|//.*|/\*(?s:.*?)\*/|<<-?\w+\n|"(?:\\.|\$\{[^}]*\}|[^"\\\n])*"|[\w.-]+\(?|[{}=:]`)

// noteTerraform notes Terraform's helm_release resources. It reads only their literal values.
func (f *finder) noteTerraform(text string) {
	if path.Ext(f.file) != ".tf" {
		return
	}

	for reader := (terraformReader{rest: text, line: 1}); reader.rest != ""; {
		if reader.next() != `"helm_release"` {
			continue
		}

		reader.next() // The resource's name.

		if opening := reader.next(); opening == "{" {
			f.noteRelease(reader.block(0), "", scope{})
		}
	}
}

type terraformReader struct {
	rest string
	line int
}

// next returns the next token, or "" at the end. A here-document comes as a string.
func (r *terraformReader) next() string {
	for {
		at := terraformToken.FindStringIndex(r.rest)
		if at == nil {
			r.rest = ""

			return ""
		}

		token, end := r.rest[at[0]:at[1]], at[1]

		if strings.HasPrefix(token, "<<") {
			body, _, _ := strings.Cut(r.rest[end:], strings.Trim(token, "<-\n")+"\n")
			token, end = `"`+body+`"`, end+len(body)
		}

		r.line += strings.Count(r.rest[:end], "\n")
		r.rest = r.rest[end:]

		if token[0] != '#' && token[0] != '/' {
			return token
		}
	}
}

// block reads up to a closing brace. Each literal and object in an expression becomes a field under the expression's key,
// so that file("a.yaml") is a path, and yamlencode({...}) an object.
func (r *terraformReader) block(depth int) *node {
	const maxDepth = 100

	n, key := &node{line: r.line}, ""

	for token := r.next(); token != "" && token != "}" && depth < maxDepth; token = r.next() {
		following := strings.TrimLeft(r.rest, " \t")
		word := strings.TrimSuffix(strings.TrimPrefix(token, `"`), `"`)

		switch {
		case token == "{":
			n.fields = append(n.fields, field{key, r.block(depth + 1)})
		case token == "=" || token == ":" || strings.HasSuffix(token, "("):
		case following != "" && strings.Contains("=:{", following[:1]):
			key = word
		case token != word || token == "true" || token == "false":
			n.fields = append(n.fields, field{key, &node{line: r.line, text: word}})
		}
	}

	return n
}
