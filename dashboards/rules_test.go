package dashboards_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/dashboards"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/promtest"
)

// testRules runs promtool on the shipped rule files, and then on a file of tests of them.
func testRules(t *testing.T, tests []byte) {
	t.Helper()

	dir := t.TempDir()
	if _, err := dashboards.Write(dir, dashboards.Options{}); err != nil {
		t.Fatal(err)
	}

	if err := os.WriteFile(filepath.Join(dir, "tests.yaml"), tests, 0o600); err != nil {
		t.Fatal(err)
	}

	for _, args := range []string{"check rules --lint-fatal watchbill-alerts.rules.yaml watchbill-recording.rules.yaml", "test rules tests.yaml"} {
		command := exec.Command(promtest.Promtool(t), strings.Fields(args)...)
		command.Dir = dir

		if output, err := command.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}
}

func TestRules(t *testing.T) {
	for _, name := range []string{"alerts.yaml", "recording.yaml"} {
		t.Run(name, func(t *testing.T) {
			tests, err := os.ReadFile(filepath.Join("testdata", name))
			if err != nil {
				t.Fatal(err)
			}

			testRules(t, tests)
		})
	}
}

func TestOnlyFiveIsSaidToOscillate(t *testing.T) {
	wave, err := os.ReadFile("testdata/wave.yaml")
	if err != nil {
		t.Fatal(err)
	}

	following, err := spec.Parse("wave.yaml", wave)
	if err != nil {
		t.Fatal(err)
	}

	// The first test has the default set under each built-in ruleset; the second, a day of the wave.
	testRules(t, fmt.Appendf(nil, `
rule_files: [watchbill-alerts.rules.yaml]
evaluation_interval: 1m
tests:
  - interval: 15s
    input_series:%s
    promql_expr_test:
      - expr: group by (ruleset) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        eval_time: 20m
        exp_samples: [{labels: '{ruleset="five"}', value: 1}]
  - interval: 15s
    input_series:%s
    promql_expr_test:
      - expr: count_over_time(ALERTS[1d])
        eval_time: 6h
      - expr: min(changes(watchbill_pipeline_workers[1d])) > bool 40
        eval_time: 6h
        exp_samples: [{labels: '{}', value: 1}]
`, simulatedWorkers(t, nil, 30), simulatedWorkers(t, following, 3)))
}

// simulatedWorkers returns promtool's input series of the workers in each round.
func simulatedWorkers(t *testing.T, docs *spec.Documents, pipelines int) string {
	t.Helper()

	study, err := bench.NewStudy(docs, bench.Options{Pipelines: pipelines})
	if err != nil {
		t.Fatal(err)
	}

	var (
		text    strings.Builder
		outcome pipeline.Outcome
	)

	for _, trial := range study.Trials {
		for i := range trial.Len() {
			group, member := trial.StartGroupOf(i)
			p := group.Member(member)
			fmt.Fprintf(&text, "\n      - series: watchbill_pipeline_workers{ruleset=%q, pipeline=%q}\n        values:", trial.Name(), p.Document().Metadata.Name)

			for !p.Done() {
				fmt.Fprintf(&text, " %d", p.Field(spec.FieldWorkers).Int())

				if err := group.Step(&outcome, nil); err != nil {
					t.Fatal(err)
				}
			}
		}
	}

	return text.String()
}

func TestEveryAlertHasARunbookAndATest(t *testing.T) {
	rules, err := dashboards.Rules(dashboards.Options{})
	if err != nil {
		t.Fatal(err)
	}

	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(rules[1].Data), -1)
	if len(alerts) == 0 {
		t.Fatalf("%s has no alerts", rules[1].Name)
	}

	for path, format := range map[string]string{"../docs/alerts.md": "\n## %s\n", "testdata/alerts.yaml": "alertname: %s\n"} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}

		for _, alert := range alerts {
			if !strings.Contains(string(text), fmt.Sprintf(format, alert[1])) {
				t.Errorf("%s has nothing on %s", path, alert[1])
			}
		}
	}
}
