package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/setting"
)

// ServerOptions say which history to read from a server.
type ServerOptions struct {
	// The history is the Last so long before End, at every Step.
	End        time.Time
	Last, Step time.Duration
	// Namespace is that of manifests which give none. Left out, it is looked up.
	Namespace string
	// Match is label matchers for every standard query, such as cluster="eu".
	Match string
	// Queries replace those of their names. In them, $namespace, $workload and $pods stand for the workload's.
	Queries []Query
}

// A Server reads histories from a Prometheus query API. It is safe for concurrent use.
type Server struct {
	client  *promapi.Client
	options ServerOptions
	span    promapi.Range
}

// NewServer checks the options against the autoscalers that will be read. It sends nothing.
func NewServer(client *promapi.Client, options ServerOptions, autoscalers []*autoscaler.Autoscaler) (*Server, error) {
	if options.Last < 2*options.Step {
		return nil, setting.Errorf("{last} %s is shorter than two steps of %s", model.Duration(options.Last), model.Duration(options.Step))
	}

	if err := checkLength(options.Last, options.Step); err != nil {
		return nil, setting.Errorf("{last}: %w", err)
	}

	options.Match = strings.Trim(options.Match, "{}, ")
	if options.Match != "" {
		if _, err := parser.NewParser(parser.Options{}).ParseMetricSelector("{" + options.Match + "}"); err != nil {
			return nil, setting.Errorf(`{match} takes label matchers, such as cluster="eu": %w`, err)
		}
	}

	names := []string{queryReplicas, queryReady, queryRequests, queryLimits, queryStartup, queryArrivals, queryCPUPrice, queryMemoryPrice}

	for _, a := range autoscalers {
		for i := range a.Metrics {
			if name := queryName(a, i); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}

	for _, q := range options.Queries {
		if !slices.Contains(names, q.Name) {
			return nil, setting.Errorf("{query}: no query is named %q%s", q.Name, hint.For(q.Name, names))
		}
	}

	return (&Server{client: client, options: options}).EndingAt(options.End), nil
}

// EndingAt returns a reader of as long a history that ends at another time.
func (s *Server) EndingAt(end time.Time) *Server {
	moved, step := *s, s.options.Step
	end = end.Truncate(step).UTC()
	moved.options.End, moved.span = end, promapi.Range{Start: end.Add(step - s.options.Last.Truncate(step)), End: end, Step: step}

	return &moved
}

// End returns the time of the last step.
func (s *Server) End() time.Time { return s.span.End }

// Read returns the history of the workload that the autoscalers scale. The first is the one that was in force.
func (s *Server) Read(ctx context.Context, autoscalers []*autoscaler.Autoscaler) (*History, error) {
	r := &reader{
		Server:  s,
		target:  target{current: autoscalers[0], match: s.options.Match},
		history: &History{Start: s.span.Start, Step: s.span.Step},
		answers: map[string][]float64{},
	}

	if err := r.locate(ctx); err != nil {
		return nil, err
	}

	if err := r.readSeries(ctx, autoscalers); err != nil {
		return nil, err
	}

	if err := r.readPods(ctx); err != nil {
		return nil, err
	}

	return r.history, nil
}

// HasArrivals reports whether a query gives the items that join a's backlog: the user's, or that of one of a's own metrics.
func (s *Server) HasArrivals(a *autoscaler.Autoscaler) bool {
	return slices.ContainsFunc(s.options.Queries, func(q Query) bool { return q.Name == queryArrivals }) ||
		slices.ContainsFunc(a.Metrics, func(m autoscaler.Metric) bool { return m.Inflow })
}

// Length returns the length of the history that is asked for.
func (s *Server) Length() time.Duration { return s.options.Last }

// A reader reads one workload's history.
type reader struct {
	*Server
	target

	history *History
	// answers holds the values of each range query, by its text, with NaN where it gave none.
	answers map[string][]float64
	// replicas is nil if they were not recorded.
	replicas []float64
}

// readSeries reads the replicas and the demand, and keeps the time for which the first metric was recorded.
func (r *reader) readSeries(ctx context.Context, autoscalers []*autoscaler.Autoscaler) (err error) {
	if r.replicas, err = r.values(ctx, r.use(queryReplicas, r.target.replicas())); err != nil {
		return err
	}

	ready, err := r.values(ctx, r.use(queryReady, r.ready()))
	if err != nil {
		return err
	}

	var backlog []float64

	demand := make([][][]float64, len(autoscalers))

	for i, a := range autoscalers {
		for metric := range a.Metrics {
			values, err := r.demand(ctx, a, metric)
			if err != nil {
				return err
			}

			demand[i] = append(demand[i], values)
		}

		if i == 0 && a.QueueIndex() >= 0 {
			if backlog, err = r.backlog(ctx, a); err != nil {
				return err
			}
		}
	}

	from, to := r.recordedPart(demand[0][0])
	cut := func(values []float64) *Series {
		if values == nil {
			return nil
		}

		return NewSeries(slices.Clone(values[from:to]))
	}

	h := r.history
	h.Start, h.Replicas, h.Ready, h.Backlog = h.Time(from), cut(r.replicas), cut(ready), cut(backlog)
	h.Demand = make([][]*Series, len(demand))

	for i, a := range autoscalers {
		for metric, values := range demand[i] {
			h.Demand[i] = append(h.Demand[i], cut(values))
			if h.Demand[i][metric] == nil {
				return fmt.Errorf("%s was not recorded at any time at which %s was", queryName(a, metric), queryName(r.current, 0))
			}
		}
	}

	return nil
}

// recordedPart returns the steps from the first value to the last, and warns if that is much less than was asked for.
func (r *reader) recordedPart(values []float64) (from, to int) {
	for from, to = slices.IndexFunc(values, isRecorded), len(values); !isRecorded(values[to-1]); {
		to--
	}

	if lost := time.Duration(len(values)-(to-from)) * r.span.Step; lost > r.options.Last/100 {
		r.history.warn("Its demand was recorded for %s of the %s asked for, and only that part is replayed.",
			model.Duration((time.Duration(to-from) * r.span.Step).Round(time.Minute)), model.Duration(r.options.Last))
	}

	return from, to
}

// demand returns a metric's total, or the arrivals if the metric is a queue's.
func (r *reader) demand(ctx context.Context, a *autoscaler.Autoscaler, metric int) ([]float64, error) {
	query, given := r.given(queryArrivals)

	if !carriesArrivals(a, metric) || !given {
		if metric == a.QueueIndex() {
			metric = slices.IndexFunc(a.Metrics, func(m autoscaler.Metric) bool { return m.Inflow })
			if metric < 0 {
				return nil, setting.Errorf("%s is a backlog, which the replicas of the time caused, so its record says nothing of other replicas; "+
					"give the items that arrive per second as {query} 'arrivals=PROMQL'", queryName(a, a.QueueIndex()))
			}
		}

		var err error
		if query, err = r.metricQuery(ctx, a, metric); err != nil {
			return nil, err
		}
	}

	values, err := r.values(ctx, query)
	if err != nil {
		return nil, err
	}

	if values == nil {
		return nil, setting.Errorf("the query for %s found nothing in the %s up to %s: %s; "+
			"check {namespace}, {last} and {end}, or replace it with {query} '%[1]s=PROMQL'",
			query.Name, model.Duration(r.options.Last), r.span.End.Format(time.RFC3339), query.PromQL)
	}

	// With no pods there is nothing to export the metric, and that is no outage.
	for i := range min(len(values), len(r.replicas)) {
		if r.replicas[i] == 0 && !isRecorded(values[i]) {
			values[i] = 0
		}
	}

	return values, nil
}

// backlog returns the recorded length of a's queue, if a query for it is known.
func (r *reader) backlog(ctx context.Context, a *autoscaler.Autoscaler) ([]float64, error) {
	query, err := r.metricQuery(ctx, a, a.QueueIndex())
	if errors.Is(err, errNoQuery) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}

	return r.values(ctx, query)
}

var errNoQuery = errors.New("it has no standard series in Prometheus")

func (r *reader) metricQuery(ctx context.Context, a *autoscaler.Autoscaler, metric int) (Query, error) {
	m, name := &a.Metrics[metric], queryName(a, metric)

	if query, given := r.given(name); given {
		return query, nil
	}

	switch {
	case m.Kind == autoscaler.Resource:
		err := r.findWindow(ctx, r.containers(cpuCounter, ""))

		return Query{name, r.usage(m)}, err
	case m.Trigger != nil && m.Trigger.Query != "":
		return Query{name, m.Trigger.Query}, nil
	case m.Trigger != nil:
		return Query{}, setting.Errorf("trigger %s: %w; give its history as {query} '%[1]s=PROMQL' or, "+
			"if it is a queue, the items that arrive per second as {query} 'arrivals=PROMQL'", name, errNoQuery)
	}

	// prometheus-adapter serves a counter x_total as the rate x, or as x_per_second.
	gauge, counter := r.custom(m, m.Name), r.custom(m, strings.TrimSuffix(strings.TrimSuffix(m.Name, "_per_second"), "_total")+"_total")

	found, err := r.labelValues(ctx, model.MetricNameLabel, gauge)
	if err != nil || len(found) > 0 && gauge != counter {
		return Query{name, "sum(" + gauge + ")"}, err
	}

	err = r.findWindow(ctx, counter)

	return Query{name, "sum(" + r.rate(counter) + ")"}, err
}

// given returns the user's query of a name.
func (r *reader) given(name string) (Query, bool) {
	for _, q := range slices.Backward(r.options.Queries) {
		if q.Name == name {
			return Query{name, r.expand(q.PromQL)}, true
		}
	}

	return Query{}, false
}

// use returns the user's query of a name, or else the standard one.
func (r *reader) use(name, standard string) Query {
	query, _ := r.given(name)

	return Query{name, cmp.Or(query.PromQL, standard)}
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

// values returns a query's value at each step, or nil if it has none at all.
func (r *reader) values(ctx context.Context, query Query) ([]float64, error) {
	if values, asked := r.answers[query.PromQL]; asked {
		return values, nil
	}

	answer, warnings, err := r.client.QueryRange(ctx, query.PromQL, r.span)
	if err := r.answered(query, warnings, err); err != nil {
		return nil, err
	}

	values := unrecorded(int(r.span.End.Sub(r.span.Start)/r.span.Step) + 1)

	for _, series := range answer {
		for i, at := range series.Times {
			step, value := int(time.UnixMilli(at).Sub(r.span.Start).Round(r.span.Step)/r.span.Step), series.Values[i]

			switch {
			case step < 0 || step >= len(values) || math.IsInf(value, 0) || math.IsNaN(value):
			case isRecorded(values[step]):
				return nil, fmt.Errorf("the query for %s gives several series at once, and must give the workload's total; put sum(…) around it: %s",
					query.Name, query.PromQL)
			default:
				values[step] = max(0, value)
			}
		}
	}

	if !slices.ContainsFunc(values, isRecorded) {
		values = nil
	}

	r.answers[query.PromQL] = values

	return values, nil
}
