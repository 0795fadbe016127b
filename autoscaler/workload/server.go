package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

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
	// Match is label matchers for every standard query and every trigger's, such as cluster="eu".
	Match string
	// Queries replace those of their names. In them, $namespace, $workload and $pods stand for the workload's.
	Queries []Query
	// HasStartup, HasPrice and HasRequests say what the caller knows already. The server is not asked for that.
	HasStartup, HasPrice, HasRequests bool
}

// replacement returns the user's last query of a name, or "".
func (o *ServerOptions) replacement(name string) string {
	for _, q := range slices.Backward(o.Queries) {
		if q.Name == name {
			return q.PromQL
		}
	}

	return ""
}

func (o *ServerOptions) replaces(name string) bool { return o.replacement(name) != "" }

// A Server reads histories from a Prometheus query API. It is safe for concurrent use.
type Server struct {
	client  *promapi.Client
	options ServerOptions
	span    promapi.Range
	// matchers is Match, parsed.
	matchers []*labels.Matcher
	prices   *priceCache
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

	matchers, err := newParser().ParseMetricSelector("{" + options.Match + "}")
	if err != nil {
		return nil, setting.Errorf(`{match} takes label matchers, such as cluster="eu": %w`, err)
	}

	names := queryNames(autoscalers)

	for _, q := range options.Queries {
		if !slices.Contains(names, q.Name) {
			return nil, setting.Errorf("{query}: no query is named %q%s", q.Name, hint.For(q.Name, names))
		}
	}

	return (&Server{client: client, options: options, matchers: matchers}).EndingAt(options.End), nil
}

// EndingAt returns a reader of as long a history that ends at another time.
func (s *Server) EndingAt(end time.Time) *Server {
	moved, step := *s, s.options.Step
	end = end.Truncate(step).UTC()
	moved.options.End, moved.span = end, promapi.Range{Start: end.Add(step - s.options.Last.Truncate(step)), End: end, Step: step}
	moved.prices = &priceCache{byQuery: map[string]float64{}}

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
		answers: map[string][]Part{},
		scrapes: map[string]scrape{},
	}

	if err := r.locate(ctx); err != nil {
		return nil, err
	}

	if err := r.readSeries(ctx, autoscalers); err != nil {
		return nil, err
	}

	for _, read := range []func(context.Context) error{r.readContainers, r.readPrices, r.readStartups, r.readHPA} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}

	slices.SortStableFunc(r.history.Changes, func(a, b Change) int { return cmp.Compare(a.Step, b.Step) })

	return r.history, nil
}

// HasArrivals reports whether a query gives the items that join a's backlog: the user's, or that of one of a's own metrics.
func (s *Server) HasArrivals(a *autoscaler.Autoscaler) bool {
	return s.options.replaces(queryArrivals) || slices.ContainsFunc(a.Metrics, func(m autoscaler.Metric) bool { return m.Inflow })
}

// Length returns the length of the history that is asked for.
func (s *Server) Length() time.Duration { return s.options.Last }

// A reader reads one workload's history.
type reader struct {
	*Server
	target

	history *History
	// answers holds what each query gave over the whole span, by its text.
	answers map[string][]Part
	// scrapes holds what was found of each selector's scrapes.
	scrapes map[string]scrape
	// replicas and ready are nil if they were not recorded.
	replicas, ready []float64
	sources
}

func (s *Server) steps() int { return int(s.span.End.Sub(s.span.Start)/s.span.Step) + 1 }

// kept returns the part of the span that the history has kept.
func (r *reader) kept() promapi.Range {
	return promapi.Range{Start: r.history.Start, End: r.history.Time(r.history.Len() - 1), Step: r.span.Step}
}

// readSeries reads the replicas and the demand, and keeps the time for which the first metric was recorded.
func (r *reader) readSeries(ctx context.Context, autoscalers []*autoscaler.Autoscaler) (err error) {
	if err := r.readReplicas(ctx); err != nil {
		return err
	}

	var backlog *Series

	demand := make([][]*Series, len(autoscalers))

	for i, a := range autoscalers {
		for metric := range a.Metrics {
			series, err := r.demand(ctx, a, metric)
			if err != nil {
				return err
			}

			demand[i] = append(demand[i], series)
		}

		if i == 0 && a.QueueIndex() >= 0 {
			if backlog, err = r.backlog(ctx, a); err != nil {
				return err
			}
		}
	}

	h := r.history
	from, to := r.recordedPart(demand[0][0].Values)

	h.Start, h.Demand, h.Backlog = h.Time(from), demand, backlog.cut(from, to)
	h.Replicas, h.Ready = (&Series{Values: r.replicas}).cut(from, to), (&Series{Values: r.ready}).cut(from, to)

	for i, a := range autoscalers {
		for metric, series := range demand[i] {
			demand[i][metric] = series.cut(from, to)
			if demand[i][metric] == nil {
				return fmt.Errorf("%s was not recorded at any time at which %s was", QueryName(a, metric), QueryName(r.current, 0))
			}
		}
	}

	return nil
}

func (r *reader) readReplicas(ctx context.Context) error {
	replicas, ready := r.gauges()

	query, err := r.use(ctx, queryReplicas, func() string { return r.firstOf(replicas) })
	if err != nil {
		return err
	}

	if r.replicas, err = r.values(ctx, query); err != nil {
		return err
	}

	if slices.ContainsFunc(ready, func(g gauge) bool { return r.has(g.metric) }) {
		query, err = r.use(ctx, queryReady, func() string { return r.firstOf(ready) })
	} else {
		query, err = r.useOfPods(ctx, queryReady, r.readyPods)
	}

	if err != nil {
		return err
	}

	r.ready, err = r.values(ctx, query)

	return err
}

// cut returns some steps of a series that has NaN in its gaps, with the gaps listed. It is nil if none was recorded.
func (s *Series) cut(from, to int) *Series {
	if s == nil || s.Values == nil {
		return nil
	}

	kept := NewSeries(slices.Clone(s.Values[from:to]))
	if kept == nil {
		return nil
	}

	// These have a value wherever the series has one.
	held := func(values []float64) []float64 { return NewSeries(slices.Clone(values[from:to])).Values }

	kept.Lag = s.Lag
	if s.Pods != nil {
		kept.Pods = held(s.Pods)
	}

	for _, part := range s.Parts {
		if values := held(part.Values); slices.Max(values) > 0 {
			kept.Parts = append(kept.Parts, Part{part.Container, values})
		}
	}

	return kept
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
