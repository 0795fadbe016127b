package promapi

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	jsoniter "github.com/json-iterator/go"
	"github.com/prometheus/prometheus/model/labels"
)

// NoSuchMetric is for a query that must name a metric, and should cost nothing.
const NoSuchMetric = "watchbill_probe"

// AggregationLabel marks the series that Grafana Cloud's Adaptive Metrics stores in place of those that it was sent.
const AggregationLabel = "__aggregation__"

// A dialect is what a server was found to refuse.
type dialect struct {
	asking sync.Mutex
	known  bool
	strict atomic.Bool
}

// Strict reports whether the server is one of those that keep each metric apart, as Google's and Azure's do.
// Each selector in a query to it must name exactly one metric. The lookups of a Client take any selector all the same,
// and its later queries carry no optional parameter. The server is asked once.
func (c *Client) Strict(ctx context.Context) (bool, error) {
	c.dialect.asking.Lock()
	defer c.dialect.asking.Unlock()

	if c.dialect.known {
		return c.dialect.strict.Load(), nil
	}

	const selector = `{__name__=~"` + NoSuchMetric + `_a|` + NoSuchMetric + `_b"}`

	now := time.Now()

	strict, err := c.refuses(ctx, "series", lookup(selector, Range{Start: now.Add(-time.Minute), End: now}))
	if err == nil && !strict {
		strict, err = c.refuses(ctx, "query", url.Values{"query": {selector + Comment}})
	}

	c.dialect.known = err == nil
	c.dialect.strict.Store(strict)

	return strict, err
}

// TakesLookback reports whether the server reads the parameter lookback_delta. One that does refuses a bad value.
func (c *Client) TakesLookback(ctx context.Context) (bool, error) {
	return c.refuses(ctx, "query", url.Values{"query": {NoSuchMetric + Comment}, "lookback_delta": {"none"}})
}

// refuses reports whether the server rejects the form of a request.
func (c *Client) refuses(ctx context.Context, endpoint string, parameters url.Values) (bool, error) {
	_, _, err := call(ctx, c, endpoint, parameters, (*jsoniter.Iterator).SkipAndReturnBytes)
	if failure, failed := errors.AsType[*Error](err); failed && failure.rejected {
		return !failure.limit, nil
	}

	return false, err
}

// exactly keeps VictoriaMetrics from moving the times of a query: to multiples of the step, or back by -search.latencyOffset.
func (c *Client) exactly(parameters url.Values) url.Values {
	if !c.dialect.strict.Load() {
		parameters.Set("nocache", "1")
	}

	return parameters
}

// AsStored adds the matchers with which Grafana Cloud gives the series that it stores of an aggregated metric, and does not
// count the query as a use of the metric. Elsewhere they match every series. Call [Client.Strict] first.
func (c *Client) AsStored(matchers []*labels.Matcher) []*labels.Matcher {
	if c.dialect.strict.Load() {
		return matchers
	}

	return append(slices.Clip(matchers),
		labels.MustNewMatcher(labels.MatchNotEqual, AggregationLabel, "none"), labels.MustNewMatcher(labels.MatchEqual, "__ignore_usage__", ""))
}

// Selector writes matchers in PromQL.
func Selector(matchers []*labels.Matcher) string {
	terms := make([]string, len(matchers))
	for i, matcher := range matchers {
		terms[i] = matcher.String()
	}

	return "{" + strings.Join(terms, ",") + "}"
}
