package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const chartMargin vg.Length = 3

//go:embed page.html
var pageTemplate string

type htmlPage struct {
	Page

	Drawings []htmlChart
	Grids    []htmlTable
}

type htmlChart struct {
	Title, Note string
	SVG         template.HTML
	Legend      []legendEntry
}

type htmlTable struct {
	Title, Note string
	Head        []htmlCell
	Rows        [][]htmlCell
}

type htmlCell struct {
	Text, Change, Above string
	Numeric, Section    bool
	// Lane says that some cell of the column has a change, so that all leave room for one.
	Lane bool
}

// WriteHTML writes the page as one document that loads nothing and runs no script.
func (p Page) WriteHTML(w io.Writer) error {
	page := htmlPage{Page: p}

	var colours palette

	for _, chart := range p.Charts {
		d := chart.layOut(&colours)
		if d.plot == nil {
			continue
		}

		svg, err := d.svg()
		if err != nil {
			return fmt.Errorf("draw chart %q: %w", d.title, err)
		}

		page.Drawings = append(page.Drawings, htmlChart{Title: d.title, Note: d.note, SVG: svg, Legend: d.legend})
	}

	for _, table := range p.Tables {
		if len(table.Rows) > 0 {
			page.Grids = append(page.Grids, table.html())
		}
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

func (d drawing) svg() (template.HTML, error) {
	canvas := vgsvg.New(chartWidth, d.height)
	d.plot.Draw(draw.Crop(draw.New(canvas), chartMargin, -chartMargin, chartMargin, -chartMargin))

	var out strings.Builder
	if _, err := canvas.WriteTo(&out); err != nil {
		return "", err
	}

	// What comes before the element is an XML prolog. vgsvg escapes all the text that it writes.
	_, element, _ := strings.Cut(out.String(), "<svg")

	return template.HTML("<svg" + element), nil
}

func (t Table) html() htmlTable {
	table := htmlTable{Title: t.Title, Note: t.Note, Rows: make([][]htmlCell, len(t.Rows))}

	for column := range t.width() {
		numeric, lane := t.numeric(column), false
		for row := range t.Rows {
			lane = lane || t.cell(row, column).change() != ""
		}

		if strings.Join(t.Columns, "") != "" {
			table.Head = append(table.Head, htmlCell{Text: printable(t.heading(column)), Above: printable(t.above(column)), Numeric: numeric, Lane: lane})
		}

		for row := range t.Rows {
			cell := t.cell(row, column)
			table.Rows[row] = append(table.Rows[row], htmlCell{
				Text: printable(cell.String()), Change: cell.change(), Numeric: numeric, Section: cell.section, Lane: lane,
			})
		}
	}

	return table
}
