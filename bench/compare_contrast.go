package bench

import (
	"cmp"

	"github.com/watchbill/watchbill/internal/pareto"
	"github.com/watchbill/watchbill/internal/top"
)

// A contrastSum is a [Contrast] in the making.
type contrastSum struct {
	Contrast

	baseline   Sum
	addedPeaks int64
}

// enter takes in one pipeline, under the ruleset and under the baseline.
func (c *contrastSum) enter(name string, got, baseline *Sum) {
	exceeded, peak := got.Totals.ExceededRounds-baseline.Totals.ExceededRounds, got.Totals.PeakQueue-baseline.Totals.PeakQueue

	c.AddedExceededRounds += exceeded
	c.addedPeaks += peak
	c.baseline.Add(*baseline)

	standing := got.Score().Against(baseline.Score())

	switch standing {
	case pareto.Better:
		c.Better++
	case pareto.Same:
		c.Same++
	case pareto.TradeOff:
		c.TradeOff++
	case pareto.Worse:
		c.Worse++
	}

	if exceeded > 0 || standing == pareto.Worse {
		workers := got.WorkerRounds - baseline.WorkerRounds
		c.rank(Regression{Pipeline: name, AddedExceededRounds: exceeded, AddedPeakQueue: peak, AddedWorkerRounds: workers})
	}
}

// rank keeps the regression if it is among the worst.
func (c *contrastSum) rank(regression Regression) {
	const kept = 3

	c.Worst = top.Keep(c.Worst, kept, regression, worstFirst)
}

func worstFirst(a, b Regression) int {
	return cmp.Or(
		cmp.Compare(b.AddedExceededRounds, a.AddedExceededRounds),
		cmp.Compare(b.AddedWorkerRounds, a.AddedWorkerRounds),
		cmp.Compare(b.AddedPeakQueue, a.AddedPeakQueue),
		compareNames(a.Pipeline, b.Pipeline),
	)
}

func (c *contrastSum) merge(other contrastSum) {
	c.AddedExceededRounds += other.AddedExceededRounds
	c.addedPeaks += other.addedPeaks
	c.Better += other.Better
	c.Same += other.Same
	c.TradeOff += other.TradeOff
	c.Worse += other.Worse
	c.baseline.Add(other.baseline)

	for _, regression := range other.Worst {
		c.rank(regression)
	}
}

func (c *contrastSum) contrast(got *Sum) Contrast {
	contrast := c.Contrast
	contrast.Baseline = c.baseline.Score()
	contrast.Standing = got.Score().Against(contrast.Baseline)
	contrast.AddedPeakQueue = float64(c.addedPeaks) / float64(c.Better+c.Same+c.TradeOff+c.Worse)
	contrast.Worst = append([]Regression{}, c.Worst...)

	return contrast
}
