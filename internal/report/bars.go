package report

import (
	"cmp"
	"math"
)

// A barGroup is the bars of one category.
type barGroup struct {
	Name  string
	Lanes []lane
}

// A lane is one bar, or a stack of them, with a value that is written from End on.
type lane struct {
	Bars  []span
	Value string
	End   float64
}

func (b Bars) layOut(colours *palette) drawing {
	d := drawing{Title: b.Title, Note: b.Note}
	if len(b.Categories) == 0 || len(b.Series) == 0 {
		return d
	}

	tints := []colour{accent}

	if len(b.Series) > 1 {
		tints = nil

		for _, series := range b.Series {
			tints = append(tints, colours.series(series.Name))
			d.explain(cmp.Or(series.Legend, series.Name), colours.series(series.Name), styleBox)
		}
	}

	var x scale

	bars := make([][]bar, len(b.Categories))
	for category := range bars {
		bars[category] = b.bars(category)
		for _, bar := range bars[category] {
			x.include(bar.to)
		}
	}

	if x.low == x.high {
		x.high = 1
	}

	d.Zero = x.at(0)

	for category, name := range b.Categories {
		lanes := make([]lane, len(b.Series))
		if b.Stacked {
			lanes = lanes[:1]
		}

		for _, bar := range bars[category] {
			l := &lanes[min(bar.series, len(lanes)-1)]
			left, right := x.at(min(bar.from, bar.to)), x.at(max(bar.from, bar.to))
			*l = lane{append(l.Bars, span{left, RoundTo(right-left, 2), tints[bar.series]}), bar.label, max(l.End, right)}
		}

		d.Groups = append(d.Groups, barGroup{shorten(name), lanes})
	}

	return d
}

// A bar runs between two values.
type bar struct {
	series   int
	from, to float64
	label    string
}

func (b Bars) bars(category int) (bars []bar) {
	end := 0.0

	for i, series := range b.Series {
		if category >= len(series.Values) || !finite(series.Values[category]) {
			continue
		}

		next := bar{series: i, from: end, to: end + series.Values[category]}
		next.label = b.Unit.brief(next.to)

		if b.Stacked {
			end = next.to
		} else if b.Log {
			next.to = math.Log(max(next.to, 1))
		}

		bars = append(bars, next)
	}

	return bars
}

// shorten keeps a name from crowding out the bars.
func shorten(name string) string {
	const longest = 80

	runes := []rune(Printable(name))
	if len(runes) <= longest {
		return string(runes)
	}

	return string(runes[:longest/2]) + "…" + string(runes[len(runes)-longest/2+1:])
}
