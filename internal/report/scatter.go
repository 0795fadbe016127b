package report

import (
	"cmp"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const markRadius vg.Length = 3.2

func (s Scatter) layOut(*palette) drawing {
	d := drawing{Title: s.Title, Note: s.Note, height: chartHeight + 30}

	var (
		best, rest       markLabels
		frontier, others plotter.XYs
	)

	for _, mark := range s.Marks {
		switch {
		case !s.X.shows(mark.X) || !s.Y.shows(mark.Y):
		case mark.Frontier:
			best = append(best, mark)
			frontier = append(frontier, plotter.XY{X: mark.X, Y: mark.Y})
		default:
			rest = append(rest, mark)
			others = append(others, plotter.XY{X: mark.X, Y: mark.Y})
		}
	}

	if len(best)+len(rest) == 0 {
		return d
	}

	slices.SortStableFunc(frontier, func(a, b plotter.XY) int { return cmp.Compare(a.X, b.X) })

	d.plot = newPlot()
	d.plot.Add(horizontalGrid())

	if len(frontier) == 0 {
		d.plot.Add(dots(others, accent, markRadius))
	} else {
		line := &plotter.Line{XYs: frontier, LineStyle: draw.LineStyle{Color: accent, Width: 0.8, Dashes: []vg.Length{3, 3}}}
		d.plot.Add(line, dots(others, faint, markRadius), dots(frontier, accent, markRadius))
		d.explain("no other is better on both axes", accent, "dot")
	}

	d.plot.Add(append(best, rest...))
	fitAxes(d.plot, s.X, s.Y, true)

	return d
}

// markLabels writes each label in the first free place beside its mark. Earlier
// marks choose first, and a label with no free place is left out.
type markLabels []Mark

func (marks markLabels) Plot(canvas draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&canvas)

	var taken []vg.Rectangle

	for _, mark := range marks {
		centre, reach := vg.Point{X: x(mark.X), Y: y(mark.Y)}, vg.Point{X: markRadius, Y: markRadius}
		taken = append(taken, vg.Rectangle{Min: centre.Sub(reach), Max: centre.Add(reach)})
	}

	for _, mark := range marks {
		style, label := lettering(muted), shorten(mark.Label)
		if mark.Frontier {
			style.Color = ink
		}

		size := vg.Point{X: style.Width(label), Y: style.Height(label)}

		for _, offset := range placesAround(size) {
			corner := vg.Point{X: x(mark.X), Y: y(mark.Y)}.Add(offset)
			box := vg.Rectangle{Min: corner, Max: corner.Add(size)}

			crowded := slices.ContainsFunc(taken, func(other vg.Rectangle) bool { return overlap(box, other) })
			if canvas.Contains(box.Min) && canvas.Contains(box.Max) && !crowded {
				canvas.FillText(style, corner, label)

				taken = append(taken, box)

				break
			}
		}
	}
}

// placesAround returns where a label's lower left corner may stand, relative to its mark.
func placesAround(size vg.Point) []vg.Point {
	const gap = markRadius + 2

	var places []vg.Point

	for _, y := range []vg.Length{1, -size.Y - 1, -size.Y / 2, gap, -size.Y - gap, size.Y + 2, -2*size.Y - 2} {
		places = append(places, vg.Point{X: gap, Y: y}, vg.Point{X: -gap - size.X, Y: y}, vg.Point{X: -size.X / 2, Y: y})
	}

	return places
}

func overlap(a, b vg.Rectangle) bool {
	return a.Min.X < b.Max.X && b.Min.X < a.Max.X && a.Min.Y < b.Max.Y && b.Min.Y < a.Max.Y
}
