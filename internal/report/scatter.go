package report

import (
	"cmp"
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

// A spot is the names of the marks that look like one dot.
type spot struct {
	box
	names []string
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
		centre := around(x, y, 1)

		if i := slices.IndexFunc(spots, func(s spot) bool { return s.overlaps(centre) }); i >= 0 {
			spots[i].names = append(spots[i].names, Printable(mark.Label))
		} else {
			spots = append(spots, spot{centre, []string{Printable(mark.Label)}})
		}
	}

	var taken []box
	for _, dot := range p.Dots {
		taken = append(taken, around(dot.X, dot.Y, 4))
	}

	for _, s := range spots {
		names := SomeOf(s.names, 5)

		text, room, found := findRoom(names, s.box, taken)
		if letter := 'a' + rune(len(key)); !found && letter <= 'z' {
			text, room, found = findRoom(string(letter), s.box, taken)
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

// findRoom puts text in the first free place beside a mark.
func findRoom(text string, mark box, taken []box) (_ label, room box, found bool) {
	pixels := characterPixels * textWidth(text)
	width := float64(pixels) * pixelX

	rises := []float64{8, -8, 0, 13, -13}
	if textWidth(text) > 4 {
		rises = append(rises, 21, -21) // a shorter text so far off would seem to name another mark
	}

	for _, rise := range rises {
		y := RoundTo((mark.top+mark.bottom)/2-rise*pixelY, 2)

		for _, side := range []struct {
			anchor    string
			x, before float64
		}{
			{"start", mark.right + 4*pixelX, 0}, {"end", mark.left - 4*pixelX, width}, {"middle", (mark.left + mark.right) / 2, width / 2},
		} {
			room = box{side.x - side.before, y - 7.5*pixelY, side.x - side.before + width, y + 7.5*pixelY}

			if room.left >= 0 && room.right <= 100 && room.top >= 0 && room.bottom <= 100 && !slices.ContainsFunc(taken, room.overlaps) {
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

func (a box) overlaps(b box) bool {
	return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom
}
