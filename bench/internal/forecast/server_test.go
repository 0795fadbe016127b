package forecast_test

import (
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
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/tsdb"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/meter"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/placement"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// An exportingNode runs its share of a trial through the exporter that a live
// node uses, a round for each scrape.
type exportingNode struct {
	mutex     sync.Mutex
	meter     *meter.Meter
	exporter  metrics.Exporter
	pipelines []*pipeline.Pipeline
	feeds     []*metrics.Feed
}

func exportingNodes(tb testing.TB, study *bench.Study, count int) []*exportingNode {
	tb.Helper()

	trial := study.Trials[0]
	ruleset := trial.Ruleset()

	compiled, err := ruleset.Compile()
	if err != nil {
		tb.Fatal(err)
	}

	nodes, names := make([]*exportingNode, count), make([]string, count)
	for i := range nodes {
		nodes[i], names[i] = &exportingNode{meter: meter.New(trial.Name(), compiled, 0)}, placement.NodeName(i)
	}

	table, view := placement.New(names), study.Labels.View(nodes[0].meter.Shape())

	for i := range trial.Len() {
		doc := trial.Pipeline(i).Metadata
		node := nodes[table.Place(doc.Name)]
		node.pipelines = append(node.pipelines, pipeline.New(trial.Pipeline(i), compiled))
		node.feeds = append(node.feeds, node.exporter.Open(view, metrics.Pipeline{Name: doc.Name, Labels: doc.Labels}))
	}

	return nodes
}

func (n *exportingNode) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	n.mutex.Lock()
	defer n.mutex.Unlock()

	var outcome pipeline.Outcome

	tally := n.meter.NewTally()

	for i, p := range n.pipelines {
		if err := p.Step(&outcome); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)

			return
		}

		n.meter.Record(tally, p, &outcome)
		n.feeds[i].Publish(outcome.Round, tally)
	}

	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	_ = n.exporter.Snapshot().WriteText(w) // The scraper notices a short answer.
}

// BenchmarkCalibration has the real server scrape 1,000 pipelines on 3 nodes for
// three minutes, and reports by how much the forecast of that differs, given the
// share of late scrapes that the server had. "on-time" is the forecast with none,
// and "retimed" the one with the server's own timestamps.
func BenchmarkCalibration(b *testing.B) {
	const (
		interval = time.Second
		scrapes  = 180
	)

	// The head cuts every chunk at the end of a range, which would weigh in so short a run.
	if left := time.Until(time.Now().Truncate(cost.HeadRange).Add(cost.HeadRange)); left < 3*scrapes*interval {
		b.Logf("waiting %s for the next head range", left.Round(time.Second))
		time.Sleep(left)
	}

	set := spec.DefaultSet()
	set.Spec.Count, set.Spec.Template.Spec.Interval = 1000, spec.Duration(interval)

	study, err := bench.NewStudy(&spec.Documents{Sets: []spec.PipelineSet{set}}, bench.Options{})
	if err != nil {
		b.Fatal(err)
	}

	var targets []string

	for _, node := range exportingNodes(b, study, 3) {
		target := httptest.NewServer(node)
		b.Cleanup(target.Close)
		targets = append(targets, target.Listener.Addr().String())
	}

	server := promtest.Start(b, promtest.ScrapeConfig(interval, targets...), "--web.enable-admin-api")
	time.Sleep(scrapes * interval) // Polling all the while would make scrapes late.
	server.Await(fmt.Sprintf("min(sum_over_time(up[1h])) >= %d", scrapes))

	heap, resident := server.Memory()
	chunks, wal, samples := storedBy(b, server)

	series := float64(server.Query(`count({__name__=~"watchbill_.+"})`)[0].Value)
	times, late := scrapeTimes(b, server, targets, interval)
	options := bench.CostOptions{ScrapeInterval: interval, Retention: time.Duration(math.Round(samples/series)) * interval, Exact: true}

	onTime, err := study.Trials[0].Price(b.Context(), study.Labels, options)
	if err != nil {
		b.Fatal(err)
	}

	options.LateShare = late

	price, err := study.Trials[0].Price(b.Context(), study.Labels, options)
	if err != nil || float64(price.Series) != series {
		b.Fatalf("forecast %d series, %v; the server has %g", price.Series, err, series)
	}

	b.Logf("real: chunks %.3f and WAL %.2f B per sample, heap %d, resident %d; forecast: %+v",
		chunks/samples, wal/samples, heap, resident, price.Memory)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*late, "late-scrapes-%")
	b.ReportMetric(100*float64(server.Query(`avg(changes((round(timestamp(up) * 1000) % 1000)[3m:1s])) / 360`)[0].Value), "late-by-query-%")
	b.ReportMetric(100*shareOff(float64(onTime.Bytes.Chunks)/float64(onTime.Samples), chunks/samples), "on-time-chunks-off-%")
	b.ReportMetric(100*shareOff(float64(price.Bytes.Chunks)/float64(price.Samples), chunks/samples), "chunks-off-%")
	b.ReportMetric(100*shareOff(retimedChunkBytes(b, study, options, times), chunks/samples), "retimed-chunks-off-%")
	b.ReportMetric(100*shareOff(price.WALBytesPerSample, wal/samples), "WAL-off-%")
	b.ReportMetric(100*shareOff(price.Memory.Heap, heap), "heap-off-%")
}

// storedBy has the server write its head as a block, and returns the bytes of
// that block's chunks and of the log, and the samples in them.
func storedBy(b *testing.B, server *promtest.Server) (chunks, wal, samples float64) {
	b.Helper()

	walBytes := promtest.FileBytes(b, filepath.Join(server.DataDir, "wal"))

	snapshot, err := server.API.Snapshot(b.Context(), false)
	if err != nil {
		b.Fatal(err)
	}

	dir := filepath.Join(server.DataDir, "snapshots", snapshot.Name)
	chunkBytes, _ := promtest.BlockBytes(b, dir)

	return float64(chunkBytes), float64(walBytes), float64(samplesIn(b, dir))
}

func samplesIn(tb testing.TB, dataDir string) int64 {
	tb.Helper()

	indexes, err := filepath.Glob(filepath.Join(dataDir, "*", "index"))
	if err != nil {
		tb.Fatal(err)
	}

	var samples int64

	for _, index := range indexes {
		block, err := tsdb.OpenBlock(nil, filepath.Dir(index), nil, nil)
		if err != nil {
			tb.Fatal(err)
		}

		samples += int64(block.Meta().Stats.NumSamples)

		if err := block.Close(); err != nil {
			tb.Fatal(err)
		}
	}

	return samples
}

// scrapeTimes returns each node's timestamps by the instance that a forecast
// gives it, and the share of them that are late.
func scrapeTimes(b *testing.B, server *promtest.Server, targets []string, interval time.Duration) (map[string][]int64, float64) {
	b.Helper()

	up, _, _, err := server.API.Query(b.Context(), "up[1h]", time.Time{})
	if err != nil {
		b.Fatal(err)
	}

	times := map[string][]int64{}

	var all, onTime int

	for _, target := range up.(model.Matrix) {
		instance := placement.NodeName(slices.Index(targets, string(target.Metric[model.InstanceLabel]))) + ":9478"
		beats := make([]int, interval.Milliseconds())

		for _, sample := range target.Values {
			times[instance] = append(times[instance], int64(sample.Timestamp))
			beats[int64(sample.Timestamp)%interval.Milliseconds()]++
		}

		all, onTime = all+len(target.Values), onTime+slices.Max(beats)
	}

	return times, 1 - float64(onTime)/float64(all)
}

// retimedChunkBytes returns the chunk bytes per sample of the forecast's values at other times.
func retimedChunkBytes(b *testing.B, study *bench.Study, options bench.CostOptions, times map[string][]int64) float64 {
	b.Helper()

	var store cost.Store

	err := study.Trials[0].Samples(b.Context(), study.Labels, options, func(s cost.Series) error {
		at := times[s.Labels.Get(model.InstanceLabel)]
		store.Add(s.Labels, 1).Append(at[:min(len(at), len(s.Values))], s.Values)

		return nil
	})
	if err != nil {
		b.Fatal(err)
	}

	blocks, err := store.Blocks(day, cost.Projection{})
	if err != nil {
		b.Fatal(err)
	}

	return float64(blocks.Bytes.Chunks) / float64(blocks.Samples)
}

// writeSamples writes the fleet's samples to a file, and returns its path.
func writeSamples(tb testing.TB, fleet pricedFleet) string {
	tb.Helper()

	write, err := fleet.study(tb).OpenMetrics(fleet.options)
	if err != nil {
		tb.Fatal(err)
	}

	file, err := os.Create(filepath.Join(tb.TempDir(), "samples.txt"))
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()

	if err := write(tb.Context(), file); err != nil {
		tb.Fatal(err)
	}

	return file.Name()
}

// backfill has promtool make blocks of a file, and returns their folder.
func backfill(tb testing.TB, promtool, file string) string {
	tb.Helper()

	dir := tb.TempDir()

	if output, err := exec.Command(promtool, "tsdb", "create-blocks-from", "openmetrics", "--quiet", file, dir).CombinedOutput(); err != nil {
		tb.Fatalf("promtool: %v\n%s", err, output)
	}

	return dir
}

func TestPromtoolMakesThePricedBlocksOfTheFile(t *testing.T) {
	promtool := promtest.Promtool(t)
	options := bench.CostOptions{Retention: 5 * time.Hour, Jitter: time.Second}

	for _, fleet := range []pricedFleet{
		{documents: strings.Replace(restless, "north", `'no "r\th'`, 1), pipelines: 10, labels: "pipeline,region,field,rule", options: options},
		{documents: crowded, asNamed: true, ruleset: "six", options: options},
	} {
		dir, price := backfill(t, promtool, writeSamples(t, fleet)), fleet.price(t)

		chunks, index := promtest.BlockBytes(t, dir)
		if chunks != price.Bytes.Chunks || index != price.Bytes.Index || samplesIn(t, dir) != price.Samples {
			t.Errorf("promtool made %d of chunks and %d of index from %d samples; priced %+v from %d",
				chunks, index, samplesIn(t, dir), price.Bytes, price.Samples)
		}
	}
}
