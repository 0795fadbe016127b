// Package promtest gives this repository's tests the real prometheus and promtool,
// at the version pinned in its .tools module. It is of no use outside the repository.
//
// Both are built with the Go toolchain alone, once for each version, into the
// user's cache folder, which concurrent test processes share. A server started
// here listens on loopback only and is stopped when its test ends.
package promtest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Prometheus returns the path of the prometheus binary.
// It skips the test under -short, since a first build takes minutes.
func Prometheus(tb testing.TB) string {
	tb.Helper()

	return tool(tb, "prometheus")
}

// Promtool returns the path of the promtool binary.
// It skips the test under -short, since a first build takes minutes.
func Promtool(tb testing.TB) string {
	tb.Helper()

	return tool(tb, "promtool")
}

func tool(tb testing.TB, name string) string {
	tb.Helper()

	if testing.Short() {
		tb.Skipf("needs the real %s", name)
	}

	dir, err := build()
	if err != nil {
		tb.Fatalf("build %s: %v", name, err)
	}

	return filepath.Join(dir, name)
}

// build returns the folder that holds the tools, and fills it if nobody has.
// The folder appears by a rename, so one that exists is complete.
func build() (string, error) {
	module, err := toolsModule()
	if err != nil {
		return "", err
	}

	dir, err := cacheFolder(module)
	if err != nil {
		return "", err
	}

	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return "", err
	}

	unlock, err := lockedfile.MutexAt(dir + ".lock").Lock()
	if err != nil {
		return "", err
	}
	defer unlock()

	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}

	partial := dir + ".partial"
	command := exec.Command("go", "build", "-C", module, "-tags", "remove_all_sd", "-o", partial+string(filepath.Separator), "tool")

	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, output)
	}

	return dir, os.Rename(partial, dir)
}

// toolsModule finds .tools in or above the working directory, which go test
// sets to the package's own.
func toolsModule() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}

	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		module := filepath.Join(dir, ".tools")
		if _, err := os.Stat(filepath.Join(module, "go.sum")); err == nil {
			return module, nil
		}
	}

	return "", fmt.Errorf("no .tools module in or above %s", start)
}

// cacheFolder names the folder for the versions that the module pins.
func cacheFolder(module string) (string, error) {
	sums, err := os.ReadFile(filepath.Join(module, "go.sum"))
	if err != nil {
		return "", err
	}

	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}

	key := sha256.Sum256(sums)

	return filepath.Join(cache, "watchbill", fmt.Sprintf("tools-%x", key[:8])), nil
}

func must(tb testing.TB, err error) {
	tb.Helper()

	if err != nil {
		tb.Fatal(err)
	}
}
