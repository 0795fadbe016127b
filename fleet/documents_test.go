package fleet_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/fleet"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/metrics"
)

// await returns a pipeline's status once the nodes have brought it to a state.
func (f *testFleet) await(name, what string, reached func(store.Status) bool) (status store.Status) {
	f.t.Helper()

	poll.Until(f.t, name+" "+what, func() bool {
		status = f.statuses()[name]
		return reached(status)
	})

	return status
}

func (f *testFleet) awaitReason(name, reason string) store.Status {
	f.t.Helper()

	return f.await(name, "is "+reason, func(s store.Status) bool { return len(s.Conditions) > 0 && s.Conditions[0].Reason == reason })
}

func TestSuspendStopsTheRulesButNotTheWorld(t *testing.T) {
	f := newFleet(t)
	f.apply(pipelineOf("p", referenceSpec("five", 80)))
	f.add("a")
	f.runTo(5, 1)

	f.apply(pipelineOf("p", referenceSpec("five", 80, "suspend: true")))
	before := f.awaitReason("p", "Suspended")
	f.runTo(40, 1)

	after := f.statuses()["p"]
	if before.Round != 5 || after.Round != 40 || after.Totals.Actions != 2 || after.World.Queue != 30*80 || after.ObservedGeneration != 2 {
		t.Errorf("got %+v, then %+v", before, after)
	}
}

func TestMemoryCarriesOverByName(t *testing.T) {
	counter := func(rule string) string {
		return rulesetOf("r", `{memory: [{name: rounds, initial: 0, update: memory.rounds + 1}], rules: [`+rule+`]}`)
	}

	f := newFleet(t)
	f.apply(counter(`{name: never, when: "false", do: start()}`), pipelineOf("p", referenceSpec("r", 80)))
	node := f.add("a")
	f.runTo(7, 1)

	commits := node.Commits()
	f.apply(counter(`{name: show, when: "true", do: scale(memory.rounds)}`))
	poll.Until(t, "the change is committed", func() bool { return node.Commits() > commits })
	f.runTo(8, 1)

	if status := f.statuses()["p"]; status.World.Workers != 8 || len(status.Recent) != 1 || status.Recent[0] != (store.Action{Round: 7, Rule: "show", Action: "scale"}) {
		t.Errorf("got %+v", status)
	}
	if scrape := node.get("/metrics").Body.String(); strings.Contains(scrape, `rule="never"`) || !strings.Contains(scrape, `rule="show"`) {
		t.Error("the series are not those of the new ruleset")
	}
}

func TestNoBacklogIsOwedAfterAChange(t *testing.T) {
	f := newFleet(t)
	f.apply(pipelineOf("faster", referenceSpec("five", 80)), pipelineOf("longer", referenceSpec("five", 2)))
	first := f.add("a")
	f.runTo(20, 2)
	check(f.t, first.Stop())

	// The changes come while there is no leader, so only the records can tell what came before.
	f.apply(pipelineOf("faster", referenceSpec("five", 80, "interval: 5s")), pipelineOf("longer", referenceSpec("five", 80)))
	f.add("a")
	f.runTo(21, 2)

	// One had 20 rounds, and 3 more in 15 s. The other had 2, then one at once and one 15 s later.
	if statuses := f.statuses(); statuses["faster"].Round != 23 || statuses["longer"].Round != 4 {
		t.Errorf("rounds done: %d and %d, want 23 and 4", statuses["faster"].Round, statuses["longer"].Round)
	}
}

func TestAChangeOfIntervalAfterACrashCountsNoRoundTwice(t *testing.T) {
	const quiet = "{ruleset: five, workers: 8, interval: %s}"

	f := newFleet(t)
	f.apply(pipelineOf("quiet", fmt.Sprintf(quiet, "15s")), pipelineOf("acting", referenceSpec("five", 80)))
	first := f.add("a")
	f.runTo(5, 2)
	f.crash(first.Node)

	f.Now = f.Now.Add(35 * interval)
	f.apply(pipelineOf("quiet", fmt.Sprintf(quiet, "1h")), pipelineOf("acting", referenceSpec("five", 80, "interval: 1h")))
	second := f.add("b")
	f.settle(2)
	check(t, second.Stop())

	// The dead node may have counted any round before one that needs a commit. Nothing after that one is owed.
	statuses := f.statuses()
	if acting := statuses["acting"]; statuses["quiet"].Round != 40 || acting.Round <= 10 || acting.Round != acting.Recent[len(acting.Recent)-1].Round+1 || acting.Round > 30 {
		t.Errorf("rounds done: %d, want 40; and %d, want up to the first action: %v", statuses["quiet"].Round, acting.Round, acting.Recent)
	}

	third := f.add("c")
	f.Now = f.Now.Add(time.Hour)
	f.settle(2)

	if counted, _ := third.sum(`watchbill_rounds_total{pipeline="quiet"`); counted != 1 || f.statuses()["quiet"].Round != 41 {
		t.Errorf("an hour later %d rounds are counted and %d done, want 1 and 41", counted, f.statuses()["quiet"].Round)
	}
}

func TestAFailingRuleStallsOnlyItsPipeline(t *testing.T) {
	ruleset := func(workers string) string {
		return rulesetOf("r", `{memory: [{name: n, initial: 0, update: memory.n + 1}], rules: [{name: bad, when: memory.n == 4, do: "scale(`+workers+`)"}]}`)
	}

	f := newFleet(t)
	f.apply(ruleset("1 / (memory.n - 4)"), pipelineOf("bad", referenceSpec("r", 80)), pipelineOf("good", referenceSpec("five", 80)))
	first := f.add("a")
	f.runTo(10, 2)
	f.crash(first.Node)
	node := f.add("b")
	f.settle(2)

	statuses := f.statuses()
	stalled := statuses["bad"].Conditions[2]
	if stalled.Type != pipeline.Stalled || stalled.Status != "True" || !strings.Contains(stalled.Message, "division by zero") ||
		statuses["bad"].Round != 3 || statuses["good"].Round != 10 || node.Progress().Stalled != 1 {
		t.Errorf("got %+v and %+v", statuses, node.Progress())
	}
	if !strings.Contains(first.log.String(), "division by zero") {
		t.Error("the log does not give the reason")
	}

	f.apply(ruleset("2"))
	poll.Until(t, "it runs again", func() bool { return f.advance(2) && node.Progress().Stalled == 0 })

	if status := f.statuses()["bad"]; status.Round != 4 || status.World.Workers != 2 {
		t.Errorf("once mended: %+v", status)
	}
}

func TestAMissingRulesetStallsUntilItIsBack(t *testing.T) {
	ruleset := rulesetOf("r", `{rules: [{name: start, when: pipeline.status == "stopped", do: start()}]}`)

	f := newFleet(t)
	f.apply(ruleset, pipelineOf("p", referenceSpec("r", 80)))
	node := f.add("a")
	f.runTo(5, 1)

	_, err := f.Client.Delete(t.Context(), f.Prefix+"_documents/rulesets/r")
	check(t, err)
	poll.Until(t, "it stalls", func() bool { return node.Progress().Stalled == 1 })
	f.runTo(9, 1)

	if status := f.awaitReason("p", "RulesetUnavailable"); status.Round != 5 {
		t.Errorf("stalled after %d rounds, want 5", status.Round)
	}

	f.apply(ruleset)
	f.await("p", "runs on", func(s store.Status) bool { return s.Round == 6 && s.Conditions[0].Reason == "Running" })
}

func TestDeletedPipelinesLeaveNothingAndComeBackAfresh(t *testing.T) {
	f := newFleet(t)
	f.apply(setOf(100, referenceSpec("five", 80)))
	f.add("a", "b")
	f.runTo(3, 100)

	left := func(count int) func() bool {
		return func() bool {
			_, series := sumOver(f.Working(), "watchbill_rounds_total")
			return series == count && f.keys("_state/") == count && f.keys("_leader/elections/") == count
		}
	}

	f.apply(setOf(50, referenceSpec("five", 80)))
	poll.Until(t, "half are gone", left(50))

	// In lockstep a new pipeline catches up from round 0, so its other queue shows that it began again.
	f.apply(setOf(100, "{ruleset: five, simulation: {initial: {queue: 9000}}}"))
	f.settle(100)
	if statuses := f.statuses(); statuses["set-49"].Totals.PeakQueue > 400 || statuses["set-50"].Totals.PeakQueue < 8000 {
		t.Errorf("kept: %+v\nmade again: %+v", statuses["set-49"], statuses["set-50"])
	}

	// With no node running and no election left, only the search of the state keys can find these.
	check(f.t, f.Working()[0].Stop())
	f.settle(100)
	check(f.t, f.Working()[0].Stop())
	check(t, f.Store.Delete(t.Context(), spec.KindPipelineSet, "set", store.Options{}))
	f.deleteFolder("_leader/elections/")
	f.add("c")
	poll.Until(t, "all are gone", left(0))
}

func TestWhatCannotBeReadIsNeitherSweptNorOverwritten(t *testing.T) {
	f := newFleet(t)
	f.apply(pipelineOf("document", referenceSpec("five", 80)), pipelineOf("state", referenceSpec("five", 80)))
	node := f.add("a")
	f.runTo(1, 2)

	stateKey := f.Prefix + "_state/" + f.elections()[1]
	f.put(stateKey, "by hand")
	f.runTo(30, 2)
	f.awaitReason("state", "StateUnreadable")

	f.put(f.Prefix+"_documents/pipelines/document", "by hand")
	poll.Until(t, "the node drops it", func() bool { return node.Progress().Held == 1 })
	_, err := node.Advance(t.Context(), f.Now)
	check(t, err)

	stored, err := f.Client.Get(t.Context(), stateKey)
	check(t, err)
	if f.keys("_state/") != 2 || string(stored.Kvs[0].Value) != "by hand" || !strings.Contains(node.log.String(), "pipelines/document") {
		t.Errorf("%d states are left, one of them %q", f.keys("_state/"), stored.Kvs[0].Value)
	}
}

func TestANewerFormatStopsTheNode(t *testing.T) {
	f := newFleet(t)
	node := f.add("a")
	f.settle(0)

	f.put(f.Prefix+"_documents/header", `{"format":4,"serial":9}`)

	if err := node.Wait(); !errors.Is(err, store.ErrFormat) || !strings.Contains(err.Error(), "format 4") || f.keys("_leader/") != 0 {
		t.Errorf("got %v, with %d keys left", err, f.keys("_leader/"))
	}
}

func TestTheRoundLabelIsOnlyForLockstep(t *testing.T) {
	f := newFleet(t)
	f.apply(pipelineOf("p", referenceSpec("five", 80)))

	config := f.NodeConfig("a")
	labels, err := metrics.ParseSelection("pipeline,round")
	check(t, err)
	config.Labels = labels

	f.Now = f.start.Add(19 * interval)
	node := f.addWith(config)
	f.settle(1)

	if rounds, series := node.sum("watchbill_rounds_total"); rounds != 20 || series != 20 {
		t.Errorf("%d rounds in %d series, want one series for each of 20", rounds, series)
	}

	config.Lockstep = time.Time{}
	if _, err := fleet.NewNode(f.Store, config); err == nil {
		t.Error("a node on the wall clock took the round label")
	}
}
