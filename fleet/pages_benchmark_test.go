package fleet_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/watchbill/watchbill/fleet/placement"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
)

// BenchmarkPages times the pages of 100,000 pipelines on three nodes that keep real time, each at a request that has to read
// it. It then sets the lag of a node with no page open against its lag with a hundred viewers, who never pause for long.
func BenchmarkPages(b *testing.B) {
	const count, endless = 100_000, "{ruleset: six, simulation: {load: {noisePercent: 30}, incidents: [{kind: hang, perDay: 4}]}}"

	for name, documents := range asSetAndAsDocuments(count, endless) {
		b.Run(name, func(b *testing.B) {
			node, times, asked := startOnWallClock(b, count, documents), race{}, 0

			for b.Loop() {
				asked++
				time.Sleep(5 * time.Second) // as an open page does

				for side, path := range map[string]string{"fleet": "/", "pipeline": fmt.Sprint("/pipelines/set-", asked*7919%count)} {
					times.time(side, func() {
						if response := node.get(path); response.Code != http.StatusOK {
							b.Fatalf("%s: status %d", path, response.Code)
						}
					})
				}
			}

			times.report(b, "")
			b.ReportMetric(1000*slices.Max(slices.Concat(times["fleet"], times["pipeline"])).Seconds(), "slowest-ms")
			b.ReportMetric(lagWithViewers(b.Context(), node, 0, count), "closed-lag-ms")
			b.ReportMetric(lagWithViewers(b.Context(), node, 100, count), "open-lag-ms")
		})
	}
}

// startOnWallClock returns one of three nodes, once they have reported that all the pipelines are ready.
func startOnWallClock(b *testing.B, count int, documents []string) (node *testNode) {
	f := fleetOn(b, startEtcdApart(b, shippedCompaction), store.DefaultPrefix)

	for i := range 3 {
		config := f.NodeConfig(placement.NodeName(i))
		config.Lockstep = time.Time{}
		node = f.addWith(config)
	}

	f.apply(strings.Join(documents, "\n---\n"))

	poll.Until(b, "the fleet is ready", func() bool {
		summary, err := f.Store.QuickSummary(b.Context())

		return err == nil && summary.Ready == count
	})

	return node
}

// lagWithViewers returns the 99th percentile of a node's lag over two intervals, in milliseconds.
// Half the viewers ask for the fleet, and the others for ever new pipelines.
func lagWithViewers(ctx context.Context, node *testNode, viewers, count int) float64 {
	var goroutines sync.WaitGroup
	defer goroutines.Wait()

	ctx, cancel := context.WithTimeout(ctx, 2*interval)
	defer cancel()

	for viewer := range viewers {
		goroutines.Go(func() {
			for asked := viewer; ctx.Err() == nil; asked += viewers {
				node.get([]string{"/", fmt.Sprint("/pipelines/set-", asked%count)}[viewer%2])
				time.Sleep(100 * time.Millisecond)
			}
		})
	}

	var lags []time.Duration

	for ctx.Err() == nil {
		lags = append(lags, node.Lag())
		time.Sleep(5 * time.Millisecond)
	}

	slices.Sort(lags)

	return 1000 * lags[len(lags)*99/100].Seconds()
}
