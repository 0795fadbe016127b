package reduce

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/relabel"
	"github.com/prometheus/prometheus/model/rulefmt"
	"github.com/prometheus/prometheus/promql/parser"
	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/internal/drops"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// Suffixes of the names that recording rules write. The first two are taken off again on the way to the store, and the third is not sent.
const (
	aggregateSuffix = ":aggregated"
	windowSuffix    = ":window"
	settledSuffix   = ":settled"
	minSuffix       = ":min"
	maxSuffix       = ":max"
)

// These are the parts of Prometheus's configuration that are written. Its own types would print every default.
// Global settings and retention are not among them: they would override the user's, and retention would delete samples.
type (
	prometheusConfig struct {
		RuleFiles     []string       `yaml:"rule_files,omitempty"`
		ScrapeConfigs []scrapeConfig `yaml:"scrape_configs"`
		RemoteWrite   []remoteWrite  `yaml:"remote_write,omitempty"`
	}

	scrapeConfig struct {
		JobName        string         `yaml:"job_name"`
		ScrapeInterval model.Duration `yaml:"scrape_interval"`
		StaticConfigs  []staticConfig `yaml:"static_configs"`
		Relabelling    []*yaml.Node   `yaml:"metric_relabel_configs,omitempty"`
	}

	staticConfig struct {
		Targets []string `yaml:"targets"`
	}

	remoteWrite struct {
		URL              string        `yaml:"url"`
		NativeHistograms bool          `yaml:"send_native_histograms"`
		Queue            queueConfig   `yaml:"queue_config"`
		Relabelling      []relabelStep `yaml:"write_relabel_configs"`
	}

	queueConfig struct {
		Deadline model.Duration `yaml:"batch_send_deadline"`
	}

	relabelStep struct {
		Action       relabel.Action `yaml:"action"`
		SourceLabels []string       `yaml:"source_labels,flow,omitempty"`
		Regex        string         `yaml:"regex,omitempty"`
		Modulus      int            `yaml:"modulus,omitempty"`
		TargetLabel  string         `yaml:"target_label,omitempty"`
	}
)

// sampling keeps one resource in N, and every series that belongs to none.
func (s *study) sampling(p plan) []relabelStep {
	const bucket = "__tmp_watchbill_bucket"

	if p.oneIn == 0 {
		return nil
	}

	return []relabelStep{
		{Action: relabel.HashMod, SourceLabels: []string{s.ResourceLabel}, Modulus: p.oneIn, TargetLabel: bucket},
		{Action: relabel.Drop, SourceLabels: []string{bucket, s.ResourceLabel}, Regex: "[1-9][0-9]*;.+"},
		{Action: relabel.LabelDrop, Regex: bucket},
	}
}

// keeper returns whether a plan's sampling keeps a series. It runs Prometheus's
// relabelling on the very text that is emitted, so the two cannot disagree.
func (s *study) keeper(p plan) (func(labels.Labels) bool, error) {
	text, err := yaml.Marshal(s.sampling(p))
	if err != nil {
		return nil, err
	}

	var steps []*relabel.Config
	if err := yaml.Unmarshal(text, &steps); err != nil {
		return nil, err
	}

	for _, step := range steps {
		if err := step.Validate(model.UTF8Validation); err != nil {
			return nil, err
		}
	}

	builder := labels.NewBuilder(labels.EmptyLabels())

	return func(series labels.Labels) bool {
		builder.Reset(series)

		return relabel.ProcessBuilder(builder, steps...)
	}, nil
}

// dropsByJob returns, for each job, the metrics of its own that are dropped.
// A metric's part of the money saved is its part of the series.
func (s *study) dropsByJob(all []reduced, savedUSD float64, jobOf func(*source) string) []drops.Job {
	dropped, total := drops.List{}, 0.0

	for _, t := range all {
		for _, series := range t.series {
			if t.dropped && series.active {
				jobLabel := series.Labels.Get(model.JobLabel)
				dropped.Add(jobOf(series), jobLabel, t.name, pricing.Facts{Interval: series.interval}, s.weight(series.Series))
				total += s.weight(series.Series)
			}
		}
	}

	return dropped.Jobs(s.Fleet == nil, func(part pricing.Tally) (int64, float64) { return 0, savedUSD * part.Series / total })
}

func jobOf(series *source) string {
	return cmp.Or(series.Labels.Get(model.JobLabel), "(no job)")
}

// jobNameOf returns the job_name that scrapes a series if its server told it, and else the job label.
func (s *study) jobNameOf(series *source) string {
	targets := s.source.Targets[promdata.KeyOf(series.Labels)]
	if len(targets) == 0 {
		return jobOf(series)
	}

	closest := promdata.ClosestTarget(targets, func(target promapi.Target) labels.Labels { return target.Labels }, series.Labels)

	return cmp.Or(closest.Pool, jobOf(series))
}

// scrapeConfigs returns a job for each that the data has, with the targets given or else the data's.
func (s *study) scrapeConfigs(p plan, dropped []drops.Job, targets []string) ([]scrapeConfig, error) {
	intervals, instances := map[string]time.Duration{}, map[string][]string{}

	for _, m := range s.metrics {
		for _, series := range m.series {
			if !m.scraped || !series.active {
				continue
			}

			job := jobOf(series)
			if _, known := intervals[job]; !known || series.interval < intervals[job] {
				intervals[job] = series.interval
			}

			if instance := series.Labels.Get(model.InstanceLabel); instance != "" && !strings.Contains(instance, "/") {
				instances[job] = append(instances[job], instance)
			}
		}
	}

	var sampling yaml.Node
	if err := sampling.Encode(s.sampling(p)); err != nil {
		return nil, err
	}

	var configs []scrapeConfig

	for _, job := range slices.Sorted(maps.Keys(intervals)) {
		config := scrapeConfig{
			JobName:        job,
			ScrapeInterval: model.Duration(max(intervals[job], p.interval)),
			StaticConfigs:  []staticConfig{{Targets: targets}},
		}

		if at := slices.IndexFunc(dropped, func(other drops.Job) bool { return other.Name == job }); at >= 0 {
			config.Relabelling = drops.Rules(dropped[at].Metrics, s.source.Matchers).Content
		}
		config.Relabelling = append(config.Relabelling, sampling.Content...)

		if len(targets) == 0 {
			config.StaticConfigs[0].Targets = slices.Compact(slices.Sorted(slices.Values(instances[job])))
		}

		configs = append(configs, config)
	}

	return configs, nil
}

// forwarding sends on everything but the series that rules replace, and gives the replacements their names.
//
// rate() extrapolates to the end of its range only while the last sample is under 1.1 intervals old. With
// Prometheus's default deadline of 5s for a batch it is often older, and the store's rates would read low.
func forwarding(all []reduced, url string, interval time.Duration) []remoteWrite {
	var names []string

	for _, t := range all {
		if t.replaced {
			names = append(names, regexp.QuoteMeta(t.name))
		}
	}

	replaced, name := "("+strings.Join(names, "|")+")", []string{model.MetricNameLabel}
	replacements := replaced + "(?:" + aggregateSuffix + "|" + windowSuffix + ")"
	deadline := min(max(interval/50, 10*time.Millisecond), 5*time.Second)

	return []remoteWrite{{URL: url, NativeHistograms: true, Queue: queueConfig{model.Duration(deadline)}, Relabelling: []relabelStep{
		{Action: relabel.Drop, SourceLabels: name, Regex: replaced + "(?:" + settledSuffix + ")?"},
		{Action: relabel.Replace, SourceLabels: name, Regex: replacements, TargetLabel: model.MetricNameLabel},
	}}}
}

// counterRule adds to a running total what each series has counted between two times. A plain sum would
// fall when one series resets or ends, and rate() would take that for a reset of the whole.
// Its arguments are the total, the labels to remove, the series, and the offsets of the later and the earlier time.
const counterRule = `last_over_time(%[1]s[1h])
  + sum without (%[2]s) ((%[3]s%[4]s - last_over_time(%[3]s[1h]%[5]s)) >= 0 or %[3]s%[4]s)
or sum without (%[2]s) (%[3]s%[4]s)`

// recordingRules returns the rules that aggregate, or that make windows.
func (s *study) recordingRules(p plan, all []reduced) rulefmt.RuleGroup {
	interval := model.Duration(s.interval(p))
	group := rulefmt.RuleGroup{Name: "watchbill-reduce", Interval: max(model.Duration(p.window), interval)}

	// A window is closed one scrape late, so that no sample arrives after the evaluation that should have counted it.
	if p.window > 0 {
		group.QueryOffset = &interval
	}

	record := func(t reduced, suffix, format string, arguments ...any) {
		group.Rules = append(group.Rules, rulefmt.Rule{Record: t.name + suffix, Expr: fmt.Sprintf(format, arguments...)})
	}

	for _, t := range all {
		series := selectorOf(t.name)

		switch {
		case !t.replaced:
		case p.window > 0 && t.counter:
			record(t, windowSuffix, "last_over_time(%s[%s])", series, group.Interval)
		case p.window > 0:
			record(t, windowSuffix, "avg_over_time(%s[%s])", series, group.Interval)
			record(t, minSuffix, "min_over_time(%s[%s])", series, group.Interval)
			record(t, maxSuffix, "max_over_time(%s[%s])", series, group.Interval)
		case t.counter:
			// The settled total runs one scrape behind, so it misses no sample that was still on its way.
			// The aggregate adds the latest interval to it, and so is as fresh as the series themselves.
			settled, one, two := selectorOf(t.name+settledSuffix), " offset "+interval.String(), " offset "+(2*interval).String()

			record(t, settledSuffix, counterRule, settled, labelList(t.removed), series, one, two)
			record(t, aggregateSuffix, counterRule, settled, labelList(t.removed), series, "", one)
		default:
			record(t, aggregateSuffix, "%s without (%s) (%s)", s.Gauges, labelList(t.removed), series)
		}
	}

	return group
}

// selectorOf writes a metric's name in PromQL, in quotes if it is a keyword or has other characters.
func selectorOf(name string) string {
	if parsed, err := queries.Parser().ParseExpr(name + "[1m]"); err == nil && model.LegacyValidation.IsValidMetricName(name) {
		if _, isRange := parsed.(*parser.MatrixSelector); isRange {
			return name
		}
	}

	return fmt.Sprintf("{%q}", name)
}

func labelList(names []string) string {
	written := slices.Clone(names)

	for i, name := range names {
		if !model.LegacyValidation.IsValidLabelName(name) {
			written[i] = fmt.Sprintf("%q", name)
		}
	}

	return strings.Join(written, ", ")
}
