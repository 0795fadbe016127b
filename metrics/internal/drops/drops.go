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

	"github.com/watchbill/watchbill/internal/report"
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

	external, perhapsExternal []string // as in [Origin], for all of its dropped series
}

// A Metric is what dropping one metric in one job saves.
type Metric struct {
	Name   string
	Series int64   // active
	Bytes  int64   // over the retention; 0 if not known
	USD    float64 // per month

	// Elsewhere is the further series that the job may bring, and that are counted in another job.
	Elsewhere int64
}

func (m Metric) String() string {
	text := humanize.Comma(m.Series) + " series"
	if m.Bytes > 0 {
		text += ", " + humanize.BytesN(uint64(m.Bytes), 3)
	}
	if m.USD >= 0.005 {
		text += ", $" + humanize.FormatFloat("#,###.##", m.USD) + " per month"
	}
	if m.Elsewhere > 0 {
		text += ", and any of the " + humanize.Comma(m.Elsewhere) + " counted in another job that come from this one"
	}

	return text
}

func largestFirst(a, b Metric) int {
	return cmp.Or(cmp.Compare(b.USD, a.USD), cmp.Compare(b.Series, a.Series), cmp.Compare(b.Bytes, a.Bytes),
		cmp.Compare(b.Elsewhere, a.Elsewhere), cmp.Compare(a.Name, b.Name))
}

// saving adds up the job's metrics.
func (j Job) saving() Metric {
	total := Metric{Name: j.Name}

	for _, metric := range j.Metrics {
		total.Series += metric.Series
		total.Bytes += metric.Bytes
		total.USD += metric.USD
		total.Elsewhere += metric.Elsewhere
	}

	return total
}

// An Origin is where a series comes from.
type Origin struct {
	// Jobs has the job_name of each job that may bring the series, the likeliest first. With none, no relabelling reaches it.
	Jobs []string

	// Doubt is a line for the reviewer, if Jobs is a guess.
	Doubt string

	JobLabel string

	// External are labels that the series gets after relabelling, in place of any that it has.
	// PerhapsExternal are those that every series of its job has in the store, so that one without is yet to get them.
	External, PerhapsExternal []string
}

// A List adds up the series to drop. Its zero value is empty.
type List struct {
	// Series counts those that some job brings, and Doubtful those of them whose job is a guess. Unreached counts the others.
	Series, Doubtful, Unreached float64

	jobs map[string]*listed
}

type listed struct {
	Job

	metrics   map[string]*pricing.Tally
	elsewhere map[string]float64
	jobLabels map[string]bool
}

// Add drops a series, which stands for so many, in each job that may bring it. It is counted in the first.
func (l *List) Add(from Origin, metric string, series pricing.Facts, times float64) {
	if len(from.Jobs) == 0 {
		l.Unreached += times

		return
	}

	l.Series += times
	if from.Doubt != "" {
		l.Doubtful += times
	}

	for i, name := range from.Jobs {
		if slices.Contains(from.Jobs[:i], name) {
			continue
		}

		job := l.job(name, from)
		if job.metrics[metric] == nil {
			job.metrics[metric] = &pricing.Tally{}
		}

		if i == 0 {
			job.metrics[metric].Add(series, times)
		} else {
			job.elsewhere[metric] += times
		}
	}
}

// job returns a job's entry, which from then on covers an origin.
func (l *List) job(name string, from Origin) *listed {
	if l.jobs == nil {
		l.jobs = map[string]*listed{}
	}
	if l.jobs[name] == nil {
		l.jobs[name] = &listed{
			Job:     Job{Name: name, external: from.External, perhapsExternal: slices.Clone(from.PerhapsExternal)},
			metrics: map[string]*pricing.Tally{}, elsewhere: map[string]float64{}, jobLabels: map[string]bool{},
		}
	}

	job := l.jobs[name]
	job.Note, job.jobLabels[from.JobLabel] = max(job.Note, from.Doubt), true
	job.perhapsExternal = slices.DeleteFunc(job.perhapsExternal, func(label string) bool { return !slices.Contains(from.PerhapsExternal, label) })

	return job
}

// Jobs returns the jobs in order of name. Stored says that the series were read from a store, and
// so have their real job labels. Saves gives what dropping some of the series saves.
func (l *List) Jobs(stored bool, saves func(pricing.Tally) (bytes int64, usd float64)) []Job {
	var jobs []Job

	for _, name := range slices.Sorted(maps.Keys(l.jobs)) {
		entry := l.jobs[name]

		job := entry.Job
		if stored {
			job.JobLabels = slices.Sorted(maps.Keys(entry.jobLabels))
		}

		for _, metric := range slices.Sorted(maps.Keys(entry.metrics)) {
			part := *entry.metrics[metric]
			bytes, usd := saves(part)

			job.Metrics = append(job.Metrics,
				Metric{Name: metric, Series: part.Load().Series, Bytes: bytes, USD: usd, Elsewhere: int64(entry.elsewhere[metric])})
		}

		jobs = append(jobs, job)
	}

	return jobs
}

// Caveats returns the paragraphs of a guide on the series that the rules may leave.
func (l *List) Caveats() (paragraphs []string) {
	if l.Doubtful > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("For %s of the series to drop, the input does not show which `job_name` brings them. "+
			"They go only if the rules are in that job, and a comment in the files says how each name was chosen.", report.Count(int64(l.Doubtful))))
	}
	if l.Unreached > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("Another %s unread series come from no scrape job, so metric relabelling cannot drop them. "+
			"Drop them where they are written: in the sender's `write_relabel_configs`, or by deleting their recording rule.",
			report.Count(int64(l.Unreached))))
	}

	return paragraphs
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
