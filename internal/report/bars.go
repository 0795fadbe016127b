package report

import (
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	barHeight   vg.Length = 12
	categoryGap vg.Length = 9
	labelGap    vg.Length = 5
)

func (b Bars) layOut(colours *palette) drawing {
	d := drawing{Title: b.Title, Note: b.Note}
	if len(b.Categories) == 0 || len(b.Series) == 0 {
		return d
	}

	layer := barLayer{Bars: b, colours: []colour{accent}}

	if len(b.Series) > 1 {
		layer.colours = nil

		for _, series := range b.Series {
			layer.colours = append(layer.colours, colours.series(series.Name))
			d.explain(series.Name, colours.series(series.Name), "box")
		}
	}

	d.height = vg.Length(len(b.Categories))*layer.pitch() + 2*chartMargin
	d.plot = newPlot()
	d.plot.HideAxes()
	d.plot.Add(layer)

	return d
}

// A barLayer draws bars with their names and values, which leaves no need for axes.
type barLayer struct {
	Bars

	colours []colour
}

// A bar runs between two values, in one of its category's lanes.
type bar struct {
	category, lane int
	from, to       float64
	colour         colour
	label          string
}

func (l barLayer) lanes() vg.Length {
	if l.Stacked {
		return 1
	}

	return vg.Length(len(l.Series))
}

func (l barLayer) pitch() vg.Length {
	return l.lanes()*barHeight + categoryGap
}

func (l barLayer) bars() []bar {
	var bars []bar

	for category := range l.Categories {
		first, end := len(bars), 0.0

		for i, series := range l.Series {
			if category >= len(series.Values) || !finite(series.Values[category]) {
				continue
			}

			next := bar{category: category, lane: i, to: series.Values[category], colour: l.colours[i]}
			if l.Stacked {
				next.lane, next.from, next.to = 0, end, end+next.to
				end = next.to

				if len(bars) > first {
					bars[len(bars)-1].label = ""
				}
			}

			next.label = l.Unit.brief(next.to)
			if l.Log && !l.Stacked {
				next.to = math.Log(max(next.to, 1))
			}

			bars = append(bars, next)
		}
	}

	return bars
}

func (l barLayer) Plot(canvas draw.Canvas, _ *plot.Plot) {
	style := lettering(ink)
	style.YAlign = draw.YCenter

	var (
		nameWidth, valueWidth vg.Length
		low, high             float64
	)

	for _, name := range l.Categories {
		nameWidth = max(nameWidth, style.Width(shorten(name)))
	}

	bars := l.bars()
	for _, b := range bars {
		valueWidth = max(valueWidth, style.Width(b.label))
		low, high = min(low, b.to), max(high, b.to)
	}

	if low == high {
		high = 1
	}

	left, right := canvas.Min.X+nameWidth+labelGap, canvas.Max.X-valueWidth-labelGap
	x := func(value float64) vg.Length { return left + (right-left)*vg.Length((value-low)/(high-low)) }
	top := func(category int) vg.Length { return canvas.Max.Y - categoryGap/2 - vg.Length(category)*l.pitch() }

	for _, b := range bars {
		upper := top(b.category) - vg.Length(b.lane)*barHeight
		fillBox(canvas, b.colour, x(b.from), upper-barHeight+1, x(b.to), upper)
		canvas.FillText(style, vg.Point{X: x(max(b.to, 0)) + labelGap, Y: upper - barHeight/2 + 1}, b.label)
	}

	style.XAlign = draw.XRight

	for category, name := range l.Categories {
		canvas.FillText(style, vg.Point{X: left - labelGap, Y: top(category) - l.lanes()*barHeight/2 + 1}, shorten(name))
	}

	canvas.StrokeLine2(draw.LineStyle{Color: faint, Width: 0.5}, x(0), canvas.Min.Y, x(0), canvas.Max.Y)
}
