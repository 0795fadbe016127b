package fleet_test

import (
	"strings"
	"testing"
	"time"
)

func TestAPipelineLagsByItsOwnRounds(t *testing.T) {
	const alwaysActs = `{rules: [{name: start, when: 'pipeline.status == "stopped"', do: start()},
		{name: act, when: true, do: scale(pipeline.workers % 2 + 1)}]}`

	for _, test := range []struct {
		interval string
		// A round that is late by onTime is not lagging, and one that is late by late is.
		onTime, late time.Duration
		message      string
	}{
		{"1ms", 100 * time.Millisecond, 200 * time.Millisecond, "200.0 rounds (200ms) late"},
		{"50ms", 150 * time.Millisecond, 500 * time.Millisecond, "10.0 rounds (500ms) late"},
		{"200ms", 600 * time.Millisecond, 2 * time.Second, "10.0 rounds (2s) late"},
		{"1s", 3 * time.Second, 3100 * time.Millisecond, "3.1 rounds (3.1s) late"},
		{"4s", 5 * time.Second, 6 * time.Second, "1.5 rounds (6s) late"},
		{"1m", time.Minute, 66 * time.Second, "1.1 rounds (1m6s) late"},
	} {
		t.Run(test.interval, func(t *testing.T) {
			interval, err := time.ParseDuration(test.interval)
			check(t, err)

			f := newFleet(t)
			f.apply(rulesetOf("busy", alwaysActs), pipelineOf("p", "{ruleset: busy, interval: "+test.interval+"}"))
			f.add("a")
			f.Now = f.start
			f.settle(1)

			// The node is held back after round 0: it is not told the time.
			f.Now = f.start.Add(interval + test.onTime)
			if got := f.statuses()["p"].Conditions[0]; got.Reason != "Running" {
				t.Errorf("%s late: %+v", test.onTime, got)
			}

			f.Now = f.start.Add(interval + test.late)
			if got := f.statuses()["p"].Conditions[0]; got.Reason != "Lagging" || !strings.Contains(got.Message, test.message) {
				t.Errorf("%s late: %+v", test.late, got)
			}

			f.settle(1)
			if got := f.statuses()["p"]; got.Conditions[0].Reason != "Running" || got.LagSeconds != 0 {
				t.Errorf("after it has caught up: %+v", got)
			}
		})
	}
}

func TestQuietRoundsAreNotLateUntilACommitIsMissing(t *testing.T) {
	const interval, count, rounds = 200 * time.Millisecond, 20, 50

	f := newFleet(t)
	f.apply(rulesetOf("idle", "{rules: [{name: wait, when: true, hold: true}]}"), setOf(count, "{ruleset: idle, interval: 200ms}"))
	node := f.add("a")

	lagging := func() (count int) {
		for _, status := range f.statuses() {
			if status.Conditions[0].Reason == "Lagging" {
				count++
			}
		}

		return count
	}

	for round := range time.Duration(rounds) {
		f.Now = f.start.Add(round * interval)
		f.settle(count)
	}

	if commits, _ := node.sum("watchbill_node_commits_total"); commits > 2*count || lagging() > 0 {
		t.Errorf("a healthy node has made %d commits, and %d of its pipelines are lagging", commits, lagging())
	}

	// Within 120 rounds, each has missed a checkpoint.
	f.Now = f.Now.Add((120 + 4) * interval)
	if got := lagging(); got != count {
		t.Errorf("%d pipelines of a node that hangs are lagging, want %d", got, count)
	}
}
