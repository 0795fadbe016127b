package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const chartMargin vg.Length = 3

//go:embed page.html
var pageTemplate string

//go:embed ranking.js
var rankingScript string

type htmlPage struct {
	Page

	Drawings []drawing
	Grids    []htmlTable

	// Script is set if the page has a ranking. The page's policy allows no script but that with ScriptHash.
	Script     template.JS
	ScriptHash string
}

type htmlTable struct {
	Title, Note string
	Head        []htmlCell
	Rows        [][]htmlCell
	Ranking     bool
}

type htmlCell struct {
	Text, Change, Above string
	Numeric, Section    bool
	// Lane says that some cell of the column has a change, so that all leave room for one.
	Lane bool
	// Value is the bare number by which a ranking is sorted.
	Value string
}

// WriteHTML writes the page as one document that loads nothing. Its only script sorts and searches rankings.
func (p Page) WriteHTML(w io.Writer) error {
	page := htmlPage{Page: p}

	var colours palette

	for _, chart := range p.Charts {
		if d := chart.layOut(&colours); d.plot != nil {
			page.Drawings = append(page.Drawings, d)
		}
	}

	for _, table := range p.Tables {
		if !table.isEmpty() {
			page.Grids = append(page.Grids, table.html())
		}
	}

	if slices.ContainsFunc(page.Grids, func(table htmlTable) bool { return table.Ranking }) {
		hash := sha256.Sum256([]byte(rankingScript))
		page.Script, page.ScriptHash = template.JS(rankingScript), base64.StdEncoding.EncodeToString(hash[:])
	}

	layout, err := template.New("page").Funcs(template.FuncMap{"unbroken": unbroken}).Parse(pageTemplate)
	if err != nil {
		return fmt.Errorf("parse the report's template: %w", err)
	}

	return layout.Execute(w, page)
}

// sizeWithUnit matches where a line must not break.
var sizeWithUnit = regexp.MustCompile(`(\d) ([kMGTPE]?B\b)`)

func unbroken(prose string) string {
	return sizeWithUnit.ReplaceAllString(prose, "$1\u00a0$2")
}

// SVG draws the plot, for the template.
func (d drawing) SVG() (template.HTML, error) {
	canvas := vgsvg.New(widthOf(d.Wide), d.height)
	d.plot.Draw(draw.Crop(draw.New(canvas), chartMargin, -chartMargin, chartMargin, -chartMargin))

	var out strings.Builder
	if _, err := canvas.WriteTo(&out); err != nil {
		return "", fmt.Errorf("draw chart %q: %w", d.Title, err)
	}

	// What comes before the element is an XML prolog. vgsvg escapes all the text that it writes.
	_, element, _ := strings.Cut(out.String(), "<svg")

	return template.HTML("<svg" + element), nil
}

func (t Table) html() htmlTable {
	const mostRows = 5000 // of a streamed table or a ranking, so that a browser can show it

	if first, cut := t.first(mostRows); t.Stream != nil || t.Top > 0 {
		t = first
		if cut {
			t.Note += "\nOnly the first " + Count(mostRows).String() + " rows are shown here. The other output formats have them all."
		}
	}

	table := htmlTable{Title: t.Title, Note: t.Note, Rows: make([][]htmlCell, len(t.Rows)), Ranking: t.Top > 0 && len(t.Rows) > 1}

	for column, shape := range t.shapes() {
		numeric, lane := shape.numeric, shape.changeWidth > 0

		if t.hasHeadings() {
			heading, above := Printable(at(t.Columns, column)), Printable(at(t.Above, column))
			table.Head = append(table.Head, htmlCell{Text: heading, Above: above, Numeric: numeric, Lane: lane})
		}

		for row := range t.Rows {
			cell := at(t.Rows[row], column)
			table.Rows[row] = append(table.Rows[row], htmlCell{
				Text: Printable(cell.String()), Change: cell.change(), Numeric: numeric, Section: cell.section, Lane: lane,
			})

			if table.Ranking && cell.numeric {
				table.Rows[row][column].Value = cell.csv()
			}
		}
	}

	return table
}
