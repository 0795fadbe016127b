package faulttest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
)

// bulky is a set whose pipelines commit a record of 26 kB in every round.
func bulky(count int, interval time.Duration) string {
	cells := make([]string, 100)
	for i := range cells {
		cells[i] = fmt.Sprintf("{name: c%d, initial: %s}", i, strings.Repeat("x", 250))
	}

	return fmt.Sprintf(`
{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: bulky}, spec: {memory: [%s], rules: [{name: act, when: "true", do: scale(1)}]}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: bulky}, spec: {count: %d, template: {spec: {ruleset: bulky, interval: %s}}}}
`, strings.Join(cells, ","), count, interval)
}

// embeddedFleet has no etcd until a node embeds one in the folder.
func embeddedFleet(t testing.TB, dir string) *fleet {
	return &fleet{t: t, flags: []string{"--data-dir", dir}}
}

func (f *fleet) awaitOutput(text string, args ...string) {
	f.t.Helper()

	poll.UntilNil(f.t, fmt.Sprint(args, " to show ", text), func() error {
		output := f.run("", args[0], args[1:]...)

		return expect(strings.Contains(output, text), "it shows:\n%s", output)
	})
}

func (f *fleet) awaitRounds(count int, rounds int64) {
	f.t.Helper()

	poll.UntilNil(f.t, "the pipelines to run", func() error {
		all := f.get()
		for _, p := range all {
			if p.Status.Round < rounds {
				return fmt.Errorf("%s has done %d rounds of %d", p.Metadata.Name, p.Status.Round, rounds)
			}
		}

		return expect(len(all) == count, "there are %d", len(all))
	})
}

func TestEtcdReachesItsQuota(t *testing.T) {
	for version, binary := range map[string]string{"the version in go.mod": "", "3.4": os.Getenv("WATCHBILL_TEST_ETCD34")} {
		t.Run(version, func(t *testing.T) {
			if version == "3.4" && binary == "" {
				t.Skip("set WATCHBILL_TEST_ETCD34 to an etcd 3.4 binary")
			}

			parallel(t)
			reachQuota(startCluster(t, clusterConfig{binary: binary, flags: []string{"--quota-backend-bytes", "8000000"}}).newFleet(store.DefaultPrefix))
		})
	}
}

func reachQuota(f *fleet) {
	// The set's keys lie among the workload's.
	const doomed = "{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: load-1}, spec: {count: 3, template: {spec: {ruleset: six}}}}"

	t, only := f.t, f.start("only")
	f.begin(smallWorkload(), only)
	f.run(doomed, "apply", "-f", "-")
	f.awaitRounds(33, 1)

	filled := 0

	f.etcd.retry("etcd is full", func(ctx context.Context) error {
		filled++
		_, err := f.etcd.client.Put(ctx, fmt.Sprint("any/", filled), strings.Repeat("x", 1<<20))

		return expect(errors.Is(err, rpctypes.ErrNoSpace), "put %d gave %v", filled, err)
	})

	only.awaitLog(store.QuotaAdvice)
	only.awaitUnready(store.QuotaAdvice)
	f.awaitRefusal(store.QuotaAdvice, workload{count: 31, interval: f.workload.interval}.document(), "apply", "-f", "-")

	// All that only reads still works, and so does delete.
	f.awaitOutput("quota", "status")
	f.awaitOutput("load-7", "describe", "pipeline", "load-7")
	f.run("", "backup", "-")
	f.run("", "delete", "pipelineset", "load-1")

	if shown, states := len(f.get()), f.keysIn(stateFolder); shown != 30 || states != 30 {
		t.Errorf("after the deletion there are %d pipelines and %d states, want 30", shown, states)
	}

	// A node that starts meanwhile says why it is unready.
	late := f.launch("late")
	late.awaitLog(store.QuotaAdvice)
	late.awaitUnready(store.QuotaAdvice)

	// The fix, as the message gives it.
	f.compact()

	_, err := f.etcd.client.Defragment(t.Context(), f.etcd.members[0].endpoint)
	must(t, err)
	_, err = f.etcd.client.AlarmDisarm(t.Context(), &clientv3.AlarmMember{})
	must(t, err)

	f.awaitProgress()
	f.verify(only, late)
}

// awaitUnready waits until /-/ready fails for a reason.
func (n *node) awaitUnready(reason string) {
	n.t.Helper()

	poll.UntilNil(n.t, n.name+" is unready because "+reason, func() error {
		response, err := n.get("/-/ready")
		must(n.t, err)

		defer response.Body.Close()

		body, err := io.ReadAll(response.Body)
		must(n.t, err)

		return expect(response.StatusCode == http.StatusServiceUnavailable && strings.Contains(string(body), reason), "it says %s", body)
	})
}

func TestNodesStopShortOfTheQuota(t *testing.T) {
	const quota, reason = "16000000", "short of etcd's quota of 15 MiB: keys and their history have reached 80% of it. Run etcdctl compact"

	for version, binary := range map[string]string{"the version in go.mod": "", "3.4": os.Getenv("WATCHBILL_TEST_ETCD34")} {
		t.Run(version, func(t *testing.T) {
			if parallel(t); version == "3.4" && binary == "" {
				t.Skip("set WATCHBILL_TEST_ETCD34 to an etcd 3.4 binary")
			}

			f := startCluster(t, clusterConfig{binary: binary, flags: []string{"--quota-backend-bytes", quota}}).newFleet(store.DefaultPrefix)
			f.begin(smallWorkload(), f.start("a"), f.start("b"), f.start("c"))

			// These ask for 1.5 GB per second, so the nodes write as fast as they are let.
			f.run(bulky(60, time.Millisecond), "apply", "-f", "-")
			for _, n := range f.nodes {
				n.awaitUnready(reason)
			}
			f.launch("late").awaitUnready(reason)
			f.awaitOutput("etcd is near its quota", "status")

			if n := f.nodes[0]; n.gauge("watchbill_node_ready") != 0 || !strings.Contains(n.log(), reason) {
				t.Errorf("the gauge or the log hides the stop:\n%s", n.log())
			}

			f.run("", "delete", "pipelineset", "bulky")
			poll.UntilNil(t, "its state is swept", func() error { return expect(f.keysIn(stateFolder) == 30, "it is not") })

			// An alarm would have stayed, and would refuse this.
			_, err := f.etcd.client.Put(t.Context(), "any/other application", strings.Repeat("x", 500_000))
			must(t, err)

			// A compaction is the whole cure.
			f.compact()
			f.awaitProgress()
			f.verify(f.nodes...)
		})
	}
}

func TestTheEmbeddedEtcdOutlivesItsQuota(t *testing.T) {
	parallel(t)

	f := embeddedFleet(t, t.TempDir())
	first := f.start("only", "--etcd.quota-backend-bytes=8000000", usualLease)

	// History passes the quota several times over, well within one period of compaction.
	f.run(bulky(20, 50*time.Millisecond), "apply", "-f", "-")
	f.awaitRounds(20, 50)

	if !strings.Contains(f.said.String(), "quota") {
		t.Errorf("apply did not warn of the write rate:\n%.300s", &f.said)
	}

	// Then the state alone is too large. It stops growing right at the size from which etcd no longer recovers.
	f.run(bulky(400, time.Second), "apply", "-f", "-")
	poll.UntilNil(t, "the state to fill etcd", func() error {
		scraped := first.scrape()
		stored, lag := 0, scraped.health["watchbill_node_lag_seconds"]

		for _, done := range scraped.pipelines {
			if done.rounds > 0 {
				stored++
			}
		}

		return expect(stored >= 150 && lag > 3, "%d pipelines have a state, and the lag is %.1f s", stored, lag)
	})
	first.kill()

	// Under the same quota, the layout of etcd's pages would decide whether a node that restarts can join.
	// The 3.9 MB of 150 states never fit in this one.
	second := f.launch("only", "--etcd.quota-backend-bytes=3000000")
	second.awaitLog(store.QuotaAdvice)
	f.awaitOutput("No node can join", "status")

	f.run("", "delete", "pipelineset", "bulky")
	second.awaitStatus("/-/ready", http.StatusOK)
	f.apply(smallWorkload())
}

// smallDisk returns a folder on a file system of its own. That is mounted where only a child process has it,
// and reached through /proc.
func smallDisk(t testing.TB, size string) string {
	dir := t.TempDir()

	holder := exec.Command("sh", "-c", `mount -t tmpfs -o size="$1" none "$0" && echo mounted && exec sleep 1h`, dir, size)
	holder.SysProcAttr = &syscall.SysProcAttr{
		Pdeathsig: syscall.SIGKILL, Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}

	output, err := holder.StdoutPipe()
	must(t, err)

	if err := holder.Start(); err != nil {
		t.Skipf("this system gives no user namespace: %v", err)
	}

	t.Cleanup(func() {
		_ = holder.Process.Kill()
		_ = holder.Wait()
	})

	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Skip("this system does not let a user mount a tmpfs")
	}

	return fmt.Sprint("/proc/", holder.Process.Pid, "/root", dir)
}

func TestTheDiskFills(t *testing.T) {
	parallel(t)

	disk := smallDisk(t, "200m")
	f, ballast := embeddedFleet(t, filepath.Join(disk, "data")), filepath.Join(disk, "ballast")

	first := f.start("only", shortLease)
	f.run(bulky(10, 100*time.Millisecond), "apply", "-f", "-")
	f.awaitRounds(10, 2)
	before := first.scrape().pipelines

	if err := os.WriteFile(ballast, make([]byte, 100<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}

	receive(t, "the node exits", first.exited)

	_, last, _ := strings.Cut(first.log(), "watchbill: ")
	if first.command.ProcessState.ExitCode() != 1 || strings.Count(last, "\n") != 1 || !strings.Contains(last, "no space left on device; free some space") {
		t.Errorf("the node ended with %v, and said:\n%s", first.command.ProcessState, first.log())
	}

	must(t, os.Remove(ballast))
	f.start("only")

	for _, p := range f.get() {
		if counted := before[p.Metadata.Name].rounds; p.Status.Round < counted {
			t.Errorf("%s is back at round %d, after %d were counted", p.Metadata.Name, p.Status.Round, counted)
		}
	}
}
