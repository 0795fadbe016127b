package report

import (
	"slices"
	"strconv"
)

// A colour and a style are classes of chart.css.
type (
	colour string
	style  string
)

const (
	accent colour = "series0"
	faint  colour = "faint"

	styleLine   style = "line"
	styleDashed style = "dashed"
	styleArea   style = "area"
	styleBox    style = "box"
	styleDot    style = "dot"

	seriesColours, bandColours = 10, 5
)

// A palette gives each name one colour throughout a page.
type palette struct {
	lines, bands []string
}

func (p *palette) series(name string) colour {
	return colour("series" + strconv.Itoa(position(&p.lines, name)%seriesColours))
}

func (p *palette) band(b Band) colour {
	if b.Alarm {
		return "band-alarm"
	}

	return colour("band" + strconv.Itoa(position(&p.bands, b.Name)%bandColours))
}

// position returns where name stands in names, adding it if it is new.
func position(names *[]string, name string) int {
	if !slices.Contains(*names, name) {
		*names = append(*names, name)
	}

	return slices.Index(*names, name)
}

// A legendEntry explains one colour.
type legendEntry struct {
	Name   string
	Colour colour
	Style  style
}

// explain adds to the legend. A range needs no entry beside that of its line.
func (d *drawing) explain(name string, c colour, s style) {
	name = Printable(name)

	if name != "" && !slices.Contains(d.Legend, legendEntry{name, c, s}) {
		d.Legend = append(d.Legend, legendEntry{name, c, s})
	}
}
