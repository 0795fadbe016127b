// Package cost turns series and their samples into what a Prometheus server
// spends on them: block bytes, write-ahead log, memory and money.
//
// Block bytes are those of Prometheus 3 with its default settings. The package
// follows the server's chunk cutting, XOR encoding, compaction planner,
// retention and index format, but only counts what they would write. Tests hold
// it to a real TSDB. The samples that a server would still have in its head are
// counted as the blocks they will become.
//
// [Measure] prices series that fit in memory. A [Store] takes them in pieces,
// and can project from a sample of series and of time. A [Load] gives the rest
// of the disk, the memory and, with [Prices], the monthly bill.
package cost

import (
	"iter"
	"time"

	"github.com/prometheus/prometheus/model/labels"
)

// A Series is one series with its float samples.
type Series struct {
	Labels labels.Labels // with __name__, and the job and instance that a scrape adds
	Times  []int64       // Unix milliseconds, rising; series may share one slice
	Values []float64     // one for each time
}

// Bytes is the size of blocks on disk.
type Bytes struct {
	Chunks int64 `json:"chunks"`
	Index  int64 `json:"index"`
	Total  int64 `json:"total"`
}

// Blocks describes what a server keeps after compaction and retention.
type Blocks struct {
	Bytes   Bytes
	Count   int   // of blocks
	Samples int64 // in them

	// ByMetric shares Bytes.Total out by metric name. What an index holds for all
	// series together is shared in proportion.
	ByMetric map[string]int64

	// Drift is, in a projection over time, how much the two halves of the repeated
	// stretch differ, as a share of all chunk bytes. Near 0 the samples had settled.
	Drift float64

	// LargestIndex is the size of the largest index file; see [MaxIndexBytes].
	LargestIndex int64

	fullBlock  float64 // bytes of a block of the longest range, at the highest rate
	headChunks float64 // bytes of the head's chunk files for one head range, at the highest rate
}

// WithChunkBytes returns the blocks with so many more bytes of chunks, spread evenly over their time.
func (b Blocks) WithChunkBytes(more int64) Blocks {
	if b.Bytes.Chunks > 0 {
		growth := 1 + float64(more)/float64(b.Bytes.Chunks)
		b.fullBlock, b.headChunks = b.fullBlock*growth, b.headChunks*growth
	}

	b.Bytes.Chunks += more
	b.Bytes.Total += more

	return b
}

// MaxIndexBytes is the largest index that Prometheus can write for one block.
const MaxIndexBytes = 64 << 30

// Measure returns the blocks that a server with the given retention keeps once
// it has ingested the series. It keeps no slice of them, so they may be reused.
func Measure(retention time.Duration, series iter.Seq[Series]) (Blocks, error) {
	var store Store

	for s := range series {
		store.Add(s.Labels, 1).Append(s.Times, s.Values)
	}

	return store.Blocks(retention, Projection{})
}
