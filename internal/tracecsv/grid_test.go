package tracecsv

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// rows writes "10:00,5 10:01,6" as lines of one day.
func rows(heading, short string) string {
	return heading + "\n2024-05-01 " + strings.ReplaceAll(short, " ", "\n2024-05-01 ") + "\n"
}

// inBursts returns three requests in each of 20 minutes, for [rows].
func inBursts() string {
	var requests []string
	for i := range 60 {
		requests = append(requests, fmt.Sprintf("10:%02d:%02d,200", i/3, i%3))
	}

	return strings.Join(requests, " ")
}

func TestFilesBecomeGrids(t *testing.T) {
	for name, test := range map[string]struct {
		file    string
		options Options
		round   time.Duration
		want    Grid
		warning string
	}{
		"a named column": {
			rows("time,a,B", "10:00,1,5 10:01,2,6"), Options{Column: "b"}, time.Minute,
			Grid{Step: 1, Values: []float64{5, 6}}, "",
		},
		"a log with dates and times apart": {
			"date,time,path,status\n2026-03-01,00:00:00,/a,200\n2026-03-01,00:00:02,/b,200\n2026-03-01,00:01:30,/a,404\n",
			Options{Events: true}, time.Minute, Grid{Step: 1, Values: []float64{2, 1}}, "",
		},
		"a log of days, in rounds of a day": {
			"date,path\n2026-03-01,/a\n2026-03-01,/b\n2026-03-02,/a\n",
			Options{Events: true}, 24 * time.Hour, Grid{Step: 1, Values: []float64{2, 1}}, "",
		},
		"a numbered column": {
			rows("", "10:00,1,5 10:01,2,6"), Options{Column: "3"}, time.Minute,
			Grid{Step: 1, Values: []float64{5, 6}}, "",
		},
		"shorter rounds": {
			rows("t,v", "10:00,1 10:01,2"), Options{}, 15 * time.Second,
			Grid{Step: 4, Values: []float64{1, 2}}, "",
		},
		"missing rows": {
			rows("t,v", "10:00,1 10:01,2 10:04,3 10:05,4 10:07,5"), Options{}, time.Minute,
			Grid{Step: 1, Values: []float64{1, 2, 2, 2, 3, 4, 4, 5}, Missing: []Span{{2, 3}, {6, 6}}},
			"2 gaps of 3m in all, the longest 2m from 2024-05-01 10:02:00 UTC",
		},
		"only an empty row shows the gap": {
			rows("t,v", "10:00,1 10:01, 10:02,3"), Options{}, time.Minute,
			Grid{Step: 1, Values: []float64{1, 1, 3}, Missing: []Span{{1, 1}}}, "1 gap of 1m, from 2024-05-01 10:01:00 UTC",
		},
		"a gap within a round": {
			rows("t,v", "10:00:00,1 10:00:05,1 10:00:20,4 10:00:25,2"), Options{}, time.Minute,
			Grid{Step: 1, Values: []float64{2}}, "1 gap of 10s",
		},
		"empty ends": {
			rows("t,v", "10:00, 10:01,2 10:02,3 10:03,NaN"), Options{}, time.Minute,
			Grid{Step: 1, Values: []float64{2, 2, 3, 3}, Missing: []Span{{0, 0}, {3, 3}}}, "2 gaps of 2m in all",
		},
		"only the first row has a value": {
			rows("t,v", "10:00,1 10:01, 10:02,"), Options{}, 15 * time.Second,
			Grid{Step: 4, Values: []float64{1, 1, 1}, Missing: []Span{{1, 2}}}, "1 gap of 2m, from 2024-05-01 10:01:00 UTC",
		},
		"missing rows before an empty last one": {
			rows("t,v", "10:00,1 10:01,2 10:02,3 10:05,"), Options{}, time.Minute,
			Grid{Step: 1, Values: []float64{1, 2, 3, 3, 3, 3}, Missing: []Span{{3, 5}}}, "1 gap of 3m",
		},
		"empty ends in a spreadsheet's days": {
			"t;v\n45322,25;\n45322,5;4\n45322,75;\n", Options{}, 6 * time.Hour,
			Grid{Step: 1, Values: []float64{4, 4, 4}, Missing: []Span{{0, 0}, {2, 2}}}, "2 gaps",
		},
		"empty lines are no rows": {
			rows("t,v", "10:00,1 10:01,2") + "\n,\n \n", Options{}, time.Minute,
			Grid{Step: 1, Values: []float64{1, 2}}, "",
		},
		"blanks in another column name no series": {
			rows("t,a,b", "10:00:00,1,null 10:00:15,2,5 10:00:30,3,6 10:00:45,4,5"), Options{Column: "a"}, 15 * time.Second,
			Grid{Step: 1, Values: []float64{1, 2, 3, 4}}, "",
		},
		"events of no size at the ends": {
			rows("time,n", "10:00:01, 10:01:00,7 10:02:00,"), Options{Events: true, Column: "n"}, time.Minute,
			Grid{Step: 1, Values: []float64{0, 7, 0}}, "",
		},
		"a log whose status is read as load": {
			rows("time,status", inBursts()), Options{}, time.Hour,
			Grid{Step: 1, Values: []float64{200}}, "the rows come at random times",
		},
		"a log read as load": {
			rows("t,v", "10:00:01,1 10:00:01,1 10:01:01,1"), Options{}, time.Minute,
			Grid{Step: 1, Values: []float64{1, 1}}, "set events in a trace",
		},
		"a log": {
			rows("time,path,status", "10:00:59,/a;b,200 10:00:59,/a;b,200 10:01:00,/b,500 10:03:00,/a,200"),
			Options{Events: true}, time.Minute,
			Grid{Step: 1, Values: []float64{2, 1, 0, 1}}, "",
		},
		"timestamps alone": {
			rows("Requests\ntime", "10:00:01 10:02:00 10:02:30"), Options{Events: true}, time.Minute,
			Grid{Step: 1, Values: []float64{1, 0, 2}}, "",
		},
		"events of a size": {
			rows("time,n", "10:00:01,5 10:00:01,7 10:01:00,1"), Options{Events: true, Column: "n"}, time.Minute,
			Grid{Step: 1, Values: []float64{12, 1}}, "",
		},
		"one pod after another": {
			rows("time,pod,value", "10:00,a,1 10:01,a,2 10:02,b,3"), Options{}, time.Minute,
			Grid{Step: 1, Values: []float64{1, 2, 3}}, "",
		},
		"a column of notes": {
			rows("time,state,value", "10:00,ok,1 10:01,high,9 10:02,ok,3"), Options{}, time.Minute,
			Grid{Step: 1, Values: []float64{1, 9, 3}}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			series, err := parse([]byte(test.file), test.options)
			if err != nil {
				t.Fatal(err)
			}

			got, err := series.Resample(test.round, 100)
			if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
				t.Errorf("error %v; (-want +got):\n%s", err, diff)
			}

			warnings := series.DescribeGaps() + series.Caution()
			if !strings.Contains(warnings, test.warning) || test.warning == "" && warnings != "" {
				t.Errorf("the warnings are %q, want %q", warnings, test.warning)
			}
		})
	}
}

func TestTwoSeriesAreNeverMerged(t *testing.T) {
	for _, test := range []struct{ file, column, want string }{
		{
			rows("time,what,value", "10:00:00,a,10 10:00:05,b,90 10:01:00,a,10 10:01:05,b,90"), "",
			`line 3: column 2 has "b" here and "a" on line 2`,
		},
		{rows("", "10:00:00,a,10 10:01:00,a,10 10:00:05,b,90 10:01:05,b,90"), "", "several series"},
		{rows("time,partition,value", "10:00,0,10 10:05,1,90 10:10,0,10"), "", "several series"},
		{rows("time,value", "10:00:00,1 10:01:00,1 10:02:00,1 10:00:05,9 10:01:05,9 10:02:05,9"), "", "line 5: time goes back here"},
		{inTurns(5*time.Minute, "north", "south"), "", "several series"},
		{inTurns(time.Hour, "north", "south", "east"), "", "several series"},
		{rows("time,value,value", "10:00,1,2"), "", `columns 2 and 3 are both headed "value"`},
		{rows("time,web,api", "10:00,1,2"), "", "choose one with column"},
		{rows("time,status,bytes", "10:00,200,5 10:00,404,9"), "status", "set events without column to count the rows"},
		{rows("time,web,api", "10:00,1,2"), "apy", `no column "apy" of values; did you mean api?`},
		{rows("time,web,api", "10:00,1,2"), "1", "choose from web, api"},
	} {
		if _, err := parse([]byte(test.file), Options{Column: test.column}); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got error %v, want %q", test.file, err, test.want)
		}
	}
}

// inTurns returns 24 rows, a step apart, whose second column holds the texts in turn.
func inTurns(step time.Duration, texts ...string) string {
	file := "time,what,value\n"
	for i := range 24 {
		at := time.Date(2024, 5, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(i) * step)
		file += fmt.Sprintf("%s,%s,%d\n", at.Format(time.DateTime), texts[i%len(texts)], i)
	}

	return file
}

func TestColumnsOfTheCalendarNameNoSeries(t *testing.T) {
	for _, file := range []string{inTurns(12*time.Hour, "night", "day"), inTurns(30*time.Minute, ":00", ":30")} {
		if series, err := parse([]byte(file), Options{}); err != nil || len(series.Points) != 24 {
			t.Errorf("%q: got %v, %v", file, series, err)
		}
	}
}

func TestNoEventIsTakenForATitle(t *testing.T) {
	for file, want := range map[string]string{
		rows("Exported,2024-06-01\ntime", "10:00 10:02"):          `line 2: "" is not a timestamp like "2024-06-01" on line 1`,
		rows("time", "10:00 10:01") + rows("time", "10:02 10:03"): `line 4: "time" is not a timestamp`,
	} {
		if _, err := parse([]byte(file), Options{Events: true}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got error %v, want %q", file, err, want)
		}
	}
}

func BenchmarkNinetyDaysAt15s(b *testing.B) {
	file, start := []byte("timestamp,value\n"), time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range 90 * 24 * 240 {
		file = fmt.Appendf(file, "%s,%d.25\n", start.Add(time.Duration(i)*15*time.Second).Format(time.RFC3339), i%1000)
	}

	for b.Loop() {
		if _, err := parse(file, Options{}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestALogOfDaysIsNotPlacedAtMidnight(t *testing.T) {
	series, err := parse([]byte("date,hour,path\n2026-03-01,9,/a\n2026-03-01,17,/b\n2026-03-02,9,/a\n"), Options{Events: true})
	if err != nil {
		t.Fatal(err)
	}

	if grid, err := series.Resample(time.Minute, 1e6); err == nil || !strings.Contains(err.Error(), "no time of day") {
		t.Errorf("got %d values and %v", len(grid.Values), err)
	}
}
