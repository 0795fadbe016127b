package queries

import (
	"slices"
	"testing"

	"github.com/watchbill/watchbill/metrics/internal/record"
)

func TestWhatConflictsWithADrop(t *testing.T) {
	plain := record.Run{Jobs: []record.Job{{Name: "shop", Labels: []string{"shop"}, Metrics: []string{"junk", "wait_bucket"}}}}
	pooled := record.Run{Jobs: []record.Job{{Name: "pods", Labels: []string{"shop"}, Metrics: []string{"junk"}}}}
	sliced := record.Run{Match: `{zone="a"}`, Jobs: pooled.Jobs}

	for name, test := range map[string]struct {
		run  record.Run
		text string
		want bool
	}{
		"another metric":             {plain, dashboardWith(`other`), false},
		"its name":                   {plain, dashboardWith(`junk{code="500"}`), true},
		"a pattern":                  {plain, dashboardWith(`{__name__=~"j.*"}`), true},
		"its native form":            {plain, dashboardWith(`histogram_count(wait)`), true},
		"its job":                    {plain, dashboardWith(`absent({job="shop"})`), true},
		"its job, in prose":          {plain, `See {job="shop"}.`, true},
		"an alert in MetricsQL":      {plain, `{alert: A, expr: 'lag({zone="a"}[1h]) > 1'}`, true},
		"a list of pods":             {plain, dashboardWith("up", `{"name": "v", "query": "label_values(pod)"}`), true},
		"a list of jobs":             {plain, dashboardWith("up", `{"name": "v", "query": "label_values(job)"}`), false},
		"a count of its job":         {plain, dashboardWith(`count({job="shop"})`), false},
		"a query for logs":           {plain, `See {app="shop"}.`, false},
		"another job":                {plain, dashboardWith(`junk{job="till"}`), false},
		"a job that a pool may make": {pooled, dashboardWith(`junk{job="till"}`), true},
		"outside the slice":          {sliced, dashboardWith(`junk{zone=~"b|c"}`), false},
		"across the slice":           {sliced, dashboardWith(`junk{zone=~"a|b"}`), true},
		"a remote write's keep":      {plain, `write_relabel_configs: [{action: keep, source_labels: [job, __name__], regex: "shop;j.*"}]`, true},
		"its drop rule":              {plain, `metric_relabel_configs: [{action: drop, source_labels: [__name__], regex: junk}]`, false},
	} {
		set, err := Gather(t.Context(), complete(test.text))
		if err != nil {
			t.Fatal(err)
		}

		if conflicts, _, err := set.Conflicts([]record.Run{test.run}); err != nil || (len(conflicts) > 0) != test.want {
			t.Errorf("%s: the conflicts are %v, with the error %v", name, conflicts, err)
		}
	}
}

func TestOnlyWhatTheRealSeriesRuledOutIsCleared(t *testing.T) {
	const known = `{pod="p"}`

	conflicts := func(run record.Run, texts ...string) int {
		found, _, err := audited(t, complete(texts...), false).Conflicts([]record.Run{run})
		if err != nil {
			t.Fatal(err)
		}

		return len(found)
	}

	u := audited(t, complete(dashboardWith(known)), false)

	run, err := u.Recorded(record.Run{Jobs: []record.Job{{Name: "till", Labels: []string{"till"}, Metrics: []string{"till_junk"}}}})
	if err != nil || !u.Unused("till_junk") {
		t.Fatal(err, u.Reasons("till_junk"))
	}

	if same, another := conflicts(run, dashboardWith(known)), conflicts(run, dashboardWith(`{zone="a"}`)); same != 0 || another != 1 {
		t.Errorf("the same selector has %d conflicts, and another has %d; the run is %+v", same, another, run)
	}
}

func TestAListThatTheAuditServedIsCleared(t *testing.T) {
	u := audited(t, complete(dashboardWith("up", `{"name": "v", "query": "label_values(pod)"}`)), false)

	run, err := u.Recorded(record.Run{Jobs: []record.Job{{Name: "till", Metrics: []string{"till_junk"}}}})
	if err != nil || !slices.Equal(run.Cleared, []string{"label_values(pod)"}) {
		t.Fatalf("the run is %+v, with the error %v", run, err)
	}

	if found, _, err := u.Conflicts([]record.Run{run}); err != nil || len(found) > 0 {
		t.Errorf("the conflicts are %v, with the error %v", found, err)
	}
}

func TestAWaivedMentionDoesNotClearAQuery(t *testing.T) {
	const prose = `See {job="till"}.`

	set, err := Gather(t.Context(), complete(prose))
	if err != nil {
		t.Fatal(err)
	}

	run, err := set.Recorded(record.Run{Jobs: []record.Job{{Name: "till", Labels: []string{"till"}, Metrics: []string{"till_junk"}}}})
	if err != nil {
		t.Fatal(err)
	}

	found, _, err := audited(t, complete(prose, dashboardWith(`{job="till"}`)), false).Conflicts([]record.Run{run})
	if err != nil || len(found) != 1 || found[0].Reader.Kind != KindPanel {
		t.Errorf("the conflicts are %v, with the error %v", found, err)
	}
}

func TestARecordedWaiverDoesNotCoverANewDashboard(t *testing.T) {
	set, err := Gather(t.Context(), complete("dashboards: {default: {node: {gnetId: 1860}, etcd: {gnetId: 3070}}}"))
	if err != nil {
		t.Fatal(err)
	}

	_, gaps, err := set.Conflicts([]record.Run{{Waivers: []string{"remote-dashboard:node"}}})
	if err != nil || !slices.Equal(gaps.Open(), []string{"remote-dashboard:etcd"}) {
		t.Errorf("the gaps are %v, with the error %v", gaps, err)
	}
}
