package main

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/watchbill/watchbill/"

// floors is the layout, from the top. A package may import those on lower floors, and those under the same top folder.
var floors = [][]string{
	{"cmd"},
	{"autoscaler"},
	{"bench"},
	{"dashboards", "deploy"},
	{"fleet"},
	{"metrics"},
	{"controller", "leader", "examples"},
	{"internal"},
}

// mayOnlyImport narrows that, apart from internal, for the packages that must stay free of a node, of etcd or of Prometheus.
var mayOnlyImport = map[string][]string{
	"dashboards":             {"metrics"},
	"fleet/spec":             {"controller", "examples", "fleet/internal"},
	"fleet/pipeline":         {"controller", "fleet/internal", "fleet/spec"},
	"fleet/store":            {"controller", "fleet/pipeline", "fleet/spec", "leader"},
	"fleet/kube":             {"controller", "fleet/kube", "fleet/pipeline", "fleet/spec", "fleet/store"},
	"cmd/watchbill-operator": {"cmd/internal", "fleet/kube", "fleet/spec", "fleet/store"},
}

func mayImport(importer, imported string) bool {
	holds := func(folder string) bool { return within(imported, folder) }

	for folder, allowed := range mayOnlyImport {
		if within(importer, folder) && !holds("internal") {
			return slices.ContainsFunc(allowed, holds)
		}
	}

	top, _, _ := strings.Cut(importer, "/")

	return holds(top) || floorOf(imported) > floorOf(importer)
}

func floorOf(path string) int {
	return slices.IndexFunc(floors, func(folders []string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return within(path, folder) })
	})
}

func TestImportsRunDownward(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...") {
		paths := strings.Fields(line)

		importer := strings.TrimPrefix(paths[0], module)
		if floorOf(importer) < 0 {
			t.Errorf("%s has no place in the layout", importer)
		}

		for _, path := range paths[1:] {
			if imported, ours := strings.CutPrefix(path, module); ours && !mayImport(importer, imported) {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
	}
}

func TestTheLayoutRefusesImportsThatRunUpwardOrSideways(t *testing.T) {
	for importer, imported := range map[string]string{
		"leader": "autoscaler/tune", "internal/gate": "bench", "internal/report": "controller", "controller": "leader",
		"metrics/inspect": "fleet/spec", "bench/ruletest": "autoscaler", "fleet/pipeline": "fleet/store",
	} {
		if mayImport(importer, imported) {
			t.Errorf("%s may import %s", importer, imported)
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
