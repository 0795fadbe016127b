package report

import (
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	mostDots   = 12   // a line of more points is drawn without dots
	mostPoints = 1600 // a line of more is thinned, to keep the page small
)

func (l Lines) layOut(colours *palette) drawing {
	d := drawing{title: l.Title, note: l.Note, height: chartHeight}

	var layers []plot.Plotter

	for i, series := range l.Series {
		points := l.visible(series.Points)
		if len(points) == 0 {
			continue
		}

		c, shape := colours.series(series.Name), "line"
		line := &plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: c, Width: 1.5}}

		if series.Dashed {
			// Of two that coincide, each shows in the other's gaps.
			line.Dashes, line.DashOffs, shape = []vg.Length{5, 4}, 4.5*vg.Length(i), "dashed"
		}

		if l.Steps {
			line.StepStyle = plotter.PostStep
		}

		layers = append(layers, line)
		if len(points) == 1 || len(points) <= mostDots && !l.Steps && !series.Dashed {
			layers = append(layers, dots(points, c, 2.5))
		}

		d.explain(series.Name, c, shape)
	}

	if len(layers) == 0 {
		return d
	}

	d.plot = newPlot()

	for _, band := range l.Bands {
		d.plot.Add(shade{band, colours.band(band.Name)})
		d.explain(band.Name, colours.band(band.Name), "box")
	}

	d.plot.Add(horizontalGrid())
	d.plot.Add(layers...)
	fitAxes(d.plot, l.X, l.Y, false)

	return d
}

func (l Lines) visible(points []Point) plotter.XYs {
	var visible plotter.XYs

	for _, point := range points {
		if l.X.shows(point.X) && l.Y.shows(point.Y) {
			visible = append(visible, plotter.XY(point))
		}
	}

	return thin(visible)
}

// thin keeps the ends, and the lowest and highest point of each stretch, so that no peak is lost.
func thin(points plotter.XYs) plotter.XYs {
	if len(points) <= mostPoints {
		return points
	}

	kept := plotter.XYs{points[0]}

	for stretch := range slices.Chunk(points, 2*len(points)/mostPoints+1) {
		low, high := 0, 0

		for i, point := range stretch {
			if point.Y < stretch[low].Y {
				low = i
			}

			if point.Y > stretch[high].Y {
				high = i
			}
		}

		kept = append(kept, stretch[min(low, high)], stretch[max(low, high)])
	}

	return append(kept, points[len(points)-1])
}

func fitAxes(p *plot.Plot, x, y Axis, roundX bool) {
	if !y.Log {
		p.Y.Min, p.Y.Max = math.Min(p.Y.Min, 0), math.Max(p.Y.Max, 0)
	}

	// An axis that starts just above zero would have no tick at its start.
	if !x.Log && p.X.Min > 0 && p.X.Min < p.X.Max/10 {
		p.X.Min = 0
	}

	x.fit(&p.X, roundX)
	y.fit(&p.Y, true)
}

func dots(points plotter.XYs, c colour, radius vg.Length) *plotter.Scatter {
	return &plotter.Scatter{XYs: points, GlyphStyle: draw.GlyphStyle{Color: c, Radius: radius, Shape: draw.CircleGlyph{}}}
}

// A shade draws a band over the plot's whole height.
type shade struct {
	band   Band
	colour colour
}

func (s shade) Plot(canvas draw.Canvas, p *plot.Plot) {
	from, to := max(s.band.From, p.X.Min), min(s.band.To, p.X.Max)
	if from < to {
		x, _ := p.Transforms(&canvas)
		fillBox(canvas, s.colour, x(from), canvas.Min.Y, x(to), canvas.Max.Y)
	}
}
