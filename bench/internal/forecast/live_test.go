package forecast_test

import (
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/live"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics"
)

func startEtcd(t *testing.T) clientv3.Config {
	t.Helper()

	etcd, err := embedded.Start(t.Context(), embedded.Config{NoFsync: true})
	if err != nil {
		t.Fatal(err)
	}

	t.Cleanup(func() {
		if err := etcd.Close(); err != nil {
			t.Error(err)
		}
	})

	return clientv3.Config{Endpoints: etcd.Endpoints(), Logger: zap.NewNop()}
}

// liveNode returns the address of a node that has run one round of so many pipelines under five.
func liveNode(t *testing.T, etcd clientv3.Config, pipelines int) string {
	t.Helper()

	set := spec.DefaultSet()
	set.Spec.Count = pipelines
	config := live.Config{Etcd: etcd, Prefix: "/test/", Nodes: 1, LeaseTTL: time.Minute, Labels: metrics.DefaultSelection(), Logger: slog.New(slog.DiscardHandler), Start: time.Now()}

	fleet, err := live.Start(t.Context(), config, &spec.Documents{Rulesets: spec.BuiltinRulesets(), Sets: []spec.PipelineSet{set}})
	if err != nil {
		t.Fatal(err)
	}

	t.Cleanup(func() {
		if err := fleet.Close(); err != nil {
			t.Error(err)
		}
	})

	if err := fleet.Advance(t.Context(), config.Start); err != nil {
		t.Fatal(err)
	}

	return fleet.Nodes[0].Address
}

func TestPrometheusDropsANodeAtTheSizeThatABudgetNames(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("runs real nodes, whose own series are those of Linux")
	}

	options := bench.CostOptions{Nodes: 1, Retention: time.Minute, Budget: gate.Budget{{Figure: "series", Most: 2000}}}
	first := int(pricedFleet{pipelines: 10, options: options}.price(t).Budget[0].ExceededAt)
	etcd := startEtcd(t)
	within, over := liveNode(t, etcd, first-1), liveNode(t, etcd, first)

	server := promtest.Start(t, strings.Replace(promtest.ScrapeConfig(time.Second, within, over), "static_configs", "sample_limit: 2000\n    static_configs", 1))
	server.Await(fmt.Sprintf(`up{instance=%q} == 1 and scrape_samples_scraped == %d`, within, 14*(first-1)+metrics.SeriesPerNode()))
	server.Await(fmt.Sprintf(`up{instance=%q} == 0 and scrape_samples_scraped > 2000`, over))
	t.Logf("the target is dropped from %d pipelines", first)
}

func TestSeriesEqualALiveRunsUnderEveryLabelSet(t *testing.T) {
	if testing.Short() {
		t.Skip("runs 128 live fleets")
	}

	const rounds = 3

	etcd := startEtcd(t)

	for _, selection := range everySelection("pipeline", "ruleset", "field", "rule", "action", "region", "round") {
		t.Run(selection, func(t *testing.T) {
			t.Parallel()

			// Nine pipelines leave some of the 12 pairs of node and region empty, so placement counts.
			fleet := pricedFleet{pipelines: 9, rounds: rounds, ruleset: "six", labels: selection, options: bench.CostOptions{Retention: rounds * 15 * time.Second}}

			run, err := bench.Run(t.Context(), fleet.study(t), bench.RunOptions{Etcd: etcd}, nil)
			if err != nil {
				t.Fatal(err)
			}

			if price, live := fleet.price(t), run.Results[0]; price.Series != live.Series || price.SeriesEverSeen != live.SeriesSeen || price.Samples != live.Samples {
				t.Errorf("priced %d series, %d ever, %d samples; live %+v", price.Series, price.SeriesEverSeen, price.Samples, live)
			}
		})
	}
}

func TestSeriesOfEnvironmentsEqualALiveRuns(t *testing.T) {
	if testing.Short() {
		t.Skip("runs live fleets")
	}

	const rounds = 3

	etcd := startEtcd(t)

	// Sums are by node, so their number shows which environments and lone pipelines share one.
	for _, labels := range []string{"pipeline,rule", "region", "ruleset,region,round"} {
		for nodes := 2; nodes <= 5; nodes++ {
			fleet := pricedFleet{
				documents: strings.ReplaceAll(crowded, "interval: 30s, ", ""), ruleset: "six", rounds: rounds, labels: labels,
				options: bench.CostOptions{Retention: rounds * 15 * time.Second, Nodes: nodes},
			}

			run, err := bench.Run(t.Context(), fleet.study(t), bench.RunOptions{Etcd: etcd, Nodes: nodes}, nil)
			if err != nil {
				t.Fatal(err)
			}

			if price, live := fleet.price(t), run.Results[0]; price.Series != live.Series || price.Samples != live.Samples {
				t.Errorf("with labels %s on %d nodes, priced %d series and %d samples; live %+v", labels, nodes, price.Series, price.Samples, live)
			}
		}
	}
}
