package report

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	mostDots = 12 // a line of more points is drawn without dots

	intervalWidth vg.Length = 2 // the room for each interval of a line that has too many points
)

func (l Lines) layOut(colours *palette) drawing {
	d := drawing{Title: l.Title, Note: l.Note, height: chartHeight, Wide: l.Wide}

	var ranges, lines []plot.Plotter

	for i, series := range l.Series {
		for _, part := range l.parts(series.Points) {
			c, shape := colours.series(series.Name), "line"
			line := &plotter.Line{XYs: part.highs, LineStyle: draw.LineStyle{Color: c, Width: 1.5}}

			if series.Dashed {
				// Of two that coincide, each shows in the other's gaps.
				line.Dashes, line.DashOffs, shape = []vg.Length{5, 4}, 4.5*vg.Length(i), "dashed"
			}

			if part.lows != nil {
				slices.Reverse(part.lows)
				ranges = append(ranges, &plotter.Polygon{XYs: []plotter.XYs{slices.Concat(part.highs, part.lows)}, Color: c.translucent()})
				line.Width = 1
			} else if l.Steps {
				line.StepStyle = plotter.PostStep
			}

			lines = append(lines, line)
			if len(part.highs) == 1 || len(series.Points) <= mostDots && !l.Steps && !series.Dashed {
				lines = append(lines, dots(part.highs, c, 2.5))
			}

			d.explain(series.Name, c, shape)
		}
	}

	if len(lines) == 0 {
		return d
	}

	if len(ranges) > 0 {
		d.Note = strings.TrimSpace(d.Note + " A line follows the highest value in each short interval, and is shaded down to the lowest.")
	}

	d.plot = newPlot()
	d.plot.Add(shading{l.Bands, colours}, horizontalGrid())
	d.plot.Add(append(ranges, lines...)...)
	fitAxes(d.plot, l.X, l.Y, false)

	for _, band := range l.Bands {
		d.explain(band.Name, colours.band(band), "box")
	}

	return d
}

// A part is a stretch of a line between two gaps. It has lows only if each of its points stands for several.
type part struct{ highs, lows plotter.XYs }

// parts splits a line at its gaps, and reduces one with too many points to the extremes of each interval.
func (l Lines) parts(points []Point) []part {
	intervals, each := int(widthOf(l.Wide)/intervalWidth), 1
	if len(points) > 4*intervals {
		each = (len(points) + intervals - 1) / intervals
	}

	parts := []part{{}}

	for interval := range slices.Chunk(points, each) {
		low, high := plotter.XY{Y: math.Inf(1)}, plotter.XY{Y: math.Inf(-1)}

		for _, point := range interval {
			if l.X.shows(point.X) && l.Y.shows(point.Y) {
				low, high = plotter.XY{X: point.X, Y: min(low.Y, point.Y)}, plotter.XY{X: point.X, Y: max(high.Y, point.Y)}
			}
		}

		switch last := &parts[len(parts)-1]; {
		case !finite(high.Y):
			parts = append(parts, part{})
		case each > 1:
			last.highs, last.lows = append(last.highs, high), append(last.lows, low)
		default:
			last.highs = append(last.highs, high)
		}
	}

	return slices.DeleteFunc(parts, func(p part) bool { return len(p.highs) == 0 })
}

func fitAxes(p *plot.Plot, x, y Axis, roundX bool) {
	if !y.Log {
		p.Y.Min, p.Y.Max = math.Min(p.Y.Min, 0), math.Max(p.Y.Max, 0)
	}

	// An axis that starts just above zero would have no tick at its start.
	if !x.Log && x.Unit != UnitTime && p.X.Min > 0 && p.X.Min < p.X.Max/10 {
		p.X.Min = 0
	}

	x.fit(&p.X, roundX)
	y.fit(&p.Y, true)
}

func dots(points plotter.XYs, c colour, radius vg.Length) *plotter.Scatter {
	return &plotter.Scatter{XYs: points, GlyphStyle: draw.GlyphStyle{Color: c, Radius: radius, Shape: draw.CircleGlyph{}}}
}

// A shading draws bands over the plot's whole height. A short band is widened
// until it can be seen, and is left out if the last of its name then covers it.
type shading struct {
	bands   []Band
	colours *palette
}

func (s shading) Plot(canvas draw.Canvas, p *plot.Plot) {
	const leastWidth = 1

	x, _ := p.Transforms(&canvas)
	last := map[string][2]vg.Length{}

	for _, band := range s.bands {
		from, to := max(band.From, p.X.Min), min(band.To, p.X.Max)
		if drawn := last[band.Name]; from >= to || x(from) >= drawn[0] && x(to) <= drawn[1] {
			continue
		}

		left, right := x(from), max(x(to), x(from)+leastWidth)
		last[band.Name] = [2]vg.Length{left, right}

		fillBox(canvas, s.colours.band(band), left, canvas.Min.Y, right, canvas.Max.Y)
	}
}
