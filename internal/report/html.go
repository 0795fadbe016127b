package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
	//go:embed chart.html
	chartTemplate string
	//go:embed chart.css
	chartStyle string
	//go:embed ranking.js
	rankingScript string
	//go:embed refresh.js
	refreshScript string
)

var layout = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{"unbroken": unbroken}).Parse(pageTemplate + chartTemplate))
})

type htmlPage struct {
	Page

	Up, Search        htmlCell
	Drawings          []drawing
	FirstGrids, Grids []htmlTable
	Style             template.CSS
	Script            template.JS
}

type htmlTable struct {
	Title, Note string
	Head        []htmlCell
	Rows        [][]htmlCell
	Ranking     bool
	// Facts says that each row is a name and its value.
	Facts bool
}

type htmlCell struct {
	Text, Change, Above, Href string
	Items                     []string
	Numeric, Section          bool
	// Lane says that some cell of the column has a change, so that all leave room for one.
	Lane bool
	// Value is the bare number by which a ranking is sorted.
	Value string
}

// Class says how the cell is aligned, and how it wraps in a narrow table.
func (c htmlCell) Class() string {
	switch {
	case c.Numeric:
		return "number"
	case c.Section:
		return "section"
	case len(c.Text) > 28:
		return "prose"
	default:
		return ""
	}
}

// WriteHTML writes the page as one document that loads nothing else.
// It has at most one script, which refreshes the page or else sorts and searches its rankings.
func (p Page) WriteHTML(w io.Writer) error {
	page := htmlPage{Page: p, Up: p.Parent.html(), Search: p.Lookup.html(), Style: template.CSS(pageStyle + chartStyle)}

	var colours palette

	for _, chart := range p.Charts {
		if d := chart.layOut(&colours); d.Plot != nil || d.Groups != nil {
			page.Drawings = append(page.Drawings, d)
		}
	}

	for _, table := range p.Tables {
		switch {
		case table.isEmpty():
		case table.First:
			page.FirstGrids = append(page.FirstGrids, table.html())
		default:
			page.Grids = append(page.Grids, table.html())
		}
	}

	if page.Live() {
		page.Script = template.JS(refreshScript)
	} else if slices.ContainsFunc(slices.Concat(page.FirstGrids, page.Grids), func(table htmlTable) bool { return table.Ranking }) {
		page.Script = template.JS(rankingScript)
	}

	return layout().Execute(w, page)
}

// Live reports whether the page refreshes itself.
func (p htmlPage) Live() bool { return p.Refresh > 0 }

// ScriptHash names the only script that the page's policy allows.
func (p htmlPage) ScriptHash() string {
	if p.Script == "" {
		return ""
	}

	hash := sha256.Sum256([]byte(p.Script))

	return base64.StdEncoding.EncodeToString(hash[:])
}

// sizeWithUnit matches where a line must not break.
var sizeWithUnit = regexp.MustCompile(`(\d) ([kMGTPE]?B\b)`)

func unbroken(prose string) string {
	return sizeWithUnit.ReplaceAllString(prose, "$1\u00a0$2")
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
	table.Facts = !t.hasHeadings() && len(t.Rows) > 0 && strings.HasSuffix(at(t.Rows[0], 0).text, ":")

	for column, shape := range t.shapes() {
		numeric, lane := shape.numeric, shape.changeWidth > 0

		if t.hasHeadings() {
			heading, above := Printable(at(t.Columns, column)), Printable(at(t.Above, column))
			table.Head = append(table.Head, htmlCell{Text: heading, Above: above, Numeric: numeric, Lane: lane})
		}

		for row := range t.Rows {
			cell := at(t.Rows[row], column)

			shown := cell.html()
			shown.Numeric, shown.Lane = numeric, lane

			if table.Ranking && cell.numeric {
				shown.Value = cell.csv()
			}

			table.Rows[row] = append(table.Rows[row], shown)
		}
	}

	return table
}

func (c Cell) html() htmlCell {
	cell := htmlCell{Text: Printable(c.String()), Change: c.change(), Section: c.section}
	if c.href != "" && isRelative(c.href) {
		cell.Href = c.href
	}

	for _, item := range c.items {
		cell.Items = append(cell.Items, Printable(item))
	}

	return cell
}

// isRelative reports whether an address stays on the page's own server.
func isRelative(href string) bool {
	address, err := url.Parse(href)

	return err == nil && !address.IsAbs() && !strings.HasPrefix(href, "//")
}
