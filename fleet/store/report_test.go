package store_test

import (
	"testing"
	"time"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/leader"
)

func TestAQuickSummaryReadsEveryPipelineOnlyWithoutNodesThatReport(t *testing.T) {
	const count = 10_001

	s := newStore(t)
	s.apply(setOf("large", count))

	summary, err := s.QuickSummary(t.Context())
	check(t, err)

	if summary.ReportAgeSeconds != nil || len(summary.Rulesets) != 1 || summary.Leaderless != count {
		t.Errorf("without nodes: %+v", summary)
	}

	ledger, err := s.Join(t.Context(), leader.Config{Name: "yet-to-report", TTL: time.Hour})
	check(t, err)
	defer func() { check(t, ledger.Leave(t.Context())) }()

	summary, err = s.QuickSummary(t.Context())
	check(t, err)

	if summary.ReportAgeSeconds == nil || summary.Leaderless != count || len(summary.Nodes) != 1 {
		t.Errorf("before the first report: %+v", summary)
	}

	for age, wantReady := range map[time.Duration]int{time.Minute: count, time.Hour: 0} {
		allWell := store.Report{Began: time.Now().Add(-age), Rulesets: map[string]store.Tally{"five": {Pipelines: count, Ready: count}}}
		check(t, ledger.PutReport(t.Context(), &allWell))

		summary, err = s.QuickSummary(t.Context())
		check(t, err)

		if summary.Ready != wantReady {
			t.Errorf("with a report that is %s old: %+v", age, summary)
		}
	}
}

func TestAReportCountsThePipelinesThatAreRoundsLate(t *testing.T) {
	const interval = 200 * time.Millisecond

	s := newStore(t)
	s.apply(document("PipelineSet", "fast", "{count: 11, template: {spec: {ruleset: five, interval: 200ms}}}"))
	catalog, report, now := s.catalog(), store.NewReport(), time.Now()

	// The pipelines are 0 to 10 rounds late.
	due := now
	for id := range catalog.IDs() {
		desired, stored := catalog.Desired(id), store.Stored{Revision: 1}
		stored.Term, stored.Observed, stored.Pace = 1, desired.Version, store.Pace{At: due, Interval: interval}

		stored.Follow(&desired)
		report.AddHeld(catalog, id, &stored, stored.Resume(&desired), now)
		due = due.Add(-interval)
	}

	if got := report.Rulesets["five"]; got.Lagging != 7 || got.MaxLagSeconds != 2 {
		t.Errorf("got %+v, want the 7 that are over 3 rounds late, by up to 2 s", got)
	}
}

func TestAReportSaysWhyAnEnvironmentCannotRun(t *testing.T) {
	s := newStore(t)
	s.apply(environmentOf("db", ""), memberOf("a", "feeds: b"), memberOf("b", ""))

	_, err := s.client.Delete(t.Context(), store.DefaultPrefix+"_documents/pipelines/b")
	check(t, err)

	catalog, report, stored := s.catalog(), store.NewReport(), store.Stored{Revision: 1}
	stored.Term, stored.Stall = 1, "a feeds nothing"

	for id := range catalog.EnvironmentIDs() {
		report.AddHeld(catalog, id, &stored, nil, time.Now())
	}

	if report.NotReady["EnvironmentInvalid"].Pipelines != 1 {
		t.Errorf("got %+v", report.NotReady)
	}
}
