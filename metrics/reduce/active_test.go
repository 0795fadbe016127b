package reduce

import (
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/audit"
)

func TestSlowAndLateSeriesAreCounted(t *testing.T) {
	db, end := promtest.OpenTSDB(t, 15*24*time.Hour), time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)

	for ago := 110; ago >= 0; ago-- {
		add := func(job, name string, sample float64) {
			series := labels.FromStrings("__name__", name, "job", job, "instance", "a:80")
			db.Append(0, series, end.Add(-time.Duration(ago)*time.Minute).UnixMilli(), sample)
		}

		add("cloud", "up", 1)
		add("cloud", "scrape_samples_post_metric_relabeling", 1)

		if ago >= 11 {
			add("cloud", "late", 1)
			add("pushed", "ended", 1)
		}
		if ago%20 == 15 {
			add("backups", "slow", 1)
		}

		db.Commit()
	}

	// The first window has no sample of either series, and the second only one of the slow one.
	for _, window := range []time.Duration{10 * time.Minute, 30 * time.Minute, 0} {
		result := mustRun(t, nil, Options{Window: window, Inputs: audit.Inputs{Paths: []string{db.DB.Dir()}}})

		const wantPerMinute = 3 + 1.0/20

		if load := result.Options[0].active.Load(); load.Series != 4 || int(load.SamplesPerSecond*60/wantPerMinute*1000+0.5) != 1000 {
			t.Errorf("over %s, the load is %+v", window, load)
		}
	}
}
