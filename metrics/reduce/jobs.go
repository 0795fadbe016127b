package reduce

import (
	"math"
	"slices"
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
// An interval and sampling are set on the whole of each job in the data. Aggregation goes by a metric's name, in every job.
type jobs struct {
	// intervals has, by job label, the shortest interval of each job that an option is set on.
	// The label "" stands for every other, since it may be added on the way to a query.
	intervals map[string]time.Duration

	// guests is the shortest interval of the series whose job has no target. Whatever brings them in may bring in any such job.
	guests     time.Duration
	withTarget map[string]bool

	carried map[jobLabel]bool

	// whole is set if the data has all the series of its jobs.
	whole bool
}

// A jobLabel is a label of a metric's series in one job.
type jobLabel struct {
	job, metric, label string
}

func (s *study) findJobs() jobs {
	j := jobs{
		intervals: map[string]time.Duration{}, guests: never, withTarget: map[string]bool{}, carried: map[jobLabel]bool{},
		whole: !slices.ContainsFunc(s.source.Matchers, func(m *labels.Matcher) bool { return m.Name != model.JobLabel }),
	}

	pools := map[string]time.Duration{}

	for _, m := range s.metrics {
		for _, series := range m.series {
			job, interval := series.Labels.Get(model.JobLabel), series.interval
			if s.Fleet != nil {
				job = "" // The user's own will differ from the simulation's.
			}
			if !j.whole {
				interval = min(interval, s.Interval) // The job's other series may be faster.
			}

			series.Labels.Range(func(label labels.Label) { j.carried[jobLabel{job, m.name, label.Name}] = true })
			j.withTarget[job] = j.withTarget[job] || m.name == promdata.UpMetric

			if !m.recorded() {
				shorten(j.intervals, job, interval)

				for _, target := range s.source.Targets[promdata.KeyOf(series.Labels)] {
					shorten(pools, target.Pool, interval)
				}
			}
		}
	}

	// Relabelling can give the targets of one scrape job several job labels.
	for key, targets := range s.source.Targets {
		j.withTarget[key.Job] = true

		for _, target := range targets {
			if interval, changed := pools[target.Pool]; changed {
				shorten(j.intervals, key.Job, interval)
			}
		}
	}

	if len(s.source.Targets) > 0 || slices.ContainsFunc(s.metrics, func(m *metric) bool { return m.name == promdata.UpMetric }) {
		for job, interval := range j.intervals {
			if !j.withTarget[job] {
				j.guests = min(j.guests, interval)
			}
		}
	}

	return j
}

func shorten(intervals map[string]time.Duration, key string, interval time.Duration) {
	if before, known := intervals[key]; !known || interval < before {
		intervals[key] = interval
	}
}

func choosesJobs(use queries.Use) bool {
	return slices.ContainsFunc(use.Matchers, func(m *labels.Matcher) bool { return m.Name == model.JobLabel })
}

// admits reports whether matchers can match a series of a job.
func admits(matchers []*labels.Matcher, job string) bool {
	return job == "" || !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return m.Name == model.JobLabel && !m.Matches(job) })
}

// onlyIn reports whether a selector lists its jobs, and all of them pass a test.
func onlyIn(use queries.Use, passes func(job string) bool) bool {
	return slices.ContainsFunc(use.Matchers, func(m *labels.Matcher) bool {
		var listed []string

		switch m.Type {
		case labels.MatchEqual:
			listed = []string{m.Value}
		case labels.MatchRegexp:
			listed = m.SetMatches()
		}

		return m.Name == model.JobLabel && len(listed) > 0 && !slices.ContainsFunc(listed, func(job string) bool { return !passes(job) })
	})
}

// fastest returns the shortest interval in the jobs that an option is set on and that a selector can match, or never.
func (j jobs) fastest(use queries.Use) time.Duration {
	fastest := j.guests
	if onlyIn(use, func(job string) bool { return j.withTarget[job] }) {
		fastest = never
	}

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

// seenBy leaves out what a plan does to a metric in jobs that a selector cannot match.
func (s *study) seenBy(use queries.Use, t reduced) reduced {
	if !t.scraped || !choosesJobs(use) {
		return t
	}

	lacks := func(label string) bool { return !s.jobs.carries(use, t.name, label) }

	fastest := s.jobs.fastest(use)
	if fastest == never || s.jobs.whole && lacks(s.ResourceLabel) {
		t.oneIn = 0
	}

	t.metric = new(*t.metric)
	t.interval = max(t.interval, fastest)

	allRead := len(s.source.Matchers) == 0 || s.jobs.whole && onlyIn(use, func(job string) bool { return admits(s.source.Matchers, job) })

	switch {
	case !allRead:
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
