package promdata

import (
	"cmp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// The series in which Prometheus reports whether a scrape worked, and how many samples it kept.
const (
	UpMetric      = "up"
	SamplesMetric = queries.SamplesMetric
)

// IsScraped reports whether a metric's name is that of one that comes from a target.
func IsScraped(name string) bool {
	return !strings.Contains(name, ":") && !queries.MadeByPrometheus(name)
}

// A TargetKey is a job and an instance, which the endpoints of one process share.
type TargetKey struct {
	Job, Instance string
}

// KeyOf returns the key of a target, or of the one that a series comes from.
func KeyOf(series labels.Labels) TargetKey {
	return TargetKey{Job: series.Get(model.JobLabel), Instance: series.Get(model.InstanceLabel)}
}

// Compare orders keys by job and then by instance.
func (k TargetKey) Compare(other TargetKey) int {
	return cmp.Or(cmp.Compare(k.Job, other.Job), cmp.Compare(k.Instance, other.Instance))
}

// Scrapes has an entry for the job and instance of each active series.
type Scrapes map[TargetKey]Scrape

// A Scrape holds what the targets with one job and instance report against the active series that have these labels.
type Scrape struct {
	reports bool // some report is active
	counts  bool // one of them is SamplesMetric
	gone    bool // there were reports, and all have ended without a marker
	down    bool // a scrape has failed, and may report samples that it did not store

	reported, held int

	// withColon counts the further series whose name may be a recording rule's or the target's own.
	withColon int
}

// Missing returns how many of the reported samples belong to no active series with this job and instance.
// It is negative if there are more series than samples, and 0 if that is not known.
func (s Scrape) Missing() int {
	if !s.counts || s.down {
		return 0
	}

	return s.reported - s.held
}

// Reports reports whether some target has this job and instance.
func (s Scrape) Reports() bool {
	return s.reports
}

// Accounted reports whether it is known that no sample of the targets goes to a series with another job or instance.
func (s Scrape) Accounted() bool {
	return s.counts && !s.down && s.reported <= s.held
}

// GoElsewhere reports whether it is known that some samples of the targets go to no series with this job and instance.
func (s Scrape) GoElsewhere() bool {
	return s.Missing() > s.withColon
}

// Honouring returns the job labels of the targets whose missing samples seem to be the series that have no target.
func (s Scrapes) Honouring() (jobs []string) {
	missing, strays := 0, 0

	for key, scrape := range s {
		if scrape.GoElsewhere() {
			jobs, missing = append(jobs, key.Job), missing+scrape.Missing()
		} else if !scrape.reports {
			strays += scrape.held
		}
	}

	if strays > missing || !explains(strays, missing) {
		return nil
	}

	return slices.Compact(slices.Sorted(slices.Values(jobs)))
}

// unexplained returns how many samples are missing from all targets together, less the series that have no target.
func (s Scrapes) unexplained() (missing int) {
	for _, scrape := range s {
		if scrape.reports {
			missing += max(0, scrape.Missing())
		} else {
			missing -= scrape.held
		}
	}

	return missing
}

// explains reports whether so many series can be why samples are missing. If they are
// under half of those, samples are lost in another way, as to a remote write's filter, and prove nothing.
func explains(series, missing int) bool {
	return missing > 0 && 2*series >= missing
}

func (s Scrapes) add(series promapi.Series) {
	key, last := KeyOf(series.Labels), series.Values[len(series.Values)-1]
	scrape := s[key]

	switch name := series.Labels.Get(model.MetricNameLabel); {
	case name == UpMetric:
		scrape.reports, scrape.down = true, scrape.down || last == 0
	case name == SamplesMetric:
		scrape.reports, scrape.counts, scrape.reported = true, true, scrape.reported+int(last)
	case IsScraped(name):
		scrape.held++
	case !queries.MadeByPrometheus(name):
		scrape.withColon++
	}

	s[key] = scrape
}
