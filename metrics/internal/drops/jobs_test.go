package drops_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/internal/drops"
)

// misleading is a site in which no job label is the job_name that brings the series.
func misleading(t *testing.T) site {
	return startSite(t,
		job{name: "shop-pool", page: `used{id="1"} 1` + "\n" + `shop_junk{id="a"} 1`, labels: `job: shop`},
		job{name: "shop", page: `db_junk{id="b"} 1`, settings: `relabel_configs: [{target_label: job, replacement: db}]`},
		job{name: "gateway", page: `pushed_junk{id="c",job="billing"} 1`, labels: `job: push`, settings: `honor_labels: true`})
}

// without returns the inputs behind a proxy that refuses one path of the server.
func without(t *testing.T, inputs audit.Inputs, server *promtest.Server, path string) audit.Inputs {
	address, err := url.Parse(server.URL)
	must(t, err)

	routes := http.NewServeMux()
	routes.Handle("/", httputil.NewSingleHostReverseProxy(address))
	routes.Handle(path, http.NotFoundHandler())

	proxy := httptest.NewServer(routes)
	t.Cleanup(proxy.Close)

	inputs.Server, err = promapi.New(promapi.Config{URL: proxy.URL})
	must(t, err)

	return inputs
}

func TestJobsThatTheServerDoesNotShow(t *testing.T) {
	t.Parallel()

	s, file := misleading(t), filepath.Join(t.TempDir(), "jobs.yml")

	global, jobs, _ := strings.Cut(s.config(t, "", nil), "\n")
	must(t, os.WriteFile(file, []byte(jobs), 0o600))

	server := start(t, fmt.Sprintf("%s\nscrape_config_files: [%q]", global, file))
	inputs := settled(t, server, 4)

	s.run(t, trial{inputs: inputs, dropped: 3, kept: "1", whole: true, honouring: 1})

	hidden := without(t, inputs, server, "/api/v1/status/config")
	hidden.Waive = []string{"partial-config"}
	s.run(t, trial{inputs: hidden, dropped: 3, kept: "1"})

	inputs.Match = `{job="billing"}`
	s.run(t, trial{inputs: inputs, dropped: 1, kept: "1 a b"})
}

func TestJobsOfVictoriaMetrics(t *testing.T) {
	t.Parallel()

	s := misleading(t)

	// Prometheus refuses the first rule, and would drop everything by the second without its condition.
	server := promtest.ScrapeWithVictoriaMetrics(t, s.config(t, "", map[string][]json.RawMessage{
		"shop":      {[]byte(`{"action": "drop_metrics", "regex": ["x", "y"]}`)},
		"shop-pool": {[]byte(`{"action": "drop", "if": "x"}`)},
	}))
	inputs := settled(t, server, 4)

	s.run(t, trial{inputs: inputs, dropped: 3, kept: "1", whole: true, honouring: 1})

	guessed := readFile(t, emitted(t, without(t, inputs, server, "/targets"), 3), drops.PrometheusFile)
	if strings.Count(string(guessed), "job label before relabelling") != strings.Count(string(guessed), "- job_name:") {
		t.Errorf("not every guess is marked:\n%s", guessed)
	}
}
