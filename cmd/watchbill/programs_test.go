package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/internal/kubetest"
)

var (
	// programPattern matches a block of Go, and any output that is shown right after it.
	programPattern = regexp.MustCompile("(?s)```go\n(.*?)```\n(?:\n```text\n(.*?)```)?")
	goNamePattern  = regexp.MustCompile("`((?:bench|controller|leader)\\.[A-Z]\\w*)`")
)

// TestTheDocsGoWorks keeps the promise of the Go names: it runs each program of the manual in a module of a reader's own.
func TestTheDocsGoWorks(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds programs")
	}

	t.Parallel()

	etcd, err := embedded.Start(t.Context(), embedded.Config{NoFsync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer etcd.Close()

	programs := 0

	for _, page := range manual(t) {
		text := readPage(t, page)

		for _, name := range goNamePattern.FindAllStringSubmatch(text, -1) {
			kubetest.Output(t, exec.Command("go", "doc", module+name[1]))
		}

		for _, block := range programPattern.FindAllStringSubmatch(text, -1) {
			programs++

			runProgram(t, strings.ReplaceAll(block[1], "127.0.0.1:2379", etcd.Endpoints()[0]), block[2])
		}
	}

	if programs == 0 {
		t.Error("the manual has no programs")
	}
}

// runProgram runs a command and finds the output shown, or runs a benchmark and finds its units.
func runProgram(t *testing.T, source, shown string) {
	t.Helper()

	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}

	// Our own requirements stand in for go mod tidy, which would need the network.
	ours := strings.TrimSuffix(module, "/")
	_, requirements, _ := strings.Cut(readPage(t, "../../go.mod"), "\n")

	files := map[string]string{
		"go.mod":     fmt.Sprintf("module reader\n%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", requirements, ours, root),
		"go.sum":     readPage(t, "../../go.sum"),
		"fleet.yaml": readPage(t, "../../examples/regions.yaml"),
	}

	command := exec.Command("go", "run", ".")

	if strings.HasPrefix(source, "package main\n") {
		files["main.go"] = source
	} else {
		files["fleet_test.go"] = source
		command, shown = exec.Command("go", "test", "-bench", ".", "-benchtime", "1x"), "retention-B"
	}

	command.Dir = t.TempDir()

	for name, text := range files {
		if err := os.WriteFile(filepath.Join(command.Dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	if output := kubetest.Output(t, command); shown == "" || !strings.Contains(output, strings.TrimSpace(shown)) {
		t.Errorf("%s\nprints:\n%s\nand the docs show:\n%s", source, output, shown)
	}
}
