package report

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

const (
	mostDots = 12  // a line of more points is drawn without dots
	mostBold = 300 // and of more than these, thin
)

func (l Lines) layOut(colours *palette) drawing {
	d := drawing{Title: l.Title, Note: l.Note, Wide: l.Wide}
	lines, areas := make([][]part, len(l.Series)), make([][]part, len(l.Ranges))

	for i, series := range l.Series {
		lines[i] = l.parts(series.Points, series.Points)
	}

	for i, r := range l.Ranges {
		areas[i] = l.parts(r.Low, r.High)
	}

	var points []Point
	for _, part := range slices.Concat(slices.Concat(lines, areas)...) {
		points = append(append(points, part.lows...), part.highs...)
	}

	if len(points) == 0 {
		return d
	}

	d.Plot = newPlot(l.X, l.Y, points, false)

	for i, series := range l.Series {
		for _, part := range lines[i] {
			l.drawLine(&d, i, part, colours.series(series.Name))
		}
	}

	for i, r := range l.Ranges {
		for _, part := range areas[i] {
			l.shade(d.Plot, part, colours.series(r.Name))

			if !slices.ContainsFunc(l.Series, func(s Series) bool { return s.Name == r.Name }) {
				d.explain(r.Name, colours.series(r.Name), styleArea)
			}
		}
	}

	if slices.ContainsFunc(slices.Concat(lines...), func(p part) bool { return p.reduced }) {
		d.Note = strings.TrimSpace(d.Note + " A line follows the highest value in each short interval, and is shaded down to the lowest.")
	}

	l.drawBands(&d, colours)

	return d
}

func (l Lines) drawLine(d *drawing, index int, p part, c colour) {
	series := l.Series[index]
	line := path{Outline: d.Plot.outline(l.corners(p, p.highs)), Colour: c, Style: styleLine}

	if series.Dashed {
		// Of two that coincide, each shows in the other's gaps.
		line.Style, line.Offset = styleDashed, 6*float64(index)
	}

	d.explain(cmp.Or(series.Legend, series.Name), c, line.Style)

	if p.reduced {
		l.shade(d.Plot, p, c)
	}

	if len(series.Points) > mostBold {
		line.Style += " thin"
	}

	d.Plot.Paths = append(d.Plot.Paths, line)

	if len(p.highs) == 1 || len(series.Points) <= mostDots && !l.Steps && !series.Dashed {
		d.Plot.addDots(p.highs, c)
	}
}

// shade fills a part, beneath all that is drawn so far.
func (l Lines) shade(plot *plot, p part, c colour) {
	back := l.corners(p, p.lows)
	slices.Reverse(back)

	area := path{Outline: plot.outline(append(l.corners(p, p.highs), back...)), Colour: c, Style: styleArea}
	plot.Paths = slices.Insert(plot.Paths, 0, area)
}

// corners returns the points that an edge of a part passes through.
func (l Lines) corners(p part, edge []Point) (corners []Point) {
	for i, point := range edge {
		if l.Steps && !p.reduced && i > 0 && point.Y != edge[i-1].Y {
			corners = append(corners, Point{point.X, edge[i-1].Y})
		}

		corners = append(corners, point)
	}

	return corners
}

// A part is a stretch of a line or a range between two gaps.
type part struct {
	lows, highs []Point
	// reduced says that each point stands for several.
	reduced bool
}

// parts splits a range at its gaps, and reduces one with too many points to the extremes of each interval.
// A line is a range whose two edges are the same.
func (l Lines) parts(lows, highs []Point) []part {
	intervals := 195 // of two or three pixels each
	if l.Wide {
		intervals = 420
	}

	count, each := min(len(lows), len(highs)), 1
	if count > 4*intervals {
		each = (count + intervals - 1) / intervals
	}

	parts := []part{{}}

	for start := 0; start < count; start += each {
		low, high := Point{Y: math.Inf(1)}, Point{Y: math.Inf(-1)}

		for i := start; i < min(start+each, count); i++ {
			if x := highs[i].X; l.X.shows(x) && l.Y.shows(lows[i].Y) && l.Y.shows(highs[i].Y) {
				low, high = Point{x, min(low.Y, lows[i].Y)}, Point{x, max(high.Y, highs[i].Y)}
			}
		}

		if last := &parts[len(parts)-1]; finite(high.Y) {
			*last = part{append(last.lows, low), append(last.highs, high), each > 1}
		} else {
			parts = append(parts, part{})
		}
	}

	return slices.DeleteFunc(parts, func(p part) bool { return len(p.highs) == 0 })
}

// drawBands widens a short band until it can be seen, and leaves it out if the last of its name then covers it.
func (l Lines) drawBands(d *drawing, colours *palette) {
	const leastWidth = 0.2

	x, last := d.Plot.X, map[string]span{}

	for _, band := range l.Bands {
		d.explain(band.Name, colours.band(band), styleBox)

		from, to := max(band.From, x.low), min(band.To, x.high)
		if drawn := last[band.Name]; from < to && (x.at(from) < drawn.Left || x.at(to) >= drawn.Left+drawn.Width) {
			last[band.Name] = span{x.at(from), RoundTo(max(x.at(to)-x.at(from), leastWidth), 2), colours.band(band)}
			d.Plot.Bands = append(d.Plot.Bands, last[band.Name])
		}
	}
}
