package forecast

import (
	"time"

	"github.com/watchbill/watchbill/fleet/placement"
)

const day = 24 * time.Hour

// Epoch is when round 0 of every forecast is due, in Unix milliseconds:
// 2026-01-01T00:00:00Z, the start of a head range.
const Epoch = 1_767_225_600_000

// lateTolerance is the delay up to which Prometheus stamps a scrape as on time.
const lateTolerance = 2 * time.Millisecond

// Scraping says how Prometheus scrapes a fleet, and for how long.
type Scraping struct {
	Retention       time.Duration
	Interval        time.Duration
	Jitter          time.Duration // each scrape is late by up to this, less than half the interval
	FailoversPerDay float64       // over all nodes; each node keeps a term for two scrapes or more
}

// A schedule is the scrapes of one node over some time. Scrapes count from 0.
type schedule struct {
	Scraping

	node, nodes int
	offset      time.Duration // of scrape 0 from the epoch
	scrapes     int
}

// schedule returns a node's scrapes from the epoch until some time after it.
//
// Prometheus spreads its targets over the interval, so a block seldom starts on
// the hour, and that delays its merging. The offsets here are never 0 either.
func (s Scraping) schedule(node, nodes int, until time.Duration) schedule {
	offset := (s.Interval * time.Duration(node+1) / time.Duration(2*nodes+2)).Truncate(time.Millisecond)
	plan := schedule{Scraping: s, node: node, nodes: nodes, offset: max(offset, time.Millisecond)}
	plan.scrapes = plan.firstFrom(until)

	return plan
}

// firstFrom returns the first scrape that is due at or after t.
func (s schedule) firstFrom(t time.Duration) int {
	return int((t - s.offset + s.Interval - 1) / s.Interval)
}

// roundsBy returns the rounds that a pipeline has run when a scrape is due.
func (s schedule) roundsBy(scrape int, interval time.Duration) int64 {
	if scrape < 0 {
		return 0
	}

	return int64((s.offset+time.Duration(scrape)*s.Interval)/interval) + 1
}

// stamp fills times with the timestamps of the scrapes from first on.
func (s schedule) stamp(times []int64, first int) {
	interval, jitter := s.Interval.Milliseconds(), uint64(s.Jitter.Milliseconds())
	tolerance := min(s.Interval/100, lateTolerance).Milliseconds()
	due := Epoch + s.offset.Milliseconds() + int64(first)*interval

	for i := range times {
		times[i] = due + int64(i)*interval

		if jitter > 0 {
			if late := int64(scramble(uint64(times[i])) % (jitter + 1)); late > tolerance {
				times[i] += late
			}
		}
	}
}

// A tenure is the scrapes, [from, to), that one process answers in a node's place.
// Its successor takes over just after the last of them.
type tenure struct {
	from, to int
	process  int
}

func (t tenure) instance() string {
	return placement.NodeName(t.process) + ":9478"
}

// tenures returns the node's processes in turn. Failovers are evenly spaced, and
// strike the nodes in turn.
func (s schedule) tenures() []tenure {
	tenures := []tenure{{to: s.scrapes, process: s.node}}

	for failover := s.node; s.FailoversPerDay > 0; failover += s.nodes {
		at := (float64(failover) + 0.5) * float64(day) / s.FailoversPerDay
		if at >= float64(s.Retention) || s.firstFrom(time.Duration(at)) >= s.scrapes {
			break
		}

		first := s.firstFrom(time.Duration(at))
		tenures[len(tenures)-1].to = first
		tenures = append(tenures, tenure{from: first, to: s.scrapes, process: s.nodes + failover})
	}

	return tenures
}
