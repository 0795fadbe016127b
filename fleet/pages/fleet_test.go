package pages_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/fleet/pages"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
)

func TestTheFleetsPageLeadsWithItsHealthAndSaysWhatIsUnknown(t *testing.T) {
	thousand, nodes := store.Tally{Pipelines: 1000, Ready: 1000}, []store.Node{{Name: "a"}}
	late := store.Attention{Reason: store.ConcernOverLimit, Pipelines: 40, Worst: []store.Glance{{Name: "a/b?", LimitSeconds: 960}}}

	for name, c := range map[string]struct {
		summary store.Summary
		alarm   bool
		want    []string
	}{
		"empty": {store.Summary{Nodes: nodes}, false, []string{"watchbill apply -f FILE"}},
		// The prices are those that "watchbill cost --pipelines 1000 --ruleset five" gives for its 14,000 series.
		"calm": {
			store.Summary{Nodes: nodes, Tally: thousand, Series: new(int64(14_000)), ClosestToLimit: []store.Glance{{Name: "web-1", Severity: 0.5}}},
			false, []string{"is healthy", `href="pipelines/web-1"`, "at 50%", "$318 per month at Grafana Cloud Pro", "$195", "$145", "$38.71"},
		},
		"over the limit": {
			store.Summary{Nodes: nodes, Tally: thousand, Attention: []store.Attention{late}},
			false, []string{"Of 1,000 pipelines, 40 are over the latency limit.", `href="pipelines/a%2Fb%3F"`, "limit of 16m", "1 of 40"},
		},
		"leaderless": {
			store.Summary{Tally: thousand, Attention: []store.Attention{{Reason: store.ConcernNoLeader, Pipelines: 7}, late}},
			true, []string{"not healthy: of its 1,000 pipelines, 7 are without a leader."},
		},
		"reports behind": {
			store.Summary{Tally: thousand, ReportsBehind: true, Attention: []store.Attention{{Reason: store.ConcernNoLeader, Pipelines: 7}}},
			false, []string{"has changed since", "7 are in no report"},
		},
		"etcd full": {store.Summary{Tally: thousand, Etcd: store.EtcdStatus{Alarms: []string{"alarm:NOSPACE"}}}, true, []string{"etcd has raised an alarm"}},
		"older node": {
			store.Summary{Nodes: nodes, Tally: store.Tally{Pipelines: 20_000, ReadsUnknown: 20_000}, OlderNodes: []string{"a"}},
			false, []string{"not known for 20,000 pipelines", "unknown, since a node", "Those nodes are: a.", "or more"},
		},
	} {
		var html strings.Builder

		page := pages.Fleet(&c.summary)
		if err := page.WriteHTML(&html); err != nil || page.Alarm != c.alarm {
			t.Errorf("%s: the alarm is %t, and the error %v", name, page.Alarm, err)
		}

		for _, want := range c.want {
			if !strings.Contains(html.String(), want) {
				t.Errorf("%s: the page lacks %q", name, want)
			}
		}
	}
}

func TestAChartOfManyRulesetsSumsUpTheSmallest(t *testing.T) {
	summary := store.Summary{Tally: store.Tally{Pipelines: 14}}
	for i := range 14 {
		summary.Rulesets = append(summary.Rulesets, store.RulesetTally{Ruleset: fmt.Sprint("r", i), Tally: store.Tally{ReadsPerSecond: float64(i)}})
	}

	const want = "[r13 r12 r11 r10 r9 r8 r7 r6 r5 r4 3 others] [13 12 11 10 9 8 7 6 5 4 6]"

	chart, _ := pages.Fleet(&summary).Charts[1].(report.Bars)
	if got := fmt.Sprint(chart.Categories, chart.Series[0].Values); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
