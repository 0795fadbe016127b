package pipeline_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// playTogether runs a group for some rounds, and returns the sum of its members' totals.
func playTogether(tb testing.TB, g *pipeline.Group, rounds int) (sum pipeline.Totals) {
	tb.Helper()

	var scratch pipeline.Outcome

	for range rounds {
		if err := g.Step(&scratch, nil); err != nil {
			tb.Fatal(err)
		}
	}

	for i := range g.Len() {
		sum.Add(g.Member(i).Totals())
	}

	return sum
}

// groupOf returns the one environment of some documents.
func groupOf(tb testing.TB, text string) *spec.Group {
	tb.Helper()

	docs, err := spec.Parse("environment", []byte(text))
	if err != nil {
		tb.Fatal(err)
	}

	groups, err := docs.Groups()
	if err != nil {
		tb.Fatal(err)
	}

	return groups[0]
}

// setIn returns an environment with these limits, and a set of so many members with these keys in their spec, both in flow YAML.
func setIn(tb testing.TB, limits string, count int, keys, rules string) (*spec.Environment, []pipeline.Member) {
	tb.Helper()

	group := groupOf(tb, fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: e}, spec: {%s}}\n---\n"+
		"{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: s}, spec: {count: %d, template: {spec: {ruleset: r, environment: e, %s}}}}",
		limits, count, keys))

	return group.Environment, pipeline.Rulesets{"r": ruleset(tb, rules)}.Members(group)
}

// resumed returns a group that goes on from the state of g, through JSON. Members beyond those of g are new.
func resumed(tb testing.TB, g *pipeline.Group, in *spec.Environment, members []pipeline.Member) *pipeline.Group {
	tb.Helper()

	members = slices.Clone(members)

	for i := range min(g.Len(), len(members)) {
		text, err := json.Marshal(g.Member(i).Save())
		if err := errors.Join(err, json.Unmarshal(text, &members[i].Saved)); err != nil {
			tb.Fatal(err)
		}
	}

	return pipeline.ResumeGroup(in, g.Shared(), members...)
}

func workersOf(g *pipeline.Group) (held, pending []int64) {
	for i := range g.Len() {
		held, pending = append(held, g.Member(i).World().Workers), append(pending, g.Member(i).World().Pending)
	}

	return held, pending
}

func TestAHundredPipelinesKeepTheirDatabaseDown(t *testing.T) {
	docs, err := spec.Load(nil, "../../examples/database/fleet.yaml")
	if err != nil {
		t.Fatal(err)
	}

	groups, err := docs.Groups()
	if err != nil {
		t.Fatal(err)
	}

	members := pipeline.Rulesets{"six": ruleset(t, "six")}.Members(groups[0])

	for _, c := range []struct {
		name   string
		limits spec.EnvironmentSpec
		want   [3]int64
	}{
		{"no limits", spec.EnvironmentSpec{}, [3]int64{1000, 0, 4600}},
		{"the database", docs.Environments[0].Spec, [3]int64{45_200, 9000, 57_400}},
		{"with a quota", spec.EnvironmentSpec{Capacity: 12_000, Connections: 450, WorkerQuota: new(int64(450))}, [3]int64{1000, 0, 9754}},
	} {
		sum := playTogether(t, pipeline.NewGroup(&spec.Environment{Spec: c.limits}, members...), 600)
		expect(t, c.name+": actions, restarts and exceeded rounds", [3]int64{sum.Actions, sum.Restarts, sum.ExceededRounds}, c.want)
	}
}

func TestLimitsThatAreNotReachedChangeNoResult(t *testing.T) {
	const keys = `simulation: {startup: 2m, metricDelay: 1m, queueLimit: 3000, load: {noisePercent: 40}, maintenance: [{from: 10, to: 59}],
		incidents: [{kind: hang, perDay: 20}, {kind: lostWorkers, perDay: 60}, {kind: crash, perDay: 20}, {kind: metricOutage, perDay: 9}]}`

	// A slow read leaves a gap among the fields that a round reads.
	const slow = `[{name: grow, when: "pipeline.workers < 9 && pipeline.queue > 0", do: "scale(9)"}], reads: [{field: pipeline.workers, every: 3}]`

	for _, rules := range []string{"six", "levels/level-5", slow} {
		for _, limits := range []string{"", "workerQuota: 1000, capacity: 100000, connections: 1000"} {
			in, members := setIn(t, limits, 5, keys, rules)
			together := pipeline.NewGroup(in, members...)

			var (
				lone           []*pipeline.Pipeline
				scratch, alone pipeline.Outcome
			)

			for _, m := range members {
				lone = append(lone, pipeline.New(m.Document, m.Ruleset))
			}

			for range 400 {
				err := together.Step(&scratch, func(i int, o *pipeline.Outcome) {
					if err := lone[i].Step(&alone); err != nil {
						t.Fatal(err)
					}

					describe := func(o *pipeline.Outcome) string {
						return fmt.Sprint(o.Round, o.Read, o.Fired, o.Incidents, o.Moves, o.Totals, *o.World())
					}

					if describe(o) != describe(&alone) {
						t.Fatalf("under %s with {%s}, member %d has the round\n%s\nand alone\n%s", rules, limits, i, describe(o), describe(&alone))
					}
				})
				if err != nil {
					t.Fatal(err)
				}
			}
		}
	}
}

func TestARestartKeepsItsPartOfTheQuota(t *testing.T) {
	in, members := setIn(t, "workerQuota: 8", 2, "workers: 4, simulation: {startup: 2m, initial: {workers: 4}}",
		`[{name: restart, when: "time.round == 1", do: "restart()"}]`)
	members[1].Ruleset = ruleset(t, `[{name: grab, when: "true", do: "scale(20)"}]`)

	g := pipeline.NewGroup(in, members...)
	playTogether(t, g, 2)

	held, pending := workersOf(g)
	expect(t, "held and pending", [][]int64{held, pending}, [][]int64{{4, 4}, {0, 16}})
	expect(t, "ready after the restart", g.Member(0).Ready(), 0)
}

func TestMembersJoinAndLeaveARunningEnvironment(t *testing.T) {
	in, members := setIn(t, "workerQuota: 10", 3, "simulation: {latency: wait, initial: {workers: 4}}",
		`[{name: measured, when: "pipeline.processed >= 0", hold: true}]`)

	g := pipeline.NewGroup(in, members[:2]...)
	playTogether(t, g, 50)

	g = resumed(t, g, in, members)
	playTogether(t, g, 1)

	held, pending := workersOf(g)
	expect(t, "held and pending after a join", [][]int64{held, pending}, [][]int64{{4, 4, 2}, {0, 0, 2}})
	expect(t, "the new member's latency, from 300 s", g.Member(2).World().Latency, 360)
	expect(t, "what it has read of the round before", g.Member(2).LastRead(0).Type(), 0)

	in.Spec.WorkerQuota = new(int64(3))
	g = resumed(t, g, in, members)
	playTogether(t, g, 1)

	held, _ = workersOf(g)
	expect(t, "held under a lowered quota", held, []int64{4, 4, 2})
	expect(t, "free under it", g.Member(0).Field(spec.FieldFreeWorkers).Int(), 0)
}

func TestALateMemberReadsNoMeasurementBeforeItsFirst(t *testing.T) {
	in, members := setIn(t, "", 2, "simulation: {metricDelay: 2m}", `[{name: idle, when: "pipeline.arrivals == 0", do: "start()"}]`)

	g := pipeline.NewGroup(in, members[:1]...)
	playTogether(t, g, 9)

	g = resumed(t, g, in, members)
	expect(t, "actions", playTogether(t, g, 4).Actions, 0)
	expect(t, "its first measurement", g.Member(1).LastRead(0).Int(), 80)
}

// The exact age comes from the list of all that has arrived, and the count of what has been processed.
func TestALongBacklogOfFedItemsStaysSmallAndClose(t *testing.T) {
	const member = "---\n{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: %s}, spec: {ruleset: r, environment: e, %s " +
		"initial: {workers: 1, queue: 0, latency: 0s}}}}\n"

	group := groupOf(t, "{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: e}}\n"+
		fmt.Sprintf(member, "a", "feeds: b, simulation: {perWorker: 999, maintenance: [{from: 0, to: 0, every: 3}], load: {noisePercent: 50, wave: {percent: 90}},")+
		fmt.Sprintf(member, "b", "simulation: {arrivals: 0, perWorker: 50,"))
	g := pipeline.NewGroup(group.Environment, pipeline.Rulesets{"r": ruleset(t, `[{name: r, when: "false", hold: true}]`)}.Members(group)...)

	var arrived []int64 // by the end of each round

	for round := range int64(5000) {
		playTogether(t, g, 1)

		w := g.Member(1).World()
		arrived = append(arrived, w.Delivered+w.Queue)
		oldest, _ := slices.BinarySearch(arrived, w.Delivered+1)

		if exact := 60 * (round + 1 - int64(oldest)); max(exact-w.Latency, w.Latency-exact) > 120+exact/16 {
			t.Fatalf("after round %d the latency is %d, want about %d", round, w.Latency, exact)
		}

		if stretches := len(g.Member(1).Save().Waiting.Stretches); stretches > 128 {
			t.Fatalf("after round %d the state has %d stretches", round, stretches)
		}
	}

	if latency := g.Member(1).World().Latency; latency < 60*1000 {
		t.Errorf("the latency is only %d", latency)
	}
}

func TestTheTargetIsMeasuredLateLikeTheRest(t *testing.T) {
	in, members := setIn(t, "capacity: 100", 2, "simulation: {metricDelay: 2m, initial: {workers: 4}}",
		`[{name: full, when: "target.load > 0.0 && target.connections > 0", hold: true}]`)
	g := pipeline.NewGroup(in, members...)

	var read []string

	for range 4 {
		playTogether(t, g, 1)

		if load := g.Member(1).LastRead(0); load.Type() != 0 {
			read = append(read, fmt.Sprint(g.Round()-1, load, g.Member(1).LastRead(1)))
		}
	}

	expect(t, "round, load and connections", read, []string{"3 3.2 8"})
}

func TestAPreviewFindsAStallAndChangesNothing(t *testing.T) {
	in, members := setIn(t, "workerQuota: 9", 2, "workers: 4", "six")
	members[1].Ruleset = ruleset(t, `[{name: grow, when: "true", do: "scale(7)"}, {name: fail, when: "time.round == 3", do: "scale(-1)"}]`)

	g := pipeline.NewGroup(in, members...)
	playTogether(t, g, 3)

	var scratch pipeline.Outcome

	before := []pipeline.Snapshot{g.Member(0).Save(), g.Member(1).Save()}
	stall, _ := errors.AsType[*pipeline.StallError](errors.Join(g.Preview(0, &scratch), g.Preview(1, &scratch)))

	expect(t, "the stall", fmt.Sprint(stall), `pipeline "s-1" is stalled in round 3: rule "fail": scale(-1): workers must be from 0 to 1000000`)
	expect(t, "the state", []pipeline.Snapshot{g.Member(0).Save(), g.Member(1).Save()}, before)
}

// BenchmarkMemberRound runs the same pipelines in turns alone and in one environment, the worked case with its quota at any size.
// Alone each has all its rounds before the next begins, as in a study, so it stays in the processor's cache.
func BenchmarkMemberRound(b *testing.B) {
	const rounds = 600

	for _, count := range []int{10, 1000, 100_000} {
		b.Run(fmt.Sprint("members=", count), func(b *testing.B) {
			limits := fmt.Sprintf("workerQuota: %d, capacity: %d, connections: %[1]d", 9*count/2, 120*count)
			in, members := setIn(b, limits, count, "simulation: {maintenance: [{from: 10, to: 59}]}", "six")

			var (
				g               pipeline.Group
				scratch         pipeline.Outcome
				alone, together time.Duration
			)

			run := func(in *spec.Environment, members ...pipeline.Member) {
				g.Reset(in, members...)

				if err := g.Run(rounds, &scratch, nil); err != nil {
					b.Fatal(err)
				}
			}

			for b.Loop() {
				start := time.Now()

				for i := range members {
					run(nil, members[i:i+1]...)
				}

				middle := time.Now()

				run(in, members...)

				alone, together = alone+middle.Sub(start), together+time.Since(middle)
			}

			b.ReportMetric(float64(together)/float64(b.N*count*rounds), "ns/round")
			b.ReportMetric(float64(alone)/float64(b.N*count*rounds), "lone-ns/round")
			b.ReportMetric(float64(together)/float64(alone), "times-lone")
		})
	}
}
