package faulttest

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/watchbill/watchbill/internal/poll"
)

// interrupt sends one Ctrl-C, and returns how long the process then took to end by itself.
func (p *process) interrupt() time.Duration {
	p.t.Helper()

	sent := time.Now()
	p.signal(syscall.SIGINT)
	receive(p.t, p.name+" exits", p.exited)

	if !p.command.ProcessState.Exited() {
		p.t.Errorf("%s ended with %v", p.name, p.command.ProcessState)
	}

	return time.Since(sent)
}

// interruptAll gives Ctrl-C to commands that are stuck for good, and to a node and a run whose etcd has stopped
// answering. It returns the longest that one took to end.
func interruptAll(f *fleet) (longest time.Duration) {
	t, only := f.t, f.start("only")
	f.begin(smallWorkload(), only)

	for _, name := range []string{"apply", "diff", "restore", "run", "compare", "explain", "levels", "cost", "sweep", "reduce"} {
		command := newCommand(t, nil, os.Getenv(binaryVariable), name, "-f", "-")
		if name == "restore" {
			command = f.command(name, "-")
		}

		input, writer, err := os.Pipe()
		must(t, err)
		command.Stdin = input
		reader := startProcess(t, name, command)
		must(t, input.Close())

		// This is more than a pipe holds, so the command is reading once the write returns. The input never ends.
		_, err = writer.WriteString(strings.Repeat(" ", 1<<17))
		must(t, err)

		longest = max(longest, reader.interrupt())
		reader.awaitLog("watchbill: interrupted")
		must(t, writer.Close())
	}

	watcher := startProcess(t, "get", f.command("get", "pipelines", "-w"))
	watcher.awaitLog("load-29")

	temporary := t.TempDir()
	study := startProcess(t, "run", newCommand(t, append(f.environment, "TMPDIR="+temporary), os.Getenv(binaryVariable),
		"run", "--prefix=/study", "--pipelines=1", "--rounds=100000"))
	study.awaitLog("running five")

	f.etcd.members[0].signal(syscall.SIGSTOP)
	poll.Until(t, "the node to wait for etcd", func() bool { return only.gauge("watchbill_node_lag_seconds") > 0.5 })

	longest = max(longest, watcher.interrupt(), only.interrupt(), study.interrupt())
	only.awaitLog("interrupted before it had stopped cleanly")
	study.awaitLog("look for a folder run-* under /study")

	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("run left behind: %v, %v", left, err)
	}

	return longest
}

func TestTheFirstCtrlCEndsACommandThatIsStuck(t *testing.T) {
	interruptAll(newFleet(t))
}

func BenchmarkCtrlC(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(interruptAll(startCluster(b, clusterConfig{}).newFleet("/watchbill/")).Seconds(), "slowest-exit-s")
	}
}
