package queries

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A jsonnetFile is jsonnet, or its list of dependencies.
type jsonnetFile struct {
	name  string
	cargo cargo
}

var (
	buildsRules      = regexp.MustCompile(`\b(?:alert|record):\s*['"]|\bprometheus(?:Alerts|Rules)\b|['"]PrometheusRule['"]`)
	buildsDashboards = regexp.MustCompile(`grafonnet|grafana-builder|\bgrafanaDashboards\b`)
	jsonnetImport    = regexp.MustCompile(`\bimport\s+['"][^'"]+`)

	// outputFolder matches the path of a file that lies in a folder for generated ones.
	outputFolder = regexp.MustCompile(`(?:^|/)(?:manifests|rendered|generated|gen|compiled|dist|(?:\w+_)?out(?:put)?)/`)
)

// noteJsonnet notes what jsonnet builds or depends on.
func (f *finder) noteJsonnet(text string, documents []*node) {
	file := jsonnetFile{name: f.file}

	switch extension := path.Ext(f.file); {
	case path.Base(f.file) == "jsonnetfile.json" && len(documents) > 0:
		for _, git := range documents[0].all("dependencies.source.git") {
			file.cargo |= cargoNamed(git.str("remote") + "/" + git.str("subdir"))
		}

	case extension == ".jsonnet" || extension == ".libsonnet":
		for _, imported := range jsonnetImport.FindAllString(text, -1) {
			if namesBoth.MatchString(imported) {
				file.cargo |= cargoNamed(imported)
			}
		}

		if buildsRules.MatchString(text) {
			file.cargo |= ofRules
		}
		if buildsDashboards.MatchString(text) {
			file.cargo |= ofDashboards
		}

	default:
		if f.found > 0 {
			f.references.withQueries = append(f.references.withQueries, f.path)
		}

		return
	}

	f.references.jsonnet = append(f.references.jsonnet, file)
}

// unrenderedJsonnet returns one carrier for each project whose output is not among the inputs. A project is the folder of a
// jsonnetfile.json, or the one above if that is named jsonnet. One that has only libraries is rendered as a part of any other.
func (s *Set) unrenderedJsonnet() (carriers []carrier) {
	refs := &s.references
	projects, entries := map[string]jsonnetFile{}, map[string]string{}

	for _, file := range refs.jsonnet {
		outside, _, vendored := strings.Cut(absolute(file.name), "/vendor/")
		if vendored {
			outside += "/vendor"
		}

		root := strings.TrimSuffix(path.Dir(cmp.Or(refs.locate("jsonnetfile.json", outside), outside)), "/jsonnet")

		if path.Ext(outside) == ".jsonnet" && (entries[root] == "" || file.cargo != 0) {
			entries[root] = file.name
		}
		if file.cargo != 0 {
			projects[root] = jsonnetFile{cmp.Or(projects[root].name, file.name), projects[root].cargo | file.cargo}
		}
	}

	for _, root := range slices.Sorted(maps.Keys(projects)) {
		isOutput := func(file string) bool {
			inside, found := strings.CutPrefix(file, root+"/")

			return (found || entries[root] == "") && outputFolder.MatchString(inside)
		}
		if slices.ContainsFunc(refs.withQueries, isOutput) {
			continue
		}

		// Messages have paths as the user gave them.
		first := projects[root].name
		folder := path.Join(first, strings.Repeat("../", strings.Count(strings.TrimPrefix(absolute(first), root), "/")))

		carriers = append(carriers, carrier{
			gapJsonnet, folder, "The jsonnet at " + first, projects[root].cargo,
			fmt.Sprintf("Render it into %s, as with `jsonnet --jpath vendor --multi %[1]s %s`",
				path.Join(folder, "manifests"), cmp.Or(entries[root], "FILE")),
		})
	}

	return carriers
}
