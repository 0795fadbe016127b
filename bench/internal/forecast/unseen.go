package forecast

import (
	"math"
	"slices"

	"github.com/watchbill/watchbill/metrics"
)

// chaoScale multiplies Chao's estimate, which is a lower bound: it is right only for
// events that are equally likely at any time. Under waves of load, values from 3
// to 8 fit measurements about equally well.
const chaoScale = 6

// unseenChanges adds to a sum over a sample of pipelines the changes that the sample misses.
//
// The weighted sum reaches the same total as the whole group, but in fewer and larger
// increases. Likewise the sample's maximum stays at its lowest value for longer than the
// group's does. XOR encoding takes bits for each change, so both would cost too little.
//
// The number of missing changes is the unseen-species problem, with scrapes for species.
// If no member increased a counter in f₀ scrapes, one did in f₁ and two did in f₂, Chao's
// estimator says that at least u = f₁² ÷ 2f₂ of the f₀ could have had a change, and a sample
// τ times as large would show u × (1 − exp(−(τ − 1) × f₁ ÷ u)) more. At most, u is f₀.
type unseenChanges struct {
	scaleUp  float64       // τ
	counters []*counterLog // by series; nil for a gauge
	rounds   *counterLog   // of watchbill_rounds_total; nothing can change in a scrape that no round came before
	before   metrics.Tally // of the member being run, in the scrape before
}

// newUnseenChanges returns nil if the unit has all its pipelines.
func (m *model) newUnseenChanges(u *unit) *unseenChanges {
	if u.scaleUp <= 1 {
		return nil
	}

	unseen := &unseenChanges{scaleUp: u.scaleUp, counters: make([]*counterLog, len(m.view.Series())), before: m.meter.NewTally()}

	for _, c := range m.columnsOf(0) {
		if !c.gauge {
			unseen.counters[c.series] = new(counterLog)
		}
	}

	unseen.rounds = unseen.counters[slices.Index(m.view.Series(), metrics.Series{Metric: metrics.Rounds})]

	return unseen
}

// note records which counters r has increased since the scrape before, in one of the frame's scrapes.
func (u *unseenChanges) note(r *runner, scrape int) {
	for _, c := range r.columns {
		if log := u.counters[c.series]; log != nil && r.tally[c.entry] != u.before[c.entry] && log.lastIncreaser[scrape] != r {
			log.lastIncreaser[scrape] = r
			log.increasers[scrape]++
		}
	}

	copy(u.before, r.tally)
}

// add adds the missing changes to a frame that starts at the given scrape. With fresh, the counters start from 0.
// It returns by how many changes the result may be off: the distance to the further of Chao's bounds.
func (u *unseenChanges) add(f *frame, first int, fresh bool) (uncertain float64) {
	var possible, allSingletons float64

	ran := u.rounds.increasers

	for series, log := range u.counters {
		if log == nil {
			continue
		}

		if fresh {
			log.value = 0
		}

		uncertain += log.addChanges(f.values[series], &ran, u.scaleUp, first*len(u.counters)+series*batch)
		possible, allSingletons = possible+log.singletons*log.possibleShare(chaoScale), allSingletons+log.singletons
	}

	for series, log := range u.counters {
		if log == nil && allSingletons > 0 {
			uncertain += addGaugeChanges(f.values[series], &ran, u.scaleUp, possible/allSingletons) / 2
		}
	}

	return uncertain
}

// A counterLog follows how many members increase one counter.
type counterLog struct {
	value float64 // in the scrape before the frame

	// For each of the frame's scrapes, how many members increased it, and the last of them.
	increasers    [batch]int32
	lastIncreaser [batch]*runner

	unchanged, singletons, doubletons float64 // f₀, f₁ and f₂ so far
}

// possibleShare returns u ÷ f₀, the share of the unchanged scrapes that could have had a change, with Chao's
// estimate multiplied by scale. It is near 0 if events follow a schedule, and 1 if they are random.
func (l *counterLog) possibleShare(scale float64) float64 {
	if l.singletons == 0 {
		return 0
	}

	return min(1, scale*l.singletons*l.singletons/(2*l.doubletons*l.unchanged))
}

// addChanges spreads the increases that came from one member alone over more of the frame's scrapes,
// which seed picks. The last value stays the same. It returns by how many changes that may be off.
func (l *counterLog) addChanges(values []float64, ran *[batch]int32, scaleUp float64, seed int) float64 {
	var (
		increases                             [batch]float64
		unchanged, singletons, singleIncrease float64
	)

	value := l.value

	for i, v := range values {
		increases[i], l.value = v-l.value, v

		switch l.increasers[i] {
		case 0:
			unchanged += float64(min(1, ran[i]))
		case 1:
			singletons, singleIncrease = singletons+1, singleIncrease+increases[i]
		case 2:
			l.doubletons++
		}
	}

	l.unchanged, l.singletons = l.unchanged+unchanged, l.singletons+singletons

	// changing returns the share of the unchanged scrapes that would have a change.
	changing := func(possible float64) float64 {
		if singletons == 0 || unchanged == 0 {
			return 0
		}

		return possible * -math.Expm1(-singletons*(scaleUp-1)/(possible*unchanged))
	}

	var (
		chance, receivers = changing(l.possibleShare(chaoScale)), 0.0
		receives          [batch]bool
	)

	for i := range values {
		receives[i] = l.increasers[i] == 1 || l.increasers[i] == 0 && ran[i] > 0 && uniform(seed+i) < chance
		if receives[i] {
			receivers++
		}
	}

	for i := range values {
		if receives[i] {
			increases[i] = math.Round(singleIncrease / receivers)
			singleIncrease, receivers = singleIncrease-increases[i], receivers-1
		}

		value += increases[i]
		values[i] = value
	}

	clear(l.increasers[:])
	clear(l.lastIncreaser[:])

	return unchanged * max(chance-changing(l.possibleShare(1)), changing(l.possibleShare(chaoScale*chaoScale))-chance, chance/5)
}

// addGaugeChanges copies a gauge's higher values into some of the scrapes in which it is at its lowest,
// and returns into how many. If events are random and the sample's maximum is at its lowest for a share
// r of the time, then the maximum of a group τ times as large is there for a share r^τ.
func addGaugeChanges(values []float64, ran *[batch]int32, scaleUp, possible float64) float64 {
	lowest := slices.Min(values)
	raised := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v == lowest })
	atLowest := float64(len(values) - len(raised))
	wanted := int(possible * atLowest * (1 - math.Pow(atLowest/float64(len(values)), scaleUp-1)))

	done := 0

	for i := 0; i < len(values) && done < wanted; i++ {
		if values[i] != lowest {
			continue
		}

		values[i] = raised[done%len(raised)]
		if ran[i] == 0 && i > 0 {
			values[i] = values[i-1]
		}

		done++
	}

	return float64(done)
}
