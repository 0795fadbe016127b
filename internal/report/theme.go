package report

import (
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	chartWidth  vg.Length = 390
	chartHeight vg.Length = 215
	fontSize    vg.Length = 9.5

	ink    colour = 0x1f2933
	muted  colour = 0x616e7c
	faint  colour = 0x9aa5b1
	ruling colour = 0xe4e7eb
	accent colour = 0x0072b2
)

func widthOf(wide bool) vg.Length {
	if wide {
		return 2.15 * chartWidth // two charts and the space between them
	}

	return chartWidth
}

// A colour is opaque, and written 0xRRGGBB.
type colour uint32

func (c colour) RGBA() (r, g, b, a uint32) {
	return color.RGBA{R: uint8(c >> 16), G: uint8(c >> 8), B: uint8(c), A: 0xff}.RGBA()
}

// translucent lets what lies beneath show through.
func (c colour) translucent() color.Color {
	return color.NRGBA{R: uint8(c >> 16), G: uint8(c >> 8), B: uint8(c), A: 0x30}
}

func (c colour) String() string {
	return fmt.Sprintf("#%06x", uint32(c))
}

// A palette gives each name one colour throughout a page.
type palette struct {
	lines, bands []string
}

// series returns colours of Okabe and Ito's set, which colour-blind readers can tell apart.
func (p *palette) series(name string) colour {
	colours := [...]colour{accent, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x52606d, 0x882255, 0x999933, 0x332288}

	return colours[position(&p.lines, name)%len(colours)]
}

func (p *palette) band(b Band) colour {
	if b.Alarm {
		return 0xf7a1ac
	}

	colours := [...]colour{0xe8ecf1, 0xfde8d7, 0xfbe0e6, 0xe2f3e6, 0xece3f6}

	return colours[position(&p.bands, b.Name)%len(colours)]
}

// position returns where name stands in names, adding it if it is new.
func position(names *[]string, name string) int {
	if !slices.Contains(*names, name) {
		*names = append(*names, name)
	}

	return slices.Index(*names, name)
}

// A legendEntry explains one colour. Shape is a class of the style sheet.
type legendEntry struct {
	Name   string
	Colour colour
	Shape  string
}

func (d *drawing) explain(name string, c colour, shape string) {
	entry := legendEntry{Name: Printable(name), Colour: c, Shape: shape}
	if name != "" && !slices.Contains(d.Legend, entry) {
		d.Legend = append(d.Legend, entry)
	}
}

// lettering is the style of text in a plot. Liberation Sans, by which gonum
// measures it, is as wide as the Arial or Helvetica that a browser may draw.
func lettering(c colour) text.Style {
	return text.Style{
		Color:   c,
		Font:    font.Font{Typeface: "Liberation", Variant: "Sans", Size: fontSize},
		Handler: text.Plain{Fonts: font.DefaultCache},
	}
}

func newPlot() *plot.Plot {
	p := plot.New()
	p.BackgroundColor = nil

	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font = lettering(muted).Font
		axis.Label.TextStyle.Color = muted
		axis.Label.Padding = 5
		axis.Tick.Label.Font = lettering(muted).Font
		axis.Tick.Label.Color = muted
		axis.Tick.LineStyle = draw.LineStyle{Color: faint, Width: 0.5}
		axis.Tick.Length = 3
		axis.LineStyle = draw.LineStyle{Color: faint, Width: 0.5}
		axis.Padding = 0
	}

	return p
}

func horizontalGrid() *plotter.Grid {
	return &plotter.Grid{Horizontal: draw.LineStyle{Color: ruling, Width: 0.5}}
}

// shorten keeps a label from crowding out the plot.
func shorten(label string) string {
	const longest = 44

	runes := []rune(Printable(label))
	if len(runes) <= longest {
		return string(runes)
	}

	return string(runes[:longest/2]) + "…" + string(runes[len(runes)-longest/2+1:])
}

func fillBox(canvas draw.Canvas, c colour, left, bottom, right, top vg.Length) {
	canvas.FillPolygon(c, []vg.Point{{X: left, Y: bottom}, {X: right, Y: bottom}, {X: right, Y: top}, {X: left, Y: top}})
}
