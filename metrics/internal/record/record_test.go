package record_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/metrics/internal/record"
)

func TestTheSameAdviceKeepsWhatAUserCleared(t *testing.T) {
	jobs := []record.Job{{Name: "api", Metrics: []string{"a"}}}
	earlier := []record.Run{{Time: "2026-03-01T00:00:00Z", Cleared: []string{"mine", "found"}, Jobs: jobs}}

	after := record.Record{Runs: earlier}.With(record.Run{Cleared: []string{"found"}, Jobs: jobs}, time.Time{})
	if diff := cmp.Diff([]string{"found", "mine"}, after.Runs[0].Cleared); diff != "" {
		t.Error(diff)
	}
}

func TestALaterRunTakesOverOnlyWhatItRepeats(t *testing.T) {
	run := func(day, match, job string, metrics ...string) record.Run {
		return record.Run{Time: day + "T00:00:00Z", Match: match, Jobs: []record.Job{{Name: job, Metrics: metrics}}}
	}

	const before, today = "2026-03-01", "2026-03-08"

	earlier := run(before, "", "api", "a", "b")

	for name, test := range map[string]struct {
		later record.Run
		want  []record.Run
	}{
		"the same advice":  {run("", "", "api", "a", "b"), []record.Run{earlier}},
		"nothing to drop":  {record.Run{}, []record.Run{earlier}},
		"one metric again": {run("", "", "api", "b", "c"), []record.Run{run(before, "", "api", "a"), run(today, "", "api", "b", "c")}},
		"another job":      {run("", "", "db", "a"), []record.Run{earlier, run(today, "", "db", "a")}},
		"fewer series":     {run("", `{zone="a"}`, "api", "a"), []record.Run{earlier, run(today, `{zone="a"}`, "api", "a")}},
	} {
		after := record.Record{Runs: []record.Run{earlier}}.With(test.later, time.Date(2026, 3, 8, 0, 0, 0, 0, time.UTC))
		if diff := cmp.Diff(test.want, after.Runs); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestARecordSavedOnWindowsIsRewrittenAsAnyOther(t *testing.T) {
	first, err := record.Record{}.Rewrite(nil)
	if err != nil {
		t.Fatal(err)
	}

	if again, err := (record.Record{}).Rewrite(bytes.ReplaceAll(first, []byte("\n"), []byte("\r\n"))); err != nil || !bytes.Equal(again, first) {
		t.Errorf("got %s, with the error %v", again, err)
	}
}
