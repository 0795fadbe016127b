package inspect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/internal/setting"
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

	// KeptBy lists what keeps the most series from being offered, the most first.
	KeptBy []Keeper `json:"keptBy"`

	// RecordingRules are those whose results nothing reads. The metrics that they read count as used until they are deleted.
	RecordingRules []UnreadRule `json:"recordingRules"`

	// Withheld says why nothing is offered, if an open gap points to a particular unseen reader.
	Withheld []string `json:"withheld,omitempty"`
}

// A Keeper is a query or a mention, and how much it keeps.
type Keeper struct {
	queries.Reason

	Metrics int `json:"metrics"`
	Series  int `json:"series"`

	// OnlySeries are those of Series that nothing else keeps.
	OnlySeries int `json:"onlySeries"`
}

// A rankedKeeper is a keeper with the names of its metrics.
type rankedKeeper struct {
	Keeper

	names []string
}

// An UnreadRule is a recording rule whose results nothing reads.
type UnreadRule struct {
	Name   string `json:"name"`
	Place  string `json:"place"`
	Series int    `json:"series"`
}

// Why is everything that keeps a metric. It has no Reasons if the metric is unused.
type Why struct {
	Metric  string           `json:"metric"`
	Series  int              `json:"series"`
	Reasons []queries.Reason `json:"reasons"`
}

// An Aggregation takes labels off one metric, and changes the result of no query.
type Aggregation struct {
	Metric      string   `json:"metric"`
	Labels      []string `json:"labels"`
	Function    string   `json:"function"` // what every query does across the labels: sum, sum of rises, max, min or any
	SeriesSaved int      `json:"seriesSaved"`
}

func (r *Result) unusedMetrics() []string {
	if r.Unused == nil {
		return nil
	}

	return r.Unused.Metrics
}

// unread returns the set of the metrics that nothing reads.
func (r *Result) unread() map[string]bool {
	return valueSet(r.unusedMetrics())
}

// addUsage fills in what is unused among the series of a table, and why the rest is kept.
func (r *Result) addUsage(used *queries.Usage, table *cardinality.Table, why []string) error {
	r.Skipped, r.Gaps = used.Skipped, gap.List{}

	if !used.Given {
		if len(why) > 0 {
			return setting.Errorf("{why} needs queries to look in: give {rules}, {dashboards}, {grafana} or a {query log}")
		}

		return nil
	}

	r.Unused, r.Gaps = unusedOf(table, used), used.Gaps
	r.Warnings = append(r.Warnings, used.Warnings()...)

	for _, rule := range used.UnreadRules() {
		unread := UnreadRule{Name: rule.Name, Place: rule.Place, Series: table.Metric(rule.Name).Len()}
		r.Unused.RecordingRules = append(r.Unused.RecordingRules, unread)
	}
	slices.SortStableFunc(r.Unused.RecordingRules, func(a, b UnreadRule) int { return cmp.Compare(b.Series, a.Series) })

	for _, metric := range why {
		reasons := append([]queries.Reason{}, used.Reasons(metric)...)
		r.Why = append(r.Why, Why{Metric: metric, Series: table.Metric(metric).Len(), Reasons: reasons})

		if !table.Has(metric) {
			r.Warnings = append(r.Warnings, fmt.Sprintf("no active series is named %q", metric))
		}
	}

	return nil
}

// keepersOf ranks the queries and mentions by the series that they keep. It leaves out those that keep nothing beyond the ones before them.
func keepersOf(table *cardinality.Table, used *queries.Usage) []Keeper {
	const listed = 10

	keepers, places := []rankedKeeper{}, map[queries.Reason]int{}

	for _, metric := range table.Metrics() {
		if !used.Scraped(metric.Name) {
			continue
		}

		reasons := used.Reasons(metric.Name)
		for _, reason := range reasons {
			if reason.Kind == queries.KindWithheld {
				continue
			}

			reader := queries.Reason{Kind: reason.Kind, Name: reason.Name, Place: reason.Place}
			if _, known := places[reader]; !known {
				places[reader] = len(keepers)
				keepers = append(keepers, rankedKeeper{Keeper: Keeper{Reason: reason}})
			}

			keeper := &keepers[places[reader]]
			keeper.names = append(keeper.names, metric.Name)
			keeper.Metrics++
			keeper.Series += metric.Len()

			if len(reasons) == 1 {
				keeper.OnlySeries += metric.Len()
			}
		}
	}

	slices.SortStableFunc(keepers, func(a, b rankedKeeper) int {
		return cmp.Or(cmp.Compare(b.Series, a.Series), cmp.Compare(b.OnlySeries, a.OnlySeries))
	})

	top, covered := []Keeper{}, map[string]bool{}

	for _, keeper := range keepers {
		before := len(covered)
		for _, name := range keeper.names {
			covered[name] = true
		}

		if len(covered) > before && len(top) < listed {
			top = append(top, keeper.Keeper)
		}
	}

	return top
}

func unusedOf(table *cardinality.Table, used *queries.Usage) *Unused {
	unused := &Unused{
		Queries:        used.Queries(),
		Metrics:        []string{},
		Aggregations:   []Aggregation{},
		KeptBy:         keepersOf(table, used),
		RecordingRules: []UnreadRule{},
		Withheld:       used.Withheld(),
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
		_, mentioned := used.Mentioned(label)

		return needed[label] || mentioned || queries.Structural(label)
	})
	slices.SortStableFunc(unused.Aggregations, func(a, b Aggregation) int { return cmp.Compare(b.SeriesSaved, a.SeriesSaved) })

	return unused
}
