package forecast

import (
	"context"
	"math"

	"github.com/watchbill/watchbill/metrics/cost"
)

const (
	// confidenceZ is the normal quantile of a two-sided 99% interval.
	confidenceZ = 2.576

	// indexAllowance is for the index's varints and padding, which a sample shows only roughly.
	indexAllowance = 0.003

	// repeatAllowance is for counters, whose bit patterns change as they grow.
	repeatAllowance = 0.01

	// entryBytes is about what one more series adds to the index of a block.
	entryBytes = 64

	// changeBytes is about what a sample takes more if its value has changed.
	changeBytes = 1.5
)

// errorBound returns the share of a projection's bytes by which the true bytes may differ:
//
//	√(sampling² + rare events²) + aggregation + time + index
//
// The first two are 99% confidence intervals of independent random errors. The
// others bound systematic errors, and so they add.
func (m *model) errorBound(ctx context.Context, found measurement, events []chanceEvent) (float64, error) {
	aggregation, err := m.aggregationError(ctx, found)
	sampling := samplingError(m.sampled(found))
	rare := m.rareEventError(found, events)

	return math.Hypot(sampling, rare) + aggregation + m.timeError(found) + indexAllowance, err
}

// A draw is one unit of a sample.
type draw struct {
	stratum       int
	weight, bytes float64
}

func (m *model) sampled(found measurement) []draw {
	draws := make([]draw, len(found.sinks))

	for i, sink := range found.sinks {
		u := &found.plan.units[i]
		draws[i] = draw{stratum: u.stratum, weight: u.weight, bytes: sink.bytes + sink.sets*float64(len(sink.bySeries))*entryBytes}
	}

	return draws
}

// samplingError returns the half-width of the 99% confidence interval of the total
// Σ wᵢyᵢ, as a share of it. The draws are systematic within each stratum, so a
// stratum's variance is estimated from successive differences:
//
//	s² = Σ (yᵢ − yᵢ₋₁)² ÷ 2(n − 1)        V = s² × Σ wᵢ(wᵢ − 1)
//
// Each s² has about ⅔(n − 1) degrees of freedom, and those of the sum follow from
// the Welch–Satterthwaite equation: (Σ V)² ÷ Σ (V² ÷ df).
func samplingError(draws []draw) float64 {
	var total, variance, spread float64

	for from := 0; from < len(draws); {
		var squares, weights float64

		to := from

		for ; to < len(draws) && draws[to].stratum == draws[from].stratum; to++ {
			d := draws[to]
			total, weights = total+d.weight*d.bytes, weights+d.weight*max(0, d.weight-1)

			if to > from {
				step := d.bytes - draws[to-1].bytes
				squares += step * step
			}
		}

		differences := max(1, float64(to-from-1))
		v := squares / (2 * differences) * weights
		variance, spread, from = variance+v, spread+v*v/max(1, differences*2/3), to
	}

	if variance == 0 {
		return 0
	}

	return studentT(variance*variance/spread) * math.Sqrt(variance) / total
}

// studentT returns the quantile of Student's t distribution that matches
// confidenceZ, by the first terms of the Cornish–Fisher expansion.
func studentT(degrees float64) float64 {
	const z = confidenceZ

	return z + (z*z*z+z)/(4*degrees) + (5*z*z*z*z*z+16*z*z*z+3*z)/(96*degrees*degrees)
}

// rareEventError covers the chance events that are too rare for the sample's
// variance to show them. With M of them expected in the fleet and m in the sample,
// each changing the bytes by δ, the count is Poisson, and the error is
//
//	δ × M × min(1, z ÷ √m)
//
// A sum's extra members meet as many events as its pipelines do, but not the same
// ones, and a sum changes only once for events that overlap. With M and m per sum,
// and each event showing for a share f of the time, the error of G sums is
//
//	δ × M × z × √(2G ÷ m) ÷ (1 + M × f)
func (m *model) rareEventError(found measurement, events []chanceEvent) float64 {
	var squares float64

	p := found.plan
	timeShare, pipelineShare := float64(p.horizon)/float64(m.Retention), float64(p.lone())/float64(m.Roster.lone)

	for _, e := range events {
		inFleet, inHorizon := e.pipelines*e.count, e.pipelines*e.countIn(timeShare)
		inSample, sums := inHorizon*pipelineShare, float64(len(m.groups))

		switch {
		case pipelineShare == 1 && e.countIn(timeShare) == e.count:
		case m.byPipeline && inSample < rareCount:
			squares += math.Pow(e.bytes*inFleet*min(1, confidenceZ/math.Sqrt(inSample)), 2)
		case !m.byPipeline && inSample < rareCount*float64(len(p.units)):
			perSum := inFleet / sums
			squares += math.Pow(e.bytes*perSum*confidenceZ*sums*math.Sqrt(2*sums/inHorizon/float64(len(p.units)))/(1+perSum*e.share), 2)
		}
	}

	return math.Sqrt(squares) / float64(found.blocks.Bytes.Total)
}

// timeError covers the time that is repeated instead of simulated. It is the
// difference between the two halves of the repeated stretch, as if it went on, plus
// allowances for the stretch's misfit with the documents' periods and for growing counters.
func (m *model) timeError(found measurement) float64 {
	p := found.plan
	if p.horizon == m.Retention {
		return 0
	}

	return found.blocks.Drift + (repeatAllowance+p.misfit/4)*(1-float64(p.horizon)/float64(m.Retention)) + m.largeCounterError(found)
}

// largeCounterError covers counters that outgrow the horizon's. XOR encoding counts
// at most 31 leading zeros, so once a counter is 2²⁰ times its step, each doubling
// adds a bit to every change.
func (m *model) largeCounterError(found measurement) float64 {
	lifetime := float64(m.Retention)
	if m.FailoversPerDay > 0 {
		lifetime = min(lifetime, float64(m.Roster.nodes)*float64(day)/m.FailoversPerDay)
	}

	bits := math.Log2(lifetime/float64(m.Interval)) - max(20, math.Log2(float64(found.plan.horizon/m.Interval)))

	return max(0, bits) / 8 * float64(found.blocks.Samples) / 2 / float64(found.blocks.Bytes.Total)
}

// aggregationError covers sums that are taken over a sample of their pipelines. It has two parts.
//
// One is the range of the changes that a larger sample could show; see [unseenChanges].
// The other is the trend: the sums are taken again over a quarter of the sample,
// and each further factor of 4, up to all the pipelines, may change a series' bytes as much again.
func (m *model) aggregationError(ctx context.Context, found measurement) (float64, error) {
	coarse, fine := plan{horizon: found.plan.horizon}, []int{}

	var total, uncertain float64

	for i, u := range found.plan.units {
		total += u.weight * found.sinks[i].bytes

		if u.scaleUp > 1 {
			uncertain += u.weight * found.seen[i].uncertain * changeBytes
			coarse.units = append(coarse.units, m.sumUnit(u, (len(u.members)+3)/4, coarse.horizon))
			fine = append(fine, i)
		}
	}

	other, err := m.encode(ctx, coarse, new(cost.Store))
	if err != nil {
		return 0, err
	}

	var trend float64

	for series := range m.view.Series() {
		var change float64

		for j, i := range fine {
			u := found.plan.units[i]
			factors := math.Log(u.scaleUp) / math.Log(max(2, coarse.units[j].scaleUp/u.scaleUp))
			change += u.weight * (found.sinks[i].bySeries[series] - other.sinks[j].bySeries[series]) * math.Sqrt(max(1, factors))
		}

		trend += math.Abs(change)
	}

	return (uncertain + trend) / total, nil
}
