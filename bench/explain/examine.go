package explain

import (
	"cmp"
	"context"
	"slices"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/internal/review"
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
	// cycle is the controller's own cycle. Under Settles it is a schedule, or too slow and small to be an oscillation.
	cycle *cycle

	sum              bench.Sum
	needlessRestarts int64
	fired            []bool // by rule
}

// An examination is a finding with the rounds behind it.
type examination struct {
	finding

	ctx     context.Context
	scratch pipeline.Outcome
	ruleset *controller.Ruleset
	rounds  []keptRound
	// afterRun is the rounds after the run, if it takes them to show the cycle.
	afterRun []keptRound
}

// examine runs one pipeline, and the experiments that its rounds call for. If ctx ends, the result means nothing.
func examine(ctx context.Context, doc *spec.Pipeline, ruleset *controller.Ruleset) *examination {
	e := &examination{finding: finding{doc: doc, verdict: Settles}, ctx: ctx, ruleset: ruleset}
	p := pipeline.New(doc, ruleset)

	rounds, err := e.experiment(p, int(doc.Spec.Simulation.Rounds), nil)
	e.rounds, e.sum = rounds, bench.SumOf(&doc.Spec, p.Totals(), p.Round(), p.Period().WorkerRounds)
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
	if e.cycle.isOscillation() {
		e.verdict = Oscillates
	}

	e.lookAhead(p)

	if e.verdict == Oscillates && e.settlesWithoutSchedule() {
		e.verdict, e.cycle.scheduled, e.afterRun = Settles, true, nil
	}

	return e
}

// ScheduleParam is the name of a bool param with which a ruleset lets its schedule be turned off.
const ScheduleParam = "followsSchedule"

// settlesWithoutSchedule reports whether the ruleset has a schedule to turn off, and does not oscillate without it.
func (e *examination) settlesWithoutSchedule() bool {
	isOn := func(p controller.Param) bool { return p.Name == ScheduleParam && p.Default == controller.Bool(true) }
	if !slices.ContainsFunc(e.ruleset.Params(), isOn) {
		return false
	}

	without, err := e.ruleset.With(controller.Setting{Name: ScheduleParam, Value: controller.Bool(false)})

	return err == nil && examine(e.ctx, e.doc, without).verdict != Oscillates
}

func (e *examination) count() {
	e.fired = make([]bool, len(e.ruleset.Rules()))

	for i := range e.rounds {
		round := &e.rounds[i]

		for _, rule := range round.fired {
			e.fired[rule] = true
		}

		for _, move := range round.moves {
			if review.NeedlessRestart(move) {
				e.needlessRestarts++
			}
		}
	}
}

// lookAhead carries on from the run's end under steady, easy conditions, to see whether the pipeline would ever recover.
func (e *examination) lookAhead(end *pipeline.Pipeline) {
	arrivals := float64(e.doc.Spec.Simulation.Arrivals)
	if e.doc.Spec.Simulation.Load.Trace != nil {
		arrivals = meanArrivals(e.rounds)
	}

	calm, enoughCalm := 0, calmRounds+e.reactionTime()
	ahead, err := e.experiment(steady(end, e.ruleset, arrivals, false), e.experimentLength(), func(round *keptRound) bool {
		calm++

		if exceeds(round) || processesNothing(round) || round.Starting > 0 || acts(round) {
			calm = 0
		}

		return calm >= enoughCalm
	})

	switch {
	case calm >= enoughCalm:
	case err != nil && e.verdict == Settles:
		e.verdict, e.cause = Unknown, "would stall after its run, in "+err.Error()
	case err == nil:
		e.judgeTail(ahead)
	}

	if e.verdict == Settles {
		e.judgeWideCycle(e.findWideCycle(e.rounds, end, arrivals), nil)
	}

	if e.verdict == Settles && calm < enoughCalm {
		e.judgeWideCycle(e.findWideCycle(ahead, end, arrivals), ahead)
	}

	if e.verdict == Settles && end.World().TargetClosed {
		if held := e.steadyCycle(steady(end, e.ruleset, arrivals, true), longestGap); held.isOscillation() {
			e.verdict, e.cause = Unknown, "ends its run in maintenance, and would begin to cycle if that went on; give it more rounds"
		}
	}
}

// judgeWideCycle takes in a wide cycle, if there is one, and the rounds after the run if it takes them to show it.
func (e *examination) judgeWideCycle(wide *cycle, afterRun []keptRound) {
	if wide.isOscillation() {
		e.verdict, e.afterRun = Oscillates, afterRun
	}

	e.cycle = cmp.Or(wide, e.cycle)
}

// judgeTail judges an experiment that never came to rest.
func (e *examination) judgeTail(ahead []keptRound) {
	tail := ahead[len(ahead)-e.tailLength():]
	last := &tail[len(tail)-1]

	// A pipeline that keeps retrying a migration is not stuck, though nothing gets processed.
	if all(tail, processesNothing) && (last.Migration.To == 0 || share(tail, restores) == 0) {
		e.markStuck(whyNothingIsProcessed(last))

		return
	}

	if e.verdict == Oscillates {
		return
	}

	switch found := e.cycleOf(ahead); {
	case found.isOscillation():
		e.verdict, e.cycle, e.afterRun = Oscillates, found, ahead
	case all(tail, exceeds) && last.Queue >= tail[0].Queue:
		e.markStuck(overload(last))
	case len(reversals(tail)) == 0 && tail[0].Workers != last.Workers && last.Workers != tail[len(tail)-calmRounds].Workers:
		e.verdict, e.cause = Unknown, "neither settles nor repeats itself: its number of workers keeps moving in one direction"
	}
}

func (e *examination) markStuck(o *obstacle) { e.verdict, e.cause, e.obstacle = Stuck, o.cause, o }

// badRounds marks the rounds of the run in which the problem shows.
func (e *examination) badRounds() []bool {
	bad := make([]bool, len(e.rounds))

	switch {
	case e.verdict == Stuck:
		for i := len(bad) - 1; i >= 0 && e.obstacle.shows(&e.rounds[i]); i-- {
			bad[i] = true
		}
	case e.verdict == Oscillates && e.afterRun == nil:
		for _, episode := range e.episodes() {
			for i := episode.from; i <= episode.to; i++ {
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

// noOpRules returns the rules that, in most rounds, start what runs or scale to the workers already there.
func (e *examination) noOpRules() []int {
	return rulesWith(e.rounds, e.ruleset.Rules(), len(e.rounds)/2+1, func(move pipeline.Move) bool {
		return !hasEffect(move) && move.Action != spec.ActionBackup
	})
}
