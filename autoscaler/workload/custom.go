package workload

import (
	"context"
	"fmt"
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
		if r.current.KEDA == nil || QueryName(r.current, i) != name {
			continue
		}

		for _, namespace := range []string{exported + "namespace", "namespace"} {
			// KEDA exports a formula's value under the index of the first trigger.
			selector := r.anywhere("keda_scaler_metrics_value", equals(namespace, r.namespace), `scaler!="composite-metric"`,
				equals("scaledObject", r.current.Name), equals("triggerIndex", strconv.Itoa(r.current.TriggerIndex(i))))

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

// scope returns the matcher that keeps an External metric to the workload's namespace, as the adapter does.
// There is none if the series have no namespace, or all have one other, as those of a shared exporter do.
func (r *reader) scope(ctx context.Context, name, selector string) (string, error) {
	var others []string

	for _, label := range []string{exported + "namespace", "namespace"} {
		found, err := r.labelValues(ctx, label, selector)

		switch {
		case err != nil:
			return "", err
		case slices.Contains(found, r.namespace):
			return equals(label, r.namespace), nil
		case len(found) > len(others):
			others = found
		}
	}

	if len(others) > 1 {
		return "", setting.Errorf("%s is recorded in the namespaces %s, and not in %s; give its history as {query} '%[1]s=PROMQL'",
			name, report.List(others...), r.namespace)
	}

	if len(others) == 1 {
		r.history.warn("%s is recorded only in the namespace %s, and is read from there.", name, others[0])
	}

	return "", nil
}
