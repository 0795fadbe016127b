package pipeline_test

import (
	"strings"
	"testing"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
)

func ready(r round) int64    { return r.Ready() }
func exceeded(r round) int64 { return r.totals.ExceededRounds }

// reads returns what a ruleset that names one field reads of it, round by round.
func reads(t *testing.T, field, simulation string, rounds int) (values []string) {
	t.Helper()

	p := pipeline.New(document(t, "simulation: {%s}", simulation), ruleset(t, "[{name: look, when: double("+field+") < 0.0, hold: true}]"))

	for range rounds {
		play(t, p, 1)
		values = append(values, p.LastRead(0).String())
	}

	return values
}

func TestWorkersArePaidForAtOnceAndWorkAfterTheirStartup(t *testing.T) {
	// 61 s is 3 rounds of 30 s. Of the 2 + 3 added in rounds 0 and 1, round 2 removes two of the newer.
	doc := document(t, "simulation: {roundLength: 30s, startup: 61s, initial: {workers: 1}}")
	p := pipeline.New(doc, ruleset(t, `[{name: plan, when: memory.round < 3, do: "scale(memory.round == 0 ? 3 : memory.round == 1 ? 6 : 4)"}],
		memory: [{name: round, initial: -1, update: memory.round + 1}]`))
	rounds := play(t, p, 6)

	expect(t, "workers", each(rounds, workers), []int64{3, 6, 4, 4, 4, 4})
	expect(t, "ready", each(rounds, ready), []int64{1, 1, 1, 3, 4, 4})
	expect(t, "processed", each(rounds, processed), []int64{40, 40, 40, 120, 160, 160})
	expect(t, "period", p.Period().WorkerRounds, 25)
}

func TestARoundThatDropsItemsIsExceeded(t *testing.T) {
	doc := document(t, "simulation: {queueLimit: 0, initial: {workers: 2, queue: 0}, load: {trace: {values: [80, 95, 10]}}}")
	p := pipeline.New(doc, ruleset(t, "["+startRule+"]"))
	rounds := play(t, p, 3)

	expect(t, "queue", each(rounds, queue), []int64{0, 0, 0})
	expect(t, "exceeded", each(rounds, exceeded), []int64{0, 1, 0})
	expect(t, "dropped", p.Totals().Dropped, 15)
}

func TestWhatAControllerReads(t *testing.T) {
	const world = "initial: {workers: 2, queue: 0}, load: {trace: {values: [20, 40, 60, 80, 100]"

	for _, test := range []struct {
		field, simulation string
		want              []string
	}{
		{"pipeline.arrivals", world + "}}", []string{"null", "20", "40", "60", "80"}},
		{"pipeline.arrivals", world + "}}, metricDelay: 61s", []string{"null", "null", "null", "20", "40"}},
		{"pipeline.arrivals", world + "}}, currentArrivals: true", []string{"20", "40", "60", "80", "100"}},
		{"pipeline.arrivals", world + "}}, currentArrivals: true, metricDelay: 1m", []string{"null", "20", "40", "60", "80"}},
		{"pipeline.arrivals", world + "}}, incidents: [{kind: metricOutage, at: 1, rounds: 2}]", []string{"null", "null", "null", "60", "80"}},
		{"pipeline.arrivals", world + ", missing: [{from: 1, to: 2}]}}", []string{"null", "20", "null", "null", "80"}},
		{"pipeline.arrivals", world + ", missing: [{from: 1, to: 1}]}}, metricDelay: 1m", []string{"null", "null", "20", "null", "60"}},
		{"pipeline.workers", world + "}}, incidents: [{kind: metricOutage, at: 0}]", []string{"2", "2"}},
		{"pipeline.utilization", world + "}}", []string{"null", "0.25", "0.5", "0.75", "1.0", "1.0"}},
		{"pipeline.dropped", world + "}}, queueLimit: 5", []string{"null", "0", "0", "0", "0", "15"}},
		{"pipeline.utilization", world + "}}, metricDelay: 2m", []string{"null", "null", "null", "0.25", "0.5"}},
		{"pipeline.utilization", "initial: {workers: 4, queue: 0}", []string{"null", "0.5"}},
		{"pipeline.arrivals", "", []string{"null", "80"}},
		{"pipeline.processed", "", []string{"null", "0"}},
		{"pipeline.processed", "metricDelay: 1m", []string{"null", "null", "0"}},
		{"pipeline.queue", "", []string{"400", "480"}},
		{"pipeline.queue", "metricDelay: 2m", []string{"400", "400", "400", "480"}},
		{"pipeline.latency", "metricDelay: 1m, initial: {latency: 7s}", []string{"7", "7", "360"}},
		{"pipeline.signal1", "signals: [{values: [3, 4, 5]}], metricDelay: 2m", []string{"null", "null", "3", "4"}},
		{"pipeline.signal1", "signals: [{values: [3, 4, 5], missing: [{from: 1, to: 1}]}]", []string{"3", "null", "5", "3"}},
		{"pipeline.signal2", "signals: [{values: [3]}]", []string{"null"}},
	} {
		expect(t, test.field+" under "+test.simulation, reads(t, test.field, test.simulation, len(test.want)), test.want)
	}
}

func TestWhatNeedsAMissingFieldWaits(t *testing.T) {
	doc := document(t, "simulation: {initial: {workers: 0, queue: 0}, incidents: [{kind: metricOutage, at: 2, rounds: 2}]}")
	p := pipeline.New(doc, ruleset(t, `[{name: grow, when: pipeline.queue >= 0, do: scale(pipeline.workers + 1)}],
		memory: [{name: seen, initial: -1, update: pipeline.queue}]`))

	expect(t, "workers", each(play(t, p, 4), workers), []int64{1, 2, 2, 2})
	expect(t, "memory", p.Save().Controller.Memory["seen"], controller.Int(40))
	expect(t, "workers afterwards", each(play(t, p, 1), workers), []int64{3})
}

func TestAWindowHoldsOnlyWhatWasMeasured(t *testing.T) {
	// Four workers are half busy from the start, so none is to spare.
	doc := document(t, "simulation: {metricDelay: 2m, initial: {workers: 4, queue: 0}}")
	p := pipeline.New(doc, ruleset(t, `[{name: shrink, when: windows.busy.mean < 0.5, do: scale(1)}],
		windows: [{name: busy, seconds: 600, of: pipeline.utilization}]`))

	expect(t, "workers", each(play(t, p, 5), workers), []int64{4, 4, 4, 4, 4})
	expect(t, "entries", len(p.Save().Controller.Windows["busy"]), 2)
}

func TestAnotherDelayReadsOnlyWhatWasKept(t *testing.T) {
	// Nothing is processed. Round r brings r+1 items, so it leaves 1, 3, 6, 10, 15, 21, 28 and 36.
	const simulation = "simulation: {initial: {queue: 0}, load: {trace: {values: [1, 2, 3, 4, 5, 6, 7, 8, 9]}}, currentArrivals: true, metricDelay: %s}"

	rules := ruleset(t, "[{name: look, when: pipeline.queue + pipeline.arrivals < 0, hold: true}]")

	for _, test := range []struct{ from, to, want string }{
		{"0s", "2m", "null/null null/5 15/6 21/7"},
		{"1m", "3m", "null/null null/4 10/5 15/6"},
		{"3m", "1m", "10/5 15/6 21/7 28/8"},
		{"2m", "0s", "15/6 21/7 28/8 36/9"},
	} {
		p := pipeline.New(document(t, simulation, test.from), rules)
		play(t, p, 5)

		var got []string

		for range 4 {
			p = reload(t, p, document(t, simulation, test.to), rules) // any round may be another node's
			play(t, p, 1)

			read := p.Save().Controller.Read
			got = append(got, read["pipeline.queue"].String()+"/"+read["pipeline.arrivals"].String())
		}

		expect(t, "queue/arrivals after "+test.from+" became "+test.to, strings.Join(got, " "), test.want)
	}
}
