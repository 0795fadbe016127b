package dashboards_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"
	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/dashboards"
	"github.com/watchbill/watchbill/fleet/meter"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/promtest"
)

// history covers the longest look back of any rule over the pipelines' series.
const history = 8 * time.Minute

// BenchmarkRules evaluates each rule file once over 100,000 pipelines under five,
// with Prometheus's engine and storage and the server's default limits.
func BenchmarkRules(b *testing.B) {
	db := fillTSDB(b, 100_000)
	engine := promql.NewEngine(promql.EngineOpts{MaxSamples: 50_000_000, Timeout: 2 * time.Minute})

	files, err := dashboards.Rules(dashboards.Options{})
	must(b, err)

	for _, file := range files {
		var parsed struct {
			Groups []struct{ Rules []struct{ Expr string } }
		}

		must(b, yaml.Unmarshal(file.Data, &parsed))

		b.Run(file.Name, func(b *testing.B) {
			series := 0

			for b.Loop() {
				series = 0

				for _, rule := range parsed.Groups[0].Rules {
					query, err := engine.NewInstantQuery(b.Context(), db.DB, nil, rule.Expr, time.UnixMilli(history.Milliseconds()))
					must(b, err)

					result, err := query.Exec(b.Context()).Vector()
					must(b, err)

					series += len(result)
					query.Close()
				}
			}

			b.ReportMetric(float64(series), "series")
		})
	}
}

// fillTSDB gives every series a sawtooth, under which each pipeline oscillates: the alert's worst case.
func fillTSDB(b *testing.B, pipelines int) *promtest.TSDB {
	five := spec.BuiltinRulesets()[0]
	compiled, err := five.Compile()
	must(b, err)

	shape := meter.New(five.Metadata.Name, compiled, 0).Shape()
	db := promtest.OpenTSDB(b, 24*time.Hour)

	for i := range pipelines {
		for _, s := range shape.Series {
			set := labels.FromStrings("__name__", s.Metric.Name(), "job", "watchbill", "instance", fmt.Sprint("node-", i%3),
				"ruleset", shape.Ruleset, "pipeline", fmt.Sprint("regions-", i), "field", s.Field, "rule", s.Rule, "action", s.Action).WithoutEmpty()

			var reference storage.SeriesRef

			for round := range history/roundLength + 1 {
				reference = db.Append(reference, set, (round * roundLength).Milliseconds(), float64(4+round%3))
			}
		}

		db.Commit()
	}

	return db
}
