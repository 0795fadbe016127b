package queries

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/metrics/audit"
)

const (
	queueRule  = "groups:\n- name: g\n  rules:\n  - {alert: Deep, expr: shop_queue > 5}\n"
	queuePanel = `{"panels": [{"targets": [{"expr": "shop_queue"}]}]}`
)

// shop matches a file, beside a rule that reads only up, against a shop's series.
func shop(t *testing.T, text string) *Usage {
	t.Helper()

	set, err := Load(ruleFile("up == 0"), []audit.File{{Name: "file", Data: []byte(text)}})
	if err != nil {
		t.Fatal(err)
	}

	return set.Against(tableOf(t, `shop_queue{job="shop",zone="a",pod="p"}`, `shop_carts{job="shop",zone="a"}`, `till_junk{job="till"}`), false)
}

func kept(u *Usage) string {
	return strings.Join(slices.DeleteFunc([]string{"shop_queue", "shop_carts", "till_junk"}, u.Unused), " ")
}

func configMap(text string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: m}\ndata:\n  file: |\n    " + strings.ReplaceAll(text, "\n", "\n    ")
}

func gzipped(t *testing.T, text string) []byte {
	var packed bytes.Buffer

	writer := gzip.NewWriter(&packed)
	if _, err := writer.Write([]byte(text)); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}

	return packed.Bytes()
}

func dashboardWith(expression string, variables ...string) string {
	return fmt.Sprintf(`{"panels": [{"targets": [{"expr": %q}]}], "templating": {"list": [%s]}}`, expression, strings.Join(variables, ","))
}

func TestFormsThatAreUnderstood(t *testing.T) {
	for name, test := range map[string]struct{ text, kind string }{
		"Mimir":              {"namespace: shop\n" + queueRule + "  source_tenants: [a]\n", KindAlert},
		"Mimir's ruler API":  {"shop:\n- name: g\n  rules:\n  - {alert: Deep, expr: shop_queue}\n", KindAlert},
		"vmalert":            {"kind: VMRule\nspec: {groups: [{name: g, concurrency: 2, type: prometheus, rules: [{record: r, expr: shop_queue}]}]}", KindRecording},
		"rules API":          {`{"status":"success","data":{"groups":[{"name":"g","rules":[{"type":"alerting","name":"A","query":"shop_queue > 1"}]}]}}`, KindAlert},
		"empty group":        {queueRule + "- name: empty\n  rules:\n", KindAlert},
		"anchors":            {"groups:\n- name: g\n  rules:\n  - &base {alert: A, expr: up}\n  - {<<: *base, expr: shop_queue}\n", KindAlert},
		"rules in ConfigMap": {configMap(queueRule), KindAlert},
		"panel in ConfigMap": {configMap(queuePanel), KindPanel},
		"gzipped dashboard":  {"kind: GrafanaDashboard\nspec: {gzipJson: " + base64.StdEncoding.EncodeToString(gzipped(t, queuePanel)) + "}", KindPanel},
		"Grafana's alert": {`{groups: [{name: g, rules: [{title: T, condition: B, data: [{model: {expr: max(shop_queue)}},
			{datasourceUid: __expr__, model: {type: math, expression: "($A) > 5"}}]}]}]}`, KindAlert},
		"Google's PromQL": {`{"panels": [{"datasource": {"type": "stackdriver"}, "targets": [{"promQLQuery": {"expr": "shop_queue"}}]}]}`, KindPanel},
		"row of Loki":     {`{"panels": [{"datasource": {"type": "loki"}, "panels": [{"targets": [{"expr": "shop_queue"}]}]}]}`, KindPanel},
		"v2 variable": {`{"layout": {}, "variables": [{"kind": "QueryVariable",
			"spec": {"name": "v", "query": {"spec": {"__legacyStringValue": "label_values(shop_queue, pod)"}}}}]}`, KindPanel},
		"prometheus-adapter": {configMap("cpu:\n  nodeQuery: sum by (<<.GroupBy>>) (shop_queue{<<.LabelMatchers>>,zone!=''})\n"), KindManifest},
		"KEDA":               {`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, spec: {triggers: [{metadata: {query: sum(shop_queue)}}]}}`, KindManifest},
	} {
		u := shop(t, test.text)

		if reasons := u.Reasons("shop_queue"); kept(u) != "shop_queue" || reasons[0].Kind != test.kind || len(u.Skipped) > 0 {
			t.Errorf("%s: keeps %q for %v, and skips %v", name, kept(u), reasons, u.Skipped)
		}
	}
}

func TestALineInAConfigMapIsTheFiles(t *testing.T) {
	if reasons := shop(t, configMap(queueRule)).Reasons("shop_queue"); len(reasons) != 1 || reasons[0].Place != "file:9" {
		t.Errorf("the reasons are %v", reasons)
	}
}

func TestInputsThatAreSkippedAreListedAndSearched(t *testing.T) {
	goType := regexp.MustCompile(`unmarshal|\b(?:rulefmt|yaml|json|queries|parser|model)\.[A-Za-z]|interface ?\{|map\[`)

	for name, test := range map[string]struct{ text, kept, kind, skipped string }{
		"unknown key":       {queueRule + "  shiny: 1\n", "shop_queue", notUnderstood, `file:5: the key "shiny" is unknown`},
		"bad duration":      {queueRule + "  interval: soon\n", "shop_queue", notUnderstood, `file:5: interval: "soon" is not a duration`},
		"unknown function":  {strings.Replace(queueRule, "shop_queue", "rollup(shop_queue)", 1), "shop_queue", notUnderstood, "file:4: rule Deep has a query that does not parse"},
		"wrong shape":       {"groups: {name: g, rules: {first: shop_queue}}", "shop_queue", notUnderstood, `file:1: the rules of group "g" are not a list`},
		"misspelt expr":     {strings.Replace(queueRule, "expr", "exp", 1), "shop_queue", notUnderstood, `file:4: a rule of group "g" has no expr`},
		"unit test":         {"rule_files: [a]\ntests: [{input_series: [{series: shop_queue}]}]", "shop_queue", notPromQL, "file:1: it holds no rule"},
		"other manifest":    {"apiVersion: v1\nkind: Service\nmetadata: {name: s}", "", notPromQL, "file:1: Service s holds no rule"},
		"Loki by name":      {`{"panels": [{"targets": [{"expr": "{job=\"shop\"} |= \"a\""}]}]}`, "", notPromQL, "is a LogQL query"},
		"Loki by type":      {`{"panels": [{"datasource": {"type": "loki"}, "targets": [{"expr": "{job=\"shop\"}"}]}]}`, "", notPromQL, "is a loki query"},
		"Helm":              {"name: {{ .Release.Name }}\n" + queueRule, "shop_queue", notUnderstood, "render it with `helm template`"},
		"Terraform":         {"resource \"a\" \"b\" {\n  expr = \"max(shop_queue)\"\n  labels = { team = \"a\" }\n  rule {\n    on = \"b: c\"\n  }\n}", "shop_queue", notUnderstood, "neither JSON nor YAML"},
		"comment in JSON":   {"// exported\n" + strings.ReplaceAll(queuePanel, " ", ""), "shop_queue", notUnderstood, "text around its JSON"},
		"Terraform as YAML": {"provider \"a\" {\n  version = \"1\"\n  q = <<EOT\nup or { job = \"shop\" }\nEOT\n}", "shop_queue shop_carts", notPromQL, "it holds no rule"},
		"Jsonnet":           {"{ expr: 'rate(shop_%(what)s[5m])' % $._config, }", "shop_queue shop_carts", notUnderstood, "neither JSON nor YAML"},
		"joined strings":    {"{ query(name):: 'sum(shop_' + name + ')' }", "shop_queue shop_carts", notUnderstood, "neither JSON nor YAML"},
		"f-string":          {"query = f'sum({prefix}_queue)'", "shop_queue", notPromQL, "it holds no rule"},
		"picture":           {"\x89PNG\x00$a{", "", notUnderstood, "it is not text"},
		"empty":             {"", "", notPromQL, "file: it is empty"},
	} {
		u := shop(t, test.text)

		if kept(u) != test.kept || len(u.Skipped) == 0 || u.Skipped[0].Kind != test.kind ||
			!strings.Contains(u.Skipped[0].String(), test.skipped) {
			t.Errorf("%s: keeps %q, and skips %+v", name, kept(u), u.Skipped)
		}
		if said := fmt.Sprint(u.Skipped, u.Warnings()); goType.MatchString(said) {
			t.Errorf("%s: a Go type is named in %s", name, said)
		}
	}
}

func TestMissingQueriesWithholdAllAdvice(t *testing.T) {
	for text, want := range map[string]string{
		queuePanel[:20]: "is cut short",
		"groups:\n{{ toYaml .Values.groups | indent 2 }}":                                "Helm template",
		`{"status": "error", "errorType": "timeout"}`:                                    "an error in place of",
		`{"status": "success", "data": {"groups": []}, "warnings": ["a store is down"]}`: "a store is down",
		`{"status": "success", "data": {"groups": [], "groupNextToken": "a"}}`:           "only one page",
		`{"panels": [{"libraryPanel": {"uid": "u"}}]}`:                                   "library panel at file:1",
		"kind: GrafanaDashboard\nspec: {grafanaCom: {id: 1860}}":                         "fetched from elsewhere",
		"kind: GrafanaDashboard\nspec: {configMapRef: {name: from-a-chart}}":             "at file:1 is fetched from elsewhere",
		"grafana:\n  dashboards: {default: {node: {gnetId: 1860}}}":                      "at file:2 is fetched from elsewhere",
		"dashboards: {default: {node: {url: 'https://example.com/a'}}}":                  "fetched from elsewhere",
		"configMapGenerator: [{name: d, files: ['a.json=https://example.com/a']}]":       "fetched from elsewhere",
	} {
		u := shop(t, text)

		if spare, _ := u.Spare("shop_queue", []string{"pod"}); u.Unused("till_junk") || spare != nil ||
			!strings.Contains(fmt.Sprint(u.Withheld(), u.Warnings()), want) {
			t.Errorf("%s: keeps %q, and warns %q", text, kept(u), u.Warnings())
		}
	}
}

func TestAFailedDownloadWithholdsAllAdvice(t *testing.T) {
	for text, want := range map[string]string{
		"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n": "shop.json is a Git LFS pointer",
		"<!DOCTYPE html>\n<title>Sign in</title>":                             "shop.json is a web page",
		"": "shop.json is empty",
		`{"message":"Unauthorized","traceID":""}`: "shop.json is a server's error message",
	} {
		withheld := mustLoad(t, ruleFile("up == 0"), []audit.File{{Name: "shop.json", Data: []byte(text)}}).Withheld()
		if len(withheld) != 1 || !strings.HasPrefix(withheld[0], want) {
			t.Errorf("advice is withheld for %q, want %q", withheld, want)
		}
	}

	for text, want := range map[string]int{"\n": 1, "# No rules yet.\n": 0} {
		if withheld := mustLoad(t, ruleFile("up == 0"), []audit.File{{Name: "more.yaml", Data: []byte(text)}}).Withheld(); len(withheld) != want {
			t.Errorf("a YAML file of %q withholds for %q", text, withheld)
		}
	}
}

func TestRuleFilesThatAConfigurationLoadsMustBeGiven(t *testing.T) {
	const rules = "groups: [{name: g, rules: [{alert: A, expr: up == 0}]}]"

	given := []audit.File{
		{Name: "checkout/shop.rules.yml", Data: []byte(rules)},
		{Name: "map.yaml", Data: []byte("{apiVersion: v1, kind: ConfigMap, data: {alerts.yml: '" + rules + "'}}")},
	}

	for pattern, withheld := range map[string]bool{
		"/etc/prometheus/*.rules.yml": false,
		"/etc/config/alerts.yml":      false,
		"/etc/config/recording.yml":   true,
		"rules/prom*.yml":             true, // The configuration's own name is no rule file.
	} {
		config := audit.File{Name: "prometheus.yml", Data: []byte("rule_files: ['" + pattern + "']")}

		if got := mustLoad(t, append(given, config), nil).Withheld(); (len(got) > 0) != withheld {
			t.Errorf("with %s, advice is withheld for %q", pattern, got)
		}
	}
}

func TestManifestsThatPointElsewhereKeepOnlyWhatTheyReach(t *testing.T) {
	for text, want := range map[string]string{
		"kind: GrafanaDashboard\nspec: {configMapRef: {name: m}}\n---\n" + configMap(queuePanel):         "shop_queue",
		"dashboards: {a: {b: {gnetId: 7}}}\n---\n{gnetId: 7, panels: [{targets: [{expr: shop_queue}]}]}": "shop_queue",
		"write_relabel_configs: [{source_labels: [__name__], regex: 'shop_.*', action: keep}]":           "shop_queue shop_carts",
		"writeRelabelConfigs: [{sourceLabels: [__name__], regex: 'shop_.*', action: drop}]":              "",
	} {
		if u := shop(t, text); kept(u) != want {
			t.Errorf("%s keeps %q, want %q", text, kept(u), want)
		}
	}
}

func TestSelectorsAndVariablesKeepWhatTheyCanMatch(t *testing.T) {
	const both, all = "shop_queue shop_carts", "shop_queue shop_carts till_junk"

	for text, want := range map[string]string{
		dashboardWith(`absent({job="billing"})`): "",
		dashboardWith(`{job="shop"}`):            both,
		dashboardWith(`{pod="not yet"}`):         "shop_queue",
		dashboardWith(`{cluster="external"}`):    all,
		dashboardWith(`{job="$job"}`):            all,
		dashboardWith(`$anything`):               all,
		dashboardWith(`shop_$what`):              both,
		dashboardWith(`[[app]]_queue`):           "shop_queue",
		dashboardWith(`{__name__=~"$app.+ts"}`):  "shop_carts",

		dashboardWith(`{job="$${job}"}`):                                                 all,
		dashboardWith(`{__name__=~"$${app}_queue"}`):                                     "shop_queue",
		dashboardWith(`{job="sh{{ .rest }}"}`):                                           both,
		dashboardWith(`{job=~"[$a-z]+p"}`):                                               both,
		dashboardWith(`{__name__=~"shop_.*",job="<JOB>"}`):                               both,
		dashboardWith(`{__name__=~"shop_.*",job="till"}`):                                "",
		dashboardWith(`$(APP)_queue`):                                                    "shop_queue",
		dashboardWith(`shop_<%= what %>`):                                                both,
		strings.Replace(queueRule, "shop_queue > 5", `'absent({job="$JOB"})'`, 1):        all,
		strings.Replace(queueRule, "shop_queue", `sum({__name__="{{ app }}_queue"})`, 1): "shop_queue",

		dashboardWith(`${p}shop_queue`, `{"name": "p", "type": "custom", "query": "none : ,app : app_"}`):                "shop_queue",
		dashboardWith(`${p}shop_queue`, `{"name": "p", "type": "custom", "query": ",app_"}`):                             "shop_queue",
		dashboardWith(`shop$n`, `{"name": "n", "type": "textbox", "query": "1"}`):                                        both,
		dashboardWith(`shop_$m`, `{"name": "m", "type": "custom", "valuesFormat": "json", "query": "[{\"value\": 1}]"}`): both,

		dashboardWith(`{job="$job"}`, `{"name": "job", "type": "custom", "query": "shop,billing"}`):                              both,
		dashboardWith(`sum(shop_$m)`, `{"name": "m", "type": "custom", "query": "Q : queue", "current": {"value": "queue"}}`):    "shop_queue",
		dashboardWith(`$m{zone=${z:doublequote}}`, `{"name": "m", "type": "custom", "query": "shop_queue,shop_carts"}`):          both,
		dashboardWith(`up{$filter}`, `{"name": "filter", "type": "query", "query": "label_values({job=\"shop\"}, zone)"}`):       both,
		dashboardWith(`$m`, `{"name": "m", "type": "query", "query": "metrics(shop_)"}`):                                         both,
		dashboardWith(`$a`, `{"name": "a", "type": "constant", "query": "$b"}`, `{"name": "b", "query": "metrics(shop_queue)"}`): "shop_queue",
	} {
		if u := shop(t, text); kept(u) != want {
			t.Errorf("%s keeps %q, want %q", text, kept(u), want)
		}
	}

	const want = `dashboard "file / untitled panel" at file:1, through {job="shop"}`
	if got := shop(t, dashboardWith(`{job="shop"}`)).Reasons("shop_carts"); len(got) != 1 || got[0].String() != want {
		t.Errorf("the reasons are %q, want %q", got, want)
	}
}

func TestLabelsThatOnlyAFilterOrTextNeeds(t *testing.T) {
	for variable, want := range map[string]string{
		`{"name": "v", "type": "textbox"}`: "pod zone",
		`{"name": "v", "type": "adhoc", "filters": [{"key": "zone", "operator": "=", "value": "a"}]}`: "pod",
		`{"name": "v", "type": "query", "query": "label_values(zone)"}`:                               "pod",
		`{"name": "v", "type": "groupby", "current": {"value": ["pod"]}}`:                             "zone",
	} {
		if spare, _ := shop(t, dashboardWith("sum(shop_queue)", variable)).Spare("shop_queue", []string{"pod", "zone"}); strings.Join(spare, " ") != want {
			t.Errorf("with %s, the spare labels are %v, want %s", variable, spare, want)
		}
	}
}

func TestACountOfSeriesKeepsThemOnlyIfItsFallMatters(t *testing.T) {
	const both = "shop_queue shop_carts"

	rules := func(alert string) string {
		return `groups: [{name: g, rules: [{record: "a:b", expr: 'count({job="shop"})'}, {record: "c:d", expr: "a:b"}, {alert: A, expr: '` + alert + `'}]}]`
	}

	for text, want := range map[string]string{
		dashboardWith(`count({job="shop"})`): "",
		rules(`count({job="shop"}) > 100`):   "",
		rules(`count({job="shop"}) < 100`):   both,
		rules(`c:d > 100`):                   "",
		rules(`c:d < 100`):                   both,

		rules(`count({job="shop"} offset 1h) - count({job="shop"}) > 100`):         both,
		rules(`abs(delta(c:d[1h])) > 100`):                                         both,
		rules(`count({job="shop"}) / 1000 > 5`):                                    "",
		dashboardWith(`count({job="shop"}) / count({job=~".+"})`):                  "",
		`{title: T, condition: B, data: [{model: {expr: 'count({job="shop"})'}}]}`: both,
	} {
		if u := shop(t, text); kept(u) != want {
			t.Errorf("%s keeps %q, want %q", text, kept(u), want)
		}
	}
}

func TestDurationExpressions(t *testing.T) {
	for expression, want := range map[string][2]time.Duration{
		`rate(x[2 * 15s])`:               {30 * time.Second, 30 * time.Second},
		`rate(x[1m] offset (30m + 30m))`: {time.Minute, 61 * time.Minute},
		`max_over_time(x[(3 * 1h):])`:    {0, 3 * time.Hour},
		`rate(x[step()])`:                {time.Millisecond, time.Millisecond},
	} {
		rules := mustLoad(t, ruleFile(expression), nil).Rules
		if len(rules) != 1 || [2]time.Duration{rules[0].Uses[0].Range, rules[0].Uses[0].Reach} != want {
			t.Errorf("%s: got %+v, want the range and reach %v", expression, rules, want)
		}
	}
}

func TestNamesWithColons(t *testing.T) {
	set, err := Load(ruleFile("llm:waiting > 5"), nil)
	if err != nil {
		t.Fatal(err)
	}

	// In a dump they come from the target. On a server, a rule that was not given may write them.
	table := tableOf(t, "llm:waiting", "llm:spare")

	if dump := set.Against(table, true); !dump.Unused("llm:spare") || dump.Unused("llm:waiting") || len(dump.Warnings()) > 0 {
		t.Errorf("llm:spare is kept for %v, with the warnings %q", dump.Reasons("llm:spare"), dump.Warnings())
	}
	if set.Against(table, false).Unused("llm:spare") {
		t.Error("a server's llm:spare is offered")
	}
}

func TestUnreadRules(t *testing.T) {
	u := shop(t, `groups: [{name: g, rules: [{record: "a:1", expr: shop_queue}, {record: "a:2", expr: "a:1"},
		{record: "b:1", expr: shop_carts}, {record: "b:2", expr: "b:1"}, {alert: A, expr: "b:2 > 0"}]}]`)

	if unread := u.UnreadRules(); len(unread) != 2 || unread[0].Name != "a:1" || unread[1].Name != "a:2" || u.Unused("shop_queue") {
		t.Errorf("the unread rules are %v, and %q are kept", unread, kept(u))
	}
}
