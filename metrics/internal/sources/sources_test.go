package sources_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/internal/sources"
)

// readServer reads a server with one rule and one target, whose answers to queries have the given warnings.
func readServer(t *testing.T, warnings string) *sources.Source {
	t.Helper()

	answers := map[string]string{
		"rules":   `{"groups": [{"name": "g", "rules": [{"type": "alerting", "name": "A", "query": "queue > 1"}]}]}`,
		"targets": `{"activeTargets": [{"scrapePool": "pods", "labels": {"job": "shop", "instance": "a:80"}}]}`,
		"values":  `[]`,
		"series":  `[]`,
		"config":  `{"yaml": "global: {}"}`,
		"query":   `{"result": [{"metric": {}, "value": [1000, "1"]}]}, "warnings": [` + warnings + `]`,
	}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"status": "success", "data": %s}`, answers[path.Base(r.URL.Path)])
	}))
	defer server.Close()

	client, err := promapi.New(promapi.Config{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}

	source, err := sources.Open(t.Context(), audit.Inputs{Server: client}, cost.Prices{})
	if err != nil {
		t.Fatal(err)
	}

	if err := source.Read(t.Context(), func(promdata.Source) error { return nil }); err != nil {
		t.Fatal(err)
	}

	return source
}

func TestAServerGivesItsRulesAndTargets(t *testing.T) {
	source := readServer(t, "")

	if !source.Queries.HasAlerts() || len(source.Queries.Withheld()) > 0 {
		t.Errorf("found the rules %v, and withheld advice because of %q", source.Queries.Rules, source.Queries.Withheld())
	}
	if targets := source.Targets[promdata.TargetKey{Job: "shop", Instance: "a:80"}]; len(targets) != 1 || targets[0].Pool != "pods" {
		t.Errorf("the targets are %v", source.Targets)
	}
}

func TestPartialSeriesMakeTheEvidencePartial(t *testing.T) {
	if withheld := readServer(t, `"a store is down"`).Queries.Withheld(); !strings.Contains(fmt.Sprint(withheld), "may be incomplete") {
		t.Errorf("withheld advice because of %q", withheld)
	}
}
