package workload_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
)

const recordedSteps = 240

// recordedHour returns a client of a Prometheus that holds an hour of the Deployment web. One of its pods uses 2 cores,
// and another that has a name like theirs uses 9. Its replicas rise from 1 to 2 half way, and are ready 3 steps later.
func recordedHour(t *testing.T) *promapi.Client {
	t.Helper()

	const pod = "web-7d4b9c8f6-abcde"

	db := promtest.OpenTSDB(t, 24*time.Hour)

	for i := range recordedSteps {
		add := func(value float64, name string, pairs ...string) {
			series := labels.FromStrings(append([]string{"__name__", name, "namespace", "shop"}, pairs...)...)
			db.Append(0, series, start.Add(time.Duration(i)*step).UnixMilli(), value)
		}

		seconds := float64(i) * step.Seconds()

		add(float64(1+i/120), "kube_deployment_spec_replicas", "deployment", "web")
		add(float64(1+i/123), "kube_deployment_status_replicas_ready", "deployment", "web")
		add(1, "kube_replicaset_owner", "replicaset", "web-7d4b9c8f6", "owner_kind", "Deployment", "owner_name", "web")
		add(2*seconds, "container_cpu_usage_seconds_total", "pod", pod, "container", "app")
		add(2*seconds, "container_cpu_usage_seconds_total", "pod", pod) // the whole pod, which must not count again
		add(9*seconds, "container_cpu_usage_seconds_total", "pod", "web-canary-abcde", "container", "app")
		add(0.5, "kube_pod_container_resource_requests", "pod", pod, "container", "app", "resource", "cpu")
		add(0.04, "node_cpu_hourly_cost")
		add(70, "orders_queue_depth")
		add(40*seconds, "orders_published_total")
		db.Commit()
	}

	db.Flush()

	client, err := promapi.New(promapi.Config{URL: promtest.StartOn(t, db.DB.Dir(), "", "--storage.tsdb.retention.time=10y").URL})
	must(t, err)

	return client
}

func TestAHistoryFromARealPrometheus(t *testing.T) {
	promtest.Prometheus(t)

	client := recordedHour(t)
	read := func(t *testing.T, last time.Duration, triggers string, queries ...workload.Query) (*workload.History, error) {
		autoscalers := scaledObjects(t, triggers)
		options := workload.ServerOptions{End: start.Add((recordedSteps - 1) * step), Last: last, Step: step, Queries: queries}

		server, err := workload.NewServer(client, options, autoscalers)
		if err != nil {
			return nil, err
		}

		return server.Read(t.Context(), autoscalers)
	}

	isAlways := func(series *workload.Series, want float64) bool {
		return len(series.Missing) == 0 && !slices.ContainsFunc(series.Values, func(v float64) bool { return math.Abs(v-want) > 1e-6 })
	}

	t.Run("it finds the namespace, the workload's own pods and what they request", func(t *testing.T) {
		h, err := read(t, 50*time.Minute, cpuTrigger)
		must(t, err)

		containers := []autoscaler.Container{{Name: "app", Requests: autoscaler.Resources{CPU: 0.5}}}
		if h.Namespace != "shop" || h.Len() != 200 || !isAlways(h.Demand[0][0], 2) || !slices.Equal(h.Containers, containers) {
			t.Errorf("the history is %+v, with the demand %v", h, h.Demand[0][0])
		}

		if len(h.Startups) > 0 || len(h.ReadyLags) == 0 || h.ReadyLags[0] != 3*step || h.CorePrice != 0.04 || len(h.Warnings) > 0 {
			t.Errorf("the history is %+v, want only a lag of 45s, a price and no warning", h)
		}
	})

	t.Run("a queue's demand is its arrivals, and not its backlog", func(t *testing.T) {
		h, err := read(t, 50*time.Minute, trigger("sum(orders_queue_depth)")+","+trigger("sum(rate(orders_published_total[1m]))"))
		must(t, err)

		if !isAlways(h.Demand[0][0], 40) || !isAlways(h.Demand[0][1], 40) || !isAlways(h.Backlog, 70) {
			t.Errorf("the demand is %v, and the backlog %v", h.Demand[0][0], h.Backlog)
		}
	})

	t.Run("a user's query has its variables filled in, and only what was recorded is kept", func(t *testing.T) {
		h, err := read(t, 2*time.Hour, cpuTrigger, workload.Query{Name: "cpu", PromQL: `orders_queue_depth{namespace="$namespace"}`})
		must(t, err)

		if !h.Start.Equal(start) || !isAlways(h.Demand[0][0], 70) || !hasWarning(h, "recorded for 1h of the 2h asked for") {
			t.Errorf("the history is %+v", h)
		}
	})

	t.Run("a query that gives no total is refused", func(t *testing.T) {
		for want, query := range map[string]workload.Query{
			"the query for cpu found nothing": {Name: "cpu", PromQL: "no_such_series"},
			"gives several series at once":    {Name: "cpu", PromQL: "container_cpu_usage_seconds_total"},
			"did you mean replicas?":          {Name: "replica", PromQL: "vector(1)"},
		} {
			if _, err := read(t, time.Hour, cpuTrigger, query); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}
