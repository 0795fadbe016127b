package workload

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/setting"
)

// A Query is PromQL with the name under which a user can replace it.
type Query struct {
	Name   string `json:"name"`
	PromQL string `json:"promql"`
}

// ParseQuery reads NAME=PROMQL.
func ParseQuery(text string) (Query, error) {
	name, promQL, _ := strings.Cut(text, "=")
	if strings.TrimSpace(promQL) == "" || strings.ContainsAny(name, "{(") {
		return Query{}, setting.Errorf("{query} %q is not NAME=PROMQL", text)
	}

	return Query{Name: strings.TrimSpace(name), PromQL: strings.TrimSpace(promQL)}, nil
}

// The names of the queries that are not a metric's.
const (
	queryReplicas    = "replicas"
	queryReady       = "ready"
	queryRequests    = "requests"
	queryLimits      = "limits"
	queryStartup     = "startup"
	queryHPA         = "hpa"
	queryArrivals    = "arrivals"
	queryCPUPrice    = "cpu-price"
	queryMemoryPrice = "memory-price"
)

// podsSuffix follows a metric's name in that of the query which counts its pods.
const podsSuffix = "-pods"

// QueryName returns the name of the query for one of a's metrics: the metric's own,
// after its container's if it has one, and with a number if an earlier metric has it too.
func QueryName(a *autoscaler.Autoscaler, metric int) string {
	nameOf := func(m autoscaler.Metric) string { return strings.TrimPrefix(m.Container+"/"+m.Name, "/") }
	name, nth := nameOf(a.Metrics[metric]), 1

	for _, earlier := range a.Metrics[:metric] {
		if nameOf(earlier) == name {
			nth++
		}
	}

	if nth > 1 {
		return fmt.Sprintf("%s-%d", name, nth)
	}

	return name
}

// queryNames lists the queries that can be replaced for some autoscalers.
func queryNames(autoscalers []*autoscaler.Autoscaler) []string {
	names := []string{
		queryReplicas, queryReady, queryRequests, queryLimits, queryStartup, queryHPA, queryArrivals, queryCPUPrice, queryMemoryPrice,
	}

	for _, a := range autoscalers {
		for i := range a.Metrics {
			name := QueryName(a, i)
			if slices.Contains(names, name) {
				continue
			}

			names = append(names, name)
			if a.Metrics[i].PerPod() {
				names = append(names, name+podsSuffix)
			}
		}
	}

	return names
}

// given returns the user's query of a name, with its variables filled in. They stand inside double quotes.
func (r *reader) given(ctx context.Context, name string) (query Query, err error) {
	text := r.options.replacement(name)
	if strings.Contains(text, "$pods") {
		err = r.findPods(ctx)
	}

	inside := func(text string) string { return strings.TrimSuffix(strconv.Quote(text)[1:], `"`) }
	variables := strings.NewReplacer("$namespace", inside(r.namespace), "$workload", inside(r.current.Workload.Name), "$pods", inside(r.pods))

	return Query{name, countOnce(variables.Replace(text), r.copies)}, err
}

// use returns the user's query of a name, or else the standard one.
func (r *reader) use(ctx context.Context, name string, standard func() string) (Query, error) {
	if r.options.replaces(name) {
		return r.given(ctx, name)
	}

	return Query{name, standard()}, nil
}

// useOfPods is use for a standard query that selects the workload's pods.
func (r *reader) useOfPods(ctx context.Context, name string, standard func() string) (Query, error) {
	if !r.options.replaces(name) {
		if err := r.findPods(ctx); err != nil {
			return Query{}, err
		}
	}

	return r.use(ctx, name, standard)
}

// answered notes a query and its warnings, and names the query in its error.
func (r *reader) answered(query Query, warnings promapi.Warnings, err error) error {
	if err != nil {
		return fmt.Errorf("the query for %s, %s: %w", query.Name, query.PromQL, err)
	}

	if !slices.Contains(r.history.Queries, query) {
		r.history.Queries = append(r.history.Queries, query)
	}

	r.history.warnIncomplete(query.Name, warnings)

	return nil
}

func (h *History) warnIncomplete(subject string, warnings promapi.Warnings) {
	for _, warning := range warnings {
		h.warn("The server's answer for %s may be incomplete: %s", subject, warning)
	}
}

// over evaluates a query at each step of a range.
func (r *reader) over(ctx context.Context, query Query, span promapi.Range) ([]promapi.Series, error) {
	answer, warnings, err := r.client.QueryRange(ctx, query.PromQL, span)

	return answer, r.answered(query, warnings, err)
}

// probes returns about count of a range's steps, evenly spread, with the last among them.
func probes(span promapi.Range, count int) promapi.Range {
	length := span.End.Sub(span.Start)
	every := max(1, length/span.Step/time.Duration(count)) * span.Step

	return promapi.Range{Start: span.Start.Add(length % every), End: span.End, Step: every}
}

// parts returns a query's value at each step, with NaN where it has none. Series that have no label but container
// are parts of the value. There is no part if the query has no value at all.
func (r *reader) parts(ctx context.Context, query Query, span promapi.Range) ([]Part, error) {
	if parts, asked := r.answers[query.PromQL]; asked {
		return parts, nil
	}

	answer, err := r.over(ctx, query, span)
	if err != nil {
		return nil, err
	}

	var parts []Part

	for _, series := range answer {
		var container string
		if series.Labels.Len() == 1 {
			container = series.Labels.Get("container")
		}

		index := slices.IndexFunc(parts, func(p Part) bool { return p.Container == container })
		if index < 0 {
			index, parts = len(parts), append(parts, Part{container, unrecorded(r.steps())})
		}

		for i, at := range series.Times {
			switch values, step, value := parts[index].Values, r.history.stepAt(at), series.Values[i]; {
			case step < 0 || step >= len(values) || math.IsInf(value, 0) || math.IsNaN(value):
			case isRecorded(values[step]):
				return nil, fmt.Errorf("the query for %s gives several series at once, and must give the workload's total; put sum(…) around it: %s",
					query.Name, query.PromQL)
			default:
				values[step] = max(0, value)
			}
		}
	}

	parts = slices.DeleteFunc(parts, func(p Part) bool { return !slices.ContainsFunc(p.Values, isRecorded) })
	r.answers[query.PromQL] = parts

	return parts, nil
}

// values returns a query's value at each step, or nil if it has none at all.
func (r *reader) values(ctx context.Context, query Query) ([]float64, error) {
	parts, err := r.parts(ctx, query, r.span)

	return sumOf(parts), err
}

// sumOf is NaN at a step at which no part was recorded, and nil if there is no part.
func sumOf(parts []Part) []float64 {
	if len(parts) == 0 {
		return nil
	}

	sums := slices.Clone(parts[0].Values)

	for _, part := range parts[1:] {
		for step, value := range part.Values {
			if isRecorded(value) {
				sums[step] = orZero(sums[step]) + value
			}
		}
	}

	return sums
}

// lookUp asks about the whole history, in halves if that is too much for the server. An item may be found twice.
func lookUp[T any](r *reader, selector string, ask func(promapi.Range) ([]T, promapi.Warnings, error)) ([]T, error) {
	found, warnings, err := promapi.InHalves(r.span, ask)
	if err != nil {
		return nil, fmt.Errorf("look up %s: %w", selector, err)
	}

	r.history.warnIncomplete(selector, warnings)

	return found, nil
}

func (r *reader) labelValues(ctx context.Context, label, selector string) ([]string, error) {
	values, err := lookUp(r, selector, func(span promapi.Range) ([]string, promapi.Warnings, error) {
		return r.client.LabelValues(ctx, label, selector, span)
	})

	return sortedSet(values), err
}

func (r *reader) series(ctx context.Context, selector string) ([]labels.Labels, error) {
	return lookUp(r, selector, func(span promapi.Range) ([]labels.Labels, promapi.Warnings, error) {
		return r.client.Series(ctx, selector, span)
	})
}

// asStored makes a selector give the series of a metric that Grafana Cloud aggregates, which it otherwise refuses.
func (r *reader) asStored(selector string) string {
	matchers, err := newParser().ParseMetricSelector(selector)
	if err != nil {
		return selector // The server says what is wrong with it.
	}

	return promapi.Selector(r.client.AsStored(matchers))
}

func sortedSet(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
