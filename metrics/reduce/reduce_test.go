package reduce

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/pricing"
)

const testStart = 1_772_323_207_000 // 2026-03-01T00:00:07Z

func dataOf(interval, length time.Duration) *Data {
	return &Data{Start: testStart, Interval: interval, Length: length}
}

// add gives the data a series, written as in PromQL, with a value for each scrape.
func (d *Data) add(name string, valueAt func(scrape int) float64) *Data {
	parsed, err := queries.Parser().ParseMetric(name)
	if err != nil {
		panic(err)
	}

	series := cost.Series{Labels: parsed}
	for i := range int(d.Length / d.Interval) {
		series.Times, series.Values = append(series.Times, d.Start+int64(i)*d.Interval.Milliseconds()), append(series.Values, valueAt(i))
	}
	d.Add(series)

	return d
}

// during is 1 from one scrape to another, both included, and else 0.
func during(from, to int) func(int) float64 {
	return func(i int) float64 {
		if from <= i && i <= to {
			return 1
		}
		return 0
	}
}

func counting(i int) float64 { return float64(i) }

func rulesOf(rules ...string) []audit.File {
	return []audit.File{{Name: "rules.yaml", Data: []byte("groups: [{name: g, rules: [" + strings.Join(rules, ", ") + "]}]")}}
}

func withRules(rules ...string) audit.Inputs {
	return audit.Inputs{Rules: rulesOf(rules...), Waive: []string{"no-dashboards"}}
}

func mustRun(t *testing.T, data *Data, options Options) *Result {
	t.Helper()

	result, err := Run(t.Context(), data, options)
	if err != nil {
		t.Fatal(err)
	}

	return result
}

func TestEveryThirdScrapeHidesAnOscillation(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))

	data := dataOf(15*time.Second, time.Hour).
		add("workers", func(i int) float64 { return float64(4 + i%3) }).
		add("noise", func(int) float64 { return random.Float64() }).
		add("wave", func(i int) float64 { return math.Sin(float64(i) / 40) })
	result := mustRun(t, data, Options{})

	for name, want := range map[string]OscillationLoss{
		"full": {Visible: 1}, "interval=30s": {Distorted: 1}, "interval=45s": {Hidden: 1}, "windows=5m": {Hidden: 1},
	} {
		if got := result.Option(name).Oscillations; got != want {
			t.Errorf("%s: oscillations are %+v, want %+v", name, got, want)
		}
	}

	if got, want := result.Option("interval=45s").PeakError, (Error{Share: 2.0 / 6, Metric: "workers"}); got != want {
		t.Errorf("the peak error is %+v, want %+v", got, want)
	}
	if got := result.Option("windows=5m").PeakError; got.Share != 0 {
		t.Errorf("windows lose a peak: %+v", got)
	}

	flat := result.Example.Views[slices.IndexFunc(result.Example.Views, func(v View) bool { return v.Option == "interval=45s" })]
	if !slices.Equal(slices.Compact(flat.Values), []float64{4}) {
		t.Errorf("the example shows %v", flat.Values)
	}

	if result.Recommended != fullName {
		t.Errorf("with no alert to check, %s is recommended", result.Recommended)
	}
}

func TestMissedLateFalseAndFlapping(t *testing.T) {
	data := dataOf(15*time.Second, time.Hour).
		add(`blip`, during(41, 42)).
		add(`outage`, during(41, 100)).
		add(`spikes`, func(i int) float64 { return during(0, 0)(i%4) * during(40, 100)(i) }).
		add(`requests_total`, counting)

	result := mustRun(t, data, Options{Inputs: withRules(
		`{alert: Blip, expr: blip > 0}`,
		`{alert: Outage, expr: outage > 0, for: 1m}`,
		`{alert: Sustained, expr: spikes > 0, for: 2m}`,
		`{alert: Traffic, expr: "rate(requests_total[90s]) > 0"}`,
	)})

	// At one scrape in four, the blip falls between two, the outage is first seen
	// at scrape 44, the spikes are all that is seen, and 90 seconds hold one sample or two.
	want := []RuleLoss{
		{Name: "Blip", AlertCounts: AlertCounts{Missed: 1}},
		{Name: "Outage", AlertCounts: AlertCounts{Late: 1, MeanDelaySeconds: 45, MaxDelaySeconds: 45}},
		{Name: "Sustained", AlertCounts: AlertCounts{False: 1}},
		{
			Name: "Traffic", AlertCounts: AlertCounts{Late: 1, MeanDelaySeconds: 45, MaxDelaySeconds: 45, Flapping: 58},
			Risk: "its range of 1m30s may hold fewer than two samples",
		},
	}

	got := result.Option("interval=1m")
	if diff := cmp.Diff(want, got.Alerts.Rules); diff != "" || got.KeepsAlerts {
		t.Error(diff)
	}
}

func TestMaxDelay(t *testing.T) {
	// One outage happens to be seen 15s late at 45s, and the other never comes. Either could be a whole interval late.
	for _, outage := range []func(int) float64{during(41, 100), during(-1, -1)} {
		data := dataOf(15*time.Second, time.Hour).add(`outage`, outage)

		for delay, want := range map[time.Duration]string{0: "full", 15 * time.Second: "interval=30s", 45 * time.Second: "interval=1m"} {
			result := mustRun(t, data, Options{Inputs: withRules(`{alert: A, expr: outage > 0}`), MaxDelay: delay})
			if result.Recommended != want {
				t.Errorf("with %s allowed, %s is recommended, want %s", delay, result.Recommended, want)
			}
		}
	}
}

func TestQuietAlertsAtRisk(t *testing.T) {
	data := pods(15*time.Second, time.Hour, "app:80").add(`job:errors:ratio`, during(-1, -1))

	for _, test := range []struct{ expression, option, risk string }{
		{`job:errors:ratio > 0.1`, "drop-unused", "whose recording rule was not given"},
		{`changes(queue[10m]) > 8`, "interval=2m", "it uses changes(), which depends on how many samples"},
		{`sum_over_time(queue[1h]) > 100`, "interval=30s", "it uses sum_over_time(), which depends on how many samples"},
		{`rate(errors_total[2 * 15s]) > 1e9`, "interval=2m", "its range of 30s may hold fewer than two samples"},
		{`rollup_rate(errors_total) > 1e9`, "interval=30s", "query that is not understood, and reads errors_total"},
		{`increase(panics_total[5m]) > 0`, "keep=1/2", "a metric that the data lacks"},
		{`sum(errors_total) < 0`, "without=pod", "takes the sum of errors_total, which is aggregated by sum of increases"},
		{`count({__name__=~"que.*"}) > 20`, "without=pod", "needs the label pod of queue"},
		{`count({job="app"}) > 0 and on () queue > 1`, "without=pod", "needs the label pod of"},
		{`max({__name__=~"que.*"}) > 1000`, "without=pod", "both queue and what is recorded from it"},

		{`sum(rate(debug[5m])) > 1000`, "without=pod", ""},
		{`avg_over_time(queue[10m]) > 1`, "interval=2m", ""},
	} {
		option := mustRun(t, data, Options{
			Inputs: withRules(fmt.Sprintf(`{alert: A, expr: %q}`, test.expression)), Option: test.option, ResourceLabel: "pod", MaxDelay: time.Hour,
		}).Option(test.option)

		if option.KeepsAlerts != (test.risk == "") || !strings.Contains(fmt.Sprint(option.Alerts.Rules), test.risk) {
			t.Errorf("%s under %s: got %+v, want the risk %q", test.expression, test.option, option.Alerts, test.risk)
		}
	}
}

// pods has, for each of 20 pods, errors by code, a gauge that is high for the first three, and a metric that nothing reads.
func pods(interval, length time.Duration, target string) *Data {
	data := dataOf(interval, length)
	data.add(fmt.Sprintf(`up{job="app",instance=%q}`, target), during(0, math.MaxInt))
	data.add(fmt.Sprintf(`{"build.info",job="app",instance=%q}`, target), during(0, math.MaxInt))

	for pod := range 20 {
		identity := fmt.Sprintf(`job="app",instance=%q,pod="p%d"`, target, pod)

		data.add(`queue{`+identity+`}`, func(i int) float64 { return during(41, 100)(i) * during(0, 2)(pod) })
		data.add(`debug{`+identity+`}`, counting)
		for _, code := range []string{"404", "500"} {
			data.add(`errors_total{`+identity+`,code="`+code+`"}`, counting)
		}
	}

	return data
}

func podOptions() Options {
	return Options{ResourceLabel: "pod", Inputs: audit.Inputs{
		Rules: rulesOf(
			`{alert: Queue, expr: queue > 0}`,
			`{record: "job:errors:rate", expr: 'sum by (job) (rate(errors_total{code="500"}[5m]))'}`,
			`{alert: Errors, expr: "job:errors:rate > 1000"}`,
		),
		Dashboards: []audit.File{{Name: "board", Data: []byte(`{"title": "B", "panels": [
			{"title": "Total", "targets": [{"expr": "sum(rate(errors_total[$__rate_interval]))"}]},
			{"title": "Missing", "targets": [{"expr": "sum(rate(errors_total{code=\"404\"}[5m]))"}]},
			{"title": "Queues", "targets": [{"expr": "queue"}]}]}`)}},
	}}
}

func TestSearch(t *testing.T) {
	result := mustRun(t, pods(15*time.Second, time.Hour, "app:80"), podOptions())

	// A second server is not worth 38 series.
	if best := result.Option(result.Recommended); best.Name != "drop-unused" || best.Series != 1+20+40 || best.Loss != 0 {
		t.Errorf("recommended %+v", best)
	}
	if both := result.Option("drop-unused+unused-labels"); both.Series != 1+20+2 || both.Loss != 0 || both.Servers != 2 {
		t.Errorf("with a second server: %+v", both)
	}
	if diff := cmp.Diff([]string{"build.info", "debug"}, result.UnusedMetrics); diff != "" {
		t.Error(diff)
	}

	// One alert for all pods stands for one of the three.
	merged := result.Option("without=pod")
	if merged.Alerts.Missed != 2 || merged.Alerts.False != 0 || !slices.Equal(merged.Queries.Changed, []string{"B / Queues"}) {
		t.Errorf("without pod: %+v, %+v", merged.Alerts, merged.Queries)
	}

	// Errors never fires, so only reading its query, through the recording rule, shows the loss.
	blind := result.Option("without=code")
	if want := []RuleLoss{{Name: "Errors", Risk: "it needs the label code of errors_total"}}; !slices.Equal(blind.Alerts.Rules, want) ||
		blind.KeepsAlerts {
		t.Errorf("without code: %+v", blind.Alerts)
	}
	if !slices.Equal(blind.Queries.Empty, []string{"B / Missing"}) || len(blind.Queries.Changed) > 0 {
		t.Errorf("without code: %+v", blind.Queries)
	}

	for _, option := range result.Options {
		if option.Frontier && option.Loss == 0 && option.Name != "drop-unused+unused-labels" {
			t.Errorf("%s is on the frontier although a cheaper option loses nothing", option.Name)
		}
		if strings.Contains(option.Name, "keep=") && option.KeepsAlerts {
			t.Errorf("%s is said to keep alerts on pods that it does not see", option.Name)
		}
	}
}

func TestSettingsThatAreOnlySafeApart(t *testing.T) {
	data := dataOf(15*time.Second, time.Hour)

	// Taking zone off merges nothing in restarts_total, until pod goes too.
	for pod := range 20 {
		data.add(fmt.Sprintf(`restarts_total{zone="z%d",pod="p%d"}`, pod%2, pod), counting)
		data.add(fmt.Sprintf(`other{zone="z%d"}`, pod), counting)
		data.add(fmt.Sprintf(`depth{pod="p%d"}`, pod), during(41, 100))
	}

	result := mustRun(t, data, Options{Inputs: withRules(`{alert: A, expr: "sum by (zone) (rate(restarts_total[5m])) > 1e6"}`, `{alert: B, expr: depth > 0}`)})
	if !result.Option("drop-unused+unused-labels").KeepsAlerts {
		t.Errorf("the safe mix was not tried; %s is recommended", result.Recommended)
	}
}

func TestAggregation(t *testing.T) {
	stale := math.Float64frombits(value.StaleNaN)
	listed := func(values ...float64) func(int) float64 { return func(i int) float64 { return values[i] } }

	data := dataOf(time.Minute, 5*time.Minute).
		add(`a_total{pod="resets"}`, listed(10, 12, 1, 3, 4)).
		add(`a_total{pod="ends"}`, listed(100, 101, 102, stale, stale)).
		add(`g{pod="a"}`, listed(1, 5, 1, 5, 1)).
		add(`g{pod="b"}`, listed(3, 3, 3, stale, stale))

	for function, gauge := range map[string][]float64{"max": {3, 5, 3, 5, 1}, "min": {1, 3, 1, 5, 1}, "sum": {4, 8, 4, 5, 1}, "avg": {2, 4, 2, 5, 1}} {
		result := mustRun(t, data, Options{Gauges: function, Option: "without=pod"})

		all, err := result.study.apply(plan{without: []string{"pod"}})
		if err != nil {
			t.Fatal(err)
		}

		if diff := cmp.Diff([][]float64{{110, 113, 115, 117, 118}, gauge}, [][]float64{all[0].kept[0].Values, all[1].kept[0].Values}); diff != "" {
			t.Errorf("%s:\n%s", function, diff)
		}
		if got := result.Option("without=pod").TotalError; got.Share != 0 {
			t.Errorf("the total is off: %+v", got)
		}
	}
}

func TestAGaugeNamedLikeACounter(t *testing.T) {
	data := dataOf(15*time.Second, time.Hour).add(`keys_total`, func(i int) float64 { return float64(1000 + i%2) })

	if got := mustRun(t, data, Options{}).Option("interval=30s"); got.TotalError.Share != 0 || got.Oscillations.Hidden != 1 {
		t.Errorf("totals are off by %+v, and oscillations are %+v", got.TotalError, got.Oscillations)
	}
}

func TestBytesAreThoseOfTheReducedSamples(t *testing.T) {
	const retention = 6 * time.Hour

	result := mustRun(t, pods(15*time.Second, retention, "app:80"), Options{Settings: pricing.Settings{Retention: retention}})

	slow := pods(15*time.Second, retention, "app:80")
	for i, series := range slow.Series {
		reduced := cost.Series{Labels: series.Labels}
		for j := 0; j < len(series.Times); j += 4 {
			reduced.Times, reduced.Values = append(reduced.Times, series.Times[j]), append(reduced.Values, series.Values[j])
		}
		slow.Series[i] = reduced
	}

	want, err := cost.Measure(retention, slices.Values(slow.Series))
	if err != nil {
		t.Fatal(err)
	}

	if got := result.Option("interval=1m"); got.Bytes != want.Bytes || got.Samples != want.Samples || result.Method != "measured" {
		t.Errorf("%s %d samples in %+v, want %d in %+v", result.Method, got.Samples, got.Bytes, want.Samples, want.Bytes)
	}
}

func TestEqualSamplesAreHeldOnce(t *testing.T) {
	stale := func(int) float64 { return math.Float64frombits(value.StaleNaN) }
	series := dataOf(time.Minute, time.Hour).add("a", stale).add("b", func(int) float64 { return math.NaN() }).add("c", stale).Series

	if &series[0].Times[0] != &series[1].Times[0] || &series[0].Values[0] != &series[2].Values[0] {
		t.Error("equal samples are held twice")
	}
	if value.IsStaleNaN(series[1].Values[0]) {
		t.Error("a NaN became a staleness marker")
	}
}

func TestJitterDoesNotMoveTheSamplesChosen(t *testing.T) {
	series := cost.Series{Labels: labels.EmptyLabels()}
	for i := range int64(12) {
		series.Times, series.Values = append(series.Times, testStart+14_990+i*15_000+i*7%20), append(series.Values, float64(i))
	}

	got := newResampler(testStart, 45*time.Second).resample(&source{Series: series, interval: 15 * time.Second, active: true})
	if !slices.Equal(got.Values, []float64{0, 3, 6, 9}) {
		t.Errorf("kept %v", got.Values)
	}
}

func TestImpossibleOptions(t *testing.T) {
	data := pods(15*time.Second, time.Hour, "app:80")

	for option, want := range map[string]string{
		"faster":                 `cannot read "faster"`,
		"interval=10m":           "under 5m",
		"without=pods":           "did you mean pod?",
		"without=job":            "cannot be merged",
		"keep=1/2+without=pod":   "once that label is aggregated away",
		"windows=7m":             "divide 2h",
		"windows=5m+without=pod": "third server",
	} {
		options := podOptions()
		options.Option = option

		if _, err := Run(t.Context(), data, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", option, err, want)
		}
	}
}
