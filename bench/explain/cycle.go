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
	suspectTurns = 3   // so many in the run call for an experiment, as do two needless restarts
	provingTurns = 5   // so many in the experiment make a cycle
	enoughTurns  = 16  // so many end the experiment
	mostProbes   = 8

	fastLap   = 12  // rounds
	noisyLap  = 8   // rounds, for a cycle that is irregular, as noise makes it
	idleLap   = 60  // rounds, for a cycle that no backlog drives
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
	// stale lists the fields on whose old readings it acts again and again.
	stale []string
	// least and most are the workers that it swings between.
	least, most int64

	// idle is true if the queue is empty throughout, so that its fewest workers would do.
	idle                 bool
	disrupts, busy, late bool
}

// counts tells an oscillation from the slow, harmless hunting that any controller
// with whole workers shows when the load falls between two numbers of them.
func (c *cycle) counts() bool {
	if c == nil {
		return false
	}

	fast := c.lap <= noisyLap || c.exact && (c.lap <= fastLap || c.idle && c.lap < idleLap)

	return fast || c.disrupts || c.busy || c.late || len(c.stale) > 0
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
		} else if len(run) == 2 && restartsNeedlessly(&e.rounds[run[0]]) && restartsNeedlessly(&e.rounds[turn]) {
			found = append(found, span{run[0], turn})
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
			from := s.from
			for from > max(0, s.from-lap+1) && e.rounds[from-1].TargetClosed == e.rounds[from].TargetClosed {
				from--
			}

			spells = append(spells, span{from, s.to})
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
	c.measure(x.rounds[from:to], ruleset, laps)
	c.stale = staleFields(x.rounds[from:to], x.readings[from:to])

	if c.period, c.exact = exactPeriod(x.rounds[from:to]); !c.exact {
		c.period = int(c.lap + 0.5)
	}

	return c
}

func (c *cycle) measure(rounds []history.Round, ruleset *controller.Ruleset, laps int) {
	rules := ruleset.Rules()
	acts := make([]int, len(rules))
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
		}

		late += int(round.Totals.ExceededRounds)
	}

	c.busy, c.late = float64(busy) >= busyShare*float64(len(rounds)), 2*late >= len(rounds)
	c.idle = all(rounds, func(round *history.Round) bool { return round.Queue == 0 })

	for rule, count := range acts {
		if count > 0 && 3*count >= laps {
			c.rules = append(c.rules, rule)
		}
	}
}

// staleFields returns the fields for which two thirds of the rounds that act use a reading
// that was acted on before, and one third a reading that is no longer true. A controller that
// reads seldom, but waits for a new reading before it acts again, has none.
func staleFields(rounds []history.Round, used []readings) []string {
	var stale []string

	for index, field := range spec.Schema().Fields {
		var acts, reused, outdated uint64

		for i := range rounds {
			if slices.ContainsFunc(rounds[i].Moves, matters) {
				acts++
				reused += used[i].reused >> index & 1
				outdated += used[i].outdated >> index & 1
			}
		}

		if 3*reused >= 2*acts && 3*outdated >= acts {
			stale = append(stale, field.Name)
		}
	}

	return stale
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
