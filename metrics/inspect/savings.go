package inspect

import (
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/metrics/internal/drops"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// Savings is what dropping the unused metrics saves.
type Savings struct {
	Series int     `json:"series"` // active
	Share  float64 `json:"share"`  // of the active series, from 0 to 1
	Bytes  int64   `json:"bytes"`

	// USD is how far the bill falls. With a fee or tiers, that is not the series' share of it.
	USD float64 `json:"usd"`

	// Droppable is those of Series that a scrape job brings in, and that [Result.Emit] drops.
	// The others come by remote write or from rules, which metric relabelling does not see.
	Droppable int `json:"droppable"`

	// SeriesAfter is the active series that are left when the drops have been loaded.
	SeriesAfter int `json:"seriesAfter"`

	// DashboardQueries counts those that were read. With none, a metric that only a panel reads is among the unread.
	DashboardQueries int `json:"dashboardQueries"`

	jobs    []drops.Job
	caveats []string
}

// originOf finds the jobs that may bring a series of a target.
func (r *reader) originOf(t *target, series labels.Labels) drops.Origin {
	if r.window != nil {
		return r.source.OriginOf(series)
	}

	origin := drops.Origin{Doubt: "A dump does not show its job_name: use that of the job that scrapes it."}
	if r.Match != "" {
		origin.Doubt += "\nWithout honor_labels, a label that the target has too is scraped as exported_NAME: test that one in the rules."
	}

	job := series.Get(model.JobLabel)
	if r.separateTargets() && t.labels.Get(model.JobLabel) == "" || job == "" {
		job = t.labels.Get(model.InstanceLabel)
	}

	// An instance label that is the dump's name is on no scraped series.
	if slices.ContainsFunc(r.sources, func(dump Source) bool { return dump.Name == series.Get(model.InstanceLabel) }) {
		origin.External = []string{model.InstanceLabel}
	}

	origin.Jobs = []string{job}

	return origin
}

func (r *reader) savings(unused *Unused, targets map[string][]*target, prices allocation) *Savings {
	if unused == nil {
		return nil
	}

	savings := &Savings{}

	var dropped drops.List
	var all pricing.Tally

	for _, name := range unused.Metrics {
		if !r.active.Has(name) {
			continue
		}

		metric := r.active.Metric(name)

		for i, facts := range r.rows[name] {
			all.Add(facts.Facts, 1)
			dropped.Add(r.originOf(targets[name][i], metric.Series(i)), name, facts.Facts, 1)
		}
	}

	savings.Droppable, savings.caveats = int(dropped.Series), dropped.Caveats()

	share := prices.of(all)
	savings.Series, savings.Bytes, savings.SeriesAfter = int(all.Series), share.Bytes, r.active.Len()-savings.Droppable
	savings.Share = significant(all.Series / max(1, prices.all.Series))
	savings.USD = prices.billFall(all)

	savings.jobs = dropped.Jobs(r.window != nil, func(part pricing.Tally) (int64, float64) {
		price := prices.of(part)

		return price.Bytes, savings.USD * price.USD / max(share.USD, 1e-9)
	})

	return savings
}

// stateEvidence says what the savings take for granted.
func (r *reader) stateEvidence(savings *Savings) {
	if savings == nil || savings.Series == 0 {
		return
	}

	savings.DashboardQueries = len(r.source.Queries.Panels)

	if len(r.QueryLogs) == 0 {
		r.assume("Nothing else reads the series. Queries typed by hand or sent by programs show only in a query log.")
	} else {
		r.assume("Nothing else reads the series, and the query log is long enough to hold the rarest query.")
	}
}
