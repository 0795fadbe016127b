package drops_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/prometheus/config"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/relabel"

	"github.com/watchbill/watchbill/metrics/internal/drops"
)

func TestServiceMonitorsListTheLargestSavingFirst(t *testing.T) {
	files, err := drops.Files([]drops.Job{
		{Name: "small", Metrics: []drops.Metric{{Name: "on", Series: 1}}},
		{Name: "empty"},
		{Name: "serviceMonitor/shop/web/1", Metrics: []drops.Metric{{Name: "a.b", Series: 2}, {Name: "big", Series: 1200, Bytes: 3e6, USD: 7.8}}},
	}, nil)

	want := `# The drops need Prometheus 3.0 or later, for UTF-8 names such as "a.b". With such a name in sourceLabels,
# they need the operator 0.86 or later.

# Job "serviceMonitor/shop/web/1" saves 1,202 series, 3.00 MB, $7.80 per month.
# Add these to the end of the metricRelabelings of endpoint 1 of the ServiceMonitor shop/web.
metricRelabelings:
  # 1,200 series, 3.00 MB, $7.80 per month
  - sourceLabels: [__name__]
    regex: big
    action: drop
  # 2 series
  - sourceLabels: [__name__]
    regex: a\.b
    action: drop
---
# Job "small" saves 1 series.
# Add these to the end of the metricRelabelings of the endpoint that makes the job "small".
metricRelabelings:
  # 1 series
  - sourceLabels: [__name__]
    regex: "on"
    action: drop
`
	if diff := cmp.Diff(want, string(files[1].Data)); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestPrometheusDropsOnlyWhatMatches(t *testing.T) {
	const job = "a\n- job_name: b # c"

	files, err := drops.Files([]drops.Job{{Name: job, Metrics: []drops.Metric{{Name: "a.b", Series: 1}}}}, []*labels.Matcher{
		labels.MustNewMatcher(labels.MatchRegexp, "namespace", "shop|web.*"),
		labels.MustNewMatcher(labels.MatchNotEqual, "pod", "x.y"),
		labels.MustNewMatcher(labels.MatchEqual, "canary", ""),
	})
	if err != nil {
		t.Fatal(err)
	}

	text := files[0].Data

	loaded, err := config.Load(string(text), nil)
	if err != nil || len(loaded.ScrapeConfigs) != 1 || loaded.ScrapeConfigs[0].JobName != job {
		t.Fatalf("%v\n%s", err, text)
	}

	for pairs, kept := range map[string]bool{
		"__name__ a.b namespace shop":            false,
		"__name__ a.b namespace web-1 pod xzy":   false,
		"__name__ a.b namespace shop pod x.y":    true,
		"__name__ a.b namespace shop canary yes": true,
		"__name__ a.b namespace shops":           true,
		"__name__ a_b namespace shop":            true,
	} {
		series := labels.FromStrings(strings.Fields(pairs)...)
		builder := labels.NewBuilder(series)

		if got := relabel.ProcessBuilder(builder, loaded.ScrapeConfigs[0].MetricRelabelConfigs...); got != kept ||
			(kept && !labels.Equal(builder.Labels(), series)) {
			t.Errorf("%s: kept is %t, as %s", series, got, builder.Labels())
		}
	}
}
