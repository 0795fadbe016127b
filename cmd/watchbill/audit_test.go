package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestGrafanaGetsItsTokenAndNoOtherCredential(t *testing.T) {
	t.Setenv(grafanaTokenVariable, "s3cret-token\n")

	grafana := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer s3cret-token" || r.Header.Get("X-Scope-OrgID") != "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer grafana.Close()

	flags := auditFlags{grafana: grafana.URL, server: prometheusFlags{url: grafana.URL, headers: []string{"X-Scope-OrgID: team"}}}

	inputs, err := flags.resolve(newInspectCommand())
	if err != nil {
		t.Fatal(err)
	}

	if _, err := inputs.Grafana.Get(t.Context(), "/api/search", nil); err != nil {
		t.Error(err)
	}
}
