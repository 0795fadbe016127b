package spec_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/stream"
)

func header(kind, name string) string {
	return fmt.Sprintf("apiVersion: watchbill.dev/v1\nkind: %s\nmetadata: {name: %s}\nspec:\n", kind, name)
}

// In these, the text given starts on line 6, 7, 7 and 7.
func pipelineWith(text string) string { return header("Pipeline", "p") + "  ruleset: five\n" + text }
func simulationWith(text string) string {
	return pipelineWith("  simulation:\n    " + text)
}
func ruleWith(text string) string {
	return header("Ruleset", "r") + "  rules:\n    - name: a\n      " + text
}
func setWith(text string) string {
	return header("PipelineSet", "s") + "  template: {spec: {ruleset: five}}\n  count: 3\n  " + text
}

func parse(t *testing.T, text string) *spec.Documents {
	t.Helper()

	docs, err := spec.Parse("fleet.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}

	return docs
}

func diff[T any](want, got T) string {
	return cmp.Diff(want, got, cmpopts.IgnoreUnexported(spec.Documents{}), cmpopts.EquateComparable(controller.Value{}))
}

func TestBadInputGivesFileLineAndCause(t *testing.T) {
	values := "[" + strings.Repeat("1,", 2000) + "1]"

	var aliases strings.Builder
	for i := range 600 {
		fmt.Fprintf(&aliases, ", l%d: *v", i)
	}

	for _, test := range []struct {
		text  string
		line  int
		cause string
	}{
		{"", 1, "the file is empty"},
		{"# nothing\n---\n", 1, "the file is empty"},
		{"```yaml\n" + pipelineWith("```"), 1, "remove the Markdown fence"},
		{strings.Replace(pipelineWith(""), ": ", ":\u00a0", 1), 2, "no-break space"},
		{"just words", 1, "expected keys with values"},
		{"metadata: {name: p}", 1, "kind is missing"},
		{header("Pipline", "p"), 2, `unknown kind "Pipline"; did you mean Pipeline?`},
		{strings.Replace(pipelineWith(""), "v1", "v2", 1), 1, `unknown version "watchbill.dev/v2"`},
		{header("Pipeline", "a/b") + "  ruleset: five", 3, `"a/b" is not a name`},
		{header("Pipeline", "p") + "  workers: 3", 4, "spec.ruleset is missing"},
		{pipelineWith("  wokers: 3"), 6, `unknown key "wokers" in spec; did you mean workers?`},
		{pipelineWith("  workers: many"), 6, `spec.workers: expected a number, but found the text "many"`},
		{pipelineWith("  workers: 2.5"), 6, "expected a whole number"},
		{pipelineWith("  workers: [1]"), 6, "expected a single value, but found a list"},
		{pipelineWith("  workers: -1"), 6, "at least 0"},
		{pipelineWith("  workers: 1\n  workers: 2"), 7, `duplicate key "workers", first on line 6`},
		{pipelineWith("  suspend: maybe"), 6, "expected true or false"},
		{pipelineWith("  interval: soon"), 6, `"soon" is not a duration`},
		{pipelineWith("  interval: 0"), 6, "out of range"},
		{pipelineWith("  latencyLimit: 99999999999999"), 6, "not a duration"},
		{pipelineWith("  latencyLimit: 1500ms"), 6, "not a whole number of seconds"},
		{pipelineWith("\tworkers: 1"), 6, "indent with spaces"},
		{pipelineWith("  workers: 1\n  version: 2\n suspend: true\n\n# the end\n"), 8, "check the indentation"},
		{pipelineWith("  workers: *many\n  version: 2\n"), 6, "unknown anchor"},
		{pipelineWith("  workers: 1 # caf\xe9\n" + strings.Repeat("# more\n", 500)), 6, "save the file as UTF-8"},
		{"{\n  \"kind\": \"Pipeline\",\n  \"spec\": {\n    \"a\": 1,\n    \"b\": 2\n    \"c\": 3\n  }\n}\n", 5, "expected ','"},
		{pipelineWith("items: []"), 6, `unknown key "items"`},
		{simulationWith("arrivals: 0"), 7, "spec.simulation.arrivals: 0 is out of range; it must be at least 1"},
		{simulationWith("rounds: 0"), 7, "at least 1"},
		{simulationWith("seed: 9223372036854775808"), 7, "overflow"},
		{simulationWith("maintenance:\n      - {from: 1, to: 2}\n      - {from: 9, to: 3}"), 9, "maintenance[1]: the window ends (to: 3) before it starts"},
		{simulationWith("maintenance: [{from: 9}]"), 7, "maintenance[0].to is missing"},
		{simulationWith("maintenance: [{from: 0, to: 9, every: 5}]"), 7, "cannot repeat every 5"},
		{simulationWith("incidents: [{kind: crsh, at: 1}]"), 7, "did you mean crash?"},
		{simulationWith("incidents: [{kind: crash}]"), 7, "either at"},
		{simulationWith("incidents: [{kind: crash, at: 0, rounds: 4}]"), 7, "only maintenance has a length"},
		{simulationWith("migration: {failPercent: 60, hangPercent: 60}"), 7, "add up to 120"},
		{simulationWith("roundLength: 0s"), 7, "from 1s to 1d"},
		{simulationWith("roundLength: 1500ms"), 7, "whole number of seconds"},
		{simulationWith("roundLength: 1s\n    startup: 2h"), 8, "7200 rounds, which is past the limit of 3600"},
		{simulationWith("latency: waits"), 7, "did you mean wait?"},
		{simulationWith("queueLimit: -1"), 7, "at least 0"},
		{pipelineWith("  export: [latency]"), 6, "pipeline.latency"},
		{setWith("canary: {ruleset: six, percent: 101}"), 7, "limit of 100"},
		{setWith("canary: {percent: 10}"), 7, "canary.ruleset is missing"},
		{setWith("vary: {traceShift: {min: 0, max: 5}}"), 7, "need a trace"},
		{ruleWith("when: pipeline.queue\n      hold: true"), 7, "but a boolean"},
		{ruleWith("when: true\n      do: reboot()"), 8, "unknown action reboot"},
		{ruleWith("when: ! memory.tried\n      hold: true"), 7, "put the value in quotes"},
		{ruleWith("when: &x ! memory.tried\n      hold: true"), 7, "put the value in quotes"},
		{ruleWith("when: !memory.tried\n      hold: true"), 7, "put the value in quotes"},
		{ruleWith("when: !(pipeline.queue > 1)\n      hold: true"), 7, "in quotes"},
		{"\ufeff" + strings.ReplaceAll(ruleWith("when: ! true\n      hold: true"), "\n", "\r\n"), 7, "in quotes"},
		{ruleWith(`when: "stopped" == pipeline.status` + "\n      hold: true"), 7, "put single quotes around all of it"},
		{ruleWith("when: true ? true : false"), 7, "put quotes around"},
		{ruleWith("when: true\n      hold: true\n    - {name: a, when: true, hold: true}"), 9, `rule "a": duplicate name`},
		{pipelineWith("---\n") + pipelineWith(""), 9, `duplicate Pipeline "p", first at fleet.yaml:3`},
		{setWith("\n---\n") + header("Pipeline", "s-2") + "  ruleset: five", 11, `clashes with a member of PipelineSet "s"`},
		{strings.Replace(setWith(""), "count: 3", "count: 10000001", 1), 6, "limit of 10000000"},
		{setWith("vary: {arrivals: {min: 0, max: 5}}"), 7, "at least 1"},
		{setWith("vary: {arrivals: {min: 9, max: 5}}"), 7, "max 5 is below min 9"},
		{setWith("spread: {region: []}"), 7, "the list is empty"},
		{setWith("spread: {instance: [a]}"), 7, "reserved"},
		{setWith("spread: {l: &v " + values + aliases.String() + "}"), 7, "aliases expand to more than the limit"},
		{pipelineWith("  simulation: &loop {<<: *loop}"), 6, "past the limit"},
		{"#" + strings.Repeat("x", 32<<20), 0, "limit of 32 MiB"},
	} {
		_, err := spec.Parse("fleet.yaml", []byte(test.text))

		fault, ok := errors.AsType[*input.Error](err)
		if !ok || fault.File != "fleet.yaml" || fault.Line != test.line || !strings.Contains(err.Error(), test.cause) {
			t.Errorf("%.200q\n got %v\nwant line %d and %q", test.text, err, test.line, test.cause)
		}
	}
}

func TestEverySpellingGivesTheSameDocuments(t *testing.T) {
	clean := pipelineWith("  latencyLimit: 600s\n  workers: 10\n---\n") + ruleWith(`when: "!(pipeline.queue > 1)"`+"\n      hold: true\n    - {name: b, when: true, hold: true}\n")
	want := parse(t, clean)

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}

	first, _ := json.MarshalIndent(want.Pipelines[0], "", "\t")
	second, _ := json.Marshal(want.Rulesets[0])

	for name, text := range map[string]string{
		"CRLF":           strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":            "\ufeff" + clean,
		"UTF-16":         utf16,
		"bare seconds":   strings.Replace(clean, "600s", "600", 1),
		"minutes":        strings.Replace(clean, "600s", "10m", 1),
		"leading zero":   strings.Replace(clean, "workers: 10", "workers: 010", 1),
		"decimal point":  strings.Replace(clean, "workers: 10", "workers: 10.0", 1),
		"capital True":   strings.ReplaceAll(clean, "true", "True"),
		"merge key":      strings.Replace(clean, "workers: 10", "<<: {workers: 10, ruleset: six}", 1),
		"empty parts":    "---\n# a comment\n---\n" + clean + "---\n",
		"with a status":  clean + "status: {round: 3}",
		"Helm's numbers": strings.NewReplacer("workers: 10", "workers: 1e+01", "600s", "6e+02").Replace(clean),
		"kubectl's keys": strings.Replace(clean, "{name: p}", `{name: p, namespace: shop, uid: a1, resourceVersion: "7", generation: 3,
  creationTimestamp: null, finalizers: [a], ownerReferences: [{kind: A}], managedFields: [{manager: helm}]}`, 1),
		"a whole chart":  "# Source: a.yaml\n{apiVersion: v1, kind: Service, metadata: {name: s}}\n---\n" + clean,
		"JSON array":     fmt.Sprintf("[%s,%s]", first, second),
		"JSON items":     fmt.Sprintf(`{"items": [%s,%s]}`, first, second),
		"JSON in a row":  fmt.Sprintf("%s\n%s\n", first, second),
		"JSON with dash": fmt.Sprintf("%s\n---\n%s\n", first, second),
	} {
		t.Run(name, func(t *testing.T) {
			if d := diff(want, parse(t, text)); d != "" {
				t.Error(d)
			}
		})
	}
}

func TestWhatIsLeftOutIsTheReferencePipelines(t *testing.T) {
	docs, err := spec.Load(nil, "../../examples/reference.yaml")
	if err != nil {
		t.Fatal(err)
	}

	want := docs.Pipelines[0].Spec
	want.Simulation.Rounds, want.Simulation.Maintenance = 0, nil

	if d := diff(want, parse(t, pipelineWith("")).Pipelines[0].Spec); d != "" {
		t.Error(d)
	}

	want.Simulation.RestartPenalty, want.Simulation.Initial.Queue = 0, 0
	if d := diff(want, parse(t, simulationWith("restartPenalty: 0\n    initial: {queue: 0}")).Pipelines[0].Spec); d != "" {
		t.Errorf("a written 0 is not left out:\n%s", d)
	}
}

func TestDocumentsSurviveBeingWritten(t *testing.T) {
	want := parse(t, header("Ruleset", `"10"`)+`  memory:
    - {name: ratio, initial: 2.0}
    - {name: word, initial: "no"}
    - {name: digits, initial: "12"}
    - {name: flag, initial: false, update: "!memory.flag"}
  rules:
    - {name: "a: b", when: true, set: {ratio: 0.5}}`).Rulesets[0]

	encoded, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}

	var decoded spec.Ruleset
	if err := json.Unmarshal(encoded, &decoded); err != nil {
		t.Fatal(err)
	}

	var written strings.Builder
	if err := stream.YAML(&written, want); err != nil {
		t.Fatal(err)
	}

	if d := diff(want, decoded) + diff(want, parse(t, written.String()).Rulesets[0]); d != "" {
		t.Errorf("%s\n%s", &written, d)
	}
}

func TestLoadTakesFilesFoldersAndStandardInput(t *testing.T) {
	dir := t.TempDir()

	for name, text := range map[string]string{"a.yml": pipelineWith(""), "notes.txt": "not YAML: [", ".#a.yml": "[", ".sub/b.yaml": "["} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}

	docs, err := spec.Load(strings.NewReader(setWith("")), dir, "-", "../../examples/six.yaml")
	if err != nil || len(docs.Pipelines) != 1 || len(docs.Sets) != 1 || len(docs.Rulesets) != 1 {
		t.Fatalf("got %+v, %v", docs, err)
	}

	if err := docs.CheckRulesets([]string{"fiver"}); err == nil || !strings.HasSuffix(err.Error(), `a.yml:5: Pipeline "p": unknown ruleset "five"; did you mean fiver?`) {
		t.Errorf("got %v", err)
	}

	if _, err := spec.Load(nil, t.TempDir()); err == nil || !strings.Contains(err.Error(), "holds no .yaml") {
		t.Errorf("an empty folder gives %v", err)
	}
}
