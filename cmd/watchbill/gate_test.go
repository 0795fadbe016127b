package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// TestTheDocumentedJobGatesAPullRequest runs the workflow's commands, but for the one that installs
// watchbill. Folders stand in for the checkouts, and for gh a script that keeps the comment.
func TestTheDocumentedJobGatesAPullRequest(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip(err)
	}

	t.Parallel()

	const (
		pipeline = "{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: p}, " +
			"spec: {count: 25, template: {spec: {ruleset: sized, interval: 1h, latencyLimit: 1h, simulation: {rounds: 60, arrivals: 10}}}}}\n"
		ruleset = "{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: sized}, spec: {rules: [{name: start, when: 'pipeline.status == \"stopped\"', do: start()}, " +
			"{name: size, when: pipeline.workers != 4, do: scale(4)}]}}\n"
		dump    = "up 1\nrequests_total 1\n"
		alert   = "groups: [{name: g, rules: [{alert: Down, expr: up == 0}]}]"
		dropped = "{apiVersion: watchbill.dev/v1, kind: Dropped, runs: [{jobs: [{name: api, metrics: [cache_misses_total]}]}]}"
	)

	for name, test := range map[string]struct {
		pipeline, ruleset, dump, alert string
		failed                         string
		comment                        []string
	}{
		"no change": {pipeline, ruleset, dump, alert, "", []string{"Within the budget.", "Nothing that was given reads the 1 metric", "No figure changed for sized.", "No figure changed for metrics.txt.", "settles"}},
		"one more pipeline, and a start-up": {
			strings.NewReplacer("25", "26", "rounds", "startup: 1m, rounds").Replace(pipeline), ruleset, dump, alert, "",
			[]string{"spec.count of p", "25 → 26", "spec.simulation.startup of p"},
		},
		"a broken document": {strings.Replace(pipeline, "10", "many", 1), ruleset, dump, alert, "Measure the change", []string{"compare refused its input", "inspect against"}},
		"an alert on a dropped metric": {
			pipeline, ruleset, dump, strings.Replace(alert, "up == 0", "cache_misses_total > 0", 1), "Measure the change",
			[]string{"is dropped, and the alert", "Remove the drop rule"},
		},
		"more workers and series": {
			pipeline, strings.ReplaceAll(ruleset, "4", "6"), dump + "queue_length 1\n", alert, "Measure the change",
			[]string{"worker-hours of sized, +50% where the limit is +5%", `the rule "size"`, "series of metrics.txt, +50%", "`queue_length`"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()

			dir := t.TempDir()

			for path, text := range map[string]string{
				"base/fleet/p.yaml": pipeline, "base/fleet/sized.yaml": ruleset, "base/metrics.txt": dump,
				"head/fleet/p.yaml": test.pipeline, "head/fleet/sized.yaml": test.ruleset, "head/metrics.txt": test.dump,
				"head/monitoring/rules.yaml": test.alert, "head/drops/dropped.yaml": dropped,
				"bin/gh": "#!/bin/sh\ntest \"$1 $2 $3 $4\" = 'pr comment 7 --body-file' && cp \"$5\" posted.md\n",
			} {
				if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o777); err != nil {
					t.Fatal(err)
				}

				if err := os.WriteFile(filepath.Join(dir, path), []byte(text), 0o777); err != nil {
					t.Fatal(err)
				}
			}

			if failed := runDocumentedJob(t, dir); failed != test.failed {
				t.Errorf("the steps that failed are %q, want %q", failed, test.failed)
			}

			for _, file := range []string{"posted.md", "summary.md"} {
				for _, want := range test.comment {
					if comment := readPage(t, filepath.Join(dir, file)); !strings.Contains(comment, want) {
						t.Errorf("%s lacks %q:\n%s", file, want, comment)
					}
				}
			}
		})
	}
}

// runDocumentedJob returns the names of the steps that failed.
func runDocumentedJob(t *testing.T, dir string) string {
	t.Helper()

	var workflow struct {
		Jobs map[string]struct {
			Steps []struct {
				Name, Run, If string
				Folder        string `yaml:"working-directory"`
			}
		}
	}

	block := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(readPage(t, "../../docs/gates.md"))
	if err := yaml.Unmarshal([]byte(block[1]), &workflow); err != nil {
		t.Fatal(err)
	}

	var failed []string

	for _, step := range workflow.Jobs["gate"].Steps {
		if step.Run == "" || step.Name == "Install" || len(failed) > 0 && step.If == "" {
			continue
		}

		command := exec.CommandContext(t.Context(), "bash", "-e", "-c", step.Run)
		command.Dir, command.Stdout, command.Stderr = filepath.Join(dir, step.Folder), t.Output(), t.Output()
		command.Env = append(os.Environ(), "PR=7", "GITHUB_STEP_SUMMARY="+filepath.Join(dir, "summary.md"), "PATH="+filepath.Join(dir, "bin")+":"+os.Getenv("PATH"))

		if command.Run() != nil {
			failed = append(failed, step.Name)
		}
	}

	return strings.Join(failed, ", ")
}
