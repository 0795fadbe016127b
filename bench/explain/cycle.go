package explain

import (
	"iter"
	"slices"

	"github.com/watchbill/watchbill/bench/internal/history"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A turn is a round in which the controller goes back on itself: it takes workers
// away after adding some, or restarts, or restores. A cycle has a turn in each lap.
const (
	slowestGap   = 120 // turns further apart are separate events
	suspectTurns = 4   // so many in the run call for an experiment
	provingTurns = 5   // so many in the experiment make a cycle
	enoughTurns  = 16  // so many end the experiment
	mostProbes   = 8

	fastLap   = 12  // rounds
	busyShare = 0.4 // of the rounds have a change
)

// A cycle is one that a controller keeps up in a world that does not change.
type cycle struct {
	period int
	// exact is true if the controller's deeds repeat to the letter.
	exact bool
	// lap is the mean number of rounds from turn to turn.
	lap float64
	// rules are those that act in it.
	rules []int
	// stale lists the fields whose readings were out of date for most of its actions.
	stale []string
	// least and most are the workers that it swings between.
	least, most int64

	disrupts, busy, late bool
}

// counts tells an oscillation from the slow, harmless hunting that any controller
// with whole workers shows when the load falls between two numbers of them.
func (c *cycle) counts() bool {
	return c != nil && (c.lap <= fastLap || c.disrupts || c.busy || c.late || len(c.stale) > 0)
}

// A turnFinder remembers whether workers were last added or taken away.
type turnFinder struct{ rising bool }

func (f *turnFinder) isTurn(round *history.Round) bool {
	turn := false

	for _, move := range round.Moves {
		turn = turn || disrupts(move) || f.rising && move.WorkersAfter < move.WorkersBefore
		if move.WorkersAfter != move.WorkersBefore {
			f.rising = move.WorkersAfter > move.WorkersBefore
		}
	}

	return turn
}

func disrupts(move pipeline.Move) bool {
	return move.Action == spec.ActionRestart || move.Action == spec.ActionRestore
}

// turns returns the indexes of the rounds that are turns.
func turns(rounds []history.Round) []int {
	var (
		finder turnFinder
		found  []int
	)

	for i := range rounds {
		if finder.isTurn(&rounds[i]) {
			found = append(found, i)
		}
	}

	return found
}

// A span is the rounds from one index to another, both included.
type span struct{ from, to int }

// suspects returns the stretches of the run in which turns follow each other
// within maxGap rounds, and the target stays as it is.
func (e *examination) suspects(maxGap int) []span {
	var (
		found []span
		run   []int
	)

	for _, turn := range turns(e.rounds) {
		if len(run) > 0 {
			last := run[len(run)-1]
			steady := func(r *history.Round) bool { return r.TargetClosed == e.rounds[turn].TargetClosed }

			if turn-last > maxGap || !all(e.rounds[last:turn], steady) {
				run = nil
			}
		}

		if run = append(run, turn); len(run) >= suspectTurns {
			found = append(found, span{run[len(run)-suspectTurns], turn})
		}
	}

	return found
}

// spells returns the stretches of the run that keep the pace of the examination's cycle, each from its first lap's start.
func (e *examination) spells() []span {
	var spells []span

	lap := int(e.cycle.lap)

	for _, s := range e.suspects(3*lap + 3) {
		if last := len(spells) - 1; last >= 0 && s.from <= spells[last].to {
			spells[last].to = s.to
		} else {
			spells = append(spells, span{max(0, s.from-lap+1), s.to})
		}
	}

	return spells
}

// findCycle holds the world still at some of the suspect stretches, the tightest
// among them, and returns the cycle that goes on; one that counts, if any does.
func (e *examination) findCycle() *cycle {
	suspects := e.suspects(slowestGap)
	if len(suspects) == 0 {
		return nil
	}

	chosen := []span{slices.MinFunc(suspects, func(a, b span) int { return (a.to - a.from) - (b.to - b.from) })}
	for _, i := range spaced(len(suspects), mostProbes) {
		chosen = append(chosen, suspects[i])
	}

	slices.SortFunc(chosen, func(a, b span) int { return a.from - b.from })

	var (
		mild    *cycle
		scratch pipeline.Outcome
	)

	replay := pipeline.New(e.doc, e.ruleset)

	for _, s := range slices.Compact(chosen) {
		for replay.Round() <= int64(s.from) {
			_ = replay.Step(&scratch) // these rounds have run once without an error
		}

		still := e.holdStill(replay, meanArrivals(e.rounds[s.from:s.to+1]), e.rounds[s.from].TargetClosed)

		// An experiment whose laps are longer than the whole stretch shows some other cycle than the run did.
		found := e.probeCycle(still, min(slowestGap, s.to-s.from+fastLap))
		if found.counts() {
			return found
		}

		if found != nil {
			mild = found
		}
	}

	return mild
}

// relapsesUnder reports whether another ruleset ends in a cycle when the world stays for long as it was in the first bad round.
func (e *examination) relapsesUnder(ruleset *controller.Ruleset) bool {
	onset := slices.Index(e.badRounds(), true)
	if onset < 0 {
		return false
	}

	other := &examination{finding: finding{doc: e.doc}, ruleset: ruleset}

	p := pipeline.New(e.doc, ruleset)
	if _, err := history.Record(p, int64(onset+1)); err != nil {
		return true
	}

	arrivals := meanArrivals(e.rounds[onset:min(onset+fastLap, len(e.rounds))])

	x := other.probe(other.holdStill(p, arrivals, e.rounds[onset].TargetClosed), func(*history.Round) bool { return false })
	if x.err != nil {
		return true
	}

	return experiment{rounds: x.rounds[tailRounds:], stale: x.stale[tailRounds:]}.cycle(ruleset).counts()
}

// An experiment is the rounds of a pipeline in a world held still.
type experiment struct {
	rounds []history.Round
	// stale has, for each round, the fields that were not read in it and had changed since they were.
	stale [][]int
	err   error
}

// probe runs p until enough is true of a round, or for probeRounds.
func (e *examination) probe(p *pipeline.Pipeline, enough func(*history.Round) bool) experiment {
	const usualRounds = calmRounds + 20

	var scratch pipeline.Outcome

	x := experiment{rounds: make([]history.Round, 0, usualRounds), stale: make([][]int, 0, usualRounds)}
	fields := e.ruleset.Fields()
	truth := make([]controller.Value, len(fields))

	for len(x.rounds) < probeRounds {
		for i, field := range fields {
			truth[i] = p.Field(field)
		}

		round, err := history.Step(p, &scratch)
		if x.err = err; err != nil {
			break
		}

		var stale []int

		for i, field := range fields {
			// The workers change by the controller's own actions, which it knows of without a read.
			if field != spec.FieldWorkers && !slices.Contains(scratch.Read, i) && p.LastRead(i) != truth[i] {
				stale = append(stale, field)
			}
		}

		x.rounds, x.stale = append(x.rounds, round), append(x.stale, stale)

		if enough(&x.rounds[len(x.rounds)-1]) {
			break
		}
	}

	return x
}

// probeCycle runs p for as long as turns come within maxGap rounds of each other.
func (e *examination) probeCycle(p *pipeline.Pipeline, maxGap int) *cycle {
	var (
		finder       turnFinder
		count, since int
	)

	return e.probe(p, func(round *history.Round) bool {
		if since++; finder.isTurn(round) {
			count, since = count+1, 0
		}

		return count >= enoughTurns || since > maxGap
	}).cycle(e.ruleset)
}

// cycle describes the experiment's cycle, or returns nil if it has none or it is dying away.
func (x experiment) cycle(ruleset *controller.Ruleset) *cycle {
	at := turns(x.rounds)
	if len(at) < provingTurns {
		return nil
	}

	first, second, third := at[1]-at[0], at[2]-at[1], at[3]-at[2]
	if slowing := 2*second >= 3*first && 2*third >= 3*second && at[4]-at[3] >= third; slowing && len(at) < enoughTurns {
		return nil
	}

	// The first lap may still be on its way in, and the last on its way out.
	at = at[1 : len(at)-1]
	from, to, laps := at[0]+1, at[len(at)-1]+1, len(at)-1

	c := &cycle{lap: float64(to-from) / float64(laps)}
	c.measure(x.rounds[from:to], x.stale[from:to], ruleset, laps)

	if c.period, c.exact = exactPeriod(x.rounds[from:to]); !c.exact {
		c.period = int(c.lap + 0.5)
	}

	return c
}

func (c *cycle) measure(rounds []history.Round, stale [][]int, ruleset *controller.Ruleset, laps int) {
	rules, fields := ruleset.Rules(), spec.Schema().Fields
	acts, staleActs := make([]int, len(rules)), make([]int, len(fields))
	busy, late := 0, 0

	c.least = rounds[0].Workers

	for i := range rounds {
		round := &rounds[i]

		for rule, move := range movesByRule(round, rules) {
			if matters(move) {
				acts[rule]++
				c.disrupts = c.disrupts || disrupts(move)
				c.least, c.most = min(c.least, move.WorkersAfter), max(c.most, move.WorkersAfter)
			}
		}

		if slices.ContainsFunc(round.Moves, matters) {
			busy++

			for _, field := range stale[i] {
				staleActs[field]++
			}
		}

		late += int(round.Totals.ExceededRounds)
	}

	c.busy, c.late = float64(busy) >= busyShare*float64(len(rounds)), 2*late >= len(rounds)

	for rule, count := range acts {
		if count > 0 && 3*count >= laps {
			c.rules = append(c.rules, rule)
		}
	}

	for field, count := range staleActs {
		if 3*count >= 2*busy {
			c.stale = append(c.stale, fields[field].Name)
		}
	}
}

// movesByRule pairs a round's moves with the rules that made them.
func movesByRule(round *history.Round, rules []controller.RuleInfo) iter.Seq2[int, pipeline.Move] {
	return func(yield func(int, pipeline.Move) bool) {
		moves := round.Moves

		for _, rule := range round.Fired {
			if rules[rule].Action == "" {
				continue
			}

			if !yield(rule, moves[0]) {
				return
			}

			moves = moves[1:]
		}
	}
}

// exactPeriod returns the least shift under which the controller's deeds repeat, at least twice over.
func exactPeriod(rounds []history.Round) (int, bool) {
	alike := func(a, b history.Round) bool { return a.Workers == b.Workers && slices.Equal(a.Moves, b.Moves) }

	for period := 1; 2*period <= len(rounds); period++ {
		if slices.EqualFunc(rounds[period:], rounds[:len(rounds)-period], alike) {
			return period, true
		}
	}

	return 0, false
}
