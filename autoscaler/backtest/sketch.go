package backtest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/sample"
)

const (
	// outlinePoints is more than a chart has room for, so that it draws an outline as a range.
	outlinePoints = 2400
	// closeUpLength is the time around the longest shortfall that is drawn in full.
	closeUpLength = 2 * time.Hour
	// mostShortfalls is how many a chart shades. Each is widened until it shows, so many more would fill it.
	mostShortfalls = 100
)

// An outline is a series in few enough points to keep for every workload of a cluster.
// If the series was longer, it holds the least and the greatest value of each interval in turn.
type outline struct {
	start  time.Time
	every  time.Duration
	values []float32
}

// outlineOf takes the values from one index to just before another. NaN is a gap.
func outlineOf(start time.Time, every time.Duration, from, to int, value func(i int) float64) outline {
	o := outline{start: start.Add(time.Duration(from) * every), every: every}

	if to-from <= outlinePoints {
		for i := from; i < to; i++ {
			o.values = append(o.values, float32(value(i)))
		}

		return o
	}

	const intervals = outlinePoints / 2

	o.every = every * time.Duration(to-from) / outlinePoints

	for interval := range intervals {
		low, high := math.NaN(), math.NaN()

		for i := from + (to-from)*interval/intervals; i < from+(to-from)*(interval+1)/intervals; i++ {
			if v := value(i); math.IsNaN(low) {
				low, high = v, v
			} else if !math.IsNaN(v) {
				low, high = min(low, v), max(high, v)
			}
		}

		o.values = append(o.values, float32(low), float32(high))
	}

	return o
}

func (o outline) series(name string) report.Series {
	s := report.Series{Name: name, Points: make([]report.Point, len(o.values))}
	for i, value := range o.values {
		s.Points[i] = report.Point{X: unix(o.start.Add(time.Duration(i) * o.every)), Y: float64(value)}
	}

	return s
}

func unix(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// A demandSketch is what the charts need of a workload's record.
type demandSketch struct {
	recorded outline
	gaps     []report.Band
}

// A sketch is what the charts need of a replay.
type sketch struct {
	// needed is the demand in replicas at full capacity.
	needed, replicas, wait outline
	shortfalls             []report.Band
	// The close-up is of the longest shortfall, and is empty if there is none.
	closeUp struct {
		needed, ready, replicas outline
		shortfalls              []report.Band
	}
}

const (
	shortBand = "Short of capacity"
	gapBand   = "Not recorded"
)

func (m *Model) sketch() *demandSketch {
	h := m.History
	s, y := &demandSketch{}, &yardstick{start: h.Start, step: h.Step}

	if h.Replicas != nil {
		recorded := h.Replicas.Recorded()
		s.recorded = outlineOf(h.Start, h.Step, 0, h.Len(), func(step int) float64 { return recorded[step] })
	}

	for _, gap := range m.load().Missing {
		s.gaps = y.addBand(s.gaps, report.Band{Name: gapBand}, int(gap.From), int(gap.To)+1, h.Len())
	}

	return s
}

// addBand joins the steps to the last band if a chart of so many steps could not show them apart.
func (y *yardstick) addBand(bands []report.Band, band report.Band, from, to, drawn int) []report.Band {
	band.From, band.To = unix(y.start)+float64(from)*y.step.Seconds(), unix(y.start)+float64(to)*y.step.Seconds()

	if last := len(bands) - 1; last >= 0 && band.From-bands[last].To <= float64(drawn/outlinePoints)*y.step.Seconds() {
		bands[last].To = band.To

		return bands
	}

	return append(bands, band)
}

func (y *yardstick) sketch(t *Timeline) *sketch {
	bySteps := func(from, to int, counts []int32) outline {
		return outlineOf(y.start, y.step, from, to, func(step int) float64 { return float64(counts[step/y.perRound]) })
	}

	needed := func(step int) float64 {
		if y.need == nil {
			return math.NaN()
		}

		return y.need[step]
	}

	s := &sketch{needed: outlineOf(y.start, y.step, 0, y.steps, needed), replicas: bySteps(0, y.steps, t.replicas)}
	if len(t.wait) > 0 {
		s.wait = outlineOf(y.start, y.step, 0, y.steps, func(step int) float64 { return float64(t.wait[step/y.perRound]) })
	}

	all := y.shortfalls(t, 0, y.steps)
	if len(all) == 0 {
		return s
	}

	s.shortfalls = y.bands(all, y.steps)
	longest := slices.MinFunc(all, longerFirst)

	if length := max(2, int(closeUpLength/y.step)); y.steps > 2*length {
		from := max(0, longest.from-length/3)
		to := min(from+max(length, longest.to-longest.from+2*length/3), y.steps)
		s.closeUp.needed = outlineOf(y.start, y.step, from, to, needed)
		s.closeUp.ready, s.closeUp.replicas = bySteps(from, to, t.ready), bySteps(from, to, t.replicas)
		s.closeUp.shortfalls = y.bands(y.shortfalls(t, from, to), to-from)
	}

	return s
}

func longerFirst(a, b stretch) int { return cmp.Compare(b.to-b.from, a.to-a.from) }

func (y *yardstick) shortfalls(t *Timeline, from, to int) []stretch {
	return stretchesOf(from, to, func(step int) bool { return y.isShort(t, step/y.perRound, step) })
}

// longestOf returns so many of the longest, in the order of time. Of equal ones it takes some from all over the history.
func longestOf(all []stretch, count int) []stretch {
	all = slices.SortedStableFunc(slices.Values(all), longerFirst)
	last := all[count-1]
	longer, _ := slices.BinarySearchFunc(all, last, longerFirst)
	chosen := slices.Clone(all[:longer])
	equal := slices.DeleteFunc(all, func(s stretch) bool { return longerFirst(s, last) != 0 })

	for _, i := range sample.Spaced(len(equal), count-longer) {
		chosen = append(chosen, equal[i])
	}

	slices.SortFunc(chosen, func(a, b stretch) int { return cmp.Compare(a.from, b.from) })

	return chosen
}

// bands shades the shortfalls in a chart of so many steps. Of too many it takes the longest, and its name says so.
func (y *yardstick) bands(shortfalls []stretch, drawn int) (bands []report.Band) {
	kind := report.Band{Name: shortBand, Alarm: true}

	if len(shortfalls) > mostShortfalls {
		kind.Name += fmt.Sprintf(" (the %d longest of %s times)", mostShortfalls, report.Count(len(shortfalls)))
		shortfalls = longestOf(shortfalls, mostShortfalls)
	}

	for _, s := range shortfalls {
		bands = y.addBand(bands, kind, s.from, s.to, drawn)
	}

	return bands
}

const (
	demandSeries   = "Demand, in replicas at full capacity"
	replayedSeries = "Replayed replicas"
)

// charts draws a workload's replays, each with its shortfalls. A brief form leaves out the details.
func (w *Workload) charts(brief bool) (charts []report.Chart) {
	if w.demand == nil {
		return nil
	}

	timeAxis, replicasAxis := report.Axis{Label: "Time (UTC)", Unit: report.UnitTime}, report.Axis{Label: "Replicas"}

	for _, r := range w.results {
		s := r.sketch
		charts = append(charts, report.Lines{
			Title: r.ID + ": demand and replicas", X: timeAxis, Y: replicasAxis, Steps: true, Wide: true,
			Series: []report.Series{
				s.needed.series(demandSeries), w.demand.recorded.series("Recorded replicas"), s.replicas.series(replayedSeries),
			},
			Bands: slices.Concat(w.demand.gaps, s.shortfalls),
		})

		if brief {
			return charts
		}

		charts = append(charts, report.Lines{
			Title: r.ID + ": how long the oldest item has waited", X: timeAxis, Y: report.Axis{Label: "Wait", Unit: report.UnitSeconds}, Wide: true,
			Series: []report.Series{s.wait.series("Wait")},
		}, report.Lines{
			Title: r.ID + ": the longest shortfall", X: timeAxis, Y: replicasAxis, Steps: true, Wide: true,
			Series: []report.Series{
				s.closeUp.needed.series(demandSeries), s.closeUp.replicas.series(replayedSeries), s.closeUp.ready.series("Ready replicas"),
			},
			Bands: s.closeUp.shortfalls,
		})
	}

	return charts
}

// BeforeAndAfter draws two whole runs of the case with the shortfalls of the second, and then the longest of those.
func (c *Case) BeforeAndAfter(name string, before, after *Timeline) (charts []report.Chart) {
	if e := c.environment; e != nil {
		before, after = &before.members[e.shown()], &after.members[e.shown()]
	}

	y, timeAxis := c.yardstick, report.Axis{Label: "Time (UTC)", Unit: report.UnitTime}
	if !c.recorded {
		y.start, timeAxis = time.Unix(0, 0), report.Axis{Label: "Model time", Unit: report.UnitSeconds}
	}

	lines := func(title string, bands []report.Band, needed outline, series ...report.Series) report.Chart {
		if c.recorded {
			series = slices.Insert(series, 0, needed.series(demandSeries))
		}

		return report.Lines{
			Title: name + ": " + title, X: timeAxis, Y: report.Axis{Label: "Replicas"}, Steps: true, Wide: true, Series: series, Bands: bands,
		}
	}

	const todaySeries, bestSeries = "Replicas today", "Replicas with the best setting"

	b, a := y.sketch(before), y.sketch(after)

	return []report.Chart{
		lines("before and after", a.shortfalls, a.needed, b.replicas.series(todaySeries), a.replicas.series(bestSeries)),
		lines("the best setting's longest shortfall", a.closeUp.shortfalls, a.closeUp.needed,
			a.closeUp.replicas.series(bestSeries), a.closeUp.ready.series("Ready replicas")),
	}
}
