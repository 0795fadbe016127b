package forecast

import (
	"math"
	"slices"

	"github.com/watchbill/watchbill/metrics"
)

// A weighted sum over a sample of pipelines reaches the total of the whole group,
// but in too few steps: a rare event moves it seldom and far, where the group's
// sum moves often and a little. Likewise the sample's maximum rests more than the
// group's. As XOR encoding charges for each change, the missing ones are put back.
//
// How many are missing is the ecologist's question of how many species a larger
// sample would find, with scrapes for species. Chao's estimator answers it from
// the numbers of scrapes in which just one and just two pipelines moved a counter.

// unevenness scales Chao's estimate, which is a lower bound: it is right only for
// events that are as likely at any time. Under waves of load, values from 3 to 8
// fit measurements about equally well.
const unevenness = 6

// unseenChanges puts the changes back into a unit whose members are a sample.
type unseenChanges struct {
	thinning float64       // pipelines for each member
	counters []*counterLog // by series; nil for a gauge
	before   metrics.Tally // of the member being run, in the scrape before
}

// newUnseenChanges returns nil if the unit has all its pipelines.
func (m *model) newUnseenChanges(u *unit) *unseenChanges {
	if u.thinning <= 1 {
		return nil
	}

	unseen := &unseenChanges{thinning: u.thinning, counters: make([]*counterLog, len(m.view.Series())), before: m.meter.NewTally()}

	for _, c := range m.columns {
		if !c.gauge {
			unseen.counters[c.series] = new(counterLog)
		}
	}

	return unseen
}

// note records which counters r has moved since before, in one of the frame's scrapes.
func (u *unseenChanges) note(columns []column, r *runner, scrape int) {
	for i, c := range columns {
		if log := u.counters[c.series]; log != nil && r.tally[i] != u.before[i] && log.lastMover[scrape] != r {
			log.lastMover[scrape] = r
			log.movers[scrape]++
		}
	}

	copy(u.before, r.tally)
}

// restore changes a frame that starts at the given scrape, and returns in how many
// of its samples. With fresh, the counters start from 0.
func (u *unseenChanges) restore(f *frame, first int, fresh bool) (changed float64) {
	var open, evidence float64

	for series, log := range u.counters {
		if log == nil {
			continue
		}

		if fresh {
			log.value = 0
		}

		changed += log.spread(f.values[series], u.thinning, first*len(u.counters)+series*batch)
		open, evidence = open+log.single*log.open(), evidence+log.single
	}

	for series, log := range u.counters {
		if log == nil && evidence > 0 {
			changed += stir(f.values[series], u.thinning, open/evidence)
		}
	}

	return changed
}

// A counterLog follows how many members move one counter.
type counterLog struct {
	value float64 // in the scrape before the frame

	// For each of the frame's scrapes, how many members moved it, and the last of them.
	movers    [batch]int32
	lastMover [batch]*runner

	// Scrapes so far in which no member moved it, one did, and two did.
	still, single, double float64
}

// open returns the share of the still scrapes in which an event could have fallen:
// near 0 if events keep to a schedule, and 1 if they are random.
func (l *counterLog) open() float64 {
	if l.single == 0 {
		return 0
	}

	return min(1, unevenness*l.single*l.single/(2*l.double*l.still))
}

// spread shares the steps that single members made in a frame with some of its
// still scrapes, which seed picks, and returns with how many. The last value stays.
func (l *counterLog) spread(values []float64, thinning float64, seed int) float64 {
	var (
		steps                     [batch]float64
		still, single, singleSize float64
	)

	value := l.value

	for i, v := range values {
		steps[i], l.value = v-l.value, v

		switch l.movers[i] {
		case 0:
			still++
		case 1:
			single, singleSize = single+1, singleSize+steps[i]
		case 2:
			l.double++
		}
	}

	l.still, l.single = l.still+still, l.single+single

	var (
		chance, sharers float64
		shares          [batch]bool
	)

	if single > 0 && still > 0 {
		chance = l.open() * -math.Expm1(-single*(thinning-1)/(l.open()*still))
	}

	for i := range values {
		if shares[i] = l.movers[i] == 1 || l.movers[i] == 0 && fraction(seed+i) < chance; shares[i] {
			sharers++
		}
	}

	added := sharers - single

	for i := range values {
		if shares[i] {
			steps[i] = math.Round(singleSize / sharers)
			singleSize, sharers = singleSize-steps[i], sharers-1
		}

		value += steps[i]
		values[i] = value
	}

	clear(l.movers[:])
	clear(l.lastMover[:])

	return added
}

// stir repeats what a gauge does above its lowest value in some of the scrapes in
// which it rests there, and returns in how many. If events are random, a group
// rests only while each of the samples that make it up does.
func stir(values []float64, thinning, open float64) float64 {
	lowest := slices.Min(values)
	raised := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v == lowest })
	resting := float64(len(values) - len(raised))
	wanted := int(open * resting * (1 - math.Pow(resting/float64(len(values)), thinning-1)))

	for i, done := 0, 0; done < wanted; i++ {
		if values[i] == lowest {
			values[i] = raised[done%len(raised)]
			done++
		}
	}

	return float64(wanted)
}
