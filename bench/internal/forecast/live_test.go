package forecast_test

import (
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/embedded"
)

func TestSeriesEqualALiveRunsUnderEveryLabelSet(t *testing.T) {
	if testing.Short() {
		t.Skip("runs 128 live fleets")
	}

	const rounds = 3

	etcd, err := embedded.Start(t.Context(), embedded.Config{NoFsync: true})
	if err != nil {
		t.Fatal(err)
	}

	t.Cleanup(func() {
		if err := etcd.Close(); err != nil {
			t.Error(err)
		}
	})

	for _, selection := range everySelection("pipeline", "ruleset", "field", "rule", "action", "region", "round") {
		t.Run(selection, func(t *testing.T) {
			t.Parallel()

			// Nine pipelines leave some of the 12 pairs of node and region empty, so placement counts.
			fleet := pricedFleet{pipelines: 9, rounds: rounds, ruleset: "six", labels: selection, options: bench.CostOptions{Retention: rounds * 15 * time.Second}}

			run, err := bench.Run(t.Context(), fleet.study(t), bench.RunOptions{Etcd: clientv3.Config{Endpoints: etcd.Endpoints(), Logger: zap.NewNop()}}, nil)
			if err != nil {
				t.Fatal(err)
			}

			if price, live := fleet.price(t), run.Results[0]; price.Series != live.Series || price.SeriesEverSeen != live.SeriesSeen || price.Samples != live.Samples {
				t.Errorf("priced %d series, %d ever, %d samples; live %+v", price.Series, price.SeriesEverSeen, price.Samples, live)
			}
		})
	}
}
