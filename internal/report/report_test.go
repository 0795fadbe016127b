package report_test

import (
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/internal/report"
)

func ExampleTable_WriteText() {
	table := report.Table{Columns: []string{"ruleset", "actions", "on disk"}}
	table.Add(report.Text("five"), report.Count(1056), report.Bytes(1_234_567))
	table.Add(report.Text("six"), report.Count(10).Against(report.Count(1056)), report.Bytes(999))

	_ = table.WriteText(os.Stdout)
	// Output:
	// ruleset   actions            on disk
	// five        1,056            1.23 MB
	// six            10 (-1,046)     999 B
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()

	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}

	return out.String()
}

func TestCellsForPeopleAndForScripts(t *testing.T) {
	for _, test := range []struct {
		cell        report.Cell
		people, csv string
	}{
		{report.Count(-1234567), "-1,234,567", "-1234567"},
		{report.Decimal(1999.996, 2), "2,000.00", "1999.996"},
		{report.Decimal(-0.001, 1), "0.0", "-0.001"},
		{report.Bytes(999_999), "1 MB", "999999"},
		{report.Bytes(45_670_000_000), "45.7 GB", "45670000000"},
		{report.Money(6694.2), "$6,694", "6694.2"},
		{report.Money(-3.5), "-$3.50", "-3.5"},
		{report.Money(0.001), "<$0.01", "0.001"},
		{report.Percent(1), "100%", "1"},
		{report.Percent(0), "0%", "0"},
		{report.Percent(0.0004), "0.04%", "0.0004"},
		{report.Percent(math.NaN()), "-", ""},
		{report.Duration(250 * time.Millisecond), "250ms", "0.25"},
		{report.Duration(90 * time.Second), "1m 30s", "90"},
		{report.Duration(2*time.Hour - time.Second), "2h", "7199"},
		{report.Duration(15 * 24 * time.Hour), "15d", "1296000"},
		{report.Text("=SUM(A1)"), "=SUM(A1)", "'=SUM(A1)"},
		{report.Text("-1+2"), "-1+2", "'-1+2"},
		{report.Text("\t@cmd"), "\t@cmd", `\t@cmd`},
		{report.Text("a,b"), "a,b", `"a,b"`},
	} {
		if got := test.cell.String(); got != test.people {
			t.Errorf("people see %q, want %q", got, test.people)
		}

		page := report.Page{Records: report.Table{Columns: []string{"value"}, Rows: [][]report.Cell{{test.cell}}}}
		if got, want := written(t, page.WriteCSV), "value\n"+test.csv+"\n"; got != want {
			t.Errorf("CSV of %s is %q, want %q", test.people, got, want)
		}
	}
}

func TestQuantityAgreesWithItsNumber(t *testing.T) {
	for value, want := range map[float64]string{0: "0 reads", 0.034: "0.034 reads", 1: "1 read", 1.5: "1.5 reads", 1200: "1,200 reads"} {
		if got := report.Quantity(value, "read", "reads"); got != want {
			t.Errorf("Quantity(%v) = %q, want %q", value, got, want)
		}
	}
}

func TestTextPage(t *testing.T) {
	sections := report.Table{Above: []string{"", "five"}, Columns: []string{"part", "n"}}
	sections.Add(report.Text("WAL"), report.Count(1))
	sections.AddSection("A title that only HTML shows")
	sections.Add(report.Text("heap"), report.Count(2))

	page := report.Page{
		Title: "Title", Subject: "subject",
		Answer: []string{strings.Repeat("ninechars ", 10)},
		Tables: []report.Table{
			{Title: "Names", Columns: []string{"name", "n"}, Note: "A note.", Rows: [][]report.Cell{
				{report.Text("日本語"), report.Count(1)},
				{report.Text("\x1b[2J")},
			}},
			sections,
			{Title: "Empty", Columns: []string{"name"}},
			{Title: "Long", HTMLOnly: true, Rows: [][]report.Cell{{report.Count(1)}}},
		},
		Listings: []report.Listing{{Title: "Fix", Lines: []string{"a:", "  b: 1"}}},
		Notes:    []string{"Projected."},
	}

	want := "Title: subject\n\n" + strings.Repeat("ninechars ", 8) + "ninechars\nninechars\n" + `
Names
  name      n
  日本語    1
  \x1b[2J
  A note.

       five
part      n
WAL       1

heap      2

Fix
  a:
    b: 1

Projected.
`
	if diff := cmp.Diff(want, written(t, page.WriteText)); diff != "" {
		t.Error(diff)
	}
}

// pageNamed has the name in every place that a page has for text.
func pageNamed(name string, points []report.Point, log bool) report.Page {
	axis := report.Axis{Label: name, Log: log}
	scatter := report.Scatter{Title: name, Note: name, X: axis, Y: axis}
	bars := report.Bars{Title: name, Series: []report.BarSeries{{Name: name}, {Name: "other"}}, Stacked: log, Log: true}

	for i, point := range points[:min(len(points), 5)] {
		scatter.Marks = append(scatter.Marks, report.Mark{Label: name, X: point.X, Y: point.Y, Frontier: i%2 == 0})
		bars.Categories = append(bars.Categories, name)
		bars.Series[0].Values = append(bars.Series[0].Values, point.Y)
	}

	return report.Page{
		Title: name, Subject: name, Answer: []string{name}, Notes: []string{name}, Method: []string{name},
		Figures:  []report.Figure{{Label: name, Value: report.Text(name), Note: name}},
		Tables:   []report.Table{{Title: name, Note: name, Above: []string{name}, Columns: []string{name}, Rows: [][]report.Cell{{report.Text(name)}}}},
		Listings: []report.Listing{{Title: name, Lines: []string{name}}},
		Charts: []report.Chart{bars, scatter, report.Lines{
			Title: name, X: axis, Y: axis,
			Series: []report.Series{{Name: name, Points: points}},
			Bands:  []report.Band{{Name: name, From: 0, To: 5}},
		}},
	}
}

func TestNamesStayTextInHTML(t *testing.T) {
	const name = `"><b id=x>&`

	html := written(t, pageNamed(name, []report.Point{{X: 1, Y: 2}, {X: 30, Y: 400}}, false).WriteHTML)

	for _, forbidden := range []string{"<b id", "<script", "src=", "<a ", "url(", "ZgotmplZ"} {
		if strings.Contains(html, forbidden) {
			t.Errorf("the page holds %q", forbidden)
		}
	}

	charts := strings.Split(html, "<figure")[1:]
	if len(charts) != 3 {
		t.Fatalf("the page has %d charts, want 3", len(charts))
	}

	for i, chart := range charts {
		if !regexp.MustCompile(`>&#34;&gt;&lt;b id=x&gt;&amp;</(p|text)>`).MatchString(strings.Split(chart, "</figure>")[0]) {
			t.Errorf("chart %d does not show the name", i)
		}
	}
}

func TestChartsOfAwkwardData(t *testing.T) {
	long := make([]report.Point, 200_000)
	for i := range long {
		long[i] = report.Point{X: float64(i), Y: float64(i % 7)}
	}

	for name, points := range map[string][]report.Point{
		"nothing":    nil,
		"one point":  {{X: 10, Y: 10}},
		"zeros":      {{}, {X: 1}},
		"negative":   {{X: -5, Y: -1}, {X: 2, Y: 3}},
		"not finite": {{X: 1, Y: math.NaN()}, {X: 2, Y: math.Inf(1)}, {X: 3, Y: 1}},
		"long":       long,
	} {
		for _, log := range []bool{false, true} {
			html := written(t, pageNamed("n", points, log).WriteHTML)
			if strings.Contains(html, "NaN") || strings.Contains(html, "Inf") || len(html) > 100_000 {
				t.Errorf("%s, log %v: the page of %d bytes is too long or holds a number that is not finite", name, log, len(html))
			}
		}
	}
}

func TestThinningKeepsThePeak(t *testing.T) {
	points := make([]report.Point, 100_000)
	for i := range points {
		points[i] = report.Point{X: float64(i), Y: 1}
	}

	points[54_321].Y = 777

	page := report.Page{Charts: []report.Chart{report.Lines{Series: []report.Series{{Points: points}}}}}
	if !strings.Contains(written(t, page.WriteHTML), ">800</span>") {
		t.Error("the Y axis does not reach the peak")
	}
}

func TestAMonthOfSamplesGivesASmallChartWithDates(t *testing.T) {
	start := float64(time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC).Unix())
	chart := report.Lines{X: report.Axis{Unit: report.UnitTime}, Wide: true, Series: []report.Series{{Name: "demand"}}}

	for i := range 30 * 5760 {
		at := start + 15*float64(i)
		chart.Series[0].Points = append(chart.Series[0].Points, report.Point{X: at, Y: float64(i % 5760)})

		if i%10 == 0 {
			chart.Bands = append(chart.Bands, report.Band{Name: "short", From: at, To: at + 15})
		}
	}

	html := written(t, report.Page{Charts: []report.Chart{chart}}.WriteHTML)
	if !regexp.MustCompile(`>Mar \d+</span>`).MatchString(html) || !strings.Contains(html, "highest value") || len(html) > 200_000 {
		t.Errorf("the page of %d bytes is too long, or lacks dates or the note on intervals", len(html))
	}
}

func TestStreamedRowsAreWrittenAsKeptOnesAre(t *testing.T) {
	rows := [][]report.Cell{{report.Text("a"), report.Count(1)}, {report.Text("longer"), report.Count(1000)}}
	kept := report.Table{Columns: []string{"name", "n"}, Rows: rows}
	streamed := report.Table{Columns: kept.Columns, Stream: slices.Values(rows)}

	forms := func(table report.Table) string {
		page := report.Page{Tables: []report.Table{table}, Records: table}

		return written(t, page.WriteText) + written(t, page.WriteCSV) + written(t, page.WriteHTML)
	}

	if got, want := forms(streamed), forms(kept); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestLinksLeadOnlyToThePagesOwnServer(t *testing.T) {
	for href, want := range map[string]string{
		"pipelines/a%2Fb": `<a href="pipelines/a%2Fb">`, "../": `<a href="../">`, `x"><b>`: `<a href="x%22%3e%3cb%3e">`,
		`/\host`: `<a href="/%5chost">`, "//host": "", "https://host": "", "javascript:go()": "", "\t//host": "",
	} {
		page := report.Page{Tables: []report.Table{{Rows: [][]report.Cell{{report.Link("name", href)}}}}}
		if html := written(t, page.WriteHTML); !strings.Contains(html, "<td>"+want+"name<") {
			t.Errorf("the link to %q is not written as %q", href, want)
		}
	}
}

func TestAPageHasItsPartsInOrder(t *testing.T) {
	rows := [][]report.Cell{{report.Items("a<1", "b=2")}}
	page := report.Page{
		Parent: report.Link("Fleet", "../"),
		Date:   time.Date(2026, 3, 1, 0, 30, 5, 0, time.FixedZone("CET", 3600)),
		Charts: []report.Chart{report.Bars{Title: "Chart", Categories: []string{"a"}, Series: []report.BarSeries{{Values: []float64{1}}}}},
		Tables: []report.Table{{Title: "Later", Rows: rows}, {Title: "Sooner", Rows: rows, First: true}},
	}

	want := regexp.MustCompile(`(?s)href="\.\./">← Fleet.*2026-02-28 23:30:05 UTC.*>Sooner<.*>a&lt;1<.*>b=2<.*>Chart<.*>Later<`)
	if html := written(t, page.WriteHTML); !want.MatchString(html) {
		t.Errorf("the page does not match %s:\n%s", want, html)
	}
}
