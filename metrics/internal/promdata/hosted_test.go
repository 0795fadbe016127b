package promdata_test

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/watchbill/watchbill/internal/hostedtest"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/internal/proxytest"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
)

// longEnd is the last of 20 hours of scrapes, which is more than Azure lists at once.
const longEnd = start + 1199*interval

func fillLong(t *testing.T) *promtest.TSDB {
	db := promtest.OpenTSDB(t, 15*24*time.Hour)

	for at := int64(start); at <= longEnd; at += interval {
		add := func(until int64, name string, pairs ...string) {
			series := labels.FromStrings(append(pairs, "__name__", name, "job", "shop")...)

			if at < until {
				db.Append(0, series, at, float64((at-start)/interval))
			} else if at == until {
				db.Append(0, series, at, math.Float64frombits(value.StaleNaN))
			}
		}

		for pod := range 12 {
			add(math.MaxInt64, "wide_total", "pod", fmt.Sprint("web.", pod))
		}

		add(math.MaxInt64, "up")
		add(math.MaxInt64, "job:orders:sum")
		add(math.MaxInt64, "requests_total", "__aggregation__", "requests_total:sum:counter")
		add(start+60*interval, "job:early:sum")
		add(longEnd, "ended", "ago", "0m")
		add(longEnd-7*interval, "ended", "ago", "7m")
		add(longEnd-100*interval, "ended")
		db.Commit()
	}

	db.Flush()

	return db
}

func openServer(t *testing.T, url string, at int64) *promdata.Server {
	t.Helper()

	client, err := promapi.New(promapi.Config{URL: url})
	if err != nil {
		t.Fatal(err)
	}

	server, err := promdata.OpenServer(t.Context(), client, time.UnixMilli(at), nil)
	if err != nil {
		t.Fatal(err)
	}

	return server
}

// slowGateway gives up on a query for several metrics, and on a listing of many hours' names.
func slowGateway(t *testing.T, server string) string {
	return proxytest.Start(t, server, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		form := r.URL.Query()
		isWhole := form.Get("start") == fmt.Sprint(start/1000) && form.Get("end") == fmt.Sprint(longEnd/1000)

		if strings.Contains(form.Get("query"), "|up") || isWhole && strings.HasSuffix(r.URL.Path, "/__name__/values") {
			w.WriteHeader(http.StatusGatewayTimeout)
		} else {
			server.ServeHTTP(w, r)
		}
	}).URL
}

func TestEveryServiceAgreesWithTheFolder(t *testing.T) {
	db := fillLong(t)
	folder := openFolder(t, db.DB.Dir())

	// Under this limit the wide metric must be divided by its pods.
	prometheus := promtest.StartOn(t, db.DB.Dir(), "", "--storage.tsdb.retention.time=100y", "--query.max-samples=5000").URL

	for name, serve := range map[string]func(*testing.T) string{
		"Google":         func(t *testing.T) string { return hostedtest.Google(t, prometheus) },
		"Azure":          func(t *testing.T) string { return hostedtest.Azure(t, prometheus) },
		"Grafana Cloud":  func(t *testing.T) string { return hostedtest.GrafanaCloud(t, prometheus, "requests_total", true) },
		"no lookback":    func(t *testing.T) string { return hostedtest.WithoutLookback(t, prometheus) },
		"a slow gateway": func(t *testing.T) string { return slowGateway(t, prometheus) },
		"VictoriaMetrics": func(t *testing.T) string {
			return promtest.StartVictoriaMetrics(t, db.DB.Dir(), "-search.maxSamplesPerQuery=5000", "-search.maxSeries=5")
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := openServer(t, serve(t), longEnd)

			for selector, listed := range map[string]int{
				`{}`: 19, `{__name__=~".*:.*"}`: 2, `up`: 1, `{pod=~"web.1.*"}`: 3, `{__name__=~"up|wide_total",__name__!="up",pod!="web.0"}`: 11,
			} {
				matchers, err := parser.NewParser(parser.Options{}).ParseMetricSelector(selector)
				if err != nil {
					t.Fatal(err)
				}

				selection := promdata.Selection{From: start, To: longEnd, Matchers: matchers}
				got := answers(t, server, selection)

				if diff := cmp.Diff(answers(t, folder, selection), got); diff != "" || len(got["List"]) != listed {
					t.Errorf("%s lists %d series, want %d:\n%.2000s", selector, len(got["List"]), listed, diff)
				}
			}

			if info := server.Info(); info.Partial || len(info.Warnings) != 1 || !strings.Contains(info.Warnings[0], "aggregates requests_total:") {
				t.Errorf("got %+v, want only a warning of the aggregated metric", info)
			}
		})
	}

	t.Run("a metric whose samples are refused is counted, and what lacks it is partial", func(t *testing.T) {
		server := openServer(t, hostedtest.GrafanaCloud(t, prometheus, "requests_total", false), longEnd)

		active := 0
		if err := server.Active(t.Context(), nil, func(promapi.Series) error { active++; return nil }); err != nil || active != 15 {
			t.Errorf("%d series are active, want 15: %v", active, err)
		}

		if info := server.Info(); info.Partial || !strings.Contains(fmt.Sprint(info.Warnings), "requests_total, and the server refuses") {
			t.Errorf("after the count, got %+v", info)
		}

		selection := promdata.Selection{From: start, To: longEnd}
		want := slices.DeleteFunc(answers(t, folder, selection)["Read"], func(s string) bool { return strings.Contains(s, "requests_total") })

		if got := answers(t, server, selection)["Read"]; !slices.Equal(got, want) || !server.Info().Partial {
			t.Errorf("%d series were read, want %d, with %+v", len(got), len(want), server.Info())
		}
	})
}
