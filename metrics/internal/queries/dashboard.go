package queries

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// A Panel is one query of a dashboard: of a panel, a variable or an annotation.
type Panel struct {
	// Name is the titles of the dashboard and the panel.
	Name string
	Uses []Use

	text      string
	variables map[string]string
}

// Expr returns the query as Grafana would send it with every filter set to
// "All", given the data's scrape interval and the time range on show. It returns
// false for a query that cannot be run without knowing more.
func (p Panel) Expr(scrapeInterval, timeRange time.Duration) (parser.Expr, bool) {
	expression, err := p.parse(scrapeInterval, timeRange)
	if err != nil || hasVariable(expression.String()) {
		return nil, false
	}

	return expression, true
}

// An element is any object in a dashboard that holds a query or other such
// objects, in the classic schema, its API envelope, or schema v2.
type element struct {
	Title      string
	Name       string
	Expr       string
	Datasource struct{ Type string }
	Group      string
	Query      json.RawMessage
	Current    struct{ Value json.RawMessage }

	Dashboard   *element
	Spec        *element
	Data        *element
	Target      *element
	Model       *element
	Rows        []element
	Panels      []element
	Targets     []element
	Queries     []element
	Variables   []element
	Elements    map[string]element
	Library     map[string]element `json:"__elements"`
	Templating  struct{ List []element }
	Annotations json.RawMessage
	List        []element

	LibraryPanel struct{ Name string }
}

// decode fills what fits. Grafana gives one key different types in different
// versions, such as a datasource by name, and those are left empty.
func decode[T any](text []byte, into *T) error {
	var mismatch *json.UnmarshalTypeError
	if err := json.Unmarshal(text, into); len(text) > 0 && !errors.As(err, &mismatch) {
		return err
	}

	return nil
}

func (s *Set) addDashboard(file File) error {
	text, err := io.ReadAll(file.text())
	if err != nil {
		return err
	}

	var root element
	if err := decode(text, &root); err != nil {
		var syntax *json.SyntaxError
		if errors.As(err, &syntax) {
			line := 1 + bytes.Count(text[:syntax.Offset], []byte("\n"))
			return fmt.Errorf("line %d: not a Grafana dashboard in JSON: %w", line, err)
		}
		return err
	}

	root = *cmp.Or(root.Dashboard, root.Spec, &root)
	if root.Panels == nil && root.Rows == nil && root.Elements == nil {
		return errors.New(`not a Grafana dashboard: it has no "panels"`)
	}

	reader := dashboardReader{set: s, title: cmp.Or(root.Title, file.Name), variables: map[string]string{}}
	reader.readVariables(slices.Concat(root.Templating.List, root.Variables))
	reader.read(root, "annotation")

	return nil
}

type dashboardReader struct {
	set       *Set
	title     string
	variables map[string]string
}

func (r dashboardReader) read(e element, title string) {
	if e.fromElsewhere() {
		return
	}

	if e.LibraryPanel.Name != "" && len(e.Targets) == 0 {
		r.warn(e.LibraryPanel.Name, "is a library panel, whose queries count only if the dashboard was exported with them")
	}
	if strings.TrimSpace(e.Expr) != "" {
		r.add(title, e.Expr)
	}

	for _, child := range e.children() {
		r.read(child, cmp.Or(child.Title, title))
	}
}

// fromElsewhere reports whether the element's query goes to another kind of datasource that has an "expr".
func (e element) fromElsewhere() bool {
	return e.Datasource.Type == "loki" || e.Group == "loki"
}

func (e element) children() []element {
	var query, annotations element
	var annotationList []element
	_ = decode(e.Query, &query) // Parts of a document that has parsed are valid JSON.
	_ = decode(e.Annotations, &annotations)
	_ = decode(e.Annotations, &annotationList)

	children := slices.Concat(e.Rows, e.Panels, e.Targets, e.Queries, annotations.List, annotationList)
	for _, child := range []*element{e.Spec, e.Data, e.Target, e.Model} {
		if child != nil {
			children = append(children, *child)
		}
	}
	if query.Spec != nil {
		children = append(children, query)
	}

	for _, named := range []map[string]element{e.Elements, e.Library} {
		for _, key := range slices.Sorted(maps.Keys(named)) {
			children = append(children, named[key])
		}
	}

	return children
}

func (r dashboardReader) readVariables(variables []element) {
	for i, variable := range variables {
		variable = *cmp.Or(variable.Spec, &variable)
		variables[i] = variable

		var current string
		_ = decode(variable.Current.Value, &current)
		r.variables[variable.Name] = cmp.Or(current, variable.queryText())
	}

	labelValues := regexp.MustCompile(`(?s)^\s*label_values\((?:(.*),)?\s*([^,()]+?)\s*\)\s*$`)
	queryResult := regexp.MustCompile(`(?s)^\s*query_result\((.*)\)\s*$`)

	for _, variable := range variables {
		title := "variable " + variable.Name

		if match := queryResult.FindStringSubmatch(variable.queryText()); match != nil {
			r.add(title, match[1])
		} else if match := labelValues.FindStringSubmatch(variable.queryText()); match != nil && match[1] != "" {
			r.add(title, fmt.Sprintf("group by (%s) (%s)", match[2], match[1]))
		}
	}
}

// queryText returns a variable's query, which is a string or is nested in objects.
func (e element) queryText() string {
	if e.Spec != nil {
		return e.Spec.queryText()
	}
	if len(e.Query) == 0 {
		return ""
	}

	var text string
	var nested element
	_ = decode(e.Query, &text)
	_ = decode(e.Query, &nested)

	return cmp.Or(text, nested.queryText())
}

func (r dashboardReader) add(title, text string) {
	panel := Panel{Name: r.title + " / " + title, text: text, variables: r.variables}

	if expression, err := panel.parse(time.Minute, time.Hour); err == nil {
		panel.Uses = UsesOf(expression)
	} else {
		r.warn(title, fmt.Sprintf("has a query that does not parse (%v), so every name in it counts as used", err))
		panel.Uses = everyName(text)
	}

	r.set.Panels = append(r.set.Panels, panel)
}

func (r dashboardReader) warn(title, problem string) {
	r.set.warnings = append(r.set.warnings, fmt.Sprintf("%s / %s %s", r.title, title, problem))
}

// everyName takes each word of a text for a metric whose labels all matter.
func everyName(text string) []Use {
	var uses []Use

	text = variablePattern().ReplaceAllString(text, anyValue)
	for _, word := range regexp.MustCompile(`[\pL_:][\pL\d_:.]*`).FindAllString(text, -1) {
		if word != anyValue {
			name := labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, word)
			uses = append(uses, Use{Matchers: widened([]*labels.Matcher{name}), guessed: true})
		}
	}

	return uses
}
