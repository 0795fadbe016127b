package dashboards_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/internal/promtest"
)

// A viewer does with a dashboard what Grafana would: it resolves the variables
// in order, and sends each panel's queries to Prometheus.
type viewer struct {
	t         *testing.T
	server    *promtest.Server
	board     dashboard.Dashboard
	from      time.Time
	variables map[string]string
}

// view opens a dashboard with some variables chosen, and the rest at their
// defaults. It fails the test if a variable's query offers nothing.
func view(t *testing.T, server *promtest.Server, board dashboard.Dashboard, from time.Time, chosen map[string]string) *viewer {
	t.Helper()

	v := &viewer{t: t, server: server, board: board, from: from, variables: map[string]string{
		"__rate_interval": "10s", "__rate_interval_ms": "10000", "__range": "1h",
	}}

	for _, variable := range board.Templating.List {
		var value string

		switch variable.Type {
		case dashboard.VariableTypeTextbox:
			value = *variable.Query.String
		case dashboard.VariableTypeQuery:
			var offered []string

			poll.UntilNil(t, "the variable to offer values", func() error {
				offered = v.options(variable)

				return lacking(len(offered) == 0, "variable "+variable.Name+" offers nothing")
			})

			if value = offered[0]; variable.AllValue != nil {
				value = *variable.AllValue
			}
		}

		v.variables[variable.Name] = cmp.Or(chosen[variable.Name], value)
	}

	return v
}

func lacking(is bool, what string) error {
	if is {
		return errors.New(what)
	}

	return nil
}

func (v *viewer) expand(text string) string {
	return os.Expand(text, func(name string) string {
		if v.variables[name] == "" {
			v.t.Fatalf("%s: no variable %s for %s", *v.board.Uid, name, text)
		}

		return v.variables[name]
	})
}

func (v *viewer) options(variable dashboard.VariableModel) (offered []string) {
	query := v.expand(*variable.Query.String)

	if parts := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(query); parts != nil {
		values, _, _, err := v.server.API.LabelValues(v.t.Context(), parts[2], parts[1:2], v.from, time.Now())
		must(v.t, err)

		for _, value := range values {
			offered = append(offered, string(value))
		}

		return offered
	}

	pattern := regexp.MustCompile(strings.Trim(*variable.Regex, "/"))

	for _, sample := range v.server.Query(strings.TrimPrefix(query, "query_result")) {
		if found := pattern.FindStringSubmatch(sample.Metric.String()); found != nil {
			offered = append(offered, found[1])
		}
	}

	return offered
}

// run returns a query's values by legend, leaving out those that are not numbers.
func (v *viewer) run(query prometheus.Dataquery, overTime bool) map[string][]float64 {
	span := v1.Range{Start: time.Now(), Step: time.Second / 4}
	if span.End = span.Start; overTime {
		span.Start = v.from
	}

	result, _, _, err := v.server.API.QueryRange(v.t.Context(), v.expand(query.Expr), span)
	if err != nil {
		v.t.Fatalf("%s: %v", query.Expr, err)
	}

	values := map[string][]float64{}

	for _, series := range result.(model.Matrix) {
		legend := regexp.MustCompile(`\{\{\w+\}\}`).ReplaceAllStringFunc(*query.LegendFormat, func(name string) string {
			value := series.Metric[model.LabelName(strings.Trim(name, "{}"))]
			if value == "" {
				v.t.Errorf("%s: %s has no label for %s", query.Expr, series.Metric, name)
			}

			return string(value)
		})

		for _, point := range series.Values {
			if value := float64(point.Value); !math.IsNaN(value) && !math.IsInf(value, 0) {
				values[legend] = append(values[legend], value)
			}
		}
	}

	return values
}

func (v *viewer) query(title string) prometheus.Dataquery {
	for _, panel := range panelsOf(v.board) {
		if *panel.Title == title {
			return queriesOf(panel)[0]
		}
	}

	v.t.Fatalf("%s has no panel %q", *v.board.Uid, title)

	return prometheus.Dataquery{}
}

// shows waits until a panel shows a value under a legend, to within a share of it.
func (v *viewer) shows(title, legend string, want, tolerance float64) {
	v.t.Helper()

	poll.UntilNil(v.t, "the panel to show the value", func() error {
		got := v.run(v.query(title), false)[legend]
		if len(got) != 1 || math.Abs(got[0]-want) > tolerance*want {
			return fmt.Errorf("%s shows %v for %s, want %g", title, got, legend, want)
		}

		v.t.Logf("%s, %s: %.5g against %.5g", title, legend, got[0], want)

		return nil
	})
}
