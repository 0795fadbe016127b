package embedded_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/internal/poll"
)

func start(t *testing.T, config embedded.Config) (client *clientv3.Client, stop func()) {
	t.Helper()

	server, err := embedded.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}

	client, err = clientv3.New(clientv3.Config{Endpoints: server.Endpoints(), Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}

	stop = func() {
		client.Close()
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	}
	t.Cleanup(stop)

	return client, stop
}

func put(t *testing.T, client *clientv3.Client, value string) (revision int64) {
	t.Helper()

	response, err := client.Put(t.Context(), "key", value)
	if err != nil {
		t.Fatal(err)
	}

	return response.Header.Revision
}

func TestDataOutlivesARestart(t *testing.T) {
	config := embedded.Config{Dir: t.TempDir()}
	client, stop := start(t, config)
	put(t, client, "kept")

	if _, err := embedded.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "another etcd is using") {
		t.Errorf("a second server on the folder: got %v, want a refusal", err)
	}

	stop()
	client, _ = start(t, config)

	got, err := client.Get(t.Context(), "key")
	if err != nil || len(got.Kvs) != 1 || string(got.Kvs[0].Value) != "kept" {
		t.Errorf("after the restart: got %v, %v", got, err)
	}
}

func TestTemporaryFolderIsRemoved(t *testing.T) {
	parent := t.TempDir()
	t.Setenv("TMPDIR", parent)

	client, stop := start(t, embedded.Config{Address: "127.0.0.1:0", NoFsync: true})

	taken := embedded.Config{Address: strings.TrimPrefix(client.Endpoints()[0], "http://")}
	if _, err := embedded.Start(t.Context(), taken); err == nil {
		t.Error("a second server started on a taken port")
	}

	stop()

	if left, err := os.ReadDir(parent); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestOnlyLoopbackIsAllowed(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		_, err := embedded.Start(t.Context(), embedded.Config{Address: address})
		if err == nil || !strings.Contains(err.Error(), "loopback") {
			t.Errorf("%s: got %v, want a refusal", address, err)
		}
	}
}

func TestHistoryIsCompacted(t *testing.T) {
	client, _ := start(t, embedded.Config{NoFsync: true, Retention: 50 * time.Millisecond})
	old := put(t, client, "old")
	put(t, client, "new")

	poll.Until(t, "the old revision to be compacted", func() bool {
		_, err := client.Get(t.Context(), "key", clientv3.WithRev(old))

		return errors.Is(err, rpctypes.ErrCompacted)
	})
}

func TestHistoryNeverFillsTheQuotaForGood(t *testing.T) {
	const quota, size = 4 << 20, 64 << 10

	client, _ := start(t, embedded.Config{NoFsync: true, QuotaBytes: quota, Retention: time.Hour})

	for range 5 * quota / size {
		poll.UntilNil(t, "a write", func() error {
			_, err := client.Put(t.Context(), "key", strings.Repeat("x", size))

			return err
		})
	}
}

func TestQuotaIsEnforced(t *testing.T) {
	client, _ := start(t, embedded.Config{NoFsync: true, QuotaBytes: 256 << 10})

	if _, err := client.Put(t.Context(), "key", strings.Repeat("x", 512<<10)); !errors.Is(err, rpctypes.ErrNoSpace) {
		t.Errorf("got %v, want %v", err, rpctypes.ErrNoSpace)
	}
}

// Nodes that join by the server's address stop while its file is near the quota, where etcd raises no alarm yet.
func TestAFileNearTheQuotaShrinksOnceItIsMostlyFree(t *testing.T) {
	const quota = 8 << 20

	client, _ := start(t, embedded.Config{NoFsync: true, QuotaBytes: quota, Retention: time.Hour})

	size := func() int64 {
		status, err := client.Status(t.Context(), client.Endpoints()[0])
		if err != nil || len(status.Errors) > 0 {
			t.Fatalf("got %+v, %v", status, err)
		}

		return status.DbSize
	}

	// The size trails the writes, so the last ones are small, and paced by the poll.
	for i := range 110 {
		if _, err := client.Put(t.Context(), fmt.Sprint("bulk/", i), strings.Repeat("x", 60_000)); err != nil {
			t.Fatal(err)
		}
	}

	small := 0

	poll.Until(t, "the file is near the quota", func() bool {
		small++
		_, err := client.Put(t.Context(), fmt.Sprint("bulk/small/", small), strings.Repeat("x", 12_000))

		return err == nil && size() >= quota*95/100
	})

	deleted, err := client.Delete(t.Context(), "bulk/", clientv3.WithPrefix())
	if err == nil {
		_, err = client.Compact(t.Context(), deleted.Header.Revision, clientv3.WithCompactPhysical())
	}
	if err != nil {
		t.Fatal(err)
	}

	poll.Until(t, "it has shrunk", func() bool {
		put(t, client, "a write, with which etcd counts its free pages again")

		return size() < quota/2
	})
}

// Nodes that join by the server's address stop at four fifths of the quota, which is before half of the free space is gone.
func TestHistoryIsCompactedBeforeNodesWouldStop(t *testing.T) {
	const quota = 8 << 20

	client, _ := start(t, embedded.Config{NoFsync: true, QuotaBytes: quota, Retention: time.Hour})

	// Keys take two thirds of the quota.
	for i := range 92 {
		if _, err := client.Put(t.Context(), fmt.Sprint("bulk/", i), strings.Repeat("x", 60_000)); err != nil {
			t.Fatal(err)
		}
	}

	var highest int64

	poll.Until(t, "history is freed", func() bool {
		put(t, client, strings.Repeat("x", 12_000))

		status, err := client.Status(t.Context(), client.Endpoints()[0])
		if err != nil || status.DbSizeInUse >= quota*80/100 {
			t.Fatalf("got %+v, %v", status, err)
		}

		highest = max(highest, status.DbSizeInUse)

		return highest >= quota*74/100 && status.DbSizeInUse < highest-quota/100
	})
}
