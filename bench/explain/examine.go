package explain

import (
	"slices"

	"github.com/watchbill/watchbill/bench/internal/audit"
	"github.com/watchbill/watchbill/bench/internal/history"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A finding is what is kept of one pipeline's examination.
type finding struct {
	doc     *spec.Pipeline
	verdict Verdict
	// cause completes "the pipeline ..." for Stuck and Unknown.
	cause string
	// obstacle is set for Stuck.
	obstacle *obstacle
	// failed is true if a rule failed in the run itself.
	failed bool
	// cycle is a self-made cycle. Under Settles it is one too slow and mild to count.
	cycle *cycle

	totals                         pipeline.Totals
	workerRounds, needlessRestarts int64
	fired                          []bool // by rule
}

// An examination is a finding with the rounds behind it.
type examination struct {
	finding

	ruleset *controller.Ruleset
	rounds  []history.Round
	// sequel is the rounds after the run, if it takes them to show the cycle.
	sequel []history.Round
}

// examine runs one pipeline, and the experiments that its rounds call for.
func examine(doc *spec.Pipeline, ruleset *controller.Ruleset) *examination {
	e := &examination{finding: finding{doc: doc, verdict: Settles}, ruleset: ruleset}
	p := pipeline.New(doc, ruleset)

	rounds, err := history.Record(p, longestRun)
	e.rounds, e.totals = rounds, p.Totals()
	e.count()

	if err != nil {
		e.verdict, e.failed, e.cause = Unknown, true, "stalls in "+err.Error()

		return e
	}

	if doc.Spec.Suspend {
		e.verdict, e.cause = Unknown, "is suspended, so no rule runs"

		return e
	}

	e.cycle = e.findCycle()
	if e.cycle.counts() {
		e.verdict = Oscillates
	}

	e.lookAhead(p)

	return e
}

func (e *examination) count() {
	e.fired = make([]bool, len(e.ruleset.Rules()))

	for i := range e.rounds {
		round := &e.rounds[i]
		e.workerRounds += round.Workers

		for _, rule := range round.Fired {
			e.fired[rule] = true
		}

		for _, move := range round.Moves {
			if audit.NeedlessRestart(move) {
				e.needlessRestarts++
			}
		}
	}
}

// lookAhead carries on from the run's end under easy conditions, to see whether the pipeline would ever come right.
func (e *examination) lookAhead(end *pipeline.Pipeline) {
	arrivals := float64(e.doc.Spec.Simulation.Arrivals)
	if e.doc.Spec.Simulation.Load.Trace != nil {
		arrivals = meanArrivals(e.rounds)
	}

	calm := 0
	ahead := e.probe(e.holdStill(end, arrivals, false), func(round *history.Round) bool {
		if calm++; round.Totals.ExceededRounds > 0 || idles(round) || slices.ContainsFunc(round.Moves, matters) {
			calm = 0
		}

		return calm >= calmRounds
	})

	switch {
	case calm >= calmRounds:
	case ahead.err != nil && e.verdict == Settles:
		e.verdict, e.cause = Unknown, "would stall after its run, in "+ahead.err.Error()
	case ahead.err == nil:
		e.judgeTail(ahead)
	}

	if e.verdict == Settles && end.World().TargetClosed {
		if held := e.probeCycle(e.holdStill(end, arrivals, true), slowestGap); held.counts() {
			e.verdict, e.cause = Unknown, "ends its run in maintenance, and would begin to cycle if that went on; give it more rounds"
		}
	}
}

// judgeTail judges an experiment that never came to rest.
func (e *examination) judgeTail(ahead experiment) {
	tail := ahead.rounds[len(ahead.rounds)-tailRounds:]
	last := &tail[len(tail)-1]

	// A migration that is undone and begun again is no dead end, though nothing gets processed.
	if all(tail, idles) && (last.Migration.To == 0 || !slices.ContainsFunc(tail, restores)) {
		e.stick(whyIdle(last))

		return
	}

	if e.verdict == Oscillates {
		return
	}

	switch found := ahead.cycle(e.ruleset); {
	case found.counts():
		e.verdict, e.cycle, e.sequel = Oscillates, found, ahead.rounds
	case all(tail, exceeds) && last.Queue >= tail[0].Queue:
		e.stick(overload())
	case len(turns(tail)) == 0 && tail[0].Workers != last.Workers && last.Workers != tail[len(tail)-calmRounds].Workers:
		e.verdict, e.cause = Unknown, "neither rests nor repeats itself: its workers keep drifting one way"
	}
}

func (e *examination) stick(o *obstacle) { e.verdict, e.cause, e.obstacle = Stuck, o.cause, o }

// badRounds marks the rounds of the run in which the trouble shows.
func (e *examination) badRounds() []bool {
	bad := make([]bool, len(e.rounds))

	switch {
	case e.verdict == Stuck:
		for i := len(bad) - 1; i >= 0 && e.obstacle.shows(&e.rounds[i]); i-- {
			bad[i] = true
		}
	case e.verdict == Oscillates && e.sequel == nil:
		for _, spell := range e.spells() {
			for i := spell.from; i <= spell.to; i++ {
				bad[i] = true
			}
		}
	case e.verdict == Settles:
		for i := range e.rounds {
			bad[i] = restartsNeedlessly(&e.rounds[i])
		}
	}

	return bad
}

// busywork returns the rules that, in most rounds, start what runs or scale to the workers already there.
func (e *examination) busywork() []int {
	rules := e.ruleset.Rules()
	wasted := make([]int, len(rules))

	for i := range e.rounds {
		for rule, move := range movesByRule(&e.rounds[i], rules) {
			if !matters(move) && move.Action != spec.ActionBackup {
				wasted[rule]++
			}
		}
	}

	var found []int

	for rule, count := range wasted {
		if 2*count > len(e.rounds) {
			found = append(found, rule)
		}
	}

	return found
}

func idles(round *history.Round) bool { return round.Processed == 0 && round.Queue > 0 }

func exceeds(round *history.Round) bool { return round.Totals.ExceededRounds > 0 }

func restartsNeedlessly(round *history.Round) bool {
	return slices.ContainsFunc(round.Moves, audit.NeedlessRestart)
}

func restores(round history.Round) bool {
	return slices.ContainsFunc(round.Moves, func(move pipeline.Move) bool { return move.Action == spec.ActionRestore })
}

// matters is false for a move that leaves the pipeline as it was, as a routine backup does.
func matters(move pipeline.Move) bool {
	switch move.Action {
	case spec.ActionScale:
		return move.WorkersAfter != move.WorkersBefore
	case spec.ActionStart:
		return !move.WasRunning
	default:
		return move.Action != spec.ActionBackup
	}
}

func all(rounds []history.Round, holds func(*history.Round) bool) bool {
	for i := range rounds {
		if !holds(&rounds[i]) {
			return false
		}
	}

	return true
}

func meanArrivals(rounds []history.Round) float64 {
	var sum int64
	for i := range rounds {
		sum += rounds[i].Arrivals
	}

	return float64(sum) / float64(len(rounds))
}
