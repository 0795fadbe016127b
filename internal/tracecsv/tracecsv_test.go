package tracecsv

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func parse(file []byte, options Options) (*Series, error) {
	text, err := decode(file)
	if err != nil {
		return nil, err
	}

	found, err := readTable(text, options)
	if err != nil {
		return nil, err
	}

	return found.series(options)
}

func TestEveryFormGivesTheSamePoints(t *testing.T) {
	want := []Point{{0, 94}, {5 * time.Minute, 1256.5}, {15 * time.Minute, 0}}

	for name, file := range map[string]string{
		"clean":       "timestamp,value\n2024-01-31 23:50:00,94\n2024-01-31 23:55:00,1256.5\n2024-02-01 00:05:00,0\n",
		"no heading":  "2024-01-31T23:50:00Z,94\n2024-02-01T00:55:00+01:00,1256.5\n2024-02-01T00:05:00.000Z,0",
		"German":      "\ufeffZeit;Wert\r\n31.01.2024 23:50;94,0\r\n31.01.2024 23:55;1.256,5\r\n01.02.2024 00:05;0\r\n;\r\n",
		"French":      "sep=;\nt;v\n31/01/2024 23:50;94\n31/01/2024 23:55;1\u00a0256,5\n01/02/2024 00:05;0\n",
		"American":    "Time,Requests\n1/31/24 11:50 PM,94\n1/31/24 11:55 pm,\"1,256.5\"\n2/1/24 12:05 AM,0\n",
		"month names": "\"Jan 31, 2024 23:50\", 94\n\"Jan 31, 2024 23:55\", 1256.5\n1 February 2024 00:05, 0\n",
		"title and blanks": "Load of 3 regions\nExported,2024-03-01\n\nTimestamp ,Value\nUTC,a minute\n" +
			"2024/01/31 23:50,94\n,\n \n2024/01/31 23:55,1256.5\n2024/02/01 00:05,0\n",
		"unsorted, repeated": "2024-02-01 00:05,0\r2024-01-31 23:50,94\r2024-01-31 23:55,1.2565e3\r2024-01-31 23:50,94\r",
		"other columns":      "id\tvalue\ttimestamp\n1\t94\t1706745000\n2\t1256.5\t1706745300\n3\t0\t1706745900\n",
		"a name first":       "web,1706745000,94\nweb,1706745300,1256.5\nweb,1706745900,0\n",
		"milliseconds":       "1706745000000,94\n1706745300000,1256.5\n1706745900000,0\n",
		"microseconds":       "1706745000000000,94\n1706745300000000,1256.5\n1706745900000000,0\n",
		"nanoseconds":        "1706745000000000000,94\n1706745300000000000,1256.5\n1706745900000000000,0\n",
		"an address first":   "10.0.0.1:80,1706745000,94\n10.0.0.1:80,1706745300,1256.5\n10.0.0.1:80,1706745900,0\n",
		"a version first":    "1.2.3-rc,2024-01-31 23:50,94\n1.2.3-rc,2024-01-31 23:55,1256.5\n1.2.3-rc,2024-02-01 00:05,0\n",
		"an access log's":    "31/Jan/2024:23:50:00 +0000,94\n01/Feb/2024:00:55:00 +0100,1256.5\n01/Feb/2024:00:05:00 +0000,0\n",
		"undefined":          "2024-01-31 23:50,94\n2024-01-31 23:55,1256.5\n2024-02-01 00:00,undefined\n2024-02-01 00:05,0\n",
		"spreadsheet days":   "45322,993056;94\n45322,996528;1256,5\n45323,003472;0\n",
		"semicolons in text": "t,v,note\n2024-01-31 23:50,94,a;5\n2024-01-31 23:55,1256.5,\n2024-02-01 00:05,0,b;7\n",
		"a tab in text":      "2024-01-31 23:50,94,a\t5\n2024-01-31 23:55,1256.5,\n2024-02-01 00:05,0,\n",
		"a row in text":      "1706745000,94,\n1706745300,1256.5,\n1706745900,0,\"see;2024-01-30;7;ok\"\n",
		"a row in each text": "t,v,ids\n1706745000,94,a;40001;3\n1706745300,1256.5,a;40002;3\n1706745900,0,a;40003;3\n",
		"commas in text":     "2024-01-31 23:50;94;a,2024-01-30,7\n2024-01-31 23:55;1256,5;\n2024-02-01 00:05;0;\n",
		"gaps": "t,v\n2024-01-31 23:50,94\n2024-01-31 23:55,1256.5\n" +
			"2024-02-01 00:00,NaN\n2024-02-01 00:05,0\n",
		"date and time apart": "date,time,v\n2024-01-31,23:50,94\n2024-01-31,23:55:00,1256.5\n2024-02-01,12:05 AM,0\n",
		"a duration too":      "took;Datum;Zeit;v\n0:07;31.01.2024;23:50;94\n0:09;31.01.2024;23:55;1256,5\n0:01;01.02.2024;00:05;0\n",
		"another date first": "signup,timestamp,v\n2020-01-01,2024-01-31 23:50,94\n2021-05-05,2024-01-31 23:55,1256.5\n" +
			"2022-02-02,2024-02-01 00:05,0\n",
		"the day first":   "day,at,v\n2024-01-31,2024-01-31 23:50,94\n2024-01-31,2024-01-31 23:55,1256.5\n2024-02-01,2024-02-01 00:05,0\n",
		"one unclear day": "01/02/2024 10:00,94\n01/02/2024 10:05,1256.5\n01/02/2024 10:15,0\n",
	} {
		got, err := parse([]byte(file), Options{})
		if err != nil || !slices.Equal(got.Points, want) || !slices.Equal(got.Gaps, []Gap{{10 * time.Minute, 5 * time.Minute}}) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for file, want := range map[string]string{
		"":                  "the file is empty",
		"timestamp,value\n": "no row has both a timestamp and a value",
		"0,94\n60,95\n":     `line 2, the last, is "60,95"`,
		"01/02/2024 23:55,1\n02/02/2024 00:00,2\n":          `line 2: timestamp "02/02/2024 00:00" is ambiguous`,
		"2024-01-31 10:00;1.234\n2024-01-31 10:05;7\n":      `line 1: value "1.234" is ambiguous: 1.234 or 1234`,
		"2024-01-31 10:00;1.5\n2024-01-31 10:05;2,5\n":      `line 2: value "2,5" has a decimal comma`,
		"t,value\n2024-01-31 10:00,9\n2024-01-31 10:05,9,5": "line 3: 3 cells under 2 headings",
		"2024-01-31 10:00,94,5\n":                           "line 1: columns 2 and 3 both hold numbers",
		"t,v\n2024-01-31 10:00,about 9\n2024-01-31 10:05,1": `line 2: value "about 9" is not a number`,
		"t,v\n2024-01-31 10:00,Inf\n2024-01-31 10:05,1":     `line 2: value "Inf" is not a number`,
		"timestamp,value\n0,40000\n60,41000\n":              `line 3, the last, is "60,41000"`,
		"noon;1,5\n;\n":                                     `line 1, the last, is "noon;1,5"`,
		"2024-01-31 10:00,5\n0001-01-01 00:00,3\n":          `line 2: timestamp "0001-01-01 00:00" is over 100 years from`,
		"t;v\n24.01.31 10:00;1\n":                           "with all four digits of the year",
		"24-Jan-31 10:00,1\n":                               "with all four digits of the year",
		"2024-01-31 10:00,-4\n":                             "line 1: value -4 is negative",
		"t,v\n2024-13-31 10:00,1\n2024-01-31 10:05,1\n":     `line 2: "2024-13-31 10:00" is not a timestamp`,
		"2024-01-31 10:00,1\nTotal,1\n":                     `line 2: "Total" is not a timestamp`,
		"2024-01-31 10:00,1\n\n2024-01-31 10:00,2\n":        "line 3: timestamp \"2024-01-31 10:00\" is also on line 1",
		"timestamp,value,id\n2024-01-31 10:00,,1\n":         "no row has a value",
	} {
		if _, err := parse([]byte(file), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got error %v, want %q", file, err, want)
		}
	}
}

func TestEveryRefusalOfALogSaysHowToCountItsRows(t *testing.T) {
	const advice = "set events to count the rows"

	for name, log := range map[string]string{
		"two numbers":     rows("time,status,bytes", "10:00:01,200,512 10:00:02,404,90"),
		"no number":       rows("time,path", "10:00:01,/a 10:00:02,/b"),
		"one second":      rows("time,status", "10:00:01,200 10:00:01,404"),
		"paths in turn":   rows("time,path,status", "10:00:01,/a,200 10:00:02,/b,200 10:00:03,/a,200"),
		"two servers":     rows("time,status", "10:00:00,200 10:01:00,200 10:02:00,200 10:00:05,200 10:01:05,200 10:02:05,200"),
		"a word":          rows("time,status", "10:00:01,200 10:00:02,timeout"),
		"a negative":      rows("time,bytes", "10:00:01,512 10:00:02,-1"),
		"a comma in text": rows("time,value", "10:00:01,200 10:00:02,200,7"),
		"three decimals":  rows("time;seconds", "10:00:01;1.250 10:00:02;2.125"),
	} {
		if _, err := parse([]byte(log), Options{}); err == nil || !strings.HasSuffix(err.Error(), advice) {
			t.Errorf("%s: got error %v, want %q", name, err, advice)
		}

		if _, err := parse([]byte(log), Options{Fixed: true}); err == nil || strings.Contains(err.Error(), "events") {
			t.Errorf("%s, where nothing can be set: got error %v", name, err)
		}

		series, err := parse([]byte(log), Options{Events: true})
		if want := strings.Count(log, "\n") - 1; err != nil || len(series.Points) != want {
			t.Errorf("%s, with the advice taken: got %v, %v; want %d points", name, series, err, want)
		}
	}
}

// The file and its figures are from the Numenta Anomaly Benchmark.
func TestRecordedLoadBalancerTrace(t *testing.T) {
	folder := os.Getenv("WATCHBILL_TEST_DATA")
	if folder == "" {
		t.Skip("WATCHBILL_TEST_DATA is not set")
	}

	file, err := os.ReadFile(filepath.Join(folder, "nab-elb_request_count_8c0756.csv"))
	if err != nil {
		t.Fatal(err)
	}

	series, err := parse(file, Options{})
	if err != nil {
		t.Fatal(err)
	}

	points, gaps, peak := series.Points, len(series.Gaps), 0.0
	for _, point := range points {
		peak = max(peak, point.Value)
	}

	if len(points) != 4032 || gaps != 8 || peak != 656 {
		t.Errorf("%d points, %d gaps, peak %v; want 4032, 8, 656", len(points), gaps, peak)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("timestamp,value\n2024-01-31 23:50:00,94\n1/2/2024;1.256,5\n")

	f.Fuzz(func(t *testing.T, file string) {
		series, err := parse([]byte(file), Options{})
		if err != nil {
			return
		}

		points := series.Points

		for i, point := range points {
			if point.Value < 0 || point.After < 0 || i > 0 && point.After <= points[i-1].After {
				t.Fatalf("points are negative or out of order: %v", points)
			}
		}
	})
}
