package bench_test

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/dashboards"
	"github.com/watchbill/watchbill/fleet"
	"github.com/watchbill/watchbill/fleet/live"
	"github.com/watchbill/watchbill/fleet/placement"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/reduce"
)

func stopOn(tb testing.TB, err error) {
	if tb.Helper(); err != nil {
		tb.Fatal(err)
	}
}

// reduceFleet thins a study's samples under Watchbill's own rules and dashboards.
func reduceFleet(tb testing.TB, study bench.Options, options reduce.Options) *reduce.Result {
	tb.Helper()

	rules, err := dashboards.Rules(dashboards.Options{})
	stopOn(tb, err)

	boards, err := dashboards.Dashboards()
	stopOn(tb, err)

	for _, file := range rules {
		options.DefaultRules = append(options.DefaultRules, audit.File{Name: file.Name, Data: file.Data})
	}
	for _, file := range boards {
		options.DefaultDashboards = append(options.DefaultDashboards, audit.File{Name: file.Name, Data: file.Data})
	}

	resolved, err := bench.NewStudy(nil, study)
	stopOn(tb, err)

	data, err := resolved.Telemetry(tb.Context(), bench.CostOptions{})
	stopOn(tb, err)

	result, err := reduce.Run(tb.Context(), data, options)
	stopOn(tb, err)

	return result
}

func TestReduceAgreesWithCost(t *testing.T) {
	options := bench.Options{Rulesets: []string{"five"}, Pipelines: 12}
	result := reduceFleet(t, options, reduce.Options{})

	study, err := bench.NewStudy(nil, options)
	stopOn(t, err)

	// For cost the nodes aggregate and the scrapes are slower from the start. Here that is done to the samples afterwards.
	for name, priced := range map[string]struct {
		labels   string
		interval time.Duration
	}{
		"full":                      {"pipeline,ruleset,field,rule,action", 15 * time.Second},
		"interval=1m":               {"pipeline,ruleset,field,rule,action", time.Minute},
		"interval=30s":              {"pipeline,ruleset,field,rule,action", 30 * time.Second},
		"interval=2m":               {"pipeline,ruleset,field,rule,action", 2 * time.Minute},
		"without=action,field,rule": {"pipeline,ruleset", 15 * time.Second},
		"without=pipeline":          {"ruleset,field,rule,action", 15 * time.Second},
	} {
		labels, err := metrics.ParseSelection(priced.labels)
		stopOn(t, err)

		want, err := study.Trials[0].Price(t.Context(), labels, bench.CostOptions{ScrapeInterval: priced.interval})
		stopOn(t, err)

		got := result.Option(name)
		off := float64(got.Bytes.Total)/float64(want.Bytes.Total) - 1
		t.Logf("%s: bytes are %+.1f%% of cost's", name, 100*off)

		if got.Series != want.Series || got.Samples != want.Samples || math.Abs(off) > 0.05 {
			t.Errorf("%s: %d series, %d samples, %d bytes; cost has %d, %d, %d",
				name, got.Series, got.Samples, got.Bytes.Total, want.Series, want.Samples, want.Bytes.Total)
		}
	}

	if slow := result.Option("interval=45s"); slow.Alerts.Missed == 0 || slow.Oscillations != (reduce.OscillationLoss{Hidden: 12}) {
		t.Errorf("every third round loses %+v and %+v", slow.Alerts, slow.Oscillations)
	}
	if result.Recommended != "without=action,field,rule" {
		t.Errorf("%s is recommended", result.Recommended)
	}
}

// serveNodes runs three nodes over the documents, by the wall clock, and returns their addresses.
func serveNodes(t *testing.T, docs *spec.Documents, labels metrics.Selection) (targets []string) {
	etcd, err := embedded.Start(t.Context(), embedded.Config{NoFsync: true})
	stopOn(t, err)
	t.Cleanup(func() { etcd.Close() })

	nodes, err := live.New(live.Config{Etcd: clientv3.Config{Endpoints: etcd.Endpoints(), Logger: zap.NewNop()}, Prefix: store.DefaultPrefix})
	stopOn(t, err)
	t.Cleanup(func() { nodes.Close() })

	_, err = nodes.Store.Apply(t.Context(), docs, store.Options{})
	stopOn(t, err)

	for i := range 3 {
		node, err := nodes.NewNode(fleet.Config{Name: placement.NodeName(i), Labels: labels})
		stopOn(t, err)

		nodes.Join(node)
		targets = append(targets, node.Address)
	}

	return targets
}

func TestReducedFleetHoldsWhatIsPromised(t *testing.T) {
	promtool := promtest.Promtool(t)

	docs := &spec.Documents{Sets: []spec.PipelineSet{spec.DefaultSet()}}
	stopOn(t, docs.Resize(24))

	study, err := bench.NewStudy(docs, bench.Options{})
	stopOn(t, err)

	data, err := study.Telemetry(t.Context(), bench.CostOptions{ScrapeInterval: time.Second})
	stopOn(t, err)
	data.Replayed = time.Minute

	const rules = `groups: [{name: g, rules: [{alert: A, expr: "watchbill_reads_total or watchbill_actions_total"}]}]`

	result, err := reduce.Run(t.Context(), data, reduce.Options{
		Option: "drop-unused+keep=1/2+interval=2s+without=action,rule",
		Inputs: audit.Inputs{Rules: []audit.File{{Data: []byte(rules)}}, Waive: []string{"no-dashboards"}},
	})
	stopOn(t, err)

	// The first files give the nodes their flags, and the second name the nodes' addresses.
	folder := t.TempDir()

	err = result.Emit(reduce.Destination{Folder: folder})
	stopOn(t, err)

	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(folder, name))
		stopOn(t, err)

		return string(text)
	}

	labels, err := metrics.ParseSelection(strings.TrimPrefix(read("node.flags"), "--labels="))
	stopOn(t, err)

	err = result.Emit(reduce.Destination{Folder: folder, Targets: serveNodes(t, docs, labels)})
	stopOn(t, err)

	if output, err := exec.CommandContext(t.Context(), promtool, "check", "config", filepath.Join(folder, "prometheus.yml")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	// Each pipeline that is kept has three reads and one series of actions.
	server := promtest.Start(t, read("prometheus.yml"))
	server.Await(fmt.Sprintf(`count({pipeline!=""}) == %d and sum(watchbill_node_pipelines_held) == 24`, result.Emitted.Series))

	if kept := result.Emitted.Series / 4; result.Emitted.Series%4 != 0 || kept < 6 || kept > 18 ||
		result.Emitted.Series != result.Option(result.Chosen).Series {
		t.Errorf("promised %d series", result.Emitted.Series)
	}
}

// BenchmarkReduce is watchbill reduce with no flags.
func BenchmarkReduce(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(float64(len(reduceFleet(b, bench.Options{}, reduce.Options{}).Options)), "options")
	}
}
