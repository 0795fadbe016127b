package podtest

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/promtest"
)

// throttled is an app whose limit is its request, beside an idle sidecar. Its pods can never show more than 68% of their requests.
func throttled() Workload {
	return Workload{
		Start:   time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC),
		Traffic: Traffic{Peak: 10, Swing: 5, PeakHour: 12, Sharpness: 1, Weekend: 1, NoiseMemory: time.Minute},
		Containers: []Container{
			{Name: "app", Request: 1, Limit: 1, Idle: 0.05, Share: 1, MemoryRequest: 512 * mebibyte, Memory: 200 * mebibyte},
			{Name: "logs", Injected: true, Request: 0.5, Idle: 0.02, MemoryRequest: 128 * mebibyte, Memory: 50 * mebibyte},
		},
		Startup: time.Minute, Shutdown: 10 * time.Second, Resolution: 15 * time.Second, ScrapeInterval: 30 * time.Second,
		Min: 2, Max: 40, CPUTarget: 50,
	}
}

func TestATargetThatThrottledPodsCannotShowIsShortMostOfTheTime(t *testing.T) {
	w := throttled()

	today, err := w.PlayLater(w.Manifests())
	must(t, err)

	trapped, err := w.PlayLater(strings.Replace(w.Manifests(), "averageUtilization: 50", "averageUtilization: 65", 1))
	must(t, err)

	if today.ShortShare != 0 || trapped.ShortShare < 0.7 || trapped.ReplicaHours > today.ReplicaHours/2 {
		t.Errorf("a target of 50%% gives %+v, and 65%% gives %+v", today, trapped)
	}
}

func TestShortIsDemandAboveWhatTheReadyPodsServe(t *testing.T) {
	// Without its limit, the app may also use what the sidecar requests and leaves idle.
	for limit, perPod := range map[float64]float64{1: 0.95, 0: 1.43} {
		w := throttled()
		w.Containers[0].Limit, w.Min, w.Max = limit, 5, 5
		later := w.Demand()[History/Tick:]

		var short float64

		for _, demand := range later {
			if demand > 5*perPod {
				short++
			}
		}

		got, err := w.PlayLater(w.Manifests())
		must(t, err)

		if want := short / float64(len(later)); want == 0 || got.ShortShare != want || math.Abs(got.ReplicaHours-5*72) > 1e-6 {
			t.Errorf("with a limit of %v it is %+v, want a share of %v and 360 hours", limit, got, want)
		}
	}
}

func TestOneSeedGivesOneResult(t *testing.T) {
	play := func(seed uint64) Outcome {
		outcome, err := Random(seed).PlayLater(Random(seed).Manifests())
		must(t, err)

		return outcome
	}

	if first, again, other := play(1001), play(1001), play(1003); first != again || first == other {
		t.Errorf("a seed gives %+v and then %+v, and another gives %+v", first, again, other)
	}
}

func TestARealPrometheusServesTheHistory(t *testing.T) {
	promtest.Prometheus(t)

	const rollout, eviction, job = day, 2 * day, 3 * day

	w, dir := throttled(), t.TempDir()
	w.Traffic.Peak, w.Min, w.Max, w.Burn = 4, 8, 8, 3
	w.Rollouts, w.Evictions, w.Jobs = []time.Duration{rollout}, []time.Duration{eviction}, []time.Duration{job}

	_, err := w.Record(dir)
	must(t, err)

	var noon float64
	for _, demand := range w.Demand()[11*time.Hour/Tick : 12*time.Hour/Tick] {
		noon += demand * Tick.Hours()
	}

	server := promtest.StartOn(t, dir, "")

	for _, test := range []struct {
		at    time.Duration
		query string
		want  float64
	}{
		{12 * time.Hour, `sum(rate(container_cpu_usage_seconds_total{container!=""}[1h]))`, noon + 8*0.07},
		{12 * time.Hour, `sum(rate(container_cpu_usage_seconds_total{container=""}[1h]))`, noon + 8*0.07},
		{12 * time.Hour, `sum(kube_pod_container_resource_requests{resource="cpu"})`, 12},
		{History, `kube_deployment_spec_replicas * on () kube_horizontalpodautoscaler_spec_target_metric`, 8 * 50},

		// A rollout surges by a quarter and keeps every replica ready. A starting app is throttled at its limit.
		{rollout + time.Hour, `max_over_time(kube_deployment_status_replicas[2h])`, 10},
		{rollout + time.Hour, `min_over_time(kube_deployment_status_replicas_ready[2h])`, 8},
		{rollout + time.Hour, `max(max_over_time(irate(container_cpu_usage_seconds_total{container="app"}[2m])[2h:15s]))`, 1},

		// Its old pods leave kube-state-metrics at once, and cAdvisor's series five minutes later.
		{rollout + 5*time.Minute, `count(kube_pod_info)`, 8},
		{rollout + 5*time.Minute, `count(container_memory_working_set_bytes{container="app"})`, 16},

		{eviction + time.Hour, `sum(kube_pod_status_phase{phase="Failed"})`, 1},
		{eviction + time.Hour, `sum(kube_pod_container_resource_requests{resource="cpu"})`, 13.5},
		{job + 15*time.Minute, `max(rate(container_cpu_usage_seconds_total[5m]) and on (pod) kube_pod_owner{owner_kind="Job"})`, 1.8},
	} {
		value, _, _, err := server.API.Query(t.Context(), test.query, w.Start.Add(test.at))
		must(t, err)

		if got := value.(model.Vector); len(got) != 1 || math.Abs(float64(got[0].Value)/test.want-1) > 0.01 {
			t.Errorf("%s after %s is %v, want %v", test.query, test.at, got, test.want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}
