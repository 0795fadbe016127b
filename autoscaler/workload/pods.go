package workload

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

// locate finds the workload's namespace and its pods.
func (r *reader) locate(ctx context.Context) error {
	gauges, _ := r.gauges()
	own, w := gauges[0], &r.current.Workload

	r.namespace = cmp.Or(r.current.Namespace, r.options.Namespace)
	if r.namespace == "" {
		found, err := r.labelValues(ctx, "namespace", r.anywhere(own.metric, own.matcher))
		if err != nil {
			return err
		}

		if len(found) > 1 {
			return setting.Errorf("its manifest gives no namespace, and %s each have one of that name; choose with {namespace}",
				report.List(found...))
		}

		r.namespace = append(found, "default")[0]
	}

	r.history.Namespace = r.namespace

	clusters, err := r.labelValues(ctx, "cluster", r.selector(own.metric, own.matcher))
	if err != nil {
		return err
	}

	if len(clusters) > 1 {
		return setting.Errorf("the server has it in the clusters %s; choose one with {match} '%s'",
			report.List(clusters...), equals("cluster", clusters[0]))
	}

	r.pods = podsByName(w)
	if w.Kind == "StatefulSet" || w.Kind == "ReplicaSet" {
		return nil
	}

	owned := r.selector("kube_replicaset_owner", equals("owner_kind", w.Kind), equals("owner_name", w.Name))

	replicaSets, err := r.labelValues(ctx, "replicaset", owned)
	if len(replicaSets) > 0 {
		r.pods = podsOf(replicaSets)
	}

	return err
}

func (r *reader) labelValues(ctx context.Context, label, selector string) ([]string, error) {
	values, warnings, err := r.client.LabelValues(ctx, label, selector, r.span)
	if err != nil {
		return nil, fmt.Errorf("look up %s in %s: %w", label, selector, err)
	}

	r.history.warnIncomplete(selector, warnings)

	return values, nil
}

// findWindow sets the range of rates: a minute, or three scrapes of a counter if that is longer.
func (r *reader) findWindow(ctx context.Context, counter string) error {
	const scrapes, looksBack = 3, 30 * time.Minute

	at := r.span.End

	for step, replicas := range slices.Backward(r.replicas) {
		if replicas > 0 {
			at = r.history.Time(step)

			break
		}
	}

	answer, _, err := r.client.Query(ctx, fmt.Sprintf("%s[%s]", counter, model.Duration(looksBack)), at)
	if err != nil {
		return fmt.Errorf("find the scrape interval of %s: %w", counter, err)
	}

	var intervals []time.Duration

	for _, series := range answer {
		for i := 1; i < len(series.Times); i++ {
			intervals = append(intervals, time.Duration(series.Times[i]-series.Times[i-1])*time.Millisecond)
		}
	}

	interval, _ := median(intervals)
	r.window = max(time.Minute, scrapes*interval.Round(5*time.Second))

	return nil
}

func median(durations []time.Duration) (time.Duration, bool) {
	if len(durations) == 0 {
		return 0, false
	}

	slices.Sort(durations)

	return durations[(len(durations)-1)/2], true
}

// readPods reads what one pod requests and costs, and how long it takes to start.
func (r *reader) readPods(ctx context.Context) (err error) {
	h := r.history
	end := h.Time(h.Len() - 1)

	if err := r.readResources(ctx, queryRequests, func(c *autoscaler.Container) *autoscaler.Resources { return &c.Requests }); err != nil {
		return err
	}

	if err := r.readResources(ctx, queryLimits, func(c *autoscaler.Container) *autoscaler.Resources { return &c.Limits }); err != nil {
		return err
	}

	if !slices.ContainsFunc(h.Containers, func(c autoscaler.Container) bool { return c.Requests != autoscaler.Resources{} }) {
		h.Containers = nil
	}

	// OpenCost and Kubecost export these two.
	if h.CorePrice, _, err = r.value(ctx, r.use(queryCPUPrice, "avg("+r.anywhere("node_cpu_hourly_cost")+")"), end); err != nil {
		return err
	}

	if h.GiBPrice, _, err = r.value(ctx, r.use(queryMemoryPrice, "avg("+r.anywhere("node_ram_hourly_cost")+")"), end); err != nil {
		return err
	}

	seconds, found, err := r.value(ctx, r.use(queryStartup, r.startup(h.Start.Add(-h.Step), end)), end)
	if found {
		h.Startups = []time.Duration{time.Duration(math.Round(seconds)) * time.Second}
	}

	h.ReadyLags = slices.Sorted(slices.Values(h.readyLags()))

	return err
}

// value returns the one value of a query at a time, if it has one that is not negative.
func (r *reader) value(ctx context.Context, query Query, at time.Time) (value float64, found bool, err error) {
	answer, warnings, err := r.client.Query(ctx, query.PromQL, at)
	if err := r.answered(query, warnings, err); err != nil || len(answer) == 0 {
		return 0, false, err
	}

	if len(answer) > 1 {
		return 0, false, fmt.Errorf("the query for %s gives %d series, and must give one: %s", query.Name, len(answer), query.PromQL)
	}

	value = answer[0].Values[0]
	if !(value >= 0) || math.IsInf(value, 0) {
		return 0, false, nil
	}

	return value, true, nil
}

// readyLags returns, for each rise of the recorded replicas, the time until as many were ready.
func (h *History) readyLags() (lags []time.Duration) {
	if h.Replicas == nil || h.Ready == nil {
		return nil
	}

	replicas, ready := h.Replicas.Values, h.Ready.Values

	for rise := 1; rise < len(replicas); rise++ {
		if replicas[rise] <= replicas[rise-1] {
			continue
		}

		for i := rise; i < len(replicas) && replicas[i] >= replicas[rise] && time.Duration(i-rise)*h.Step <= time.Hour; i++ {
			if ready[i] >= replicas[rise] {
				lags = append(lags, time.Duration(i-rise)*h.Step)

				break
			}
		}
	}

	return lags
}

// readResources fills in the requests or the limits of the containers that the newest pods have.
func (r *reader) readResources(ctx context.Context, kind string, of func(*autoscaler.Container) *autoscaler.Resources) error {
	const samples = 200

	h, query := r.history, r.use(kind, r.resources(kind))
	every := max(1, h.Len()/samples)
	span := promapi.Range{Start: h.Time((h.Len() - 1) % every), End: h.Time(h.Len() - 1), Step: time.Duration(every) * h.Step}

	answer, warnings, err := r.client.QueryRange(ctx, query.PromQL, span)
	if err := r.answered(query, warnings, err); err != nil {
		return err
	}

	var newest int64
	for _, series := range answer {
		newest = max(newest, series.Times[len(series.Times)-1])
	}

	for _, series := range answer {
		last, name, resource := len(series.Times)-1, series.Labels.Get("container"), series.Labels.Get("resource")
		if series.Times[last] < newest {
			continue
		}

		index := slices.IndexFunc(h.Containers, func(c autoscaler.Container) bool { return c.Name == name })
		if index < 0 {
			index, h.Containers = len(h.Containers), append(h.Containers, autoscaler.Container{Name: name})
		}

		switch amounts := of(&h.Containers[index]); resource {
		case autoscaler.CPU:
			amounts.CPU = series.Values[last]
		case autoscaler.Memory:
			amounts.Memory = series.Values[last]
		default:
			continue
		}

		if slices.Min(series.Values) != slices.Max(series.Values) {
			h.warn("The %s %s of container %s changed in this history. The replay uses the newest throughout.",
				resource, strings.TrimSuffix(kind, "s"), name)
		}
	}

	return nil
}
