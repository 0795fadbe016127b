package queries

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A knownChart installs its rules, or its dashboards, if all the switches in one of the sets are true. The sets hold the defaults.
type knownChart struct {
	Name              string
	Rules, Dashboards []switches

	// Keys are values that only this chart has.
	Keys []string

	// Downloads is set if it fetches them in the cluster, so that rendering it shows nothing.
	Downloads bool

	Checked citation
}

// chart returns a chart's row, which is empty if there is none.
func (c *catalog) chart(name string) knownChart {
	if at := slices.IndexFunc(c.Charts, func(row knownChart) bool { return row.Name == name }); at >= 0 {
		return c.Charts[at]
	}

	return knownChart{}
}

// A rendering is what the output of `helm template` has shown of a chart.
type rendering struct {
	objects int
	cargo   cargo
}

// operatorAPI is the flag without which many charts leave out their PrometheusRules.
const operatorAPI = "--api-versions monitoring.coreos.com/v1"

var (
	renderedRules      = regexp.MustCompile(`(?m)^kind: "?(?:PrometheusRule|VMRule)|- "?(?:alert|record)"?: \S`)
	renderedDashboards = regexp.MustCompile(`(?m)^kind: "?GrafanaDashboard|\bpanels\\?":`)

	// chartSuffix matches what follows a chart's name in the name of its archive or repository.
	chartSuffix = regexp.MustCompile(`(?:-v?\d[^/]*\.tgz|\.git|:[^/]*)$`)
)

// noteRendered reads the comments with which Helm says where each object comes from, as in a/charts/b/templates/c.yaml.
func (f *finder) noteRendered(text string) {
	for _, object := range strings.Split(text, "# Source: ")[1:] {
		source, _, _ := strings.Cut(object, "\n")
		charts, _, _ := strings.Cut(source, "/templates/")

		for name := range strings.SplitSeq(charts, "/charts/") {
			shown := f.references.rendered[name]
			shown.objects++

			if renderedRules.MatchString(object) {
				shown.cargo |= ofRules
			}
			if renderedDashboards.MatchString(object) {
				shown.cargo |= ofDashboards
			}

			f.references.rendered[name] = shown
		}
	}
}

// unrenderedCharts returns the releases that install rules or dashboards, and adds the programs that releases install.
func (s *Set) unrenderedCharts() (carriers []carrier) {
	refs := &s.references

	var all []wholeRelease
	for _, r := range refs.releases {
		all = append(all, refs.complete(r)...)
	}

	// Values in a chart's folder are its own. Others for a chart that is released may be only a part of that release's.
	for _, r := range refs.byHand {
		if refs.locate("Chart.yaml", r.from) == "" {
			released := slices.ContainsFunc(all, func(other wholeRelease) bool { return other.chartName() == r.chart })
			all = append(all, wholeRelease{r, released})
		}
	}

	for _, r := range all {
		if c, installed := s.chartCarrier(r); installed {
			s.addNamedPrograms(c.subject, r.place)
			carriers = append(carriers, c)
		}
	}

	return carriers
}

// A wholeRelease has its chart and its values looked up.
type wholeRelease struct {
	release

	// patch is set if the values are only some of the release's.
	patch bool
}

// complete returns a release once for each chart that it may install.
func (refs *references) complete(r release) (all []wholeRelease) {
	r.switches = refs.resolve(r.values)

	for _, name := range r.holders {
		holders := nearest(refs.valueHolders[name], r.from, func(v values) string { return v.from })
		for _, holder := range holders {
			r.switches.add(refs.resolve(holder), "", len(holders) == 1)
		}
	}

	bases := []release{r}
	if r.chart == "" {
		bases = slices.DeleteFunc(slices.Clone(refs.releases), func(other release) bool {
			return other.chart == "" || other.dependency || other.name != r.name || r.name == ""
		})
	}

	for _, base := range bases {
		whole := wholeRelease{r, r.chart == ""}
		whole.chart, whole.repository = base.chart, base.repository

		for _, source := range nearest(refs.sources[base.source], base.from, func(s fluxSource) string { return s.file }) {
			if strings.HasPrefix(base.source, "OCIRepository ") {
				whole.chart = source.url
			} else if strings.HasPrefix(base.source, "HelmRepository ") {
				whole.repository = source.url
			}
		}

		all = append(all, whole)
	}

	return all
}

// dependencyValues returns what a chart sets for one that it depends on. A file such as values-prod.yaml may apply or not.
func (refs *references) dependencyValues(r release) (found switches, installed bool) {
	parent, folder := switches{}, path.Dir(absolute(r.from))

	for file, held := range refs.valueFiles {
		if path.Dir(file) == folder {
			parent.add(held, "", path.Base(file) == "values.yaml")
		}
	}

	found = switches{}
	found.add(parent, r.name+".", true)
	condition, _, _ := strings.Cut(r.condition, ",")

	return found, parent.allow(switches{condition: true})
}

func (s *Set) chartCarrier(r wholeRelease) (c carrier, installed bool) {
	refs := &s.references
	name := r.chartName()
	renderedAs, command := name, r.renderCommand()
	row := known().chart(name)

	if r.dependency {
		r.switches, installed = refs.dependencyValues(r.release)
		if !installed {
			return carrier{}, false
		}

		renderedAs, command = r.name, "helm template --dependency-update "+shellWord(path.Dir(r.from))
	} else if folder := refs.locate(r.chart, r.from); folder != "" && strings.Contains(r.chart, "/") {
		// A folder among the inputs speaks for itself, but these values may be for the charts that it depends on.
		depends := func(other release) bool { return other.dependency && path.Dir(absolute(other.from)) == folder }
		if !slices.ContainsFunc(refs.releases, depends) {
			return carrier{subject: name}, true
		}

		row, renderedAs = knownChart{}, refs.chartNames[folder]
	}

	rules, rulesWhy := r.installs(row.Rules, rulesSwitch)
	dashboards, dashboardsWhy := r.installs(row.Dashboards, dashboardsSwitch)

	c = carrier{kind: gapChart, subject: name, what: fmt.Sprintf("The chart %s, at %s,", name, r.place)}
	if why := cmp.Or(rulesWhy, dashboardsWhy); why != "" {
		c.what = fmt.Sprintf("With %s, the chart %s, at %s,", why, name, r.place)
	}

	if rules {
		c.cargo |= ofRules
	}
	if dashboards {
		c.cargo |= ofDashboards
	}

	// One object is more likely to be a copy than all of a chart.
	if shown := refs.rendered[renderedAs]; shown.objects > 1 {
		c.cargo &^= shown.cargo
	}
	if !row.Downloads {
		c.cure = fmt.Sprintf("Add --rules <(%s %s)", command, operatorAPI)
	}

	return c, true
}

// installs goes by the sets of a known chart. For any other chart it goes by the names of the values, and returns the one that counts.
func (r wholeRelease) installs(sets []switches, usual *regexp.Regexp) (on bool, keys string) {
	if sets == nil {
		keys = r.switches.turnedOn(usual)

		return keys != "", keys
	}

	return slices.ContainsFunc(sets, func(set switches) bool {
		touched := false
		for keys := range set {
			touched = touched || r.switches[keys]
		}

		return r.switches.allow(set) && (touched || !r.patch)
	}), ""
}

func (r release) chartName() string {
	return chartSuffix.ReplaceAllString(path.Base(r.chart), "")
}

func (r release) renderCommand() string {
	chart := shellWord(r.chart)

	switch {
	case r.inGit:
		chart = "--dependency-update " + shellWord(path.Join("CHECKOUT", r.chart))
	case strings.HasPrefix(r.repository, "http"):
		chart += " --repo " + shellWord(r.repository)
	case r.repository != "":
		chart = shellWord("oci://" + path.Join(strings.TrimPrefix(r.repository, "oci://"), r.chart))
	}

	return "helm template " + chart + " --values VALUES"
}
