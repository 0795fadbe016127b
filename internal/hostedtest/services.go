package hostedtest

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

// Google returns the URL of a mock of Google Cloud Managed Service for Prometheus. It follows the page "PromQL compatibility",
// and the parameters in the reference of the Cloud Monitoring API.
func Google(tb testing.TB, server string) string {
	tb.Helper()

	const ofGoogle = "kubernetes_io:container_cpu_core_usage_time"

	isUnknown := func(name string) bool {
		return !slices.Contains([]string{"query", "time", "timeout", "start", "end", "step", "match[]"}, name)
	}

	return mock{prefix: "/v1/projects/shop/location/global/prometheus", moreNames: []string{ofGoogle}, check: func(r *request) *refusal {
		switch {
		case !r.isQuery() && !r.isLookup():
			return notServed
		case r.anySelector(selector.lacksExactName):
			return &refusal{http.StatusBadRequest, "exact matcher on __name__ required"}
		case slices.ContainsFunc(slices.Collect(maps.Keys(r.form)), isUnknown):
			return &refusal{http.StatusBadRequest, "cannot bind query parameter"}
		case r.anySelector(func(s selector) bool { return s.reads(ofGoogle) }):
			tb.Errorf("%s was read, which no Prometheus sent", ofGoogle)
		}

		return nil
	}}.start(tb, server)
}

// Azure returns the URL of a mock of an Azure Monitor workspace. It follows "API limitations" on the page
// "Query Prometheus metrics by using the API and PromQL", but it tells upper from lower case.
func Azure(tb testing.TB, server string) string {
	tb.Helper()

	const longestListing = 12 * time.Hour

	return mock{check: func(r *request) *refusal {
		r.form.Del("lookback_delta")

		switch {
		case r.endpoint == "labels" || r.endpoint == metricNames:
			clear(r.form)
		case !r.isQuery() && r.endpoint != "series":
			return notServed
		case len(r.selectors) == 0 || r.anySelector(selector.lacksExactName):
			return &refusal{http.StatusNotImplemented, "Not implemented: Metric name only support equality(=) filter."}
		case r.endpoint == "series" && r.anySelector(selector.hasRegex):
			return &refusal{http.StatusNotImplemented, "Not implemented: regular expression filter"}
		case r.endpoint == "series" && r.spansOver(longestListing):
			r.form.Set("start", fmt.Sprintf("%.3f", r.seconds("end")-longestListing.Seconds()))
		case r.spansOver(32 * day):
			return &refusal{http.StatusBadRequest, "unsupported time range"}
		}

		return nil
	}}.start(tb, server)
}

// GrafanaCloud returns the URL of a mock of Grafana Cloud in which Adaptive Metrics aggregates a metric. It follows the page
// "Troubleshoot your aggregated metrics query". If showsStored is set, a matcher on __aggregation__ gets the stored series.
func GrafanaCloud(tb testing.TB, server, aggregated string, showsStored bool) string {
	tb.Helper()

	isRaw := func(s selector) bool {
		return s.reads(aggregated) && !s.summed && (!showsStored || len(s.on("__aggregation__")) == 0)
	}

	return mock{prefix: "/api/prom", check: func(r *request) *refusal {
		switch {
		case r.endpoint == "targets" || strings.HasPrefix(r.endpoint, "status/"):
			return notServed
		case r.isQuery() && r.anySelector(isRaw):
			return &refusal{http.StatusUnprocessableEntity, "Can't query aggregated metric " + aggregated + " without aggregation"}
		}

		return nil
	}}.start(tb, server)
}

// WithoutLookback returns the URL of a server that differs from Prometheus only in ignoring lookback_delta, as Amazon's does.
func WithoutLookback(tb testing.TB, server string) string {
	tb.Helper()

	return mock{check: func(r *request) *refusal {
		r.form.Del("lookback_delta")

		return nil
	}}.start(tb, server)
}
