package reduce

import (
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

	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// Suffixes of the names that recording rules write. The first two are taken off again on the way to the store.
const (
	aggregateSuffix = ":aggregated"
	windowSuffix    = ":window"
	minSuffix       = ":min"
	maxSuffix       = ":max"
)

// These are the parts of Prometheus's configuration that are written. Its own types would print every default.
// Retention is not among them: loading a file must not delete anybody's samples.
type (
	prometheusConfig struct {
		Global        globalConfig   `yaml:"global"`
		RuleFiles     []string       `yaml:"rule_files,omitempty"`
		ScrapeConfigs []scrapeConfig `yaml:"scrape_configs,omitempty"`
		RemoteWrite   []remoteWrite  `yaml:"remote_write,omitempty"`
	}

	globalConfig struct {
		EvaluationInterval model.Duration `yaml:"evaluation_interval"`
	}

	scrapeConfig struct {
		JobName        string         `yaml:"job_name"`
		ScrapeInterval model.Duration `yaml:"scrape_interval"`
		StaticConfigs  []staticConfig `yaml:"static_configs"`
		Relabelling    []relabelStep  `yaml:"metric_relabel_configs,omitempty"`
	}

	staticConfig struct {
		Targets []string `yaml:"targets"`
	}

	remoteWrite struct {
		URL              string        `yaml:"url"`
		NativeHistograms bool          `yaml:"send_native_histograms"`
		Relabelling      []relabelStep `yaml:"write_relabel_configs"`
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

// namesOf returns a pattern for the names of the metrics that are chosen, which is empty if none is.
func namesOf(all []thinned, chosen func(thinned) bool) string {
	var names []string

	for _, t := range all {
		if chosen(t) {
			names = append(names, regexp.QuoteMeta(t.name))
		}
	}

	return strings.Join(names, "|")
}

// dropping returns the step that drops the metrics of a pattern, if there is one.
func dropping(names string) []relabelStep {
	if names == "" {
		return nil
	}

	return []relabelStep{{Action: relabel.Drop, SourceLabels: []string{model.MetricNameLabel}, Regex: names}}
}

// scrapeConfigs returns a job for each that the data has, with the targets given or else the data's.
func (s *study) scrapeConfigs(p plan, all []thinned, targets []string) []scrapeConfig {
	intervals, instances := map[string]time.Duration{}, map[string][]string{}

	for _, m := range s.metrics {
		for _, series := range m.series {
			if !m.scraped || !series.active {
				continue
			}

			job := series.Labels.Get(model.JobLabel)
			if _, known := intervals[job]; !known || series.interval < intervals[job] {
				intervals[job] = series.interval
			}

			if instance := series.Labels.Get(model.InstanceLabel); instance != "" && !strings.Contains(instance, "/") {
				instances[job] = append(instances[job], instance)
			}
		}
	}

	var configs []scrapeConfig

	for _, job := range slices.Sorted(maps.Keys(intervals)) {
		config := scrapeConfig{
			JobName:        job,
			ScrapeInterval: model.Duration(max(intervals[job], p.interval)),
			StaticConfigs:  []staticConfig{{Targets: targets}},
			Relabelling:    append(dropping(namesOf(all, func(t thinned) bool { return t.dropped })), s.sampling(p)...),
		}
		if job == "" {
			config.JobName = "(no job)"
		}
		if len(targets) == 0 {
			config.StaticConfigs[0].Targets = slices.Compact(slices.Sorted(slices.Values(instances[job])))
		}

		configs = append(configs, config)
	}

	return configs
}

// forwarding sends on everything but the series that rules replace, and gives the replacements their names.
func forwarding(all []thinned, url string) []remoteWrite {
	replaced := namesOf(all, func(t thinned) bool { return t.replaced })

	return []remoteWrite{{URL: url, NativeHistograms: true, Relabelling: append(dropping(replaced), relabelStep{
		Action:       relabel.Replace,
		SourceLabels: []string{model.MetricNameLabel},
		Regex:        "(" + replaced + ")(?:" + aggregateSuffix + "|" + windowSuffix + ")",
		TargetLabel:  model.MetricNameLabel,
	})}}
}

// recordingRules returns the rules that aggregate, or that make windows.
func (s *study) recordingRules(p plan, all []thinned) rulefmt.RuleGroup {
	// Rules run a scrape behind, so that no sample arrives after the evaluation that should have counted it.
	offset := model.Duration(s.interval(p))
	group := rulefmt.RuleGroup{Name: "watchbill-reduce", Interval: model.Duration(max(p.window, s.interval(p))), QueryOffset: &offset}

	record := func(t thinned, suffix, format string, arguments ...any) {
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
			// A plain sum would fall when one series resets or ends, which rate() takes for a reset of the whole.
			record(t, aggregateSuffix, "last_over_time(%[1]s[1h])\n  + sum without (%[2]s) ((%[3]s - last_over_time(%[3]s[1h] offset %[4]s)) >= 0 or %[3]s)\n"+
				"or sum without (%[2]s) (%[3]s)", selectorOf(t.name+aggregateSuffix), labelList(t.off), series, group.Interval)
		default:
			record(t, aggregateSuffix, "%s without (%s) (%s)", s.Gauges, labelList(t.off), series)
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
