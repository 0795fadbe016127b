package atomicfile_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/watchbill/watchbill/internal/atomicfile"
)

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "report.html"), filepath.Join(dir, "link")

	var before syscall.Rlimit

	err := errors.Join(os.WriteFile(file, nil, 0o600), os.Symlink(file, link), atomicfile.Write(link, []byte("old")), syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	if err != nil {
		t.Fatal(err)
	}

	// A limit on the size of files fails a write part of the way through, as a full disk does.
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: before.Max}); err != nil {
		t.Fatal(err)
	}

	writeErr := atomicfile.Write(link, make([]byte, 2<<20))

	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before); err != nil {
		t.Fatal(err)
	}

	text, _ := os.ReadFile(file)
	entries, _ := os.ReadDir(dir)
	info, _ := os.Stat(file)

	if writeErr == nil || string(text) != "old" || len(entries) != 2 || info.Mode().Perm() != 0o600 {
		t.Errorf("the write gave %v, and left %d bytes of mode %v among %v", writeErr, len(text), info.Mode(), entries)
	}
}
