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
	s := &demandSketch{}

	if h.Replicas != nil {
		recorded := h.Replicas.Recorded()
		s.recorded = outlineOf(h.Start, h.Step, 0, h.Len(), func(step int) float64 { return recorded[step] })
	}

	for _, gap := range m.load().Missing {
		s.gaps = m.addBand(s.gaps, report.Band{Name: gapBand}, int(gap.From), int(gap.To)+1, h.Len())
	}

	return s
}

// addBand joins the steps to the last band if a chart of so many steps could not show them apart.
func (m *Model) addBand(bands []report.Band, band report.Band, from, to, drawn int) []report.Band {
	h := m.History
	band.From, band.To = unix(h.Time(from)), unix(h.Time(to))

	if last := len(bands) - 1; last >= 0 && band.From-bands[last].To <= float64(drawn/outlinePoints)*h.Step.Seconds() {
		bands[last].To = band.To

		return bands
	}

	return append(bands, band)
}

func (r *replay) sketch() *sketch {
	t, h := r.timeline, r.model.History
	bySteps := func(from, to int, counts []int32) outline {
		return outlineOf(h.Start, h.Step, from, to, func(step int) float64 { return float64(counts[step/r.perRound]) })
	}

	needed := func(step int) float64 { return r.need[step] }

	s := &sketch{needed: outlineOf(h.Start, h.Step, 0, r.steps, needed), replicas: bySteps(0, r.steps, t.replicas)}
	if len(t.wait) > 0 {
		s.wait = outlineOf(h.Start, h.Step, 0, r.steps, func(step int) float64 { return float64(t.wait[step/r.perRound]) })
	}

	all := r.shortfalls(0, r.steps)
	if len(all) == 0 {
		return s
	}

	s.shortfalls = r.bands(all, r.steps)
	longest := slices.MinFunc(all, longerFirst)

	if length := max(2, int(closeUpLength/h.Step)); r.steps > 2*length {
		from := max(0, longest.from-length/3)
		to := min(from+max(length, longest.to-longest.from+2*length/3), r.steps)
		s.closeUp.needed = outlineOf(h.Start, h.Step, from, to, needed)
		s.closeUp.ready, s.closeUp.replicas = bySteps(from, to, t.ready), bySteps(from, to, t.replicas)
		s.closeUp.shortfalls = r.bands(r.shortfalls(from, to), to-from)
	}

	return s
}

func longerFirst(a, b stretch) int { return cmp.Compare(b.to-b.from, a.to-a.from) }

func (r *replay) shortfalls(from, to int) []stretch {
	return stretchesOf(from, to, func(step int) bool { return r.isShort(r.timeline, step/r.perRound, step) })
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
func (r *replay) bands(shortfalls []stretch, drawn int) (bands []report.Band) {
	kind := report.Band{Name: shortBand, Alarm: true}

	if len(shortfalls) > mostShortfalls {
		kind.Name += fmt.Sprintf(" (the %d longest of %s times)", mostShortfalls, report.Count(len(shortfalls)))
		shortfalls = longestOf(shortfalls, mostShortfalls)
	}

	for _, s := range shortfalls {
		bands = r.model.addBand(bands, kind, s.from, s.to, drawn)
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
