package tune

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/autoscaler/workload/workloadtest"
)

func environmentOf(limits string) string {
	return "{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: db}, spec: {" + limits + "}}\n---\n"
}

// membersOf returns a set of five, in which one worker clears 100 items per round.
func membersOf(name, ruleset string, arrivals, workers int) string {
	return fmt.Sprintf(`{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: %s}, spec: {count: 5, template: {spec: {
  ruleset: %s, environment: db, latencyLimit: 60s, workers: %d,
  simulation: {rounds: 120, arrivals: %d, perWorker: 100, initial: {workers: %[3]d, queue: 0, latency: 0s}}}}}}
---
`, name, ruleset, workers, arrivals)
}

// fixedAt returns a ruleset that keeps so many workers, from the round in which it may.
func fixedAt(name string, workers, fromRound int) string {
	return fmt.Sprintf(`{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: %s}, spec: {
  params: [{name: workers, default: %d, min: 1, max: 20}],
  rules: [{name: resize, when: time.round >= %d && pipeline.workers != params.workers, do: scale(params.workers)}]}}
---
`, name, workers, fromRound)
}

func tuneNamed(t *testing.T, name, files string, options Options) *Tuning {
	t.Helper()

	subject, err := Find(strings.NewReader(files), []string{"-"}, name)
	if err != nil {
		t.Fatal(err)
	}

	result, err := subject.OverPipelines(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}

	return result
}

func changesIn(result *Tuning) string {
	if result.Best == nil {
		return "none"
	}

	return describe(result.Best.Changes)
}

func TestASettingIsJudgedInItsWholeEnvironment(t *testing.T) {
	// Alone, today's 12 workers serve 300 items each, and so do 3. Together, 60 connections cut the capacity to 666 of the 1,500 items.
	files := environmentOf("capacity: 2000, connections: 20") + fixedAt("web", 12, 0) + membersOf("own", "six", 300, 3)

	result := tuneNamed(t, "web", files, optionsOf(20))
	if changesIn(result) != "workers 3" || result.Current.ShortShare != 1 || result.Best.ReplicaHours != 5*3*40.0/60 || result.Environments != 1 {
		t.Errorf("the best is %s, and the result %+v", changesIn(result), result)
	}
}

func TestNoSettingWinsAtItsNeighboursExpense(t *testing.T) {
	// The tuned members have 2 workers and need 3. Their neighbours need 4, but ask for the fourth only in round 1.
	// A quota of 30 has room for only one of the two.
	files := fixedAt("web", 2, 0) + membersOf("own", "web", 300, 2) + fixedAt("other", 4, 1) + membersOf("theirs", "other", 350, 3)

	result := tuneNamed(t, "web", environmentOf("workerQuota: 30")+files, optionsOf(20))
	if result.Best != nil || result.Pipelines != 5 || result.Neighbours != 5 || !slices.Equal(result.Spared, []string{"theirs"}) {
		t.Errorf("the best is %s, and the result %+v", changesIn(result), result)
	}

	if result := tuneNamed(t, "web", environmentOf("workerQuota: 35")+files, optionsOf(20)); changesIn(result) != "workers 3" {
		t.Errorf("with room for both, the best is %s", changesIn(result))
	}
}

func TestANeighbourThatSuffersTodayStopsNoSaving(t *testing.T) {
	files := environmentOf("workerQuota: 100") + fixedAt("web", 8, 0) + membersOf("own", "web", 300, 8) +
		fixedAt("other", 1, 0) + membersOf("theirs", "other", 400, 1)

	if result := tuneNamed(t, "web", files, optionsOf(20)); changesIn(result) != "workers 3" || result.Best.Worst.ShortShare != 0 {
		t.Errorf("the best is %s, and the result %+v", changesIn(result), result.Best)
	}
}

func TestNeighboursMayRunAutoscalers(t *testing.T) {
	files := environmentOf("workerQuota: 100") + workloadtest.CPUManifest("api", 8, 50, "") + membersOf("a", "api", 300, 8) +
		workloadtest.CPUManifest("shop", 4, 50, "") + membersOf("b", "shop", 300, 4) + fixedAt("web", 8, 0) + membersOf("c", "web", 300, 8)

	// The autoscalers see little CPU, and stay at their minimum.
	for name, want := range map[string]string{"api": "minReplicas 3", "web": "workers 3"} {
		options := optionsOf(100)
		if name == "api" {
			options.Vary = []string{"min"}
		}

		if result := tuneNamed(t, name, files, options); changesIn(result) != want || result.Neighbours != 10 {
			t.Errorf("%s: the best is %s, and the result %+v", name, changesIn(result), result)
		}
	}
}

func TestAnEnvironmentWithNoLimitsChangesNoFigure(t *testing.T) {
	// Of its 8 consumers, 5 have a partition, and the others are paid for too.
	const consumers = `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: web}, spec: {scaleTargetRef: {name: web},
  minReplicaCount: 8, triggers: [{type: kafka, metadata: {topic: t, consumerGroup: g, lagThreshold: "100", allowIdleConsumers: "true"}}]}}
---
`

	options, members := optionsOf(20, "min"), membersOf("own", "web", 300, 5)
	options.Partitions = 5

	together := tuneNamed(t, "web", consumers+environmentOf("")+members, options)
	alone := tuneNamed(t, "web", consumers+strings.Replace(members, "environment: db, ", "", 1), options)

	if together.Current.ReplicaHours != 5*8*40.0/60 || together.Current.Figures != alone.Current.Figures || changesIn(together) != changesIn(alone) {
		t.Errorf("together, today's is %+v and the best %s; alone, %+v and %s",
			together.Current.Figures, changesIn(together), alone.Current.Figures, changesIn(alone))
	}
}

func TestALowerMaximumIsSearchedWhereTheConnectionsAreTooFew(t *testing.T) {
	const manifest = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {
  scaleTargetRef: {kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 12,
  metrics: [{type: External, external: {metric: {name: queue_depth}, target: {type: AverageValue, averageValue: "100"}}}]}}
---
`

	// Each of the five needs 3 workers, and has a share of 4 connections out of 20.
	for limits, want := range map[string]int64{
		"capacity: 2000, connections: 20": 4,
		"capacity: 2000, connections: 3":  2,
		"capacity: 2000, connections: 60": 12,
		"connections: 20":                 12,
		"workerQuota: 20":                 12,
	} {
		space := tuneNamed(t, "web", manifest+environmentOf(limits)+membersOf("own", "web", 300, 3), optionsOf(1)).space.(*manifestSpace)
		least, most := int64(12), int64(12)

		for i, d := range space.dims {
			for level := range d.levels {
				p := todayOf(space)
				p[i] = level
				least, most = min(least, space.at(p).Max), max(most, space.at(p).Max)
			}
		}

		if least != want || most != 12 {
			t.Errorf("%s: the maximum is searched from %d to %d, want %d to 12", limits, least, most, want)
		}
	}

	// A backlog sends all five to their maximum. With 5 each, the target accepts 1,440 of the 1,500 items per round, and with 4 all.
	members := strings.Replace(membersOf("own", "web", 300, 3), "queue: 0", "queue: 1200", 1)
	options := optionsOf(40, "min", "max")
	options.MaxShort = 0.6

	result := tuneNamed(t, "web", manifest+environmentOf("capacity: 1800, connections: 20")+members, options)
	if result.Current.ShortShare != 1 || !strings.Contains(changesIn(result), "maxReplicas 4") || result.Best.ShortShare != 0 {
		t.Errorf("the best is %s, and the result %+v", changesIn(result), result)
	}
}

func TestTheAnswerNamesTheThirdThatMissesTheLimit(t *testing.T) {
	// One worker is too few for the first 20 rounds of 120, and then 20 clear the backlog.
	files := environmentOf("") + fixedAt("web", 20, 20) + membersOf("own", "web", 300, 1)

	answer := tuneNamed(t, "web", files, optionsOf(1)).answer()[0]
	if !strings.Contains(answer, "% of the time in the first third (never in the last)") || strings.Contains(answer, "is never") {
		t.Errorf("the answer is %q", answer)
	}
}
