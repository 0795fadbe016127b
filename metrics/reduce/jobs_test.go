package reduce

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/metrics/audit"
)

// withSlowJob has pods in the job app every 15s, and a job with no pods every 2m.
func withSlowJob() *Data {
	data, slow := pods(15*time.Second, 20*time.Minute, "app:80"), dataOf(2*time.Minute, 20*time.Minute)

	for _, name := range []string{"up", "queue", "errors_total"} {
		slow.add(name+`{job="slow",instance="slow:80"}`, counting)
	}

	data.Series = append(data.Series, slow.Series...)

	return data
}

// scrapeJob is a job with one target, whose instance is its name and :80. Labels and settings are members of YAML mappings.
func scrapeJob(name, labels, settings string) string {
	return fmt.Sprintf("\n- {job_name: %s, static_configs: [{targets: [ADDRESS], labels: {instance: '%[1]s:80', %s}}], %s}", name, labels, settings)
}

// withAlert has one alert, which never fires.
func withAlert(inputs audit.Inputs, match, expression, option string) Options {
	inputs.Match, inputs.Rules = match, rulesOf(fmt.Sprintf(`{alert: A, expr: %q}`, expression+" < 0"), `{record: "a:b", expr: "vector(1)"}`)

	return Options{Inputs: inputs, Option: option, ResourceLabel: "pod"}
}

func TestRiskComesOnlyFromJobsThatASelectorCanMatch(t *testing.T) {
	t.Parallel()

	const tooShort = "may hold fewer than two samples"

	inputs := serve(t, withSlowJob(), "scrape_configs:"+scrapeJob("app", "", "")+scrapeJob("slow", "", ""))

	for _, test := range []struct{ match, expression, option, risk string }{
		{`{job="app"}`, `rate(errors_total{job="node"}[90s])`, "interval=1m", ""},
		{`{job="app"}`, `rate(errors_total{job!="app"}[90s])`, "interval=1m", ""},
		{``, `sum_over_time(queue{job="slow"}[10m])`, "interval=1m", ""},
		{`{job="app"}`, `rate(errors_total{job=~"node|app"}[90s])`, "interval=1m", tooShort},
		{`{job="app"}`, `rate(errors_total{code="503"}[90s])`, "interval=1m", tooShort},
		{`{job="app"}`, `rate(panics_total{job="app"}[90s])`, "interval=1m", tooShort},
		{`{job="app"}`, `max(count_over_time({job="app",code="503"}[10m]))`, "interval=1m", "count_over_time"},

		{`{job="app"}`, `queue{job="node"}`, "keep=1/2", ""},
		{`{job="app"}`, `panics_total{job="node"}`, "keep=1/2", ""},
		{``, `queue{job="slow"}`, "keep=1/2", ""},
		{``, `debug{job="slow"}`, "keep=1/2", "a metric that the data lacks"},
		{``, `queue{job="app",pod="later"}`, "keep=1/2", "one pod in 2"},

		// The rules that aggregate go by name, and so reach every job that was read.
		{``, `queue{job="slow"}`, "without=pod", ""},
		{``, `rate(errors_total{job="slow"}[10m])`, "without=code", ""},
		{``, `debug{job="slow"}`, "without=pod", "needs the label pod"},
		{`{job="app"}`, `queue{job="node"}`, "without=pod", ""},
		{`{job="app"}`, `queue`, "without=pod", "needs the label pod"},
	} {
		option := mustRun(t, nil, withAlert(inputs, test.match, test.expression, test.option)).Option(test.option)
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
	t.Parallel()

	options := withAlert(serve(t, withSlowJob(), "scrape_configs:"+scrapeJob("app", "", "")+scrapeJob("slow", "", "")), "", "queue", "")
	options.Dashboards = boardOf(`rate(errors_total{job="node"}[90s])`, `rate(errors_total{job="app",code="503"}[90s])`)

	if got := mustRun(t, nil, options).Option("interval=1m").Queries.Changed; fmt.Sprint(got) != "[B / 1]" {
		t.Errorf("changed: %q", got)
	}
}

// manyJobs has a series of queue in each of two pods per job label. The job push brings those of nightly too.
func manyJobs() (data *Data, config string) {
	data = dataOf(15*time.Second, 10*time.Minute).add(`a:b{job="app"}`, counting)

	for job, samples := range map[string]float64{"app": 2, "push": 4, "idle": 2, "renames": 2, "first": 2, "second": 2, "nightly": 0} {
		target := fmt.Sprintf(`job=%q,instance="%s:80"`, job, strings.NewReplacer("first", "shared", "second", "shared").Replace(job))

		data.add(`queue{pod="a",`+target+`}`, counting).add(`queue{pod="b",`+target+`}`, counting)
		if samples > 0 {
			data.add(`up{`+target+`}`, during(0, 99)).add(`scrape_samples_post_metric_relabeling{`+target+`}`, func(int) float64 { return samples })
		}
	}

	return data, "scrape_configs:" + scrapeJob("app", "", "") + scrapeJob("push", "", "honor_labels: true") +
		scrapeJob("idle", "", "honor_labels: true") +
		scrapeJob("renames", "", "metric_relabel_configs: [{source_labels: [owner], regex: .+, target_label: job}]") + `
- {job_name: shared, static_configs: [{targets: [ADDRESS], labels: {job: first, instance: "shared:80"}},
    {targets: [ADDRESS], labels: {job: second, instance: "shared:80"}}]}`
}

func TestNothingChangesBeyondWhatWasChecked(t *testing.T) {
	t.Parallel()

	const refused, atRisk, kept = "refused", "at risk", "kept"

	data, config := manyJobs()
	server := serve(t, data, config)

	path, _ := folderOf(t, data)
	folder := audit.Inputs{Paths: []string{path}}

	for _, test := range []struct {
		inputs              audit.Inputs
		match, option, want string
	}{
		{server, `{job="app"}`, "interval=1m", kept},
		{server, `{job=~"first|second"}`, "interval=1m", kept},

		// These bring nothing else now, but may bring the alert's job at any time.
		{server, `{job="idle"}`, "interval=1m", atRisk},
		{server, `{job="idle"}`, "keep=1/2", atRisk},
		{server, `{job="renames"}`, "interval=1m", atRisk},

		// In a folder, only the samples show what a job brings.
		{folder, `{job="app"}`, "interval=1m", kept},
		{folder, ``, "interval=1m", atRisk},

		{server, `{job="push"}`, "interval=1m", refused},
		{server, `{job="nightly"}`, "interval=1m", refused},
		{server, `{job="nightly"}`, "keep=1/2", refused},
		{server, `{job="first"}`, "interval=1m", refused},
		{folder, `{job="push"}`, "interval=1m", refused},
		{folder, `{job="nightly"}`, "interval=1m", refused},

		{server, `{job="app",pod="a"}`, "interval=1m", refused},
		{server, `{pod=~"a|b"}`, "keep=1/2", refused},
		{server, `{pod=~"a|b"}`, "without=pod", refused},
		{server, `{job="app"}`, "windows=5m", refused},
		{server, `{job="nightly"}`, "without=pod", kept},
	} {
		result, err := Run(t.Context(), nil, withAlert(test.inputs, test.match, `rate(rows{job="other"}[90s])`, test.option))

		got := fmt.Sprint(err)

		switch {
		case strings.Contains(got, "outside the selector"):
			got = refused
		case err == nil && result.Option(test.option).KeepsAlerts:
			got = kept
		case err == nil:
			got = atRisk
		}

		if got != test.want {
			t.Errorf("%s of %s, from %v: got %s, want %s", test.option, test.match, test.inputs.Paths, got, test.want)
		}
	}
}

func TestAConfigurationSaysIfItLacksAJobsRelabelling(t *testing.T) {
	t.Parallel()

	data, config := manyJobs()
	server := serve(t, data, config)

	path, _ := folderOf(t, data)
	folder := audit.Inputs{Paths: []string{path}, Waive: []string{"no-dashboards"}}

	files := written(t, mustRun(t, nil, withAlert(server, `{job="renames"}`, "queue", "interval=1m")))
	wantText(t, files[scraperFile], "your own discovery", "target_label: job", "scrape_interval: 1m")

	files = written(t, mustRun(t, nil, withAlert(folder, `{job="renames"}`, "queue", "interval=1m")))
	wantText(t, files[scraperFile], "relabelling, discovery", "scrape_interval: 1m")
}

func TestSeriesThatNoJobScrapesAreNeitherSlowedNorSampled(t *testing.T) {
	t.Parallel()

	saved := func(data *Data) (samples float64, series int64) {
		result := mustRun(t, nil, withAlert(serve(t, data, "scrape_configs:"+scrapeJob("app", "", "")), "", "queue", "keep=1/2+interval=1m"))
		full, reduced := result.Options[0].active.Load(), result.Option("keep=1/2+interval=1m").active.Load()

		return full.SamplesPerSecond - reduced.SamplesPerSecond, full.Series - reduced.Series
	}

	pushed := pods(15*time.Second, 20*time.Minute, "app:80")
	for pod := range 20 {
		pushed.add(fmt.Sprintf(`queue{job="pushed",pod="p%d"}`, pod), counting)
	}

	wantSamples, wantSeries := saved(pods(15*time.Second, 20*time.Minute, "app:80"))
	if samples, series := saved(pushed); math.Abs(samples-wantSamples) > 1e-6 || series != wantSeries || series == 0 {
		t.Errorf("it saves %v samples per second and %d series, want %v and %d", samples, series, wantSamples, wantSeries)
	}
}
