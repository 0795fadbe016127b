package ruletest_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/bench/ruletest"
)

func load(t *testing.T, text string) (*ruletest.Suite, error) {
	t.Helper()

	name := filepath.Join(t.TempDir(), "t.yaml")
	if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}

	return ruletest.Load(nil, []string{name}, regexp.MustCompile(""), func([]string) (_ []ruletest.Subject, _, _ error) { return nil, nil, nil })
}

func TestATestThatCouldNotMeanWhatItSaysIsRefused(t *testing.T) {
	const first = "input: {pipeline.latency: 1}"

	for test, want := range map[string]string{
		"rounds: [{" + first + "}]":                                       `test "t" expects nothing`,
		"expect: {totals: {actions: 0}}":                                  "has nothing to run",
		"rounds: [{expect: {actions: []}}]":                               "the ruleset reads pipeline.latency; give it under input",
		"rounds: [{input: {pipeline.latancy: 1}}]":                        "did you mean pipeline.latency?",
		"rounds: [{input: {pipeline.latency: soon}}]":                     `"soon" is not a duration`,
		"rounds: [{input: {pipeline.status: runnnig}}]":                   "did you mean running?",
		"rounds: [{input: {pipeline.workers: missing}}]":                  "only a measurement can be missing",
		"rounds: [{input: {pipeline.workers: 1.5}}]":                      "expected a whole number",
		"rounds: [{" + first + ", expect: {action: []}}]":                 "did you mean actions?",
		"rounds: [{" + first + ", expect: {actions: [scale]}}]":           `"scale" is not an action`,
		"rounds: [{" + first + ", expect: {rules: [add-workers]}}]":       "did you mean add-worker?",
		"rounds: [{" + first + ", expect: {memory: {stuborn: 1}}}]":       "did you mean stubborn?",
		"rounds: [{" + first + ", expect: {values: {needed: 1}}}]":        `unknown value "needed"; the ruleset has none`,
		"rounds: [{" + first + ", expect: {workers: many}}]":              "is not a number, or a range",
		"rounds: [{" + first + ", expect: {workers: 5 to 3}}]":            "is empty",
		"rounds: [{" + first + ", repeat: 3}, {at: 2}]":                   "round 2 has been run by then",
		"rounds: [{" + first + ", at: 3}]":                                "must begin in round 0",
		"rounds: [{" + first + "}], roundLength: 500ms":                   "not a whole number of seconds",
		"rounds: [{" + first + "}], params: {limit: 3}":                   "the ruleset has no params",
		"rounds: [{" + first + "}], memory: {patience: true}":             "expected a whole number",
		"rounds: [{" + first + "}], expect: {verdict: settles}":           "give the test a pipeline",
		"rounds: [{" + first + "}], expect: {totals: {peakQueue: 0}}":     "give the test a pipeline",
		"rounds: [{" + first + ", expect: {workers: }}]":                  "the value is missing",
		"pipeline: regions, expect: {verdict: }":                          "the value is missing",
		"rounds: [{input: {pipeline.latency: -1}}]":                       "-1 is below 0",
		"pipeline: regions, expect: {totals: {restarts: at most 5%}}":     "is a share, and this is a whole number",
		"pipeline: regions, expect: {totals: {exceededShare: at most 5}}": "write a share like 5%",
		"pipeline: region": "did you mean regions?",
		"pipeline: regions, rounds: [{expect: {actions: []}}]":                "name a member of the set",
		"pipeline: regions-0, rounds: [{" + first + "}]":                      "the pipeline gives the inputs",
		"pipeline: regions-0, rounds: [{at: 80, expect: {actions: []}}]":      "past the pipeline's last, which is 79",
		"pipeline: regions-0, expect: {totals: {workerUsd: at most 100}}":     "the pipeline has no price",
		"pipeline: regions-0, expect: {totals: {restart: 0}}":                 "did you mean restarts?",
		"pipeline: regions-0, ruleset: seven, expect: {totals: {actions: 0}}": `unknown ruleset "seven"`,
	} {
		_, err := load(t, "ruleset: five\ntests:\n  - {name: t, "+test+"}")
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "t.yaml:3: ") {
			t.Errorf("%s: got %v, want line 3 and %q", test, err, want)
		}
	}
}

func TestANumberMatchesItsRangeAndNothingBeyond(t *testing.T) {
	for expected, want := range map[string]bool{
		"4": true, "4.0": true, "3": false, "missing": false,
		"at most 4": true, "at most 3": false, "at least 4": true, "at least 4.5": false, "2 to 4": true, "5 to 6": false,
	} {
		suite, err := load(t, "tests: [{name: t, ruleset: six, rounds: [{input: {pipeline.latency: 0}, expect: {workers: "+expected+"}}]}]")
		if err != nil {
			t.Fatal(err)
		}

		if report, err := suite.Run(t.Context()); err != nil || report.Results[0].Passed != want {
			t.Errorf("4 workers against %s: the report is %+v (%v), want passed to be %t", expected, report, err, want)
		}
	}
}

func TestNoTestChangesTheRulesetOfAnother(t *testing.T) {
	ruleset := filepath.Join(t.TempDir(), "r.yaml")
	if err := os.WriteFile(ruleset, []byte(`{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: r}, spec: {
  params: [{name: p, default: 1}], memory: [{name: m, initial: 10}],
  rules: [{name: s, when: true, do: scale(params.p + memory.m)}]}}`), 0o666); err != nil {
		t.Fatal(err)
	}

	text := "files: [" + ruleset + "]\ntests:\n"

	for _, world := range []string{"roundLength: 1m", "pipeline: regions-0"} {
		for _, test := range [][2]string{
			{"params: {p: 2}", "12"}, {"memory: {m: 20}", "21"}, {"memory: {m: 30}", "31"},
			{"memory: {m: 20}, params: {p: 3}", "23"}, {"params: {}", "11"},
		} {
			text += "- {name: t, " + world + ", " + test[0] + ", rounds: [{expect: {actions: [scale(" + test[1] + ")]}}]}\n"
		}
	}

	suite, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}

	if report, err := suite.Run(t.Context()); err != nil || report.Err() != nil || len(report.Results) != 10 {
		t.Errorf("the report is %+v (%v)", report, err)
	}
}
