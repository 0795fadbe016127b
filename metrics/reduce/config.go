package reduce

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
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
		HonorLabels    bool           `yaml:"honor_labels,omitempty"`
		StaticConfigs  []staticConfig `yaml:"static_configs"`
		Relabelling    []*yaml.Node   `yaml:"metric_relabel_configs,omitempty"`
	}

	staticConfig struct {
		Targets []string          `yaml:"targets"`
		Labels  map[string]string `yaml:"labels,omitempty"`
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

// dropsByJob lists the series that are dropped, and returns each job with its own metrics.
// A metric's part of the money saved is its part of the series.
func (s *study) dropsByJob(all []reduced, savedUSD float64, originOf func(labels.Labels) drops.Origin) (*drops.List, []drops.Job) {
	dropped := &drops.List{}

	for _, t := range all {
		for _, series := range t.series {
			if t.dropped && series.active {
				dropped.Add(originOf(series.Labels), t.name, pricing.Facts{Interval: series.interval}, s.weight(series.Series))
			}
		}
	}

	return dropped, dropped.Jobs(s.Fleet == nil, func(part pricing.Tally) (int64, float64) {
		return 0, savedUSD * part.Series / (dropped.Series + dropped.Unreached)
	})
}

// trialOrigin returns the jobs that bring a series in the configuration to try out. That has the server's
// own jobs if it showed them, and else one for each job label.
func (s *study) trialOrigin(series labels.Labels) drops.Origin {
	if s.source.Configuration != nil {
		return s.source.OriginOf(series)
	}

	return s.source.ByJobLabel(series)
}

// scrapeConfigs returns a job for each that the data has, with the targets given or else the data's.
func (s *study) scrapeConfigs(p plan, dropped []drops.Job, targets []string) ([]scrapeConfig, error) {
	intervals, instances := map[string]time.Duration{}, map[string][]string{}

	for _, m := range s.metrics {
		for _, series := range m.series {
			if !m.scraped || !series.active {
				continue
			}

			for _, job := range s.trialOrigin(series.Labels).Jobs {
				intervals[job] = min(series.interval, cmp.Or(intervals[job], series.interval))

				if instance := series.Labels.Get(model.InstanceLabel); instance != "" && !strings.Contains(instance, "/") {
					instances[job] = append(instances[job], instance)
				}
			}
		}
	}

	var configs []scrapeConfig

	for _, job := range slices.Sorted(maps.Keys(intervals)) {
		own := s.source.Configuration.Job(job)
		config := scrapeConfig{JobName: job, ScrapeInterval: model.Duration(max(intervals[job], p.interval)), HonorLabels: own.HonorLabels}

		config.StaticConfigs = []staticConfig{{Targets: slices.Compact(slices.Sorted(slices.Values(instances[job])))}}
		if listed := s.listedTargets(job); len(listed) > 0 && s.source.Configuration != nil {
			config.StaticConfigs = listed
		}

		if len(targets) > 0 {
			config.StaticConfigs = []staticConfig{{Targets: targets, Labels: config.StaticConfigs[0].Labels}}
			delete(config.StaticConfigs[0].Labels, model.InstanceLabel)
		}

		var before, sampling yaml.Node
		if err := cmp.Or(before.Encode(own.Relabelling), sampling.Encode(s.sampling(p))); err != nil {
			return nil, err
		}

		config.Relabelling = before.Content
		if at := slices.IndexFunc(dropped, func(other drops.Job) bool { return other.Name == job }); at >= 0 {
			config.Relabelling = append(config.Relabelling, drops.Rules(dropped[at], s.source.Matchers).Content...)
		}
		config.Relabelling = append(config.Relabelling, sampling.Content...)

		configs = append(configs, config)
	}

	return configs, nil
}

// listedTargets returns a job's targets as the server lists them, without the parameters of their URLs, which may be secret.
func (s *study) listedTargets(job string) (configs []staticConfig) {
	for _, key := range slices.SortedFunc(maps.Keys(s.source.Targets), promdata.TargetKey.Compare) {
		for _, target := range s.source.Targets[key] {
			if address, err := url.Parse(target.URL); err == nil && target.Pool == job {
				names := target.Labels.Map()
				names[model.SchemeLabel], names[model.MetricsPathLabel] = address.Scheme, address.Path

				configs = append(configs, staticConfig{Targets: []string{address.Host}, Labels: names})
			}
		}
	}

	return configs
}

// forwarding sends on everything but the series that rules replace, and gives the replacements their names.
//
// rate() extrapolates to the end of its range only while the last sample is under 1.1 intervals old. With
// Prometheus's default deadline of 5s for a batch it is often older, and the store's rates would read low.
func (s *study) forwarding(all []reduced, storeURL string, interval time.Duration) []remoteWrite {
	var names []string

	for _, t := range all {
		if t.replaced {
			names = append(names, regexp.QuoteMeta(t.name))
		}
	}

	replaced, name := "("+strings.Join(names, "|")+")", []string{model.MetricNameLabel}
	replacements := replaced + "(?:" + aggregateSuffix + "|" + windowSuffix + ")"
	deadline := min(max(interval/50, 10*time.Millisecond), 5*time.Second)

	drop := relabelStep{Action: relabel.Drop, SourceLabels: name, Regex: replaced + "(?:" + settledSuffix + ")?"}
	if len(s.jobs.confined) > 0 {
		drop.SourceLabels, drop.Regex = []string{model.MetricNameLabel, model.JobLabel}, drop.Regex+";"+s.jobs.pattern()
	}

	return []remoteWrite{{URL: storeURL, NativeHistograms: true, Queue: queueConfig{model.Duration(deadline)}, Relabelling: []relabelStep{
		drop,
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
		series := s.selectorOf(t.name)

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
			settled, one, two := s.selectorOf(t.name+settledSuffix), " offset "+interval.String(), " offset "+(2*interval).String()

			record(t, settledSuffix, counterRule, settled, labelList(t.removed), series, one, two)
			record(t, aggregateSuffix, counterRule, settled, labelList(t.removed), series, "", one)
		default:
			record(t, aggregateSuffix, "%s without (%s) (%s)", t.function, labelList(t.removed), series)
		}
	}

	return group
}

// needs says which Prometheus a plan's configuration needs, beyond what the drops state.
func (s *study) needs(p plan, all []reduced) []string {
	unusual := func(name string) bool { return !model.LegacyValidation.IsValidLabelName(name) }
	recordsUnusual := func(t reduced) bool { return t.replaced && !model.LegacyValidation.IsValidMetricName(t.name) }
	quotes := func(t reduced) bool {
		return t.replaced && (needsQuotes(t.name) || slices.ContainsFunc(t.removed, unusual))
	}

	var version string

	switch {
	case slices.ContainsFunc(all, recordsUnusual):
		version = "3.2 or later, for UTF-8 in the names of recording rules"
	case slices.ContainsFunc(all, quotes) || p.oneIn > 0 && unusual(s.ResourceLabel):
		version = "3.0 or later, for quoted and UTF-8 names"
	case p.window > 0:
		version = "2.53 or later, for query_offset"
	case s.forwards(p):
		version = "2.40 or later, for send_native_histograms"
	case p.dropUnused:
		return nil
	default:
		return []string{"The configuration works with any Prometheus 2 or 3."}
	}

	return []string{"The server that scrapes needs Prometheus " + version + "."}
}

// selectorOf writes in PromQL the series of a metric, in the jobs to which aggregation is confined.
func (s *study) selectorOf(name string) string {
	var matchers []string

	if needsQuotes(name) {
		name, matchers = "", []string{fmt.Sprintf("%q", name)}
	}
	if len(s.jobs.confined) > 0 {
		matchers = append(matchers, fmt.Sprintf("job=~%q", s.jobs.pattern()))
	}
	if len(matchers) == 0 {
		return name
	}

	return name + "{" + strings.Join(matchers, ", ") + "}"
}

// needsQuotes reports whether a metric's name is a keyword of PromQL, or has other characters than it allows.
func needsQuotes(name string) bool {
	parsed, err := queries.Parser().ParseExpr(name + "[1m]")
	_, isRange := parsed.(*parser.MatrixSelector)

	return err != nil || !isRange || !model.LegacyValidation.IsValidMetricName(name)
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
