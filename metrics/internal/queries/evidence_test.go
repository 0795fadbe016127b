package queries

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/audit"
)

func gather(t *testing.T, in audit.Inputs) (*Usage, error) {
	set, err := Gather(t.Context(), in)
	if err != nil {
		return nil, err
	}

	return set.Against(tableOf(t, "shop_queue", "shop_carts", "till_junk"), false), nil
}

// serve answers by path, or by path and page. An answer that is a number is a status.
func serve(t *testing.T, answers map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, known := answers[r.URL.Path+r.FormValue("page")]
		status, err := strconv.Atoi(answer)

		switch {
		case answers["token"] != "" && r.Header.Get("Authorization") != "Bearer "+answers["token"]:
			http.Error(w, "bad token "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		case !known:
			http.NotFound(w, r)
		case err == nil:
			w.WriteHeader(status)
		default:
			fmt.Fprint(w, answer)
		}
	}))
	t.Cleanup(server.Close)

	return server.URL
}

func grafanaAnswers() map[string]string {
	return map[string]string{
		"token":                  "s3cret-token",
		"/api/search1":           `[{"uid": "a", "type": "dash-db"}]`,
		"/api/search2":           `[{"uid": "b", "type": "dash-db"}]`,
		permissionsPath:          adminPermissions,
		"/api/search3":           `[]`,
		"/api/dashboards/uid/a":  `{"dashboard": {"panels": []}}`,
		"/api/dashboards/uid/b":  `{"dashboard": {"panels": [{"libraryPanel": {"uid": "l"}}]}}`,
		"/api/library-elements1": `{"result": {"totalCount": 1, "elements": [{"uid": "l", "model": {"targets": [{"expr": "shop_queue"}]}}]}}`,
		"/api/ruler/grafana/api/v1/rules": `{"Shop": [{"name": "g", "rules": [{"expr": "", "for": "5m",
			"grafana_alert": {"title": "Carts", "condition": "A", "data": [{"model": {"expr": "shop_carts > 9"}}]}}]}]}`,
	}
}

func TestGrafana(t *testing.T) {
	read := func(token, path, answer string) (*Usage, error) {
		answers := grafanaAnswers()
		answers[path] = answer

		client, err := promapi.New(promapi.Config{URL: serve(t, answers), Header: http.Header{"Authorization": {"Bearer " + token}}})
		if err != nil {
			t.Fatal(err)
		}

		return gather(t, audit.Inputs{Grafana: client})
	}

	u, err := read("s3cret-token", "", "")
	if err != nil {
		t.Fatal(err)
	}
	if reasons := u.Reasons("shop_carts"); kept(u) != "shop_queue shop_carts" || reasons[0].Kind != KindAlert || reasons[0].Name != "Carts" {
		t.Errorf("keeps %q, shop_carts for %v, and warns %q", kept(u), reasons, u.Warnings())
	}

	for _, broken := range [][2]string{
		{"/api/search1", "[]"},
		{"/api/dashboards/uid/b", "403"},
		{"/api/dashboards/uid/b", "<html>Log in</html>"},
		{"/api/library-elements1", `{"result": {"totalCount": 9, "elements": []}}`},
		{"/api/ruler/grafana/api/v1/rules", "403"},
	} {
		if u, err := read("s3cret-token", broken[0], broken[1]); err != nil || u.Unused("till_junk") {
			t.Errorf("%v: a metric is offered, or the error is %v", broken, err)
		}
	}

	if _, err := read("wrong-token", "", ""); err == nil || !strings.Contains(err.Error(), "401") ||
		strings.Contains(err.Error(), "wrong-token") {
		t.Errorf("with a wrong token: %v", err)
	}
}

func TestAServersOwnRules(t *testing.T) {
	const rules, all = `"data": {"groups": [{"name": "g", "rules": [{"type": "alerting", "name": "A", "query": "shop_queue"}]}]}}`, "shop_queue shop_carts till_junk"

	for _, test := range []struct {
		answer, kept string
		files        []audit.File
	}{
		{answer: `{"status": "success", ` + rules, kept: "shop_queue"},
		{answer: `{"status": "success", "warnings": ["a ruler is down"], ` + rules, kept: all},
		{answer: "403", files: ruleFile("shop_carts"), kept: all},
		{answer: "404", kept: all},
		{answer: "404", files: ruleFile("shop_carts"), kept: "shop_carts"},
	} {
		client, err := promapi.New(promapi.Config{URL: serve(t, map[string]string{"/api/v1/rules": test.answer})})
		if err != nil {
			t.Fatal(err)
		}

		if u, err := gather(t, audit.Inputs{Server: client, Rules: test.files}); err != nil || kept(u) != test.kept {
			t.Errorf("%s: keeps %q, with the error %v", test.answer, kept(u), err)
		}
	}
}

func TestAServersRemoteWrites(t *testing.T) {
	client, err := promapi.New(promapi.Config{URL: serve(t, map[string]string{
		"/api/v1/status/config": `{"status": "success", "data": {"yaml":
			"remote_write: [{write_relabel_configs: [{source_labels: [__name__], regex: shop_.*, action: keep}]}]"}}`,
	})})
	if err != nil {
		t.Fatal(err)
	}

	u, err := gather(t, audit.Inputs{Server: client, Rules: ruleFile("up")})
	if err != nil {
		t.Fatal(err)
	}
	if kept(u) != "shop_queue shop_carts" || len(u.Withheld()) > 0 {
		t.Errorf("keeps %q, with the gaps %v", kept(u), u.Gaps)
	}
}

func TestQueryLogs(t *testing.T) {
	entry := func(query string) string {
		return fmt.Sprintf(`{"time": "2026-03-01T00:00:00Z", "params": {"query": %q}}`+"\n", query)
	}
	log := entry("sum(shop_queue)") + entry("till_junk[10m]"+promapi.Comment) + `{"params": {"query": "shop_carts{a=`

	read := func(name string, data []byte) (*Usage, error) {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}

		return gather(t, audit.Inputs{QueryLogs: []string{path}})
	}

	for name, data := range map[string][]byte{"log": []byte(log), "log.gz": gzipped(t, log), "windows": []byte("\ufeff" + strings.ReplaceAll(log, "\n", "\r\n"))} {
		u, err := read(name, data)
		if err != nil {
			t.Fatal(err)
		}

		warnings := fmt.Sprint(u.Warnings(), u.Gaps)
		if kept(u) != "shop_queue shop_carts" || !strings.Contains(warnings, ":3: this line is not an entry") ||
			!strings.Contains(warnings, "covers only") {
			t.Errorf("%s: keeps %q, and warns %s", name, kept(u), warnings)
		}
	}

	if u, err := read("shipped", []byte(strings.ReplaceAll(entry("sum(shop_queue)"), "T00", " 00"))); err != nil ||
		kept(u) != "shop_queue" || len(u.Skipped) > 0 {
		t.Errorf("a log with other times is not understood: %v", err)
	}

	for name, data := range map[string][]byte{"empty": nil, "server.log": []byte("level=info msg=ready\n"), "cut.gz": gzipped(t, log)[:60]} {
		if _, err := read(name, data); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRotatedLogsAddUpToAWeek(t *testing.T) {
	var in audit.Inputs

	for day := 8; day > 0; day-- {
		path := filepath.Join(t.TempDir(), "log")
		if err := os.WriteFile(path, fmt.Appendf(nil, `{"time": "2026-03-0%dT00:00:00Z", "params": {"query": "up"}}`, day), 0o600); err != nil {
			t.Fatal(err)
		}

		in.QueryLogs = append(in.QueryLogs, path)

		if u, err := gather(t, in); err != nil || slices.Contains(u.Gaps.Open(), "short-query-log") != (day > 1) {
			t.Fatalf("%d logs: %v, %v", len(in.QueryLogs), u.Gaps, err)
		}
	}
}

func TestKeep(t *testing.T) {
	u, err := gather(t, audit.Inputs{Rules: ruleFile("up"), Keep: []string{"shop_.*", "junk"}})
	if err != nil || kept(u) != "shop_queue shop_carts" || u.Reasons("shop_carts")[0].String() != `keep pattern "shop_.*"` {
		t.Errorf("keeps %q, with the error %v", kept(u), err)
	}

	if _, err := gather(t, audit.Inputs{Keep: []string{"("}}); err == nil {
		t.Error("a malformed pattern is accepted")
	}
}
