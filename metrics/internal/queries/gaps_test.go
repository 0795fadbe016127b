package queries

import (
	"archive/zip"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/metrics/audit"
)

const upPanel = `{"panels": [{"targets": [{"expr": "up"}]}]}`

// complete returns evidence with an alert, a dashboard and some texts.
func complete(texts ...string) audit.Inputs {
	in := audit.Inputs{Rules: ruleFile("up == 0"), Dashboards: []audit.File{{Name: "up.json", Data: []byte(upPanel)}}}
	for _, text := range texts {
		in.Rules = append(in.Rules, audit.File{Name: "file", Data: []byte(text)})
	}

	return in
}

// audited matches evidence against a shop's series and some more, each of which has the value 1.
func audited(t *testing.T, in audit.Inputs, dump bool, more ...string) *Usage {
	t.Helper()

	set, err := Gather(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}

	series := []string{`shop_queue{job="shop",zone="a",pod="p"}`, `shop_carts{job="shop",zone="a"}`, `till_junk{job="till",zone="a"}`}
	if dump {
		series = []string{`shop_queue{zone="a",pod="p"}`, `shop_carts{zone="a"}`, `till_junk`}
	}

	table := tableOf(t, append(series, more...)...)
	for _, metric := range table.Metrics() {
		for row := range metric.Len() {
			set.Observe(metric.Series(row), 1)
		}
	}

	return set.Against(table, dump)
}

func zipped(t *testing.T, name, text string) string {
	var archive strings.Builder

	writer := zip.NewWriter(&archive)

	file, err := writer.Create(name)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := file.Write([]byte(text)); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}

	return archive.String()
}

func TestEachGapIsOpenedAndClosed(t *testing.T) {
	const (
		hpa        = "{kind: HorizontalPodAutoscaler, spec: {metrics: [{pods: {metric: {name: hits}}}]}}"
		sendsAll   = "{global: {}, remote_write: [{url: 'https://user:secret@store.example/push?key=secret'}]}"
		federated  = `prometheus_http_requests_total{handler="/federate",code="200"}`
		scrapesAll = "prometheus.scrape \"a\" {\n  params = {\n    \"match[]\": [`{job=~\".+\"}`],\n  }\n}"
		sent       = `prometheus_remote_storage_samples_total{remote_name="1f",url="https://secret@far.example/push"}`
		noRules    = `{"status": "success", "data": {"groups": []}}`
		fetched    = "{kind: GrafanaDashboard, metadata: {name: node}, spec: {url: 'https://grafana.com/api/dashboards/1860/revisions/3/download'}}"
	)

	for id, test := range map[string]struct {
		in       audit.Inputs
		series   string
		withheld bool
		closedBy string
	}{
		"no-rules":      {audit.Inputs{Dashboards: complete().Dashboards, Rules: complete(noRules).Rules[1:]}, "up", false, queueRule},
		"no-dashboards": {audit.Inputs{Rules: complete("{title: A badge, query: sum(up)}").Rules}, "up", false, upPanel},

		"missing-recording-rules": {complete(dashboardWith("a:b:c")), "up", false, "groups: [{name: g, rules: [{record: 'a:b:c', expr: up}]}]"},
		"metrics-adapter":         {complete(hpa), "up", false, "rules: [{seriesQuery: hits}]"},
		"broad-selector:file":     {complete(`{{ if .on }} expr: absent({job="{{ .job }}"})`), "up", false, ""},
		"broad-selector:file:1":   {complete(`See {zone="a"}.`), "up", false, ""},

		"sample-count":                {complete("{alert: A, expr: 'scrape_samples_post_metric_relabeling == 0'}"), "up", false, ""},
		"broad-selector:file/a.alloy": {complete(zipped(t, "a.alloy", scrapesAll)), "up", false, ""},

		"unknown-alert:Deep":         {complete(), `ALERTS{alertname="Deep"}`, true, queueRule},
		"unknown-recording-rule:a:b": {complete(noRules), `{"a:b",job="j",instance="i"}`, true, "groups: [{name: g, rules: [{record: 'a:b', expr: up}]}]"},
		"federation":                 {complete(), federated, true, `{metrics_path: /federate, params: {"match[]": ['{job="shop"}']}}`},
		"remote-read":                {complete(), `prometheus_http_requests_total{handler="/api/v1/read",code="200"}`, true, ""},
		"remote-write:store.example": {complete(sendsAll), "up", true, ""},
		"remote-write:far.example": {complete(), sent, true,
			"remote_write: [{url: 'https://far.example', write_relabel_configs: [{action: keep, source_labels: [job], regex: shop}]}]"},
		"remote-dashboard:node":         {complete(fetched), "up", true, `{"gnetId": 1860, "panels": [{"targets": [{"expr": "up"}]}]}`},
		"placeholder:file:1":            {complete("{alert: A, expr: '<path:vault/rules#down>'}"), "up", true, ""},
		"placeholder:file:2":            {complete("alert: A\nexpr: !file down.promql"), "up", true, ""},
		"remote-write:far":              {complete(zipped(t, "a.yml.j2", "{% if a %}\nglobal: {}\nremote_write:\n- name: far\n{% endif %}")), "up", true, ""},
		"unreadable-file:file/a.yml":    {complete(zipped(t, "a.yml", "global: {}\nremote_write:\n\t- name: far")), "up", true, ""},
		"unreadable-file:file":          {complete("\xfd7zXZ\x00"), "up", true, ""},
		"unreadable-file:file/a.json":   {complete(zipped(t, "a.json", "")), "up", true, ""},
		"helm-template:file/a/rule.yml": {complete(zipped(t, "a/rule.yml", "groups: {{ toYaml .Values.groups }}")), "up", true, ""},
	} {
		u := audited(t, test.in, false, test.series)
		if !slices.Equal(u.Gaps.Open(), []string{id}) || u.Unused("till_junk") == test.withheld || strings.Contains(fmt.Sprint(u.Gaps), "secret") {
			t.Errorf("%s: keeps %q, with the gaps %v", id, kept(u), u.Gaps)
		}

		waived := test.in
		waived.Waive = []string{id}

		if u := audited(t, waived, false, test.series); !slices.Equal(u.Gaps.Waived(), []string{id}) || !u.Unused("till_junk") {
			t.Errorf("%s, waived: keeps %q, with the gaps %v", id, kept(u), u.Gaps)
		}

		if test.closedBy != "" {
			test.in.Rules = append(test.in.Rules, audit.File{Name: "more", Data: []byte(test.closedBy)})

			if u := audited(t, test.in, false, test.series); len(u.Gaps) > 0 || !u.Unused("till_junk") {
				t.Errorf("%s, closed: keeps %q, with the gaps %v", id, kept(u), u.Gaps)
			}
		}
	}
}

func TestWhatIsKeptWithNoGap(t *testing.T) {
	const (
		both  = "shop_queue shop_carts"
		alloy = "prometheus.remote_write \"cloud\" {\n  endpoint {\n    url = sys.env(\"URL\")\n    write_relabel_config {\n" +
			"      // Only the shop's.\n      source_labels = [\"job\", \"__name__\"]\n      regex = %s\n      action = %q\n    }\n  }\n}\n"
		monitor = "{kind: ServiceMonitor, endpoints: [{metricRelabelings: [{action: Drop, sourceLabels: [__name__], regex: shop_queue|till_junk}]}]}"
	)

	for name, test := range map[string]struct{ text, onServer, inDump string }{
		"a zipped dashboard":    {zipped(t, "queue.json", queuePanel), "shop_queue", "shop_queue"},
		"a zip in a chart":      {chart(t, zipped(t, "queue.json", queuePanel)), "shop_queue", "shop_queue"},
		"a selector in a chart": {chart(t, `expr: count({pod="p"}) > 1`), "shop_queue", "shop_queue shop_carts till_junk"},
		"a keep on two":         {`write_relabel_configs: [{action: keep, source_labels: [job, __name__], regex: "shop;.*(ue|junk)"}]`, "shop_queue", "shop_queue till_junk"},
		"the operator's keep":   {`remoteWrite: [{writeRelabelConfigs: [{action: Keep, sourceLabels: [__name__, cluster], regex: "shop.*;eu"}]}]`, both, both},
		"Alloy's keep":          {fmt.Sprintf(alloy, `"shop;shop_(queue|x)"`, "keep"), "shop_queue", "shop_queue"},
		"in a ConfigMap":        {configMap(fmt.Sprintf(alloy, "`shop;shop_\\w+`", "keep")), both, both},
		"a computed keep":       {fmt.Sprintf(alloy, `string.join(["shop;.*carts", "a"], "|")`, "keep"), "shop_carts", "shop_carts"},

		"a joined keep": {fmt.Sprintf(alloy, `string.join(["shop;shop", "carts"], "_")`, "keep"), "shop_carts", "shop_carts"},
		"a keep by a flag": {fmt.Sprintf(alloy, "`shop;.*carts`\n target_label = \"__tmp\"\n replacement = \"1\"\n }\n"+
			"write_relabel_config {\n source_labels = [\"__tmp\"]\n regex = \"1\"", "keep"), "shop_carts", both + " till_junk"},
		"vmagent's keep":                {`remoteWrite: [{url: "http://store"}, {inlineUrlRelabelConfig: [{action: keep_metrics, regex: .*carts}]}]`, "shop_carts", "shop_carts"},
		"a keep on an external label":   {`write_relabel_configs: [{action: keep, source_labels: [pod, __name__], regex: "eu;.*carts"}]`, "shop_carts", "shop_carts"},
		"a federation in a template":    {zipped(t, "a.yaml", "name: {{ .Release.Name }}\nparams: {'match[]': ['{job=\"shop\"}']}"), both, both + " till_junk"},
		"a name that a template builds": {`{alert: A, expr: up, annotations: {a: '{{ printf "%s_carts" $labels.job | query }}'}}`, "shop_carts", "shop_carts"},
		"a label's values":              {dashboardWith("up", `{"name": "v", "query": "label_values(pod)"}`), "shop_queue", "shop_queue"},
		"values that are kept":          {dashboardWith("shop_carts", `{"name": "v", "query": "label_values(zone)"}`), "shop_carts", "shop_carts"},

		"a drop in a template":    {zipped(t, "a.yaml", "name: {{ .Release.Name }}\nrules:\n- action: drop\n  regex: till_junk"), "", ""},
		"a chart with no values":  {zipped(t, "values.yaml", ""), "", ""},
		"a ceiling on samples":    {"{alert: A, expr: 'scrape_samples_post_metric_relabeling > 9'}", "", ""},
		"a drop":                  {monitor, "", ""},
		"a drop in a ConfigMap":   {configMap(monitor), "", ""},
		"Alloy's drop":            {fmt.Sprintf(alloy, `"shop;shop_queue"`, "drop"), "", ""},
		"Jsonnet's drop":          {"local a = 1;\n[{ sourceLabels: ['__name__'], regex: 'till_junk', action: 'drop' }]", "", ""},
		"a write that drops it":   {`{global: {}, remote_write: [{write_relabel_configs: [{action: drop, source_labels: [__name__], regex: .*_.*}]}]}`, "", ""},
		"an agent's write":        {`{kind: VMAgent, spec: {remoteWrite: [{url: "http://store"}]}}`, "", ""},
		"a chart's write of logs": {`{global: {}, remoteWrite: [{url: "http://logs"}]}`, "", ""},
		"a policy in CEL":         {`{apiVersion: v1, kind: Policy, spec: {expression: 'o.pods.map(p, [JSONPatch{path: "/" + p + "/image"}])'}}`, "", ""},
		"a query in CEL":          {`{apiVersion: v1, kind: Policy, spec: {expression: 'on && prom.query("shop_carts") > 1'}}`, "shop_carts", "shop_carts"},
		"a dump":                  {"# HELP till_junk Junk.\n# TYPE till_junk gauge\r\ntill_junk{a=\"b\"} 1e+06 17\n\n", "", ""},
		"notes on a dump":         {"# TYPE till_junk gauge\ntill_junk 1\n# We alert on it.", "till_junk", "till_junk"},
		"our own record":          {"# Written by watchbill --emit\nmetrics: [till_junk]", "", ""},

		"a query for logs":         {"Try `{job=\"shop\"} |= \"panic\"`.", "", ""},
		"a label that none has":    {"Try `{app=\"checkout\"}`.", "", ""},
		"a value that none has":    {"Try `{zone=\"b\"}`.", "", ""},
		"a selector of one job":    {"Try `{job=\"shop\", cluster=\"eu\"}`.", both, ""},
		"a selector of one pod":    {"Try `{pod=\"p\"}`.", "shop_queue", "shop_queue"},
		"a count of all":           {"Try `count by (__name__) ({__name__=~\".+\"})`.", "", ""},
		"a placeholder in a shell": {"echo ${LIST}[0] && shop_carts", "shop_carts", "shop_carts"},

		"a dotted name":    {dashboardWith(`{"shop.queue"}`), "shop_queue", "shop_queue"},
		"a dotted pattern": {dashboardWith(`{__name__=~"shop\\.(queue|none)"}`), "shop_queue", "shop_queue"},
		"a dotted mention": {"It reads shop.carts.", "shop_carts", "shop_carts"},
	} {
		for dump, want := range map[bool]string{false: test.onServer, true: test.inDump} {
			if u := audited(t, complete(test.text), dump); kept(u) != want || len(u.Gaps) > 0 {
				t.Errorf("%s, dump %v: keeps %q, want %q, with the gaps %v", name, dump, kept(u), want, u.Gaps)
			}
		}
	}
}

func TestWhatAScraperWritesItselfIsNotOffered(t *testing.T) {
	u := audited(t, complete(), false, "scrape_sample_limit", "scrape_samples_limit", "scrape_errors")

	if u.Unused("scrape_sample_limit") || u.Unused("scrape_samples_limit") || !u.Unused("scrape_errors") {
		t.Errorf("keeps %q", kept(u))
	}
}

func TestADottedLabelIsNeededInItsEscapedForm(t *testing.T) {
	for text, want := range map[string]string{
		dashboardWith(`sum(x)`):                    "k8s_pod zone",
		dashboardWith(`sum by ("k8s.pod") (x)`):    "zone",
		dashboardWith(`sum(x{"k8s.pod"="a"})`):     "zone",
		dashboardWith(`sum(x)`) + "\n# by k8s.pod": "zone",
	} {
		if spare, _ := audited(t, complete(text), true, "x").Spare("x", []string{"k8s_pod", "zone"}); strings.Join(spare, " ") != want {
			t.Errorf("with %s, the spare labels are %v, want %s", text, spare, want)
		}
	}
}

func TestOnGoogleACountNeedsItsBuckets(t *testing.T) {
	const collector = "{apiVersion: monitoring.googleapis.com/v1, kind: PodMonitoring}"

	family := []string{"wait_count", `wait_bucket{le="+Inf"}`, `idle_bucket{le="+Inf"}`}
	elsewhere := audited(t, complete(dashboardWith("wait_count")), true, family...)
	google := audited(t, complete(dashboardWith("wait_count"), collector), true, family...)

	if !elsewhere.Unused("wait_bucket") || google.Unused("wait_bucket") || !google.Unused("idle_bucket") {
		t.Errorf("the buckets are kept for %v, and on Google for %v", elsewhere.Reasons("wait_bucket"), google.Reasons("wait_bucket"))
	}
}

func TestAPlaceholderIsAGapWhereItHidesAMetric(t *testing.T) {
	for rules, hides := range map[string]bool{
		`"${RULES}"`:                               true,
		`!include more.yaml`:                       true,
		`[{alert: A, expr: "${QUERY} > 5"}]`:       true,
		`[{alert: A, expr: "{{ query }}"}]`:        true,
		`[{alert: A, expr: "up or sum($METRIC)"}]`: true,
		`[{alert: A, expr: "up > ${LIMIT}"}]`:      false,
		`[{alert: A, expr: "rate(up[${RANGE}])"}]`: false,
		`[{alert: A, expr: "sum(${APP}_queue)"}]`:  false,
	} {
		u := audited(t, complete("groups: [{name: g, rules: "+rules+"}]"), false)
		if slices.Equal(u.Gaps.Open(), []string{"placeholder:file:1"}) != hides || u.Unused("till_junk") == hides {
			t.Errorf("%s keeps %q, with the gaps %v", rules, kept(u), u.Gaps)
		}
	}
}
