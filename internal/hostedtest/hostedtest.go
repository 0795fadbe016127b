// Package hostedtest mocks the query APIs of hosted services. Each mock stands in front of a real Prometheus,
// and refuses what its vendor's documentation says that the service refuses. None was compared with the service itself.
package hostedtest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/watchbill/watchbill/internal/proxytest"
)

const (
	day = 24 * time.Hour

	metricNames = "label/__name__/values"
)

// A request is one to the query API, with its parameters wherever they were sent.
type request struct {
	*http.Request

	endpoint  string // what follows /api/v1/
	body      []byte
	form      url.Values
	selectors []selector
}

// A selector is one of a query's, or a match[] parameter.
type selector struct {
	matchers []*labels.Matcher
	summed   bool // It is inside a sum.
}

// A refusal is an answer in place of the server's.
type refusal struct {
	status  int
	message string
}

// notServed is the answer of an endpoint that only Prometheus has.
var notServed = &refusal{http.StatusNotFound, "not found"}

// A mock is how a service differs from Prometheus.
type mock struct {
	prefix string
	// check refuses a request, or lets it pass, perhaps with other parameters.
	check func(*request) *refusal
	// moreNames are listed among the server's metrics.
	moreNames []string
}

func (m mock) start(tb testing.TB, server string) string {
	tb.Helper()

	return proxytest.Start(tb, server, func(w http.ResponseWriter, received *http.Request, server http.Handler) {
		r, err := parse(received, m.prefix)
		if err != nil {
			refuse(w, &refusal{http.StatusBadRequest, err.Error()})

			return
		}

		if refused := m.check(r); refused != nil {
			refuse(w, refused)

			return
		}

		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, httptest.NewRequestWithContext(r.Context(), http.MethodGet, "/api/v1/"+r.endpoint+"?"+r.form.Encode(), nil))

		body := answer.Body.String()
		if r.endpoint == metricNames && !r.form.Has("match[]") {
			for _, name := range m.moreNames {
				body = strings.Replace(body, `"data":["`, `"data":["`+name+`","`, 1)
			}
		}

		w.WriteHeader(answer.Code)
		fmt.Fprint(w, body)
	}).URL + m.prefix
}

func refuse(w http.ResponseWriter, refused *refusal) {
	w.WriteHeader(refused.status)
	_ = json.NewEncoder(w).Encode(map[string]string{"status": "error", "error": refused.message}) // It goes to a recorder.
}

func parse(received *http.Request, prefix string) (*request, error) {
	body, err := io.ReadAll(received.Body)
	if err != nil {
		return nil, err
	}

	r := &request{Request: received, endpoint: strings.TrimPrefix(received.URL.Path, prefix+"/api/v1/"), body: body}
	if r.form, err = url.ParseQuery(received.URL.RawQuery + "&" + string(body)); err != nil {
		return nil, err
	}

	for _, text := range slices.Concat(r.form["query"], r.form["match[]"]) {
		expr, err := parser.NewParser(parser.Options{}).ParseExpr(text)
		if err != nil {
			return nil, err
		}

		parser.Inspect(expr, func(node parser.Node, path []parser.Node) error {
			if found, ok := node.(*parser.VectorSelector); ok {
				r.selectors = append(r.selectors, selector{found.LabelMatchers, slices.ContainsFunc(path, isSum)})
			}

			return nil
		})
	}

	return r, nil
}

func isSum(node parser.Node) bool {
	aggregation, ok := node.(*parser.AggregateExpr)

	return ok && aggregation.Op == parser.SUM
}

func (r *request) isQuery() bool { return r.endpoint == "query" || r.endpoint == "query_range" }

func (r *request) isLookup() bool {
	return r.endpoint == "series" || strings.HasPrefix(r.endpoint, "label")
}

func (r *request) seconds(parameter string) float64 {
	seconds, _ := strconv.ParseFloat(r.form.Get(parameter), 64)

	return seconds
}

func (r *request) spansOver(limit time.Duration) bool {
	return r.seconds("end")-r.seconds("start") > limit.Seconds()
}

func (r *request) anySelector(test func(selector) bool) bool {
	return slices.ContainsFunc(r.selectors, test)
}

func (s selector) on(label string) []*labels.Matcher {
	return slices.DeleteFunc(slices.Clone(s.matchers), func(m *labels.Matcher) bool { return m.Name != label })
}

func (s selector) lacksExactName() bool {
	names := s.on(model.MetricNameLabel)

	return len(names) != 1 || names[0].Type != labels.MatchEqual
}

func (s selector) hasRegex() bool {
	isRegex := func(m *labels.Matcher) bool { return m.Type == labels.MatchRegexp || m.Type == labels.MatchNotRegexp }

	return slices.ContainsFunc(s.matchers, isRegex)
}

func (s selector) reads(metric string) bool {
	return !slices.ContainsFunc(s.on(model.MetricNameLabel), func(m *labels.Matcher) bool { return !m.Matches(metric) })
}
