package bench_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/bench"
)

func expectSame[T any](t *testing.T, what string, got, want T) {
	t.Helper()

	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestCompareShowsARulesetAloneAndTogether(t *testing.T) {
	results := compareFiles(t, bench.Options{Rulesets: []string{"six", "seven"}}, "", "../examples/database").Results
	six, seven := results[0], results[1]

	expectSame(t, "six's actions and exceeded rounds, together and alone",
		[]int64{six.Totals.Actions, six.Totals.ExceededRounds, six.Alone.Totals.Actions, six.Alone.Totals.ExceededRounds},
		[]int64{45_200, 57_400, 1000, 4600})
	expectSame(t, "not recovered", []int{six.Unrecovered(), seven.Unrecovered()}, []int{100, 0})
	expectSame(t, "who suffered most", six.Environments[0].OverAlone.Worst[0].AddedExceededRounds, 574-46)
	expectSame(t, "pipelines that seven serves better", seven.OverFirst.Better, 100)
}

// Three greedy members ask for 5 workers each in round 0, and take all the quota. The polite one asks for 2 from round 1 on, and gets none.
const starving = `{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: e}, spec: {workerQuota: 10}}
---
{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: greedy}, spec: {rules: [{name: r, when: time.round == 0, do: scale(5)}]}}
---
{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: polite}, spec: {
  params: [{name: wanted, default: 2}], rules: [{name: r, when: time.round == 1, do: scale(params.wanted)}]}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: s}, spec: {count: 4, canary: {ruleset: polite, percent: 50},
  template: {spec: {ruleset: greedy, environment: e, simulation: {rounds: 61, initial: {workers: 0}}}}}}
---
{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: lone}, spec: {ruleset: polite, simulation: {rounds: 61, initial: {workers: 0}}}}`

func TestAPoliteCanaryStarvesBesideGreedyMembers(t *testing.T) {
	got := map[string]string{}

	for _, a := range compareFiles(t, bench.Options{}, starving, "-").Results {
		e := a.Environments[0]
		got[a.Ruleset] = fmt.Sprintf("%d pipelines, %d of %d members; %.1f worker-hours, %.1f alone, %.1f pending; %d not recovered",
			a.Pipelines, e.Pipelines, e.Members, a.WorkerHours, a.Alone.WorkerHours, a.PendingWorkerHours, e.Unrecovered)
	}

	expectSame(t, "results", got, map[string]string{
		"greedy": "3 pipelines, 3 of 4 members; 10.2 worker-hours, 15.2 alone, 5.1 pending; 0 not recovered",
		"polite": "2 pipelines, 1 of 4 members; 2.0 worker-hours, 4.0 alone, 2.0 pending; 1 not recovered",
	})
}

// Environments beyond one batch, and those of a single member, must each count once.
func TestEnvironmentsWithNoLimitsChangeNoResult(t *testing.T) {
	counts := []int{60_000, 1, 50_000}
	if testing.Short() {
		counts = []int{60, 1, 50}
	}

	text := func(inEnvironments bool) string {
		var documents []string

		for i, count := range counts {
			member := ""
			if inEnvironments {
				member = fmt.Sprintf("environment: e%d,", i)
			}

			documents = append(documents, fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: e%d}}", i),
				fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: s%d}, spec: {count: %d, template: {spec: {%s ruleset: six,"+
					" latencyLimit: 100s, simulation: {rounds: 4, incidents: [{kind: hang, perDay: 200}]}}}}}", i, count, member))
		}

		return strings.Join(documents, "\n---\n")
	}

	options := bench.Options{Rulesets: []string{"five", "six"}}
	lone, together := compareFiles(t, options, text(false), "-"), compareFiles(t, options, text(true), "-")

	for i, a := range together.Results {
		expectSame(t, "alone", *a.Alone, bench.Alone{Score: a.Score, Totals: a.Totals})
		expectSame(t, "environments", len(a.Environments), 3)

		a.Alone, a.Environments = nil, nil
		expectSame(t, "the result", encoded(t, a), encoded(t, lone.Results[i]))
	}
}

func encoded(t *testing.T, a bench.Assessment) string {
	t.Helper()

	text, err := json.MarshalIndent(a, "", " ")
	if err != nil {
		t.Fatal(err)
	}

	return string(text)
}

// The first stage gets 100 items in each round and passes on 50, and the second clears 25 from round 1 on.
// After ten rounds, their oldest items came at the start of round 5, and in the middle of round 5.
func TestLagAddsUpAlongAChain(t *testing.T) {
	stage := func(name, feeds string, arrivals, perWorker int) string {
		return fmt.Sprintf("---\n{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: %s}, spec: {ruleset: r, environment: e, %s simulation: "+
			"{rounds: 10, arrivals: %d, perWorker: %d, latency: wait, initial: {workers: 1, queue: 0, latency: 0s}}}}\n", name, feeds, arrivals, perWorker)
	}

	text := "{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: e}}\n---\n" +
		"{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: r}, spec: {rules: [{name: r, when: 'false', do: start()}]}}\n" +
		stage("second", "", 0, 25) + stage("top", "feeds: second,", 100, 50)

	var got []string
	for _, s := range compareFiles(t, bench.Options{}, text, "-").Results[0].Environments[0].Stages {
		got = append(got, fmt.Sprint(s.Name, " ", s.PeakLatencySeconds, s.PeakRound, s.LagSeconds))
	}

	expectSame(t, "peak, round and lag", got, []string{"top 300 9 300", "second 270 9 630"})
}
