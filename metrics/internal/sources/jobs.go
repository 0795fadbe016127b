package sources

import (
	"maps"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/internal/drops"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
)

// OriginOf returns every scrape job that may bring a series. It names too many rather than too few, since a
// rule for a metric that a job does not have does no harm. It is not safe for concurrent use.
func (s *Source) OriginOf(series labels.Labels) drops.Origin {
	key := promdata.KeyOf(series)
	targets := s.Targets[key]

	origin := s.ByJobLabel(series)
	seemsHonoured := len(s.honouring) > 0 && !s.scrapes[key].Reports()

	switch {
	case len(targets) > 0:
		origin.Jobs, origin.Doubt = s.closestJobs(targets, series), ""

		// More series than the targets have samples: another job gives its series this job and instance.
		if s.scrapes[key].Missing() < 0 {
			origin.Jobs = append(origin.Jobs, s.jobsThatSet(key)...)
		}
	case s.Configuration != nil, seemsHonoured && len(s.Targets) > 0:
		origin.Jobs = s.jobsThatSet(key)
		origin.Doubt = "No target has the job and instance of some of these series. They are taken to come from this job, which may set both."
	case seemsHonoured:
		origin.Jobs = s.honouring
		origin.Doubt = "This is the job label of targets that report more samples than they have series. Series without a target are taken to be theirs."
	}

	if slices.ContainsFunc(origin.Jobs, func(job string) bool { return s.guessed[job] }) {
		origin.Doubt = "This is the job label before relabelling, since the server's page /targets gave no job_name. " +
			"If the targets are discovered with that label, use their job_name."
	}

	return origin
}

// ByJobLabel takes a series' job label for its job_name.
func (s *Source) ByJobLabel(series labels.Labels) drops.Origin {
	job := series.Get(model.JobLabel)

	origin := drops.Origin{
		JobLabel: job, External: s.external, PerhapsExternal: s.perhapsExternal[job],
		Doubt: "This is the job label. If relabelling or honor_labels sets it, use every job_name that scrapes these series.",
	}
	if job != "" {
		origin.Jobs = []string{job}
	}

	return origin
}

// closestJobs returns the jobs of those targets that a series differs least from, the one with the most labels first.
// The API's metadata would tell no more: it names a target only by its labels, and lacks the metrics that have no TYPE or HELP.
func (s *Source) closestJobs(targets []promapi.Target, series labels.Labels) (jobs []string) {
	if len(targets) == 1 {
		return []string{targets[0].Pool}
	}

	differences := func(target promapi.Target) (count int) {
		job := s.Configuration.Job(target.Pool)

		target.Labels.Range(func(label labels.Label) {
			value := series.Get(label.Name)
			fromAnother := func(other promapi.Target) bool { return value != "" && other.Labels.Get(label.Name) == value }
			honoured := (job.HonorLabels || job.Unknown) && !slices.ContainsFunc(targets, fromAnother)

			if value != label.Value && !honoured && !job.Relabels(label.Name) {
				count++
			}
		})

		return count
	}

	targets = slices.Clone(targets)
	slices.SortStableFunc(targets, func(a, b promapi.Target) int { return b.Labels.Len() - a.Labels.Len() })

	least := series.Len() + targets[0].Labels.Len()

	for _, target := range targets {
		switch count := differences(target); {
		case count < least:
			least, jobs = count, []string{target.Pool}
		case count == least:
			jobs = append(jobs, target.Pool)
		}
	}

	return jobs
}

// jobsThatSet returns the jobs that can give a series a job and an instance other than its target's.
// It leaves out a target whose own series account for all its samples.
func (s *Source) jobsThatSet(key promdata.TargetKey) []string {
	if s.setters == nil {
		s.setters = s.findSetters()
	}

	var jobs []string

	for _, one := range s.setters {
		if (one.anyJob || one.keeps.Job == key.Job) && (one.anyInstance || one.keeps.Instance == key.Instance) {
			jobs = append(jobs, one.job)
		}
	}

	return jobs
}

// A setter is a job that can change the job label, the instance label or both. Keeps has the one that it cannot.
type setter struct {
	job                 string
	anyJob, anyInstance bool
	keeps               promdata.TargetKey
}

func (s *Source) findSetters() []setter {
	setters, seen := []setter{}, map[setter]bool{}

	for _, key := range slices.SortedFunc(maps.Keys(s.Targets), promdata.TargetKey.Compare) {
		for _, target := range s.Targets[key] {
			job := s.Configuration.Job(target.Pool)

			// Of an unknown job, only its samples can tell. A selector hides them.
			anyLabel := job.HonorLabels || job.Unknown && (len(s.Matchers) > 0 || s.scrapes[key].GoElsewhere())

			one := setter{job: job.Name, keeps: key}
			if anyLabel || job.Relabels(model.JobLabel) {
				one.anyJob, one.keeps.Job = true, ""
			}
			if anyLabel || job.Relabels(model.InstanceLabel) {
				one.anyInstance, one.keeps.Instance = true, ""
			}

			if (one.anyJob || one.anyInstance) && !s.scrapes[key].Accounted() && !seen[one] {
				setters, seen[one] = append(setters, one), true
			}
		}
	}

	return setters
}
