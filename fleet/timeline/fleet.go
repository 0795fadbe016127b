package timeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/histogram"
	"github.com/watchbill/watchbill/internal/report"
)

const (
	mostSteps   = 50_000 // of a fleet's sums, each of which takes 40 bytes
	mostWindows = 240    // of its latency, each of which takes a histogram
)

// A Clock divides model time into steps, for pipelines that may differ in the length and the number of their rounds.
type Clock struct {
	// These are in seconds. Every round's length is a multiple of tick.
	tick, shortestRound, end int64
	// limit is the latency limit of all the pipelines, or -1 if they differ.
	limit int64
}

// Include makes room for a pipeline that runs from round 0 to its end.
func (c *Clock) Include(s *spec.PipelineSpec) {
	length, limit := s.Simulation.RoundSeconds(), s.LatencyLimit.Seconds()
	if c.tick > 0 && limit != c.limit {
		limit = -1
	}

	c.limit, c.end = limit, max(c.end, length*s.Simulation.Rounds)
	c.shortestRound = min(cmp.Or(c.shortestRound, length), length)

	for length > 0 {
		c.tick, length = length, c.tick%length
	}
}

// divide returns the shortest length of whole ticks of which at most so many cover the run, and their number.
func (c Clock) divide(most int64) (length, count int64) {
	length = c.tick * ((c.end/c.tick + most - 1) / most)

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
	usualWorkers int64
}

// sums are those of one step. They are whole numbers, or for items whole multiples of itemGrain, so that adding them is exact.
type sums struct{ demand, capacity, workerSeconds, exceededSeconds, seconds float64 }

const itemGrain = 1.0 / (1 << 20)

func (s *sums) add(other sums) {
	s.demand += other.demand
	s.capacity += other.capacity
	s.workerSeconds += other.workerSeconds
	s.exceededSeconds += other.exceededSeconds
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

// line returns a point for each step in which a pipeline ran. Value is given the step's sums and its length.
func (f *Fleet) line(value func(s sums, seconds float64) float64) report.Series {
	series := report.Series{Name: f.Name}

	for i, s := range f.sums {
		if from := int64(i) * f.step; s.seconds > 0 {
			series.Points = append(series.Points, report.Point{X: float64(from), Y: value(s, float64(min(f.step, f.clock.end-from)))})
		}
	}

	return series
}

func (f *Fleet) latency(percent int64) report.Series {
	series := report.Series{Name: f.Name}

	for i := range f.latencies {
		if h := &f.latencies[i]; !h.Empty() {
			series.Points = append(series.Points, report.Point{X: float64(int64(i) * f.window), Y: float64(h.Percentile(percent))})
		}
	}

	return series
}

// DrawFleets charts fleets of one clock: demand and capacity, workers, the share of pipelines over their limit, and latency.
func DrawFleets(fleets ...*Fleet) []report.Chart {
	first := fleets[0]

	chart := func(title string, y report.Axis, value func(s sums, seconds float64) float64) report.Lines {
		lines := report.Lines{Title: title, X: modelTime(), Y: y, Wide: len(first.sums) >= longRun, Steps: true}
		for _, f := range fleets {
			lines.Series = append(lines.Series, f.line(value))
		}

		if first.step > first.clock.shortestRound {
			lines.Note = fmt.Sprintf("Each value is a mean over %s, which lowers a shorter peak. The chart of the highest latency keeps every peak.",
				report.Span(first.step))
		}

		return lines
	}

	capacity := chart("Demand and capacity of all pipelines", report.Axis{Label: "items per second"},
		func(s sums, seconds float64) float64 { return s.capacity / seconds })
	workers := chart("Workers of all pipelines", report.Axis{Label: "workers"},
		func(s sums, seconds float64) float64 { return s.workerSeconds / seconds })
	exceeded := chart("Pipelines over their limit", report.Axis{Label: "share of the pipelines", Unit: report.UnitPercent},
		func(s sums, _ float64) float64 { return s.exceededSeconds / s.seconds })

	demands := demandsOf(fleets)
	capacity.Series = append(capacity.Series, demands...)
	capacity.Note = "A ruleset's line is its capacity: what its ready workers can clear. " + capacity.Note

	// Fleets of other pipelines may differ in size by any factor, with none running away.
	if len(demands) == 1 {
		capacity, workers = cutOff(capacity, peakOf(demands[0].Points)), cutOff(workers, float64(first.usualWorkers))
	}

	return append([]report.Chart{capacity, workers, exceeded}, latencyCharts(fleets)...)
}

// demandsOf returns one line if all the fleets met the same demand, and otherwise one for each.
func demandsOf(fleets []*Fleet) (lines []report.Series) {
	for _, f := range fleets {
		line := f.line(func(s sums, seconds float64) float64 { return s.demand / seconds })
		line.Name = "demand under " + f.Name
		lines = append(lines, line)
	}

	if slices.ContainsFunc(lines, func(line report.Series) bool { return !slices.Equal(line.Points, lines[0].Points) }) {
		return lines
	}

	return []report.Series{{Name: "demand", Points: lines[0].Points}}
}

func latencyCharts(fleets []*Fleet) []report.Chart {
	first := fleets[0]
	y, each := report.Axis{Label: "latency", Unit: report.UnitSeconds}, " in each "+report.Span(first.window)+"."

	spread := report.Lines{
		Title: "Latency across the pipelines", X: modelTime(), Y: y,
		Note: "A line is the 95th percentile, and is shaded down to the median, of all pipelines" + each,
	}
	highest := report.Lines{Title: "Highest latency of any pipeline", X: modelTime(), Y: y, Note: "A line is the highest value" + each}

	for _, f := range fleets {
		spread.Series, highest.Series = append(spread.Series, f.latency(95)), append(highest.Series, f.latency(100))
	}

	limit := float64(first.clock.limit)
	spread, highest = cutOff(spread, limit), cutOff(highest, limit)

	for i, f := range fleets {
		medians, highs := f.latency(50).Points, spread.Series[i].Points
		for j := range medians {
			medians[j].Y = min(medians[j].Y, highs[j].Y) // which may be cut off
		}

		spread.Ranges = append(spread.Ranges, report.Range{Name: f.Name, Low: medians, High: highs})
	}

	if limit >= 0 {
		spread, highest = withLimit(spread, "latency limit", limit), withLimit(highest, "latency limit", limit)
	}

	return []report.Chart{spread, highest}
}
