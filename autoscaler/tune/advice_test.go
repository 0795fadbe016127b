package tune

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload/workloadtest"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/explain"
)

// wave is a smooth day from 1 to 5 cores, three times over, that passes four times as fast.
func wave() (smooth demand) {
	for i := range 3 * workloadtest.StepsPerDay / 4 {
		smooth = append(smooth, 3-2*math.Cos(float64(i)*8*math.Pi/workloadtest.StepsPerDay))
	}

	return smooth
}

// bestOf returns the autoscaler that a search writes.
func bestOf(t *testing.T, result *Tuning) *autoscaler.Autoscaler {
	t.Helper()

	written, err := result.Edited()
	if err != nil {
		t.Fatal(err)
	}

	return parse(t, string(written)).Autoscalers[0]
}

func TestItNeverAdvisesATargetThatThrottledPodsCannotPass(t *testing.T) {
	const pod = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [
  {name: app, resources: {requests: {cpu: 500m}, limits: {cpu: 500m}}}, {name: proxy, resources: {requests: {cpu: 100m}}}]}}}}
`

	options := optionsOf(100, "target")
	options.Requests, options.Replicas = autoscaler.Resources{}, nil

	// Throttled pods read 95% of 500m, which is 79% of 600m. That is past 71% and its tolerance, and not past 72%.
	// Nothing in so smooth a history throttles them, so today's 76% is never short either.
	for _, today := range []int{50, 76} {
		result := tuned(t, workloadtest.CPUManifest("web", 2, today, "")+pod, slices.Repeat(demand{20}, 600), options)

		if target := bestOf(t, result).Metrics[0].Target; target > 71 || target < 65 {
			t.Errorf("from %d%% it advises %v%%", today, target)
		}

		if says := strings.Join(result.Page().Answer, " "); strings.Contains(says, "may never scale up") != (today == 76) {
			t.Errorf("from %d%% it says: %s", today, says)
		}
	}
}

func TestNoFlagTalksItOutOfALimitThatItKnows(t *testing.T) {
	const pod = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [
  {name: app, resources: {requests: {cpu: 500m}, limits: {cpu: 500m}}}]}}}}
`

	// With an injected sidecar the pod requests 700m. At 95% of the app's 500m it reads 67%, which is past 60% and its tolerance.
	for name, change := range map[string]func(*Options){
		"a request":                func(o *Options) { o.Requests.CPU = 0.7 },
		"a request and a capacity": func(o *Options) { o.Requests.CPU, o.Capacity = 0.7, 1 },
	} {
		options := optionsOf(100, "target")
		options.Replicas = nil
		change(&options)

		result := tuned(t, workloadtest.CPUManifest("web", 2, 40, "")+pod, slices.Repeat(demand{20}, 600), options)
		if target := bestOf(t, result).Metrics[0].Target; target > 60 || target < 55 || result.Workload.Capacity != 0.5 {
			t.Errorf("with %s it advises %v%% for a capacity of %v", name, target, result.Workload.Capacity)
		}
	}

	// Where no container was seen, a sixth of the request may be a sidecar's.
	options := optionsOf(100, "target")
	options.Replicas = nil

	if target := bestOf(t, tuned(t, workloadtest.CPUManifest("web", 2, 40, ""), slices.Repeat(demand{20}, 600), options)).Metrics[0].Target; target > 71 {
		t.Errorf("with no manifest it advises %v%%", target)
	}
}

const rolling = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {strategy: {rollingUpdate: {%s}},
  template: {spec: {containers: [{name: app, resources: {requests: {cpu: 1}}}]}}}}
`

func TestUnrecordedRolloutsAreAssumedUnlessTheyKeepEveryPodReady(t *testing.T) {
	options := optionsOf(100, "target")
	options.Requests, options.Replicas, options.MaxShort = autoscaler.Resources{}, nil, 0

	// Three quarters of the pods serve all the demand only up to a target of 75%.
	for strategy, allows := range map[string]bool{"": false, "maxUnavailable: 0": true} {
		result := tuned(t, workloadtest.CPUManifest("web", 2, 50, "")+fmt.Sprintf(rolling, strategy), slices.Repeat(demand{40}, 3000), options)
		if target := bestOf(t, result).Metrics[0].Target; (target > 76) != allows || target < 70 {
			t.Errorf("with the strategy {%s} it advises %v%%", strategy, target)
		}
	}
}

func TestItDoesNotPayForSafetyOnAGuess(t *testing.T) {
	const onRequests = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {scaleTargetRef: {kind: Deployment, name: web},
  minReplicas: %d, maxReplicas: 100, metrics: [{type: External, external: {metric: {name: requests}, target: {type: AverageValue, averageValue: "1"}}}]}}`

	// The bursts pass the target and its tolerance, unless the minimum is far above them.
	for _, c := range []struct {
		least    int
		capacity float64
		want     []string
	}{{2, 0, []string{"capacity"}}, {2, 3, nil}, {90, 0, nil}} {
		options := optionsOf(40)
		options.Capacity = c.capacity

		if result := tuned(t, fmt.Sprintf(onRequests, c.least), fastDays(1), options); !slices.Equal(result.Gaps.Open(), c.want) {
			t.Errorf("with %+v the gaps are %+v", c, result.Gaps)
		}
	}
}

func TestPoliciesThatAManifestSetsStayUnlessTheyAreAskedFor(t *testing.T) {
	manifest := workloadtest.CPUManifest("web", 2, 30, "behavior: {scaleDown: {policies: [{type: Pods, value: 1, periodSeconds: 1800}]}}")

	for _, vary := range [][]string{nil, {"target", "policies"}} {
		if policies := bestOf(t, tuned(t, manifest, fastDays(1), optionsOf(100, vary...))).Behavior.Down.Policies; (policies[0].Type == autoscaler.PodsPolicy) != (vary == nil) {
			t.Errorf("varying %q gives the policies %v", vary, policies)
		}
	}
}

func TestItPrefersTheSafestOfNearEquals(t *testing.T) {
	// Once in each third, 100 cores become 111 for a step. In the harsh world, 110 become nearly (111 + 11 ÷ 4) × 1.1 = 125.1.
	third := slices.Concat(slices.Repeat(demand{100}, 400), demand{111}, slices.Repeat(demand{100}, 99))

	const ruleset = `{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: web}, spec: {params: [{name: workers, default: 180, min: %d, max: 180}],
  rules: [{name: resize, when: pipeline.workers != params.workers, do: scale(params.workers)}]}}`

	options := optionsOf(100)
	options.Capacity, options.Replicas = 1, new(int64(180))

	// All are within the limit. The 126 that are never short cost 1.6% more than 124, and 5% more than 120.
	for least, want := range map[int]string{124: "126", 120: "120"} {
		if best := tuned(t, fmt.Sprintf(ruleset, least), slices.Repeat(third, 3), options).Best; best.Changes[0].To != want {
			t.Errorf("from %d workers up, the best is %+v, want %s", least, best.Changes, want)
		}
	}
}

func TestTheMaximumIsSearchedOnlyIfAskedForAndRaisedNoFurtherThanNeeded(t *testing.T) {
	manifest, options := workloadtest.CPUManifest("web", 2, 60, "")+fmt.Sprintf(rolling, "maxUnavailable: 0"), optionsOf(100)
	options.DemandScale, options.Replicas = new(30.0), nil

	if result := tuned(t, manifest, wave(), options); result.Best != nil {
		t.Errorf("100 replicas serve 150 cores with %+v", result.Best)
	}

	// The harsh world's peak is 5 × 30 × 1.1 = 165 cores, and a little more for its rise.
	options.Vary, options.MaxShort = []string{"max"}, 0
	options.Replicas = new(int64(50))

	if most := bestOf(t, tuned(t, manifest, wave(), options)).Max; most < 165 || most > 175 {
		t.Errorf("the maximum is %d", most)
	}
}

const onPipelines = `apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata: {name: fleet}
spec:
  count: %d
  template:
    spec:
      ruleset: web
      latencyLimit: 60s
      workerPrice: 1
      simulation: %s
---
`

func overPipelines(t *testing.T, files string, options Options) *Tuning {
	t.Helper()

	result, err := find(t, files).OverPipelines(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}

	return result
}

func TestAFleetsFiguresAreThoseOfEveryPipeline(t *testing.T) {
	const fixed = `{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: web}, spec: {params: [{name: workers, default: 12, min: 1, max: 20}],
  rules: [{name: resize, when: pipeline.workers != params.workers, do: scale(params.workers)}]}}
`

	// The search runs 333 of the 2,000. The last third of each is 200 minutes.
	files := fmt.Sprintf(onPipelines, 2000, "{rounds: 600, arrivals: 200, perWorker: 40, initial: {workers: 5, queue: 0, latency: 0s}}") + fixed
	result := overPipelines(t, files, optionsOf(20))

	near := func(got, want float64) bool { return math.Abs(got/want-1) < 1e-9 }
	if !near(result.Current.ReplicaHours, 2000*12*200.0/60) || !near(*result.Best.USD, 2000*5*200.0/60) || result.Pipelines != 2000 ||
		!near(*result.MonthlySaving.USD, 2000*7*720) {
		t.Errorf("today's is %v and the best %v, which saves %v", result.Current.Cost, result.Best.Cost, result.MonthlySaving.Cost)
	}
}

func TestTheSavingIsTheDifferenceOfTheMonthlyCosts(t *testing.T) {
	options := optionsOf(40)
	options.ReplicaPrice = new(1.0)

	// The last third is not like the whole.
	result := tuned(t, workloadtest.CPUManifest("web", 10, 30, ""), fastDays(1), options)

	if saving, difference := *result.MonthlySaving.USD, *result.Current.USDPerMonth-*result.Best.USDPerMonth; saving <= 0 || saving != difference {
		t.Errorf("the saving is $%v, and the monthly costs differ by $%v", saving, difference)
	}
}

func TestTheShareSavedIsOfTheDollars(t *testing.T) {
	const fleet = `{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: web}, spec: {params: [{name: spare, default: 5, min: 0, max: 5}],
  rules: [{name: start, when: pipeline.status == "stopped", do: start()},
    {name: resize, when: pipeline.workers != spec.workers + params.spare, do: scale(spec.workers + params.spare)}]}}
---
{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: a}, spec: {ruleset: web, workers: 5, workerPrice: 3,
  simulation: {rounds: 60, arrivals: 10, initial: {queue: 0, latency: 0s}}}}
---
{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: b}, spec: {ruleset: web, workers: 15, workerPrice: 1,
  simulation: {rounds: 60, arrivals: 10, initial: {queue: 0, latency: 0s}}}}`

	// Of $50 per hour, $20 go to spare workers, which are a third of all.
	if got := overPipelines(t, fleet, optionsOf(20)).advice(); !strings.Contains(got, "$14,400 per month, or 40% of today's cost") {
		t.Error(got)
	}
}

// explained returns what explain --fail says of some files.
func explained(t *testing.T, files string) error {
	t.Helper()

	docs, rulesets, err := autoscaler.LoadStudy(strings.NewReader(files), []string{"-"}, nil)
	if err != nil {
		t.Fatal(err)
	}

	study, err := bench.NewStudy(docs, bench.Options{Rulesets: rulesets})
	if err != nil {
		t.Fatal(err)
	}

	explanation, err := explain.Explain(t.Context(), study, nil)
	if err != nil {
		t.Fatal(err)
	}

	return explanation.Err()
}

func TestTheWinnerPassesExplainOnEveryPipeline(t *testing.T) {
	// Under 6 workers, the one pipeline with 240 arrivals gains and loses a worker for ever. The search's three steady checks miss it.
	const ruleset = `{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: web}, spec: {params: [{name: least, default: 12, min: 1, max: 20}],
  rules: [{name: add, when: pipeline.queue > 0, do: scale(pipeline.workers + 2)},
    {name: remove, when: pipeline.queue == 0 && pipeline.workers > params.least, do: scale(pipeline.workers - 1)}]}}
`

	simulation := "{rounds: 300, arrivals: %d, perWorker: 40, initial: {workers: 12, queue: 0, latency: 0s}}"
	set := func(name string, count, arrivals int) string {
		return strings.Replace(fmt.Sprintf(onPipelines, count, fmt.Sprintf(simulation, arrivals)), "fleet", name, 1)
	}

	files := set("small", 40, 80) + set("large", 1, 240) + ruleset

	written, err := overPipelines(t, files, optionsOf(20)).Edited()
	if err != nil || !strings.Contains(string(written), "default: 6,") || explained(t, string(written)) != nil {
		t.Errorf("it wrote %s: %v", written, err)
	}

	if explained(t, strings.Replace(files, "default: 12", "default: 5", 1)) == nil {
		t.Error("a cheaper setting passes too")
	}
}

func TestAManifestIsTunedOverPipelines(t *testing.T) {
	// 4,000 millicores arrive, and a worker serves 1,000.
	files := workloadtest.CPUManifest("web", 2, 20, "") + fmt.Sprintf(onPipelines, 3,
		"{rounds: 600, roundLength: 15s, arrivals: 4000, perWorker: 1000, queueLimit: 0, initial: {workers: 20, queue: 0, latency: 0s}}")

	result := overPipelines(t, files, optionsOf(100, "target"))

	written, err := result.Edited()
	if hours := 3 * 200 / 240.0; err != nil || result.Current.ReplicaHours != 20*hours || result.Best.ReplicaHours != 5*hours || explained(t, string(written)) != nil {
		t.Errorf("today's is %v and the best %v: %v", result.Current.Cost, result.Best.Cost, err)
	}
}

func TestAClusterIsRankedByTheSavingThatIsSafe(t *testing.T) {
	const onLatency = `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: doubtful}, spec: {scaleTargetRef: {name: doubtful},
  minReplicaCount: 90, triggers: [{type: prometheus, metadata: {query: latency, threshold: "5"}}]}}
---
`

	files := workloadtest.CPUManifest("small", 10, 50, "") + onLatency + workloadtest.CPUManifest("large", 50, 50, "") +
		strings.Replace(workloadtest.CPUManifest("broken", 2, 50, ""), "maxReplicas: 100", "maxReplicas: 0", 1)

	tuneAll := func(waive ...string) *Cluster {
		options := optionsOf(40, "min")
		options.Waive = waive

		c, err := find(t, files).OverHistories(t.Context(), wave(), options)
		if err != nil {
			t.Fatal(err)
		}

		return c
	}

	c := tuneAll("short-history")
	order := namesOf(c.Results, func(t *Tuning) string { return t.Name })

	if _, err := c.Edited(); !slices.Equal(order, []string{"large", "small", "doubtful"}) || len(c.Skipped) != 1 || err == nil ||
		!slices.Equal(c.Gaps.Open(), []string{"symptom:doubtful"}) ||
		*c.MonthlySaving.USD != *c.Results[0].MonthlySaving.USD+*c.Results[1].MonthlySaving.USD {
		t.Fatalf("the order is %q, with %+v: %v", order, c, err)
	}

	c = tuneAll("short-history", "symptom:doubtful")

	written, err := c.Edited()
	if err != nil || c.Results[0].Name != "doubtful" || !strings.Contains(string(written), ", symptom:doubtful\n") {
		t.Fatalf("with the waiver %s is first, and it wrote %s: %v", c.Results[0].Name, written, err)
	}

	manifests, _ := autoscaler.Load(strings.NewReader(string(written)), "-")
	if len(manifests.Autoscalers) != 3 || slices.ContainsFunc(manifests.Autoscalers, func(a *autoscaler.Autoscaler) bool { return a.Min > 5 }) {
		t.Errorf("it wrote %s", written)
	}
}

func TestTuningAgainReplacesOnlyItsOwnWaivers(t *testing.T) {
	options := optionsOf(1)
	options.Waive = nil

	manifest := "# watchbill tune waived the gaps memory:api, short-history:web\r\n" + workloadtest.CPUManifest("web", 20, 50, "")

	written, err := tuned(t, manifest, slices.Repeat(demand{1}, 2*workloadtest.StepsPerDay), options).Edited()
	if err != nil || !strings.HasPrefix(string(written), "# watchbill tune waived the gaps memory:api\napiVersion") {
		t.Errorf("it wrote %s: %v", written, err)
	}
}

func TestAWaiverLeavesJSONAsJSON(t *testing.T) {
	const manifest = `{"apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"},
  "spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": 20, "maxReplicas": 50}}`

	written, err := tuned(t, manifest, wave(), optionsOf(20, "min")).Edited()

	var read struct {
		Metadata struct{ Annotations map[string]string }
	}

	if err != nil || json.Unmarshal(written, &read) != nil || read.Metadata.Annotations["watchbill.dev/waived-gaps"] != "short-history" {
		t.Errorf("it wrote %s: %v", written, err)
	}
}
