package fleet_test

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/metrics"
)

func TestTheReferenceTable(t *testing.T) {
	want := map[string]pipeline.Totals{
		"five":         {Actions: 56, Restarts: 12, WorkerChanges: 43, PeakQueue: 4440, ExceededRounds: 48, Reads: 240},
		"five-backoff": {Actions: 22, Restarts: 3, WorkerChanges: 18, PeakQueue: 4120, ExceededRounds: 45, Reads: 240},
		"six":          {Actions: 10, Restarts: 0, WorkerChanges: 9, PeakQueue: 4000, ExceededRounds: 46, Reads: 320},
	}

	f := newFleet(t)
	for name := range want {
		f.apply(pipelineOf(name, referenceSpec(name, 80)))
	}
	node := f.add("a")

	f.settle(3)
	if node.Commits() != 0 {
		t.Error("a round ran before the clock moved")
	}
	f.runTo(90, 3)

	for name, status := range f.statuses() {
		if status.Totals != want[name] || status.Round != 80 || status.Leader != "a" || status.Conditions[0].Reason != "Finished" {
			t.Errorf("%s: got %+v, want totals %+v", name, status, want[name])
		}
	}

	if actions, _ := node.sum("watchbill_actions_total"); actions != 56+22+10 {
		t.Errorf("exported %d actions", actions)
	}
	if series, _ := node.sum("watchbill_node_pipeline_series"); series != 14+14+17 {
		t.Errorf("exported %d series", series)
	}
	if commits := node.Commits(); commits > 56+22+10 {
		t.Errorf("%d commits are more than the actions, so quiet rounds wrote", commits)
	}
	if log := node.log.String(); strings.Count(log, "\n") != 1 {
		t.Errorf("the log is not quiet:\n%s", log)
	}

	scrape := node.get("/metrics").Body.String()
	if problems, err := promlint.New(strings.NewReader(scrape)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v, %v", problems, err)
	}
	for _, metric := range metrics.All() {
		if !metric.OfPipeline() && !strings.Contains(scrape, "# TYPE "+metric.Name()+" "+string(metric.Kind())) {
			t.Errorf("%s is not exported as a %s", metric, metric.Kind())
		}
	}
}

// Without the pipeline label a node's counters outlive its terms, so their sum shows any round that is
// counted twice or not at all.
func TestEveryRoundCountsOnceAsNodesComeAndGo(t *testing.T) {
	const count = 200

	for _, ruleset := range []string{"five-backoff", "six"} {
		t.Run(ruleset, func(t *testing.T) {
			f := newFleet(t)
			set := &f.apply(setOf(count, referenceSpec(ruleset, 80))).Sets[0]
			add := func(name string) *testNode {
				config := f.NodeConfig(name)
				config.Labels = metrics.Selection{}
				return f.addWith(config)
			}

			a := add("a")
			f.runTo(5, count)
			b, c := add("b"), add("c")
			f.runTo(8, count)
			f.crash(b.Node) // in quiet rounds that follow a hand-over
			f.runTo(35, count)

			if got, want := f.totals(), inMemory(t, set, 35); got != want {
				t.Errorf("in mid-run, status gives %+v, want %+v", got, want)
			}

			check(f.t, a.Stop())
			add("c") // a second of the name
			f.runTo(50, count)
			f.revoke("c")
			poll.Until(t, "it joins again", func() bool { return strings.Count(c.log.String(), "joined") == 2 })
			f.runTo(80, count)

			want := inMemory(t, set, 80)
			if got := f.totals(); got != want {
				t.Errorf("stored totals %+v, want %+v", got, want)
			}

			rounds, _ := sumOver(f.Nodes, "watchbill_rounds_total")
			actions, _ := sumOver(f.Nodes, "watchbill_actions_total")
			reads, _ := sumOver(f.Nodes, "watchbill_reads_total")
			if rounds != 80*count || actions != want.Actions || reads != want.Reads {
				t.Errorf("counted %d rounds, %d actions and %d reads, want %d, %d and %d", rounds, actions, reads, 80*count, want.Actions, want.Reads)
			}
		})
	}
}
