package queries

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/audit"
)

const (
	stack      = "kube-prometheus-stack"
	stackOff   = "defaultRules: {create: false}, grafana: {enabled: false}"
	rulesOn    = "prometheusRule: {enabled: true}"
	shopAlert  = "kind: PrometheusRule\nspec:\n  groups:\n  - name: g\n    rules:\n    - alert: Deep\n      expr: shop_queue\n"
	ciphertext = "'ENC[AES256_GCM,data:YQ==,iv:Yg==,tag:Yw==,type:str]'"
)

// rendered is what `helm template` prints for a chart with a Service and one more object.
func rendered(chart, object string) string {
	return fmt.Sprintf("---\n# Source: %s/templates/service.yaml\nkind: Service\n---\n# Source: %[1]s/templates/more.yaml\n%s", chart, object)
}

func application(source string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec:\n  source: {" + source + "}\n"
}

func (files tree) with(more tree) tree {
	all := maps.Clone(files)
	maps.Copy(all, more)

	return all
}

type gapTest struct {
	files tree
	open  string
}

// checkGaps also checks that nothing is offered while one of these gaps is open.
func checkGaps(t *testing.T, tests map[string]gapTest) {
	t.Helper()

	for name, test := range tests {
		u := test.files.against(t, "till_junk")

		if got := strings.Join(u.Gaps.Open(), " "); got != test.open || u.Unused("till_junk") != (test.open == "") {
			t.Errorf("%s: the gaps are %q, want %q; an unread metric is kept by %v", name, got, test.open, u.Reasons("till_junk"))
		}
	}
}

func TestEveryToolsReleasesAreFound(t *testing.T) {
	tests := map[string]gapTest{}

	// Each installs $CHART with $VALUES, which are YAML without the outer braces.
	for tool, files := range map[string]tree{
		"Flux": {"a.yaml": helmRelease("$CHART", "$VALUES")},
		"Flux with OCI": {
			"app/a.yaml":   "kind: HelmRelease\nspec: {chartRef: {kind: OCIRepository, name: app}, values: {$VALUES}}",
			"app/oci.yaml": "kind: OCIRepository\nmetadata: {name: app}\nspec: {url: 'oci://ghcr.io/charts/$CHART'}",
			"zoo/oci.yaml": "kind: OCIRepository\nmetadata: {name: app}\nspec: {url: 'oci://ghcr.io/charts/zoo'}",
		},
		"Flux with a ConfigMap": {
			"a.yaml": helmRelease("$CHART", "") + "  valuesFrom: [{kind: ConfigMap, name: v}]",
			"v.yaml": "kind: ConfigMap\nmetadata: {name: v}\ndata: {values.yaml: '{$VALUES}'}",
		},
		"Flux with a generator": {
			"app/a.yaml":             helmRelease("$CHART", "") + "  valuesFrom: [{kind: ConfigMap, name: v}]",
			"app/kustomization.yaml": "configMapGenerator: [{name: v, files: [values.yaml=helm/v.yaml]}]",
			"app/helm/v.yaml":        "{$VALUES}",
			"zoo/kustomization.yaml": "configMapGenerator: [{name: v, files: [v.yaml]}]",
			"zoo/v.yaml":             "{alerts: {enabled: true}, defaultRules: {create: true}}",
		},
		"Argo CD":          {"a.yaml": application("repoURL: 'https://example.com', chart: $CHART, helm: {valuesObject: {$VALUES}}")},
		"Argo CD with Git": {"a.yaml": application("repoURL: 'https://example.com/a/b', path: charts/$CHART, helm: {values: '{$VALUES}'}")},
		"an ApplicationSet": {
			"sets/a.yaml": "kind: ApplicationSet\nspec: {template: {spec: {sources: [{chart: $CHART, helm: {valueFiles: [$values/env/v.yaml]}}]}}}",
			"env/v.yaml":  "{$VALUES}",
		},
		"an app of apps": {"a.yaml": "{{- if .Values.on }}\n" + application("chart: $CHART, helm: {valuesObject: {$VALUES} }") + "{{- end }}"},
		"Kustomize":      {"a/kustomization.yaml": "helmCharts: [{name: $CHART, valuesFile: v.yaml}]", "a/v.yaml": "{$VALUES}"},
		"a dependency":   {"a/Chart.yaml": "name: a\ndependencies: [{name: $CHART, alias: b}]", "a/values.yaml": "b: {$VALUES}"},
		"helmfile":       {"helmfile.yaml": "releases: [{name: a, chart: repo/$CHART, values: [v.yaml, {a: b}]}]", "v.yaml": "{$VALUES}"},
		"k3s":            {"a.yaml": "kind: HelmChart\nspec: {chart: 'https://example.com/$CHART-1.2.3.tgz', valuesContent: '{$VALUES}'}"},
		"Terraform": {
			"a/main.tf": "resource \"helm_release\" \"a\" {\n  chart = \"$CHART\" # }\n  values = [file(\"${path.module}/v.yaml\")]\n}\n",
			"a/v.yaml":  "{$VALUES}",
		},
		"Terraform's text":    {"a.tf": "resource \"helm_release\" \"a\" {\n  values = [<<-EOT\n{$VALUES}\nEOT\n]\nchart = \"$CHART\"\n}"},
		"Terraform's objects": {"a.tf": "resource \"helm_release\" \"a\" {\n  chart = \"$CHART\"\n  values = [yamlencode({$VALUES})]\n}"},
	} {
		for _, test := range []struct{ chart, values, open string }{
			{stack, "replicas: 1", "chart:" + stack},
			{stack, stackOff, ""},
			{"shop", "replicas: 1", ""},
			{"shop", rulesOn, "chart:shop"},
		} {
			filled := tree{}
			for name, text := range files {
				filled[name] = strings.NewReplacer("$CHART", test.chart, "$VALUES", test.values).Replace(text)
			}

			tests[fmt.Sprint(tool, test)] = gapTest{filled, test.open}
		}
	}

	checkGaps(t, tests)
}

func TestValuesThatTurnQueriesOn(t *testing.T) {
	tests, tested := map[string]gapTest{}, map[string]bool{}

	for _, test := range []struct {
		chart, values string
		on            bool
	}{
		{stack, "defaultRules: {create: false}", true},
		{stack, "defaultRules: {create: false}, grafana: {enabled: false, forceDeployDashboards: true}", true},
		{stack, "defaultRules: {create: false}, grafana: {enabled: false, defaultDashboardsEnabled: true}", false},
		{"victoria-metrics-k8s-stack", "", true},
		{"victoria-metrics-k8s-stack", "defaultRules: {enabled: false}, defaultDashboards: {enabled: false}", false},
		{"cost-analyzer", "", true},
		{"x509-certificate-exporter", "", true},
		{"x509-certificate-exporter", "prometheusRules: {create: false}", false},
		{"cluster", "", false},
		{"cluster", "cluster: {monitoring: {enabled: true}}", true},
		{"grafana-operator", "dashboard: {enabled: true}", true},
		{"robusta", "enablePrometheusStack: true", true},
		{"rook-ceph-cluster", "monitoring: {createPrometheusRules: true}", true},
		{"rook-ceph-cluster", "cephClusterSpec: {dashboard: {enabled: true}}", false},
		{"cilium", "operator: {dashboards: {enabled: true}}", true},
		{"loki", "monitoring: {rules: {enabled: true}}", true},
		{"spegel", "grafanaDashboard: {enabled: '${DASHBOARDS}'}", true},
		{"shop", "metrics: {dashboard: {create: True}}", true},
		{"shop", "alerts: {enabled: 'ENC[AES256_GCM,data:YQ==,type:bool]'}", true},
		{"shop", "prometheusRule: {enabled: false}, serviceMonitor: {enabled: true}", false},
		{"shop", "networkPolicy: {rules: {enabled: true}}, alertmanager: {enabled: true}", false},
		{"prometheus-operator-crds", "crds: {prometheusrules: {enabled: true}}", false},
		{"shop", "a: &a {b: *a, c: *a}", false},
		{"grafana", "sidecar: {dashboards: {enabled: true}, alerts: {enabled: true}}", false},
		{"prometheus-blackbox-exporter", "prometheusRule: {enabled: true, rules: [{alert: Down, expr: probe_success == 0}]}", false},
	} {
		tested[test.chart] = true

		want := gapTest{files: tree{"a.yaml": helmRelease(test.chart, test.values)}}
		if test.on {
			want.open = "chart:" + test.chart
		}
		tests[fmt.Sprint(test)] = want
	}

	checkGaps(t, tests)

	for _, chart := range known().Charts {
		if !tested[chart.Name] {
			t.Errorf("%s has no values in this test", chart.Name)
		}
	}
}

func TestChartsAmongOtherFiles(t *testing.T) {
	var (
		shop    = tree{"a.yaml": helmRelease("shop", rulesOn)}
		patch   = "kind: HelmRelease\nmetadata: {name: app}\nspec: {values: {%s}}"
		wrapper = tree{"w/Chart.yaml": "name: w\ndependencies: [{name: " + stack + ", condition: stack.enabled}]"}
		board   = "---\n" + configMap(queuePanel)
	)

	checkGaps(t, map[string]gapTest{
		"rendered":                   {shop.with(tree{"out.yaml": rendered("shop", shopAlert)}), ""},
		"rendered without its rules": {shop.with(tree{"out.yaml": rendered("shop", "kind: Pod")}), "chart:shop"},
		"another chart rendered":     {shop.with(tree{"out.yaml": rendered("till", shopAlert)}), "chart:shop"},
		"one object copied":          {shop.with(tree{"out.yaml": "# Source: shop/templates/a.yaml\n" + shopAlert}), "chart:shop"},
		"a dependency half rendered": {wrapper.with(tree{"out.yaml": rendered("w/charts/"+stack, shopAlert)}), "chart:" + stack},
		"a dependency rendered":      {wrapper.with(tree{"out.yaml": rendered("w/charts/"+stack, shopAlert+board)}), ""},
		"a dependency turned off":    {wrapper.with(tree{"w/values.yaml": "stack: {enabled: false}"}), ""},
		"off in one environment":     {wrapper.with(tree{"w/values-dev.yaml": "stack: {enabled: false}"}), "chart:" + stack},
		"a patch turns rules on":     {tree{"a.yaml": helmRelease("shop", ""), "b.yaml": fmt.Sprintf(patch, rulesOn)}, "chart:shop"},
		"a patch of other values":    {tree{"a.yaml": helmRelease(stack, stackOff), "b.yaml": fmt.Sprintf(patch, "replicas: 2")}, ""},
		"a chart that is here":       {tree{"a.yaml": helmRelease("./charts/shop", rulesOn), "charts/shop/Chart.yaml": "name: shop"}, ""},
		"values for a script":        {tree{"shop/values.yaml": rulesOn, "till.yaml": rulesOn}, "chart:shop"},
		"values that show a chart":   {tree{"prod.yaml": "prometheus: {prometheusSpec: {replicas: 2}}"}, "chart:" + stack},
		"values of a release":        {tree{"a.yaml": "{chart: a/till, values: [values.yaml]}", "values.yaml": rulesOn}, "chart:till"},
		"a chart's own values":       {tree{"shop/values.yaml": rulesOn, "shop/Chart.yaml": "name: shop"}, ""},
		"a chart's label":            {tree{"a.yaml": "metadata: {labels: {chart: " + stack + "}}"}, ""},
		"Argo CD's parameters": {
			tree{"a.yaml": application("chart: shop, helm: {parameters: [{name: prometheusRule.enabled, value: 'true'}]}")}, "chart:shop",
		},
		"Terraform's set": {
			tree{"a.tf": "resource \"helm_release\" \"a\" {\n chart = \"shop\"\n set {\n name = \"alerts.enabled\"\n value = true\n }\n}"},
			"chart:shop",
		},
	})
}

func TestHelmTemplatesThatHideQueries(t *testing.T) {
	const gap = "helm-template:c/templates/t.yaml"

	chart := func(text string) tree { return tree{"c/Chart.yaml": "name: shop", "c/templates/t.yaml": text} }
	rules := chart("kind: PrometheusRule\nspec:\n{{ toYaml .Values.rules | indent 2 }}")
	boards := chart("kind: ConfigMap\ndata:\n{{ (.Files.Glob \"dashboards/*.json\").AsConfig | indent 2 }}")

	checkGaps(t, map[string]gapTest{
		"rules in values":        {rules, gap},
		"rendered too":           {rules.with(tree{"out.yaml": rendered("shop", shopAlert)}), ""},
		"a query in values":      {chart("kind: ScaledObject\nquery: {{ .Values.query }}"), gap},
		"dashboards not given":   {boards, gap},
		"dashboards given":       {boards.with(tree{"c/dashboards/a.json": queuePanel}), ""},
		"a file of another kind": {chart("data:\n  nginx.conf: {{ .Files.Get \"nginx.conf\" | quote }}"), ""},
		"a query in a string":    {chart("expr: {{ printf \"rate(shop_queue{%s}[5m])\" .Values.labels }}"), ""},
		"groups of users":        {chart("oidc:\n  groups:\n{{ toYaml .Values.groups | indent 4 }}"), ""},
	})
}

func TestRemotesThatLookLikeMonitoring(t *testing.T) {
	const upstream = "remote-source:github.com/prometheus-operator/kube-prometheus"

	base := func(url string) tree { return tree{"kube-prometheus/kustomization.yaml": "resources: ['" + url + "']"} }
	flux := func(url, folder string) tree {
		return tree{
			"shop/a.yaml": "kind: GitRepository\nmetadata: {name: r}\nspec: {url: '" + url + "'}",
			"shop/b.yaml": "kind: Kustomization\nspec: {path: " + folder + ", sourceRef: {kind: GitRepository, name: r}}",
		}
	}
	own := tree{
		"apps/a.yaml": application("repoURL: 'https://example.com/a/b', path: apps"),
		"apps/b.yaml": application("repoURL: 'https://example.com/a/b.git', path: monitoring"),
	}
	whole := base("github.com/prometheus-operator/kube-prometheus?ref=v0.14.0")

	checkGaps(t, map[string]gapTest{
		"a base":         {whole, upstream},
		"a base cloned":  {whole.with(tree{"prometheus-operator/kube-prometheus/manifests/a.yaml": shopAlert}), ""},
		"a file":         {base("https://example.com/v1/prometheus-rules.yaml"), "remote-source:example.com/v1/prometheus-rules.yaml"},
		"a file fetched": {base("https://example.com/v1/prometheus-rules.yaml").with(tree{"v1/prometheus-rules.yaml": shopAlert}), ""},
		"definitions":    {base("https://example.com/kube-prometheus-stack/crds/crd-prometheusrules.yaml"), ""},
		"another thing":  {base("https://raw.githubusercontent.com/kubernetes/dashboard/v2.7.0/aio/deploy/recommended.yaml"), ""},
		"a local base":   {base("../monitoring"), ""},
		"Flux":           {flux("ssh://git@example.com/acme/infra.git", "./monitoring"), "remote-source:example.com/acme/infra/monitoring"},
		"Flux's own":     {flux("ssh://git@example.com/acme/shop", "./monitoring").with(tree{"shop/monitoring/a.yaml": shopAlert}), ""},
		"a folder of the same name": {
			flux("https://github.com/prometheus-operator/kube-prometheus", "manifests").with(tree{"shop/manifests/a.yaml": "a: b"}),
			upstream + "/manifests",
		},
		"Argo CD": {
			tree{"a.yaml": application("repoURL: 'git@example.com:acme/grafana-dashboards.git', path: .")},
			"remote-source:example.com/acme/grafana-dashboards",
		},
		"a folder that is nowhere": {tree{"README.md": "# Shop"}.with(own), ""},
		"a part of a repository":   {own, "remote-source:example.com/a/b/monitoring"},
		"Argo CD's own": {
			tree{"a.yaml": application("repoURL: 'https://example.com/a/b', path: 'monitoring/{{name}}'"), "monitoring/x/a.yaml": "a: b"}, "",
		},
	})
}

func TestCuresCanBePastedAndHoldNoCredentials(t *testing.T) {
	for manifest, want := range map[string]string{
		application("repoURL: 'https://example.com/a/b', path: charts/" + stack):            "--dependency-update CHECKOUT/charts/" + stack + " ",
		application("repoURL: 'https://me:s3cret@example.com/charts', chart: " + stack):     stack + " --repo https://example.com/charts ",
		application("repoURL: 'oci://me:s3cret@example.com/charts', chart: " + stack):       " oci://example.com/charts/" + stack + " ",
		application("repoURL: 'https://s3cret@example.com/a/mixin', path: ."):               "git clone https://example.com/a/mixin a/mixin`",
		application(`repoURL: 'ssh://git@example.com/a/b', path: "Bob's alerts; date"`):     `ssh://git@example.com/a/b a/b` + "`" + ` and add --rules 'a/b/Bob'\''s alerts; date'`,
		"kind: Kustomization\nresources: ['https://example.com/a/rules.yaml?token=s3cret']": "--output a/rules.yaml https://example.com/a/rules.yaml`",
	} {
		said := fmt.Sprint(tree{"a.yaml": manifest}.against(t, "till_junk").Gaps)

		if !strings.Contains(said, want) || strings.Contains(said, "s3cret") {
			t.Errorf("%s: want %q and no credentials in %s", manifest, want, said)
		}
	}
}

func TestJsonnetThatIsNotRendered(t *testing.T) {
	const dependency = `{"dependencies": [{"source": {"git": {"remote": "https://example.com/a/b.git", "subdir": %q}}}]}`

	mixin := tree{"m/jsonnet/jsonnetfile.json": fmt.Sprintf(dependency, "node-mixin"), "m/jsonnet/main.jsonnet": "local a = 1; a"}
	library := tree{"lib/a.libsonnet": "local name = 'a'; { prometheusAlerts+:: {} }"}
	output := tree{"m/manifests/rules.yaml": shopAlert}

	checkGaps(t, map[string]gapTest{
		"a mixin":             {mixin, "jsonnet:m"},
		"vendored":            {mixin.with(tree{"m/jsonnet/vendor/b/mixin.libsonnet": library["lib/a.libsonnet"]}), "jsonnet:m"},
		"rendered":            {mixin.with(output), ""},
		"a rule beside it":    {mixin.with(tree{"m/rules.yaml": shopAlert}), "jsonnet:m"},
		"another's output":    {mixin.with(tree{"n/manifests/rules.yaml": shopAlert}), "jsonnet:m"},
		"a library":           {library, "jsonnet:lib"},
		"a library, rendered": {library.with(output), ""},
		"dashboards":          {tree{"d/a.jsonnet": "local g = import 'grafonnet/main.libsonnet'; g"}, "jsonnet:d"},
		"no monitoring":       {tree{"jsonnetfile.json": fmt.Sprintf(dependency, "k8s"), "a.jsonnet": "local a = 1; {kind: 'Pod'}"}, ""},
	})
}

func TestPluginsAndEncryptedValues(t *testing.T) {
	one := func(text string) tree { return tree{"a.yaml": text} }
	secret := func(name, key string) tree {
		return one("apiVersion: v1\nkind: Secret\nmetadata: {name: " + name + "}\nstringData: {" + key + ": " + ciphertext + "}")
	}

	checkGaps(t, map[string]gapTest{
		"Sloth":             {one(objective("acme/latency")), "plugin:acme/latency"},
		"Sloth's output":    {one(objective("acme/latency")).with(tree{"b.yaml": shopAlert + "      labels: {sloth_slo: fast}"}), ""},
		"Grafana's values":  {one("grafana: {plugins: [grafana-clock-panel, acme-kube-app 1.2]}"), "plugin:acme-kube-app"},
		"an environment":    {one(deployment("env: [{name: GF_INSTALL_PLUGINS, value: 'a-app,b-app'}]")), "plugin:a-app plugin:b-app"},
		"Compose":           {one("environment: [GF_PLUGINS_PREINSTALL=a-app]"), "plugin:a-app"},
		"provisioning":      {one("apps: [{type: a-app}]"), "plugin:a-app"},
		"grafana-operator":  {one("spec: {plugins: [{name: a-app, version: 1.0.0}]}"), "plugin:a-app"},
		"panels":            {one("plugins: [grafana-clock-panel, a-app-datasource]"), ""},
		"an encrypted rule": {one(strings.Replace(shopAlert, "shop_queue", ciphertext, 1)), "encrypted:a.yaml"},
		"a rule file":       {secret("ruler", "rules.yaml"), "encrypted:a.yaml"},
		"a dashboard":       {secret("grafana-dashboards", "shop.json"), "encrypted:a.yaml"},
		"a sealed file":     {one("kind: SealedSecret\nspec: {encryptedData: {alerts.yaml: AgBy3i}}"), "encrypted:a.yaml"},
		"a whole file":      {tree{"rules.enc": "data: " + ciphertext}, "encrypted:rules.enc"},
		"a password":        {secret("grafana-dashboards", "password"), ""},
		"Alertmanager's":    {secret("monitoring-alertmanager", "alertmanager.yaml"), ""},
	})
}

func TestServersAndLogsShowWhatIsBrought(t *testing.T) {
	const groups = `{"status": "success", "data": {"groups": [{"name": "g", "rules": [{"type": "alerting", "name": "A", "query": "up"}]}]}}`

	files := tree{"a.yaml": helmRelease(stack, ""), "b.yaml": "plugins: [a-app]"}

	log := filepath.Join(t.TempDir(), "queries.log")
	if err := os.WriteFile(log, []byte(`{"params": {"query": "up"}}`+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}

	for _, test := range []struct {
		rules        string
		grafana, log bool
		want         string
	}{
		{`{"status": "success", "data": {"groups": []}}`, false, false, "rules and dashboards, queries"},
		{groups, false, false, "dashboards, queries"},
		{"", true, true, "rules"},
		{groups, true, true, ""},
	} {
		in := files.inputs()
		if test.rules != "" {
			in.Server = clientOf(t, serve(t, map[string]string{"/api/v1/rules": test.rules}))
		}
		if test.grafana {
			answers := grafanaAnswers()
			delete(answers, "token")
			in.Grafana = clientOf(t, serve(t, answers))
		}
		if test.log {
			in.QueryLogs = []string{log}
		}

		if got := broughtBy(t, in); got != test.want {
			t.Errorf("%+v: the gaps are for %q", test, got)
		}
	}
}

func broughtBy(t *testing.T, in audit.Inputs) string {
	u, err := gather(t, in)
	if err != nil {
		t.Fatal(err)
	}

	var brought []string

	for _, g := range u.Gaps {
		if _, what, found := strings.Cut(g.Reason, " brings "); found {
			brought = append(brought, strings.TrimSuffix(what, " that were not given."))
		}
	}

	return strings.Join(brought, ", ")
}

func clientOf(t *testing.T, url string) *promapi.Client {
	client, err := promapi.New(promapi.Config{URL: url})
	if err != nil {
		t.Fatal(err)
	}

	return client
}
