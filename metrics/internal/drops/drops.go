// Package drops writes the relabelling rules that drop metrics, in a form that can be
// reviewed: for each job only its own metrics, one rule each, the largest saving first.
//
// The files are parts to merge, and set nothing but relabelling. In particular they
// set no retention, which in prometheus.yml would win over the server's flag.
package drops

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/watchbill/watchbill/metrics/pricing"
)

// A Job is a scrape configuration, with the metrics to drop in it.
type Job struct {
	Name    string // its job_name, which relabelling can make differ from the job label
	Note    string // one line for the reviewer; optional
	Metrics []Metric

	// JobLabels are the values of the job label that its dropped series have in the store, sorted, with "" for a
	// series that has none. It is nil if they are not known, as for a dump.
	JobLabels []string
}

// A Metric is what dropping one metric in one job saves.
type Metric struct {
	Name   string
	Series int64   // active
	Bytes  int64   // over the retention; 0 if not known
	USD    float64 // per month
}

func (m Metric) String() string {
	text := humanize.Comma(m.Series) + " series"
	if m.Bytes > 0 {
		text += ", " + humanize.BytesN(uint64(m.Bytes), 3)
	}
	if m.USD >= 0.005 {
		text += ", $" + humanize.FormatFloat("#,###.##", m.USD) + " per month"
	}

	return text
}

func largestFirst(a, b Metric) int {
	return cmp.Or(cmp.Compare(b.USD, a.USD), cmp.Compare(b.Series, a.Series), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
}

// saving adds up the job's metrics.
func (j Job) saving() Metric {
	total := Metric{Name: j.Name}

	for _, metric := range j.Metrics {
		total.Series += metric.Series
		total.Bytes += metric.Bytes
		total.USD += metric.USD
	}

	return total
}

// A List adds up the series to drop, by job_name.
type List map[string]*listed

type listed struct {
	metrics   map[string]*pricing.Tally
	jobLabels map[string]bool
}

// Add counts a series so many times. Even 0 times lists its metric in the job.
func (l List) Add(job, jobLabel, metric string, series pricing.Facts, times float64) {
	if l[job] == nil {
		l[job] = &listed{metrics: map[string]*pricing.Tally{}, jobLabels: map[string]bool{}}
	}
	if l[job].metrics[metric] == nil {
		l[job].metrics[metric] = &pricing.Tally{}
	}

	l[job].metrics[metric].Add(series, times)
	l[job].jobLabels[jobLabel] = true
}

// Jobs returns the jobs in order of name. Stored says that the series were read from a store, and
// so have their real job labels. Saves gives what dropping some of the series saves.
func (l List) Jobs(stored bool, saves func(pricing.Tally) (bytes int64, usd float64)) []Job {
	var jobs []Job

	for _, name := range slices.Sorted(maps.Keys(l)) {
		job := Job{Name: name}
		if stored {
			job.JobLabels = slices.Sorted(maps.Keys(l[name].jobLabels))
		}

		for _, metric := range slices.Sorted(maps.Keys(l[name].metrics)) {
			part := *l[name].metrics[metric]
			bytes, usd := saves(part)
			job.Metrics = append(job.Metrics, Metric{Name: metric, Series: part.Load().Series, Bytes: bytes, USD: usd})
		}

		jobs = append(jobs, job)
	}

	return jobs
}

// ordered leaves out the jobs that drop nothing, and puts the largest saving first.
func ordered(jobs []Job) []Job {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(job Job) bool { return len(job.Metrics) == 0 })
	slices.SortFunc(jobs, func(a, b Job) int { return largestFirst(a.saving(), b.saving()) })

	return jobs
}

func (j Job) heading() string {
	return strings.TrimSpace(fmt.Sprintf("Job %q saves %s.\n%s", j.Name, j.saving(), j.Note))
}
