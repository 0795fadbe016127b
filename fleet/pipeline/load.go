package pipeline

import (
	"cmp"
	"math/bits"

	"github.com/watchbill/watchbill/fleet/internal/chance"
	"github.com/watchbill/watchbill/fleet/spec"
)

// unit is the fixed-point 1. Load is shaped in integers, because floating-point
// results differ between processors and a successor must replay a round exactly.
const unit = 1_000_000

// arrivalsIn returns the readings that arrive in a round, or false if they would overflow.
func arrivalsIn(round int64, s *spec.Simulation, dice chance.Dice) (int64, bool) {
	load := &s.Load
	if load.Trace == nil && load.Wave == nil && len(load.Bursts) == 0 && load.NoisePercent == 0 {
		return s.Arrivals, true
	}

	arrivals := amount{millionths: uint64(s.Arrivals) * unit}

	if load.Trace != nil {
		arrivals.scale(traceShare(load.Trace, round, s.Arrivals))
	}

	if wave := load.Wave; wave != nil {
		period := cmp.Or(wave.Period, spec.RoundsPerDay)
		phase := ((round-wave.Peak)%period + period) % period
		arrivals.scale(100*unit+wave.Percent*cosine(phase*unit/period), 100*unit)
	}

	for _, burst := range load.Bursts {
		if burst.Contains(round) {
			arrivals.scale(burst.Percent, 100)
		}
	}

	if spread := load.NoisePercent * unit / 100; spread > 0 {
		arrivals.scale(dice.Between(chance.Noise, round, unit-spread, unit+spread), unit)
	}

	return int64((arrivals.millionths/(unit/2) + 1) / 2), !arrivals.overflowed
}

// An amount is a number of readings that is rounded only once, after all its factors.
type amount struct {
	millionths uint64
	overflowed bool
}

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
