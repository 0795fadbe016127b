// Package deploy_test checks the image, the Compose file and the chart as far as
// that can be done without a container engine: their objects go to a real API
// server, and their command lines run as local processes.
package deploy_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/etcdmain"

	"github.com/watchbill/watchbill/internal/kubetest"
	"github.com/watchbill/watchbill/internal/poll"
)

// patience bounds every wait. It is generous because tests share busy machines.
const patience = 2 * time.Minute

// binaries is the folder that our own programs are built into.
var binaries string

// TestMain lets the test binary stand in for etcd, at the version in go.mod.
func TestMain(m *testing.M) {
	if os.Args[0] == "etcd" {
		etcdmain.Main(os.Args)

		return
	}

	var err error
	if binaries, err = os.MkdirTemp("", "watchbill-deploy-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(binaries)

	m.Run()
}

// built returns the path of one of our programs, and builds it the first time.
func built(t *testing.T, name string) string {
	t.Helper()

	path := filepath.Join(binaries, name)
	if _, err := os.Stat(path); err != nil {
		kubetest.Output(t, exec.Command("go", "build", "-buildvcs=false", "-o", path, "../cmd/"+name))
	}

	return path
}

func must(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()

	text, err := os.ReadFile(path)
	must(t, err)

	return string(text)
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()

	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))

	return path
}

// refused checks that a command fails, and says why.
func refused(t *testing.T, command *exec.Cmd, why string) {
	t.Helper()

	if text, err := command.CombinedOutput(); err == nil || !strings.Contains(string(text), why) {
		t.Errorf("%s: want a failure with %q, got %v:\n%s", command, why, err, text)
	}
}

// await repeats a look until what it sees matches the pattern.
func await(t *testing.T, pattern string, look func() string) {
	t.Helper()

	wanted := regexp.MustCompile(pattern)

	poll.UntilNil(t, pattern, func() error {
		if seen := look(); !wanted.MatchString(seen) {
			return fmt.Errorf("still see:\n%s", seen)
		}

		return nil
	})
}
