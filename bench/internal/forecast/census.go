package forecast

import (
	"sort"
	"time"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics/cost"
)

// A census is the exact counts of a fleet's series, by arithmetic alone.
// Floats hold them exactly up to 9e15, and cannot wrap beyond.
type census struct {
	active   float64 // the most at one time
	head     float64 // the most within the head's window
	everSeen float64
	samples  float64 // with staleness markers; under the round label, to within one scrape per series
}

// A cohort is the sets of series on one node that gain rounds at one pace.
type cohort struct {
	schedule

	lifetimes []lifetime
	interval  time.Duration
	series    float64
}

// cohorts counts those of the view's series for which counted is true.
func (m *model) cohorts(counted func(series int) bool) []cohort {
	type identity struct {
		node     int
		interval time.Duration
	}

	var cohorts []cohort

	indexes := map[identity]int{}

	for _, g := range m.groups {
		id := identity{g.node, g.interval}

		index, found := indexes[id]
		if !found {
			s := m.schedule(g.node, m.Retention)
			index, indexes[id] = len(cohorts), len(cohorts)
			cohorts = append(cohorts, cohort{schedule: s, lifetimes: s.lifetimes(), interval: g.interval})
		}

		sets := 1
		if m.byPipeline {
			sets = g.size
		}

		for series := range m.view.Series() {
			if counted(series) && m.has(g.exported, series) {
				cohorts[index].series += float64(sets)
			}
		}
	}

	return cohorts
}

func (m *model) census() census { return m.censusOf(func(int) bool { return true }) }

// seriesByMetric returns the active series of each metric.
func (m *model) seriesByMetric() map[string]int64 {
	counts, byNeed := map[string]int64{}, map[spec.FieldSet]int64{}

	for i, series := range m.view.Series() {
		if byNeed[m.needs[i]] == 0 {
			byNeed[m.needs[i]] = int64(m.censusOf(func(other int) bool { return other == i }).active)
		}

		counts[series.Metric.Name()] += byNeed[m.needs[i]]
	}

	return counts
}

func (m *model) censusOf(counted func(series int) bool) census {
	var total census

	cohorts := m.cohorts(counted)

	for _, c := range cohorts {
		for _, t := range c.lifetimes {
			sets := c.sets(t, t.to-1, m.byRound)
			scrapes := float64(t.to - t.from)

			total.everSeen += c.series * sets
			total.samples += c.series * scrapes * (c.sets(t, t.from, m.byRound) + sets) / 2

			if t.to < c.scrapes {
				total.samples += c.series * sets
			}
		}
	}

	for _, moment := range m.peakTimes() {
		var active, head float64

		for _, c := range cohorts {
			last := min(max(c.firstFrom(moment), 1), c.scrapes) - 1
			oldest := c.firstFrom(moment - cost.HeadWindow)
			current := sort.Search(len(c.lifetimes), func(i int) bool { return c.lifetimes[i].to > last })

			active += c.series * c.sets(c.lifetimes[current], last, m.byRound)

			for i := current; i == current || i >= 0 && c.lifetimes[i].to >= oldest; i-- {
				head += c.series * c.sets(c.lifetimes[i], min(last, c.lifetimes[i].to-1), m.byRound)
			}
		}

		total.active, total.head = max(total.active, active), max(total.head, head)
	}

	return total
}

// sets returns how many sets of series each pipeline or group shows in a scrape.
func (c cohort) sets(t lifetime, scrape int, byRound bool) float64 {
	if !byRound {
		return 1
	}

	return float64(c.roundsBy(scrape, c.interval) - c.roundsBy(t.from-1, c.interval))
}

// peakTimes returns the times at which series may peak: the end, and both
// sides of each node's last failover.
func (m *model) peakTimes() []time.Duration {
	moments := []time.Duration{m.Retention}
	failovers := int(m.FailoversPerDay*float64(m.Retention)/float64(day) + 0.5)

	for failover := max(0, failovers-m.Roster.nodes); failover < failovers; failover++ {
		at := time.Duration((float64(failover) + 0.5) * float64(day) / m.FailoversPerDay)
		moments = append(moments, at, min(at+m.Interval, m.Retention))
	}

	return moments
}
