package inspect

import (
	"github.com/prometheus/common/model"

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

	jobs []drops.Job
}

// An origin is the scrape jobs that a series may come from, and a word on how that is known.
type origin struct {
	jobNames []string
	note     string
}

// originOf finds the job_name of a series. The target is nil if none has the series' job and instance.
func (r *reader) originOf(t *target, job string) origin {
	switch {
	case r.window == nil:
		if r.separateTargets() && t.labels.Get(model.JobLabel) == "" || job == "" {
			job = t.labels.Get(model.InstanceLabel)
		}

		return origin{[]string{job}, "A dump does not show its job_name: use that of the job that scrapes it."}
	case t != nil && t.jobName != "":
		return origin{jobNames: []string{t.jobName}}
	case len(r.scrapes.configs) > 0:
		from := origin{note: "It has honor_labels, so series with another job label are taken to come from it."}
		for _, config := range r.scrapes.configs {
			if config.HonorLabels {
				from.jobNames = append(from.jobNames, config.JobName)
			}
		}

		return from
	case job == "":
		return origin{}
	case t == nil && r.Match == "" && len(r.scrapes.targets) > 0:
		return origin{[]string{job}, "No target has this job and instance. " +
			"Use the job with honor_labels that brings them in, or the sender's write_relabel_configs."}
	}

	return origin{[]string{job}, "This is the job label. If relabelling or honor_labels sets it, use the job_name that scrapes these series."}
}

func (r *reader) savings(unused *Unused, targets map[string][]*target, prices allocation) *Savings {
	if unused == nil {
		return nil
	}

	savings := &Savings{}
	dropped, notes := drops.List{}, map[string]string{}

	var all pricing.Tally

	for _, name := range unused.Metrics {
		if !r.active.Has(name) {
			continue
		}

		for i, job := range r.active.Metric(name).Column(model.JobLabel) {
			facts, from := r.rows[name][i], r.originOf(targets[name][i], job)
			all.Add(facts.Facts, 1)

			if len(from.jobNames) > 0 {
				savings.Droppable++
			}

			// A series that may come from several jobs is dropped in each, and counted in the first.
			times := 1.0
			for _, jobName := range from.jobNames {
				dropped.Add(jobName, job, name, facts.Facts, times)
				notes[jobName], times = max(notes[jobName], from.note), 0
			}
		}
	}

	share := prices.of(all)
	savings.Series, savings.Bytes, savings.SeriesAfter = int(all.Series), share.Bytes, r.active.Len()-savings.Droppable
	savings.Share = significant(all.Series / max(1, prices.all.Series))
	savings.USD = prices.billFall(all)

	savings.jobs = dropped.Jobs(r.window != nil, func(part pricing.Tally) (int64, float64) {
		price := prices.of(part)

		return price.Bytes, savings.USD * price.USD / max(share.USD, 1e-9)
	})
	for i, job := range savings.jobs {
		savings.jobs[i].Note = notes[job.Name]
	}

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
