package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// hostile would clear a terminal's screen in two ways, and turn the rest of the line round.
const hostile = "a\x1b[2J\u009b2J\u202e\x7f\u0085z"

func hostileFolder(t *testing.T) string {
	t.Helper()

	quoted, err := json.Marshal(hostile)
	if err != nil {
		t.Fatal(err)
	}

	dir := t.TempDir()

	for name, text := range map[string]string{
		hostile + ".txt":        fmt.Sprintf("shop_a{a=\"%s\"} 1\n", hostile),
		hostile + "_test.yaml":  fmt.Sprintf(`{"ruleset": "five", "tests": [{"name": %s, "pipeline": "regions-0", "expect": {"totals": {"reads": 0}}}]}`, quoted),
		hostile + ".rules.json": fmt.Sprintf(`{"groups": [{"name": %[1]s, "rules": [{"alert": %[1]s, "expr": "shop_a >"}]}]}`, quoted),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	return dir
}

func TestNamesDoNotDriveTheTerminal(t *testing.T) {
	dir := hostileFolder(t)

	for _, args := range [][]string{
		{"test", "."},
		{"test", ".", "-o", "json"},
		{"compare", "-f", hostile + ".rules.json"},
		{"compare", "--" + hostile},
		{"inspect", hostile + ".txt", "--rules", hostile + ".rules.json", "--report", hostile + ".html", "-o", "yaml"},
		{"dashboards", "--out", hostile},
	} {
		cmd := exec.CommandContext(t.Context(), "watchbill", args...)
		cmd.Dir = dir

		out, _ := cmd.CombinedOutput() // some are meant to fail
		if text := string(out); strings.ContainsAny(text, "\x1b\u009b\u202e\x7f\u0085") || !strings.Contains(text, "[2J") {
			t.Errorf("%q wrote %q", args, text)
		}
	}
}

func TestJSONAndYAMLKeepEveryCharacter(t *testing.T) {
	dump := filepath.Join(hostileFolder(t), hostile+".txt")
	results := map[string]map[string]any{}

	for output, unmarshal := range map[string]func([]byte, any) error{
		"json": json.Unmarshal,
		"yaml": func(text []byte, value any) error { return yaml.Unmarshal(text, value) },
	} {
		out, err := exec.CommandContext(t.Context(), "watchbill", "inspect", dump, "--by", "a", "-o", output).Output()
		if err != nil {
			t.Fatalf("%s: %v", output, err)
		}

		var result map[string]any
		if err := unmarshal(out, &result); err != nil || !strings.Contains(fmt.Sprint(result), "a:"+hostile) {
			t.Fatalf("%s: %v in %s", output, err, out)
		}

		results[output] = result
	}

	if !reflect.DeepEqual(results["json"], results["yaml"]) {
		t.Errorf("the formats differ: %v", results)
	}
}
