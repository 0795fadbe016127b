package fleet_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
)

const (
	plainCondition  = "pipeline.queue < 0"
	costlyCondition = "[1,2,3,4,5,6,7,8,9,10].exists(a, [1,2,3,4,5,6,7,8,9,10].exists(b, a * b + pipeline.queue < 0))"
)

// fiveHundredRules is the ruleset heavy, none of whose rules ever fires.
func fiveHundredRules(condition string) string {
	rules := make([]string, 500)
	for i := range rules {
		rules[i] = fmt.Sprintf("{name: r%d, when: %q, do: start()}", i, condition)
	}

	return rulesetOf("heavy", "{rules: ["+strings.Join(rules, ",")+"]}")
}

// roundsAt adds up the committed rounds of the pipelines whose names start so, at a revision or, for zero,
// now. It also returns the revision of the last commit.
func (f *testFleet) roundsAt(start string, revision int64) (rounds, written int64) {
	response, err := f.Client.Get(f.t.Context(), f.Prefix+"_state/"+start, clientv3.WithPrefix(), clientv3.WithRev(revision))
	check(f.t, err)

	for _, kv := range response.Kvs {
		record, err := store.DecodeRecord(kv.Value)
		check(f.t, err)
		rounds, written = rounds+record.Round(), max(written, kv.ModRevision)
	}

	return rounds, written
}

// The clock jumps, so that all are late at once. By etcd's history, the neighbour must have done its 2,000
// rounds before the overloaded document has done as many of its own, which cost far more.
func TestAnOverloadedDocumentDoesNotDelayItsNeighbour(t *testing.T) {
	for name, test := range map[string]struct {
		count     int
		condition string
		most      int64
	}{
		"one pipeline under costly rules": {1, costlyCondition, 20},
		"a thousand under plain rules":    {1000, plainCondition, 2000},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			f.apply(fiveHundredRules(test.condition), setOf(test.count, "{ruleset: heavy, interval: 1ms}"),
				pipelineOf("neighbour", referenceSpec("six", 2000)))
			node := f.add("a")
			f.settle(test.count + 1)

			f.Now = f.start.Add(2000 * interval)
			noWait, cancel := context.WithCancel(t.Context())
			cancel()
			_, _ = node.Advance(noWait, f.Now) // the node will never be idle again

			var finished int64
			poll.Until(t, "the neighbour to finish", func() bool {
				rounds, written := f.roundsAt("neighbour", 0)
				finished = written
				return rounds == 2000
			})

			// The rest of the neighbour's last pass goes to the others, so count up to its turn before that.
			_, lastButOne := f.roundsAt("neighbour", finished-1)
			if rounds, _ := f.roundsAt("set-", lastButOne); rounds > test.most {
				t.Errorf("the overloaded pipelines ran %d rounds before the neighbour finished, want at most %d", rounds, test.most)
			}

			if status := f.awaitReason("set-0", "Lagging"); status.LagSeconds < 1900*interval.Seconds() {
				t.Errorf("the lag is %v s", status.LagSeconds)
			}
			f.awaitReason("neighbour", "Finished")
			check(t, node.Stop())
		})
	}
}

func TestAnEnvironmentPaysForDecidingEachRoundTwice(t *testing.T) {
	f := newFleet(t)
	f.apply(environmentOf(""), copiesOf("set", 3, "{ruleset: six, environment: db}"), pipelineOf("lone", "{ruleset: six}"))
	node := f.add("a")
	f.runTo(1, 4)

	if got := node.RoundCosts(); got["lone"] == 0 || got["environment:db"] != 2*3*got["lone"] {
		t.Errorf("a round costs %v", got)
	}
}

func TestAReaderReplaysWithinItsBudget(t *testing.T) {
	f := newFleet(t)
	f.apply(fiveHundredRules(costlyCondition), setOf(5, "{ruleset: heavy}"), pipelineOf("unharmed", referenceSpec("six", 80)))
	f.add("a")
	f.runTo(1, 6)

	// The node is not told the time, so to the reader it has run quiet rounds that it need not commit.
	f.Now = f.start.Add(9 * interval)
	statuses := f.statuses()

	if last := statuses["set-4"]; last.Round != 1 || last.RoundsNotReplayed != 9 || last.Conditions[0].Reason == "Lagging" {
		t.Errorf("within a checkpoint's distance: %+v", last)
	}
	if unharmed := statuses["unharmed"]; unharmed.Round == 1 || unharmed.RoundsNotReplayed != 0 {
		t.Errorf("the cheap pipeline after them: %+v", unharmed)
	}

	f.Now = f.start.Add(time.Hour)
	if last := f.statuses()["set-4"]; last.Conditions[0].Reason != "Lagging" {
		t.Errorf("past a checkpoint that was never committed: %+v", last)
	}
}

// One of these rulesets is all that a reader has time to compile. Padding makes them large, and keeps the test quick.
func TestAReaderCompilesWithinItsBudget(t *testing.T) {
	rules := make([]string, 70)
	for i := range rules {
		rules[i] = fmt.Sprintf("{name: r%d, when: 'pipeline.queue <%s0', do: start()}", i, strings.Repeat(" ", 4000))
	}
	large := "{memory: [{name: rounds, initial: 0, update: memory.rounds + 1}], rules: [" + strings.Join(rules, ",") + "]}"

	f := newFleet(t)
	f.apply(rulesetOf("one", large), rulesetOf("two", large), rulesetOf("small", "{rules: [{name: wait, when: true, hold: true}]}"),
		pipelineOf("a", "{ruleset: one}"), pipelineOf("b", "{ruleset: two}"), pipelineOf("c", "{ruleset: one}"), pipelineOf("d", "{ruleset: small}"))
	f.add("a")
	f.runTo(1, 4)

	committed := f.statuses()["a"]
	f.Now = f.start.Add(9 * interval)
	statuses := f.statuses()

	for name, want := range map[string]int64{"a": 10, "b": 1, "c": 10, "d": 10} {
		if got := statuses[name]; got.Round != want || got.RoundsNotReplayed != 10-want {
			t.Errorf("%s shows %d rounds and leaves out %d, want %d of 10", name, got.Round, got.RoundsNotReplayed, want)
		}
	}

	if got := statuses["b"]; got.Totals != committed.Totals || got.World != committed.World || got.Conditions[0] != committed.Conditions[0] {
		t.Errorf("b shows %+v, want its last commit: %+v", got, committed)
	}
}
