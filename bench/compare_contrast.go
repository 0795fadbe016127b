package bench

import (
	"cmp"
	"slices"

	"github.com/watchbill/watchbill/internal/pareto"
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
		c.rank(Regression{Pipeline: name, AddedExceededRounds: exceeded, AddedPeakQueue: peak, AddedWorkerRounds: got.WorkerRounds - baseline.WorkerRounds})
	}
}

// rank keeps the regression if it is among the worst.
func (c *contrastSum) rank(regression Regression) {
	place := len(c.Worst)
	for place > 0 && isWorse(&regression, &c.Worst[place-1]) {
		place--
	}

	if place < worstNamed {
		c.Worst = slices.Insert(c.Worst[:min(len(c.Worst), worstNamed-1)], place, regression)
	}
}

func isWorse(a, b *Regression) bool {
	switch {
	case a.AddedExceededRounds != b.AddedExceededRounds:
		return a.AddedExceededRounds > b.AddedExceededRounds
	case a.AddedWorkerRounds != b.AddedWorkerRounds:
		return a.AddedWorkerRounds > b.AddedWorkerRounds
	case a.AddedPeakQueue != b.AddedPeakQueue:
		return a.AddedPeakQueue > b.AddedPeakQueue
	default: // by length first, so that a set's member 9 comes before its member 10
		return cmp.Or(cmp.Compare(len(a.Pipeline), len(b.Pipeline)), cmp.Compare(a.Pipeline, b.Pipeline)) < 0
	}
}

func (c *contrastSum) merge(other contrastSum) {
	c.AddedExceededRounds += other.AddedExceededRounds
	c.addedPeaks += other.addedPeaks
	c.Better += other.Better
	c.Same += other.Same
	c.TradeOff += other.TradeOff
	c.baseline.Add(other.baseline)
	c.Worse += other.Worse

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
