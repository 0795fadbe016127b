// Package timeline charts rounds under several rulesets, in bounded memory: those of one pipeline, of a fleet, and of an environment.
package timeline

import (
	"math"
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

const (
	mostIntervals = 2000 // a longer run keeps only the extremes of each interval
	longRun       = 1000 // from so many rounds, charts are wide
)

func modelTime() report.Axis { return report.Axis{Label: "model time", Unit: report.UnitSeconds} }

// A pace places rounds on the X axis.
type pace struct {
	// rounds is the length of the run, each that of an interval, and seen the number observed.
	rounds, each, seen int64
	// perRound is the length of a round on the X axis.
	perRound float64
}

func paceOf(rounds int64) pace {
	p := pace{rounds: rounds, each: 1, perRound: 1}
	if rounds > 2*mostIntervals {
		p.each = (rounds + mostIntervals - 1) / mostIntervals
	}

	return p
}

// track adds the value of a round that is not yet counted as seen.
func (p *pace) track(points *[]report.Point, round int64, value float64) {
	point := report.Point{X: float64(round) * p.perRound, Y: value}

	switch {
	case p.each == 1:
		*points = append(*points, point)
	case p.seen%p.each == 0:
		*points = append(*points, point, point)
	default:
		extremes := (*points)[len(*points)-2:]
		extremes[0].Y, extremes[1].Y = min(extremes[0].Y, value), max(extremes[1].Y, value)
	}
}

// A Timeline is what charts show of one pipeline's run under one ruleset. Its size does not grow with the rounds.
type Timeline struct {
	Name string
	// Dashed marks a run that is there for reference.
	Dashed bool

	spec *spec.PipelineSpec
	x    report.Axis
	pace

	demand, processed, capacity, latency, queue, workers, asked []report.Point

	bands    []report.Band
	lastBand map[string]int
}

// New returns an empty timeline for so many rounds of a live pipeline, which may begin at any round. Its charts show the rounds' numbers.
func New(doc *spec.Pipeline, rounds int64) *Timeline {
	return &Timeline{Name: doc.Metadata.Name, spec: &doc.Spec, x: report.Axis{Label: "round"}, pace: paceOf(rounds), lastBand: map[string]int{}}
}

// NewInModelTime returns an empty timeline for a study, whose charts show the model time since round 0.
func NewInModelTime(name string, doc *spec.Pipeline, rounds int64) *Timeline {
	t := New(doc, rounds)
	t.Name, t.x, t.perRound = name, modelTime(), float64(doc.Spec.Simulation.RoundSeconds())

	return t
}

// Observe takes in the next round: the incidents that began in it, and the world that it left.
func (t *Timeline) Observe(round int64, incidents []spec.IncidentKind, world *pipeline.World) {
	t.track(&t.demand, round, float64(world.Arrivals))
	t.track(&t.processed, round, float64(world.Processed))
	t.track(&t.capacity, round, float64(world.Ready())*float64(t.spec.Simulation.PerWorker))
	t.track(&t.latency, round, float64(world.Latency))
	t.track(&t.queue, round, float64(world.Queue))
	t.track(&t.workers, round, float64(world.Workers))
	t.track(&t.asked, round, float64(world.Asked()))
	t.seen++

	if world.TargetClosed {
		t.shade("target in maintenance", round, 1)
	}

	if world.Hung {
		t.shade("hung", round, 1)
	}

	if round < world.OutageUntil {
		t.shade("metric outage", round, 1)
	}

	for _, kind := range incidents {
		if kind != spec.Maintenance && kind != spec.MetricOutage && kind != spec.Hang {
			t.shade(string(kind), round, max(1, t.rounds/400))
		}
	}
}

// Mark shades one round. Marks of one name must come in order.
func (t *Timeline) Mark(name string, round int64) { t.shade(name, round, 1) }

// PeakQueue returns the longest queue at the end of a round.
func (t *Timeline) PeakQueue() int64 { return int64(peakOf(t.queue)) }

// shade adds a band, or lengthens the last of its name if that ends less than an interval before.
func (t *Timeline) shade(name string, round, rounds int64) {
	from, to := float64(round)*t.perRound, float64(round+rounds)*t.perRound

	if last, found := t.lastBand[name]; found && from < t.bands[last].To+float64(t.each)*t.perRound {
		t.bands[last].To = to

		return
	}

	t.lastBand[name], t.bands = len(t.bands), append(t.bands, report.Band{Name: name, From: from, To: to})
}

// DrawLive is [Draw] with the items processed in place of the capacity, which would follow from a document that may have changed since.
func DrawLive(doc *spec.Pipeline, run *Timeline) []report.Chart {
	charts := Draw(doc, run)
	charts[0] = report.Lines{
		Title: "Demand and items processed", X: run.x, Y: report.Axis{Label: "items per round"}, Bands: run.bands, Steps: true,
		Series: []report.Series{{Name: "processed", Points: run.processed}, {Name: "demand", Points: run.demand, Dashed: true}},
	}

	return charts
}

// Draw charts demand and capacity, latency, queue and workers of one pipeline in each of its runs.
func Draw(doc *spec.Pipeline, runs ...*Timeline) []report.Chart {
	first, limit := runs[0], float64(doc.Spec.LatencyLimit.Seconds())

	chart := func(title string, y report.Axis, points func(*Timeline) []report.Point) report.Lines {
		lines := report.Lines{Title: title + " of " + doc.Metadata.Name, X: first.x, Y: y, Bands: first.bands, Wide: first.rounds >= longRun}
		for _, run := range runs {
			lines.Series = append(lines.Series, report.Series{Name: run.Name, Dashed: run.Dashed, Points: points(run)})
		}

		return lines
	}

	capacity := chart("Demand and capacity", report.Axis{Label: "items per round"}, func(t *Timeline) []report.Point { return t.capacity })
	latency := chart("Latency", report.Axis{Label: "latency", Unit: report.UnitSeconds}, func(t *Timeline) []report.Point { return t.latency })
	queue := chart("Queue", report.Axis{Label: "items"}, func(t *Timeline) []report.Point { return t.queue })
	workers := chart("Workers", report.Axis{Label: "workers"}, func(t *Timeline) []report.Point { return t.workers })

	for _, run := range runs {
		if !run.Dashed && !slices.Equal(run.asked, run.workers) {
			workers.Series = append(workers.Series, report.Series{Name: "asked for by " + run.Name, Dashed: true, Points: run.asked})
		}
	}

	capacity = cutOff(ofCapacity(capacity), peakOf(first.demand))
	capacity.Series = append(capacity.Series, report.Series{Name: "demand", Points: first.demand})
	capacity.Steps, workers.Steps = true, true

	return []report.Chart{
		capacity, withLimit(cutOff(latency, limit), "latency limit", limit),
		cutOff(queue, peakOf(first.demand)), cutOff(workers, float64(doc.Spec.Workers)),
	}
}

// ofCapacity says that a chart's lines are the capacity of the runs that they are named after.
func ofCapacity(chart report.Lines) report.Lines {
	chart.Note = "Capacity is what the ready workers can clear." + chart.Note
	for i, series := range chart.Series {
		chart.Series[i].Legend = "capacity: " + series.Name
	}

	return chart
}

// withLimit adds a dashed line at one height, as long as the longest of the others. All limits have one colour.
func withLimit(chart report.Lines, name string, limit float64) report.Lines {
	longest := slices.MaxFunc(chart.Series, func(a, b report.Series) int { return len(a.Points) - len(b.Points) }).Points
	if len(longest) > 0 {
		ends := []report.Point{{X: longest[0].X, Y: limit}, {X: longest[len(longest)-1].X, Y: limit}}
		chart.Series = append(chart.Series, report.Series{Name: "limit", Legend: name, Dashed: true, Points: ends})
	}

	return chart
}

// cutOff keeps a line that runs away from flattening the others, and gives its peak in the note.
// It leaves room for 10 times the lowest peak of a ruleset, or the usual value if that is greater.
func cutOff(chart report.Lines, usual float64) report.Lines {
	const room = 10

	lowest := math.Inf(1)

	for _, series := range chart.Series {
		if !series.Dashed {
			lowest = min(lowest, peakOf(series.Points))
		}
	}

	ceiling := room * max(lowest, usual, 1)

	for i, series := range chart.Series {
		peak := peakOf(series.Points)
		if peak <= 2*ceiling {
			continue
		}

		chart.Series[i].Points = below(ceiling, series.Points)

		var shown string

		switch chart.Y.Unit {
		case report.UnitSeconds:
			shown = report.Span(peak)
		case report.UnitPercent:
			shown = report.Percent(peak).String()
		default:
			shown = report.Count(peak).String()
		}

		chart.Note += " The line of " + series.Name + " is cut off, and peaks at " + shown + "."
	}

	return chart
}

// below returns a line that ends at the ceiling where it rises above that. To follow the ceiling would show a plateau that it never had.
func below(ceiling float64, points []report.Point) []report.Point {
	cut := slices.Clone(points)

	for i, point := range points {
		cut[i].Y = min(point.Y, ceiling)
		if min(points[max(0, i-1)].Y, point.Y, points[min(i+1, len(points)-1)].Y) > ceiling {
			cut[i].Y = math.NaN()
		}
	}

	return cut
}

func peakOf(points []report.Point) (peak float64) {
	for _, point := range points {
		peak = max(peak, point.Y)
	}

	return peak
}
