package reduce

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/metrics/audit"
)

// withSlowJob has pods in the job app every 15s, and a job with no pods every 2m.
func withSlowJob() *Data {
	data, slow := pods(15*time.Second, 20*time.Minute, "app:80"), dataOf(2*time.Minute, 20*time.Minute)

	for _, name := range []string{"up", "queue", "errors_total"} {
		slow.add(name+`{job="slow"}`, counting)
	}

	data.Series = append(data.Series, slow.Series...)

	return data
}

func TestRiskComesOnlyFromJobsThatASelectorCanMatch(t *testing.T) {
	const tooShort = "may hold fewer than two samples"

	for _, test := range []struct{ match, expression, option, risk string }{
		{`{job="app"}`, `rate(errors_total{job="node"}[90s])`, "interval=1m", ""},
		{`{job="app"}`, `rate(errors_total{job!="app"}[90s])`, "interval=1m", ""},
		{``, `sum_over_time(queue{job="slow"}[10m])`, "interval=1m", ""},
		{`{job="app"}`, `rate(errors_total{job=~"node|app"}[90s])`, "interval=1m", tooShort},
		{`{job="app"}`, `rate(errors_total{code="503"}[90s])`, "interval=1m", tooShort},
		{`{job="app"}`, `rate(panics_total{job="app"}[90s])`, "interval=1m", tooShort},
		{`{pod="p1"}`, `rate(errors_total{job="app",pod="other"}[90s])`, "interval=1m", tooShort},
		{`{job="app"}`, `max(count_over_time({job="app",code="503"}[10m]))`, "interval=1m", "count_over_time"},

		{`{job="app"}`, `queue{job="node"}`, "keep=1/2", ""},
		{`{job="app"}`, `panics_total{job="node"}`, "keep=1/2", ""},
		{``, `queue{job="slow"}`, "keep=1/2", ""},
		{``, `debug{job="slow"}`, "keep=1/2", "a metric that the data lacks"},
		{``, `queue{job="app",pod="later"}`, "keep=1/2", "one pod in 2"},

		// The rules that aggregate go by name, and so reach every job.
		{``, `queue{job="slow"}`, "without=pod", ""},
		{``, `rate(errors_total{job="slow"}[10m])`, "without=code", ""},
		{``, `debug{job="slow"}`, "without=pod", "needs the label pod"},
		{`{job="app"}`, `queue{job="node"}`, "without=pod", "needs the label pod"},
	} {
		data := withSlowJob()
		if test.match != "" {
			data = pods(15*time.Second, 20*time.Minute, "app:80")
		}

		options := Options{Inputs: withRules(fmt.Sprintf(`{alert: A, expr: %q}`, test.expression+" < 0"), `{record: "a:b", expr: "vector(1)"}`)}
		options.Match, options.Option, options.ResourceLabel = test.match, test.option, "pod"

		option := mustRun(t, data, options).Option(test.option)
		if option.KeepsAlerts != (test.risk == "") || !strings.Contains(fmt.Sprint(option.Alerts.Rules), test.risk) {
			t.Errorf("%s under %s: got %+v, want the risk %q", test.expression, test.option, option.Alerts, test.risk)
		}
	}
}

func TestAJobWithNoTargetMayShareAScrapeWithAnother(t *testing.T) {
	data := pods(15*time.Second, 20*time.Minute, "app:80").add(`pushed{job="backup"}`, counting)

	option := mustRun(t, data, Options{Inputs: withRules(`{alert: A, expr: 'rate(pushed{job="export"}[90s]) < 0'}`)}).Option("interval=1m")
	if option.Alerts.AtRisk != 1 {
		t.Errorf("got %+v", option.Alerts)
	}
}

func TestAlertsOnOtherJobsAreNoEvidence(t *testing.T) {
	options := Options{Inputs: withRules(`{alert: A, expr: 'up{job="node"} == 0'}`)}
	options.Match = `{job="app"}`

	if result := mustRun(t, pods(15*time.Second, 20*time.Minute, "app:80"), options); result.Recommended != fullName {
		t.Errorf("with no alert on these series, %s is recommended", result.Recommended)
	}
}

func TestAPanelOnAnotherJobDoesNotChange(t *testing.T) {
	options := Options{Inputs: withRules(`{alert: A, expr: queue < 0}`)}
	options.Dashboards = []audit.File{{Name: "board", Data: []byte(`{"title": "B", "panels": [
		{"title": "Node", "targets": [{"expr": "rate(errors_total{job=\"node\"}[90s])"}]},
		{"title": "App", "targets": [{"expr": "rate(errors_total{job=\"app\",code=\"503\"}[90s])"}]}]}`)}}

	if got := mustRun(t, withSlowJob(), options).Option("interval=1m").Queries.Changed; fmt.Sprint(got) != "[B / App]" {
		t.Errorf("changed: %q", got)
	}
}
