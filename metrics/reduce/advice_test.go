package reduce

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/internal/drops"
)

// written emits the chosen option, and returns the files by name.
func written(t *testing.T, result *Result) map[string]string {
	t.Helper()

	folder, files := t.TempDir(), map[string]string{}
	if err := result.Emit(Destination{Folder: folder}); err != nil {
		t.Fatal(err)
	}

	for _, name := range result.Emitted.Files {
		text, err := os.ReadFile(filepath.Join(folder, filepath.Base(name)))
		if err != nil {
			t.Fatal(err)
		}

		files[filepath.Base(name)] = string(text)
	}

	return files
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()

	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// boardOf has a panel for each query, with its place for its title.
func boardOf(expressions ...string) []audit.File {
	var panels []string
	for i, expression := range expressions {
		panels = append(panels, fmt.Sprintf(`{"title": "%d", "targets": [{"expr": %q}]}`, i, expression))
	}

	return []audit.File{{Name: "board", Data: []byte(`{"title": "B", "panels": [` + strings.Join(panels, ",") + `]}`)}}
}

func TestEachGaugeIsAggregatedAsItsQueriesDo(t *testing.T) {
	data := dataOf(15*time.Second, 10*time.Minute)

	for table := range 200 {
		for _, name := range []string{"rows", "free", "age", "size"} {
			data.add(fmt.Sprintf(`%s{table="t%d"}`, name, table), func(int) float64 { return float64(table + 1) })
		}
	}

	options := Options{Inputs: withRules(`{alert: A, expr: "max(age) > 1000"}`), Option: "without=table"}
	options.Dashboards = boardOf("sum(rows)", "min(free)", "sum(size)", "max(size)")

	result := mustRun(t, data, options)
	if spare := result.Option("unused-labels"); spare.Loss != 0 || spare.Series != 3+200 {
		t.Errorf("the labels that no query needs: %+v", spare)
	}

	files := written(t, result)
	wantText(t, files[rulesFile], "sum without (table) (rows)", "min without (table) (free)", "max without (table) (age)", "max without (table) (size)")
	wantText(t, files[drops.GuideFile], "change:\n\n- B / 2\n\n")
}

func TestReadersThatStayKeepTheirReach(t *testing.T) {
	const unknown = "Leave the retention of the server that scrapes as it is: it is not known how far back"

	for _, test := range []struct{ text, keep, match, want string }{
		{want: "retention.time=2h`"},
		{text: `{groups: [{name: g, rules: [{record: "a:b", expr: "up offset 7d"}]}]}`, want: "retention.time=7d2h`"},
		{text: `{groups: [{name: g, rules: [{alert: B, expr: "up offset 30d"}]}]}`, want: `as it is: rule "B" looks back 30d`},
		{
			text: `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, spec: {triggers: [{metadata: {query: 'sum(up offset 1d)'}}]}}`,
			want: "retention.time=1d2h`",
		},
		{text: `{groups: [{name: g, rules: [{alert: B, expr: "range_median(up[3d]) > 1"}]}]}`, want: unknown},
		{text: `{groups: [{name: g, rules: [{title: T, condition: A, data: [{relativeTimeRange: {from: 86400}, model: {expr: up}}]}]}]}`, want: unknown},
		{text: `{groups: [{name: g, rules: [{alert: B, expr: "up < up @ 1700000000"}]}]}`, want: unknown},
		{text: `{groups: [{name: g, rules: [{record: "a:b", expr: "max_over_time(up[5m:] @ 1700000000)"}]}]}`, want: unknown},
		{text: `{groups: [{name: g, rules: [{alert: B, expr: "up @ end() < 0"}]}]}`, want: "retention.time=2h`"},
		{text: "check = above(errors_total, 3)", want: unknown},
		{keep: "up", want: unknown},
		{match: `{job="app"}`, want: "as it is: it also holds the series outside the selector"},
	} {
		options := podOptions()
		options.Match, options.Option, options.Prices = test.match, "without=pod", tieredOptions(t, audit.Inputs{}).Prices

		if test.text != "" {
			options.Rules = append(options.Rules, audit.File{Name: "more", Data: []byte(test.text)})
		}
		if test.keep != "" {
			options.Keep = []string{test.keep}
		}

		result := mustRun(t, pods(15*time.Second, 10*time.Minute, "app:80"), options)
		wantText(t, written(t, result)[drops.GuideFile], test.want)

		if windows := result.Option("windows=5m"); test.want == unknown && windows.Bytes.Total <= result.Options[0].Bytes.Total {
			t.Errorf("with %s, windows are priced as if they took the place of raw samples", test.text)
		}
	}
}

func TestATemplatesQueryIsAPartOfItsAlert(t *testing.T) {
	// The same rule comes from its file and from the server.
	options := Options{Inputs: withRules(`{alert: Busy, expr: "max(queue) > 0", annotations: {detail: '{{ query "debug" }}'}}`)}
	options.Rules = append(options.Rules, audit.File{Name: "copy.yaml", Data: options.Rules[0].Data})
	options.Option = "without=pod"

	result := mustRun(t, pods(15*time.Second, 20*time.Minute, "app:80"), options)

	if want := []Alert{{Name: "Busy", Fired: 1, HasData: true}}; !slices.Equal(result.Alerts, want) {
		t.Errorf("the alerts are %+v", result.Alerts)
	}
	if got := result.Option("without=pod").Alerts.Rules; len(got) != 1 || !strings.Contains(got[0].Risk, "debug") {
		t.Errorf("affected: %+v", got)
	}
}

func TestAPanelIsNotJudgedBeforeTheFirstAggregate(t *testing.T) {
	data := dataOf(15*time.Second, 2*time.Minute)
	for table := range 20 {
		data.add(fmt.Sprintf(`rows{table="t%d"}`, table), func(int) float64 { return 1 })
	}

	options := Options{Inputs: withRules(`{alert: A, expr: "sum(rows) > 1000"}`), Option: "without=table"}
	options.Dashboards = boardOf("sum(rows)", "count(rows)")

	if got := mustRun(t, data, options).Option("without=table").Queries.Changed; fmt.Sprint(got) != "[B / 1]" {
		t.Errorf("changed: %q", got)
	}
}
