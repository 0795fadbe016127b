package cost_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"

	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/cost"
)

// BenchmarkServerMemory is the source of the constants behind Load.Memory. It has
// the real server scrape made-up series, 15 to a pod, and reads its memory
// before it has filled a chunk.
func BenchmarkServerMemory(b *testing.B) {
	const scrapes = 12

	for _, size := range []struct{ series, padding int }{{15, 40}, {30_000, 40}, {100_000, 0}, {100_000, 40}, {100_000, 130}, {250_000, 40}} {
		var body bytes.Buffer

		for i := range size.series {
			fmt.Fprintf(&body, "made_up_metric_number_%d{group=\"g%s\",pod=\"pod-%d\"} 1\n", i%15, strings.Repeat("x", size.padding), i/15)
		}

		load := cost.Load{Series: int64(size.series), TextBytes: float64(body.Len()) / float64(size.series)}

		b.Run(fmt.Sprintf("series=%d/line=%.0fB", load.Series, load.TextBytes), func(b *testing.B) {
			target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "text/plain; version=0.0.4")
				_, _ = w.Write(body.Bytes())
			}))
			defer target.Close()

			server := promtest.Start(b, promtest.ScrapeConfig(3*time.Second, target.Listener.Addr().String()))
			server.Await(fmt.Sprintf("sum_over_time(up[1h]) >= %d", scrapes))

			heap, resident := server.Memory()

			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(heap)/1e6, "heap-MB")
			b.ReportMetric(float64(resident)/1e6, "resident-MB")
			b.ReportMetric(float64(load.Memory().Low)/1e6, "predicted-low-MB")
			b.ReportMetric(float64(load.Memory().High)/1e6, "predicted-high-MB")
		})
	}
}

// BenchmarkHeadAgeing measures the heap that a TSDB in this process gains between
// its first chunks and a full head. Two sizes part the fixed gain from a series'.
func BenchmarkHeadAgeing(b *testing.B) {
	const few, many = 10_000, 100_000

	small, large := heapGained(b, few), heapGained(b, many)
	each := (large - small) / (many - few)

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(each, "B/series")
	b.ReportMetric((small-each*few)/1e6, "fixed-MB")
}

func heapGained(b *testing.B, series int) float64 {
	b.Helper()

	const interval = 15 * time.Second

	liveHeap := func() float64 {
		var stats runtime.MemStats

		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)

		return float64(stats.HeapAlloc)
	}

	db := promtest.OpenTSDB(b, 15*day)
	references := make([]storage.SeriesRef, series)

	var young float64

	for t := time.Duration(0); t < cost.HeadWindow; t += interval {
		for i := range references {
			var names labels.Labels
			if t == 0 {
				names = labels.FromStrings("__name__", "made_up", "pod", fmt.Sprint(i))
			}

			// Half are counters that rise at every scrape, and half stay at 0.
			references[i] = db.Append(references[i], names, midnight+t.Milliseconds(), float64(i%2)*float64(t/interval))
		}

		db.Commit()
		db.DB.ForceHeadMMap()

		if t == 3*time.Minute {
			young = liveHeap()
		}
	}

	return liveHeap() - young
}
