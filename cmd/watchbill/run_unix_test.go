//go:build unix

package main

import (
	"bufio"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// commandLeavingNothing returns watchbill with a temporary folder of its own, which must be empty when the test ends.
func commandLeavingNothing(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()

	temporary := t.TempDir()

	t.Cleanup(func() {
		if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
			t.Errorf("left behind: %v, %v", left, err)
		}
	})

	cmd := exec.CommandContext(t.Context(), "watchbill", args...)
	cmd.Env = append(os.Environ(), "TMPDIR="+temporary)

	return cmd
}

func TestASignalEndsARunCleanly(t *testing.T) {
	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP} {
		t.Run(sent.String(), func(t *testing.T) {
			if sent == syscall.SIGHUP && signal.Ignored(sent) {
				t.Skip("under nohup the run would go on")
			}

			cmd := commandLeavingNothing(t, "run", "--pipelines", "1", "--rounds", "100000")

			stderr, err := cmd.StderrPipe()
			if err == nil {
				err = cmd.Start()
			}

			if err != nil {
				t.Fatal(err)
			}

			last := ""

			for lines := bufio.NewScanner(stderr); lines.Scan(); last = lines.Text() {
				if strings.HasPrefix(lines.Text(), "running five:") {
					_ = cmd.Process.Signal(sent) // if it has ended already, the check below says how
				}
			}

			if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitFailure || last != "watchbill: interrupted" {
				t.Errorf("it ended with %v, after %q", err, last)
			}
		})
	}
}

func TestARunThatNobodyReadsCleansUpAndWritesItsReport(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()

	if err := reader.Close(); err != nil {
		t.Fatal(err)
	}

	page := filepath.Join(t.TempDir(), "run.html")
	cmd := commandLeavingNothing(t, "run", "--pipelines", "1", "--rounds", "2", "--ruleset", "five", "--report", page)
	cmd.Stdout, cmd.Stderr = writer, writer
	ended := cmd.Run()

	if _, err := os.Stat(page); err != nil {
		t.Errorf("it ended with %v: %v", ended, err)
	}
}

func TestADocumentTooLargeForEtcdIsBadInput(t *testing.T) {
	cmd := commandLeavingNothing(t, "run", "-f", "-", "--rounds", "1")
	cmd.Stdin = strings.NewReader("{apiVersion: watchbill.dev/v1, kind: Pipeline, spec: {ruleset: five}, metadata: {name: p, annotations: {a: " + strings.Repeat("x", 2<<20) + "}}}")

	if output, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != exitBadInput || !strings.Contains(string(output), "past the limit") {
		t.Errorf("it ended with %v:\n%s", err, output)
	}
}
