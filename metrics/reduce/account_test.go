package reduce

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/drops"
)

// twoJobs has 10 series in the job api, of which 8 are unread, and 90 in the job node. Each has 4 samples per minute.
func twoJobs() *Data {
	data := dataOf(15*time.Second, 10*time.Minute)

	for name, count := range map[string]int{`queue{job="api"`: 2, `junk{job="api"`: 8, `load{job="node"`: 90} {
		for pod := range count {
			data.add(fmt.Sprintf(`%s,pod="%d"}`, name, pod), counting)
		}
	}

	return data
}

// folderOf writes data to a real TSDB, and returns the time of its last sample.
func folderOf(t *testing.T, data *Data) (folder string, end time.Time) {
	db := promtest.OpenTSDB(t, 15*24*time.Hour)

	for _, series := range data.Series {
		for i, at := range series.Times {
			db.Append(0, series.Labels, at, series.Values[i])

			if at > end.UnixMilli() {
				end = time.UnixMilli(at)
			}
		}
	}
	db.Commit()

	return db.DB.Dir(), end
}

// serve starts a Prometheus that holds the data, and waits until it lists its targets. ADDRESS in the configuration answers 404.
func serve(t *testing.T, data *Data, config string) audit.Inputs {
	promtest.Prometheus(t)

	nothing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(nothing.Close)

	folder, end := folderOf(t, data)
	server := promtest.StartOn(t, folder, strings.ReplaceAll(config, "ADDRESS", nothing.Listener.Addr().String()),
		"--storage.tsdb.retention.time=100y", "--scrape.discovery-reload-interval=10ms")

	client, err := promapi.New(promapi.Config{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}

	poll.Until(t, "every target to be listed", func() bool {
		targets, err := client.Targets(t.Context())

		return err == nil && len(targets) == strings.Count(config, "targets:")
	})

	return audit.Inputs{Server: client, At: end, Waive: []string{"no-dashboards", "remote-write"}}
}

// Tiered is the most expensive from 150 samples per minute. It bills all of twoJobs $300.
func tieredOptions(t *testing.T, inputs audit.Inputs) Options {
	prices, err := cost.ParsePrices("prices", []byte(`services:
- {name: Fee, asOf: today, meter: series, per: 1, monthlyFee: 50, tiers: [{usd: 0}]}
- {name: Tiered, asOf: today, meter: series, per: 1, tiers: [{upTo: 100, usd: 0}, {usd: 1}]}`))
	if err != nil {
		t.Fatal(err)
	}

	inputs.Rules, inputs.Waive = rulesOf(`{alert: A, expr: "queue + load < 0"}`), []string{"no-dashboards", "remote-write"}

	options := Options{Inputs: inputs}
	options.Prices = prices

	return options
}

func TestASliceIsPartOfTheAccountsBill(t *testing.T) {
	folder, _ := folderOf(t, twoJobs())

	options := tieredOptions(t, audit.Inputs{Paths: []string{folder}, Match: `{job="api"}`})
	options.Budget = gate.Budget{{Figure: "usd", Most: 6}}

	result := mustRun(t, nil, options)

	// What is left is 8 of 368 samples per minute, on a bill of $268.
	if full, best := result.Options[0], result.Option(result.Recommended); full.USD != 30 || best.SavedUSD != 32 || best.USD != 5.83 {
		t.Errorf("$%v now, and %s saves $%v and leaves $%v", full.USD, best.Name, best.SavedUSD, best.USD)
	}
	if verdict := result.Budget[0]; verdict.Used != 5.83 {
		t.Errorf("the budget is %+v", verdict)
	}
	if answer := result.Page().Answer; !strings.Contains(fmt.Sprint(answer), "at Tiered falls by $32.00 from $300") {
		t.Error(answer)
	}
}

func TestEveryOptionIsBilledAtOneService(t *testing.T) {
	folder, _ := folderOf(t, twoJobs())

	options := tieredOptions(t, audit.Inputs{Paths: []string{folder}})
	options.Option = "interval=1m"

	if answer := mustRun(t, nil, options).Page().Answer; !strings.Contains(fmt.Sprint(answer), "at Tiered goes from $300 to $0") {
		t.Error(answer)
	}
}

func TestOnlyWhatIsForwardedIsBilled(t *testing.T) {
	const config = `remote_write: [{url: "http://ADDRESS", write_relabel_configs: [{action: drop, source_labels: [job], regex: api}]}]`

	result := mustRun(t, nil, tieredOptions(t, serve(t, twoJobs(), config)))
	full, dropped, slower := result.Options[0], result.Option("drop-unused"), result.Option("interval=30s")

	if full.USD != 260 || dropped.SavedUSD != 0 || slower.SavedUSD != 180 {
		t.Errorf("$%v now; the drop saves $%v, and the interval $%v", full.USD, dropped.SavedUSD, slower.SavedUSD)
	}
	if full.Series != 100 || dropped.Series != 92 || dropped.Bytes.Total >= full.Bytes.Total {
		t.Errorf("locally the drop takes %d series in %+v to %d in %+v", full.Series, full.Bytes, dropped.Series, dropped.Bytes)
	}
	if answer := result.Page().Answer; !strings.Contains(fmt.Sprint(answer), "forwards 90 of these series") {
		t.Error(answer)
	}
}

func TestTheStoreIsBilledForWhatTheEmittedWriteSends(t *testing.T) {
	t.Parallel()

	prices, err := cost.ParsePrices("prices", []byte(`services: [{name: Each, asOf: today, meter: series, per: 4, tiers: [{usd: 1}]}]`))
	if err != nil {
		t.Fatal(err)
	}

	// Each series costs $1. Without pod, the store gets 3, and the server that scrapes has 3 more from the new rules.
	for _, test := range []struct {
		rules, says   string
		before, after float64
	}{
		{``, `your remote write "old" to take the new one's place`, 100, 3},
		{`{action: keep, source_labels: [pod], regex: "1"}`, `"old" stays`, 3, 3 + 3},
		{`{action: keep, source_labels: [__name__], regex: ".+:.+"}`, "also forward 3 series of the new recording rules", 0, 3 + 3},
	} {
		options := tieredOptions(t, serve(t, twoJobs(), `remote_write: [{name: old, url: "http://ADDRESS", write_relabel_configs: [`+test.rules+`]}]`))
		options.Prices, options.Option = prices, "without=pod"

		result := mustRun(t, nil, options)
		if before, after := result.Options[0].USD, result.Option("without=pod").USD; before != test.before || after != test.after {
			t.Errorf("with %s the bill goes from $%v to $%v", test.rules, before, after)
		}

		wantText(t, fmt.Sprint(result.Page().Answer), test.says)
		wantText(t, written(t, result)[drops.GuideFile], test.says)

		options.Match = `{job="api"}`
		if _, err := Run(t.Context(), nil, options); (err == nil) != (test.rules == "") {
			t.Errorf("with %s and a selector: got %v", test.rules, err)
		}
	}
}
