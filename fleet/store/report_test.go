package store_test

import (
	"encoding/json"
	"fmt"
	"slices"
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
	catalog, report, now := s.catalog(), s.NewCatalog().NewReport(), time.Now()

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

	catalog, report, stored := s.catalog(), s.NewCatalog().NewReport(), store.Stored{Revision: 1}
	stored.Term, stored.Stall = 1, "a feeds nothing"

	for id := range catalog.EnvironmentIDs() {
		report.AddHeld(catalog, id, &stored, nil, time.Now())
	}

	if report.NotReady["EnvironmentInvalid"].Pipelines != 1 {
		t.Errorf("got %+v", report.NotReady)
	}
}

func TestAQuickSummarySaysWhatANodeOfAnEarlierReleaseLeavesUnknown(t *testing.T) {
	s := newStore(t)
	s.apply(setOf("large", 10_001))

	ledger, err := s.Join(t.Context(), leader.Config{Name: "old", TTL: time.Hour})
	check(t, err)
	defer func() { check(t, ledger.Leave(t.Context())) }()

	_, err = s.client.Put(t.Context(), store.DefaultPrefix+"_leader/reports/"+ledger.ID().String(), fmt.Sprintf(
		`{"began":%q,"rulesets":{"five":{"pipelines":10001,"ready":9998,"stalled":3}},"canaries":{},"notReady":{}}`, time.Now().Format(time.RFC3339)))
	check(t, err)

	summary, err := s.QuickSummary(t.Context())
	check(t, err)

	if summary.ReadsUnknown != 10_001 || summary.Series != nil || !slices.Equal(summary.OlderNodes, []string{"old"}) ||
		len(summary.Attention) != 1 || summary.Attention[0].Pipelines != 3 {
		t.Errorf("got %+v", summary)
	}
}

func TestAReportOfManyEnvironmentsIsSmallAndHasTheWorst(t *testing.T) {
	const count, stalled = 300, "e299"

	var documents []string
	for i := range count {
		documents = append(documents, environmentOf(fmt.Sprintf("e%03d", i), ""),
			document("PipelineSet", fmt.Sprint("set", i), fmt.Sprintf("{count: 34, template: {spec: {ruleset: five, environment: e%03d}}}", i)))
	}

	s := newStore(t)
	s.apply(documents...)
	catalog, now := s.catalog(), time.Now()
	report := catalog.NewReport()

	for id := range catalog.EnvironmentIDs() {
		desired, stored := catalog.Desired(id), store.Stored{Revision: 1}
		stored.Term, stored.Observed, stored.Pace = 1, desired.Version, store.Pace{At: now, Interval: time.Hour}
		if desired.Environment.Metadata.Name == stalled {
			stored.Stall = "it failed"
		}

		stored.Follow(&desired)
		report.AddHeld(catalog, id, &stored, stored.Resume(&desired), now)
	}

	ledger, err := s.Join(t.Context(), leader.Config{Name: "only", TTL: time.Hour})
	check(t, err)
	defer func() { check(t, ledger.Leave(t.Context())) }()
	check(t, ledger.PutReport(t.Context(), report))

	encoded, err := json.Marshal(report)
	check(t, err)
	summary, err := s.QuickSummary(t.Context())
	check(t, err)

	if len(encoded) > 16<<10 || summary.EnvironmentCount != count || len(summary.Environments) != 10 {
		t.Fatalf("a report of %d bytes gives %+v", len(encoded), summary)
	}
	if last := summary.Environments[9]; last.Metadata.Name != stalled || last.Status.NeedALook != 34 || last.Status.Leader != "only" {
		t.Errorf("the last by name is %+v", last)
	}

	// The report's count holds only for the documents that it was made under.
	s.apply(setOf("more", 7))
	summary, err = s.QuickSummary(t.Context())
	check(t, err)

	if summary.Pipelines != 34*count+7 || summary.Leaderless != 7 {
		t.Errorf("after an apply: %+v", summary.Tally)
	}
}

func TestASummaryReadsPastTheKeysOfDeletedPipelines(t *testing.T) {
	s := newStore(t)
	s.apply(setOf("web", 3))

	put := func(id store.ID) {
		_, err := s.client.Put(t.Context(), store.DefaultPrefix+"_state/"+string(id), "")
		check(t, err)
	}

	// An empty record is unreadable, so each one that is found makes its pipeline stalled.
	put(slices.Collect(s.catalog().IDs())[2])

	for _, deleted := range []store.ID{"web-0a/1", "web-0b/1", "web-0c/1"} {
		put(deleted)

		summary, err := s.Summary(t.Context())
		check(t, err)

		if summary.Pipelines != 3 || summary.Stalled != 1 || summary.Attention[0].Worst[0].Name != "web-2" {
			t.Errorf("after %s: %+v", deleted, summary)
		}
	}
}
