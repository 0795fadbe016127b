package promdata_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/tsdb/tsdbutil"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
)

const (
	start    = 1772323207000 // just after a midnight
	interval = 60_000
	scrapes  = 240
	end      = start + (scrapes-1)*interval
)

// fill writes four hours, so that there is a block and a log. Of the 66 series, 64 are active at the end.
func fill(t *testing.T) *promtest.TSDB {
	db := promtest.OpenTSDB(t, 15*24*time.Hour)

	for i := range int64(scrapes) {
		at := start + i*interval
		add := func(sample float64, name string, pairs ...string) {
			db.Append(0, labels.FromStrings(append(pairs, "__name__", name, "job", "shop")...), at, sample)
		}

		for pod := range 60 {
			add(float64(i)*float64(pod), "wide_total", "pod", fmt.Sprintf(`a|b\ "%d".*`, pod/3), "der ort", strings.Repeat("ü", pod%3))
		}

		db.AppendHistogram(labels.FromStrings("__name__", "native", "job", "web"), at, tsdbutil.GenerateTestHistogram(i))

		if add(1, "up"); i%5 == 0 {
			add(0.1, "slow.größe")
		}
		if i == scrapes-1 {
			add(1, "young")
		}
		if i < 100 {
			add(1, "silent")
		}
		if i < scrapes-3 {
			add(1, "ended")
		} else if i == scrapes-3 {
			add(math.Float64frombits(value.StaleNaN), "ended")
		}

		db.Commit()
	}

	return db
}

// answers returns what each method of a source visits, as sorted text.
func answers(t *testing.T, source promdata.Source, selection promdata.Selection) map[string][]string {
	t.Helper()

	got := map[string][]string{}
	note := func(method string) func(promapi.Series) error {
		return func(series promapi.Series) error {
			if series.Labels.Get("__name__") == "silent" { // The API does not show that it ended without a marker.
				series = series.WithoutMarkers()
			}

			got[method] = append(got[method], fmt.Sprint(series.Labels, series.Times, series.Values, series.Histograms))

			return nil
		}
	}

	for _, err := range []error{
		source.Active(t.Context(), selection.Matchers, note("Active")),
		source.Read(t.Context(), selection, note("Read")),
		source.List(t.Context(), promdata.Selection{From: selection.From, To: selection.To, Matchers: selection.Matchers}, func(series labels.Labels) error {
			got["List"] = append(got["List"], series.String())

			return nil
		}),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}

	for _, visited := range got {
		slices.Sort(visited)
	}
	got["List"] = slices.Compact(got["List"])

	return got
}

func openFolder(t *testing.T, paths ...string) *promdata.Folder {
	t.Helper()

	folder, err := promdata.OpenFolder(time.Time{}, paths...)
	if err != nil {
		t.Fatal(err)
	}

	t.Cleanup(func() {
		if err := folder.Close(); err != nil {
			t.Error(err)
		}
	})

	return folder
}

func TestAServerAgreesWithItsFolder(t *testing.T) {
	db := fill(t)
	folder := openFolder(t, db.DB.Dir())

	// Under this limit not even one series fits in a query, so requests are divided by metric, by label and by time.
	for _, limit := range []string{"50000000", "200"} {
		prometheus := promtest.StartOn(t, db.DB.Dir(), "", "--storage.tsdb.retention.time=100y", "--query.max-samples="+limit)

		client, err := promapi.New(promapi.Config{URL: prometheus.URL})
		if err != nil {
			t.Fatal(err)
		}

		server, err := promdata.OpenServer(t.Context(), client, time.UnixMilli(end), nil)
		if err != nil {
			t.Fatal(err)
		}

		one := labels.FromStrings("__name__", "wide_total", "job", "shop", "pod", `a|b\ "7".*`) // Two others have a further label.

		for name, c := range map[string]struct {
			selection          promdata.Selection
			active, read, list int
		}{
			"all":      {promdata.Selection{From: start, To: end}, 64, 66, 66},
			"only one": {promdata.Selection{From: start, To: end, Only: []labels.Labels{one}}, 64, 1, 66},
			"a negative matcher": {promdata.Selection{
				From: end - 10*interval, To: end, Matchers: []*labels.Matcher{labels.MustNewMatcher(labels.MatchNotEqual, "job", "shop")},
			}, 1, 1, 1},
		} {
			want := answers(t, folder, c.selection)
			if len(want["Active"]) != c.active || len(want["Read"]) != c.read || len(want["List"]) != c.list {
				t.Errorf("%s: the folder has %d active series, reads %d and lists %d", name, len(want["Active"]), len(want["Read"]), len(want["List"]))
			}

			if diff := cmp.Diff(want, answers(t, server, c.selection)); diff != "" {
				t.Errorf("%s, with a limit of %s samples:\n%.2000s", name, limit, diff)
			}
		}
	}
}
