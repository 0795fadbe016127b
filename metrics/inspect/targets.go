package inspect

import (
	"cmp"
	"math"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/metrics/internal/cardinality"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
)

// A Target is one scrape, held against its sample_limit.
type Target struct {
	Job      string `json:"job"`
	Instance string `json:"instance"`

	// Samples is what Prometheus holds against the limit: those of one scrape, after metric relabelling.
	Samples int64 `json:"samples"`

	// SampleLimit is 0 if there is none, or none is known. Headroom is the samples left under it, and is negative past it.
	SampleLimit int64 `json:"sampleLimit,omitempty"`
	Headroom    int64 `json:"headroom,omitempty"`

	// Resources is how many the target has now. With ExceededAtResources or more, every scrape of it fails.
	Resources           int64   `json:"resources,omitempty"`
	SamplesPerResource  float64 `json:"samplesPerResource,omitempty"`
	ExceededAtResources int64   `json:"exceededAtResources,omitempty"`
}

// limitMetric is a series that Prometheus may write about each scrape.
const limitMetric = "scrape_sample_limit"

// scrapes is what is known of the targets.
type scrapes struct {
	targets map[promdata.TargetKey][]*target
}

type target struct {
	labels labels.Labels

	reported, limit int64 // from the series about the scrape; 0 if there is none

	samples, growing float64 // counted in the census
	resources        map[string]bool
}

func (s *scrapes) target(names labels.Labels) *target {
	key := promdata.KeyOf(names)

	for _, known := range s.targets[key] {
		if labels.Equal(known.labels, names) {
			return known
		}
	}

	if s.targets == nil {
		s.targets = map[promdata.TargetKey][]*target{}
	}

	added := &target{labels: names, resources: map[string]bool{}}
	s.targets[key] = append(s.targets[key], added)
	slices.SortFunc(s.targets[key], func(a, b *target) int { return labels.Compare(a.labels, b.labels) })

	return added
}

// observe learns from a series, if it is one about a scrape.
func (s *scrapes) observe(series labels.Labels, value float64) {
	of := func() *target { return s.target(labels.NewBuilder(series).Del(model.MetricNameLabel).Labels()) }

	switch series.Get(model.MetricNameLabel) {
	case promdata.UpMetric:
		of()
	case promdata.SamplesMetric:
		of().reported = int64(value)
	case limitMetric:
		of().limit = int64(value)
	}
}

// addListedTargets adds the targets that a server lists, with their limits.
func (r *reader) addListedTargets() {
	if len(r.source.Targets) == 0 {
		r.assume("The server does not show its targets, so a job's label is taken for its job_name.")
	}
	if r.source.Configuration == nil {
		return
	}

	for _, targets := range r.source.Targets {
		for _, listed := range targets {
			job := r.source.Configuration.Job(listed.Pool)
			if job.Unknown {
				r.assume("Some jobs are in scrape_config_files, which the server does not show, or use relabelling that Prometheus lacks. " +
					"Their samples tell whether they set job and instance, and their sample_limit may be missing.")
			}

			// Two jobs can give their targets the same labels; the first then stands for both.
			t := r.scrapes.target(listed.Labels)
			t.limit = cmp.Or(t.limit, job.SampleLimit)
		}
	}
}

// assignTargets returns, by metric, the target of each row, or nil where none is known.
func (r *reader) assignTargets() map[string][]*target {
	assigned := map[string][]*target{}

	for _, metric := range r.active.Metrics() {
		targets := r.targetsOf(metric)
		assigned[metric.Name] = targets

		var resources []string
		if len(r.ResourceLabels) > 0 {
			resources = metric.Column(r.ResourceLabels[0])
		}

		for i, facts := range r.rows[metric.Name] {
			t := targets[i]
			if t == nil || (r.window != nil && !promdata.IsScraped(metric.Name)) {
				continue
			}

			t.samples++
			t.growing += facts.growth

			if resources != nil && resources[i] != "" {
				t.resources[resources[i]] = true
			}
		}
	}

	return assigned
}

func (r *reader) targetsOf(metric *cardinality.Metric) []*target {
	targets := make([]*target, metric.Len())
	jobs, instances := metric.Column(model.JobLabel), metric.Column(model.InstanceLabel)

	for i := range targets {
		key := promdata.TargetKey{Job: jobs[i], Instance: instances[i]}
		if r.window == nil && !r.separateTargets() {
			key = promdata.TargetKey{Instance: r.sources[r.priced].Name} // Whatever its labels say, it came in one scrape.
		}

		switch candidates := r.scrapes.targets[key]; {
		case len(candidates) == 1:
			targets[i] = candidates[0]
		case len(candidates) > 1:
			targets[i] = closestTarget(candidates, metric.Series(i))
		case r.window == nil:
			targets[i] = r.scrapes.target(labels.FromStrings(model.InstanceLabel, key.Instance, model.JobLabel, key.Job))
		}
	}

	return targets
}

// closestTarget returns the one of some targets that shares the most labels with a series.
// With honor_labels, a series need not have them all.
func closestTarget(targets []*target, series labels.Labels) *target {
	shared := func(t *target) (count int) {
		t.labels.Range(func(label labels.Label) {
			if series.Get(label.Name) == label.Value {
				count += 2
			} else {
				count--
			}
		})

		return count
	}

	return slices.MaxFunc(targets, func(a, b *target) int { return cmp.Compare(shared(a), shared(b)) })
}

func (r *reader) describeTargets() []Target {
	var described []Target

	for _, targets := range r.scrapes.targets {
		for _, t := range targets {
			// With a selector, the census has only part of a scrape.
			if t.reported > 0 || (t.samples > 0 && r.Match == "") {
				described = append(described, r.describeTarget(t))
			}
		}
	}

	used := func(t Target) float64 {
		if t.SampleLimit == 0 {
			return 0
		}

		return float64(t.Samples) / float64(t.SampleLimit)
	}

	slices.SortFunc(described, func(a, b Target) int {
		return cmp.Or(cmp.Compare(used(b), used(a)), cmp.Compare(b.Samples, a.Samples),
			cmp.Compare(a.Job, b.Job), cmp.Compare(a.Instance, b.Instance))
	})

	for _, t := range described[:min(len(described), 3)] {
		if t.Headroom < 0 {
			r.warn("the target %s has %d samples, which is over its sample_limit of %d: every scrape of it fails",
				t.Instance, t.Samples, t.SampleLimit)
		}
	}

	return described
}

func (r *reader) describeTarget(t *target) Target {
	described := Target{
		Job: t.labels.Get(model.JobLabel), Instance: t.labels.Get(model.InstanceLabel),
		Samples: cmp.Or(t.reported, int64(t.samples)), SampleLimit: cmp.Or(int64(r.SampleLimit), t.limit), Resources: int64(len(t.resources)),
	}

	if r.growth != nil {
		described.Resources = int64(slices.Max(r.growth.Sizes))
	}

	// A label that only has the target's own value, as a pod's name does, makes more targets and not a larger one.
	if len(t.resources) == 1 && t.resources[t.labels.Get(r.ResourceLabels[0])] {
		described.Resources = 0
	}

	if described.Resources > 0 {
		described.SamplesPerResource = significant(t.growing / float64(described.Resources))
	}

	if described.SampleLimit > 0 {
		described.Headroom = described.SampleLimit - described.Samples

		if described.SamplesPerResource > 0 {
			fitting := int64(math.Floor(float64(described.Headroom)/described.SamplesPerResource + 1e-6))
			described.ExceededAtResources = max(1, described.Resources+fitting+1)
		}
	}

	return described
}
