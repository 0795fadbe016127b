package forecast

import (
	"time"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// A sizing is the sample that a budget should buy.
type sizing struct {
	wanted, least int // lone pipelines
	// mostSteps may be spent on the least sample, so as to bound the error.
	mostSteps float64
}

func (m *model) sizing(work budget) sizing {
	wanted, least, mostSteps := wantedAggregated, leastAggregated, max(2*work.steps, cheapSteps)
	if m.byPipeline {
		wanted, least = wantedPerPipeline, leastPerPipeline
	}

	if work.rough {
		least, mostSteps = leastRough, 2*work.steps
	}

	return sizing{wanted: min(wanted, m.Roster.lone), least: min(least, m.Roster.lone), mostSteps: mostSteps}
}

// stepsOf returns the work of so many lone pipelines and some environments, as it is held against a budget.
func (m *model) stepsOf(pipelines int, environments []drawn, span time.Duration) float64 {
	return max(float64(pipelines)*m.stepsOver(span), m.sharedSteps(environments, span)/environmentAllowance)
}

// affordable returns how long the steps last for so many lone pipelines and some environments.
func (m *model) affordable(steps float64, pipelines int, environments []drawn) time.Duration {
	share := min(1, steps/m.stepsOf(pipelines, environments, m.Retention))

	return time.Duration(share * float64(m.Retention)).Truncate(cost.HeadRange)
}

// leastRepeated returns the shortest stretch that can be repeated. With failovers, it must hold the series of a whole block.
func (m *model) leastRepeated() time.Duration {
	if m.FailoversPerDay == 0 {
		return 0
	}

	return cost.LongestBlock(m.Retention) + cost.HeadRange
}

// horizonFor spends the steps on time first: only a pipeline that runs for the
// whole retention shows what happens late. It shortens the time when that would
// leave too few pipelines, but not below what is needed, unless it returns the steps that would bound the error.
func (m *model) horizonFor(work budget, needed time.Duration) (horizon time.Duration, stepsToBound float64) {
	size, all, shortest := m.sizing(work), m.everyMember().environments, pricing.WholeHeadRanges(m.leastRepeated()*4/3)

	horizon = min(m.Retention, max(shortestHorizon, shortest, m.affordable(work.steps, size.wanted, all)))
	needed = max(horizon, needed)
	steps := m.stepsOf(size.least, all, needed)

	switch {
	case needed > m.Retention/2 && m.stepsOf(size.least, all, m.Retention) <= size.mostSteps:
		return m.Retention, 0
	case steps <= size.mostSteps || needed == horizon && m.stepsOf(0, all, needed) <= size.mostSteps:
		return needed, 0
	case len(all) == 0:
		return horizon, steps / 2
	}

	// A few environments can run for longer than all could.
	few := m.affordable(size.mostSteps, size.least, m.drawEnvironments(leastEnvironments))

	return min(needed, max(shortestSharedHorizon, shortest, few)), steps / 2
}
