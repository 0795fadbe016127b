package pipeline

import (
	"cmp"
	"math/bits"
	"time"

	"github.com/watchbill/watchbill/fleet/internal/chance"
)

// unit is the fixed-point 1. Load is shaped in integers, because floating-point
// results differ between processors and a successor must replay a round exactly.
const unit = 1_000_000

// arrivalsIn returns the items that arrive in a round, given the fraction carried into it, and the
// fraction carried out. It reports false if they would overflow.
func (p *Pipeline) arrivalsIn(round, carry int64) (items, carried int64, fits bool) {
	s := &p.doc.Spec.Simulation
	trace := s.Load.Trace

	if !p.shaped {
		if trace == nil {
			return s.Arrivals, 0, true
		}

		if trace.Nominal == 0 && trace.Per == 0 && trace.Percent == 0 {
			value := traceValue(trace, round)

			return wholeItems(value), 0, value <= maxItems
		}
	}

	arrivals := p.shapedArrivals(round)
	if trace == nil || trace.Per == 0 {
		return arrivals.rounded(), 0, !arrivals.overflowed
	}

	items, fraction, parts := p.splitRate(&arrivals)

	carried = carry + fraction
	if carried >= parts {
		items, carried = items+1, carried-parts
	}

	return items, carried, !arrivals.overflowed
}

// carryInto undoes arrivalsIn: it returns the fraction carried into a round, given the fraction carried out.
func (p *Pipeline) carryInto(round, carried int64) int64 {
	parts := p.partsPerItem()
	if parts == 1 {
		return 0
	}

	_, fraction, _ := p.arrivalsIn(round, 0)

	return (carried - fraction + parts) % parts
}

// partsPerItem is the denominator of [World.Carry], chosen so that a rate loses nothing.
func (p *Pipeline) partsPerItem() int64 {
	trace := p.doc.Spec.Simulation.Load.Trace
	if trace == nil || trace.Per == 0 {
		return 1
	}

	return unit * time.Duration(trace.Per).Milliseconds()
}

// splitRate turns a rate into the whole items of one round, and a fraction of so many parts.
func (p *Pipeline) splitRate(rate *amount) (items, fraction, parts int64) {
	parts = p.partsPerItem()

	milliseconds := p.roundLength * 1000
	if p.doc.Spec.Simulation.Load.Trace.Nominal != 0 {
		milliseconds = parts / unit // nominal has made it a number per round already
	}

	high, low := bits.Mul64(rate.millionths, uint64(milliseconds))
	if high >= uint64(parts)/512 {
		rate.overflowed = true

		return 0, 0, parts
	}

	quotient, remainder := bits.Div64(high, low, uint64(parts))

	return int64(quotient), int64(remainder), parts
}

// shapedArrivals multiplies the parts of the load.
func (p *Pipeline) shapedArrivals(round int64) amount {
	s := &p.doc.Spec.Simulation
	load := &s.Load
	arrivals := amount{millionths: uint64(s.Arrivals) * unit}

	if load.Trace != nil {
		arrivals = traceAmount(load.Trace, round, s.Arrivals)
	}

	if wave := load.Wave; wave != nil {
		period := cmp.Or(wave.Period, s.RoundsPerDay())
		phase := ((round-wave.Peak)%period + period) % period
		arrivals.scale(100*unit+wave.Percent*cosine(phase*unit/period), 100*unit)
	}

	for _, burst := range load.Bursts {
		if burst.Contains(round) {
			arrivals.scale(burst.Percent, 100)
		}
	}

	if spread := load.NoisePercent * unit / 100; spread > 0 {
		arrivals.scale(p.dice.Between(chance.Noise, round, unit-spread, unit+spread), unit)
	}

	return arrivals
}

// An amount is a number of items that is rounded only once, after all its factors.
type amount struct {
	millionths uint64
	overflowed bool
}

func (a *amount) rounded() int64 { return int64((a.millionths/(unit/2) + 1) / 2) }

func (a *amount) scale(numerator, denominator int64) {
	high, low := bits.Mul64(a.millionths, uint64(numerator))
	if high >= uint64(denominator) {
		a.overflowed = true

		return
	}

	a.millionths, _ = bits.Div64(high, low, uint64(denominator))
}

// cosine takes millionths of a turn and returns millionths, by Bhāskara's
// approximation, which is within 0.2% of the amplitude.
func cosine(turn int64) int64 {
	turn, sign := min(turn, unit-turn), int64(1)
	if turn > unit/4 {
		turn, sign = unit/2-turn, -1
	}

	return sign * unit * (unit*unit - 16*turn*turn) / (unit*unit + 4*turn*turn)
}
