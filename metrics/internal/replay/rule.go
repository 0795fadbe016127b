package replay

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/rules"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// A running rule is one of Prometheus's, with what it has done so far.
type running struct {
	queries.Rule
	Outcome

	rule  rules.Rule
	query rules.QueryFunc

	next, interval int64
	series         map[uint64]*cost.Series // written, by the hash of their labels
	firing         map[uint64]int          // the latest of each alert's Episodes
}

// evaluate runs a batch of rules in step with each other, over a store of its own.
func (r *Replayer) evaluate(ctx context.Context, batch []int, store Store) []Outcome {
	alone := len(batch) == 1 && !feeds(r.Rules[batch[0]], r.Rules[batch[0]])

	all := make([]*running, len(batch))
	for i, index := range batch {
		all[i] = r.start(ctx, r.Rules[index], store, alone)
	}

	for ctx.Err() == nil {
		due := slices.MinFunc(all, func(a, b *running) int { return cmp.Compare(a.next, b.next) })
		if due.next > r.End {
			break
		}

		for _, series := range due.step(ctx) {
			if !alone {
				store.add(series.Labels.Get(model.MetricNameLabel), "", series)
			}
		}
	}

	outcomes := make([]Outcome, len(all))
	for i, rule := range all {
		outcomes[i] = rule.Outcome
	}

	return outcomes
}

func (r *Replayer) start(ctx context.Context, rule queries.Rule, store Store, alone bool) *running {
	run := &running{
		Rule:     rule,
		Outcome:  Outcome{written: map[string][]*cost.Series{}},
		query:    rules.EngineQueryFunc(r.engine, store),
		interval: cmp.Or(rule.Interval, r.Interval).Milliseconds(),
		series:   map[uint64]*cost.Series{},
		firing:   map[uint64]int{},
	}
	run.next = r.Start + run.interval

	if offset := rule.QueryOffset.Milliseconds(); alone && !r.stepwise && run.next <= r.End && !readsItsRange(rule.Expr) {
		// After an error the instant queries find out which evaluations fail.
		if answer := r.over(ctx, store, rule.Expr.String(), run.next-offset, r.End-offset, run.interval); answer.Err == nil {
			run.query = answerFrom(answer.Series, rule.Expr.String(), run.query)
		}
	}

	if !rule.Alerting {
		run.rule = rules.NewRecordingRule(rule.Name, rule.Expr, rule.Labels)
		return run
	}

	// Prometheus compiles each label of each alert as a template at each
	// evaluation, which takes most of a replay's time. Plain labels go round that.
	plain, templates := splitLabels(rule.Labels)
	run.query = withLabels(plain, rule.Expr.String(), run.query)

	// Only a "restored" rule writes the ALERTS series.
	watched := r.WriteAlerts || slices.ContainsFunc(r.Rules, func(reader queries.Rule) bool { return feeds(rule, reader) })
	run.rule = rules.NewAlertingRule(rule.Name, rule.Expr, rule.For, rule.KeepFiringFor,
		templates, labels.EmptyLabels(), labels.EmptyLabels(), "", watched, slog.New(slog.DiscardHandler))

	return run
}

// step evaluates the rule once, and returns the series that it wrote for the first time.
func (r *running) step(ctx context.Context) []*cost.Series {
	now := r.next
	r.next += r.interval

	vector, err := r.rule.Eval(ctx, r.QueryOffset, time.UnixMilli(now), r.query, &url.URL{}, r.Limit)
	if err != nil && r.Err == nil {
		r.Err = err
	}

	if alerting, ok := r.rule.(*rules.AlertingRule); ok {
		r.track(alerting, now)
	}

	if err != nil {
		return nil
	}

	return r.write(vector, now-r.QueryOffset.Milliseconds())
}

func (r *running) track(rule *rules.AlertingRule, now int64) {
	known := len(r.Episodes)

	rule.ForEachActiveAlert(func(alert *rules.Alert) {
		if alert.State != rules.StateFiring {
			return
		}

		hash := alert.Labels.Hash()
		if latest, ok := r.firing[hash]; ok && r.Episodes[latest].To == now-r.interval {
			r.Episodes[latest].To = now
			return
		}

		r.Episodes = append(r.Episodes, Episode{Labels: alert.Labels, From: now, To: now})
	})

	slices.SortFunc(r.Episodes[known:], func(a, b Episode) int { return labels.Compare(a.Labels, b.Labels) })

	for i := known; i < len(r.Episodes); i++ {
		r.firing[r.Episodes[i].Labels.Hash()] = i
	}
}

// write appends an evaluation's result, and marks the series that are missing from it as stale.
func (r *running) write(vector promql.Vector, at int64) []*cost.Series {
	var added []*cost.Series

	for _, sample := range vector {
		hash := sample.Metric.Hash()

		series := r.series[hash]
		if series == nil {
			series = &cost.Series{Labels: sample.Metric}
			name := sample.Metric.Get(model.MetricNameLabel)

			r.series[hash] = series
			r.written[name] = append(r.written[name], series)
			added = append(added, series)
		}

		series.Times, series.Values = append(series.Times, at), append(series.Values, sample.F)
	}

	for _, written := range r.written {
		for _, series := range written {
			if last := len(series.Times) - 1; series.Times[last] < at && !value.IsStaleNaN(series.Values[last]) {
				series.Times, series.Values = append(series.Times, at), append(series.Values, math.Float64frombits(value.StaleNaN))
			}
		}
	}

	return added
}

// answerFrom answers an expression at rising times from its result over all of
// them. Any other query comes from a template, and goes to otherwise.
func answerFrom(matrix promql.Matrix, expression string, otherwise rules.QueryFunc) rules.QueryFunc {
	var vector promql.Vector

	return func(ctx context.Context, query string, at time.Time) (promql.Vector, error) {
		if query != expression {
			return otherwise(ctx, query, at)
		}

		vector = vector[:0]

		for i := range matrix {
			if points := matrix[i].Floats; len(points) > 0 && points[0].T == at.UnixMilli() {
				vector = append(vector, promql.Sample{Metric: matrix[i].Metric, T: points[0].T, F: points[0].F})
				matrix[i].Floats = points[1:]
			}
		}

		return vector, nil
	}
}

// readsItsRange reports whether an expression means something else in a range query, as `@ end()` does.
func readsItsRange(expression parser.Expr) bool {
	text := expression.String()

	return slices.ContainsFunc([]string{"start()", "end()", "range()", "step()"}, func(call string) bool {
		return strings.Contains(text, call)
	})
}

// splitLabels returns the labels that need no template, unless some other might read what they replace.
func splitLabels(all labels.Labels) (plain, templates labels.Labels) {
	if slices.ContainsFunc(slices.Collect(maps.Values(all.Map())), func(text string) bool { return strings.Contains(text, "{{") }) {
		return labels.EmptyLabels(), all
	}

	return all, labels.EmptyLabels()
}

func withLabels(added labels.Labels, expression string, inner rules.QueryFunc) rules.QueryFunc {
	builder := labels.NewBuilder(labels.EmptyLabels())

	return func(ctx context.Context, query string, at time.Time) (promql.Vector, error) {
		vector, err := inner(ctx, query, at)

		for i := 0; query == expression && i < len(vector); i++ {
			builder.Reset(vector[i].Metric)
			added.Range(func(label labels.Label) { builder.Set(label.Name, label.Value) })
			vector[i].Metric = builder.Labels()
		}

		return vector, err
	}
}
