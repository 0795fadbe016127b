package report_test

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/internal/browsertest"
	"github.com/watchbill/watchbill/internal/report"
)

func drawn(t *testing.T, chart report.Chart) string {
	t.Helper()

	return written(t, report.Page{Charts: []report.Chart{chart}}.WriteHTML)
}

// found returns what the pattern's group matches, each time.
func found(pattern, html string) (texts []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(html, -1) {
		texts = append(texts, match[1])
	}

	return texts
}

func across(x report.Axis, from, to float64) report.Lines {
	return report.Lines{X: x, Series: []report.Series{{Points: []report.Point{{X: from}, {X: to, Y: 1}}}}}
}

const tickPattern = `--at: [\d.]+%">([^<]*)`

func TestTicks(t *testing.T) {
	const hour, day = 3600, 86400

	march := float64(time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC).Unix())
	seconds, date := report.Axis{Unit: report.UnitSeconds}, report.Axis{Unit: report.UnitTime}

	for want, chart := range map[string]report.Lines{
		"0|1|2":                                across(report.Axis{}, 0, 2),
		"0|0.2|0.4|0.6|0.8":                    across(report.Axis{}, 0, 0.9),
		"0|20%|40%|60%|80%|100%":               across(report.Axis{Unit: report.UnitPercent}, 0, 1),
		"0|$0.001|$0.002|$0.003|$0.004|$0.005": across(report.Axis{Unit: report.UnitMoney}, 0, 0.005),
		"1,000,100|1,000,150|1,000,200|1,000,250|1,000,300":  across(report.Axis{}, 1_000_100, 1_000_300),
		"1|100|10,000|1M|100M|10bn":                          across(report.Axis{Log: true}, 1, 1e10),
		"0|6h|12h|18h|1d":                                    across(seconds, 15, day-15),
		"0|2d|4d|6d|8d|10d|12d|14d":                          across(seconds, 0, 14*day),
		"12d|12d 10m|12d 20m|12d 30m|12d 40m|12d 50m|12d 1h": across(seconds, 12*day, 12*day+hour),
		"Mar 1|06:00|12:00|18:00|Mar 2":                      across(date, march, march+day),
		"Mar 1|Mar 1 12:00|Mar 2|Mar 2 12:00|Mar 3":          across(date, march, march+2*day),
		"01:00:00|01:00:10|01:00:20|01:00:30|01:00:40":       across(date, march+hour, march+hour+40),
	} {
		if got := strings.Join(found(tickPattern, drawn(t, chart)), "|"); got != want {
			t.Errorf("the ticks are %s, want %s", got, want)
		}
	}
}

func TestNoAxisRepeatsALabel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))

	for range 2000 {
		axis := report.Axis{Unit: report.Unit(random.IntN(6))}
		axis.Log = axis.Unit != report.UnitTime && random.IntN(4) == 0
		from := math.Pow(10, 14*random.Float64()-5)
		to := from + math.Pow(10, 14*random.Float64()-5)*float64(random.IntN(4))

		_, body, _ := strings.Cut(drawn(t, across(axis, from, to)), "<body")
		labels := found(tickPattern, body)

		if distinct := slices.Compact(slices.Sorted(slices.Values(labels))); len(labels) < 2 || len(distinct) < len(labels) {
			t.Errorf("%+v from %v to %v has the ticks %q", axis, from, to, labels)
		}
	}
}

func TestMarksStandAtTheirValues(t *testing.T) {
	low := []report.Point{{X: 0, Y: 1}, {X: 5, Y: 2}, {X: 6, Y: math.NaN()}, {X: 10, Y: 0}}
	high := []report.Point{{X: 0, Y: 4}, {X: 5, Y: 10}, {X: 6, Y: 5}, {X: 10, Y: 3}}
	signed := []report.BarSeries{{Values: []float64{30}}, {Values: []float64{-10}}}

	for _, test := range []struct {
		chart report.Chart
		want  string
	}{
		{report.Lines{Series: []report.Series{{Points: high}}}, `d="M 0,60 50,0 60,50 100,70"`},
		{report.Lines{Series: []report.Series{{Points: high[:2]}}, Steps: true}, `d="M 0,60 100,60 100,0"`},
		{report.Lines{Series: []report.Series{{Points: high}}, Bands: []report.Band{{From: 8, To: 20}}}, `x="80" width="20"`},
		{report.Lines{Ranges: []report.Range{{Low: low, High: high}}}, `class="area series0" d="M 0,60 50,0 50,80 0,90"`},
		{report.Lines{Ranges: []report.Range{{Low: low[:2], High: high}}, Steps: true}, `d="M 0,60 100,60 100,0 100,80 100,90 0,90"`},
		{report.Scatter{Y: report.Axis{Log: true}, Marks: []report.Mark{{Y: 1}, {X: 1, Y: 10}, {X: 4, Y: 100}}}, `cx="25%" cy="50%"`},
		{report.Bars{Categories: []string{"a"}, Series: signed}, `left: 0%; width: 25%"></span><span style="margin-left: 25%">-10<`},
		{report.Bars{Categories: []string{"a"}, Series: signed, Stacked: true}, `width: 33.33%"></span><span style="margin-left: 100%">20<`},
		{report.Bars{Categories: []string{"a", "b"}, Series: []report.BarSeries{{Values: []float64{10, 100}}}, Log: true}, `50%">10<`},
	} {
		if _, body, _ := strings.Cut(drawn(t, test.chart), "<figure"); !strings.Contains(body, test.want) {
			t.Errorf("the chart lacks %s:\n%s", test.want, body)
		}
	}
}

func TestMarksThatTouchShareALabelInTheirOrder(t *testing.T) {
	marks := []report.Mark{{Label: "five", X: 6155, Y: 0.957}, {Label: "six", X: 6100, Y: 0.957}, {Label: "seven", X: 4238, Y: 0.218}}

	if got := found(`>([^<]*)</text>`, drawn(t, report.Scatter{Marks: marks})); !slices.Equal(got, []string{"six, five", "seven"}) {
		t.Errorf("the labels are %q", got)
	}
}

func TestMarksGetLettersIfALabelHasNoRoom(t *testing.T) {
	long := strings.Repeat("long", 20)

	for name, want := range map[string][]string{"c": {"x, y", "c"}, long: {"x, y", "a", long}} {
		html := drawn(t, report.Scatter{Marks: []report.Mark{{Label: "x", X: 1, Y: 1}, {Label: "y", X: 1, Y: 1}, {Label: name, X: 2, Y: 2}}})
		if got := found(`>([^<]*)</(?:text|li)>`, html); !slices.Equal(got, want) {
			t.Errorf("the labels and the key are %q, want %q", got, want)
		}
	}
}

func show(t *testing.T, tab *browsertest.Tab, name string, page report.Page) {
	t.Helper()

	path := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(path, []byte(written(t, page.WriteHTML)), 0o600); err != nil {
		t.Fatal(err)
	}

	tab.Open(name, "file://"+path)
}

func TestARankingSortsAndSearchesInABrowser(t *testing.T) {
	ranking := report.Table{Columns: []string{"job", "size"}, Top: 1, First: true}
	ranking.Add(report.Text("web-a"), report.Bytes(900))
	ranking.Add(report.Text("db"), report.Bytes(5000))
	ranking.Add(report.Text("web-b"), report.Bytes(2000))

	tab := browsertest.New(t)
	show(t, tab, "ranking", report.Page{Tables: []report.Table{ranking}})

	tab.Eval(`document.querySelector("th.number").click()`)
	tab.Eval(`Object.assign(document.querySelector("input"), { value: "WEB" }).dispatchEvent(new Event("input"))`)

	if got, want := strings.Join(strings.Fields(tab.Eval(`document.querySelector("tbody").innerText`)), " "), "web-b 2 kB web-a 900 B"; got != want {
		t.Errorf("the rows are %q, want %q", got, want)
	}
}

func TestAwkwardPagesInABrowser(t *testing.T) {
	tab := browsertest.New(t)
	random := rand.New(rand.NewPCG(1, 2))

	var crowd report.Scatter
	for range 60 {
		crowd.Marks = append(crowd.Marks, report.Mark{Label: "mark", X: random.NormFloat64(), Y: random.NormFloat64()})
	}

	for name, text := range map[string]string{"markup": `"><b id=x>&<img src=x>`, "long": strings.Repeat("W", 253)} {
		page := pageNamed(text, []report.Point{{X: 1_000_100, Y: -2e5}, {X: 1_000_200, Y: 123_456}, {X: 1_000_300, Y: 999_999}}, false)
		page.Parent, page.Date = report.Link(text, "../"), time.Unix(0, 0)
		page.Tables = append(page.Tables,
			report.Table{First: true, Rows: [][]report.Cell{{report.Text("Name:"), report.Link(text, text)}, {report.Text("Rounds:"), report.Count(7)}}},
			report.Table{Columns: []string{"round", "read"}, Rows: [][]report.Cell{{report.Count(7), report.Items("queue=12", "workers=4", text)}}},
		)
		page.Charts = append(page.Charts, crowd,
			across(report.Axis{Unit: report.UnitTime}, 1.8e9, 1.8e9+2*86400),
			across(report.Axis{Unit: report.UnitBytes}, 1e12, 1e12+400),
			across(report.Axis{Unit: report.UnitSeconds}, 1e7, 1e7+100),
		)

		show(t, tab, name, page)

		if shown := tab.Eval(`document.querySelector(".legend").innerText`); !strings.Contains(shown, text) {
			t.Errorf("the legend shows %q, want %q", shown, text)
		}
	}
}
