package ruletest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The quota is 10. The sets a and b, of two members each, ask for 1 worker per member under fixed, and hog for 3 under greedy.
// Each member has 100 items per round, which is what one worker clears.
const sharedQuota = `{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: db}, spec: {workerQuota: 10, capacity: 1000}}
---
{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: empty}, spec: {}}
---
{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: fixed}, spec: {params: [{name: count, default: 1}],
  values: [{name: wanted, value: params.count}], rules: [{name: set, when: pipeline.workers != values.wanted, do: scale(values.wanted)}]}}
---
{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: greedy}, spec: {rules: [{name: set, when: pipeline.workers != 3, do: scale(3)}]}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: a}, spec: {count: 2, template: {spec: {ruleset: fixed, SHARED}}}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: b}, spec: {count: 2, template: {spec: {ruleset: fixed, SHARED}}}}
---
{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: hog}, spec: {ruleset: greedy, SHARED}}
`

func testsOver(t *testing.T, documents, test string) string {
	t.Helper()

	const shared = "environment: db, simulation: {rounds: 10, arrivals: 100, perWorker: 100, initial: {workers: 0, queue: 0, latency: 0s}}"

	name := filepath.Join(t.TempDir(), "fleet.yaml")
	if err := os.WriteFile(name, []byte(strings.ReplaceAll(documents, "SHARED", shared)), 0o666); err != nil {
		t.Fatal(err)
	}

	return "files: [" + name + "]\ntests:\n  - {name: t, " + test + "}"
}

func TestAnEnvironmentRunsWhole(t *testing.T) {
	for test, passes := range map[string]bool{
		// 7 workers are held, and 500 items are offered.
		"pipeline: hog, rounds: [{expect: {fields: {environment.freeWorkers: 3, target.load: 0.5, target.connections: 7}}}]": true,
		"pipeline: hog, rounds: [{expect: {fields: {environment.freeWorkers: 7}}}]":                                          false,
		// All five ask for 3, and each gets 2. The params hold for b too.
		"pipeline: a-1, params: {count: 3}, rounds: [{expect: {workers: 3, values: {wanted: 3}, fields: {pipeline.pending: 1}}}]": true,
		"pipeline: a-1, params: {count: 3}, expect: {totals: {actions: 1, pendingWorkerRounds: 10}}":                              true,
		"pipeline: a, params: {count: 3}, expect: {totals: {actions: 2, pendingWorkerRounds: 20}}":                                true,
		"environment: db, ruleset: greedy, expect: {totals: {actions: 5, pendingWorkerRounds: 50, overloadedRounds: 0}}":          true,
		// Only a changes its ruleset: a and hog ask for 9, and b for 2. The last turn of the deal misses hog.
		"pipeline: a-0, ruleset: greedy, rounds: [{expect: {fields: {pipeline.pending: 0, environment.freeWorkers: 0}}}]": true,
		"pipeline: a, ruleset: greedy, expect: {totals: {actions: 2, pendingWorkerRounds: 0}}":                            true,

		"ruleset: fixed, params: {count: 6}, rounds: [{input: {pipeline.workers: 5, pipeline.pending: 2}, " +
			"expect: {fields: {pipeline.pending: 3, pipeline.ready: 3}}}]": true,
		"ruleset: fixed, params: {count: 2}, rounds: [{input: {pipeline.workers: 5, pipeline.pending: 2, target.load: missing}, " +
			"expect: {fields: {pipeline.pending: 0, pipeline.ready: 2, target.load: missing}}}]": true,
	} {
		suite, err := load(t, testsOver(t, sharedQuota, test))
		if err != nil {
			t.Fatalf("%s: %v", test, err)
		}

		if report, err := suite.Run(t.Context()); err != nil || report.Results[0].Passed != passes {
			t.Errorf("%s: the report is %+v (%v), want passed to be %t", test, report, err, passes)
		}
	}
}

func TestAMixedEnvironmentRunsAsWritten(t *testing.T) {
	// With 7 workers, a and b hold 1 each and hog 3, for 10 minutes. With none, all five wait for those.
	for _, c := range []struct {
		limits, expect string
		passes         bool
	}{
		{"workerQuota: 7", "verdict: settles, totals: {actions: 5, workerHours: 1.16 to 1.17, pendingWorkerRounds: 0, unrecoveredPipelines: 0}", true},
		{"workerQuota: 7", "verdict: starved", false},
		{"workerQuota: 0", "totals: {pendingWorkerRounds: 70, unrecoveredPipelines: 5, peakQueue: 1000}", true},
		{"workerQuota: 0", "verdict: settles", false},
		{"capacity: 499", "totals: {overloadedRounds: 10}", true},
	} {
		documents := strings.NewReplacer("workerQuota: 10, capacity: 1000", c.limits, "SHARED", "latencyLimit: 60s, SHARED").Replace(sharedQuota)

		suite, err := load(t, testsOver(t, documents, "environment: db, expect: {"+c.expect+"}"))
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}

		if report, err := suite.Run(t.Context()); err != nil || report.Results[0].Passed != c.passes {
			t.Errorf("%+v: the report is %+v (%v)", c, report, err)
		}
	}

	// Only hog, the last of the five, fails: it never gets a worker.
	idle := strings.Replace(sharedQuota, "pipeline.workers != 3, do: scale(3)", "pipeline.workers != 0, do: scale(0)", 1)
	idle = strings.Replace(idle, "ruleset: greedy,", "ruleset: greedy, latencyLimit: 1s,", 1)

	for expect, passes := range map[string]bool{"verdict: stuck, totals: {exceededShare: 19.9% to 20.1%}": true, "verdict: settles": false} {
		suite, err := load(t, testsOver(t, idle, "environment: db, expect: {"+expect+"}"))
		if err != nil {
			t.Fatal(err)
		}

		if report, err := suite.Run(t.Context()); err != nil || report.Results[0].Passed != passes {
			t.Errorf("%s: the report is %+v (%v)", expect, report, err)
		}
	}
}

func TestATestOfAnEnvironmentThatCannotRunIsRefused(t *testing.T) {
	const expect = ", expect: {totals: {actions: 0}}"

	for _, c := range []struct{ test, old, new, want string }{
		{test: "environment: bd" + expect, want: `unknown environment "bd"`},
		{test: "environment: empty" + expect, want: `no pipeline of the files is a member of "empty"`},
		{test: "environment: db, params: {count: 2}" + expect, want: "the members run several"},
		{test: "environment: db, rounds: [{expect: {workers: 1}}]", want: "name a member of the environment"},
		{test: "environment: db, expect: {totals: {workerUsd: 1}}", old: "ruleset: greedy", new: "ruleset: greedy, workerPrice: 1", want: "no price"},
		{test: "environment: db, pipeline: a" + expect, want: "name one or the other"},
		{test: "pipeline: db" + expect, want: "write environment: db"},
		{test: "environment: db, ruleset: six, rounds: [{expect: {workers: 1}}]", want: "name a member of the environment"},
		{test: "pipeline: regions, expect: {totals: {overloadedRounds: 0}}", want: "only the members of an environment have this total"},
		{test: "pipeline: hog, rounds: [{expect: {fields: {target.lode: 1}}}]", want: "did you mean target.load?"},
		{test: "ruleset: fixed, rounds: [{input: {pipeline.pending: missing}}]", want: "only a measurement can be missing"},
		{test: "ruleset: fixed, rounds: [{input: {target.load: -1}}]", want: "-1 is below 0"},
		{test: "pipeline: a" + expect, old: "name: db", new: "name: other", want: `unknown environment "db"`},
		{test: "pipeline: a" + expect, old: "ruleset: greedy", new: "ruleset: gone", want: `a member of environment "db" cannot run`},
		{test: "pipeline: a" + expect, old: "ruleset: greedy", new: "ruleset: greedy, interval: 3s", want: "step together"},
	} {
		_, err := load(t, testsOver(t, strings.Replace(sharedQuota, c.old, c.new, 1), c.test))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.test, err, c.want)
		}
	}
}
