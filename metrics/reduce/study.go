package reduce

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/internal/replay"
	"github.com/watchbill/watchbill/metrics/internal/samples"
)

// A study is the data, arranged for trying one plan after another.
type study struct {
	Data
	Options

	queries *queries.Set
	metrics []*metric          // by name
	table   *cardinality.Table // of the active series that are scraped

	replayer *replay.Replayer
	full     baseline
	details  replay.Memo[detail]
}

// A metric is the series of one name, before thinning.
type metric struct {
	name    string
	series  []*source
	labels  []string
	counter bool

	// interval is the shortest of its series'.
	interval time.Duration

	// scraped is false for what Prometheus writes itself, which no relabelling reaches.
	scraped bool

	// derived is set if the given rules write the metric. A replay makes it afresh.
	derived bool

	unused bool
}

// recorded reports whether some rule writes the metric, at a pace that no scrape sets.
func (m *metric) recorded() bool {
	return m.derived || strings.Contains(m.name, ":") || strings.HasPrefix(m.name, "ALERTS")
}

// sinks reports whether most of the metric's falls are too small for resets, as in a gauge whose name ends in _total.
func (m *metric) sinks() bool {
	small, all := 0, 0

	for _, series := range m.series {
		for i := 1; i < len(series.Values); i++ {
			if now, before := series.Values[i], series.Values[i-1]; now < before {
				if all++; now > before/2 {
					small++
				}
			}
		}
	}

	return 2*small > all
}

// A source is one series before thinning.
type source struct {
	cost.Series

	interval time.Duration
	active   bool

	// initial is what a counter had counted before the data began.
	initial     float64
	peak, total float64
	oscillation oscillation
}

func newStudy(data Data, options Options) (*study, error) {
	options, err := options.withDefaults(data)
	if err != nil {
		return nil, err
	}

	s := &study{Data: data, Options: options, table: cardinality.NewTable()}
	s.Replayed = min(cmp.Or(s.Replayed, s.Length), s.Length)

	if s.queries, err = s.loadQueries(); err != nil {
		return nil, err
	}
	s.Warnings = slices.Concat(s.Warnings, s.queries.Warnings())

	s.arrange()

	foreign := func(m *metric) bool { return m.scraped && !strings.HasPrefix(m.name, "watchbill_") }
	if len(s.Rules) == 0 && len(s.queries.Rules) > 0 && slices.ContainsFunc(s.metrics, foreign) {
		s.Warnings = append(s.Warnings, "the data has other metrics than Watchbill's, and only Watchbill's alerts were checked; give yours with --rules")
	}

	if s.ResourceLabel != "" && s.table.Carrying(s.ResourceLabel) == 0 {
		return nil, fmt.Errorf("--resource-label %s: no series carries that label; %s", s.ResourceLabel, s.table.Suggest(s.ResourceLabel))
	}
	s.ResourceLabel = cmp.Or(s.ResourceLabel, metrics.LabelPipeline)

	return s, nil
}

// loadQueries reads the rules and dashboards given, and the defaults for those that are not.
func (s *study) loadQueries() (*queries.Set, error) {
	ours := slices.ContainsFunc(s.Series, func(series cost.Series) bool { return ofPipelines(series.Labels.Get(model.MetricNameLabel)) })
	if !ours {
		return queries.Load(s.Rules, s.Dashboards)
	}

	rules, dashboards := s.Rules, s.Dashboards
	if len(rules) == 0 {
		rules = s.DefaultRules
	}
	if len(dashboards) == 0 {
		dashboards = s.DefaultDashboards
	}

	set, err := queries.Load(rules, dashboards)
	if err != nil || len(s.Rules) == 0 || len(s.Dashboards) > 0 {
		return set, err
	}

	// The default dashboards read the default recording rules, whatever alerts are given.
	defaults, err := queries.Load(s.DefaultRules, nil)
	if err != nil {
		return nil, err
	}

	set.Rules = append(set.Rules, slices.DeleteFunc(defaults.Rules, func(rule queries.Rule) bool {
		return rule.Alerting || slices.ContainsFunc(set.Rules, func(given queries.Rule) bool { return given.Writes(rule.Name) })
	})...)

	return set, nil
}

// ofPipelines reports whether the name is that of one of the metrics of Watchbill's pipelines.
func ofPipelines(name string) bool {
	return slices.ContainsFunc(metrics.All(), func(m metrics.Metric) bool { return m.OfPipeline() && m.Name() == name })
}

// arrange sorts the series into metrics, and measures each.
func (s *study) arrange() {
	byName := map[string]*metric{}

	for _, series := range s.Series {
		name := series.Labels.Get(model.MetricNameLabel)
		if byName[name] == nil {
			byName[name] = &metric{name: name, interval: math.MaxInt64}
		}

		if len(series.Times) > 0 {
			byName[name].series = append(byName[name].series, &source{Series: series})
		}
	}

	for _, name := range slices.Sorted(maps.Keys(byName)) {
		m := byName[name]
		m.counter = samples.Counter(name, func(other string) bool { return byName[other] != nil }) && !m.sinks() ||
			s.Fleet == nil && slices.ContainsFunc(s.queries.Uses(name), queries.Use.ReadsCounter)
		m.derived = slices.ContainsFunc(s.queries.Rules, func(rule queries.Rule) bool { return rule.Writes(name) })
		m.scraped = !m.derived && !queries.MadeByPrometheus(name)
		m.unused = m.scraped && (len(s.Rules)+len(s.Dashboards) > 0 || ofPipelines(name)) && s.queries.Unused(name)

		all := cardinality.NewTable()
		for _, series := range m.series {
			s.measureSource(series, m)
			m.interval = min(m.interval, series.interval)

			all.Add(series.Labels)
			if m.scraped && series.active {
				s.table.Add(series.Labels)
			}
		}

		m.labels = all.Labels()
		s.metrics = append(s.metrics, m)
	}
}

func (s *study) measureSource(series *source, m *metric) {
	series.interval = cmp.Or(samples.Interval(series.Times), s.Interval)
	series.active = samples.Active(series.Series, s.end())

	if !m.counter {
		series.peak = peakOf(series.Values)
		series.oscillation = findOscillation(series.Series)

		return
	}

	if series.Times[0] < s.Start+series.interval.Milliseconds()*3/2 && finite(series.Values[0]) {
		series.initial = series.Values[0]
	}
	series.total = countedBy(series.Values) - series.initial
}

// end returns the time of the last scrape.
func (s *study) end() int64 {
	return s.Start + (s.Length - s.Interval).Milliseconds()
}

// weight returns how many series one stands for.
func (s *study) weight(series cost.Series) float64 {
	if s.Fleet != nil && s.Fleet.Scale > 1 && series.Labels.Has(metrics.LabelPipeline) {
		return s.Fleet.Scale
	}

	return 1
}

// function returns how a metric's series are aggregated.
func (s *study) function(m *metric) string {
	if m.counter {
		return queries.SumOfRises
	}

	return s.Gauges
}
