package replay

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

const minute = 60_000

// everyMinute returns a series of x with its first sample at minute 1.
func everyMinute(pod string, values ...float64) *cost.Series {
	series := &cost.Series{Labels: labels.FromStrings("__name__", "x", "pod", pod), Values: values}
	for i := range values {
		series.Times = append(series.Times, int64(i+1)*minute)
	}

	return series
}

// firings replays the rules of one group, and lists each alert's spells in minutes.
func firings(t *testing.T, rules string, stepwise bool, series ...*cost.Series) []string {
	t.Helper()

	set, err := queries.Load([]audit.File{{Name: "rules", Data: []byte("groups:\n- name: g\n  rules:\n" + rules)}}, nil)
	if err != nil {
		t.Fatal(err)
	}

	replayer := New(Config{Rules: set.Rules, End: int64(len(series[0].Times)) * minute, Interval: time.Minute, stepwise: stepwise})

	outcomes, _, err := replayer.Run(t.Context(), Store{"x": {Series: series}})
	if err != nil {
		t.Fatal(err)
	}

	var spells []string

	for _, outcome := range outcomes {
		for _, episode := range outcome.Episodes {
			spells = append(spells, fmt.Sprintf("%s %d-%d", episode.Labels, episode.From/minute, episode.To/minute))
		}
		if outcome.Err != nil {
			spells = append(spells, "failed")
		}
	}

	return spells
}

func TestAlertsFireWhenAServersWould(t *testing.T) {
	got := firings(t, `
  - {alert: Held, expr: x > 0, for: 2m, labels: {severity: page}}
  - {alert: Kept, expr: x > 0, keep_firing_for: 2m, labels: {owner: "team-{{ $labels.pod }}"}}
  - {alert: Recorded, expr: "doubled > 0"}
  - {record: doubled, expr: 2 * x > 2}
  - {alert: Meta, expr: 'count(ALERTS{alertname="Held", alertstate="pending"})'}
  - {record: running, expr: "sum(x) + (sum(running) or vector(0))"}
  - {alert: Accumulated, expr: running >= 6}
  - {alert: Now, expr: x @ end() > 1}
`, false, everyMinute("a", 0, 1, 0, 1, 1, 1, 2, 0, 0, 0, 0))

	want := []string{
		`{alertname="Held", pod="a", severity="page"} 6-7`,
		`{alertname="Kept", owner="team-a", pod="a"} 2-9`,
		`{alertname="Recorded", pod="a"} 7-7`, // A recorded series goes stale as soon as it is missing.
		`{alertname="Meta"} 2-2`,
		`{alertname="Meta"} 4-5`,
		`{alertname="Accumulated"} 7-11`,
		`{alertname="Now", pod="a"} 7-7`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRangeQueriesEqualInstantOnes(t *testing.T) {
	const rules = `
  - {record: "x:avg", expr: "avg_over_time(x[3m])"}
  - {alert: Above, expr: "x:avg > on () group_left avg(x)", for: 1m}
  - {alert: Gone, expr: 'absent(x{pod="0"})'}
  - {alert: Sub, expr: "max_over_time(deriv(x[2m])[4m:]) > 0.05"}
  - {alert: Sometimes, expr: "x > on () (x > 8)"}
  - {alert: Scalar, expr: "scalar(sum(x offset 2m)) > bool 20"}
`

	random := rand.New(rand.NewPCG(3, 4))

	var series []*cost.Series

	for pod := range 4 {
		values := make([]float64, 120)
		for i := range values {
			if values[i] = float64(random.IntN(10)); random.IntN(10) == 0 {
				values[i] = math.Float64frombits(value.StaleNaN)
			}
		}
		series = append(series, everyMinute(fmt.Sprint(pod), values...))
	}

	want := firings(t, rules, true, series...)
	if diff := cmp.Diff(want, firings(t, rules, false, series...)); diff != "" || len(want) < 50 {
		t.Errorf("of %d spells:\n%s", len(want), diff)
	}
}
