package explain

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A finding is what is kept of one pipeline's examination.
type finding struct {
	setup *setup
	// member is the index of doc in the setup.
	member int
	doc    *spec.Pipeline

	conclusion
	// examined is true if the conclusion comes from the pipeline's own experiments, and estimated if from those of a similar member.
	// With neither, the run of its whole environment was enough.
	examined, estimated bool
	// heldBack is set for a member that would recover with no limits, and does not with them. It is the tail that shows that.
	heldBack *tail

	sum              bench.Sum
	needlessRestarts int64
	fired            []bool // by rule
}

func newFinding(s *setup, member int) finding {
	return finding{setup: s, member: member, doc: s.members[member].Document, conclusion: conclusion{verdict: Settles}}
}

// A conclusion is a verdict with its reasons.
type conclusion struct {
	verdict Verdict
	// cause completes "the pipeline ..." for Stuck, Starved and Unknown.
	cause string
	// obstacle is set for Stuck.
	obstacle *obstacle
	// failed is true if a rule failed in the run itself.
	failed bool
	// cycle is the controller's own cycle. Under Settles it is a schedule, or too slow and small to be an oscillation.
	cycle *cycle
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

func newExamination(ctx context.Context, s *setup, member int) *examination {
	return &examination{finding: newFinding(s, member), ctx: ctx, ruleset: s.members[member].Ruleset}
}

// examine runs a setup, and the experiments that one member's rounds call for. If ctx ends, the result means nothing.
func examine(ctx context.Context, s *setup, member int) *examination {
	e := newExamination(ctx, s, member)
	e.examined = true

	end, err := e.run()
	if err != nil {
		e.markStalled(err, true)

		return e
	}

	if e.doc.Spec.Suspend {
		e.verdict, e.cause = Unknown, "is suspended, so no rule runs"

		return e
	}

	e.cycle = e.findCycle()
	if e.cycle.isOscillation() {
		e.verdict = Oscillates
	}

	e.lookAhead(end)

	if e.verdict == Oscillates && e.settlesWithoutSchedule() {
		e.verdict, e.cycle.scheduled, e.afterRun = Settles, true, nil
	}

	return e
}

// revisit returns the examination behind a finding.
func (f *finding) revisit(ctx context.Context) *examination {
	e := newExamination(ctx, f.setup, f.member)

	if f.examined {
		e = examine(ctx, f.setup, f.member)
	} else {
		e.conclusion = f.conclusion
		_, _ = e.run() // The conclusion has any stall.
	}

	e.heldBack = f.heldBack

	return e
}

// markStalled takes in the error of a round, in the run or after it.
func (f *finding) markStalled(err error, inRun bool) {
	f.verdict, f.failed, f.cause = Unknown, inRun, "would stall after its run"
	if inRun {
		f.cause = "stalls"
	}

	stall, isStall := errors.AsType[*pipeline.StallError](err)

	switch {
	case !isStall: // The context has ended.
	case stall.Pipeline != f.doc.Metadata.Name:
		f.cause += " with its environment, since " + stall.Error()
	case inRun:
		f.cause += " in " + stall.Err.Error()
	default:
		f.cause += ", in " + stall.Err.Error()
	}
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

	return err == nil && examine(e.ctx, e.setup.under(without), e.member).verdict != Oscillates
}

// run keeps and counts the rounds of the run itself, and returns the group at its end.
func (e *examination) run() (end *pipeline.Group, err error) {
	end = e.setup.start()
	e.rounds, err = e.experiment(end, e.setup.runRounds(), nil)
	e.sum, e.fired = bench.SumOfRun(end.Member(e.member)), make([]bool, len(e.ruleset.Rules()))

	for i := range e.rounds {
		markFired(e.fired, &e.rounds[i])
		e.needlessRestarts += needlessRestarts(&e.rounds[i])
	}

	return end, err
}

// lookAhead carries on from the run's end under steady, easy conditions, to see whether the pipeline would ever recover.
func (e *examination) lookAhead(end *pipeline.Group) {
	arrivals, calm, enoughCalm := e.nominalArrivals(), 0, e.setup.enoughCalm()

	ahead, err := e.experiment(e.setup.steady(end, arrivals, false), e.setup.experimentLength(), func(round *keptRound) bool {
		calm = calmAfter(calm, round)

		return calm >= enoughCalm
	})

	switch {
	case calm >= enoughCalm:
	case err != nil && e.verdict == Settles:
		e.markStalled(err, false)
	case err == nil:
		e.judgeTail(ahead)
	}

	if e.verdict == Settles {
		e.judgeWideCycle(e.findWideCycle(e.rounds, end, arrivals), nil)
	}

	if e.verdict == Settles && calm < enoughCalm {
		e.judgeWideCycle(e.findWideCycle(ahead, end, arrivals), ahead)
	}

	if e.verdict == Settles && end.Member(e.member).World().TargetClosed {
		if held := e.steadyCycle(e.setup.steady(end, arrivals, true), longestGap); held.isOscillation() {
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
	tail := ahead[len(ahead)-e.setup.tailLength():]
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
	case len(reversals(tail)) == 0 && tail[0].Asked() != last.Asked() && last.Asked() != tail[len(tail)-calmRounds].Asked():
		e.verdict, e.cause = Unknown, "neither settles nor repeats itself: its number of workers keeps moving in one direction"
	}
}

func (f *finding) markStuck(o *obstacle) { f.verdict, f.cause, f.obstacle = Stuck, o.cause, o }

// badRounds marks the rounds of the run in which the problem shows.
func (e *examination) badRounds() []bool {
	bad := make([]bool, len(e.rounds))

	switch {
	case e.verdict == Stuck:
		for i := len(bad) - 1; i >= 0 && e.obstacle.shows(&e.rounds[i]); i-- {
			bad[i] = true
		}
	case e.verdict.blamesLimits():
		for i := len(bad) - 1; i >= 0 && (i >= e.setup.lastTenth().from || exceeds(&e.rounds[i])); i-- {
			bad[i] = exceeds(&e.rounds[i]) && !e.rounds[i].TargetClosed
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
