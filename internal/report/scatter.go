package report

import (
	"cmp"
	"math"
	"slices"
)

// Labels are placed for the smallest plot that chart.css allows, in percent of it, so they stay apart in every larger one.
// SVG's textLength makes any font exactly as wide as was planned.
const (
	characterPixels = 7

	pixelX, pixelY = 100.0 / 200, 100.0 / 290
)

// A label is text in a plot, Pixels wide. X is its start, its middle or its end, as Anchor says.
type label struct {
	Text, Anchor string
	X, Y         float64
	Pixels       int
}

func (s Scatter) layOut(*palette) drawing {
	d := drawing{Title: s.Title, Note: s.Note, Tall: true}

	marks := slices.DeleteFunc(slices.Clone(s.Marks), func(m Mark) bool { return !s.X.shows(m.X) || !s.Y.shows(m.Y) })
	if len(marks) == 0 {
		return d
	}

	var (
		frontier, others []Point
		best, rest       []Mark
	)

	for _, mark := range marks {
		if mark.Frontier {
			frontier, best = append(frontier, Point{mark.X, mark.Y}), append(best, mark)
		} else {
			others, rest = append(others, Point{mark.X, mark.Y}), append(rest, mark)
		}
	}

	slices.SortStableFunc(frontier, func(a, b Point) int { return cmp.Compare(a.X, b.X) })

	d.Plot = newPlot(s.X, s.Y, slices.Concat(frontier, others), true)

	if len(frontier) == 0 {
		d.Plot.addDots(others, accent)
	} else {
		d.Plot.Paths = []path{{Outline: d.Plot.outline(frontier), Colour: accent, Style: styleDashed + " thin"}}
		d.Plot.addDots(others, faint)
		d.Plot.addDots(frontier, accent)
		d.explain("no other is better on both axes", accent, styleDot)
	}

	d.Key = d.Plot.name(append(best, rest...))

	return d
}

// A spot is the marks that are too near each other for a label beside them to name only one.
type spot struct {
	box
	marks []Mark
}

// names lists the marks from left to right.
func (s spot) names() string {
	var names []string
	for _, mark := range slices.SortedStableFunc(slices.Values(s.marks), func(a, b Mark) int { return cmp.Compare(a.X, b.X) }) {
		names = append(names, Printable(mark.Label))
	}

	return SomeOf(names, 5)
}

// name writes the marks' labels beside them, or a letter where a label has no room, and returns what the letters stand for.
// Earlier marks choose first, and one with no room even for a letter goes without.
func (p *plot) name(marks []Mark) (key []string) {
	var spots []spot

	for _, mark := range marks {
		if mark.Label == "" {
			continue
		}

		x, y := p.place(Point{mark.X, mark.Y})

		if i := slices.IndexFunc(spots, func(s spot) bool { return s.pixelsFrom(x, y) < 8 }); i >= 0 {
			spots[i].marks = append(spots[i].marks, mark)
		} else {
			spots = append(spots, spot{around(x, y, 1), []Mark{mark}})
		}
	}

	var taken []box
	for _, dot := range p.Dots {
		taken = append(taken, around(dot.X, dot.Y, 4))
	}

	for _, s := range spots {
		names := s.names()

		text, room, found := s.findRoom(names, spots, taken)
		if letter := 'a' + rune(len(key)); !found && letter <= 'z' {
			text, room, found = s.findRoom(string(letter), spots, taken)
		}

		if found {
			p.Labels, taken = append(p.Labels, text), append(taken, room)
			if text.Text != names {
				key = append(key, names)
			}
		}
	}

	return key
}

// findRoom puts text in the first free place beside s that is nearer to no other of the spots.
func (s spot) findRoom(text string, spots []spot, taken []box) (_ label, room box, found bool) {
	pixels := characterPixels * textWidth(text)
	width := float64(pixels) * pixelX

	rises := []float64{8, -8, 0, 13, -13}
	if textWidth(text) > 4 {
		rises = append(rises, 21, -21) // a shorter text so far off would seem to name another mark
	}

	for _, rise := range rises {
		y := RoundTo((s.top+s.bottom)/2-rise*pixelY, 2)

		for _, side := range []struct {
			anchor    string
			x, before float64
		}{
			{"start", s.right + 4*pixelX, 0}, {"end", s.left - 4*pixelX, width}, {"middle", (s.left + s.right) / 2, width / 2},
		} {
			room = box{side.x - side.before, y - 7.5*pixelY, side.x - side.before + width, y + 7.5*pixelY}

			inside := room.left >= 0 && room.right <= 100 && room.top >= 0 && room.bottom <= 100
			nearer := func(other spot) bool { return other.pixelsFrom(side.x, y) < s.pixelsFrom(side.x, y) }

			if inside && !slices.ContainsFunc(taken, room.overlaps) && !slices.ContainsFunc(spots, nearer) {
				return label{Text: text, Anchor: side.anchor, X: RoundTo(side.x, 2), Y: y, Pixels: pixels}, room, true
			}
		}
	}

	return label{}, box{}, false
}

type box struct{ left, top, right, bottom float64 }

func around(x, y, pixels float64) box {
	return box{x - pixels*pixelX, y - pixels*pixelY, x + pixels*pixelX, y + pixels*pixelY}
}

func (a box) pixelsFrom(x, y float64) float64 {
	return math.Hypot(((a.left+a.right)/2-x)/pixelX, ((a.top+a.bottom)/2-y)/pixelY)
}

func (a box) overlaps(b box) bool {
	return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom
}
