package fleet_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
)

const (
	member = "environment: db"

	// These go with testdata/hpa.yaml.
	hpaLimits = "workerQuota: 4500, capacity: 100000, connections: 4000"
	hpaMember = `{ruleset: hpa, environment: db, simulation: {rounds: 150, roundLength: 15s, latency: wait, metricDelay: 1m, startup: 45s,
		initial: {workers: 3}, load: {noisePercent: 30, wave: {period: 40, percent: 60}}}}`
)

func environmentOf(limits string) string {
	return "{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: db}, spec: {" + limits + "}}"
}

func copiesOf(name string, count int, spec string, more ...string) string {
	return fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: %s}, spec: {count: %d, template: {spec: %s}, %s}}",
		name, count, spec, strings.Join(more, ", "))
}

func (f *testFleet) environment() store.EnvironmentStatus {
	f.t.Helper()

	for environment, err := range f.Store.Environments(f.t.Context(), store.Query{Name: "db", Now: f.Now}) {
		check(f.t, err)

		return environment.Status
	}

	return store.EnvironmentStatus{}
}

// awaitEnvironment waits until the nodes share so many pipelines, and the environment's conditions give a reason. It returns their message.
func (f *testFleet) awaitEnvironment(reason string, pipelines int) (message string) {
	f.t.Helper()

	poll.UntilNil(f.t, "the environment is "+reason, func() error {
		settled, status := f.advance(pipelines), f.environment()
		ready := status.Condition(pipeline.Ready)

		if message = ready.Message; !settled || ready.Reason != reason {
			return fmt.Errorf("it is %s: %s", ready.Reason, message)
		}

		return nil
	})

	return message
}

// groupInMemory returns the totals of an environment's members after some rounds with no fleet at all, by name.
func groupInMemory(t testing.TB, docs *spec.Documents, rounds int) map[string]pipeline.Totals {
	rulesets := pipeline.Rulesets{}
	for _, ruleset := range append(spec.BuiltinRulesets(), docs.Rulesets...) {
		compiled, err := ruleset.Compile()
		check(t, err)
		rulesets[ruleset.Metadata.Name] = compiled
	}

	groups, err := docs.Groups()
	check(t, err)

	group := pipeline.NewGroup(groups[0].Environment, rulesets.Members(groups[0])...)
	for range rounds {
		check(t, group.Step(new(pipeline.Outcome), nil))
	}

	totals := map[string]pipeline.Totals{}
	for i := range group.Len() {
		totals[group.Member(i).Document().Metadata.Name] = group.Member(i).Totals()
	}

	return totals
}

func (f *testFleet) checkTotals(want map[string]pipeline.Totals) {
	f.t.Helper()

	got := map[string]pipeline.Totals{}
	for name, status := range f.statuses() {
		got[name] = status.Totals
	}

	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("the totals differ (-in memory +live):\n%s", diff)
	}
}

func TestTheWorkedCaseSurvivesACrashAndAHandOver(t *testing.T) {
	for limits, want := range map[string][3]int64{
		"capacity: 12000, connections: 450":                   {45_200, 9_000, 57_400},
		"capacity: 12000, connections: 450, workerQuota: 450": {1_000, 0, 9_754},
	} {
		t.Run(limits, func(t *testing.T) {
			f := newFleet(t)
			first := f.add("a")
			f.apply(environmentOf(limits), copiesOf("writers", 100, referenceSpec("six", 600, member)))
			f.runTo(70, 100)

			if f.keys("_leader/elections/") != 1 || f.keys("_state/") != 1 {
				t.Errorf("there are %d elections and %d records, want one of each", f.keys("_leader/elections/"), f.keys("_state/"))
			}

			f.crash(first.Node)
			f.add("b")
			f.runTo(200, 100)
			f.add("c", "d", "e")
			f.Now = f.start.Add(600 * interval)
			f.settle(100)

			if got := f.totals(); [3]int64{got.Actions, got.Restarts, got.ExceededRounds} != want {
				t.Errorf("got %+v, want actions, restarts and rounds over the limit of %v", got, want)
			}
		})
	}
}

func TestEachMemberHasItsOwnSeriesAndNoRoundCountsTwice(t *testing.T) {
	f := newFleet(t)
	first := f.add("a")
	docs := f.apply(environmentOf("workerQuota: 30, capacity: 900"),
		copiesOf("front", 4, referenceSpec("six", 999, member, "feeds: store"), "canary: {ruleset: five, percent: 50}"),
		pipelineOf("store", `{ruleset: five-backoff, environment: db, workers: 9,
			simulation: {rounds: 999, arrivals: 0, metricDelay: 2m, startup: 3m}}`))

	f.runTo(7, 5)
	before, series := first.sum("watchbill_rounds_total{")
	_, canaries := first.sum(`watchbill_rounds_total{pipeline="front-0"`)

	if before != 5*7 || series != 5 || canaries != 1 {
		t.Errorf("%d series count %d rounds", series, before)
	}

	f.crash(first.Node)
	second := f.add("b")
	f.runTo(100, 5)
	f.checkTotals(groupInMemory(t, docs, 100))

	if after, _ := second.sum("watchbill_rounds_total{"); before+after != 5*100 {
		t.Errorf("the nodes counted %d and %d rounds, want 500 together", before, after)
	}
}

// The new member acts in a round that the dead node has counted as quiet for the others.
func TestAChangeWhileAnEnvironmentHasNoLeaderCountsNoRoundTwice(t *testing.T) {
	const calm = "{ruleset: five, environment: db, workers: 8}"

	f := newFleet(t)
	first := f.add("a")
	f.apply(environmentOf(""), pipelineOf("old", calm))
	f.runTo(7, 1)

	before, _ := first.sum("watchbill_rounds_total{")
	f.crash(first.Node)

	f.apply(pipelineOf("new", calm))
	second := f.add("b")
	f.runTo(20, 2)

	after, _ := second.sum(`watchbill_rounds_total{pipeline="old"`)
	actions, _ := second.sum(`watchbill_actions_total{pipeline="new"`)

	if joined := f.statuses()["new"]; before != 7 || after != 13 || joined.FirstRound >= 7 || actions != 2 {
		t.Errorf("the nodes counted %d and %d rounds, want 7 and 13; and %d actions since round %d, want 2", before, after, actions, joined.FirstRound)
	}
}

// With no limits the members do not affect each other, so each must do what it would alone from its first round on.
func TestMembersComeAndGoWhileTheOthersKeepTheirState(t *testing.T) {
	const calm = "{ruleset: five, environment: db, simulation: {rounds: 999}}"

	f := newFleet(t)
	node := f.add("a")
	f.apply(environmentOf(""), copiesOf("old", 3, referenceSpec("five", 999, member)))
	f.runTo(30, 3)

	f.apply(copiesOf("old", 2, referenceSpec("five", 999, member)), copiesOf("new", 2, calm, "canary: {ruleset: six, percent: 50}"))
	f.runTo(80, 4)

	statuses := f.statuses()
	want := pipeline.Totals{Actions: 56, Restarts: 12, WorkerChanges: 43, PeakQueue: 4440, ExceededRounds: 48, Reads: 240}

	if got := statuses["old-1"].Totals; got != want {
		t.Errorf("a member that stayed has %+v, want the reference pipeline's %+v", got, want)
	}

	if got := statuses["new-0"]; got.Round != 80 || got.FirstRound != 30 || got.Canary.Rounds != 50 {
		t.Errorf("a new member is at %+v", got)
	}

	if rounds, series := node.sum("watchbill_rounds_total{"); rounds != 2*80+2*50 || series != 4 {
		t.Errorf("%d series count %d rounds", series, rounds)
	}

	f.apply(environmentOf("workerQuota: 16"), copiesOf("new", 3, calm))
	f.runTo(90, 5)

	if got := f.statuses()["new-2"]; got.World.Workers != 0 || got.World.Pending == 0 {
		t.Errorf("a member that came to a full quota has %+v", got.World)
	}

	summary, err := f.Store.Summary(t.Context())
	check(t, err)

	if got := summary.Nodes[0].Pipelines; got != 5 {
		t.Errorf("the node leads %d pipelines", got)
	}
}

func TestAnEnvironmentWhoseMembersHaveAllGoneStartsAfresh(t *testing.T) {
	f := newFleet(t)
	f.add("a")
	f.apply(environmentOf("capacity: 100"), copiesOf("set", 2, referenceSpec("six", 20, member)))
	f.runTo(20, 2)

	check(t, f.Store.Delete(t.Context(), spec.KindPipelineSet, "set", store.Options{}))
	f.awaitEnvironment("NoMembers", 0)

	docs := f.apply(environmentOf("capacity: 100"), copiesOf("set", 3, referenceSpec("five", 20, member)))
	f.awaitEnvironment("Finished", 3)
	f.checkTotals(groupInMemory(t, docs, 20))

	_, err := f.Store.Prune(t.Context(), func(spec.Header) bool { return true })
	check(t, err)
	poll.Until(t, "the keys are swept", func() bool { return f.advance(0) && f.keys("_state/")+f.keys("_leader/elections/") == 0 })
}

func TestAMemberThatFailsStallsItsEnvironmentAndTheRoundIsUndone(t *testing.T) {
	own := func(divisor string) string {
		return rulesetOf("own", `{rules: [{name: odd, when: "1 / (`+divisor+`) > 5", do: start()}]}`)
	}
	others := []string{
		environmentOf("workerQuota: 10"), copiesOf("a", 2, referenceSpec("five", 999, member)), pipelineOf("z", referenceSpec("own", 999, member)),
	}

	f := newFleet(t)
	node := f.add("a")
	docs := f.apply(append(others, own("time.round - 25"))...)
	f.runTo(30, 3)

	got := f.awaitEnvironment("RoundFailed", 3)
	if !strings.HasPrefix(got, `pipeline "z" is stalled in round 25: rule "odd"`) || node.Progress().Stalled != 3 {
		t.Errorf("%d are stalled: %s", node.Progress().Stalled, got)
	}
	f.checkTotals(groupInMemory(t, docs, 25))

	_, err := f.Client.Delete(t.Context(), f.Prefix+"_documents/rulesets/own")
	check(t, err)

	if got := f.awaitEnvironment("RulesetUnavailable", 3); !strings.HasPrefix(got, `pipeline "z" stalls its environment: ruleset "own" is missing`) {
		t.Error(got)
	}

	docs = f.apply(append(others, own("time.round + 1"))...)
	f.awaitEnvironment("Running", 3)
	f.runTo(80, 3)
	f.checkTotals(groupInMemory(t, docs, int(f.environment().Round)))

	if got := f.environment().Round; got < 75 {
		t.Errorf("it went on only to round %d", got)
	}
}

// Each member's window gains a number in every round that no compression can shorten.
func TestAnEnvironmentThatOutgrowsACommitStallsUntilItIsSmaller(t *testing.T) {
	const hoard = `{memory: [{name: x, initial: 1, update: "(memory.x * 48271 + pipeline.arrivals) % 2147483647"}],
		windows: [{name: w, seconds: 200, of: "double(memory.x) / 7.0 + 1.0 / double(memory.x + 1)"}],
		rules: [{name: act, when: "windows.w.max >= 0.0 && time.round % 20 == 0", do: start()}]}`

	set := func(count int) string {
		return copiesOf("set", count, "{ruleset: hoard, environment: db, simulation: {roundLength: 1s, arrivals: 1000, load: {noisePercent: 50}}}")
	}

	f := newFleet(t)
	first := f.add("a")
	docs := f.apply(environmentOf(""), rulesetOf("hoard", hoard), set(store.MaxMembers))

	// The stall ends the series, so they are read in each round up to it.
	const series = `watchbill_rounds_total{pipeline="set-0"`
	var counted int64

	for f.Now = f.start.Add(130 * interval); first.Progress().Stalled == 0 && counted < 200; f.Now = f.Now.Add(interval) {
		f.settle(store.MaxMembers)
		rounds, _ := first.sum(series)
		counted = max(counted, rounds)
	}

	message := f.awaitEnvironment("RoundFailed", store.MaxMembers)
	stalledAt := f.environment().Round

	if !strings.Contains(message, "past the limit of 1048576 for a commit") || stalledAt < 100 || stalledAt >= 200 {
		t.Errorf("at round %d: %s", stalledAt, message)
	}
	f.checkTotals(groupInMemory(t, docs, int(stalledAt)))

	docs.Sets[0].Spec.Count--
	plan, err := f.Store.Plan(t.Context(), docs)
	check(t, err)

	if got := strings.Join(plan.Warnings, "\n"); !strings.HasPrefix(got, `Environment "db" would stall within 240 rounds`) {
		t.Errorf("the warnings are %q", got)
	}

	// An apply that leaves the environment alone does not rehearse it.
	lone, err := spec.Parse("test.yaml", []byte(pipelineOf("lone", "{ruleset: six}")))
	check(t, err)

	if plan, err = f.Store.Plan(t.Context(), lone); err != nil || len(plan.Warnings) > 0 {
		t.Errorf("beside it, a plan gives %+v and %v", plan, err)
	}

	f.crash(first.Node)
	second := f.add("b")
	f.settle(store.MaxMembers)

	docs = f.apply(environmentOf(""), rulesetOf("hoard", hoard), set(10))
	f.awaitEnvironment("Running", 10)
	f.runTo(280, 10)

	round := f.environment().Round
	f.checkTotals(groupInMemory(t, docs, int(round)))

	if after, _ := second.sum(series); counted <= stalledAt || after < 50 || counted+after != round {
		t.Errorf("it went back to round %d and on to %d, and the nodes counted %d and %d", stalledAt, round, counted, after)
	}
}

func TestAThousandMembersUnderAnHPAGoOnFromABackup(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a minute under the race detector")
	}

	ruleset, err := os.ReadFile("testdata/hpa.yaml")
	check(t, err)

	f := newFleet(t)
	f.add("a")
	docs := f.apply(string(ruleset), environmentOf(hpaLimits), setOf(store.MaxMembers, hpaMember))

	f.Now = f.start.Add(99 * interval)
	f.settle(store.MaxMembers)

	backup, err := f.Store.Backup(t.Context())
	check(t, err)

	var file bytes.Buffer
	check(t, backup.Write(&file))

	backup, err = store.ReadBackup(&file)
	check(t, err)

	restored := fleetOn(t, f.endpoints, "/restored/")
	check(t, restored.Store.Restore(t.Context(), backup))
	restored.Now = backup.TakenAt.Add(1000 * interval)
	restored.add("b")
	restored.awaitEnvironment("Finished", store.MaxMembers)
	restored.checkTotals(groupInMemory(t, docs, 150))

	if got := restored.environment(); got.OverloadedRounds == 0 || got.Totals.PendingWorkerRounds == 0 {
		t.Errorf("the limits had no effect: %+v", got)
	}
}
