package reduce

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/prometheus/prometheus/promql"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/internal/replay"
)

// A dashboard's query is run at so many instants, and has changed if its values are off by more than this share.
const (
	queryInstants  = 12
	queryTolerance = 0.05
)

// A QueryLoss names the panels and variables whose queries go empty, and those whose results change.
type QueryLoss struct {
	Empty   []string `json:"empty"`
	Changed []string `json:"changed"`

	count int // of queries, of which a panel can have several
}

// A baseline is what the rules and dashboards do on the full data.
type baseline struct {
	outcomes []replay.Outcome

	// alerts and panels are what to compare, and summaries describe the alerts.
	alerts    []alert
	summaries []Alert
	panels    []answered

	// unrun are the logged queries, and the panels that cannot be run or return nothing. They are checked by reading them.
	unrun []queries.Reader
}

// An alert is an alerting rule, or another query that something acts on, such as an autoscaler's.
type alert struct {
	name     string
	interval time.Duration

	// uses include those of the recording rules behind the query.
	uses []queries.Use

	// rule is its index among the rules that are replayed, or -1. periods are when it fires on the full data.
	rule    int
	periods []replay.Episode
}

type answered struct {
	queries.Panel

	answer promql.Matrix

	// varies is set if other values of its variables give other queries than the one that was run.
	varies bool
}

func (s *study) replayFull(ctx context.Context) error {
	// Evaluations fall just before the scrapes of a longer interval, which is the worst case for lateness.
	s.replayer = replay.New(replay.Config{
		Rules:       s.pacedRules(),
		Start:       s.Start - 1,
		End:         s.Start + s.Replayed.Milliseconds() - 1,
		Interval:    s.EvaluationInterval,
		WriteAlerts: len(s.queries.Uses("ALERTS"))+len(s.queries.Uses("ALERTS_FOR_STATE")) > 0,
	})

	s.full.summaries = []Alert{}

	all, err := s.apply(plan{})
	if err != nil {
		return err
	}

	var store replay.Store
	if s.full.outcomes, store, err = s.replayer.Run(ctx, storeOf(all)); err != nil {
		return err
	}

	for i, rule := range s.queries.Rules {
		if err := s.full.outcomes[i].Err; err != nil {
			s.warn("rule %s fails on the full data: %v", rule.Name, err)
		}

		if rule.Alerting && !s.onlyCountsSeries(rule.Uses) {
			a := alert{name: rule.Name, interval: rule.Interval, uses: rule.Uses, rule: i, periods: s.full.outcomes[i].Episodes}
			s.full.alerts = append(s.full.alerts, a)
		}
	}

	for _, other := range s.queries.Others {
		switch other.Kind {
		case queries.KindAlert, queries.KindManifest:
			// The query of a template is a part of its alert, and one of Grafana's alerts can have several.
			at := slices.IndexFunc(s.full.alerts, func(a alert) bool { return a.name == other.Name && (a.rule < 0 || other.Through != "") })
			if at < 0 {
				at, s.full.alerts = len(s.full.alerts), append(s.full.alerts, alert{name: other.Name, rule: -1})
			}

			s.full.alerts[at].uses = slices.Concat(s.full.alerts[at].uses, other.Uses)
		case queries.KindRecording:
			s.full.unrun = append(s.full.unrun, other)
		case queries.KindLog:
			s.full.unrun = append(s.full.unrun, queries.Reader{Reason: queries.Reason{Name: "logged query at " + other.Place}, Uses: other.Uses})
		}
	}

	for i, a := range s.full.alerts {
		s.full.alerts[i].uses = s.queries.Behind(a.uses)
		s.full.summaries = append(s.full.summaries, Alert{Name: a.name, Fired: len(a.periods), HasData: s.hasData(s.full.alerts[i].uses)})
	}

	for _, panel := range s.queries.Panels {
		s.addPanel(ctx, store, panel)
	}

	return ctx.Err()
}

func (s *study) addPanel(ctx context.Context, store replay.Store, panel queries.Panel) {
	if ctx.Err() != nil || s.onlyCountsSeries(panel.Uses) {
		return
	}

	answer := s.ask(ctx, store, panel, s.Interval)
	if len(answer) == 0 {
		// A panel of errors is empty until the first one, and must work then.
		s.full.unrun = append(s.full.unrun, queries.Reader{Reason: queries.Reason{Name: panel.Name}, Uses: s.queries.Behind(panel.Uses)})
		return
	}

	expression, _ := panel.Expr(s.Interval, s.Replayed)
	s.full.panels = append(s.full.panels, answered{Panel: panel, answer: answer, varies: len(panel.Uses) > len(queries.UsesOf(expression))})
}

func (s *study) hasData(uses []queries.Use) bool {
	return slices.ContainsFunc(s.metrics, func(m *metric) bool {
		return !m.derived && slices.ContainsFunc(uses, func(use queries.Use) bool { return s.matches(use, m) })
	})
}

// pacedRules returns the rules, with those that only dashboards read slowed to a
// server's default pace, since their queries are run at only a few instants.
func (s *study) pacedRules() []queries.Rule {
	var alerting []queries.Use

	for _, rule := range s.queries.Rules {
		if rule.Alerting {
			alerting = append(alerting, rule.Uses...)
		}
	}
	alerting = s.queries.Behind(alerting)

	rules := slices.Clone(s.queries.Rules)
	for i, rule := range rules {
		if !rule.Alerting && rule.Interval == 0 && !slices.ContainsFunc(alerting, rule.Feeds) {
			rules[i].Interval = max(s.EvaluationInterval, min(time.Minute, s.Replayed/queryInstants))
		}
	}

	return rules
}

// onlyCountsSeries reports whether a query, with the recording rules behind it, is a census and nothing more.
func (s *study) onlyCountsSeries(uses []queries.Use) bool {
	uses = slices.DeleteFunc(s.queries.Behind(uses), s.isRecorded)

	return len(uses) > 0 && !slices.ContainsFunc(uses, func(use queries.Use) bool { return !use.Census })
}

// isRecorded reports whether a selector reads what a rule writes.
func (s *study) isRecorded(use queries.Use) bool {
	return slices.ContainsFunc(s.queries.Rules, func(writer queries.Rule) bool { return writer.Feeds(use) })
}

// storeOf returns the series that rules read.
func storeOf(all []reduced) replay.Store {
	store := replay.Store{}

	for _, t := range all {
		if !t.derived {
			store[t.name] = replay.Metric{Series: seriesOf(t.kept), Version: t.version}
		}
	}

	return store
}

// seriesOf leaves out native histograms, whose counts would give a query wrong results.
func seriesOf(outputs []output) []*cost.Series {
	series := make([]*cost.Series, 0, len(outputs))

	for i := range outputs {
		if outputs[i].members[0].native == nil {
			series = append(series, &outputs[i].Series)
		}
	}

	return series
}

// replay fills in what an option does to alerts and dashboards. Under windows,
// rules have run on the raw samples, and dashboards look at older ones.
func (s *study) replay(ctx context.Context, option *Option, all []reduced) error {
	p := option.plan

	outcomes, store, err := s.replayer.Run(ctx, storeOf(all))
	if err != nil {
		return err
	}

	option.Alerts = s.compareAlerts(p, all, outcomes)
	option.KeepsAlerts = option.Alerts.keeps(s.MaxDelay)

	for _, t := range all {
		if t.windows != nil {
			store[t.name] = replay.Metric{Series: seriesOf(t.windows), Version: t.version + p.window.String()}
		}
	}

	option.Queries = QueryLoss{Empty: []string{}, Changed: []string{}}

	for _, panel := range s.full.panels {
		switch answer := s.ask(ctx, store, panel.Panel, cmp.Or(p.window, s.interval(p))); {
		case len(answer) == 0:
			option.Queries.note(&option.Queries.Empty, panel.Name)
		case differ(panel.answer, answer, s.Start+s.Interval.Milliseconds()), panel.varies && s.takesFrom(panel.Uses, p, all):
			option.Queries.note(&option.Queries.Changed, panel.Name)
		}
	}

	for _, query := range s.full.unrun {
		if s.takesFrom(query.Uses, p, all) {
			option.Queries.note(&option.Queries.Changed, query.Name)
		}
	}

	return ctx.Err()
}

// takesFrom reports whether a plan removes series, labels or resolution that some selectors need.
func (s *study) takesFrom(uses []queries.Use, p plan, all []reduced) bool {
	for _, t := range all {
		if !t.changedBy(p) {
			continue
		}

		for _, use := range uses {
			if !use.Reads(t.name) {
				continue
			}

			seen, spacing := s.seenBy(use, t), p.window
			if p.interval > seen.interval {
				spacing = max(spacing, p.interval)
			}

			if tooCoarse := spacing > 0 && riskOfInterval(use, true, spacing) != ""; tooCoarse || s.riskIn(seen, use) != "" {
				return true
			}
		}
	}

	return false
}

func (l *QueryLoss) note(names *[]string, name string) {
	l.count++

	if !slices.Contains(*names, name) {
		*names = append(*names, name)
	}
}

// ask runs a panel's query. One that fails shows nothing, as in Grafana.
func (s *study) ask(ctx context.Context, store replay.Store, panel queries.Panel, interval time.Duration) promql.Matrix {
	expression, ok := panel.Expr(interval, s.Replayed)
	if !ok {
		return nil
	}

	return s.replayer.Query(ctx, store, expression, queryInstants).Series
}

// differ reports whether two results have different series, or values that are too far apart. A missing point counts as 0.
// It leaves out the points before from, when no aggregate has been recorded yet.
func differ(full, after promql.Matrix, from int64) bool {
	if len(full) != len(after) {
		return true
	}

	byLabels := make(map[uint64][]promql.FPoint, len(after))
	for _, series := range after {
		byLabels[series.Metric.Hash()] = series.Floats
	}

	var difference, size float64

	for _, series := range full {
		points, found := byLabels[series.Metric.Hash()]
		if !found {
			return true
		}

		gaps := map[int64]float64{}
		for _, point := range series.Floats {
			if finite(point.F) && point.T >= from {
				gaps[point.T] += point.F
				size += math.Abs(point.F)
			}
		}
		for _, point := range points {
			if finite(point.F) && point.T >= from {
				gaps[point.T] -= point.F
			}
		}

		for _, gap := range gaps {
			difference += math.Abs(gap)
		}
	}

	return difference > queryTolerance*size
}
