package faulttest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/store"
)

const (
	// oldRelease is the commit from which a rolling upgrade must work.
	oldRelease = "6901f4e"
	// oldBinaryVariable tells the tests where that release's watchbill is. Unless it is set, one is built from git's history.
	oldBinaryVariable = "FAULTTEST_OLD_WATCHBILL"
)

// oldBinary skips the test in a checkout that lacks the release. Package fleet tests with its recorded data in any case.
func oldBinary(t *testing.T) string {
	t.Helper()

	if path := os.Getenv(oldBinaryVariable); path != "" {
		return path
	}

	archive, err := exec.Command("git", "-C", "../../..", "archive", oldRelease).Output()
	if err != nil {
		t.Skipf("needs commit %s in git's history, or %s: %v", oldRelease, oldBinaryVariable, err)
	}

	dir := t.TempDir()
	unpack := exec.Command("tar", "-x", "-C", dir)
	unpack.Stdin = bytes.NewReader(archive)
	must(t, unpack.Run())

	if output, err := exec.Command("go", "build", "-C", dir, "-buildvcs=false", "./cmd/watchbill").CombinedOutput(); err != nil {
		t.Fatalf("build commit %s, or set %s: %v\n%s", oldRelease, oldBinaryVariable, err, output)
	}

	return filepath.Join(dir, "watchbill")
}

func TestARollingUpgradeFromTheOldRelease(t *testing.T) {
	f := newFleet(t)
	old, current := oldBinary(t), os.Getenv(binaryVariable)

	expectFormat := func(format string) {
		t.Helper()

		header := string(f.etcd.do(clientv3.OpGet(f.prefix + "_documents/header")).Get().Kvs[0].Value)
		if !strings.Contains(header, `"format":`+format) {
			t.Fatalf("the header is %s, want format %s", header, format)
		}
	}

	f.binary = old
	a, b := f.start("a"), f.start("b", usualLease)
	f.begin(smallWorkload(), a, b)
	expectFormat("1")

	// The old nodes hand over to a new one, which raises the format under them.
	a.stop()
	f.binary = current
	a = f.start("a")
	f.settle(a, b)
	f.awaitProgress()
	expectFormat("2")

	// The new node hands over to an old one, and takes over from one that crashes.
	a.stop()
	f.settle(b)
	f.awaitProgress()
	a = f.start("a")
	f.settle(a, b)
	b.crash()
	f.settle(a)
	f.awaitProgress()

	f.binary = old
	b = f.start("b")
	f.freeze(a, b)
	shownByOld := f.get()

	f.binary = current
	if diff := cmp.Diff(shownByOld, f.get(), cmp.AllowUnexported(controller.Value{})); diff != "" {
		t.Errorf("the releases show different pipelines (-old +new):\n%s", diff)
	}

	f.awaitAll("has the details of its recent actions", func(p *store.Pipeline) bool {
		return len(p.Status.Recent) > 0 && len(p.Status.ActionDetails) == len(p.Status.Recent)
	})
	f.verify(a, b)
}
