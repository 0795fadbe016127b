package inspect_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/tsdb/tsdbutil"
	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/internal/proxytest"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/inspect"
	"github.com/watchbill/watchbill/metrics/pricing"
)

const (
	shopRules = `groups:
- name: shop
  rules:
  - {record: "job:orders:sum", expr: "sum by (job) (orders_total)"}
  - {record: "job:carts:sum", expr: "sum by (job) (carts)"}
  - {alert: Busy, expr: "job:orders:sum > 0"}
  - {alert: Billing, expr: 'max({job="billing", kind="due"}) > 0'}
`
	shopDashboard = `{"panels": [{"targets": [{"expr": "histogram_count(sum(wait))"}, {"expr": "queue"}]}]}`
)

func tempFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}

	return path
}

// shopHistory writes four hours of two jobs, and returns the time of the last scrape. At the end, the job shop has 1,202
// series every 2 minutes, of which the 600 of junk are unread. The job billing has 4 every minute, of which 1 is unread.
func shopHistory(t *testing.T) (*promtest.TSDB, time.Time) {
	const minutes = 241

	db, first := promtest.OpenTSDB(t, 15*24*time.Hour), time.Date(2026, 3, 1, 0, 0, 7, 0, time.UTC)

	for i := range minutes {
		at := first.Add(time.Duration(i) * time.Minute).UnixMilli()
		series := func(job, name string, pairs ...string) labels.Labels {
			return labels.FromStrings(append(pairs, "__name__", name, "job", job, "instance", job+":80")...)
		}

		db.Append(0, series("billing", "up"), at, 1)
		db.Append(0, series("billing", "invoices", "kind", "due"), at, float64(i%7))
		db.Append(0, series("billing", "junk"), at, 0)
		db.AppendHistogram(series("billing", "wait"), at, tsdbutil.GenerateTestHistogram(int64(i)))

		for pod := 0; i%2 == 0 && pod < 600; pod++ {
			pairs := []string{"pod", fmt.Sprint(pod), "namespace", fmt.Sprint("team-", pod%3)}
			db.Append(0, series("shop", "orders_total", pairs...), at, float64(i*(pod%9)))
			db.Append(0, series("shop", "junk", pairs...), at, math.Sin(float64(i*pod)))

			if pod == 0 {
				db.Append(0, series("shop", "up"), at, 1)
				db.Append(0, series("shop", "queue"), at, 3)
			}
			if pod < 50 && i < 200 {
				db.Append(0, series("shop", "retired", pairs...), at, 1)
			} else if pod < 50 && i == 200 {
				db.Append(0, series("shop", "retired", pairs...), at, math.Float64frombits(value.StaleNaN))
			}
		}

		db.Commit()
	}

	return db, first.Add((minutes - 1) * time.Minute)
}

func fileOf(name, text string) []audit.File {
	return []audit.File{{Name: name, Data: []byte(text)}}
}

func clientOf(t *testing.T, config promapi.Config) *promapi.Client {
	t.Helper()

	client, err := promapi.New(config)
	if err != nil {
		t.Fatal(err)
	}

	return client
}

func TestServer(t *testing.T) {
	promtest.Prometheus(t)

	db, end := shopHistory(t)
	server := promtest.StartOn(t, db.DB.Dir(), "", "--storage.tsdb.retention.time=100y")

	options := inspect.Options{
		By: []string{"job"}, ResourceLabels: []string{"pod"}, Scale: 30, Settings: pricing.Settings{Prices: cost.DefaultPrices()},
		Inputs: audit.Inputs{At: end, Rules: fileOf("rules", shopRules), Dashboards: fileOf("board", shopDashboard)},
	}

	// through reads the server behind a proxy. With a selector it needs few requests.
	through := func(t *testing.T, match string, intercept proxytest.Interceptor) (*inspect.Result, error) {
		proxy, options := proxytest.Start(t, server.URL, intercept), options
		tenant := http.Header{"X-Scope-Orgid": {"tenant-7"}}
		options.Server = clientOf(t, promapi.Config{URL: proxy.URL, Header: tenant, Backoff: time.Millisecond})
		options.Match = match

		result, err := inspect.Run(t.Context(), options)
		if proxy.MostInFlight() > 4 {
			t.Errorf("%d requests were in flight", proxy.MostInFlight())
		}

		return result, err
	}

	sameAsFolder := func(t *testing.T, match string, intercept proxytest.Interceptor) *inspect.Result {
		got, err := through(t, match, intercept)
		if err != nil {
			t.Fatal(err)
		}

		options := options
		options.Paths, options.Match = []string{db.DB.Dir()}, match

		ignored := cmpopts.IgnoreFields(inspect.Result{}, "Sources", "Stored", "Assumptions")
		if diff := cmp.Diff(run(t, options), got, ignored, cmpopts.IgnoreUnexported(inspect.Result{}, inspect.Savings{})); diff != "" {
			t.Errorf("(-folder +server)\n%.3000s", diff)
		}

		return got
	}

	t.Run("equals its folder", func(t *testing.T) { checkShop(t, sameAsFolder(t, "", nil)) })

	const few = `{pod=~"1|2|"}`

	t.Run("busy and slow", func(t *testing.T) {
		var requests atomic.Int64

		sameAsFolder(t, few, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			switch n := requests.Add(1); {
			case r.Header.Get("X-Scope-OrgID") != "tenant-7":
				w.WriteHeader(http.StatusUnauthorized)
			case n%7 == 1:
				w.WriteHeader(http.StatusTooManyRequests)
			case n%7 == 2:
				w.WriteHeader(http.StatusServiceUnavailable)
			default:
				time.Sleep(10 * time.Millisecond)
				server.ServeHTTP(w, r)
			}
		})
	})

	t.Run("unauthorized", func(t *testing.T) {
		_, err := through(t, few, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			http.Error(w, "no such tenant: "+r.Header.Get("X-Scope-OrgID"), http.StatusUnauthorized)
		})
		if !errors.As(err, new(*promapi.Error)) || !strings.Contains(err.Error(), "401") || strings.Contains(err.Error(), "tenant-7") {
			t.Errorf("got %v", err)
		}
	})

	for _, endpoint := range []string{"rules", "query", "series", "values"} {
		t.Run("warnings from "+endpoint, func(t *testing.T) {
			result, err := through(t, few, warnOn(endpoint))
			if err != nil {
				t.Fatal(err)
			}

			if len(result.Unused.Metrics)+len(result.Unused.Aggregations)+len(result.Unused.Labels) > 0 ||
				!strings.Contains(fmt.Sprint(result.Gaps, result.Warnings), "a store is down") {
				t.Errorf("offered %+v, with the warnings %q", result.Unused, result.Warnings)
			}
		})
	}
}

// warnOn adds a warning to the answers of one endpoint.
func warnOn(endpoint string) proxytest.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		answer := httptest.NewRecorder()
		r.Header.Del("Accept-Encoding")
		server.ServeHTTP(answer, r)

		body := answer.Body.Bytes()
		if strings.HasSuffix(r.URL.Path, endpoint) {
			body = bytes.Replace(body, []byte("{"), []byte(`{"warnings":["a store is down"],`), 1)
		}

		_, _ = w.Write(body) // The client reports a short answer.
	}
}

func checkShop(t *testing.T, result *inspect.Result) {
	if result.Series != 1256 || result.Current.ActiveSeries != 1206 || result.Projected.ActiveSeries != 6+30*1200 {
		t.Errorf("%d series, of which %d are active, and %d at scale", result.Series, result.Current.ActiveSeries, result.Projected.ActiveSeries)
	}
	if !slices.Equal(result.Unused.Metrics, []string{"junk"}) || result.Savings.Series != 601 {
		t.Errorf("offered %q, to save %+v", result.Unused.Metrics, result.Savings)
	}

	want := []inspect.Group{
		{Labels: map[string]string{"job": "shop"}, Series: 1202, IntervalSeconds: 120, UnusedSeries: 600, Cost: inspect.Cost{SamplesPerSecond: 1202.0 / 120}},
		{Labels: map[string]string{"job": "billing"}, Series: 4, IntervalSeconds: 60, UnusedSeries: 1, Cost: inspect.Cost{SamplesPerSecond: 4.0 / 60}},
	}
	if diff := cmp.Diff(want, result.By, cmpopts.IgnoreFields(inspect.Cost{}, "Bytes", "USD"), cmpopts.EquateApprox(1e-9, 0)); diff != "" {
		t.Error(diff)
	}

	var sum inspect.Cost
	for _, group := range result.Namespaces {
		sum.Bytes, sum.USD = sum.Bytes+group.Bytes, sum.USD+group.USD
	}

	bill := cost.MostExpensive(result.Current.Bills).USD
	if math.Abs(sum.USD-bill) > 0.01 || math.Abs(float64(sum.Bytes-result.Current.Bytes.High.Total)) > 4 || len(result.Namespaces) != 4 {
		t.Errorf("%d namespaces add up to %+v, and the whole is $%.2f and %+v", len(result.Namespaces), sum, bill, result.Current.Bytes.High)
	}
}

// target serves one text as /metrics, and returns its host and port.
func target(t *testing.T, text string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprint(w, text)
	}))
	t.Cleanup(server.Close)

	return server.Listener.Addr().String()
}

// perPod repeats lines for so many pods, with each one's number in place of N.
func perPod(pods int, lines string) (text string) {
	for pod := range pods {
		text += strings.ReplaceAll(lines, "N", fmt.Sprint(pod))
	}

	return text
}

// withDrops adds the emitted rules to the jobs of a configuration, in which each job is a line that starts with its name.
func withDrops(t *testing.T, config string, result *inspect.Result) string {
	folder := t.TempDir()
	if _, err := result.Emit(folder); err != nil {
		t.Fatal(err)
	}

	var emitted struct {
		Jobs []struct {
			Name  string    `yaml:"job_name"`
			Rules yaml.Node `yaml:"metric_relabel_configs"`
		} `yaml:"scrape_configs"`
	}

	text, err := os.ReadFile(filepath.Join(folder, "prometheus-drops.yml"))
	if err = errors.Join(err, yaml.Unmarshal(text, &emitted)); err != nil {
		t.Fatal(err)
	}

	for _, job := range emitted.Jobs {
		rules, err := yaml.Marshal(&job.Rules)
		if err != nil {
			t.Fatal(err)
		}

		line := "- job_name: " + job.Name + "\n"
		config = strings.Replace(config, line, line+"  metric_relabel_configs:\n  "+strings.ReplaceAll(string(rules), "\n", "\n  ")+"\n", 1)
	}

	return config
}

func TestEmittedDropsGiveThePromisedSeries(t *testing.T) {
	queryLog := filepath.Join(t.TempDir(), "queries.log")

	config := fmt.Sprintf(`global: {scrape_interval: 500ms, evaluation_interval: 500ms, query_log_file: %q}
rule_files: [%q]
scrape_configs:
- job_name: serviceMonitor/web/shop/0
  sample_limit: 100
  static_configs: [{targets: [%q], labels: {job: shop}}]
- job_name: gateway
  honor_labels: true
  static_configs: [{targets: [%q]}]
`, queryLog, tempFile(t, shopRules),
		target(t, perPod(10, "orders_total{pod=\"N\"} N\njunk{pod=\"N\"} 1\n")+"carts 2\nqueue 3\ntyped_by_hand 1\nllm:spare 1\nkept_on_request 1\n"),
		target(t, "invoices{job=\"billing\",kind=\"due\"} 4\npushed_junk{job=\"billing\"} 1\njunk 1\n"))

	server := promtest.Start(t, config, "--scrape.discovery-reload-interval=10ms")
	server.Await(`count(ALERTS) == 2 and count(job:carts:sum) and count(count_over_time(up[1m]) > 3) == 2`)
	server.Query("typed_by_hand")

	options := inspect.Options{ResourceLabels: []string{"pod"}, Inputs: audit.Inputs{
		Server: clientOf(t, promapi.Config{URL: server.URL}), Dashboards: fileOf("board", shopDashboard),
		QueryLogs: []string{queryLog}, Keep: []string{"kept_.*"}, Waive: []string{"short-query-log"},
	}}

	// A scrape that times out on a busy machine ends its target's series until the next. So every look is repeated until it is right.
	look := func(what string, check func(*inspect.Result) error) (result *inspect.Result) {
		t.Helper()

		poll.UntilNil(t, what, func() (err error) {
			if result, err = inspect.Run(t.Context(), options); err != nil {
				return err
			}

			return check(result)
		})

		return result
	}

	// Its own queries are then in the log, and must not count as use.
	look("a first audit", func(*inspect.Result) error { return nil })

	before := look("the offer", func(r *inspect.Result) error {
		// The targets give 28 series and have 5 each of the server's. The rules record 2, and each of 2 alerts has 2.
		if want := []string{"junk", "llm:spare", "pushed_junk"}; !slices.Equal(r.Unused.Metrics, want) || r.Savings.Droppable != 13 ||
			r.Current.ActiveSeries != 44 {
			return fmt.Errorf("offered %q of %d series, to save %+v", r.Unused.Metrics, r.Current.ActiveSeries, r.Savings)
		}

		// The shop has 5 fixed samples and 2 per pod, so 48 pods make 101.
		if got := r.Targets[0]; got.Job != "shop" || got.Samples != 25 || got.Headroom != 75 || got.ExceededAtResources != 48 {
			return fmt.Errorf("the fullest target is %+v", got)
		}

		return nil
	})

	results := func() (all []string) {
		for _, expression := range []string{`sum by (job) (orders_total)`, `sum by (job) (carts)`, `job:orders:sum > 0`, `max({job="billing", kind="due"}) > 0`, `ALERTS`} {
			for _, sample := range server.Query(expression) {
				all = append(all, fmt.Sprint(sample.Metric, sample.Value))
			}
		}

		return slices.Sorted(slices.Values(all))
	}

	var want []string

	poll.Until(t, "the rules' 6 results", func() bool {
		want = results()

		return len(want) == 6
	})

	server.Reload(withDrops(t, config, before))
	server.Await(fmt.Sprintf(`count({__name__!=""}) == %d and sum(scrape_samples_post_metric_relabeling) == 15`, before.Savings.SeriesAfter))

	poll.UntilNil(t, "the same results", func() error {
		if diff := cmp.Diff(want, results()); diff != "" {
			return fmt.Errorf("they changed:\n%s", diff)
		}

		return nil
	})

	options.QueryLogs, options.Keep = nil, []string{"kept_.*|typed_.*"}

	look("the promised series", func(after *inspect.Result) error {
		if after.Current.ActiveSeries != int64(before.Savings.SeriesAfter) || after.Savings.Series != 0 {
			return fmt.Errorf("promised %d, but there are %d, and %q are still offered",
				before.Savings.SeriesAfter, after.Current.ActiveSeries, after.Unused.Metrics)
		}

		return nil
	})
}
