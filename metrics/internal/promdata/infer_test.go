package promdata_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
)

func TestIsActive(t *testing.T) {
	const tenMinutes = 600_000

	for name, c := range map[string]struct {
		series cost.Series
		want   bool
	}{
		"no sample":          {cost.Series{}, false},
		"just in the window": {cost.Series{Times: []int64{1}, Values: []float64{1}}, true},
		"just outside it":    {cost.Series{Times: []int64{0}, Values: []float64{1}}, false},
		"an ordinary NaN":    {cost.Series{Times: []int64{tenMinutes}, Values: []float64{math.NaN()}}, true},
		"a staleness marker": {cost.Series{Times: []int64{1, 2}, Values: []float64{1, math.Float64frombits(value.StaleNaN)}}, false},
	} {
		if got := promdata.IsActive(c.series, tenMinutes); got != c.want {
			t.Errorf("%s: active is %t", name, got)
		}
	}
}

func TestInterval(t *testing.T) {
	var slowedDown []int64
	for i := range int64(100) {
		slowedDown = append(slowedDown, 15_000*i+45_000*max(0, i-80))
	}

	for name, c := range map[string]struct {
		times []int64
		want  time.Duration
	}{
		"one sample":       {[]int64{5}, 0},
		"late scrapes":     {[]int64{0, 15_020, 30_003, 45_040}, 15 * time.Second},
		"a missed scrape":  {[]int64{0, 15_000, 45_000, 60_000}, 15 * time.Second},
		"under 5s":         {[]int64{0, 1510, 3020}, 1500 * time.Millisecond},
		"under 500ms":      {[]int64{0, 250, 500}, 250 * time.Millisecond},
		"a change of pace": {slowedDown, time.Minute},
	} {
		if got := promdata.Interval(c.times); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestIsCounter(t *testing.T) {
	counters := []string{"hits_total", "wait_bucket", "wait_sum", "wait_count"}
	all := append([]string{"queue", "thread_count", "check_sum"}, counters...)

	for _, name := range all {
		got := promdata.IsCounter(name, func(other string) bool { return slices.Contains(all, other) })
		if got != slices.Contains(counters, name) {
			t.Errorf("%s: counter is %t", name, got)
		}
	}
}

func TestCommonestIsTheShortestOfEquals(t *testing.T) {
	if got := promdata.Commonest(map[time.Duration]int{time.Second: 1, time.Minute: 3, time.Hour: 3}); got != time.Minute {
		t.Errorf("got %s", got)
	}
	if got := promdata.Commonest(nil); got != 0 {
		t.Errorf("of none, got %s", got)
	}
}
