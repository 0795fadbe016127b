package explain

import (
	"math"
	"slices"

	"github.com/watchbill/watchbill/fleet/spec"
)

const (
	provingReversals = 5  // so many in an experiment make a cycle
	enoughReversals  = 16 // so many end the experiment

	// A cycle is fast up to these lengths, in rounds.
	fastCycle      = 8
	fastExactCycle = 12 // if it repeats exactly
	fastIdleCycle  = 59 // if the queue is also empty throughout

	busyShare      = 0.4 // of the rounds have a change
	lateShare      = 0.5 // of the rounds are over the latency limit
	leastWideSwing = 5   // workers

	shortestSchedule = 8 * 60 * 60 // seconds of model time
)

// A cycle is one that a controller keeps up under steady conditions.
type cycle struct {
	period int
	// exact is true if the controller's actions repeat exactly.
	exact bool
	// length is the mean number of rounds from one reversal to the next.
	length float64
	// rules are those that act in it.
	rules []int
	// stale lists the fields on whose old readings it acts again and again.
	stale []string

	swing
	// busy and late are the shares of its rounds that have a change, and that are over the latency limit.
	busy, late float64
	// idle is true if the queue is empty throughout, and disrupts if it restarts or restores.
	idle, disrupts bool
	// scheduled is true if the rules name the time, and the swing is as slow as a daily schedule, or ends with [ScheduleParam] off.
	// A schedule goes on under a steady load, and fits it badly, through no fault of its own.
	scheduled bool
}

// isOscillation tells an oscillation from the slow, small hunting that any controller
// with whole workers shows when the load falls between two numbers of them.
func (c *cycle) isOscillation() bool {
	if c == nil {
		return false
	}

	fast := c.length <= fastCycle || c.exact && (c.length <= fastExactCycle || c.idle && c.length <= fastIdleCycle)

	fitsBadly := c.isWide() || c.late >= lateShare

	return fast || fitsBadly && !c.scheduled || c.disrupts || c.busy >= busyShare || len(c.stale) > 0
}

// A swing is the range of the workers asked for in some rounds, and the number that their mean load needs.
type swing struct{ least, most, needed int64 }

func (e *examination) swingOf(rounds []keptRound) swing {
	s := swing{least: rounds[0].Asked(), most: rounds[0].Asked()}
	s.needed = int64(math.Ceil(meanArrivals(rounds) / float64(e.doc.Spec.Simulation.PerWorker)))

	for i := range rounds {
		s.widen(&rounds[i])
	}

	return s
}

func (s *swing) widen(round *keptRound) {
	for _, move := range round.moves {
		s.least, s.most = min(s.least, move.WorkersAfter), max(s.most, move.WorkersAfter)
	}
}

// isWide is true if as many workers come and go as the whole load needs.
func (s *swing) isWide() bool { return s.most-s.least >= max(leastWideSwing, s.needed) }

// falls counts the times that the workers drop through the middle of the swing.
func (s *swing) falls(rounds []keptRound) (count int64) {
	for i := range rounds {
		for _, move := range rounds[i].moves {
			if 2*move.WorkersBefore > s.least+s.most && 2*move.WorkersAfter <= s.least+s.most {
				count++
			}
		}
	}

	return count
}

// cycleOf describes an experiment's cycle, or returns nil if it has none or it is dying away.
func (e *examination) cycleOf(experiment []keptRound) *cycle {
	at := reversals(experiment)
	if len(at) < provingReversals || len(at) < enoughReversals && isBackingOff(at) {
		return nil
	}

	// The first and the last repetition may be untypical.
	at = at[1 : len(at)-1]
	from, to, repetitions := at[0]+1, at[len(at)-1]+1, len(at)-1
	rounds := experiment[from:to]

	c := &cycle{
		length: float64(len(rounds)) / float64(repetitions),
		// A rule belongs to the cycle if it acts in a third of the repetitions.
		rules:    rulesWith(rounds, e.ruleset.Rules(), (repetitions+2)/3, hasEffect),
		stale:    staleFields(rounds),
		swing:    e.swingOf(rounds),
		busy:     share(rounds, acts),
		late:     share(rounds, exceeds),
		idle:     all(rounds, func(round *keptRound) bool { return round.Queue == 0 && round.Dropped == 0 }),
		disrupts: slices.ContainsFunc(rounds, func(round keptRound) bool { return slices.ContainsFunc(round.moves, disrupts) }),
	}

	seconds, falls := int64(len(rounds))*e.doc.Spec.Simulation.RoundSeconds(), c.falls(rounds)
	c.scheduled = namesTime(e.ruleset) && c.isWide() && (falls <= 1 || seconds >= falls*shortestSchedule)

	c.period, c.exact = exactPeriod(rounds)
	if !c.exact {
		c.period = int(math.Round(c.length))
	}

	return c
}

// isBackingOff is true if the gaps between the first five reversals grow by half twice, and then do not shrink.
func isBackingOff(at []int) bool {
	first, second, third := at[1]-at[0], at[2]-at[1], at[3]-at[2]

	return 2*second >= 3*first && 2*third >= 3*second && at[4]-at[3] >= third
}

// staleFields returns the fields for which two thirds of the rounds that act use a reading
// that was acted on before, and one third a reading that is no longer true. A controller that
// reads seldom, but waits for a new reading before it acts again, has none.
func staleFields(rounds []keptRound) []string {
	var stale []string

	for index, field := range spec.Schema().Fields {
		var acting, reused, outdated uint64

		for i := range rounds {
			if acts(&rounds[i]) {
				acting++
				reused += rounds[i].reused >> index & 1
				outdated += rounds[i].outdated >> index & 1
			}
		}

		if 3*reused >= 2*acting && 3*outdated >= acting {
			stale = append(stale, field.Name)
		}
	}

	return stale
}

// exactPeriod returns the least shift under which the controller's actions repeat, at least twice over.
func exactPeriod(rounds []keptRound) (int, bool) {
	alike := func(a, b keptRound) bool { return a.Asked() == b.Asked() && slices.Equal(a.moves, b.moves) }

	for period := 1; 2*period <= len(rounds); period++ {
		if slices.EqualFunc(rounds[period:], rounds[:len(rounds)-period], alike) {
			return period, true
		}
	}

	return 0, false
}
