package store_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
)

func TestABackupOfFormatOneRunsOnToTheReferenceTotals(t *testing.T) {
	want := map[string]pipeline.Totals{
		"reference": {Actions: 22, Restarts: 3, WorkerChanges: 18, PeakQueue: 4120, ExceededRounds: 45, Reads: 240},
		"pair-0":    {Actions: 56, Restarts: 12, WorkerChanges: 43, PeakQueue: 4440, ExceededRounds: 48, Reads: 240},
		"pair-1":    {Actions: 56, Restarts: 12, WorkerChanges: 43, PeakQueue: 4440, ExceededRounds: 48, Reads: 240},
	}

	if diff := cmp.Diff(want, resumeBackup(t, backupFixture, 30, 80)); diff != "" {
		t.Errorf("the totals differ (-want +got):\n%s", diff)
	}
}

// The fixture is a set with start-up, waiting time, drops, late metrics and windows. Never write it anew.
// The totals are those that compare of 6901f4e gives for its documents.
func TestABackupOfFormatTwoRunsOnToTheTotalsOfAnUnbrokenRun(t *testing.T) {
	var got pipeline.Totals
	for _, totals := range resumeBackup(t, "testdata/backup-format-2.jsonl", 23, 60) {
		got.Add(totals)
	}

	if want := (pipeline.Totals{Actions: 51, WorkerChanges: 51, PeakQueue: 6000, ExceededRounds: 65, Reads: 1080, Dropped: 179127}); got != want {
		t.Errorf("resumed to %+v, want %+v", got, want)
	}
}

// The fixture is an environment whose members run two rulesets, wait for the quota, overload the target and feed one with late metrics.
// Never write it anew. The totals are those that compare gave for its documents.
func TestABackupOfFormatThreeRunsOnToTheTotalsOfAnUnbrokenRun(t *testing.T) {
	var got pipeline.Totals
	for _, totals := range resumeBackup(t, "testdata/backup-format-3.jsonl", 23, 60) {
		got.Add(totals)
	}

	if want := (pipeline.Totals{
		Actions: 178, Restarts: 12, WorkerChanges: 161, PeakQueue: 9939, ExceededRounds: 166, Reads: 1380, PendingWorkerRounds: 182,
	}); got != want {
		t.Errorf("resumed to %+v, want %+v", got, want)
	}
}

// resumeBackup restores a file whose pipelines stand at one round, and returns their totals at another.
func resumeBackup(t *testing.T, name string, from, to int64) map[string]pipeline.Totals {
	rig := newBackupRig(t)
	s := rig.store("/fleet/")

	text, err := os.ReadFile(name)
	rig.check(err)
	backup, err := store.ReadBackup(bytes.NewReader(text))
	rig.check(err)
	rig.check(s.Restore(t.Context(), backup))
	catalog, err := s.Catalog(t.Context())
	rig.check(err)

	totals := map[string]pipeline.Totals{}

	for id := range catalog.Groups() {
		stored, err := rig.client.Get(t.Context(), "/fleet/_state/"+string(id))
		rig.check(err)
		record, err := store.DecodeRecord(stored.Kvs[0].Value)
		rig.check(err)

		desired := catalog.Desired(id)
		if record.Round() != from || record.Observed != desired.Version {
			t.Errorf("%s is at round %d under %+v, want round %d under %+v", id, record.Round(), record.Observed, from, desired.Version)
		}

		group := record.Resume(&desired)
		for group.Round() < to {
			rig.check(group.Step(new(pipeline.Outcome), nil))
		}

		for i, member := range desired.Members {
			totals[member.ID.Name()] = group.Member(i).Totals()
		}
	}

	return totals
}
