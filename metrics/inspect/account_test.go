package inspect_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/internal/proxytest"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/inspect"
)

const grafanaCloud = "Grafana Cloud Pro"

// accountSeries is an account of 120,000 samples per minute, which Grafana Cloud bills $19 + 90 × $6.50 + 20 × $5.90 = $722.
// A tenth of them is the job api, which as an account of its own would cost the most at Amazon.
func accountSeries(slow time.Duration, visit func(series labels.Labels, interval time.Duration)) {
	add := func(count int, name, job string, interval time.Duration) {
		for pod := range count {
			visit(labels.FromStrings("__name__", name, "job", job, "pod", fmt.Sprint(pod), "tier", fmt.Sprint(pod%10)), interval)
		}
	}

	add(1000, "orders", "api", 15*time.Second)
	add(2000, "junk", "api", 15*time.Second)
	add(24000, "junk", "node", 15*time.Second)
	add(3000*int(slow/(15*time.Second)), "stock", "store", slow)
}

func slice(match string, inputs audit.Inputs) inspect.Options {
	inputs.Match, inputs.Rules = match, fileOf("rules", `groups: [{name: g, rules: [{alert: A, expr: "orders + stock > 0"}]}]`)

	options := inspect.Options{Inputs: inputs}
	options.Prices = cost.DefaultPrices()

	return options
}

// checkDollars allows an error of so much per dollar, and a cent.
func checkDollars(t *testing.T, result *inspect.Result, part, saving, tolerance float64) {
	t.Helper()

	rows := 0.0
	for _, metric := range result.Metrics {
		rows += metric.USD
	}

	near := func(got, want float64) bool { return math.Abs(got-want) <= 0.01+tolerance*want }

	if bill := cost.BillAt(result.Current.Bills, grafanaCloud).USD; result.Service != grafanaCloud || !near(bill, part) || !near(rows, part) {
		t.Errorf("$%v at %s, and $%v in the rows; want $%v", bill, result.Service, rows, part)
	}
	if !near(result.Savings.USD, saving) {
		t.Errorf("the saving is $%v, want $%v", result.Savings.USD, saving)
	}
}

func TestASliceOfADumpIsPartOfItsBill(t *testing.T) {
	var text strings.Builder

	accountSeries(15*time.Second, func(series labels.Labels, _ time.Duration) {
		fmt.Fprintf(&text, "%s{job=%q,pod=%q} 1\n", series.Get("__name__"), series.Get("job"), series.Get("pod"))
	})

	options := slice(`{job="api"}`, from(tempFile(t, text.String()+text.String()))) // A second scrape adds no series.
	options.Budget = gate.Budget{{Figure: "usd", Most: 70}}
	options.ResourceLabels, options.Scale = []string{"pod"}, 2

	result := run(t, options)
	checkDollars(t, result, 72.20, 8*5.90, 0)

	// At twice its size the job is 24 of 132 parts. With 1,939 of its 2,000 pods it is 11,634 of 119,634 parts of $719.84, or $70.00.
	if want := (722 + 12*5.90) * 24 / 132; math.Abs(result.Budget[0].Used-want) > 0.01 || result.Budget[0].ExceededAtResources != 1940 {
		t.Errorf("the budget is %#v, want $%v used", result.Budget[0], want)
	}
	if answer := fmt.Sprint(result.Page(5).Answer); !strings.Contains(answer, "billed for 30,000 series, at $722") {
		t.Error(answer)
	}
}

func TestASliceOfAServerIsPartOfItsBill(t *testing.T) {
	promtest.Prometheus(t)

	db, end := promtest.OpenTSDB(t, 15*24*time.Hour), time.Date(2026, 3, 1, 0, 30, 0, 0, time.UTC)

	accountSeries(time.Minute, func(series labels.Labels, interval time.Duration) {
		for back := time.Duration(3); back >= 0; back-- {
			db.Append(0, series, end.Add(-back*interval).UnixMilli(), 1)
		}
	})
	db.Commit()

	server := promtest.StartOn(t, db.DB.Dir(), "", "--storage.tsdb.retention.time=100y")

	through := func(match string, intercept proxytest.Interceptor) *inspect.Result {
		client := clientOf(t, promapi.Config{URL: proxytest.Start(t, server.URL, intercept).URL})

		return run(t, slice(match, audit.Inputs{Server: client, At: end}))
	}

	t.Run("from its folder", func(t *testing.T) {
		checkDollars(t, run(t, slice(`{job="api"}`, from(db.DB.Dir()))), 72.20, 8*5.90, 0)
	})

	t.Run("without reading the rest", func(t *testing.T) {
		var outside atomic.Int64

		result := through(`{job="api",tier="0"}`, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			answer := httptest.NewRecorder()
			r.Header.Del("Accept-Encoding")
			server.ServeHTTP(answer, r)

			outside.Add(int64(strings.Count(answer.Body.String(), `"job":"node"`)))
			_, _ = answer.Body.WriteTo(w) // The client reports a short answer.
		})

		checkDollars(t, result, 7.22, 0.8*5.90, 0.001)

		if account := result.Current.Account; account.ActiveSeries != 39_000 || outside.Load() > 10 {
			t.Errorf("the account is %+v, and the answers had %d series of another job", account, outside.Load())
		}
	})

	t.Run("where the rest is refused", func(t *testing.T) {
		result := through(`{job="api",tier="0"}`, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			answer := httptest.NewRecorder()
			r.Header.Del("Accept-Encoding")
			server.ServeHTTP(answer, r)

			if strings.Contains(answer.Body.String(), "stock") {
				w.WriteHeader(http.StatusForbidden)
			}
			_, _ = answer.Body.WriteTo(w) // The client reports a short answer.
		})

		if !strings.Contains(fmt.Sprint(result.Warnings), "could not be counted") || result.Current.Account != nil {
			t.Errorf("the account is %+v, with the warnings %q", result.Current.Account, result.Warnings)
		}
	})

	t.Run("only what is forwarded", func(t *testing.T) {
		receiver := httptest.NewServer(http.NotFoundHandler())
		defer receiver.Close()

		// Half of each job is forwarded: 60,000 samples per minute, for $19 + 50 × $6.50 = $344.
		server.Reload(`
global: {external_labels: {cluster: eu}}
remote_write:
- url: ` + receiver.URL + `
  write_relabel_configs: [{action: drop, source_labels: [cluster, tier], regex: "eu;[5-9]"}]`)

		waived := func(match string) *inspect.Result {
			return run(t, slice(match, audit.Inputs{Server: clientOf(t, promapi.Config{URL: server.URL}), At: end, Waive: []string{"remote-write"}}))
		}

		result := waived(`{job="api",tier=~"0|9"}`)
		checkDollars(t, result, 344*1.2/60, 0.8*6.50, 0.001)

		if now := result.Current; now.ActiveSeries != 600 || now.Forwarded.ActiveSeries != 300 || now.Account.ActiveSeries != 19_500 {
			t.Errorf("of %d series %+v are forwarded, in the account %+v", now.ActiveSeries, now.Forwarded, now.Account)
		}

		result = waived(`{job="api",tier="9"}`)
		checkDollars(t, result, 0, 0, 0)

		if answer := fmt.Sprint(result.Page(5).Answer); !strings.Contains(answer, "remote write does not forward them") || result.Savings.Bytes == 0 {
			t.Error(answer)
		}

		// The empty regex matches no tier. Of the 2,000 series of junk, 10 have the pod's number for their tier.
		const empty = `{action: drop, source_labels: [tier], regex: ""}, `

		for rules, want := range map[string]int{
			empty + `{action: labeldrop, regex: pod}, {action: keep, source_labels: [pod, tier], regex: ";0"}`: 200,
			empty + `{action: keepequal, source_labels: [pod], target_label: tier}`:                            10,
			empty + `{action: dropequal, source_labels: [pod], target_label: tier}`:                            1990,
		} {
			server.Reload("remote_write: [{url: '" + receiver.URL + "', write_relabel_configs: [" + rules + "]}]")

			if got := waived(`{job="api",__name__="junk"}`).Current.Forwarded; got == nil || int(got.ActiveSeries) != want {
				t.Errorf("%s forwards %+v, want %d series", rules, got, want)
			}
		}
	})
}
