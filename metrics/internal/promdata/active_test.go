package promdata_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/internal/hostedtest"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
)

// A written series has a sample every so many minutes, the last of them so many minutes before the end.
type written struct {
	job, name, id string
	every, ago    int64
	sample        float64
	marked        bool // A staleness marker follows the last sample.
	active        bool
}

// reports returns the active series about a target that is up.
func reports(job string, every, ago int64, samples float64) []written {
	return []written{
		{job: job, name: "up", every: every, ago: ago, sample: 1, active: true},
		{job: job, name: "scrape_samples_post_metric_relabeling", every: every, ago: ago, sample: samples, active: true},
	}
}

func slowAndLate() []written {
	return slices.Concat(
		reports("cloud", 1, 0, 3), reports("slow", 20, 19, 1), reports("restarted", 1, 0, 1), reports("gateway", 1, 0, 1),
		reports("mixed", 1, 0, 3),
		[]written{
			{job: "cloud", name: "requests", every: 1, active: true},
			{job: "cloud", name: "requests", id: "ended", every: 1, ago: 11},
			{job: "cloud", name: "late", id: "a", every: 1, ago: 11, active: true},
			{job: "cloud", name: "late", id: "deleted", every: 1, ago: 15},
			{job: "cloud", name: "later", every: 5, ago: 40, active: true},
			{job: "cloud", name: "cloud:requests:sum", every: 1, active: true},

			{job: "slow", name: "backups", every: 20, ago: 19, active: true},
			{job: "slow", name: "backups", id: "marked", every: 20, ago: 20, marked: true},
			{job: "slow", name: "backups", id: "missed", every: 20, ago: 39},

			{job: "restarted", name: "kept", every: 1, active: true},
			{job: "restarted", name: "kept", id: "lost", every: 1, ago: 11},
			{job: "restarted", name: "lost", every: 1, ago: 11},

			{job: "honoured", name: "late", every: 1, ago: 12, active: true},

			{job: "mixed", name: "late", id: "fresh", every: 1, ago: 4, active: true},
			{job: "mixed", name: "late", id: "a", every: 1, ago: 15, active: true},
			{job: "mixed", name: "late", id: "b", every: 1, ago: 15, active: true},
			{job: "mixed", name: "late", id: "deleted", every: 1, ago: 30},

			{job: "gone", name: "up", every: 1, ago: 11, sample: 1},
			{job: "gone", name: "scrape_samples_post_metric_relabeling", every: 1, ago: 11, sample: 1},
			{job: "gone", name: "requests", every: 1, ago: 11},

			{job: "over-its-limit", name: "up", every: 1, active: true},
			{job: "over-its-limit", name: "scrape_samples_post_metric_relabeling", every: 1, sample: 1, active: true},
			{job: "over-its-limit", name: "requests", every: 1, ago: 11},

			{job: "", name: "hourly:sum", every: 60, ago: 59, active: true},
			{job: "", name: "just_now:sum", every: 20, ago: 1, active: true},
			{job: "pushed", name: "stopped", every: 1, ago: 30},
		})
}

// filtered is a store whose senders forward few of their samples, so that most are missing.
func filtered() []written {
	return append(reports("node", 1, 0, 500),
		written{job: "node", name: "kept", every: 1, active: true},
		written{job: "node", name: "no_longer_forwarded", every: 1, ago: 11},
		written{job: "pushed", name: "stopped", every: 1, ago: 11})
}

// honoured is a target whose series have another job, and are not all late.
func honoured() []written {
	return append(reports("gateway", 1, 0, 2),
		written{job: "honoured", name: "late", id: "fresh", every: 1, active: true},
		written{job: "honoured", name: "late", id: "a", every: 1, ago: 15, active: true},
		written{job: "honoured", name: "late", id: "deleted", every: 1, ago: 30})
}

func (w written) labels() labels.Labels {
	return labels.NewBuilder(labels.EmptyLabels()).Set("__name__", w.name).Set("job", w.job).Set("instance", w.job).Set("id", w.id).Labels()
}

func TestSlowAndLateSeriesAreActive(t *testing.T) {
	for name, all := range map[string][]written{"slow and late": slowAndLate(), "filtered": filtered(), "honoured": honoured()} {
		db := promtest.OpenTSDB(t, 15*24*time.Hour)

		for ago := int64(scrapes - 1); ago >= 0; ago-- {
			for _, w := range all {
				if ago >= w.ago && (ago-w.ago)%w.every == 0 {
					db.Append(0, w.labels(), end-ago*interval, w.sample)
				} else if w.marked && ago == w.ago-1 {
					db.Append(0, w.labels(), end-ago*interval, math.Float64frombits(value.StaleNaN))
				}
			}

			db.Commit()
		}

		prometheus := promtest.StartOn(t, db.DB.Dir(), "", "--storage.tsdb.retention.time=100y").URL
		urls := []string{prometheus, hostedtest.Google(t, prometheus), hostedtest.WithoutLookback(t, prometheus)}

		if promtest.HasVictoriaMetrics() {
			urls = append(urls, promtest.StartVictoriaMetrics(t, db.DB.Dir()))
		}

		sources := []promdata.Source{openFolder(t, db.DB.Dir())}
		for _, url := range urls {
			sources = append(sources, openServer(t, url, end))
		}

		// A selector hides both what a target reports and its other series.
		for _, matchers := range []labels.Selector{nil, {
			labels.MustNewMatcher(labels.MatchRegexp, "__name__", "late|lost|backups|kept"),
			labels.MustNewMatcher(labels.MatchNotEqual, "job", "honoured"),
		}, {labels.MustNewMatcher(labels.MatchEqual, "job", "mixed")}, {labels.MustNewMatcher(labels.MatchEqual, "id", "b")}} {
			var want []string

			for _, w := range all {
				if w.active && matchers.Matches(w.labels()) {
					want = append(want, fmt.Sprint(w.labels(), time.Duration(w.every)*time.Minute))
				}
			}

			for i, source := range sources {
				var got []string

				err := source.Active(t.Context(), matchers, func(series promapi.Series) error {
					got = append(got, fmt.Sprint(series.Labels, promdata.Interval(series.Times)))

					return nil
				})

				if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" || err != nil {
					t.Errorf("%s, matching %v in source %d: %v\n%s", name, matchers, i, err, diff)
				}
			}
		}
	}
}
