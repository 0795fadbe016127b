package reduce

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/drops"
	"github.com/watchbill/watchbill/metrics/internal/sources"
)

// scrapedSeries counts the series that come from a target.
const scrapedSeries = `count({job="app", __name__!~"up|scrape_.*"})`

// An app serves the series of pods. Each counter is 10.
type app struct {
	address string
	// restartedAt is the value of pod p0's counters, unless it is zero.
	restartedAt atomic.Int64

	// counting makes each series the number of scrapes so far.
	counting bool
	scrapes  atomic.Int64
}

func startApp(t *testing.T, a *app) *app {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=1.0.0; escaping=allow-utf-8")

		scrapes := a.scrapes.Add(1)

		for _, series := range pods(time.Second, time.Second, "").Series[1:] {
			value := int64(10)
			if a.counting {
				value = scrapes
			} else if restartedAt := a.restartedAt.Load(); restartedAt > 0 && series.Labels.Get("pod") == "p0" {
				value = restartedAt
			}

			own := labels.NewBuilder(series.Labels).Del("__name__", "job", "instance").Labels().String()
			fmt.Fprintf(w, "{%q,%s %d\n", series.Labels.Get("__name__"), own[1:], value)
		}
	}))
	t.Cleanup(server.Close)

	a.address = server.Listener.Addr().String()

	return a
}

// stored writes data to a real TSDB, and reads it back.
func stored(t *testing.T, data *Data) *Data {
	db := promtest.OpenTSDB(t, 15*24*time.Hour)

	for i, at := range data.Series[0].Times {
		for _, series := range data.Series {
			db.Append(0, series.Labels, at, series.Values[i])
		}
		db.Commit()
	}
	db.Flush()

	read := mustRead(t, audit.Inputs{Paths: []string{db.DB.Dir()}})
	if read.Start != data.Start || read.Length != data.Length || read.Interval != data.Interval || len(read.Series) != len(data.Series) {
		t.Fatalf("read %d series from %d for %s, every %s", len(read.Series), read.Start, read.Length, read.Interval)
	}

	return read
}

func mustRead(t *testing.T, inputs audit.Inputs) *Data {
	t.Helper()

	source, err := sources.Open(t.Context(), inputs, cost.Prices{})
	if err != nil {
		t.Fatal(err)
	}

	data, err := read(t.Context(), source, Options{Inputs: inputs})
	if err != nil {
		t.Fatal(err)
	}

	return data
}

// deploy emits an option, checks the files with promtool, and starts the servers that they configure.
func deploy(t *testing.T, a *app, option string, needsStore bool) (emitted *Emitted, scraper, store *promtest.Server) {
	promtool := promtest.Promtool(t)

	options := podOptions()
	options.Option = option
	to := Destination{Folder: t.TempDir()}

	result := mustRun(t, stored(t, pods(time.Second, 3*time.Minute, a.address)), options)

	emit := func(name string) string {
		if err := result.Emit(to); err != nil {
			t.Fatal(err)
		}
		emitted = result.Emitted

		path := filepath.Join(to.Folder, name)
		if output, err := exec.CommandContext(t.Context(), promtool, "check", "config", "--lint-fatal", path).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}

		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}

		return strings.ReplaceAll(string(text), rulesFile, filepath.Join(to.Folder, rulesFile))
	}

	if needsStore {
		store = promtest.Start(t, emit(storeFile), "--web.enable-remote-write-receiver")
		to.StoreURL = store.URL + "/api/v1/write"
	}
	scraper = promtest.Start(t, emit(scraperFile))

	scraper.Await(fmt.Sprintf("%s == %d", scrapedSeries, emitted.Series))
	if needsStore {
		store.Await(fmt.Sprintf("%s == %d", scrapedSeries, emitted.StoreSeries))
	}

	return emitted, scraper, store
}

// checkThatAResetAddsToTheTotal restarts a pod, at which a plain sum would fall. A server that stalls misses a rule
// evaluation and loses that interval's increase, so the pod then restarts again.
func checkThatAResetAddsToTheTotal(t *testing.T, a *app, scraper, store *promtest.Server) {
	const total, before = `errors_total{code="500"}`, 200

	store.Await(fmt.Sprintf("%s == %d", total, before))

	for restartedAt := int64(3); restartedAt > 0; restartedAt-- {
		a.restartedAt.Store(restartedAt)
		scraper.Await(fmt.Sprintf(`errors_total{pod="p0"} == %d`, restartedAt))

		longAfter := time.Now().Add(5 * time.Second).Unix()

		switch got := int64(store.Await(fmt.Sprintf("%[1]s != %[2]d or %[1]s and timestamp(%[1]s) > %[3]d", total, before, longAfter))[0].Value); got {
		case before + restartedAt:
			return
		case before:
		default:
			t.Fatalf("after a restart at %d the total went from %d to %d", restartedAt, before, got)
		}
	}

	t.Error("no restart added to the total")
}

func TestRealServersHoldWhatIsPromised(t *testing.T) {
	// The servers mostly wait, so they all run at once, whatever -parallel allows.
	var group sync.WaitGroup

	run := func(name string, test func(*testing.T)) { group.Go(func() { t.Run(name, test) }) }

	run("relabelling", func(t *testing.T) {
		emitted, scraper, _ := deploy(t, startApp(t, &app{}), "drop-unused+keep=1/3+interval=2s", false)

		scraper.Await("count_over_time(up[6s]) == 3")
		if emitted.Series%3 != 0 || emitted.Series == 0 || emitted.Series > 40 || len(scraper.Query(`{__name__=~"debug|build.info"}`)) > 0 {
			t.Errorf("%d series are left of 81", emitted.Series)
		}
	})

	run("aggregation", func(t *testing.T) {
		a := startApp(t, &app{})

		emitted, scraper, store := deploy(t, a, "without=pod", true)
		if emitted.StoreSeries != 5 {
			t.Errorf("the store is promised %d series", emitted.StoreSeries)
		}

		checkThatAResetAddsToTheTotal(t, a, scraper, store)
	})

	run("aggregation of one job", func(t *testing.T) {
		a, store := startApp(t, &app{}), promtest.Start(t, "", "--web.enable-remote-write-receiver")

		options := podOptions()
		options.Match, options.Option = `{job="app"}`, "without=pod"
		options.Prices = tieredOptions(t, audit.Inputs{}).Prices

		to := Destination{Folder: t.TempDir(), StoreURL: store.URL + "/api/v1/write"}
		if err := mustRun(t, pods(time.Second, 3*time.Minute, a.address), options).Emit(to); err != nil {
			t.Fatal(err)
		}

		text, err := os.ReadFile(filepath.Join(to.Folder, scraperFile))
		if err != nil {
			t.Fatal(err)
		}

		other := fmt.Sprintf("scrape_configs:\n  - {job_name: other, scrape_interval: 1s, static_configs: [{targets: [%q]}]}", a.address)
		promtest.Start(t, strings.NewReplacer(rulesFile, filepath.Join(to.Folder, rulesFile), "scrape_configs:", other).Replace(string(text)))

		store.Await(scrapedSeries + ` == 5 and count({job="other", __name__!~"up|scrape_.*"}) == 81`)
	})

	run("rates", func(t *testing.T) {
		_, scraper, store := deploy(t, startApp(t, &app{counting: true}), "without=pod", true)
		store.Await(`count_over_time(errors_total[7s]) >= 6`)

		// A busy machine delays some samples on either server, so it is enough that a run of answers agree.
		// With aggregates that are recorded or sent late, the store reads low for part of every interval.
		const rate, run = `sum(rate(errors_total[4s]))`, 12

		agreed := 0

		poll.Until(t, "the store's rate to agree with the scraping server's", func() bool {
			time.Sleep(100 * time.Millisecond) // This spreads a run over more than one interval.

			got, want := store.Query(rate), scraper.Query(rate)
			if agreed++; len(got) != 1 || len(want) != 1 || math.Abs(float64(got[0].Value/want[0].Value)-1) > 0.02 {
				agreed = 0
			}

			return agreed == run
		})
	})

	run("query API", func(t *testing.T) {
		a := startApp(t, &app{})

		rules := filepath.Join(t.TempDir(), "rules.yaml")
		if err := os.WriteFile(rules, podOptions().Rules[0].Data, 0o600); err != nil {
			t.Fatal(err)
		}

		log := filepath.Join(t.TempDir(), "queries.log")

		server := promtest.Start(t, fmt.Sprintf("global: {query_log_file: %q}\nrule_files: [%q]\n"+
			"scrape_configs: [{job_name: serviceMonitor/web/app/0, scrape_interval: 1s, static_configs: [{targets: [%q], labels: {job: app}}]}]", log, rules, a.address))
		server.Await(`count_over_time(queue[1m]) > 5`)

		client, err := promapi.New(promapi.Config{URL: server.URL})
		if err != nil {
			t.Fatal(err)
		}

		options := Options{Inputs: audit.Inputs{Server: client, Match: `{job="app"}`, Waive: []string{"no-dashboards"}}}

		result := mustRun(t, nil, options)
		if !slices.Equal(result.UnusedMetrics, []string{"build.info", "debug"}) || result.Recommended != "drop-unused" ||
			len(result.Alerts) != 2 {
			t.Errorf("%s is recommended, %v are unused, and the alerts are %v", result.Recommended, result.UnusedMetrics, result.Alerts)
		}

		folder := t.TempDir()
		if err := result.Emit(Destination{Folder: folder}); err != nil {
			t.Fatal(err)
		}
		if text, err := os.ReadFile(filepath.Join(folder, "prometheus-drops.yml")); !strings.Contains(string(text), "job_name: serviceMonitor/web/app/0\n") {
			t.Errorf("the drops are not under the job's own name: %v\n%s", err, text)
		}

		// The log now holds somebody's query, and Watchbill's own for every metric.
		server.Query(`sum(debug)`)
		options.QueryLogs = []string{log}

		if unused := mustRun(t, nil, options).UnusedMetrics; !slices.Equal(unused, []string{"build.info"}) {
			t.Errorf("with the query log, %v are unused", unused)
		}
	})

	run("windows", func(t *testing.T) {
		emitted, _, store := deploy(t, startApp(t, &app{}), "drop-unused+windows=5s", true)

		store.Await(`count(queue == 10 and queue:min == 10 and queue:max == 10) == 20`)
		if emitted.Series != 60+100 || emitted.StoreSeries != 100 {
			t.Errorf("promised %+v", emitted)
		}
	})

	group.Wait()
}

func TestForwardingSparesTheUsersRules(t *testing.T) {
	options := podOptions()
	options.Option = "without=pod"
	options.Rules = rulesOf(`{alert: Filling, expr: "predict_linear(queue[6h], 3600) > 9"}`)

	folder := t.TempDir()
	if err := mustRun(t, pods(15*time.Second, time.Hour, "app:80"), options).Emit(Destination{Folder: folder}); err != nil {
		t.Fatal(err)
	}

	// The server that runs the rule keeps its 6 hours, and a rule's own job:errors:aggregated keeps its name.
	for name, want := range map[string]string{drops.GuideFile: "retention.time=8h", scraperFile: "regex: (debug|errors_total|queue)(?::aggregated|:window)"} {
		if text, err := os.ReadFile(filepath.Join(folder, name)); !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %q: %v\n%s", name, want, err, text)
		}
	}
}

func TestEmitRefuses(t *testing.T) {
	data, folder := pods(15*time.Second, time.Hour, "app:80"), t.TempDir()

	emit := func(option string, retention time.Duration) error {
		options := podOptions()
		options.Option, options.Retention = option, retention

		return mustRun(t, data, options).Emit(Destination{Folder: folder})
	}

	// Raw samples for 2 of 2.1 days, and windows on top, are more than the raw samples alone.
	for _, option := range []string{"full", "windows=5m"} {
		if err := emit(option, 50*time.Hour); !errors.Is(err, errNoSaving) {
			t.Errorf("%s: got %v", option, err)
		}
	}

	if err := errors.Join(emit("without=pod", 0), emit("drop-unused", 0)); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob(filepath.Join(folder, "*")); len(left) != 5 {
		t.Errorf("the first option's files are still there: %v", left)
	}

	if err := os.Remove(filepath.Join(folder, drops.GuideFile)); err != nil {
		t.Fatal(err)
	}
	if err := emit("drop-unused", 0); err == nil || !strings.Contains(err.Error(), "would overwrite") {
		t.Errorf("over somebody's prometheus.yml: got %v", err)
	}
}
