package forecast

import (
	"sort"
	"time"

	"github.com/watchbill/watchbill/metrics/cost"
)

// A census is the exact counts of a fleet's series, by arithmetic alone.
// Floats hold them exactly up to 9e15, and cannot wrap beyond.
type census struct {
	active   float64 // the most at one time
	head     float64 // the most within the head's window
	everSeen float64
	samples  float64 // with staleness markers; under the round label, to within a scrape a series
}

// A cohort is the sets of series on one node that gain rounds at one pace.
type cohort struct {
	schedule

	tenures  []tenure
	interval time.Duration
	series   float64
}

func (m *model) cohorts() []cohort {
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
			cohorts = append(cohorts, cohort{schedule: s, tenures: s.tenures(), interval: g.interval})
		}

		sets := 1
		if m.byPipeline {
			sets = g.size
		}

		cohorts[index].series += float64(sets * len(m.view.Series()))
	}

	return cohorts
}

func (m *model) census() census {
	var total census

	cohorts := m.cohorts()

	for _, c := range cohorts {
		for _, t := range c.tenures {
			sets := c.sets(t, t.to-1, m.byRound)
			scrapes := float64(t.to - t.from)

			total.everSeen += c.series * sets
			total.samples += c.series * scrapes * (c.sets(t, t.from, m.byRound) + sets) / 2

			if t.to < c.scrapes {
				total.samples += c.series * sets
			}
		}
	}

	for _, moment := range m.fullestMoments() {
		var active, head float64

		for _, c := range cohorts {
			last := min(max(c.firstFrom(moment), 1), c.scrapes) - 1
			oldest := c.firstFrom(moment - cost.HeadWindow)
			current := sort.Search(len(c.tenures), func(i int) bool { return c.tenures[i].to > last })

			active += c.series * c.sets(c.tenures[current], last, m.byRound)

			for i := current; i == current || i >= 0 && c.tenures[i].to >= oldest; i-- {
				head += c.series * c.sets(c.tenures[i], min(last, c.tenures[i].to-1), m.byRound)
			}
		}

		total.active, total.head = max(total.active, active), max(total.head, head)
	}

	return total
}

// sets returns how many sets of series each pipeline or group shows in a scrape.
func (c cohort) sets(t tenure, scrape int, byRound bool) float64 {
	if !byRound {
		return 1
	}

	return float64(c.roundsBy(scrape, c.interval) - c.roundsBy(t.from-1, c.interval))
}

// fullestMoments returns the times at which series may peak: the end, and both
// sides of each node's last failover.
func (m *model) fullestMoments() []time.Duration {
	moments := []time.Duration{m.Retention}
	failovers := int(m.FailoversPerDay*float64(m.Retention)/float64(day) + 0.5)

	for failover := max(0, failovers-m.Roster.nodes); failover < failovers; failover++ {
		at := time.Duration((float64(failover) + 0.5) * float64(day) / m.FailoversPerDay)
		moments = append(moments, at, min(at+m.Interval, m.Retention))
	}

	return moments
}
