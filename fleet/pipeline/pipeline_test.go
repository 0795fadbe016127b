package pipeline_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// ruleset compiles an example's file, or a list of rules in flow YAML.
func ruleset(tb testing.TB, source string) *controller.Ruleset {
	tb.Helper()

	docs, err := spec.Parse("rules", []byte("{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: r}, spec: {rules: "+source+"}}"))
	if !strings.HasPrefix(source, "[") {
		docs, err = spec.Load(nil, "../../examples/"+source+".yaml")
	}

	if err != nil {
		tb.Fatal(err)
	}

	compiled, err := docs.Rulesets[0].Compile()
	if err != nil {
		tb.Fatal(err)
	}

	return compiled
}

// document returns a pipeline with these keys, in flow YAML, in its spec.
func document(tb testing.TB, keys string, args ...any) *spec.Pipeline {
	tb.Helper()

	docs, err := spec.Parse("pipeline", []byte("{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: p}, spec: {ruleset: r, "+fmt.Sprintf(keys, args...)+"}}"))
	if err != nil {
		tb.Fatal(err)
	}

	return &docs.Pipelines[0]
}

func reference(tb testing.TB) *spec.Pipeline {
	tb.Helper()

	docs, err := spec.Load(nil, "../../examples/reference.yaml")
	if err != nil {
		tb.Fatal(err)
	}

	return &docs.Pipelines[0]
}

// A round is what a test sees after one step.
type round struct {
	pipeline.World

	totals    pipeline.Totals
	incidents []spec.IncidentKind
}

func play(tb testing.TB, p *pipeline.Pipeline, count int) []round {
	tb.Helper()

	var (
		outcome pipeline.Outcome
		rounds  []round
	)

	for range count {
		if err := p.Step(&outcome); err != nil {
			tb.Fatal(err)
		}

		rounds = append(rounds, round{p.World(), outcome.Totals, slices.Clone(outcome.Incidents)})
	}

	return rounds
}

func each[T any](rounds []round, of func(round) T) []T {
	values := make([]T, len(rounds))
	for i, r := range rounds {
		values[i] = of(r)
	}

	return values
}

func workers(r round) int64   { return r.Workers }
func queue(r round) int64     { return r.Queue }
func processed(r round) int64 { return r.Processed }
func arrivals(r round) int64  { return r.Arrivals }

func expect[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()

	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(controller.Value{}), cmpopts.EquateEmpty()); diff != "" {
		tb.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// reload passes p through JSON, as a change of leader does through etcd.
func reload(tb testing.TB, p *pipeline.Pipeline, doc *spec.Pipeline, rules *controller.Ruleset) *pipeline.Pipeline {
	tb.Helper()

	stored, err := json.Marshal(p.Save())
	if err != nil {
		tb.Fatal(err)
	}

	var saved pipeline.Snapshot
	if err := json.Unmarshal(stored, &saved); err != nil {
		tb.Fatal(err)
	}

	return pipeline.Resume(doc, rules, saved)
}

const (
	startRule = `{name: start, when: 'pipeline.status == "stopped"', do: start()}`
	fillRule  = `{name: fill, when: pipeline.workers < spec.workers, do: scale(spec.workers)}`
	basic     = "[" + startRule + "," + fillRule + "]"
)

func TestTheReferencePipeline(t *testing.T) {
	for name, test := range map[string]struct {
		totals  pipeline.Totals
		workers []int64 // in rounds 30 to 49
	}{
		"five":         {pipeline.Totals{Actions: 56, Restarts: 12, WorkerChanges: 43, PeakQueue: 4440, ExceededRounds: 48, Reads: 240}, slices.Repeat([]int64{4, 5, 6}, 7)[:20]},
		"five-backoff": {pipeline.Totals{Actions: 22, Restarts: 3, WorkerChanges: 18, PeakQueue: 4120, ExceededRounds: 45, Reads: 240}, nil},
		"six":          {pipeline.Totals{Actions: 10, WorkerChanges: 9, PeakQueue: 4000, ExceededRounds: 46, Reads: 320}, slices.Repeat([]int64{4}, 20)},
	} {
		t.Run(name, func(t *testing.T) {
			p := pipeline.New(reference(t), ruleset(t, name))
			rounds := play(t, p, 79)
			expect(t, "done a round early", p.Done(), false)

			play(t, p, 1)
			expect(t, "done", p.Done(), true)
			expect(t, "totals", p.Totals(), test.totals)
			expect(t, "actions in rounds 0 and 1", []int64{rounds[0].totals.Actions, rounds[1].totals.Actions}, []int64{2, 0})

			if test.workers != nil {
				expect(t, "workers", each(rounds[30:50], workers), test.workers)
			}
		})
	}
}

func TestAWindowIncludesBothEndsAndIsSetBeforeTheRead(t *testing.T) {
	doc := document(t, "simulation: {maintenance: [{from: 1, to: 2, every: 4}]}")
	rounds := play(t, pipeline.New(doc, ruleset(t, `[{name: see, when: 'target.state == "maintenance"', do: start()}]`)), 8)

	expect(t, "rounds in which the rule saw maintenance", each(rounds, func(r round) int64 { return r.totals.Actions }), []int64{0, 1, 1, 0, 0, 1, 1, 0})
	expect(t, "incidents begun", each(rounds, func(r round) int { return len(r.incidents) }), []int{0, 1, 0, 0, 0, 1, 0, 0})
}

func TestCapacityNeedsARunningPipelineWorkersAndAnOpenTarget(t *testing.T) {
	doc := document(t, "simulation: {initial: {queue: 200}, maintenance: [{from: 1, to: 1}]}")

	expect(t, "queue, never started", each(play(t, pipeline.New(doc, ruleset(t, "["+fillRule+"]")), 2), queue), []int64{280, 360})
	expect(t, "queue, with no workers", each(play(t, pipeline.New(doc, ruleset(t, "["+startRule+"]")), 2), queue), []int64{280, 360})
	expect(t, "queue", each(play(t, pipeline.New(doc, ruleset(t, basic)), 6), queue), []int64{120, 200, 120, 40, 0, 0})
}

func TestRestartResetsWorkersAddsThePenaltyAndDoesNotStart(t *testing.T) {
	rules := ruleset(t, `[{name: a, when: true, do: scale(9)}, {name: b, when: true, do: restart()},
		{name: c, when: pipeline.workers == 4 && pipeline.queue == 425, do: scale(pipeline.workers + 2)}]`)
	after := play(t, pipeline.New(document(t, "simulation: {restartPenalty: 25}"), rules), 1)[0]

	expect(t, "workers and queue", []int64{after.Workers, after.Queue}, []int64{6, 505})
	expect(t, "totals", after.totals, pipeline.Totals{Actions: 3, Restarts: 1, WorkerChanges: 2, PeakQueue: 505, Reads: 2})
}

func TestLatencyIsRoundedHalfUp(t *testing.T) {
	// With 240 arrivals, a reading on the queue is a quarter of a second.
	for initial, want := range []int64{60, 60, 61, 61, 61, 61, 62} {
		p := pipeline.New(document(t, "simulation: {arrivals: 240, initial: {queue: %d}}", initial), ruleset(t, "[]"))
		expect(t, fmt.Sprint("latency of ", 240+initial), play(t, p, 1)[0].Latency, want)
	}
}

func TestScoringFollowsTheAdvance(t *testing.T) {
	p := pipeline.New(document(t, "latencyLimit: 180, simulation: {initial: {queue: 400, latency: 1h}}"), ruleset(t, basic))
	rounds := play(t, p, 3)

	expect(t, "latency", each(rounds, func(r round) int64 { return r.Latency }), []int64{240, 180, 120})
	expect(t, "exceeded rounds, the limit itself not among them", p.Totals().ExceededRounds, 1)
	expect(t, "peak, the initial queue not included", p.Totals().PeakQueue, 320)
}

func TestRoundZeroReadsTheInitialLatency(t *testing.T) {
	p := pipeline.New(document(t, "simulation: {initial: {latency: 77}}"), ruleset(t, "[{name: a, when: true, do: scale(pipeline.latency)}]"))
	expect(t, "workers", play(t, p, 1)[0].Workers, 77)
}

func TestSuspendStopsTheRulesAndNotTheWorld(t *testing.T) {
	p := pipeline.New(document(t, "suspend: true"), ruleset(t, basic))

	expect(t, "queue", each(play(t, p, 2), queue), []int64{480, 560})
	expect(t, "totals", p.Totals(), pipeline.Totals{PeakQueue: 560, Reads: 4})
}

func TestAFailedRoundChangesNothing(t *testing.T) {
	huge := strings.Repeat("{from: 0, to: 99999, percent: 100000},", 2)

	for cause, p := range map[string]*pipeline.Pipeline{
		`round 0: rule "bad": scale(-1)`: pipeline.New(document(t, ""), ruleset(t, "["+startRule+", {name: bad, when: true, do: scale(-1)}]")),
		"restore() with no backup":       pipeline.New(document(t, ""), ruleset(t, "[{name: bad, when: true, do: restore()}]")),
		"round 1: rule":                  pipeline.New(document(t, ""), ruleset(t, "[{name: bad, when: true, do: migrate()}]")),
		"half-migrated":                  pipeline.New(document(t, ""), ruleset(t, "[{name: a, when: true, do: migrate()}, {name: b, when: true, do: backup()}]")),
		"round 0: the number":            pipeline.New(document(t, "simulation: {arrivals: 1000000000, load: {bursts: [%s]}}", huge), ruleset(t, "five")),
		"round 36028: the number":        pipeline.New(document(t, "simulation: {arrivals: 1000000, load: {bursts: [%s]}}", huge), ruleset(t, "five")),
	} {
		var (
			outcome pipeline.Outcome
			before  *pipeline.Pipeline
			err     error
		)

		for err == nil && p.Round() < 50_000 {
			before = p.Clone()
			err = p.Step(&outcome)
		}

		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("error is %v, want %q", err, cause)
		}

		expect(t, cause, p.Save(), before.Save())
	}
}

func TestResumingAtAnyRoundChangesNothing(t *testing.T) {
	doc, rules := document(t, `simulation: {load: {noisePercent: 40}, maintenance: [{from: 10, to: 59}],
		incidents: [{kind: hang, perDay: 20}, {kind: maintenance, perDay: 20, rounds: 7}, {kind: crash, perDay: 20}]}`), ruleset(t, "five-backoff")

	steady, moved := pipeline.New(doc, rules), pipeline.New(doc, rules)
	play(t, steady, 300)

	for range 300 {
		moved = reload(t, moved, doc, rules)
		play(t, moved, 1)
	}

	expect(t, "state", moved.Save(), steady.Save())
}

func BenchmarkRound(b *testing.B) {
	var outcome pipeline.Outcome

	p := pipeline.New(document(b, "simulation: {maintenance: [{from: 10, to: 59, every: 80}]}"), ruleset(b, "six"))

	b.ReportAllocs()

	for b.Loop() {
		if err := p.Step(&outcome); err != nil {
			b.Fatal(err)
		}
	}
}
