package forecast

import (
	"math"
	"time"

	"github.com/watchbill/watchbill/fleet/placement"
	"github.com/watchbill/watchbill/internal/sample"
)

const day = 24 * time.Hour

// epoch is when round 0 of every forecast is due, in Unix milliseconds:
// 2026-01-01T00:00:00Z, the start of a head range.
const epoch = 1_767_225_600_000

// lateTolerance is the delay up to which Prometheus stamps a scrape as on time.
const lateTolerance = 2 * time.Millisecond

// lateSpread is the range, in milliseconds, of a late scrape's delay. Any delay below 4 s takes the same bits.
const lateSpread = 20

// Scraping says how Prometheus scrapes a fleet, and for how long.
type Scraping struct {
	Retention       time.Duration
	Interval        time.Duration
	Jitter          time.Duration // each scrape is late by up to this, less than half the interval
	LateShare       float64       // of the scrapes are late by more than Prometheus overlooks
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

// fillTimestamps fills times with the timestamps of the scrapes from first on.
func (s schedule) fillTimestamps(times []int64, first int) {
	interval, jitter := s.Interval.Milliseconds(), uint64(s.Jitter.Milliseconds())
	tolerance := min(s.Interval/100, lateTolerance).Milliseconds()
	due := epoch + s.offset.Milliseconds() + int64(first)*interval

	for i := range times {
		times[i] = due + int64(i)*interval

		if jitter > 0 {
			if late := int64(sample.Hash(uint64(times[i])) % (jitter + 1)); late > tolerance {
				times[i] += late
			}
		}

		if times[i] == due+int64(i)*interval && s.isLate(first+i) {
			times[i] += tolerance + 1 + int64(sample.Hash(uint64(times[i]))%lateSpread)
		}
	}
}

// isLate picks the late scrapes: at random places, but the right number in every 64.
// A short stretch of time then has the same share as a long one, which independent draws would not give.
func (s schedule) isLate(scrape int) bool {
	const size = 64

	if s.LateShare == 0 {
		return false
	}

	batch := scrape / size
	late := math.Round(float64(batch+1)*size*s.LateShare) - math.Round(float64(batch)*size*s.LateShare)

	// Each step maps 0 to 63 onto itself, so together they shuffle the batch.
	place := uint64(scrape)

	for key := sample.Hash(uint64(batch*s.nodes + s.node)); key > 0; key >>= 16 {
		place = (place*(key|1) + key>>8) % size
		place ^= place >> 3
	}

	return float64(place) < late
}

// A lifetime is the scrapes, [from, to), that one process answers in a node's place.
// Its successor takes over just after the last of them.
type lifetime struct {
	from, to int
	process  int
}

func (t lifetime) instance() string {
	return placement.NodeName(t.process) + ":9478"
}

// lifetimes returns the node's processes in turn. Failovers are evenly spaced, and
// strike the nodes in turn.
func (s schedule) lifetimes() []lifetime {
	lifetimes := []lifetime{{to: s.scrapes, process: s.node}}

	for failover := s.node; s.FailoversPerDay > 0; failover += s.nodes {
		at := (float64(failover) + 0.5) * float64(day) / s.FailoversPerDay
		if at >= float64(s.Retention) || s.firstFrom(time.Duration(at)) >= s.scrapes {
			break
		}

		first := s.firstFrom(time.Duration(at))
		lifetimes[len(lifetimes)-1].to = first
		lifetimes = append(lifetimes, lifetime{from: first, to: s.scrapes, process: s.nodes + failover})
	}

	return lifetimes
}
