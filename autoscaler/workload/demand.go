package workload

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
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
	// stateInterval is the time between the scrapes that say which pods count. It is 0 if nothing says so.
	stateInterval time.Duration
	// ofEveryPod is true if a ready pod without a sample is one that was not scraped, and not one that was idle.
	ofEveryPod bool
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
			"give the items that arrive per second as {query} 'arrivals=PROMQL'", QueryName(a, metric))
	}

	if err != nil {
		return nil, err
	}

	how.ofEveryPod = a.Metrics[metric].Kind == autoscaler.Resource && how.stateInterval > 0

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
	span := r.span
	if how.pods.PromQL != "" {
		span.Page = r.pageOfPods()
	}

	parts, err := r.parts(ctx, how.total, span)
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

	counts, err := r.parts(ctx, how.pods, span)
	if err != nil || len(counts) == 0 {
		return series, err
	}

	late := r.reachOf(how)
	series.Pods = series.beside(sumOf(counts))

	if how.ofEveryPod && r.ready != nil {
		if share := series.addUnsampled(r.ready, late); share > 0.01 {
			r.history.warn("cAdvisor's series lack %s of the time of the ready pods. Those pods are taken to have used as much %s as the others.",
				report.Percent(share), how.total.Name)
		}
	}

	series.settle(r.ready, late)

	return series, nil
}

var errNoQuery = errors.New("it has no standard series in Prometheus")

func (r *reader) reading(ctx context.Context, a *autoscaler.Autoscaler, metric int) (reading, error) {
	switch m, name := &a.Metrics[metric], QueryName(a, metric); {
	case r.options.replaces(name):
		return r.replaced(ctx, name)
	case a.OnlyCron():
		return reading{}, setting.Errorf("it has only cron triggers, which measure nothing; give the demand as {query} '%s=PROMQL'", name)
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

	selectors := selectorsOf(expr)
	if len(selectors) == 0 {
		return how, nil
	}

	if how.scrape, err = r.scrapeOf(ctx, plain(selectors[0])); err != nil {
		return how, err
	}

	how.lag = lagOf(expr, how.scrape.interval)

	// A query that reads the pods' states is taken to set pods aside as the standard one does.
	state := slices.IndexFunc(selectors, func(s *parser.VectorSelector) bool { return strings.HasPrefix(s.Name, "kube_pod_") })
	if state < 0 || how.pods.PromQL == "" {
		return how, nil
	}

	found, err := r.scrapeOf(ctx, plain(selectors[state]))
	how.stateInterval = found.interval

	return how, err
}
