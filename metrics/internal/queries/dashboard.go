package queries

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
)

// A dashboard is what all the queries of one share.
type dashboard struct {
	title     string
	variables map[string]variable

	// filters are the saved ad hoc filters, which Grafana adds to every selector.
	filters []*labels.Matcher
}

// isDashboard recognizes Grafana's classic schema and its schema v2.
func isDashboard(n *node) bool {
	return n.get("panels") != nil || n.list("rows") != nil || n.get("templating") != nil ||
		n.object("elements") != nil || n.list("variables") != nil && n.get("layout") != nil
}

func (f *finder) readDashboard(n *node, in scope) *dashboard {
	f.found++

	d := &dashboard{title: cmp.Or(n.str("title"), f.file), variables: map[string]variable{}}
	in.dashboard = d

	for _, input := range n.list("__inputs") {
		d.variables[input.str("name")] = variable{plugin: input.str("pluginId")}
	}

	definitions := slices.Concat(n.list("templating", "list"), n.list("variables"))
	for _, definition := range definitions {
		d.define(definition)

		// Variables are named after labels, whether or not a query needs those.
		_, settings := variableParts(definition)
		if name := settings.get("name"); name != nil && isWord(name.text) {
			name.explain()
			f.mentions.addMetricName(name.text, f.at(name, in))
		}
	}
	for _, definition := range definitions {
		f.readVariableQuery(definition, in)
	}

	return d
}

// variableParts returns a variable's type, in the classic schema's words, and the object that holds its settings.
func variableParts(definition *node) (kind string, settings *node) {
	if settings := definition.get("spec"); settings != nil {
		return strings.ToLower(strings.TrimSuffix(definition.str("kind"), "Variable")), settings
	}

	return definition.str("type"), definition
}

// queryOf returns the string that holds a variable's query, or nil.
func queryOf(settings *node) *node {
	for _, path := range [][]string{
		{"query"}, {"query", "query"}, {"query", "spec", "query"}, {"query", "spec", "__legacyStringValue"}, {"query", "spec", "expr"},
	} {
		if settings.str(path...) != "" {
			return settings.get(path...)
		}
	}

	return nil
}

func (d *dashboard) define(definition *node) {
	kind, settings := variableParts(definition)
	query := queryOf(settings).str()

	v := variable{current: cmp.Or(settings.str("current", "value"), query)}

	switch kind {
	case "custom", "constant", "interval":
		v.values = valuesOf(kind, query, settings)
	case "datasource":
		v.plugin = cmp.Or(settings.str("pluginId"), query)
	case "adhoc":
		for _, filter := range slices.Concat(settings.list("filters"), settings.list("baseFilters")) {
			if key := filter.str("key"); key != "" {
				d.filters = append(d.filters, filterMatcher(key, filter.str("operator"), filter.str("value")))
			}
		}
	default:
		listed := labelValuesCall.FindStringSubmatch(query)
		v.listsNames = (strings.HasPrefix(query, "metrics(") || listed != nil && listed[2] == model.MetricNameLabel) &&
			!strings.Contains(settings.str("regex"), "(")
	}

	d.variables[settings.str("name")] = v
}

func filterMatcher(key, operator, value string) *labels.Matcher {
	if !slices.Contains([]string{"=", "!=", "=~", "!~"}, operator) {
		operator, value = "=~", ".+"
	}

	return guessMatcher(key, operator, fmt.Sprintf("%q", value))
}

var customOption = regexp.MustCompile(`(?:\\,|[^,])*,`)

// valuesOf returns every value that a variable with a fixed list can take.
func valuesOf(kind, query string, settings *node) []string {
	// A list in JSON can give each option further properties, which a query reads as ${name.property}.
	if settings.str("valuesFormat") == "json" {
		return nil
	}

	values := []string{settings.str("current", "value"), settings.str("allValue")}
	values = slices.DeleteFunc(values, func(value string) bool { return value == "" })

	if kind == "constant" {
		values = append(values, query)
	} else {
		for _, option := range customOption.FindAllString(query+",", -1) {
			if _, value, named := strings.Cut(option, " : "); named {
				option = value
			}
			values = append(values, strings.TrimSpace(strings.ReplaceAll(strings.TrimSuffix(option, ","), `\,`, ",")))
		}
	}

	for _, selected := range settings.list("current", "value") {
		values = append(values, selected.text)
	}
	for _, option := range settings.list("options") {
		values = append(values, option.str("value"))
	}

	values = slices.DeleteFunc(values, func(value string) bool { return strings.HasPrefix(value, "$__") })
	slices.Sort(values)

	// An empty option counts, as in an optional prefix. If it is the only one, the values are filled in elsewhere.
	values = slices.Compact(values)
	if len(values) == 1 && values[0] == "" {
		return nil
	}

	return values
}

// The functions that Grafana's Prometheus datasource offers to variables.
var (
	labelValuesCall = regexp.MustCompile(`(?s)^\s*label_values\((?:(.*),)?\s*([^,()]+?)\s*\)\s*$`)
	namesCall       = regexp.MustCompile(`(?s)^\s*(metrics|label_names)\(\s*(.*?)\s*\)\s*$`)
	queryResultCall = regexp.MustCompile(`(?s)^\s*query_result\((.*)\)\s*$`)
)

// readVariableQuery turns a variable's query into the PromQL that reads the same series.
func (f *finder) readVariableQuery(definition *node, in scope) {
	kind, settings := variableParts(definition)
	query := queryOf(settings)

	if query == nil {
		return
	}

	query.explain()
	if settings.str("definition") == query.text {
		settings.get("definition").explain()
	}

	at, text := f.at(query, in), query.text
	in.title = "variable " + settings.str("name")
	in.datasource = cmp.Or(in.datasourceOf(settings.get("query"), "query"), in.datasourceOf(settings, ""))

	if kind != "query" && kind != "" {
		f.search(text, at, withSelectors)
		return
	}
	if otherLanguage(in.datasource) {
		f.skip(at, notPromQL, "%s is a %s query", in.name(), in.datasource)
		f.search(text, at, wordsOnly)

		return
	}

	if query := variablePromQL(text); query != "" {
		f.addQuery(query, at, in)

		return
	}

	f.search(text, at, wordsOnly)

	if match := labelValuesCall.FindStringSubmatch(text); match != nil {
		if !slices.ContainsFunc(f.listings, func(l listing) bool { return l.label == match[2] }) {
			f.listings = append(f.listings, listing{match[2], Reason{Kind: KindPanel, Name: in.name(), Place: at.String(), Through: text}})
		}
	}
}

// variablePromQL returns "" for a query that lists labels, or a label's values, across all metrics. It needs no one metric.
func variablePromQL(text string) string {
	if match := labelValuesCall.FindStringSubmatch(text); match != nil {
		switch selector, label := strings.TrimSpace(match[1]), match[2]; {
		case label == model.MetricNameLabel:
			return cmp.Or(selector, `{__name__=~".+"}`)
		case selector == "":
			return ""
		default:
			return fmt.Sprintf("group by (%s) (%s)", label, selector)
		}
	}

	if match := queryResultCall.FindStringSubmatch(text); match != nil {
		return match[1]
	}

	match := namesCall.FindStringSubmatch(text)

	switch {
	case match == nil:
		return text
	case match[1] == "label_names" && (match[2] == "" || strings.Contains(match[2], `"`)):
		return match[2]
	}

	// The argument is a pattern that may match any part of a name.
	return fmt.Sprintf(`{__name__=~%q,__name__!=""}`, ".*(?:"+match[2]+").*")
}

// expressionDatasource is Grafana's own, which computes with the results of other queries.
const expressionDatasource = "__expr__"

// datasourceOf returns the type of the datasource that an object's queries go to, or "" if that is not certain.
func (in scope) datasourceOf(n *node, key string) string {
	inherited := in.datasource
	if key == "panels" || key == "rows" {
		inherited = "" // A row's datasource says nothing of its panels.
	}

	own := n.str("datasource", "type")
	if n.str("kind") == "DataQuery" {
		own = n.str("group")
	}
	if n.str("datasourceUid") == expressionDatasource {
		own = expressionDatasource
	}

	// The type that is saved beside a variable can be out of date.
	reference := variablePattern.FindStringSubmatch(cmp.Or(n.str("datasource"), n.str("datasource", "uid")))
	if reference != nil && in.dashboard != nil {
		own = cmp.Or(in.dashboard.variables[reference[1]+reference[2]+reference[4]].plugin, own)
	}

	// Grafana sends a panel's queries to the panel's datasource, whatever they say themselves, unless that is "mixed".
	if inherited == "prometheus" && own != expressionDatasource || own == "" && n.str("datasource") == "" && n.object("datasource") == nil {
		return inherited
	}

	return own
}

// otherLanguage reports whether a type of datasource certainly does not take PromQL.
func otherLanguage(datasource string) bool {
	return slices.Contains([]string{
		"loki", "tempo", "jaeger", "zipkin", "graphite", "influxdb", "elasticsearch", "opentsdb", "mysql", "mssql", "postgres",
		"grafana-postgresql-datasource", "grafana-opensearch-datasource", "grafana-pyroscope-datasource", "victoriametrics-logs-datasource",
	}, datasource)
}

// libraries has the library panels that dashboards refer to, and the UIDs of those whose queries were found.
type libraries struct {
	wanted []wantedLibrary
	found  []string
}

type wantedLibrary struct {
	uid, name string
	place     place
}

func (f *finder) noteLibrary(n *node, in scope) {
	if n.get("model") != nil && n.str("uid") != "" {
		f.libraries.found = append(f.libraries.found, n.str("uid"))
	}

	if reference := n.get("libraryPanel"); reference != nil && n.list("targets") == nil {
		name := cmp.Or(reference.str("name"), reference.str("uid"))
		f.libraries.wanted = append(f.libraries.wanted, wantedLibrary{reference.str("uid"), name, f.at(reference, in)})
	}
}

func (s *Set) noteMissingLibraries() {
	for _, wanted := range s.libraries.wanted {
		if !slices.Contains(s.libraries.found, wanted.uid) {
			s.skipForGap(wanted.place, "%s is a library panel whose queries were not given", wanted.name)
			s.addGap(gapLibraryPanel, wanted.name, fmt.Sprintf("The queries of the library panel at %s were not given.", wanted.place),
				"Export the dashboards for sharing, or read them with --grafana.")
		}
	}
}
