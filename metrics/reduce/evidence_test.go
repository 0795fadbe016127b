package reduce

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
)

func TestTheSimplestOfNearEqualsIsRecommended(t *testing.T) {
	option := func(name string, usd float64, bytes int64, servers int) Option {
		return Option{Name: name, SavedUSD: 1000 - usd, Bytes: cost.Bytes{Total: bytes}, Series: 1, Servers: servers, KeepsAlerts: true}
	}

	for want, options := range map[string][]Option{
		"more money":  {option("fewer bytes", 900, 10, 1), option("more money", 500, 900, 1)},
		"one server":  {option("two servers", 480, 10, 2), option("one server", 500, 900, 1)},
		"two servers": {option("two servers", 100, 10, 2), option("one server", 500, 900, 1)},
		"a":           {option("a+b", 490, 10, 1), option("a", 500, 900, 1)},
		"bytes":       {option("bytes", 1000, 500, 1), option("a", 1000, 900, 1), option("two servers", 999, 10, 2)},
		fullName:      {option("two servers", 998, 10, 2), option("more expensive", 1200, 10, 1)},
	} {
		options = slices.Insert(options, 0, option(fullName, 1000, 1000, 1))

		if got := best(options, func(o Option) bool { return o.KeepsAlerts }); got != want {
			t.Errorf("%s is recommended, want %s", got, want)
		}
	}
}

func TestNoSecondServerForNothing(t *testing.T) {
	data := dataOf(15*time.Second, time.Hour)
	for customer := range 20 {
		data.add(fmt.Sprintf(`orders_total{customer="c%d"}`, customer), counting)
		data.add(fmt.Sprintf(`junk{customer="c%d"}`, customer), func(i int) float64 { return float64(i % 3) })
	}

	result := mustRun(t, data, Options{Inputs: withRules(`{alert: NoOrders, expr: "sum(rate(orders_total[5m])) == 0"}`)})

	// The junk oscillates, but nothing reads it.
	best := result.Option(result.Recommended)
	if best.Name != "drop-unused" || best.Loss != 0 || result.Lossless != best.Name {
		t.Errorf("recommended %+v, and %s loses nothing", best, result.Lossless)
	}
	if r := best.BytesRange; r == nil || r.Low > best.Bytes.Total || r.High < best.Bytes.Total || r.High > 2*r.Low {
		t.Errorf("the range of %d bytes is %+v", best.Bytes.Total, r)
	}
}

func TestALabelOfDroppedMetricsIsNotAlsoAggregated(t *testing.T) {
	data := dataOf(15*time.Second, 20*time.Minute).add("queue", counting)
	for host := range 20 {
		data.add(fmt.Sprintf(`idle_seconds_total{host="%d"}`, host), func(int) float64 { return 1 / float64(3+host) })
	}

	result := mustRun(t, data, Options{Inputs: withRules(`{alert: A, expr: queue < 0}`)})

	for _, option := range result.Options {
		if strings.HasPrefix(option.Name, "drop-unused") && strings.Contains(option.Name, "without") {
			t.Errorf("%s was tried", option.Name)
		}
	}
	if option := result.Option("drop-unused+interval=30s"); option.Servers != 1 {
		t.Errorf("the drop with a longer interval is %+v", option)
	}

	// These counters count nothing, so all that their sum can lose is the rounding of floats.
	result = mustRun(t, data, Options{Inputs: withRules(`{alert: A, expr: "sum by (host) (idle_seconds_total) < 0"}`)})
	if option := result.Option("without=host"); option.Name == "" || option.TotalError.Share != 0 {
		t.Errorf("the totals of %q are off by %+v", option.Name, option.TotalError)
	}
}

func TestTheRangeShowsSamplesThatChange(t *testing.T) {
	data := dataOf(15*time.Second, 4*time.Hour).add("a", func(i int) float64 { return during(480, math.MaxInt)(i) * math.Sin(float64(i)) })

	if full := mustRun(t, data, Options{}).Options[0]; full.BytesRange.Low > full.Bytes.Total/2 || full.BytesRange.High < full.Bytes.Total {
		t.Errorf("constant and then noisy values give %d bytes, in the range %+v", full.Bytes.Total, full.BytesRange)
	}
}

func TestEndedSeriesAreNoSaving(t *testing.T) {
	data := dataOf(15*time.Second, 30*time.Minute)
	for i := range 20 {
		data.add(fmt.Sprintf(`old{id="%d"}`, i), counting)
	}

	data.Length = time.Hour
	data.add(`orders_total`, counting)

	result := mustRun(t, data, Options{Inputs: withRules(`{alert: A, expr: "rate(orders_total[5m]) == 0"}`)})
	if len(result.UnusedMetrics) > 0 || result.Recommended != fullName || result.Options[0].Series != 1 {
		t.Errorf("%s is recommended, and %v are unused", result.Recommended, result.UnusedMetrics)
	}
}

func TestQueriesThatCannotBeReplayedAreKept(t *testing.T) {
	for name, test := range map[string]struct{ text, keep, risk string }{
		"autoscaler": {text: `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, spec: {triggers: [{metadata: {query: 'max(debug{pod="p1"})'}}]}}`, risk: "needs the label pod of debug"},
		"Grafana":    {text: `{groups: [{name: g, rules: [{title: T, condition: A, data: [{model: {expr: debug}}]}]}]}`, risk: "needs the label pod of debug"},
		"mention":    {text: "check = above(debug, 3)", risk: "it keeps debug"},
		"keep":       {keep: "deb.*", risk: "it keeps debug"},
	} {
		options := Options{Inputs: withRules(`{alert: A, expr: "max(queue) > 0"}`), Option: "without=pod"}
		options.Rules = append(options.Rules, audit.File{Name: name, Data: []byte(test.text)})

		if test.keep != "" {
			options.Keep = []string{test.keep}
		}

		result := mustRun(t, pods(15*time.Second, 10*time.Minute, "app:80"), options)

		if got := result.Option("without=pod"); got.KeepsAlerts || !strings.Contains(fmt.Sprint(got.Alerts.Rules), test.risk) {
			t.Errorf("%s: got %+v, want the risk %q", name, got.Alerts, test.risk)
		}
		if slices.Contains(result.UnusedMetrics, "debug") {
			t.Errorf("%s: debug is unused", name)
		}
	}
}

func TestPanelsThatTheReplayDoesNotShowAreRead(t *testing.T) {
	for name, dashboard := range map[string]string{
		"empty for now": `{"panels": [{"targets": [{"expr": "max by (pod) (queue) > 1e9"}]}]}`,
		"another value": `{"panels": [{"targets": [{"expr": "max by ($by) (queue)"}]}],
			"templating": {"list": [{"name": "by", "type": "custom", "query": "job,pod", "current": {"value": "job"}}]}}`,
	} {
		options := Options{Inputs: audit.Inputs{Dashboards: []audit.File{{Name: name, Data: []byte(dashboard)}}}, Option: "without=pod"}

		if got := mustRun(t, pods(15*time.Second, 10*time.Minute, "app:80"), options).Option("without=pod"); len(got.Queries.Changed) != 1 ||
			got.Loss == 0 {
			t.Errorf("%s: the loss is %v, of the panels %+v", name, got.Loss, got.Queries)
		}
	}
}

func TestPartialEvidenceRecommendsNothing(t *testing.T) {
	options := podOptions()
	options.Dashboards = append(options.Dashboards, audit.File{Name: "cut.json", Data: []byte(`{"panels": [{"title": "a`)})

	result := mustRun(t, pods(15*time.Second, 10*time.Minute, "app:80"), options)
	if err := result.Emit(Destination{Folder: t.TempDir()}); result.Recommended != fullName ||
		!strings.Contains(fmt.Sprint(err), "unreadable-file:cut.json") {
		t.Errorf("%s is recommended, and emitting gives %v", result.Recommended, err)
	}
}

func TestEachJobGetsOnlyItsOwnDrops(t *testing.T) {
	data := dataOf(15*time.Second, time.Hour).add(`used{job="a"}`, counting).add(`of_a{job="a"}`, counting).add(`of_b{job="b"}`, counting)

	folder := t.TempDir()
	if err := mustRun(t, data, Options{Inputs: withRules(`{alert: A, expr: used > 0}`)}).Emit(Destination{Folder: folder}); err != nil {
		t.Fatal(err)
	}

	text, err := os.ReadFile(filepath.Join(folder, scraperFile))
	first, second, _ := strings.Cut(string(text), "job_name: b")

	if !strings.Contains(first, "of_a") || strings.Contains(first, "of_b") || !strings.Contains(second, "of_b") ||
		strings.Contains(second, "of_a") || strings.Contains(first, "global:") {
		t.Errorf("%v\n%s", err, text)
	}
}
