package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/tune"
	"github.com/watchbill/watchbill/autoscaler/workload/workloadtest"
	"github.com/watchbill/watchbill/internal/kubetest"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/internal/proxytest"
)

// A recorder writes the series that cAdvisor and kube-state-metrics would, and ends those that a scrape no longer has.
type recorder struct {
	db         *promtest.TSDB
	at         time.Time
	last, this map[string]labels.Labels
}

func (r *recorder) add(sample float64, name string, pairs ...string) {
	series := labels.FromStrings(append([]string{"__name__", name, "namespace", "shop"}, pairs...)...)
	r.this[series.String()] = series
	r.db.Append(0, series, r.at.UnixMilli(), sample)
}

func (r *recorder) commit() {
	for key, series := range r.last {
		if _, goesOn := r.this[key]; !goesOn {
			r.db.Append(0, series, r.at.UnixMilli(), math.Float64frombits(value.StaleNaN))
		}
	}

	r.db.Commit()
	r.last, r.this, r.at = r.this, map[string]labels.Labels{}, r.at.Add(15*time.Second)
}

// A deployment is pods under an HPA with no behavior and a CPU target of 50%. It shares no code with the replay.
type deployment struct {
	name    string
	pods    []*pod
	made    int
	history []int // of recommendations
}

type pod struct {
	name    string
	created time.Time
	seconds float64
}

const (
	podStartup = 45 * time.Second
	podRequest = 0.5
)

// sync acts on a total that is some time old, as metrics-server's is.
func (d *deployment) sync(now time.Time, cores float64) {
	current, ready := len(d.pods), len(d.ready(now))
	want := max(current, 2)

	if ratio := cores / podRequest / 0.5; ready > 0 && ratio > 1.1*float64(current) || ready > 0 && ratio < 0.9*float64(ready) {
		want = int(math.Ceil(ratio))
	}

	d.history = append(d.history, want)
	want = max(2, min(slices.Max(d.history[max(0, len(d.history)-20):]), max(2*current, 4), 100))

	for d.pods = d.pods[:min(want, current)]; len(d.pods) < want; d.made++ {
		d.pods = append(d.pods, &pod{name: fmt.Sprintf("%s-7d4b9c8f6-%05d", d.name, d.made), created: now})
	}
}

func (d *deployment) ready(now time.Time) []*pod {
	return slices.DeleteFunc(slices.Clone(d.pods), func(p *pod) bool { return now.Sub(p.created) < podStartup })
}

func (d *deployment) record(r *recorder, cores float64) {
	ready := d.ready(r.at)

	r.add(float64(len(d.pods)), "kube_deployment_spec_replicas", "deployment", d.name)
	r.add(float64(len(ready)), "kube_deployment_status_replicas_ready", "deployment", d.name)
	r.add(1, "kube_replicaset_owner", "replicaset", d.name+"-7d4b9c8f6", "owner_kind", "Deployment", "owner_name", d.name)

	for _, p := range d.pods {
		if slices.Contains(ready, p) {
			p.seconds += 15 * cores / float64(len(ready))
			r.add(float64(p.created.Add(podStartup).Unix()), "kube_pod_status_ready_time", "pod", p.name)
		}

		r.add(p.seconds, "container_cpu_usage_seconds_total", "pod", p.name, "container", "app")
		r.add(p.seconds, "container_cpu_usage_seconds_total", "pod", p.name) // the whole pod, which must not count again
		r.add(podRequest, "kube_pod_container_resource_requests", "pod", p.name, "container", "app", "resource", "cpu")
		r.add(1<<30, "kube_pod_container_resource_requests", "pod", p.name, "container", "app", "resource", "memory")
		r.add(float64(p.created.Unix()), "kube_pod_created", "pod", p.name)
	}
}

// recordedShop returns a server that holds the days up to end of web, of web-canary, whose name begins alike, and of a queue.
// It also returns web's replica-hours.
func recordedShop(t *testing.T, end time.Time, days int) (server *promtest.Server, replicaHours float64) {
	t.Helper()

	demand := workloadtest.Demand(5, days)
	r := &recorder{db: promtest.OpenTSDB(t, 30*24*time.Hour), at: end.Add(-time.Duration(len(demand)-1) * 15 * time.Second), this: map[string]labels.Labels{}}
	web, canary := &deployment{name: "web"}, &deployment{name: "web-canary"}

	for i := range demand {
		const lag, smaller = 3, 4

		web.sync(r.at, demand[max(0, i-lag)]/smaller)
		web.record(r, demand[i]/smaller)
		canary.sync(r.at, 0.5)
		canary.record(r, 0.5)

		r.add(float64(i*15*40), "orders_published_total")
		r.add(0, "orders_queue_depth")
		r.add(10, "kube_deployment_spec_replicas", "deployment", "worker")
		r.add(0.04, "node_cpu_hourly_cost")
		r.add(0.005, "node_ram_hourly_cost")
		r.commit()

		replicaHours += float64(len(web.pods)) / 240
	}

	r.db.Flush()

	return promtest.StartOn(t, r.db.DB.Dir(), "", "--storage.tsdb.retention.time=10y"), replicaHours
}

const workerManifest = `apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: worker}
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: 1
  triggers:
    - {type: prometheus, name: backlog, metadata: {serverAddress: "http://prometheus", query: "sum(orders_queue_depth)", threshold: "100"}}
    - {type: prometheus, name: rate, metadata: {serverAddress: "http://prometheus", query: "sum(rate(orders_published_total[1m]))", threshold: "4"}}
---
`

// replay runs the command with manifests on its standard input.
func replay(t *testing.T, manifests string, args ...string) (stdout []byte, stderr string, code int) {
	t.Helper()

	var errors bytes.Buffer

	command := exec.CommandContext(t.Context(), "watchbill", append(args, "-f", "-")...)
	command.Stdin, command.Stderr = strings.NewReader(manifests), &errors

	stdout, err := command.Output()
	if command.ProcessState == nil {
		t.Fatal(err)
	}

	return stdout, errors.String(), command.ProcessState.ExitCode()
}

func replayed[T backtest.Backtest | tune.Tuning](t *testing.T, manifests string, args ...string) (result T) {
	t.Helper()

	stdout, stderr, code := replay(t, manifests, append(args, "-o", "json")...)
	if err := json.Unmarshal(stdout, &result); err != nil || code != 0 {
		t.Fatalf("exit %d, %v: %s", code, err, stderr)
	}

	return result
}

func TestBacktestFindsEverythingInARealPrometheus(t *testing.T) {
	promtest.Prometheus(t)
	t.Parallel()

	// Two days are more steps than the API gives in one answer.
	end := time.Date(2026, 3, 4, 0, 0, 0, 0, time.UTC)
	server, replicaHours := recordedShop(t, end, 2)
	web := workloadtest.CPUManifest("web", 2, 50, "")
	over := func(command, url string, more ...string) []string {
		return append([]string{command, "--prometheus", url, "--last", "2d", "--end", end.Format(time.DateOnly)}, more...)
	}

	t.Run("by itself", func(t *testing.T) {
		b := replayed[backtest.Backtest](t, web+workerManifest+workloadtest.CPUManifest("absent", 2, 50, ""), over("backtest", server.URL)...)
		r, w := b.Results[0], b.Workloads[0]
		t.Logf("fidelity %+v, with a delay of %v s", r.Fidelity, w.MetricDelaySeconds)

		if w.ID != "shop/Deployment/web" || w.Capacity != podRequest || w.StartupSeconds != podStartup.Seconds() || math.Abs(*w.ReplicaPrice-0.025) > 1e-9 ||
			math.Abs(w.Recorded.ReplicaHours/replicaHours-1) > 0.001 || w.GapSeconds != 0 {
			t.Errorf("the workload is %+v with %+v, want %v replica-hours", w, w.Recorded, replicaHours)
		}

		if f := r.Fidelity; !f.Trusted || f.WithinOneShare < 0.9 || math.Abs(r.ReplicaHours/replicaHours-1) > 0.05 {
			t.Errorf("the fidelity is %+v, with %v replica-hours against %v", f, r.ReplicaHours, replicaHours)
		}

		// 10 pods cleared 40 items per second.
		if queue, r := b.Workloads[1], b.Results[1]; !queue.ClosedLoop || math.Abs(queue.Capacity-4) > 0.01 || r.Fidelity.Error > 0.01 {
			t.Errorf("the queue is %+v, with the fidelity %+v", queue, r.Fidelity)
		}

		if len(b.Skipped) != 1 || !strings.Contains(b.Skipped[0], `"absent": the query for cpu found nothing`) {
			t.Errorf("skipped %q", b.Skipped)
		}
	})

	t.Run("each query that it prints can be given back", func(t *testing.T) {
		want := replayed[backtest.Backtest](t, web, over("backtest", server.URL, "--last", "6h")...)
		args := over("backtest", server.URL, "--last", "6h")

		text, _, _ := replay(t, web, args...)
		for _, q := range want.Workloads[0].Queries {
			if args = append(args, "--query", q.Name+"="+q.PromQL); !bytes.Contains(text, []byte(q.Name+"="+q.PromQL)) {
				t.Errorf("the output lacks %v:\n%s", q, text)
			}
		}

		if got := replayed[backtest.Backtest](t, web, args...); got.Results[0].ReplicaHours != want.Results[0].ReplicaHours || len(want.Workloads[0].Queries) != 10 {
			t.Errorf("%v gives %+v, want %+v", args, got.Results[0], want.Results[0])
		}

		got := replayed[backtest.Backtest](t, web, append(args, "--query", "cpu=vector(10)", "--replicas", "40")...)
		if r := got.Results[0]; r.ReplicaHours != 40*6 || r.Fidelity.Trusted {
			t.Errorf("10 cores give %+v", r)
		}
	})

	t.Run("without the pods' times, start-up comes from the ready replicas", func(t *testing.T) {
		args := over("backtest", server.URL, "--query", "startup=no_such_series")
		const origin, warning = "from a rise of the replicas until as many were ready", "taken to be ready at once"

		text, stderr, _ := replay(t, web, args...)
		if !regexp.MustCompile(`Start-up time +45s .*`+origin).Match(text) || strings.Contains(string(text)+stderr, warning) {
			t.Errorf("want 45s %s, and no warning:\n%s%s", origin, text, stderr)
		}

		text, stderr, _ = replay(t, web, append(args, "--query", `ready=sum(kube_deployment_spec_replicas{deployment="web"})`)...)
		if !strings.Contains(stderr, warning) {
			t.Errorf("replicas that are always ready give no warning:\n%s%s", text, stderr)
		}
	})

	t.Run("a bad query is the input's fault, and a bad server is not", func(t *testing.T) {
		if _, stderr, code := replay(t, web, over("backtest", server.URL, "--query", "cpu=sum(")...); code != 2 || !strings.Contains(stderr, "the query for cpu") {
			t.Errorf("exit %d: %s", code, stderr)
		}

		proxy := proxytest.Start(t, server.URL, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusUnauthorized) })
		if _, stderr, code := replay(t, web, over("backtest", proxy.URL, "--header", "Authorization: Bearer hunter2")...); code != 1 || strings.Contains(stderr, "hunter2") {
			t.Errorf("exit %d: %s", code, stderr)
		}
	})

	t.Run("a gate replays the baseline's window, and keeps its fidelity", func(t *testing.T) {
		baseline := filepath.Join(t.TempDir(), "main.json")

		text, _, _ := replay(t, web, over("backtest", server.URL, "--last", "6h", "-o", "json")...)
		if err := os.WriteFile(baseline, text, 0o666); err != nil {
			t.Fatal(err)
		}

		args := []string{"backtest", "--prometheus", server.URL, "--last", "6h", "--baseline", baseline, "--budget", "usd=+5%"}

		text, stderr, code := replay(t, workloadtest.CPUManifest("web", 3, 25, ""), args...)
		if code != 1 || !bytes.Contains(text, []byte("50 → 25")) || bytes.Contains(text, []byte("?")) || strings.Contains(stderr, "to trust") {
			t.Errorf("exit %d: %s%s", code, text, stderr)
		}

		if _, stderr, code := replay(t, web, append(args, "--end", "2026-03-03")...); code != 2 || !strings.Contains(stderr, "--end is 2026-03-04") {
			t.Errorf("exit %d: %s", code, stderr)
		}
	})

	t.Run("tune", func(t *testing.T) {
		result := replayed[tune.Tuning](t, web, over("tune", server.URL, "--candidates", "40", "--max-short", "1%")...)
		if !result.Fidelity.Trusted || !result.Improved || result.Best.ShortShare > 0.01 || *result.Best.USD >= *result.Current.USD {
			t.Errorf("the best is %+v, and today's is %+v", result.Best, result.Current)
		}
	})
}

func TestARealAPIServerAcceptsWhatTuneWrites(t *testing.T) {
	cluster := kubetest.Start(t, "shop")
	t.Parallel()

	const v1 = `apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: old}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: old}, minReplicas: 10, maxReplicas: 60, targetCPUUtilizationPercentage: 40}
`

	for name, manifest := range map[string]string{"new": workloadtest.CPUManifest("new", 10, 40, ""), "old": v1} {
		file := filepath.Join(t.TempDir(), "tuned.yaml")
		best := replayed[tune.Tuning](t, manifest, "tune", "--load", "../../examples/backtest/cpu.csv", "--capacity", "1", "--startup", "45s", "--candidates", "60", "--write", file).Best

		written, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}

		cluster.Apply(t, string(written), "--validate=strict")

		paths := map[string]string{
			"minReplicas": ".spec.minReplicas", "cpu target": ".spec.metrics[0].resource.target.averageUtilization",
			"scaleDown.stabilizationWindowSeconds": ".spec.behavior.scaleDown.stabilizationWindowSeconds",
		}

		checked := 0

		for _, change := range best.Changes {
			if path := paths[change.Setting]; path != "" {
				stored := cluster.Kubectl(t, "get", "hpa.v2.autoscaling", name, "-o", "jsonpath={"+path+"}")
				if checked++; stored != strings.TrimSuffix(change.To, "%") {
					t.Errorf("the server has %s for %+v", stored, change)
				}
			}
		}

		if checked < 2 {
			t.Errorf("the changes are only %+v", best.Changes)
		}
	}
}
