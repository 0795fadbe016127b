package inspect

import (
	"cmp"
	"slices"

	"github.com/watchbill/watchbill/metrics/internal/cardinality"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// Unused is what no given rule or dashboard depends on.
type Unused struct {
	// Queries counts the rules and the dashboards' queries that were read.
	Queries int `json:"queries"`

	// Metrics can be dropped whole, which saves Series.
	Metrics []string `json:"metrics"`
	Series  int      `json:"series"`

	// Labels are needed in no metric.
	Labels []string `json:"labels"`

	// Aggregations are the metrics in use that have labels to spare.
	Aggregations []Aggregation `json:"aggregations"`
}

// An Aggregation takes labels off one metric, and changes the result of no query.
type Aggregation struct {
	Metric      string   `json:"metric"`
	Labels      []string `json:"labels"`
	Function    string   `json:"function"` // what every query does across the labels: sum, sum of rises, max, min or any
	SeriesSaved int      `json:"seriesSaved"`
}

func unusedOf(table *cardinality.Table, used *queries.Set) *Unused {
	unused := &Unused{
		Queries:      len(used.Rules) + len(used.Panels),
		Metrics:      []string{},
		Aggregations: []Aggregation{},
	}
	needed := map[string]bool{}

	for _, metric := range table.Metrics() {
		if used.Unused(metric.Name) {
			unused.Metrics = append(unused.Metrics, metric.Name)
			unused.Series += metric.Len()
			continue
		}

		spare, function := used.Spare(metric.Name, metric.Labels())
		for _, label := range metric.Labels() {
			needed[label] = needed[label] || !slices.Contains(spare, label)
		}

		if saved := table.SavedIn(metric, spare...); saved > 0 {
			unused.Aggregations = append(unused.Aggregations, Aggregation{metric.Name, spare, function, saved})
		}
	}

	unused.Labels = slices.DeleteFunc(append([]string{}, table.Labels()...), func(label string) bool {
		return needed[label] || queries.Structural(label)
	})
	slices.SortStableFunc(unused.Aggregations, func(a, b Aggregation) int { return cmp.Compare(b.SeriesSaved, a.SeriesSaved) })

	return unused
}
