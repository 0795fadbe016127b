package report

import "fmt"

// The characters of labels that fit along an X axis on a phone, and on a desktop, in a wide font.
const narrowAxis, roomyAxis = 26, 48

// A plot is marks between two axes. Every place in it is a percentage of its width or height, from the top left.
type plot struct {
	X, Y   scale
	Bands  []span
	Paths  []path
	Dots   []dot
	Labels []label
}

// A span is a stretch of a chart's width.
type span struct {
	Left, Width float64
	Colour      colour
}

type path struct {
	Outline string
	Colour  colour
	Style   style
	// Offset shifts the dashes.
	Offset float64
}

type dot struct {
	X, Y   float64
	Colour colour
}

// newPlot fits axes to points, of which there is at least one.
func newPlot(x, y Axis, points []Point, roundX bool) *plot {
	across, up := newScale(x), newScale(y)

	for _, point := range points {
		across.include(point.X)
		up.include(point.Y)
	}

	if !y.Log {
		up.include(0)
	}

	// An axis that starts just above zero would have no tick at its start.
	if !x.Log && x.Unit != UnitTime && across.low > 0 && across.low < across.high/10 {
		across.include(0)
	}

	p := &plot{Y: up.fitted(5, true)}

	for parts := 6.0; parts >= 3; parts-- {
		p.X = across.fitted(parts, roundX)
		if p.X.characters() <= roomyAxis {
			break
		}
	}

	return p
}

func (p *plot) place(point Point) (x, y float64) {
	return p.X.at(point.X), RoundTo(100-p.Y.at(point.Y), 2)
}

// outline returns the SVG path through points.
func (p *plot) outline(points []Point) string {
	text := []byte("M")

	for _, point := range points {
		x, y := p.place(point)
		text = fmt.Appendf(text, " %g,%g", x, y)
	}

	return string(text)
}

func (p *plot) addDots(points []Point, c colour) {
	for _, point := range points {
		x, y := p.place(point)
		p.Dots = append(p.Dots, dot{x, y, c})
	}
}
