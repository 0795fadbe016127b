package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/growthtest"
)

// An item arrived numerator ÷ denominator seconds after the start of round 0.
type item struct{ numerator, denominator int64 }

// A naiveWorld keeps every item and every worker by itself. It shares no code with the pipeline.
type naiveWorld struct {
	doc   *spec.PipelineSpec
	queue []item
	// readyAt holds the first working round of each worker, in the order in which they were added.
	readyAt []int64
}

func newNaiveWorld(doc *spec.PipelineSpec) *naiveWorld {
	initial := doc.Simulation.Initial

	return &naiveWorld{
		doc:     doc,
		queue:   slices.Repeat([]item{{-initial.Latency.Seconds(), 1}}, int(initial.Queue)),
		readyAt: make([]int64, *initial.Workers),
	}
}

func (w *naiveWorld) resize(round, workers int64) {
	length := w.doc.Simulation.RoundLength.Seconds()

	for int64(len(w.readyAt)) < workers {
		w.readyAt = append(w.readyAt, round+(w.doc.Simulation.Startup.Seconds()+length-1)/length)
	}

	w.readyAt = w.readyAt[:workers]
}

// step takes the actions, the arrivals and the target's state from the real round, and works out the rest.
func (w *naiveWorld) step(outcome *pipeline.Outcome, arrivals int64, closed bool) (got pipeline.Measurement) {
	s, round := &w.doc.Simulation, outcome.Round
	length := s.RoundLength.Seconds()

	for _, move := range outcome.Moves {
		if move.Action == spec.ActionRestart {
			w.resize(round, 0)
		}

		w.resize(round, move.WorkersAfter)
	}

	for i := range arrivals {
		w.queue = append(w.queue, item{(round*arrivals + i) * length, arrivals})
	}

	for _, readyAt := range w.readyAt {
		if readyAt <= round {
			got.Ready++
		}
	}

	for ; !closed && got.Processed < got.Ready*s.PerWorker && len(w.queue) > 0; got.Processed++ {
		w.queue = w.queue[1:]
	}

	for ; s.QueueLimit != nil && int64(len(w.queue)) > *s.QueueLimit; got.Dropped++ {
		w.queue = w.queue[:len(w.queue)-1]
	}

	if got.Arrivals, got.Queue = arrivals, int64(len(w.queue)); got.Queue > 0 {
		oldest := w.queue[0]
		age := (round+1)*length*oldest.denominator - oldest.numerator
		got.Latency = (2*age + oldest.denominator) / (2 * oldest.denominator)
	}

	return got
}

// restless scales and restarts at seeded moments, whatever it reads.
const restless = `[
	{name: look, when: pipeline.latency + pipeline.queue < 0, hold: true},
	{name: restart, when: memory.dice % 41 == 0, do: restart()},
	{name: scale, when: memory.dice % 5 == 0, do: scale(memory.dice / 5 % 9)},
	{name: again, when: memory.dice % 35 == 0, do: scale(memory.dice / 35 % 9)}],
	memory: [{name: dice, initial: SEED, update: memory.dice * 48271 % 2147483647}]`

// randomSimulation returns the keys of a small world with waiting time, and any mix of the other settings.
func randomSimulation(random *rand.Rand) string {
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }

	values := make([]string, 1+random.IntN(12))
	for i := range values {
		values[i] = oneOf("0", "0.013", "0.4", "1", fmt.Sprintf("%.2f", 3*random.Float64()))
	}

	trace := fmt.Sprintf("trace: {values: [%s], step: %d, shift: %d, %s},", strings.Join(values, ","), 1+random.IntN(4), random.IntN(9),
		oneOf("nominal: 1", "percent: 900", "per: 7s", "per: 10s, percent: 130", "per: 1m, nominal: 1.1"))

	return fmt.Sprintf(`latency: wait, roundLength: %s, arrivals: %d, perWorker: %d, startup: %ds, metricDelay: %ds,
		initial: {workers: %d, queue: %d, latency: %d}, load: {%s %s %s}, %s %s`,
		oneOf("7s", "15s", "1m"), 1+random.IntN(30), 1+random.IntN(6), random.IntN(3)*random.IntN(70), random.IntN(3)*random.IntN(50),
		random.IntN(6), random.IntN(2)*random.IntN(90), random.IntN(500),
		oneOf("", trace, trace), oneOf("", "noisePercent: 80,"), oneOf("", "bursts: [{from: 5, to: 14, every: 37, percent: 0}]"),
		oneOf("", "queueLimit: 0,", fmt.Sprintf("queueLimit: %d,", random.IntN(150))), oneOf("", "maintenance: [{from: 20, to: 32, every: 50}]"))
}

func TestWaitingTimeEqualsAQueueOfSingleItems(t *testing.T) {
	var outcome pipeline.Outcome

	waited, dropped := 0, 0

	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		keys := randomSimulation(random)
		doc := document(t, "simulation: {restartPenalty: 0, %s}", keys)
		rules := ruleset(t, strings.Replace(restless, "SEED", fmt.Sprint(seed+1), 1))
		p, naive := pipeline.New(doc, rules), newNaiveWorld(&doc.Spec)

		s := &doc.Spec.Simulation
		delay := (s.MetricDelay.Seconds() + s.RoundLength.Seconds() - 1) / s.RoundLength.Seconds()
		past := []pipeline.Measurement{{Latency: s.Initial.Latency.Seconds(), Queue: s.Initial.Queue}}

		for round := range int64(150) {
			if random.IntN(20) == 0 {
				p = reload(t, p, doc, rules)
			}

			if err := p.Step(&outcome); err != nil {
				t.Fatal(err)
			}

			w := p.World()
			got := pipeline.Measurement{Latency: w.Latency, Queue: w.Queue, Arrivals: w.Arrivals, Processed: w.Processed, Dropped: w.Dropped, Ready: w.Ready()}
			want, late := naive.step(&outcome, w.Arrivals, w.TargetClosed), past[max(0, round-delay)]

			if got != want || p.LastRead(0).Int() != late.Latency || p.LastRead(1).Int() != late.Queue {
				t.Fatalf("seed %d, round %d, %s\n got %+v, and read %v and %v\nwant %+v, and to read %+v", seed, round, keys, got, p.LastRead(0), p.LastRead(1), want, late)
			}

			past = append(past, want)
			waited += int(min(1, want.Latency/s.RoundLength.Seconds()/3))
			dropped += int(min(1, want.Dropped, want.Queue))
		}
	}

	if waited < 5000 || dropped < 1000 {
		t.Errorf("only %d rounds had long waits and %d had drops from a queue, which tests too little", waited, dropped)
	}
}

// Restarts that put items back, lost workers and outages have no naive twin, but must not depend on who runs them.
func TestARealisticPipelineResumesAtAnyRound(t *testing.T) {
	for seed := range uint64(40) {
		keys := randomSimulation(rand.New(rand.NewPCG(seed, 1)))
		doc := document(t, `simulation: {restartPenalty: 25, incidents: [{kind: lostWorkers, perDay: 300}, {kind: metricOutage, perDay: 100, rounds: 4}], %s}`, keys)
		rules := ruleset(t, strings.Replace(restless, "SEED", fmt.Sprint(seed+1), 1))
		steady, moved := pipeline.New(doc, rules), pipeline.New(doc, rules)

		for range 100 {
			moved = reload(t, moved, doc, rules)

			if got, want := play(t, moved, 1)[0], play(t, steady, 1)[0]; got.World != want.World {
				t.Fatalf("seed %d, round %d, %s\n got %+v\nwant %+v", seed, steady.Round()-1, keys, got.World, want.World)
			}
		}

		expect(t, keys, moved.Save(), steady.Save())
	}
}

func latency(r round) int64 { return r.Latency }

func TestWaitingTimeUnderConstantLoadIsTheNominalLatency(t *testing.T) {
	const keys = "simulation: {latency: %s, restartPenalty: 0, maintenance: [{from: 10, to: 59}], initial: {queue: 0, latency: 0}}"

	rules := ruleset(t, "five")
	nominal := play(t, pipeline.New(document(t, keys, "nominal"), rules), 200)

	expect(t, "latency", each(play(t, pipeline.New(document(t, keys, "wait"), rules), 200), latency), each(nominal, latency))
}

func TestStrandedItemsGrowOld(t *testing.T) {
	doc := document(t, `simulation: {latency: wait, initial: {queue: 0, latency: 0}, load: {trace: {values: [70, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], step: 1}}}`)

	expect(t, "latency", each(play(t, pipeline.New(doc, ruleset(t, "["+startRule+"]")), 4), latency), []int64{60, 120, 180, 240})
}

func TestItemsThatARestartPutsBackAreAsOldAsTheyWere(t *testing.T) {
	// Round 2 takes 40 of the 80 items of round 1 back, and has no worker ready.
	doc := document(t, `simulation: {latency: wait, startup: 1m, initial: {workers: 2, queue: 0, latency: 0}}`)
	rules := ruleset(t, "[{name: once, when: memory.round == 2, do: restart()}], memory: [{name: round, initial: -1, update: memory.round + 1}]")

	expect(t, "latency", each(play(t, pipeline.New(doc, rules), 4), latency), []int64{0, 0, 90, 30})
}

func TestANewDocumentKeepsTheQueueAndItsAge(t *testing.T) {
	rules := ruleset(t, "["+startRule+"]")
	p := pipeline.New(document(t, "simulation: {initial: {queue: 0, latency: 0}}"), rules)
	play(t, p, 10)

	p = reload(t, p, document(t, "simulation: {latency: wait, arrivals: 7}"), rules)
	rounds := play(t, p, 2)

	expect(t, "queue", each(rounds, queue), []int64{807, 814})
	expect(t, "latency", each(rounds, latency), []int64{660, 720})
}

// BenchmarkGrowthOfAFullQueue restarts a pipeline that processes nothing, so that items go back on a queue whose oldest grow ever older.
func BenchmarkGrowthOfAFullQueue(b *testing.B) {
	doc := document(b, "simulation: {latency: wait, queueLimit: 1000}")
	rules := ruleset(b, `[{name: r, when: "time.round % 5 == 0", do: "restart()"}]`)

	growthtest.Tenfold(b, 10_000, func(rounds int) func() error {
		return func() error {
			return pipeline.NewGroup(nil, pipeline.Member{Document: doc, Ruleset: rules}).Run(int64(rounds), &pipeline.Outcome{}, nil)
		}
	})
}
