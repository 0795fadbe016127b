package reduce

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// never is the interval of series that no option slows.
const never = time.Duration(math.MaxInt64)

// jobs say what a selector is out of reach of. Only a matcher on job puts it there: any other label may take any value later.
//
// An interval and sampling are set on the whole of each scrape job that brings the data.
type jobs struct {
	// byName has the shortest interval of each of those scrape jobs, by job_name.
	byName map[string]time.Duration

	// intervals has the shortest interval of each job label that they bring, or may bring. The label "" stands for every other.
	intervals map[string]time.Duration

	carried map[jobLabel]bool

	// confined has the job labels of the data, if it was chosen by job. Aggregation leaves the others alone.
	confined map[string]bool

	// whole is set if the data has all the series that they bring.
	whole bool
}

// A jobLabel is a label of a metric's series in one job.
type jobLabel struct {
	job, metric, label string
}

func (s *study) findJobs() jobs {
	j := jobs{
		byName: map[string]time.Duration{}, intervals: map[string]time.Duration{}, carried: map[jobLabel]bool{}, confined: map[string]bool{},
		whole: s.selectsOnlyBy(model.JobLabel),
	}

	byJob := choosesJobs(queries.Use{Matchers: s.source.Matchers})

	// accounted is set if each series has a target, whose samples are as many as its series. elsewhere is set if some has more.
	accounted, elsewhere, withTarget := true, false, map[string]bool{}

	for _, m := range s.metrics {
		for _, series := range m.series {
			job := series.Labels.Get(model.JobLabel)
			if s.Fleet != nil {
				job = "" // The user's own will differ from the simulation's.
			}

			series.Labels.Range(func(label labels.Label) { j.carried[jobLabel{job, m.name, label.Name}] = true })

			if byJob {
				j.confined[job] = true
			}
			if m.name == promdata.UpMetric {
				withTarget[job] = true
			}
			if !m.recorded() {
				shorten(j.intervals, job, series.interval)
			}
			if scrape := s.scrapes[promdata.KeyOf(series.Labels)]; series.active && (m.scraped || m.name == promdata.UpMetric) {
				accounted, elsewhere = accounted && scrape.Reports() && scrape.Missing() == 0, elsewhere || scrape.GoElsewhere()
			}
			if m.scraped && series.active {
				names := s.source.OriginOf(series.Labels).Jobs
				series.pushed = len(names) == 0 && s.source.Configuration != nil

				for _, name := range names {
					shorten(j.byName, name, series.interval)
				}
			}
		}
	}

	for name, interval := range j.byName {
		job := s.source.Configuration.Job(name)
		setsJob := job.HonorLabels || job.Relabels(model.JobLabel)

		// Of a job whose settings are not known, only the samples can tell. What brings a job label with no target may bring any.
		if setsJob || job.Unknown && (elsewhere || len(withTarget) > 0 && !withTarget[name]) {
			shorten(j.intervals, "", interval)
		}
		if (setsJob || job.Unknown) && len(s.source.Matchers) > 0 {
			j.whole = j.whole && accounted
		}
	}

	// Relabelling can give the targets of one scrape job several job labels.
	for key, targets := range s.source.Targets {
		for _, target := range targets {
			if interval, changed := j.byName[target.Pool]; changed {
				shorten(j.intervals, key.Job, interval)
				j.whole = j.whole && matchesJob(s.source.Matchers, key.Job)
			}
		}
	}

	return j
}

// selectsOnlyBy reports whether the data was chosen by no labels but these.
func (s *study) selectsOnlyBy(names ...string) bool {
	return !slices.ContainsFunc(s.source.Matchers, func(m *labels.Matcher) bool { return !slices.Contains(names, m.Name) })
}

// pattern matches the job labels to which aggregation is confined.
func (j jobs) pattern() string {
	var names []string
	for _, job := range slices.Sorted(maps.Keys(j.confined)) {
		names = append(names, regexp.QuoteMeta(job))
	}

	return "(" + strings.Join(names, "|") + ")"
}

func shorten(intervals map[string]time.Duration, key string, interval time.Duration) {
	if before, known := intervals[key]; !known || interval < before {
		intervals[key] = interval
	}
}

func choosesJobs(use queries.Use) bool {
	return slices.ContainsFunc(use.Matchers, func(m *labels.Matcher) bool { return m.Name == model.JobLabel })
}

func matchesJob(matchers []*labels.Matcher, job string) bool {
	return !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return m.Name == model.JobLabel && !m.Matches(job) })
}

// admits reports whether matchers can match a series of a job. One without the label may get any on the way to a query.
func admits(matchers []*labels.Matcher, job string) bool {
	return job == "" || matchesJob(matchers, job)
}

// fastest returns the shortest interval in the jobs that an option is set on and that a selector can match, or never.
func (j jobs) fastest(use queries.Use) time.Duration {
	fastest := never

	for job, interval := range j.intervals {
		if admits(use.Matchers, job) {
			fastest = min(fastest, interval)
		}
	}

	return fastest
}

// carries reports whether a metric has a label in some job that a selector can match.
func (j jobs) carries(use queries.Use, metric, label string) bool {
	for job := range j.intervals {
		if j.carried[jobLabel{job, metric, label}] && admits(use.Matchers, job) {
			return true
		}
	}

	return false
}

// outside reports whether a selector can match none of the jobs to which aggregation is confined.
func (j jobs) outside(use queries.Use) bool {
	for job := range j.confined {
		if admits(use.Matchers, job) {
			return false
		}
	}

	return len(j.confined) > 0
}

// seenBy leaves out what a plan does to a metric in jobs that a selector cannot match.
func (s *study) seenBy(use queries.Use, t reduced) reduced {
	if !t.scraped || !choosesJobs(use) {
		return t
	}

	lacks := func(label string) bool { return !s.jobs.carries(use, t.name, label) }

	fastest := s.jobs.fastest(use)
	if fastest == never || lacks(s.ResourceLabel) {
		t.oneIn = 0
	}

	t.metric = new(*t.metric)
	t.interval = max(t.interval, fastest)

	switch {
	case s.jobs.outside(use):
		t.removed, t.replaced = nil, false
	case lacks(model.MetricNameLabel):
		// A metric that is asked for by name may come to the job, as a count of errors does with the first one.
		if use.Name() == "" {
			t.removed, t.replaced = nil, false
		}
	case !t.counter || use.ReadsCounter(): // An aggregated counter has another value, even where it merges nothing.
		t.removed = slices.DeleteFunc(slices.Clone(t.removed), lacks)
	}

	return t
}
