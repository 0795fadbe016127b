package main

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/watchbill/watchbill/"

// mayImport gives, for a folder, the folders of the project that its code may
// import beside its own and internal. The longest folder that holds a package decides, and a
// folder in a list stands for all beneath it.
var mayImport = map[string][]string{
	"controller":             nil,
	"leader":                 nil,
	"metrics":                nil,
	"examples":               nil,
	"dashboards":             {"metrics"},
	"fleet/spec":             {"controller", "examples", "fleet/internal"},
	"fleet/pipeline":         {"controller", "fleet/internal", "fleet/spec"},
	"fleet/store":            {"controller", "fleet/pipeline", "fleet/spec", "leader"},
	"fleet/kube":             {"controller", "fleet/pipeline", "fleet/spec", "fleet/store"},
	"fleet":                  {"controller", "leader", "metrics"},
	"bench":                  {"controller", "examples", "fleet", "leader", "metrics"},
	"cmd":                    {"bench", "controller", "dashboards", "examples", "fleet", "leader", "metrics"},
	"cmd/watchbill-operator": {"cmd/internal", "fleet/kube", "fleet/spec", "fleet/store"},
	"internal":               {"controller"},
	"internal/autoscaler":    {"controller", "fleet/pipeline", "fleet/spec"},
	"internal/gate":          {"bench", "controller", "fleet/spec", "metrics"},
	"internal/workload":      {"bench/report", "fleet/spec"},
	"internal/backtest":      {"bench/explain", "bench/report", "controller", "fleet/pipeline", "fleet/spec"},
	"internal/tune":          {"bench", "controller", "fleet/spec"},
	"internal/phrase":        {"bench/report"},
	"internal/ruletest":      {"bench", "controller", "fleet/pipeline", "fleet/spec"},
	"internal/live":          {"fleet", "metrics"},
	"internal/kubetest":      {"fleet/embedded"},
	"deploy":                 nil,
	"internal/release":       nil,
	"internal/pricing":       {"metrics/cost"},
}

func TestImportsFollowTheLayout(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...") {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], module)

		owner := ownerOf(importer)
		if owner == "" {
			t.Errorf("%s has no place in the layout", importer)

			continue
		}

		for _, path := range paths[1:] {
			imported, ours := strings.CutPrefix(path, module)
			holds := func(folder string) bool { return within(imported, folder) }

			if ours && !holds(owner) && !holds("internal") && !slices.ContainsFunc(mayImport[owner], holds) {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
	}
}

func TestControllerDoesNoIOAndHasNoClock(t *testing.T) {
	for _, path := range goList(t, "-f", `{{join .Imports "\n"}}`, module+"controller") {
		for _, folder := range []string{"io", "log", "math/rand", "net", "os"} {
			if within(path, folder) {
				t.Errorf("controller imports %s", path)
			}
		}
	}

	durations := []string{"time.Duration", "time.ParseDuration", "time.Second", "time.Minute", "time.Hour"}

	for _, file := range goList(t, "-f", `{{range .GoFiles}}{{$.Dir}}/{{println .}}{{end}}`, module+"controller") {
		for _, name := range regexp.MustCompile(`\btime\.[A-Z]\w*`).FindAllString(readPage(t, file), -1) {
			if !slices.Contains(durations, name) {
				t.Errorf("%s uses %s", file, name)
			}
		}
	}
}

func TestOnlyTheOperatorLinksControllerRuntime(t *testing.T) {
	const runtime = "sigs.k8s.io/controller-runtime"

	for command, want := range map[string]bool{"watchbill": false, "watchbill-operator": true} {
		linked := slices.ContainsFunc(goList(t, "-deps", module+"cmd/"+command), func(path string) bool {
			return within(path, runtime)
		})

		if linked != want {
			t.Errorf("%s links %s: %t, want %t", command, runtime, linked, want)
		}
	}
}

func ownerOf(path string) string {
	owner := ""

	for folder := range mayImport {
		if within(path, folder) && len(folder) > len(owner) {
			owner = folder
		}
	}

	return owner
}

func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, folder+"/")
}

// goList returns the lines that go list prints.
func goList(t *testing.T, args ...string) []string {
	t.Helper()

	command := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	command.Stderr = t.Output()

	output, err := command.Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("%s printed %d bytes: %v", command, len(output), err)
	}

	return strings.Split(strings.TrimSpace(string(output)), "\n")
}
