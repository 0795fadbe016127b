package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/leader"
)

func formatUnder(t *testing.T, client *clientv3.Client, prefix string) (format int) {
	t.Helper()

	response, err := client.Get(t.Context(), prefix+"_documents/header")
	check(t, err)
	_, err = fmt.Sscanf(string(response.Kvs[0].Value), `{"format":%d`, &format)
	check(t, err)

	return format
}

// joinWithFormat1 becomes a member as a node that reads only format 1 does, without naming a format.
func joinWithFormat1(t *testing.T, client *clientv3.Client, prefix string) *leader.Member {
	t.Helper()

	member, err := leader.Join(t.Context(), client, leader.Config{Prefix: prefix + "_leader/", Name: "old-node", TTL: time.Hour})
	check(t, err)
	t.Cleanup(func() { _ = member.Leave(t.Context()) })

	return member
}

func simulated(keys string) string {
	return document("Pipeline", "p", "{ruleset: five, simulation: {"+keys+"}}")
}

func TestEveryWriterRaisesTheFormatOnceTheLastOldNodeHasGone(t *testing.T) {
	for name, write := range map[string]func(testStore) error{
		"apply": func(s testStore) error {
			_, err := s.try(store.Options{}, simulated("rounds: 9"))
			return err
		},
		"delete": func(s testStore) error { return s.Delete(s.t.Context(), spec.KindPipeline, "p", store.Options{}) },
		"prune": func(s testStore) error {
			_, err := s.Prune(s.t.Context(), func(spec.Header) bool { return true })
			return err
		},
		"node": func(s testStore) error { return s.catalog().RaiseFormat(s.t.Context()) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			s.apply(simulated(""))
			s.put("_documents/header", fmt.Sprintf(`{"format":1,"serial":%d}`, s.catalog().Serial()))
			old := joinWithFormat1(t, s.client, store.DefaultPrefix)

			ledger, err := s.Join(t.Context(), leader.Config{Name: "new-node", TTL: time.Hour})
			check(t, err)
			defer func() { check(t, ledger.Leave(t.Context())) }()

			const want = "the fleet needs storage format 2, and these nodes cannot read that: old-node; stop them first"

			before := s.catalog().Serial()
			if err := write(s); !errors.Is(err, store.ErrRefused) || err.Error() != want || s.catalog().Serial() != before {
				t.Errorf("got %v, and the serial went from %d to %d", err, before, s.catalog().Serial())
			}

			check(t, old.Leave(t.Context()))

			_, err = s.try(store.Options{DryRun: true}, simulated("rounds: 9"))
			if err != nil || formatUnder(t, s.client, store.DefaultPrefix) != 1 {
				t.Errorf("a dry run gave %v, or raised the format", err)
			}

			check(t, write(s))

			if formatUnder(t, s.client, store.DefaultPrefix) != 2 {
				t.Error("the format did not rise")
			}
		})
	}
}

func TestAnOldNodeThatJoinsDuringAnApplyStopsIt(t *testing.T) {
	rig := newBackupRig(t)
	s := testStore{Store: rig.store("/fleet/"), t: t, client: rig.client}

	_, err := rig.client.Put(t.Context(), "/fleet/_documents/header", `{"format":1,"serial":1}`)
	check(t, err)

	joined := false
	rig.beforeRequest.Store(new(func(request any) error {
		if txn, ok := request.(*pb.TxnRequest); ok && !joined && len(txn.Success) > 0 && txn.Success[0].GetRequestPut() != nil {
			joined = true
			joinWithFormat1(t, rig.client, "/fleet/")
		}

		return nil
	}))

	_, err = s.try(store.Options{}, simulated(""))
	if !joined || !errors.Is(err, store.ErrRefused) || formatUnder(t, rig.client, "/fleet/") != 1 {
		t.Errorf("got %v", err)
	}
}

func TestABackupOfFormat1IsRestoredAsFormat2(t *testing.T) {
	rig := newBackupRig(t)
	into := rig.store("/into/")

	text, err := os.ReadFile(backupFixture)
	check(t, err)
	backup, err := store.ReadBackup(bytes.NewReader(text))
	check(t, err)

	old := joinWithFormat1(t, rig.client, "/into/")
	if err := into.Restore(t.Context(), backup); err == nil || !strings.Contains(err.Error(), "old-node") {
		t.Errorf("a restore beside an old node gave %v", err)
	}

	check(t, old.Leave(t.Context()))
	check(t, into.Restore(t.Context(), backup))

	if got := formatUnder(t, rig.client, "/into/"); got != 2 {
		t.Errorf("restored as format %d", got)
	}

	var file bytes.Buffer
	check(t, rig.backup(into).Write(&file))

	if !strings.Contains(file.String(), `"format":2`) {
		t.Errorf("its backup is not of format 2: %.80s", &file)
	}
}

func TestWhatAFleetCannotStoreIsRefusedAtOnce(t *testing.T) {
	s := newStore(t)
	day := document("Ruleset", "day", "{windows: [{name: w, seconds: 86400, of: pipeline.queue}], rules: []}")
	fast := document("PipelineSet", "fast",
		"{count: 1, canary: {ruleset: day, percent: 1}, template: {spec: {ruleset: six, simulation: {roundLength: 1s}}}}")
	trace := func(values int) string {
		return simulated("load: {trace: {values: [" + strings.Repeat("123456.789,", values) + "]}}")
	}

	s.apply(rulesetOf("day"), fast, trace(50_000))

	for text, want := range map[string]string{
		day:            `PipelineSet "fast" under ruleset "day": with rounds of 1s the windows could hold`,
		trace(100_000): "50,000 values always fit",
	} {
		if _, err := s.try(store.Options{}, text); !errors.Is(err, store.ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	if err := s.Delete(t.Context(), spec.KindRuleset, "day", store.Options{}); !errors.Is(err, store.ErrInUse) {
		t.Errorf("deleting a canary's ruleset gave %v", err)
	}
}
