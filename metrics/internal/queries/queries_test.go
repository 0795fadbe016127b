package queries

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
)

func ruleFile(expressions ...string) []audit.File {
	text := "groups:\n- name: g\n  rules:\n"
	for i, expression := range expressions {
		text += fmt.Sprintf("  - alert: A%d\n    expr: %q\n", i, expression)
	}

	return []audit.File{{Name: "rules.yaml", Data: []byte(text)}}
}

func mustLoad(t *testing.T, rules, dashboards []audit.File) *Usage {
	t.Helper()

	set, err := Load(rules, dashboards)
	if err != nil {
		t.Fatal(err)
	}

	return set.Against(tableOf(t, `x{a="1"}`, "disk_free", "batch_done", "web_hits", "any"), false)
}

func tableOf(t *testing.T, series ...string) *cardinality.Table {
	t.Helper()

	table := cardinality.NewTable()

	for _, text := range series {
		parsed, err := Parser().ParseMetric(text)
		if err != nil {
			t.Fatal(err)
		}
		table.Add(parsed)
	}

	return table
}

func TestSpareLabels(t *testing.T) {
	for expression, want := range map[string]string{
		`sum(rate(x[5m]))`:                                   "sum of rises a,b,c",
		`sum by (a) (rate(x{b="1"}[5m])) > 3`:                "sum of rises c",
		`sum without (a) (x)`:                                "sum a",
		`sum(60 * (rate(x[5m]) / 2))`:                        "sum of rises a,b,c",
		`max by (a) (max_over_time(x[1h]))`:                  "max b,c",
		`sum(x{c="500"}) / sum(x)`:                           "sum a,b",
		`histogram_quantile(0.9, sum by (le) (rate(x[5m])))`: "sum of rises a,b,c",
		`group by (a) (x)`:                                   "any b,c",
		`group by (a) (x) and on () sum(rate(x[5m]))`:        "sum of rises b,c",

		// These differ once a series resets, begins or ends.
		`sum(x) + sum(rate(x[5m]))`:  " ",
		`sum(delta(x[5m]))`:          " ",
		`sum(last_over_time(x[1d]))`: " ",

		// These treat the series one by one, or show them.
		`rate(x[5m]) > 0`:                  " ",
		`sum(x > 5)`:                       " ",
		`sum(1 / x)`:                       " ",
		`sum(x / y)`:                       " ",
		`count(x)`:                         " ",
		`avg by (a) (x)`:                   " ",
		`max(rate(x[5m]))`:                 " ",
		`sum(max_over_time(x[5m]))`:        " ",
		`sum(rate({__name__=~"x|y"}[5m]))`: " ",
		`sum(x) + max(x)`:                  " ",
	} {
		spare, function := mustLoad(t, ruleFile(expression), nil).Spare("x", []string{"a", "b", "c", "le"})
		if got := function + " " + strings.Join(spare, ","); got != want {
			t.Errorf("%s: spare is %q, want %q", expression, got, want)
		}
	}
}

func TestUnused(t *testing.T) {
	set := mustLoad(t, ruleFile(
		`sum(slow_bucket{le="0.5"})`, `rate(errors_total[5m]) / rate(requests_total[5m])`, `rate(size_count[5m])`,
		`{__name__=~"disk_.*"}`, `absent({"my.metric"})`, `count by (__name__) ({job="a"})`, `count({__name__=~".+"})`,
		`count({__name__=~"batch_.*"}) < 3`,
	), nil)

	for _, used := range []string{"slow_bucket", "slow_sum", "slow_count", "errors_total", "requests_total", "size_sum", "disk_free", "batch_done", "my.metric", "up", "job:x:sum"} {
		if set.Unused(used) {
			t.Errorf("%s is offered for dropping", used)
		}
	}

	for _, unused := range []string{"size_bucket", "requests", "other_total", "my_disk_free"} {
		if !set.Unused(unused) {
			t.Errorf("%s is not offered for dropping", unused)
		}
	}

	if mustLoad(t, ruleFile(`{job="a"} == 0`), nil).Unused("any") || mustLoad(t, nil, nil).Unused("any") {
		t.Error("a metric is unused although a selector names none, or there is no query")
	}
}

func TestTemplatesAndMissingRules(t *testing.T) {
	set := mustLoad(t, []audit.File{{Data: []byte(`groups:
- name: g
  rules:
  - {record: "job:given", expr: x}
  - alert: A
    expr: job:given > job:missing
    annotations:
      summary: 'prose {{ $value }}'
      detail: '{{ with printf "asked{a=%q}" $labels.a | query }}Note: {{ . | first | value }}{{ end }}'
`)}}, nil)

	if set.Unused("asked") || set.Unused("prose") || !set.Unused("other") {
		t.Errorf("asked unused: %v; prose unused: %v", set.Unused("asked"), set.Unused("prose"))
	}
	if !strings.Contains(fmt.Sprint(set.Gaps), "missing-recording-rules Queries read job:missing, which") {
		t.Errorf("gaps: %v", set.Gaps)
	}
}

func TestRuleFileForms(t *testing.T) {
	const groups = "groups:\n  - name: g\n    rules:\n    - {alert: A, expr: x > 1, for: 5m}\n"
	const resource = "kind: PrometheusRule\nspec:\n  " + groups

	for name, form := range map[string]struct {
		text  string
		rules int
	}{
		"plain":     {groups, 1},
		"windows":   {"\ufeff" + strings.ReplaceAll(groups, "\n", "\r\n"), 1},
		"resource":  {resource, 1},
		"thanos":    {resource + "    partial_response_strategy: warn\n", 1},
		"documents": {"---\n" + groups + "---\nkind: Service\n---\n" + resource + "---\n", 2},
		"list":      {`{"items": [{"spec": {"groups": [{"name": "g", "rules": [{"alert": "A", "expr": "x", "for": "5m"}]}]}}]}`, 1},
	} {
		rules := mustLoad(t, []audit.File{{Name: name, Data: []byte(form.text)}}, nil).Rules
		if len(rules) != form.rules || rules[0].For != 5*time.Minute {
			t.Errorf("%s: got %+v", name, rules)
		}
	}
}

const classic = `{"dashboard": {"title": "D",
 "templating": {"list": [
  {"name": "pod", "query": {"query": "label_values(listed{ns=~\"$ns\", a=\"b\"}, pod)"}},
  {"name": "top", "query": "5", "current": {"value": "3"}},
  {"name": "ns", "query": "query_result(resulted)", "current": {"value": ["a", "b"]}}]},
 "annotations": {"list": [{"expr": "annotated"}]},
 "panels": [
  {"title": "Row", "datasource": "by name", "panels": [
   {"title": "P", "targets": [{"expr": "topk($top, sum by (a) (rate(nested{pod=\"$pod\", ns=~\"${ns:regex}\"}[$__rate_interval])))"}]}]},
  {"title": "Prefixed", "targets": [{"expr": "sum by ($group) (rate(${prefix}_hits[$window]))"}]},
  {"title": "Filtered", "targets": [{"expr": "sum(filtered{$label=\"a\"})"}]},
  {"title": "Broken", "targets": [{"expr": "sum(mangled{"}]},
  {"title": "Logs", "datasource": {"type": "loki"}, "targets": [{"expr": "{app=\"a\"}"}]}]}}`

const schemaV2 = `{"spec": {"title": "V2",
 "variables": [{"spec": {"name": "v", "query": {"spec": {"query": "label_values(varied, v)"}}}}],
 "elements": {"p": {"spec": {"title": "P", "data": {"spec": {"queries": [{"spec": {"query": {"spec": {"expr": "modern"}}}}]}}}}}}}`

func TestDashboards(t *testing.T) {
	set := mustLoad(t, nil, []audit.File{{Name: "a", Data: []byte("\ufeff" + classic)}, {Name: "b", Data: []byte(schemaV2)}})

	for _, used := range []string{"listed", "resulted", "annotated", "nested", "web_hits", "mangled", "varied", "modern"} {
		if set.Unused(used) {
			t.Errorf("%s is offered for dropping", used)
		}
	}

	if !set.Unused("other") || len(set.Warnings()) != 1 || !strings.HasPrefix(set.Warnings()[0], "a:12: D / Broken") {
		t.Errorf("other unused: %v; warnings: %q", set.Unused("other"), set.Warnings())
	}

	for metric, want := range map[string][]string{"nested": {"z"}, "listed": {"z"}, "web_hits": nil, "filtered": nil} {
		if spare, _ := set.Spare(metric, []string{"a", "ns", "pod", "z"}); !slices.Equal(spare, want) {
			t.Errorf("%s can spare %v, want %v", metric, spare, want)
		}
	}

	panel := set.Panels[slices.IndexFunc(set.Panels, func(p Panel) bool { return p.Name == "D / P" })]

	const want = `topk(3, sum by (a) (rate(nested{ns=~".*",pod=~".+"}[2m])))`
	if expression, ok := panel.Expr(30*time.Second, time.Hour); !ok || expression.String() != want {
		t.Errorf("the query is %v, want %s", expression, want)
	}
}
