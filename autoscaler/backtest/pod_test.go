package backtest_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/autoscaler/workload/workloadtest"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A record is a source that gives every autoscaler one series, as a server would.
type record struct {
	workload.Series

	replicas, ready []float64
	containers      []autoscaler.Container
	// later moves the start, which is a Monday.
	later    time.Duration
	mixed    string
	startups []time.Duration
}

func (r *record) Read(_ context.Context, autoscalers []*autoscaler.Autoscaler) (*workload.History, error) {
	return &workload.History{
		Start: start.Add(r.later), Step: step, Mixed: r.mixed, Containers: r.containers, Startups: r.startups, Replicas: workload.NewSeries(slices.Clone(r.replicas)),
		Ready:  workload.NewSeries(slices.Clone(r.ready)),
		Demand: slices.Repeat([][]*workload.Series{{&r.Series}}, len(autoscalers)),
	}, nil
}

func (r *record) HasArrivals(*autoscaler.Autoscaler) bool { return false }

func (r *record) Length() time.Duration { return time.Duration(len(r.Values)) * step }

func deployment(containers string) string {
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [" + containers + "]}}}}\n---\n"
}

func container(name string, request, limit float64) autoscaler.Container {
	return autoscaler.Container{Name: name, Requests: autoscaler.Resources{CPU: request}, Limits: autoscaler.Resources{CPU: limit}}
}

func modelOf(t *testing.T, manifest string, source backtest.Source, options backtest.Options) *backtest.Model {
	t.Helper()

	options.SyncPeriod = step

	m, err := backtest.NewModel(t.Context(), source, parse(t, manifest).Autoscalers, &options, &autoscaler.Compiler{})
	if err != nil {
		t.Fatal(err)
	}

	return m
}

// runFiles gives each manifest a file of its own.
func runFiles(t *testing.T, source backtest.Source, options backtest.Options, files ...string) *backtest.Backtest {
	t.Helper()

	all := &autoscaler.Manifests{}

	for i, text := range files {
		a := parse(t, text).Autoscalers[0]
		a.File = fmt.Sprint(i, ".yaml")
		a.Workload.File, all.Autoscalers = a.File, append(all.Autoscalers, a)
	}

	options.SyncPeriod = step

	b, err := backtest.Run(t.Context(), source, all, options)
	if err != nil {
		t.Fatal(err)
	}

	return b
}

func TestAnAppAtItsLimitBesideAnIdleSidecarNeverScalesUp(t *testing.T) {
	pod := deployment(`{name: app, resources: {requests: {cpu: 500m}, limits: {cpu: 500m}}},
		{name: proxy, resources: {requests: {cpu: 100m}, limits: {cpu: "2"}}}`)
	source, options := filesOf(t, held(6, 100), nil), backtest.Options{Replicas: new(int64(4))}

	// A full pod reads 500m of 600m, or 83%. That is past 75% and its tolerance, and not past 76%.
	for target, stuck := range map[int]bool{75: false, 76: true} {
		b := run(t, workloadtest.CPUManifest("web", 2, target, "")+pod, source, options)
		r := b.Results[0]
		warned := slices.ContainsFunc(r.Traps, func(trap string) bool { return strings.Contains(trap, "stops a pod at 83%") })

		if (r.MaxReplicas == 4) != stuck || (r.ShortShare == 1) != stuck || warned != stuck || b.Workloads[0].Capacity != 0.5 {
			t.Errorf("a target of %d%% gives %+v", target, r)
		}
	}
}

func TestTheRecordSaysWhichContainerIsThrottledFirst(t *testing.T) {
	// Four pods serve a demand of 0.1 to 0.4 cores each.
	partsOf := func(app, proxy func(demand float64) float64) *record {
		r := &record{replicas: held(4, 100), containers: []autoscaler.Container{container("app", 1, 1), container("proxy", 0.5, 0.3)}}
		r.Parts = []workload.Part{{Container: "app"}, {Container: "proxy"}}

		for i := range 100 {
			a, p := 4*app(0.1*float64(1+i%4)), 4*proxy(0.1*float64(1+i%4))
			r.Values, r.Parts[0].Values, r.Parts[1].Values = append(r.Values, a+p), append(r.Parts[0].Values, a), append(r.Parts[1].Values, p)
		}

		return r
	}

	app := func(demand float64) float64 { return demand }

	for want, proxy := range map[float64]func(float64) float64{
		1.05: func(float64) float64 { return 0.05 },              // the app's 1, and 0.05
		1.2:  func(demand float64) float64 { return demand / 5 }, // the app's 1, and 0.2
		0.9:  func(demand float64) float64 { return demand / 2 }, // the proxy's 0.3, with 0.6 in the app
	} {
		if got := modelOf(t, workloadtest.CPUManifest("web", 4, 50, ""), partsOf(app, proxy), backtest.Options{}).Settings.Capacity; !near(got, want) {
			t.Errorf("a pod serves %v, want %v", got, want)
		}
	}
}

func TestRecordedRequestsAreTodaysAndAProposalHasItsOwn(t *testing.T) {
	// A webhook adds a sidecar, so 4 pods request 4 CPU, and use half of that.
	source := &record{
		Series: workload.Series{Values: held(2, 100)}, replicas: held(4, 100),
		containers: []autoscaler.Container{container("app", 0.5, 0), container("mesh", 0.5, 0)},
	}
	with := func(request string) string {
		return workloadtest.CPUManifest("web", 2, 50, instant) + deployment("{name: app, resources: {requests: {cpu: "+request+"}}}")
	}

	b := runFiles(t, source, backtest.Options{}, with("500m"), with("500m"), with("1500m"))

	for i, want := range []int{4, 4, 2} {
		r := b.Results[i]
		if r.MaxReplicas != want || !near(*r.USD, *b.Results[0].USD) || (r.Fidelity == nil) != (want != 4) {
			t.Errorf("manifest %d gives %+v, want %d replicas at today's cost", i, r, want)
		}
	}

	// A gate's later run knows of an edit only by the baseline.
	for request, want := range map[string]int{"500m": 4, "1500m": 2} {
		if r := runFiles(t, source, backtest.Options{Earlier: b}, with(request)).Results[0]; r.MinReplicas != want {
			t.Errorf("against a baseline, a request of %s gives %d replicas, want %d", request, r.MinReplicas, want)
		}
	}
}

func TestSmallerPodsAreComparedByTheirCost(t *testing.T) {
	with := func(target int, request string) string {
		return workloadtest.CPUManifest("web", 3, target, "") + deployment("{name: app, resources: {requests: {cpu: "+request+"}}}")
	}

	// 3.5 CPU over 50% of 500m, and over 70% of 250m.
	b := runFiles(t, filesOf(t, held(3.5, 240), nil), backtest.Options{ReplicaPrice: new(1.0)}, with(50, "500m"), with(70, "250m"))

	today, proposed := b.Results[0], b.Results[1]
	if today.ReplicaHours != 14 || proposed.ReplicaHours != 20 || *proposed.USD != 10 || proposed.ShortShare != 0 ||
		!strings.Contains(b.Page().Answer[2], "is better: it uses 42.9% more replica-hours, of pods with other requests, "+
			"at $10.00 per hour ($7,200 per month) against $14.00 per hour ($10,080 per month)") {
		t.Errorf("today's is %+v and the proposal %+v: %q", today.Figures, proposed.Figures, b.Page().Answer)
	}
}

func TestAnotherDemandLeavesTheCheckAgainstTheRecordAlone(t *testing.T) {
	b := run(t, hpa("web"), filesOf(t, held(200, 240), held(20, 240)), backtest.Options{DemandScale: new(3.0), Capacity: 20})

	if r, w := b.Results[0], b.Workloads[0]; r.ReplicaHours != 60 || r.Fidelity.Error != 0 || w.Recorded.ReplicaHours != 20 ||
		w.Recorded.ShortShare != 0 || w.Foresight.ReplicaHours != 30 {
		t.Errorf("it gives %+v with %+v, over %+v", r.Figures, r.Fidelity, w)
	}
}

// following returns a record of pods that each use so much beside their share of a noisy demand.
// They number the most that a target of 0.5 has asked for in the last 5 minutes.
func following(seed uint64, idle, share float64) *record {
	r, random := &record{}, rand.New(rand.NewPCG(seed, 0))

	var (
		asked []float64
		noise float64
	)

	for i := range 4 * workloadtest.StepsPerDay {
		noise = 0.98*noise + 0.012*random.NormFloat64()
		demand := (8 - 4*math.Cos(2*math.Pi*float64(i)/workloadtest.StepsPerDay)) * (1 + noise)

		asked = append(asked, math.Ceil(demand/0.4))
		pods := slices.Max(asked[max(0, i-22):max(1, i-2)])
		r.Values, r.replicas = append(r.Values, share*demand+idle*pods), append(r.replicas, pods)
	}

	return r
}

func TestIdleUseIsNoDemand(t *testing.T) {
	// The demand averages 8 cores. With a target of 90%, a pod has 0.9 less its idle use for that.
	manifests := workloadtest.CPUManifest("web", 2, 50, "") + workloadtest.CPUManifest("web", 2, 90, strings.Replace(instant, "0}}", "0, tolerance: 0}}", 1))

	for _, idle := range []float64{0, 0.1, 0.3} {
		b := run(t, manifests, following(1, idle, 1), backtest.Options{Requests: autoscaler.Resources{CPU: 1}, MetricDelay: new(time.Duration), Trace: true})

		var demand float64
		for _, sync := range b.Results[1].Trace {
			demand += sync.Demand / float64(len(b.Results[1].Trace))
		}

		if replicas := b.Results[1].ReplicaHours / 96; math.Abs(demand-8) > 0.4 || math.Abs(replicas-8/(0.9-idle)) > 0.6 {
			t.Errorf("with an idle use of %v the demand is %v, and takes %v replicas: %+v", idle, demand, replicas, b.Workloads[0].Origins)
		}
	}
}

func onMemory(target int) string {
	return strings.Replace(workloadtest.CPUManifest("web", 2, target, "behavior: {}"), "name: cpu", "name: memory", 1)
}

func TestMemoryThatStaysWithEachPodRunsToTheMaximumUnderALowerTarget(t *testing.T) {
	const gib = 1 << 30

	source := &record{Series: workload.Series{Values: held(12*0.7*gib, 240)}, replicas: held(12, 240)}
	b := run(t, onMemory(70)+onMemory(55), source, backtest.Options{Requests: autoscaler.Resources{Memory: gib}})

	// If it divided among the pods, 16 would do.
	if today, lower := b.Results[0], b.Results[1]; today.MaxReplicas != 12 || lower.MaxReplicas != 100 {
		t.Errorf("they reach %d and %d replicas, want 12 and 100", today.MaxReplicas, lower.MaxReplicas)
	}
}

func TestARateShowsDemandLate(t *testing.T) {
	// The demand rose at step 8, and its rate shows that at step 10. The controller read the rate, and a pod takes 2 steps to start.
	source := &record{Series: workload.Series{Values: slices.Concat(held(20, 10), held(80, 10)), Lag: 2 * step}}
	b := run(t, hpa("web", instant), source, backtest.Options{Capacity: 20, Startup: new(2 * step)})

	if r, w := b.Results[0], b.Workloads[0]; w.MetricDelaySeconds != 30 || r.ShortSeconds != 60 {
		t.Errorf("with a delay of %v s it is short for %v s, want 30 and 60", w.MetricDelaySeconds, r.ShortSeconds)
	}
}

func TestNewPodsHelpAThrottledMetricOnlyOnceTheirSamplesArrive(t *testing.T) {
	// Full pods read 100% against a target of 50%, so each round of samples doubles the pods that gave it.
	options := backtest.Options{Capacity: 1, Replicas: new(int64(2)), Startup: new(step), MetricDelay: new(2 * step), Trace: true}
	b := run(t, workloadtest.CPUManifest("web", 2, 50, "behavior: {}"), filesOf(t, held(40, 10), nil), options)

	if replicas, _ := replicasOf(b.Results[0]); !slices.Equal(replicas, []int32{2, 2, 4, 4, 4, 8, 8, 8, 16, 16}) {
		t.Errorf("the replicas are %v", replicas)
	}
}

func TestARolloutTakesItsShareOfOtherReplicasToo(t *testing.T) {
	// 8 replicas took 4 steps to start, and later lost a quarter for 6. The demand needs 4, which is more than three quarters of 5.
	source := &record{Series: workload.Series{Values: held(80, 100)}, replicas: held(8, 100)}
	source.ready = slices.Concat(held(4, 4), held(8, 46), held(6, 6), held(8, 44))

	higher := strings.Replace(hpa("web", instant), `"10"`, `"16"`, 1)
	b := run(t, hpa("web")+higher, source, backtest.Options{Capacity: 20, MetricDelay: new(time.Duration)})

	if today, tight := b.Results[0], b.Results[1]; today.ShortSeconds != 0 || tight.ShortSeconds != 6*15 || b.Workloads[0].Recorded.ShortSeconds != 0 {
		t.Errorf("they are short for %v and %v s, want 0 and 90", today.ShortSeconds, tight.ShortSeconds)
	}
}

func TestALimitOutlivesAFlagThatGivesTheTrueRequests(t *testing.T) {
	// With both requests given, a server reads only the limits.
	source := &record{Series: workload.Series{Values: held(2, 10)}, containers: []autoscaler.Container{container("app", 0, 0.5), container("logs", 0, 0)}}

	for request, want := range map[float64]float64{0.6: 0.5, 2: 2} {
		options := backtest.Options{Requests: autoscaler.Resources{CPU: request, Memory: 1 << 30}}
		if got := modelOf(t, workloadtest.CPUManifest("web", 2, 50, ""), source, options).Settings.Capacity; got != want {
			t.Errorf("with a request of %v a pod serves %v, want %v", request, got, want)
		}
	}
}

func TestMemoryHelpsNoSettingInTheHarshWorld(t *testing.T) {
	manifest := strings.Replace(workloadtest.CPUManifest("web", 2, 50, ""), "  metrics:\n",
		"  metrics:\n    - {type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}\n", 1)

	files, err := workload.ReadFiles(workload.FileOptions{Loads: []string{csv(t, held(20<<30, 100)), csv(t, held(2, 100))}, Step: step})
	if err != nil {
		t.Fatal(err)
	}

	m := modelOf(t, manifest, files, backtest.Options{Requests: autoscaler.Resources{CPU: 1, Memory: 1 << 30}})

	// The record of 20 GiB may be that of 20 pods, however few are needed. A tenth more CPU needs 3.
	if c, err := m.Case(0, m.Worlds()[0]); err != nil || c.PeakNeed(100) != 3 || slices.Max(c.Pipeline.Spec.Simulation.Load.Trace.Values) != 0 {
		t.Errorf("it needs %d replicas: %v", c.PeakNeed(100), err)
	}
}

func TestTheHarshWorldHasTheSlowEndOfWhatWasRecorded(t *testing.T) {
	source := &record{Series: workload.Series{Values: held(20, 100)}}
	source.startups = slices.Concat(slices.Repeat([]time.Duration{20 * time.Second}, 16), slices.Repeat([]time.Duration{4 * time.Minute}, 4))

	worlds := modelOf(t, hpa("web"), source, backtest.Options{Cautious: true, DemandScale: new(2.0)}).Worlds()

	const want = "harsh 240 60 2.2, expected 20 30 2"

	var got []string
	for _, w := range worlds {
		got = append(got, fmt.Sprint(w.Name, " ", w.StartupSeconds, w.MetricDelaySeconds, w.DemandScale))
	}

	if strings.Join(got, ", ") != want {
		t.Errorf("the worlds are %q, want %s", got, want)
	}
}

func TestEachGapOpensOnlyWithoutItsEvidence(t *testing.T) {
	const days, gib = 2 * workloadtest.StepsPerDay, 1 << 30

	steady := func(value float64, replicas ...float64) *record {
		return &record{Series: workload.Series{Values: held(value, days)}, replicas: slices.Repeat(replicas, days)}
	}
	onQuery := func(query string) string { return scaledObject(trigger(query, "10", "")) }

	cpu, requests := workloadtest.CPUManifest("web", 2, 50, ""), backtest.Options{Requests: autoscaler.Resources{CPU: 1, Memory: gib}}
	kafka := scaledObject(`{type: kafka, metadata: {bootstrapServers: k, consumerGroup: g, topic: t}}`)

	weekend, fromSunday, mixed := steady(20), steady(20), steady(20)
	weekend.later, fromSunday.later, mixed.mixed = 5*24*time.Hour, 6*24*time.Hour, "They differ in cluster"

	holed := steady(20)
	holed.Values, holed.Missing = held(20, 2*days), []spec.Span{{From: 100, To: days / 5}}

	smoothed, resized := steady(20), following(2, 0, 1)
	smoothed.Lag, resized.containers = 30*time.Minute, []autoscaler.Container{container("app", 1, 0)}

	onPods := func(name string) string {
		return strings.NewReplacer("type: External, external", "type: Pods, pods", "requests", name).Replace(hpa("web"))
	}
	requesting := func(cpu string) string {
		return workloadtest.CPUManifest("web", 2, 40, "") + deployment("{name: app, resources: {requests: {cpu: "+cpu+"}}}")
	}

	throttled := following(2, 0, 1)
	throttled.containers = []autoscaler.Container{container("app", 1, 1)}
	copy(throttled.Values[1000:1100], throttled.replicas[1000:1100])

	for name, c := range map[string]struct {
		manifest string
		source   *record
		options  backtest.Options
		want     string
	}{
		"two days of requests":           {hpa("web"), steady(20), backtest.Options{}, ""},
		"a day of them":                  {hpa("web"), &record{Series: workload.Series{Values: held(20, days/2)}}, backtest.Options{}, "short-history"},
		"a tenth of them missing":        {hpa("web"), holed, backtest.Options{}, "missing-demand"},
		"a Saturday and a Sunday":        {hpa("web"), weekend, backtest.Options{}, "short-history"},
		"a Sunday and a Monday":          {hpa("web"), fromSunday, backtest.Options{}, ""},
		"what may be two clusters":       {hpa("web"), mixed, backtest.Options{}, "mixed-series"},
		"no requests":                    {hpa("web"), steady(0), backtest.Options{}, "missing-demand"},
		"a rate over an hour":            {hpa("web"), smoothed, backtest.Options{}, "coarse-history"},
		"half the demand":                {hpa("web"), steady(20), backtest.Options{DemandScale: new(0.5)}, "less-demand"},
		"the recorded request":           {requesting("1"), resized, backtest.Options{}, ""},
		"another request":                {requesting("500m"), resized, backtest.Options{}, "other-pods"},
		"each pod's requests":            {onPods("http_requests_per_second"), steady(20), backtest.Options{}, ""},
		"each pod's waiting requests":    {onPods("vllm:num_requests_waiting"), steady(20), backtest.Options{}, "symptom"},
		"each pod's time":                {onPods("time_to_first_token_seconds"), steady(20), backtest.Options{}, "symptom"},
		"a lag in seconds":               {onQuery("max(kafka_consumergroup_lag_seconds)"), steady(20), backtest.Options{Partitions: 8}, "symptom"},
		"a histogram's last bucket":      {onQuery(`sum(rate(duration_seconds_bucket{le="+Inf"}[2m]))`), steady(20), backtest.Options{}, ""},
		"a sum of means":                 {onQuery("sum(avg by (pod) (rate(requests_total[2m])))"), steady(20), backtest.Options{}, ""},
		"other replicas":                 {hpa("web"), steady(20, 9), backtest.Options{}, "untrusted-replay"},
		"a latency":                      {onQuery("histogram_quantile(0.9, sum by (le) (rate(x_bucket[1m])))"), steady(20), backtest.Options{}, "symptom"},
		"a mean over the pods":           {onQuery("avg(busy_threads)"), steady(20), backtest.Options{}, "symptom"},
		"a quotient":                     {onQuery("sum(rate(a_total[1m])) / sum(up)"), steady(20), backtest.Options{}, "symptom"},
		"waiting requests":               {onQuery("sum(llm:num_requests_waiting)"), steady(20), backtest.Options{}, "symptom"},
		"a histogram's count":            {onQuery(`sum(rate(request_duration_seconds_count{code="error"}[1m])) / 2`), steady(20), backtest.Options{}, ""},
		"sessions, smoothed":             {onQuery("sum(avg_over_time(sessions[5m]))"), steady(20), backtest.Options{}, ""},
		"CPU that never changes":         {cpu, steady(2, 4), requests, "idle-use"},
		"CPU that the replicas followed": {workloadtest.CPUManifest("web", 2, 40, ""), following(2, 0, 1), requests, ""},
		"memory that stays":              {onMemory(70), steady(4*0.7*gib, 4), requests, "memory"},
		"memory that divides":            {onMemory(40), following(2, 0, gib), requests, ""},
		"pods that stayed throttled":     {workloadtest.CPUManifest("web", 2, 40, ""), throttled, backtest.Options{}, "throttled"},
		"a topic":                        {kafka, steady(20), backtest.Options{Backlog: new(true), Capacity: 5}, "partitions"},
		"a topic of 8 partitions":        {kafka, steady(20), backtest.Options{Backlog: new(true), Capacity: 5, Partitions: 8}, ""},
	} {
		m := modelOf(t, c.manifest, c.source, c.options)

		fidelity, err := m.Check(t.Context(), 0, func(each *backtest.Case) (*controller.Ruleset, error) { return each.Compile(m.Autoscalers[0]) })
		if gaps := m.Gaps(fidelity, 0.001, false); err != nil || strings.Join(gaps.Open(), " ") != c.want {
			t.Errorf("%s has the gaps %+v, want %q: %v", name, gaps, c.want, err)
		}
	}
}
