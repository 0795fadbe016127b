package promdata_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/hostedtest"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
)

func TestEveryServiceSizesWhatItDoesNotRead(t *testing.T) {
	promtest.Prometheus(t)

	db := promtest.OpenTSDB(t, 15*24*time.Hour)

	add := func(count int, name, job string, interval time.Duration, ago time.Duration) {
		for pod := range count {
			series := labels.FromStrings("__name__", name, "job", job, "pod", fmt.Sprint(pod), "zone", fmt.Sprint(pod%2))
			for back := time.Duration(3); back >= 0; back-- {
				db.Append(0, series, longEnd-(ago+back*interval).Milliseconds(), 1)
			}
		}
	}

	add(2000, "load", "gone", 10*time.Second, 20*time.Minute)
	add(2000, "load", "left-out", 10*time.Second, 0)
	add(6000, "load", "fast", 10*time.Second, 0)
	add(16000, "load", "slow", time.Minute, 0)
	add(2000, "requests_total", "slow", time.Minute, 0)
	db.Commit()
	db.Flush()

	prometheus := promtest.StartOn(t, db.DB.Dir(), "", "--storage.tsdb.retention.time=100y").URL

	survey := promdata.Survey{
		Matchers: labels.Selector{labels.MustNewMatcher(labels.MatchNotEqual, "job", "left-out")},
		Wanted:   func(series labels.Labels) bool { return series.Get("zone") == "1" }, Reads: []string{"zone"},
	}

	for name, serve := range map[string]func(*testing.T) string{
		"Prometheus":      func(*testing.T) string { return prometheus },
		"Google":          func(t *testing.T) string { return hostedtest.Google(t, prometheus) },
		"Azure":           func(t *testing.T) string { return hostedtest.Azure(t, prometheus) },
		"Grafana Cloud":   func(t *testing.T) string { return hostedtest.GrafanaCloud(t, prometheus, "requests_total", true) },
		"VictoriaMetrics": func(t *testing.T) string { return promtest.StartVictoriaMetrics(t, db.DB.Dir()) },
	} {
		t.Run(name, func(t *testing.T) {
			var read, series, perMinute float64

			err := openServer(t, serve(t), longEnd).Survey(t.Context(), survey, func(one promapi.Series, weight float64) {
				read, series, perMinute = read+1, series+weight, perMinute+weight/promdata.Interval(one.Times).Minutes()
			})
			if err != nil || read > 3 || math.Round(series) != 12_000 || math.Round(perMinute) != 3000*6+9000 {
				t.Errorf("%v series stand for %v, with %v samples per minute: %v", read, series, perMinute, err)
			}
		})
	}
}
