package pipeline

import (
	"cmp"
	"math"
	"math/bits"
	"time"

	"github.com/watchbill/watchbill/fleet/internal/chance"
	"github.com/watchbill/watchbill/fleet/spec"
)

// unit is the fixed-point 1. Load is shaped in integers, because floating-point
// results differ between processors and a successor must replay a round exactly.
const unit = 1_000_000

// maxTabled bounds the rounds in the tables of one group, to 4 MB.
const maxTabled = 1 << 18

// An arrival is the items that arrive in a round, and the fraction of one that is carried out of it.
type arrival struct{ items, carry int64 }

// An arrivalTable holds a document's arrivals from round 0 on. They are the same under every ruleset, and [Waiting] asks for each again.
type arrivalTable struct {
	of     *spec.Pipeline
	rounds []arrival
}

// tabulate computes the arrivals of up to so many rounds of a pipeline that is before round 0, unless it has those of its document.
func (p *Pipeline) tabulate(most int64) {
	s, table := &p.doc.Spec.Simulation, &p.table
	if table.of == p.doc || !p.varies {
		return
	}

	rounds, parts := table.rounds[:0], p.partsPerItem()

	for round, end, carry := int64(0), min(most, s.Rounds), int64(0); round < end; {
		items, fraction, fits := p.rateIn(round)
		if !fits {
			break
		}

		same := int64(1)
		if trace := s.Load.Trace; !p.shaped && trace.Step > 1 {
			same = trace.Step - (round+trace.Shift)%trace.Step
		}

		for last := min(end, round+same); round < last; round++ {
			next := carryOn(items, carry+fraction, parts)
			rounds, carry = append(rounds, next), next.carry
		}
	}

	table.of, table.rounds = p.doc, rounds
}

// arrivalsIn returns the pipeline's own arrivals in a round, given the fraction carried into it. They are negative if they would overflow.
func (p *Pipeline) arrivalsIn(round, carry int64) arrival {
	if uint64(round) < uint64(len(p.table.rounds)) {
		return p.table.rounds[round]
	}

	return p.computeArrivals(round, carry)
}

func (p *Pipeline) computeArrivals(round, carry int64) arrival {
	items, fraction, fits := p.rateIn(round)
	if !fits {
		return arrival{items: math.MinInt64}
	}

	return carryOn(items, carry+fraction, p.partsPerItem())
}

// carryOn makes one more item of a fraction that has reached so many parts.
func carryOn(items, fraction, parts int64) arrival {
	whole := bit(fraction >= parts)

	return arrival{items: items + whole, carry: fraction - whole*parts}
}

// rateIn returns the whole items of a round, and a fraction of one. It reports false if they would overflow.
func (p *Pipeline) rateIn(round int64) (items, fraction int64, fits bool) {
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

	items, fraction = p.splitRate(&arrivals)

	return items, fraction, !arrivals.overflowed
}

// carryInto undoes arrivalsIn: it returns the fraction carried into a round, given the fraction carried out.
func (p *Pipeline) carryInto(round, carried int64) int64 {
	parts := p.partsPerItem()
	if parts == 1 {
		return 0
	}

	_, fraction, _ := p.rateIn(round)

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

// splitRate turns a rate into the whole items of one round, and a fraction of one.
func (p *Pipeline) splitRate(rate *amount) (items, fraction int64) {
	parts := p.partsPerItem()

	milliseconds := p.roundLength * 1000
	if p.doc.Spec.Simulation.Load.Trace.Nominal != 0 {
		milliseconds = parts / unit // nominal has made it a number per round already
	}

	high, low := bits.Mul64(rate.millionths, uint64(milliseconds))
	if high >= uint64(parts)/512 {
		rate.overflowed = true

		return 0, 0
	}

	quotient, remainder := bits.Div64(high, low, uint64(parts))

	return int64(quotient), int64(remainder)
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
