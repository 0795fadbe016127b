package queries

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAWriteThatMaySendAnythingIsAGap(t *testing.T) {
	const (
		endpoint = "prometheus.remote_write \"a\" {\n  endpoint {\n    url = \"http://a\"\n%s  }\n}\n"
		keep     = "write_relabel_config {\n source_labels = [\"__name__\"]\n action = \"keep\"\n regex = %s\n}\n"
		logs     = "loki.write \"a\" {\n  endpoint {\n  }\n}\n"
		server   = "{global: {}, remote_write: [{name: far, write_relabel_configs: [%s]}]}"
	)

	alloy := func(regex string) string { return fmt.Sprintf(endpoint, fmt.Sprintf(keep, regex)) }
	plain := fmt.Sprintf(endpoint, "")

	for text, want := range map[string]string{
		alloy(`sys.env("KEEP")`):                          "file",
		alloy(`"(" + string.join(["a", "b"], "|") + ")"`): "file",
		plain + plain: "file",
		plain + plain + "a.b \"c\" {\n" + strings.Replace(fmt.Sprintf(keep, `"a"`), "write_relabel_config", "rule", 1) + "}": "file",
		zipped(t, "README.md", plain+plain): "",
		plain + logs:                        "",
		plain + alloy(`"a"`):                "",

		fmt.Sprintf(server, `{action: drop, source_labels: [pod], regex: ""}`):                                             "far",
		fmt.Sprintf(server, `{action: keep, source_labels: [__name__], regex: "${KEEP}"}`):                                 "far",
		fmt.Sprintf(server, `{target_label: __a, replacement: "${A}"}, {action: keep, source_labels: [__a], regex: a}`):    "far",
		fmt.Sprintf(server, `{target_label: a, replacement: "${A}"}, {action: keep, source_labels: [__name__], regex: a}`): "",

		zipped(t, "a.yml", "a: {{ .A }}\nglobal: {}\nremote_write:\n- name: far\n  write_relabel_configs:\n  - action: drop\n"+
			"    source_labels: [__name__]\n    regex: {{ .Values.drop }}"): "far",

		zipped(t, "a.yml", "global: {}\nremote_write:\n{{- if .A }}\n- name: far\n  write_relabel_configs:\n  - action: keep\n"+
			"    source_labels: [__name__]\n    regex: >-\n      a|\n      {{ .B }}\n{{- end }}"): "far",
		zipped(t, "a.yml", "params:\n  match[]:\n  {{- range .A }}\n  - {{ . }}\n  {{- end }}\nb: c"): "placeholder:file/a.yml:2",

		`{kind: VMAgent, spec: {remoteWrite: [{url: "http://a"}, {url: "http://b"}]}}`: "a b",
		`serverFiles: {prometheus.yml: {remote_write: [{url: "http://a"}]}}`:           "a",
		`prometheusSpec: {additionalRemoteWrite: [{url: "http://a.${DOMAIN}/push"}]}`:  "a.${DOMAIN}",
		`prometheusSpec: {remoteWrite: [{url: "${URL}"}]}`:                             "file",
	} {
		var receivers []string

		for _, id := range audited(t, complete(text), false).Gaps.Open() {
			receivers = append(receivers, strings.TrimPrefix(id, "remote-write:"))
		}

		if got := strings.Join(receivers, " "); got != want {
			t.Errorf("%s\nopens gaps for %q, want %q", text, got, want)
		}
	}
}

func TestOnlyAFederationFromThisServerExplainsItsRequests(t *testing.T) {
	const requests = `prometheus_http_requests_total{handler="/federate",code="200"}`

	for job, open := range map[string]int{
		`{job_name: global, params: {"match[]": [shop_queue]}}`: 0,
		`{job_name: shop, params: {"match[]": [shop_queue]}}`:   1,
		`{job_name: global, params: {"match[]": [edge_load]}}`:  1,
	} {
		u := audited(t, complete(job), false, requests)

		if len(u.Gaps.Open()) != open {
			t.Errorf("with the job %s, the gaps are %v", job, u.Gaps)
		}
	}
}

func TestAServerThatScrapesMustShowItsConfiguration(t *testing.T) {
	for targets, want := range map[string]string{`[]`: "", `[{"scrapePool": "shop"}]`: "partial-config"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/config") {
				w.WriteHeader(http.StatusForbidden)
			} else {
				_, _ = fmt.Fprintf(w, `{"status": "success", "data": {"groups": [], "activeTargets": %s}}`, targets)
			}
		}))
		t.Cleanup(server.Close)

		in := complete()
		in.Server = clientOf(t, server.URL)

		if got := strings.Join(audited(t, in, false).Gaps.Open(), " "); got != want {
			t.Errorf("with the targets %s, the gaps are %q, want %q", targets, got, want)
		}
	}
}
