package fleet_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
)

// gaugeOf acts in rounds 7, 107 and so on. Its one value is the queue plus an offset, and its window the greatest of three such.
func gaugeOf(name string, offset int) string {
	return rulesetOf(name, fmt.Sprintf(`{values: [{name: level, value: pipeline.queue + %d}], windows: [{name: recent, seconds: 180, of: values.level}],
		rules: [{name: start, when: pipeline.status == "stopped", do: start()},
		{name: size, when: time.round %% 100 == 7, do: scale(windows.recent.max %% 3 + 3)}]}`, offset))
}

func gaugedSpec(ruleset string, more ...string) string {
	return fmt.Sprintf("{ruleset: %s, simulation: {startup: 2m, latency: wait, load: {noisePercent: 40}}, %s}", ruleset, strings.Join(more, ", "))
}

// A witness notes how each round of the pipeline p leaves it on a live fleet, and which offset its ruleset had.
type witness struct {
	*testFleet

	pipelines, offset int
	worlds            []pipeline.World
	offsets           []int64
}

func newWitness(t *testing.T, pipelines int, documents ...string) *witness {
	w := &witness{testFleet: newFleet(t), pipelines: pipelines, offset: 1000}
	w.apply(append(documents, gaugeOf("gauge", w.offset))...)
	w.add("a")

	return w
}

func (w *witness) watchTo(rounds int) {
	for len(w.worlds) < rounds {
		w.runTo(len(w.worlds)+1, w.pipelines)
		w.worlds, w.offsets = append(w.worlds, w.statuses()["p"].World), append(w.offsets, int64(w.offset))
	}
}

// change applies documents, and waits until the pipeline p runs under them.
func (f *testFleet) change(documents ...string) {
	f.apply(documents...)

	poll.Until(f.t, "the change is taken up", func() bool {
		f.Try(f.t.Context())
		status := f.statuses()["p"]

		return status.Condition(pipeline.Ready).Status == "True"
	})
}

func (f *testFleet) compact() {
	response, err := f.Client.Put(f.t.Context(), "/unrelated", "")
	check(f.t, err)
	_, err = f.Client.Compact(f.t.Context(), response.Header.Revision, clientv3.WithCompactPhysical())
	check(f.t, err)
}

func (f *testFleet) replay(name string, earlier *store.Replay) *store.Replay {
	replay, err := f.Store.Replay(f.t.Context(), store.Query{Name: name, Now: f.Now}, earlier)
	check(f.t, err)

	return replay
}

// expect holds a replay to what was seen. It must have the rounds from one on, and a trace of the given ones.
func (w *witness) expect(replay *store.Replay, from int64, lacks bool, traced ...int64) {
	w.t.Helper()

	if got := int64(len(w.worlds) - len(replay.Rounds)); got != from || (replay.Lacking != nil) != lacks {
		w.t.Fatalf("the rounds are from %d, want %d; lacking: %v", got, from, replay.Lacking)
	}

	for i, round := range replay.Rounds {
		if diff := cmp.Diff(w.worlds[from+int64(i)], round.World); diff != "" {
			w.t.Fatalf("round %d (-live +replayed):\n%s", round.Round, diff)
		}
	}

	var got []int64

	for _, round := range replay.Status.Trace {
		got = append(got, round.Round)
		if round.Round < 3 {
			continue
		}

		level := func(r int64) int64 { return w.worlds[r-1].Queue + w.offsets[r] }
		want := map[string]controller.Value{
			"values.level":       controller.Int(level(round.Round)),
			"windows.recent.max": controller.Int(max(level(round.Round), level(round.Round-1), level(round.Round-2))),
		}

		if fmt.Sprint(round.Derived) != fmt.Sprint(want) {
			w.t.Errorf("round %d has %v, want %v", round.Round, round.Derived, want)
		}
	}

	if diff := cmp.Diff(traced, got); diff != "" {
		w.t.Errorf("traced rounds (-want +got):\n%s", diff)
	}
}

func TestAReplayGivesTheRoundsThatRan(t *testing.T) {
	w := newWitness(t, 1, pipelineOf("p", gaugedSpec("gauge")))
	w.expect(w.replay("p", nil), 0, false)

	w.watchTo(420)
	w.expect(w.replay("p", nil), 120, false, 7, 107, 207, 307, 407, 419)

	w.compact()
	w.expect(w.replay("p", nil), 120, false, 7, 107, 207, 307, 407, 419)
}

func TestAReplayFollowsAChangeOfRulesetAndAMemberThatJoins(t *testing.T) {
	w := newWitness(t, 3, environmentOf("workerQuota: 11, capacity: 250"),
		pipelineOf("p", gaugedSpec("gauge", member)), copiesOf("others", 2, gaugedSpec("gauge", member)))
	w.watchTo(20)

	w.pipelines = 4
	w.change(pipelineOf("late", gaugedSpec("gauge", member)))
	w.watchTo(50)
	w.compact()
	w.expect(w.replay("p", nil), 0, false, 0, 7, 49)

	if late := w.replay("late", nil); late.Lacking != nil || len(late.Rounds) != 30 || late.Rounds[0].Round != 20 {
		t.Errorf("the member that joined has %d rounds; lacking: %v", len(late.Rounds), late.Lacking)
	}

	w.offset = 2002
	w.change(gaugeOf("other", w.offset), pipelineOf("p", gaugedSpec("other", member)))
	w.watchTo(110)
	w.compact()
	w.expect(w.replay("p", nil), 108, true, 0, 7, 107, 109)

	if since := w.replay("p", nil).RulesetSince; since != 50 {
		t.Errorf("it has its ruleset since round %d, want 50", since)
	}
}

func TestAReplayShowsNoRoundUnderARulesetThatWasEditedSince(t *testing.T) {
	w := newWitness(t, 1, pipelineOf("p", gaugedSpec("gauge")))
	w.watchTo(40)

	w.offset = 2002
	w.change(gaugeOf("gauge", w.offset))
	w.watchTo(110)

	earlier := w.replay("p", nil)
	w.expect(earlier, 40, true, 107, 109)

	w.compact()
	w.watchTo(112)
	w.expect(w.replay("p", nil), 108, true, 111)

	for range 2 {
		earlier = w.replay("p", earlier)
		w.expect(earlier, 40, true, 107, 111)
	}

	w.watchTo(510)
	w.compact()
	w.expect(w.replay("p", earlier), 210, false, 107, 207, 307, 407, 507, 509)
}

func TestAReplayBeginsAtRoundZeroOnlyIfAnEditChangedNoRoundAndNoValue(t *testing.T) {
	const rules = `, rules: [{name: start, when: pipeline.status == "stopped" && spec.latencyLimit > 0, do: start()}]}`

	rulesets := strings.Join([]string{
		rulesetOf("naming", "{values: [{name: limit, value: spec.latencyLimit}]"+rules),
		rulesetOf("keeping", "{memory: [{name: limit, initial: 0, update: spec.latencyLimit}]"+rules),
		rulesetOf("asking", "{values: [{name: queue, value: pipeline.queue}]"+rules),
	}, "\n---\n")

	for name, edit := range map[string]struct {
		ruleset, after string
		whole          bool
	}{
		"a last round":               {"six", "latencyLimit: 99h, simulation: {rounds: 500}", true},
		"another load":               {"six", "simulation: {arrivals: 99}, latencyLimit: 99h", false},
		"a field that a value names": {"naming", "latencyLimit: 100h", false},
		"a field that a cell names":  {"keeping", "latencyLimit: 100h", false},
		"a field that a rule names":  {"asking", "latencyLimit: 100h", true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			f.apply(rulesets, pipelineOf("p", "{latencyLimit: 99h, ruleset: "+edit.ruleset+"}"))
			f.add("a")
			f.runTo(20, 1)
			f.change(pipelineOf("p", "{ruleset: "+edit.ruleset+", "+edit.after+"}"))
			f.runTo(30, 1)
			f.compact()

			replay := f.replay("p", nil)
			if traced := len(replay.Status.Trace) > 0 && replay.Status.Trace[0].Round == 0; traced != edit.whole {
				t.Errorf("the action of round 0 is traced: %t", traced)
			}

			if len(replay.Rounds) > 10 || replay.Lacking == nil {
				t.Errorf("%d rounds are charted, of which only 10 came after the edit; lacking: %v", len(replay.Rounds), replay.Lacking)
			}
		})
	}
}

func TestAReplayChartsNoRoundBeforeAnEditThatLeftNoTrace(t *testing.T) {
	// Either way the first queue is the longest, and is soon gone.
	draining := func(perWorker int) string {
		return pipelineOf("p", fmt.Sprintf("{ruleset: idle, simulation: {perWorker: %d, initial: {workers: 4, queue: 400}, maintenance: [{from: 0, to: 0}]}}", perWorker))
	}

	w := newWitness(t, 1, draining(40), rulesetOf("idle", `{rules: [{name: never, when: pipeline.queue < 0, do: start()}]}`))
	w.watchTo(20)
	w.change(draining(43))
	w.watchTo(30)
	w.compact()

	for _, round := range w.replay("p", nil).Rounds {
		if diff := cmp.Diff(w.worlds[round.Round], round.World); diff != "" {
			t.Fatalf("round %d (-live +replayed):\n%s", round.Round, diff)
		}
	}
}

func TestAReplayMustGiveTheStoredReads(t *testing.T) {
	f := newFleet(t)
	f.apply(environmentOf("capacity: 1000"), pipelineOf("p", "{ruleset: loaded, environment: db, simulation: {initial: {workers: 4}}}"),
		rulesetOf("loaded", `{values: [{name: load, value: target.load}], rules: [{name: size, when: time.round % 20 == 7 && values.load < 0.9, do: start()}]}`))
	f.add("a")
	f.runTo(40, 1)

	// The target is never full, so no total changes.
	f.change(environmentOf("capacity: 500"))
	f.runTo(50, 1)
	f.compact()

	if replay := f.replay("p", nil); replay.From < 40 || replay.Lacking == nil {
		t.Errorf("it is from round %d; lacking: %v", replay.From, replay.Lacking)
	}
}

func TestAReplayShowsNoValueUnderAnEarlierRulesetThatIsInDoubt(t *testing.T) {
	// These offsets all give the same actions.
	w := newWitness(t, 1, pipelineOf("p", gaugedSpec("gauge")), gaugeOf("other", 2002))
	move := func(round int, ruleset string, offset int) {
		w.watchTo(round)
		w.offset = offset
		w.change(pipelineOf("p", gaugedSpec(ruleset)))
	}

	move(5, "other", 2002)
	w.watchTo(8)
	w.compact()
	w.expect(w.replay("p", nil), 8, true, 0, 7)

	move(20, "gauge", 1000)
	w.watchTo(30)
	w.compact()

	earlier := w.replay("p", nil)
	w.expect(earlier, 20, true, 0, 7, 29)
	w.expect(w.replay("p", earlier), 20, true, 0, 7, 29)

	// Round 7 ran under a ruleset that is gone, even for a page that was open.
	check(t, w.Store.Delete(t.Context(), spec.KindRuleset, "other", store.Options{}))
	w.apply(gaugeOf("other", 3001))
	w.expect(w.replay("p", earlier), 20, true, 29)
}

func TestAReplayDoesNotGuessTheOrderOfEarlierRulesets(t *testing.T) {
	w := newWitness(t, 1, pipelineOf("p", gaugedSpec("gauge")), gaugeOf("other", 2002))

	for i, ruleset := range []string{"other", "gauge", "other"} {
		w.watchTo(20 * (i + 1))
		w.offset = map[string]int{"gauge": 1000, "other": 2002}[ruleset]
		w.change(pipelineOf("p", gaugedSpec(ruleset)))
	}

	w.watchTo(70)
	w.compact()
	w.expect(w.replay("p", nil), 60, true, 69)
}

func TestAReplayOfALongRunBeginsAtAnEarlierCommitOrSaysThatItCannot(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a minute under the race detector")
	}

	const members, rounds = 500, 10_000

	f := newFleet(t)
	f.apply(environmentOf(""), rulesetOf("idle", `{rules: [{name: never, when: pipeline.queue < 0, do: start()}]}`),
		copiesOf("set", members, "{ruleset: idle, environment: db}"))
	f.add("a")
	f.runTo(1, members)
	f.Now = f.start.Add((rounds - 1) * interval)
	f.settle(members)

	if replay := f.replay("set-7", nil); replay.Lacking != nil || len(replay.Rounds) != 300 || replay.Rounds[299].Round != rounds-1 {
		t.Errorf("%d rounds; lacking: %v", len(replay.Rounds), replay.Lacking)
	}

	earlier := f.replay("set-7", nil)
	f.compact()

	if replay := f.replay("set-7", earlier); replay.Lacking != nil || len(replay.Rounds) != 300 {
		t.Errorf("an open page has %d rounds; lacking: %v", len(replay.Rounds), replay.Lacking)
	}

	if replay := f.replay("set-7", nil); !strings.Contains(fmt.Sprint(replay.Lacking), "too long") || len(replay.Rounds) > store.CheckpointRounds {
		t.Errorf("%d rounds; lacking: %v", len(replay.Rounds), replay.Lacking)
	}
}
