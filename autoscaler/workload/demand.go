package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

// A reading says how to read one metric.
type reading struct {
	total Query
	lag   time.Duration
	// pods counts the pods in the total, if it has a text, and scrape is theirs.
	pods   Query
	scrape scrape
}

// demand returns a metric's total, or the arrivals if the metric is a queue's. It has NaN in its gaps.
func (r *reader) demand(ctx context.Context, a *autoscaler.Autoscaler, metric int) (*Series, error) {
	var (
		how reading
		err error
	)

	switch inflow := slices.IndexFunc(a.Metrics, func(m autoscaler.Metric) bool { return m.Inflow }); {
	case carriesArrivals(a, metric) && r.options.replaces(queryArrivals):
		how, err = r.replaced(ctx, queryArrivals)
	case metric != a.QueueIndex():
		how, err = r.reading(ctx, a, metric)
	case inflow >= 0:
		how, err = r.reading(ctx, a, inflow)
	default:
		err = setting.Errorf("%s is a backlog, which the replicas of the time caused, so its record says nothing of other replicas; "+
			"give the items that arrive per second as {query} 'arrivals=PROMQL'", queryName(a, metric))
	}

	if err != nil {
		return nil, err
	}

	series, err := r.read(ctx, how)
	if err != nil {
		return nil, err
	}

	if series == nil {
		return nil, setting.Errorf("the query for %s found nothing in the %s up to %s: %s; "+
			"check {namespace}, {last} and {end}, or replace it with {query} '%[1]s=PROMQL'",
			how.total.Name, model.Duration(r.options.Last), r.span.End.Format(time.RFC3339), how.total.PromQL)
	}

	// With no pods there is nothing to export the metric, and that is no outage.
	for step, replicas := range r.replicas {
		if replicas == 0 && !isRecorded(series.Values[step]) {
			for _, column := range series.columns() {
				column[step] = 0
			}
		}
	}

	if !a.Metrics[metric].IsResource(autoscaler.CPU) {
		series.Parts = nil
	} else if !r.knowsReadiness() && !r.options.replaces(how.total.Name) && rises(series.Pods) {
		r.history.warn("The pods' readiness was not recorded, so the CPU that they use to start counts as demand. Scrape %s.", podReady)
	}

	return series, nil
}

func rises(values []float64) bool {
	return !slices.IsSortedFunc(slices.DeleteFunc(slices.Clone(values), math.IsNaN), func(a, b float64) int { return cmp.Compare(b, a) })
}

// backlog returns the recorded length of a's queue, if a query for it is known.
func (r *reader) backlog(ctx context.Context, a *autoscaler.Autoscaler) (*Series, error) {
	how, err := r.reading(ctx, a, a.QueueIndex())
	if errors.Is(err, errNoQuery) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}

	return r.read(ctx, how)
}

// read returns nil if the total has no value at all.
func (r *reader) read(ctx context.Context, how reading) (*Series, error) {
	parts, err := r.parts(ctx, how.total)
	if err != nil || len(parts) == 0 {
		return nil, err
	}

	series := &Series{Values: sumOf(parts), Lag: how.lag}

	for _, part := range parts {
		if part.Container != "" {
			series.Parts = append(series.Parts, Part{part.Container, series.beside(part.Values)})
		}
	}

	if how.pods.PromQL == "" {
		return series, nil
	}

	pods, err := r.values(ctx, how.pods)
	if pods != nil {
		series.Pods = series.beside(pods)
		series.settle(r.ready, r.reachOf(how))
	}

	return series, err
}

func (r *reader) reachOf(how reading) reach {
	steps := func(d time.Duration) int { return int((d + r.span.Step - 1) / r.span.Step) }

	// The oldest sample reaches back twice the lag, and it takes another scrape to see that a pod came or went.
	oldest, seen := 2*how.lag, how.scrape.interval
	late := reach{added: steps(oldest + seen), removed: steps(seen), shared: steps(oldest), none: steps(2 * how.scrape.window())}

	// If nothing says that a pod went, its last sample counts for as long as it is in the window.
	if !strings.Contains(how.total.PromQL, setAsideBy) {
		late.removed = steps(how.scrape.window())
	}

	return late
}

var errNoQuery = errors.New("it has no standard series in Prometheus")

func (r *reader) reading(ctx context.Context, a *autoscaler.Autoscaler, metric int) (reading, error) {
	switch m, name := &a.Metrics[metric], queryName(a, metric); {
	case r.options.replaces(name):
		return r.replaced(ctx, name)
	case m.Kind == autoscaler.Resource:
		return r.usage(ctx, name, m)
	case m.Trigger != nil && m.Trigger.Query != "":
		return r.triggerQuery(ctx, name, m.Trigger.Query)
	case m.Trigger != nil:
		return r.scalerValue(ctx, name)
	default:
		return r.custom(ctx, name, m)
	}
}

// replaced reads the user's query of a name.
func (r *reader) replaced(ctx context.Context, name string) (how reading, err error) {
	if how.total, err = r.given(ctx, name); err != nil {
		return how, err
	}

	if r.options.replaces(name + podsSuffix) {
		if how.pods, err = r.given(ctx, name+podsSuffix); err != nil {
			return how, err
		}
	}

	// A query in a server's own dialect is sent as it is, and its lag is left to the fit of the metric delay.
	expr, _ := newParser().ParseExpr(how.total.PromQL)

	if selectors := selectorsOf(expr); len(selectors) > 0 {
		how.scrape, err = r.scrapeOf(ctx, plain(selectors[0]))
		how.lag = lagOf(expr, how.scrape.interval)
	}

	return how, err
}

// triggerQuery narrows a trigger's query, which was written for one cluster's Prometheus, by the user's matchers.
func (r *reader) triggerQuery(ctx context.Context, name, query string) (reading, error) {
	expr, err := newParser().ParseExpr(query)

	switch {
	case err == nil:
	case len(r.matchers) > 0 || len(r.copies) > 0:
		return reading{}, setting.Errorf("trigger %s cannot be kept to one cluster, since its query is not PromQL (%w); "+
			"write it out as {query} '%[1]s=PROMQL'", name, err)
	default:
		return reading{total: Query{name, query}}, nil
	}

	for _, selector := range selectorsOf(expr) {
		narrowed, err := r.narrow(ctx, selector)
		if err != nil {
			return reading{}, err
		}

		if narrowed {
			query = expr.String()
		}
	}

	return r.wholeMetric(ctx, name, query)
}

// narrow adds the user's matchers to a selector, but none for a label that it selects by itself or that its series lack.
func (r *reader) narrow(ctx context.Context, selector *parser.VectorSelector) (narrowed bool, err error) {
	for _, matcher := range r.matchers {
		if hasMatcher(selector.LabelMatchers, matcher.Name) {
			continue
		}

		values, err := r.labelValues(ctx, matcher.Name, plain(selector))
		if err != nil {
			return false, err
		}

		if len(values) > 0 {
			selector.LabelMatchers, narrowed = append(selector.LabelMatchers, matcher), true
		}
	}

	return narrowed, nil
}

// wholeMetric reads a query in PromQL whose series are not the pods' own.
func (r *reader) wholeMetric(ctx context.Context, name, query string) (reading, error) {
	expr, err := newParser().ParseExpr(query)
	if err != nil {
		return reading{}, fmt.Errorf("the query for %s, %s: %w", name, query, err)
	}

	how := reading{total: Query{name, countOnce(query, r.copies)}}

	for i, selector := range selectorsOf(expr) {
		found, err := r.scrapeOf(ctx, plain(selector))
		if err != nil {
			return how, err
		}

		if err := r.checkMetric(name, selector.LabelMatchers, found.series); err != nil {
			return how, err
		}

		if i == 0 {
			how.lag = lagOf(expr, found.interval)
		}
	}

	return how, nil
}

// scalerValue reads what KEDA itself exported of a trigger of the autoscaler in force.
func (r *reader) scalerValue(ctx context.Context, name string) (reading, error) {
	for i := range r.current.Metrics {
		if queryName(r.current, i) != name {
			continue
		}

		for _, namespace := range []string{exported + "namespace", "namespace"} {
			selector := r.anywhere("keda_scaler_metrics_value",
				equals(namespace, r.namespace), equals("scaledObject", r.current.Name), equals("triggerIndex", strconv.Itoa(r.current.TriggerIndex(i))))

			if found, err := r.labelValues(ctx, model.MetricNameLabel, selector); err != nil {
				return reading{}, err
			} else if len(found) > 0 {
				return r.wholeMetric(ctx, name, "max("+selector+")")
			}
		}
	}

	return reading{}, setting.Errorf("trigger %s: %w; give its history as {query} '%[1]s=PROMQL' or, "+
		"if it is a queue, the items that arrive per second as {query} 'arrivals=PROMQL'", name, errNoQuery)
}

// custom reads a Pods, Object or External metric.
func (r *reader) custom(ctx context.Context, name string, m *autoscaler.Metric) (reading, error) {
	matchers := []string{m.Selector}

	switch kind, object, _ := strings.Cut(m.Object, "/"); m.Kind {
	case autoscaler.Pods:
		if err := r.findPods(ctx); err != nil {
			return reading{}, err
		}

		matchers = []string{equals("namespace", r.namespace), matches("pod", r.pods), m.Selector}
	case autoscaler.Object:
		matchers = []string{equals("namespace", r.namespace), equals(strings.ToLower(kind), object), m.Selector}
	}

	// prometheus-adapter serves a counter x_total as the rate x, or as x_per_second.
	metric := strings.TrimSuffix(strings.TrimSuffix(m.Name, "_per_second"), "_total") + "_total"

	gauges, err := r.labelValues(ctx, model.MetricNameLabel, r.anywhere(m.Name, slices.Clone(matchers)...))
	if err != nil {
		return reading{}, err
	}

	isCounter := len(gauges) == 0 || metric == m.Name
	if !isCounter {
		metric = m.Name
	}

	if m.Kind == autoscaler.External {
		scope, err := r.scope(ctx, name, r.anywhere(metric, m.Selector))
		if err != nil {
			return reading{}, err
		}

		matchers = append(matchers, scope)
	}

	each := r.anywhere(metric, matchers...)

	found, err := r.scrapeOf(ctx, each)
	if err != nil {
		return reading{}, err
	}

	var averaged time.Duration
	if isCounter {
		each, averaged = fmt.Sprintf("rate(%s[%s])", each, model.Duration(found.window())), found.window()
	}

	if m.Kind != autoscaler.Pods {
		return r.wholeMetric(ctx, name, "sum("+each+")")
	}

	return r.perPod(ctx, name, "sum", countOnce(each, r.copies), each, averaged, found)
}

// scope returns the matcher that keeps an External metric to the workload's namespace, as the adapter does. There is none
// if the series have no namespace, or all have that of an exporter elsewhere, or the metric's own selector names one.
func (r *reader) scope(ctx context.Context, name, selector string) (string, error) {
	var others []string

	for _, label := range []string{exported + "namespace", "namespace"} {
		found, err := r.labelValues(ctx, label, selector)

		switch {
		case err != nil:
			return "", err
		case slices.Contains(found, r.namespace):
			return equals(label, r.namespace), nil
		case len(found) > 1:
			others = found
		}
	}

	if len(others) > 0 {
		return "", setting.Errorf("%s is recorded in the namespaces %s, and not in %s; give its history as {query} '%[1]s=PROMQL'",
			name, report.List(others...), r.namespace)
	}

	return "", nil
}
