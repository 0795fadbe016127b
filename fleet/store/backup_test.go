package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/leader"
)

// backupFixture is of format 1. Never write it anew: every release must read it.
const backupFixture = "testdata/backup-format-1.jsonl"

// A backupRig is an etcd whose client calls beforeRequest, if set, before each request.
type backupRig struct {
	t             *testing.T
	client        *clientv3.Client
	beforeRequest atomic.Pointer[func(request any) error]
}

func newBackupRig(t *testing.T) *backupRig {
	t.Helper()
	t.Parallel()

	rig := &backupRig{t: t}

	server, err := embedded.Start(t.Context(), embedded.Config{NoFsync: true, Retention: -1})
	rig.check(err)
	t.Cleanup(func() { server.Close() })

	intercept := func(ctx context.Context, method string, request, reply any,
		conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		// The hook is off while it runs, so that it can make requests of its own.
		if hook := rig.beforeRequest.Swap(nil); hook != nil {
			defer rig.beforeRequest.Store(hook)

			if err := (*hook)(request); err != nil {
				return err
			}
		}

		return invoke(ctx, method, request, reply, conn, options...)
	}

	rig.client, err = clientv3.New(clientv3.Config{
		Endpoints: server.Endpoints(), Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(intercept)},
	})
	rig.check(err)
	t.Cleanup(func() { rig.client.Close() })

	return rig
}

func (r *backupRig) check(err error) {
	r.t.Helper()

	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *backupRig) store(prefix string) *store.Store {
	s, err := store.New(r.client, prefix)
	r.check(err)

	return s
}

// afterFirstBatch has something happen once a restore has written its marker and its first batch.
func (r *backupRig) afterFirstBatch(meanwhile func() error) {
	writes := 0

	r.beforeRequest.Store(new(func(request any) error {
		if txn, ok := request.(*pb.TxnRequest); !ok || len(txn.Compare) == 0 {
			return nil
		}

		writes++
		if writes == 3 {
			return meanwhile()
		}

		return nil
	}))
}

// applySet applies reference pipelines, which act in round 0 and are then quiet for a while.
func (r *backupRig) applySet(s *store.Store, count int) error {
	documents, err := spec.Parse("set", fmt.Appendf(nil, `{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: set},
  spec: {count: %d, template: {spec: {ruleset: six, interval: 1h, simulation: {rounds: 80, maintenance: [{from: 10, to: 59}]}}}}}`, count))
	r.check(err)

	_, err = s.Apply(r.t.Context(), documents, store.Options{})

	return err
}

// commitFirstRounds leaves every pipeline with round 0 committed, as of a time.
func (r *backupRig) commitFirstRounds(s *store.Store, at time.Time) {
	ctx := r.t.Context()

	catalog, err := s.Catalog(ctx)
	r.check(err)
	ledger, err := s.Join(ctx, leader.Config{Name: "node", TTL: time.Hour})
	r.check(err)

	for id := range catalog.Groups() {
		_, err := ledger.Claim(ctx, []string{string(id)})
		r.check(err)

		fence, _ := ledger.Fence(string(id))
		desired := catalog.Desired(id)

		pace := store.Pace{At: at, Interval: time.Hour}
		standing := store.Standing{Term: fence.Term, Serial: catalog.Serial(), Observed: desired.Version, Pace: pace}
		record := store.Record{Standing: standing}
		record.Follow(&desired)

		group := record.Resume(&desired)
		r.check(group.Step(new(pipeline.Outcome), nil))
		record.Save(group)

		r.check(ledger.Commit(ctx, []*store.Commit{ledger.Prepare(id, &record, 0)})[0].Err)
	}

	r.check(ledger.Leave(ctx))
}

func (r *backupRig) pipelines(s *store.Store) (all []store.Pipeline) {
	for p, err := range s.Pipelines(r.t.Context(), store.Query{}) {
		r.check(err)

		all = append(all, p)
	}

	return all
}

// backup goes through the file's format.
func (r *backupRig) backup(s *store.Store) *store.Backup {
	taken, err := s.Backup(r.t.Context())
	r.check(err)

	var file bytes.Buffer

	r.check(taken.Write(&file))

	read, err := store.ReadBackup(&file)
	r.check(err)

	return read
}

func TestRestoreResumesWhereThePipelinesStood(t *testing.T) {
	rig := newBackupRig(t)
	from, into := rig.store("/from/"), rig.store("/into/")

	// The set has two incarnations, and takes several transactions.
	rig.check(rig.applySet(from, 100))
	rig.check(rig.applySet(from, 310))
	rig.commitFirstRounds(from, time.Now().Add(-210*time.Minute))

	want := rig.pipelines(from)
	if want[0].Status.Round != 4 {
		t.Fatalf("the first pipeline is at round %d, want three quiet rounds after its commit", want[0].Status.Round)
	}

	rig.check(into.Restore(t.Context(), rig.backup(from)))

	if diff := cmp.Diff(want, rig.pipelines(into)); diff != "" {
		t.Errorf("the restored pipelines differ (-want +got):\n%s", diff)
	}

	states, err := rig.client.Get(t.Context(), "/into/_state/set-0/", clientv3.WithPrefix())
	rig.check(err)
	record, err := store.DecodeRecord(states.Kvs[0].Value)
	rig.check(err)

	if wait := time.Until(record.Pace.DueAt(4)); wait < 20*time.Minute || wait > 31*time.Minute {
		t.Errorf("the next round is due in %v, want the half hour that was left", wait)
	}
}

func TestBackupIsOfOneRevision(t *testing.T) {
	rig := newBackupRig(t)
	from, into := rig.store("/from/"), rig.store("/into/")
	rig.check(rig.applySet(from, 4))
	rig.commitFirstRounds(from, time.Now())
	rig.check(rig.applySet(from, 3)) // the fourth state is yet to be swept

	// Between the reading of the documents and that of the states, the states go.
	rig.beforeRequest.Store(new(func(request any) (err error) {
		if read, ok := request.(*pb.RangeRequest); ok && bytes.Contains(read.Key, []byte("_state/")) {
			_, err = rig.client.Delete(t.Context(), "/from/_state/", clientv3.WithPrefix())
		}

		return err
	}))

	backup := rig.backup(from)
	rig.beforeRequest.Store(nil)
	rig.check(into.Restore(t.Context(), backup))

	if restored := rig.pipelines(into); len(restored) != 3 || restored[2].Status.Round != 1 {
		t.Errorf("restored %+v, want three pipelines at round 1", restored)
	}
}

func TestRestoreNeedsAnEmptyPrefix(t *testing.T) {
	rig := newBackupRig(t)
	s := rig.store("/fleet/")

	if _, err := s.Backup(t.Context()); err == nil {
		t.Error("a prefix with no fleet was backed up")
	}

	rig.check(rig.applySet(s, 3))
	rig.commitFirstRounds(s, time.Now())
	backup := rig.backup(s)
	rig.check(rig.applySet(s, 5))

	if err := s.Restore(t.Context(), backup); err == nil || !strings.Contains(err.Error(), "not empty") || len(rig.pipelines(s)) != 5 {
		t.Fatalf("a restore over a fleet gave %v", err)
	}

	rig.check(s.Delete(t.Context(), spec.KindPipelineSet, "set", store.Options{}))
	emptied, err := s.Catalog(t.Context())
	rig.check(err)
	rig.check(s.Restore(t.Context(), backup))
	restored, err := s.Catalog(t.Context())
	rig.check(err)

	for id := range restored.IDs() {
		if emptied.Dead(id) {
			t.Errorf("a node that has yet to see the restore would sweep %s", id)
		}
	}

	if count := countOf(restored); count != 3 {
		t.Errorf("restored %d pipelines, want 3", count)
	}
}

func TestARestoreThatIsCutShortOrOvertaken(t *testing.T) {
	rig := newBackupRig(t)
	from := rig.store("/from/")
	rig.check(rig.applySet(from, 300))
	rig.commitFirstRounds(from, time.Now())
	backup := rig.backup(from)

	restore := func(into *store.Store, meanwhile func() error) error {
		rig.afterFirstBatch(meanwhile)
		defer rig.beforeRequest.Store(nil)

		return into.Restore(t.Context(), backup)
	}

	cut, overtaken := rig.store("/cut/"), rig.store("/overtaken/")

	if err := restore(cut, func() error { return errors.New("the wire is cut") }); err == nil || len(rig.pipelines(cut)) != 0 {
		t.Errorf("half a restore gave %v, and shows %d pipelines", err, len(rig.pipelines(cut)))
	}

	if err := rig.applySet(cut, 1); err == nil {
		t.Error("a document was applied to half a restore")
	}

	rig.check(cut.Restore(t.Context(), backup))

	err := restore(overtaken, func() error { return overtaken.Restore(t.Context(), backup) })
	if err == nil || !strings.Contains(err.Error(), "another restore") {
		t.Errorf("an overtaken restore gave %v", err)
	}

	for _, into := range []*store.Store{cut, overtaken} {
		if diff := cmp.Diff(rig.pipelines(from), rig.pipelines(into)); diff != "" {
			t.Errorf("the second restore differs (-want +got):\n%s", diff)
		}
	}
}

func TestReadBackup(t *testing.T) {
	fixture, err := os.ReadFile(backupFixture)
	if err != nil {
		t.Fatal(err)
	}

	text := string(fixture)
	lines := strings.SplitAfter(text, "\n")

	for name, test := range map[string]struct{ text, refusal string }{
		"as written":     {text, ""},
		"from Windows":   {"\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), ""},
		"indented":       {strings.ReplaceAll(text, `{"`, "{\n  \""), ""},
		"a newer format": {strings.Replace(text, `"format":1`, `"format":4`, 1), "has format 4"},
		"empty":          {"", "not a file that watchbill backup wrote"},
		"a document":     {"apiVersion: watchbill.dev/v1\n", "use apply"},
		"no last line":   {strings.Join(lines[:len(lines)-2], ""), "cut short"},
		"half a line":    {text[:len(text)/2], "cut short"},
		"a line lost":    {strings.Replace(text, lines[4], "", 1), "checksum"},
		"edited":         {strings.Replace(text, `"count":2`, `"count":3`, 1), "checksum"},
		"garbled":        {strings.Replace(text, lines[2], "x"+lines[2], 1), "line 3"},
		"two in one":     {text + text, "after its checksum"},
	} {
		backup, err := store.ReadBackup(strings.NewReader(test.text))

		switch {
		case test.refusal == "" && (err != nil || backup.Documents != 3 || backup.Pipelines != 3):
			t.Errorf("%s: read %+v, %v; want 3 documents and 3 pipelines", name, backup, err)
		case test.refusal != "" && (err == nil || !strings.Contains(err.Error(), test.refusal)):
			t.Errorf("%s: the error is %v, want %q", name, err, test.refusal)
		}
	}
}

func TestAnApplyThatBeganBeforeARestoreDoesNotPublishHalfOfIt(t *testing.T) {
	rig := newBackupRig(t)
	from, into := rig.store("/from/"), rig.store("/into/")
	rig.check(rig.applySet(from, 300))
	rig.commitFirstRounds(from, time.Now())
	backup := rig.backup(from)

	// The apply has found the prefix empty. Just before it writes, a restore gets as far as its first batch.
	halfRestore := sync.OnceFunc(func() {
		rig.afterFirstBatch(func() error { return errors.New("the wire is cut") })

		if into.Restore(t.Context(), backup) == nil {
			t.Error("the restore was not cut short")
		}
	})
	rig.beforeRequest.Store(new(func(request any) error {
		if txn, ok := request.(*pb.TxnRequest); ok && len(txn.Compare) > 0 {
			halfRestore()
		}

		return nil
	}))

	documents, err := spec.Parse("p", []byte(pipelineOf("p", "five")))
	rig.check(err)

	if _, err := into.Apply(t.Context(), documents, store.Options{}); err == nil || !strings.Contains(err.Error(), "restore") {
		t.Errorf("the apply gave %v", err)
	}

	if shown := len(rig.pipelines(into)); shown != 0 {
		t.Errorf("half a restore shows %d pipelines", shown)
	}
}
