package reduce

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/internal/replay"
	"github.com/watchbill/watchbill/metrics/internal/sources"
)

// A study is the data, arranged for trying one plan after another.
type study struct {
	Data
	Options

	source  *sources.Source
	queries *queries.Usage
	metrics []*metric          // by name
	table   *cardinality.Table // of the active series that are scraped
	jobs    jobs

	replayer *replay.Replayer
	full     baseline
	details  replay.Memo[detail]
}

// A metric is the series of one name, before reduction.
type metric struct {
	name    string
	series  []*source
	labels  []string
	counter bool

	// function is how its series are aggregated.
	function string

	// native is set if some of the series are native histograms. Only their counts are held, so no rule can be made of them.
	native bool

	// interval is the shortest of its series'.
	interval time.Duration

	// scraped is false for what Prometheus writes itself, which no relabelling reaches.
	scraped bool

	// derived is set if the given rules write the metric. A replay makes it afresh.
	derived bool

	// ended is set if none of the series is active, so that there is nothing to save.
	ended bool

	// unused is set if the metric can be dropped. unclear is something that reads it in an unknown way, or "".
	unused  bool
	unclear string
}

// recorded reports whether some rule writes the metric, at a pace that no scrape sets.
func (m *metric) recorded() bool {
	return m.derived || !m.scraped && strings.Contains(m.name, ":") || strings.HasPrefix(m.name, "ALERTS")
}

// fallsLikeGauge reports whether most of the metric's falls are too small for resets, as in a gauge whose name ends in _total.
func (m *metric) fallsLikeGauge() bool {
	small, all := 0, 0

	for _, series := range m.series {
		for i := 1; i < len(series.Values); i++ {
			if now, before := series.Values[i], series.Values[i-1]; now < before {
				all++

				if now > before/2 {
					small++
				}
			}
		}
	}

	return 2*small > all
}

// A source is one series before reduction.
type source struct {
	cost.Series

	interval time.Duration
	active   bool
	native   *native // nil for floats

	// pushed is set if the server shows its jobs, and none of them can bring the series. No interval or sampling reaches it.
	pushed bool

	// initial is what a counter had counted before the data began.
	initial     float64
	peak, total float64
	oscillation oscillation
}

func newStudy(ctx context.Context, data *Data, options Options) (*study, error) {
	source, err := sources.Open(ctx, options.Inputs, options.Prices)
	if err != nil {
		return nil, err
	}

	if data == nil {
		if data, err = read(ctx, source, options); err != nil {
			return nil, err
		}
	}

	if options, err = options.withDefaults(data); err != nil {
		return nil, err
	}

	s := &study{Data: *data, Options: options, source: source, table: cardinality.NewTable()}
	s.Replayed = min(cmp.Or(s.Replayed, s.Length), s.Length)

	if err := s.addDefaultQueries(); err != nil {
		return nil, err
	}

	s.arrange()

	foreign := func(m *metric) bool { return m.scraped && !strings.HasPrefix(m.name, "watchbill_") }
	if !s.givenRules() && len(s.queries.Rules) > 0 && slices.ContainsFunc(s.metrics, foreign) && s.ours() {
		s.queries.MarkOnlyOwnRules()
	}

	if s.ResourceLabel != "" && s.table.Carrying(s.ResourceLabel) == 0 {
		return nil, setting.Errorf("{resource label} %s: no series carries that label; %s", s.ResourceLabel, s.table.Suggest(s.ResourceLabel))
	}
	s.ResourceLabel = cmp.Or(s.ResourceLabel, metrics.LabelPipeline)

	return s, nil
}

// ours reports whether the data has the series of Watchbill's pipelines.
func (s *study) ours() bool {
	return slices.ContainsFunc(s.Series, func(series cost.Series) bool { return ofPipelines(series.Labels.Get(model.MetricNameLabel)) })
}

func (s *study) givenRules() bool {
	return len(s.Rules) > 0 || s.Server != nil
}

func (s *study) givenDashboards() bool {
	return len(s.Dashboards)+len(s.QueryLogs) > 0 || s.Grafana != nil
}

// addDefaultQueries adds Watchbill's own rules and dashboards, in place of any that were not given.
func (s *study) addDefaultQueries() error {
	if !s.ours() {
		return nil
	}

	defaults, err := queries.Load(s.DefaultRules, s.DefaultDashboards)
	if err != nil {
		return err
	}

	set := s.source.Queries

	// The default dashboards read the default recording rules, whatever alerts are given.
	set.Rules = append(set.Rules, slices.DeleteFunc(defaults.Rules, func(rule queries.Rule) bool {
		given := slices.ContainsFunc(set.Rules, func(given queries.Rule) bool { return given.Writes(rule.Name) })

		return s.givenRules() && (rule.Alerting || given || s.givenDashboards())
	})...)

	if !s.givenDashboards() {
		set.Panels = append(set.Panels, defaults.Panels...)
	}

	return nil
}

// ofPipelines reports whether the name is that of one of the metrics of Watchbill's pipelines.
func ofPipelines(name string) bool {
	return slices.ContainsFunc(metrics.All(), func(m metrics.Metric) bool { return m.OfPipeline() && m.Name() == name })
}

// arrange sorts the series into metrics, matches the queries against them, and measures each.
func (s *study) arrange() {
	all, byName := cardinality.NewTable(), map[string]*metric{}

	for _, series := range s.Series {
		name := series.Labels.Get(model.MetricNameLabel)
		if byName[name] == nil {
			byName[name] = &metric{name: name, interval: math.MaxInt64}
		}

		m, one := byName[name], &source{Series: series, native: s.natives[series.Labels.Hash()]}
		m.series, m.native = append(m.series, one), m.native || one.native != nil
		all.Add(series.Labels)
	}

	s.queries = s.source.Queries.Against(all, false)
	s.queries.MarkAllAtStake()
	s.Warnings = slices.Concat(s.Warnings, s.queries.Warnings())

	for _, name := range slices.Sorted(maps.Keys(byName)) {
		m := byName[name]
		m.labels = all.Metric(name).Labels()
		m.counter = m.native || promdata.IsCounter(name, all.Has) && !m.fallsLikeGauge() ||
			s.Fleet == nil && slices.ContainsFunc(s.queries.Uses(name), queries.Use.ReadsCounter)
		m.function = s.chooseFunction(m)
		m.derived = slices.ContainsFunc(s.queries.Rules, func(rule queries.Rule) bool { return rule.Writes(name) })
		m.scraped = !m.derived && s.queries.Scraped(name)

		for _, series := range m.series {
			s.measureSource(series, m)
			m.interval = min(m.interval, series.interval)

			if m.scraped && series.active {
				s.table.Add(series.Labels)
			}
		}

		m.ended = s.Fleet == nil && !slices.ContainsFunc(m.series, func(series *source) bool { return series.active })
		m.unused = m.scraped && !m.ended && (s.queries.Given || ofPipelines(name)) && s.queries.Unused(name)

		if reason, found := s.queries.Unclear(name); found && m.scraped {
			m.unclear = reason.String()
		}

		s.metrics = append(s.metrics, m)
	}

	s.jobs = s.findJobs()
}

func (s *study) measureSource(series *source, m *metric) {
	interval, active := s.active[series.Labels.Hash()]

	series.interval = cmp.Or(promdata.Interval(series.Times), interval, s.Interval)
	series.active = active || s.active == nil && promdata.IsActive(series.Series, s.end())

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

// chooseFunction aggregates a gauge as its queries do, if those that aggregate it agree.
func (s *study) chooseFunction(m *metric) string {
	if m.counter {
		return queries.SumOfIncreases
	}

	uses := s.queries.Uses(m.name)
	folds := slices.DeleteFunc([]string{"sum", "max", "min"}, func(fold string) bool {
		return !slices.ContainsFunc(uses, func(use queries.Use) bool { return use.Fold == fold })
	})

	if len(folds) == 1 && s.Fleet == nil {
		return folds[0]
	}

	return s.Gauges
}
