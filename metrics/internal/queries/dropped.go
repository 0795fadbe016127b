package queries

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
	"github.com/watchbill/watchbill/metrics/internal/record"
)

// A Conflict is a reader of a metric that is dropped in a job.
type Conflict struct {
	Metric string `json:"metric"`
	Job    string `json:"job"`

	// Time is when the drop was advised.
	Time   string `json:"time"`
	Reader Reason `json:"reader"`

	// Unsure is set if the reader does not name the metric, so that the record cannot tell. It is the text that would clear it.
	Unsure string `json:"unsure,omitempty"`
}

// Conflicts returns the readers of what some runs dropped, and the gaps in the evidence, less those that the runs waived.
func (s *Set) Conflicts(runs []record.Run) ([]Conflict, gap.List, error) {
	u := s.against(tableOfDropped(runs), true, false)
	conflicts, gaps := []Conflict{}, slices.Clone(u.Gaps)

	for _, run := range runs {
		for _, id := range run.Waivers {
			gaps.Waive(id)
		}

		var match labels.Selector

		if run.Match != "" {
			var err error
			if match, err = Parser().ParseMetricSelector(run.Match); err != nil {
				return nil, nil, fmt.Errorf("the match of the run at %s is not a selector: %w", run.Time, err)
			}
		}

		for _, job := range run.Jobs {
			dropped := slices.Clip(match)

			// A job that relabels its job label may yet give it any value.
			if slices.Equal(job.Labels, []string{job.Name}) {
				dropped = append(dropped, labels.MustNewMatcher(labels.MatchEqual, model.JobLabel, job.Name))
			}

			for _, metric := range job.Metrics {
				for _, r := range u.allReads(metric) {
					conflict := Conflict{Metric: metric, Job: job.Name, Time: run.Time, Reader: r.reason, Unsure: r.indirect()}

					if !disjoint(r.Matchers, dropped) && !slices.Contains(run.Cleared, conflict.Unsure) {
						conflicts = append(conflicts, conflict)
					}
				}
			}
		}
	}

	return slices.Compact(conflicts), gaps, nil
}

// Recorded completes a run whose drops were chosen from real series, so that the same evidence has no conflict with it.
func (s *Set) Recorded(run record.Run) (record.Run, error) {
	conflicts, _, err := s.Conflicts([]record.Run{run})

	for _, conflict := range conflicts {
		if conflict.Unsure != "" && !slices.Contains(run.Cleared, conflict.Unsure) {
			run.Cleared = append(run.Cleared, conflict.Unsure)
		}
	}

	return run, err
}

// indirect returns the selector or the forwarding rule by which a read reaches a metric, unless it names the metric.
func (r read) indirect() string {
	switch {
	case r.listed != "":
		return "label_values(" + r.listed + ")"
	case r.reason.Kind == KindKeep || r.Matchers == nil:
		return ""
	case r.Name() == "" && r.Guessed: // It may have been waived, which must not clear a query with the same selector.
		file, _, _ := strings.Cut(filepath.Base(r.reason.Place), ":")

		return r.String() + " in " + file
	case r.Name() == "":
		return r.String()
	case r.reason.Kind == KindForwarded:
		return r.reason.Through
	}

	return ""
}

func tableOfDropped(runs []record.Run) *cardinality.Table {
	table := cardinality.NewTable()

	for _, run := range runs {
		for _, job := range run.Jobs {
			values := job.Labels
			if len(values) == 0 {
				values = []string{""}
			}

			for _, metric := range job.Metrics {
				for _, value := range values {
					table.Add(labels.NewBuilder(labels.FromStrings(model.MetricNameLabel, metric)).Set(model.JobLabel, value).Labels())
				}
			}
		}
	}

	return table
}

// disjoint reports whether no series can match both selectors, because one fixes a label at a value that the other refuses.
func disjoint(a, b []*labels.Matcher) bool {
	for _, x := range a {
		for _, y := range b {
			refused := x.Type == labels.MatchEqual && !y.Matches(x.Value) || y.Type == labels.MatchEqual && !x.Matches(y.Value)
			if x.Name == y.Name && x.Name != model.MetricNameLabel && refused {
				return true
			}
		}
	}

	return false
}
