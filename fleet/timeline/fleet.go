package timeline

import (
	"math"
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/histogram"
)

const (
	mostSteps   = 1500 // of a fleet's sums. A wide chart shows each of so many.
	mostWindows = 240  // of its latency, each of which takes a histogram
)

// A Clock divides model time into steps, for pipelines that may differ in the length and the number of their rounds.
type Clock struct {
	// All are in seconds. Every round's length is a multiple of tick.
	tick, firstEnd, end       int64
	lowestLimit, highestLimit int64
}

// Include makes room for a pipeline that runs from round 0 to its end.
func (c *Clock) Include(s *spec.PipelineSpec) {
	length, limit := s.Simulation.RoundSeconds(), s.LatencyLimit.Seconds()
	end := length * s.Simulation.Rounds

	if c.tick == 0 {
		c.firstEnd, c.lowestLimit = end, limit
	}

	c.firstEnd, c.end = min(c.firstEnd, end), max(c.end, end)
	c.lowestLimit, c.highestLimit = min(c.lowestLimit, limit), max(c.highestLimit, limit)

	for length > 0 {
		c.tick, length = length, c.tick%length
	}
}

// divide returns a length of which at most so many cover the run, and their number. One that is not the tick
// divides a day or is whole days, since any other would beat against a daily wave and show a slower one.
func (c Clock) divide(most int64) (length, count int64) {
	const minute, hour, day = 60, 3600, 86400

	least := (c.end + most - 1) / most
	lengths := []int64{
		2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
		hour, 2 * hour, 3 * hour, 6 * hour, (least + day - 1) / day * day,
	}

	length = c.tick
	if length < least {
		length = lengths[slices.IndexFunc(lengths, func(l int64) bool { return l >= least })]
	}

	return length, (c.end + length - 1) / length
}

// A Fleet is what charts show of many pipelines, summed over model time. Its size has a bound that depends on neither
// the pipelines nor the rounds, and their order does not show in it.
type Fleet struct {
	Name string

	clock Clock
	// step and window are the seconds that each of the sums and each of the latencies covers.
	step, window int64
	sums         []sums
	latencies    []histogram.Histogram
	// usualWorkers sums the pipelines' spec.workers.
	pipelines, usualWorkers int64
}

// sums are those of one step. They are whole numbers, or for items whole multiples of itemGrain, so that adding them is exact.
type sums struct {
	demand, capacity, workerSeconds float64
	// These are of all pipelines, of those over their limit, of those whose target is closed, and of those that can read no metrics.
	seconds, exceededSeconds, closedSeconds, outageSeconds float64
}

const itemGrain = 1.0 / (1 << 20)

func (s *sums) add(other sums) {
	s.demand += other.demand
	s.capacity += other.capacity
	s.workerSeconds += other.workerSeconds
	s.exceededSeconds += other.exceededSeconds
	s.closedSeconds += other.closedSeconds
	s.outageSeconds += other.outageSeconds
	s.seconds += other.seconds
}

// NewFleet returns an empty fleet, for pipelines that the clock includes.
func NewFleet(name string, clock Clock) *Fleet {
	step, steps := clock.divide(mostSteps)
	window, windows := clock.divide(mostWindows)

	return &Fleet{Name: name, clock: clock, step: step, window: window, sums: make([]sums, steps), latencies: make([]histogram.Histogram, windows)}
}

// Part returns an empty fleet that can be merged into f.
func (f *Fleet) Part() *Fleet { return NewFleet(f.Name, f.clock) }

// Merge takes in the pipelines of a part.
func (f *Fleet) Merge(part *Fleet) {
	f.pipelines += part.pipelines
	f.usualWorkers += part.usualWorkers

	for i := range part.sums {
		f.sums[i].add(part.sums[i])
	}

	for i := range part.latencies {
		f.latencies[i].Merge(&part.latencies[i])
	}
}

// A Track adds one pipeline's rounds to a fleet, from round 0 on. The zero Track has no fleet.
type Track struct {
	*Fleet

	length, perWorker int64
	// now is the start of the next round, and the others are the step and the window that it lies in or just after.
	now, inStep, inWindow int64
}

// Track takes in another pipeline, and returns its track.
func (f *Fleet) Track(s *spec.PipelineSpec) Track {
	f.pipelines++
	f.usualWorkers += s.Workers

	return Track{Fleet: f, length: s.Simulation.RoundSeconds(), perWorker: s.Simulation.PerWorker}
}

// Observe takes in the next round. One that spans several steps is shared out among them.
func (t *Track) Observe(world *pipeline.World, exceeded bool) {
	from, to := t.now, t.now+t.length
	t.now = to

	for at := from; at < to; {
		seconds := advance(&at, &t.inStep, t.step, to)
		s := sums{demand: float64(world.Arrivals), capacity: float64(world.Workers-world.Starting) * float64(t.perWorker), seconds: float64(seconds)}

		if seconds < t.length {
			grains := s.seconds / float64(t.length) / itemGrain
			s.demand, s.capacity = math.Round(s.demand*grains)*itemGrain, math.Round(s.capacity*grains)*itemGrain
		}

		s.workerSeconds = float64(world.Workers * seconds)

		if exceeded {
			s.exceededSeconds = s.seconds
		}

		if world.TargetClosed {
			s.closedSeconds = s.seconds
		}

		if from < world.OutageUntil*t.length {
			s.outageSeconds = s.seconds
		}

		t.sums[t.inStep].add(s)
	}

	for at := from; at < to; {
		seconds := advance(&at, &t.inWindow, t.window, to)
		t.latencies[t.inWindow].Add(world.Latency, seconds)
	}
}

// advance moves index to the interval that the time at lies in, and at to that interval's end, but not past to. It returns how far at moved.
func advance(at, index *int64, interval, to int64) int64 {
	if *at == (*index+1)*interval {
		*index++
	}

	from := *at
	*at = min(to, (*index+1)*interval)

	return *at - from
}
