package cost

import (
	"cmp"
	"math"
	"time"

	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/record"
	"github.com/prometheus/prometheus/tsdb/wlog"
	"github.com/prometheus/prometheus/util/compression"
)

// A Load is what a server is asked to ingest. Only Series and SamplesPerSecond
// are required.
type Load struct {
	Series           int64   // active at once
	SamplesPerSecond float64 // over all of them

	HeadSeries        int64   // the most seen within a HeadWindow; Series if 0
	TextBytes         float64 // mean length of a series' line in a scrape; 100 if 0
	WALBytesPerSample float64 // from [WALBytesPerSample]; 4.6, as for small integers, if 0

	Histograms Histograms
}

// Histograms is the part of a [Load] that services bill by the bucket.
type Histograms struct {
	// EmptyBucketsPerSecond is the samples of classic buckets that hold no observation.
	EmptyBucketsPerSecond float64

	// NativeSeries and NativeSamplesPerSecond are those of the load that are native histograms.
	NativeSeries, NativeSamplesPerSecond float64

	// NativeBuckets and NativeBucketsPerSecond count their buckets that are not empty.
	NativeBuckets, NativeBucketsPerSecond float64
}

func (l Load) withDefaults() Load {
	l.HeadSeries = max(l.HeadSeries, l.Series)
	l.TextBytes = cmp.Or(l.TextBytes, 100)
	l.WALBytesPerSample = cmp.Or(l.WALBytesPerSample, 4.6)

	return l
}

// Disk is what a server's data folder needs, in bytes, each part at its largest.
type Disk struct {
	WAL        int64 `json:"wal"`
	HeadChunks int64 `json:"headChunks"`

	// Headroom is two blocks of the longest range: a block is deleted only when all
	// of it has expired, and a merge is written before its sources are deleted.
	Headroom int64 `json:"headroom"`

	// Peak is the three above and the blocks together: the disk to provision.
	Peak int64 `json:"peak"`
}

// headChunkExtra is what a chunk takes in the head's files beyond what it takes
// in a block: its series' reference, and its first and last time.
const headChunkExtra = chunks.SeriesRefSize + 2*chunks.MintMaxtSize

// Disk returns the disk for the load, given the blocks of one retention of it.
func (l Load) Disk(blocks Blocks) Disk {
	l = l.withDefaults()

	// Series records are counted uncompressed; they are a few percent of the log.
	wal := peakWAL(l.SamplesPerSecond*l.WALBytesPerSample*HeadRange.Seconds()) + float64(l.HeadSeries)*l.TextBytes

	// A file of head chunks goes when its last chunk is in a block. Small heads
	// start a file only once a range, and so keep two ranges.
	headChunks := min(2*blocks.headChunks, blocks.headChunks*float64(HeadWindow)/float64(HeadRange)+chunks.MaxHeadChunkFileSize)

	disk := Disk{WAL: round(wal), HeadChunks: round(headChunks), Headroom: round(2 * blocks.fullBlock)}
	disk.Peak = blocks.Bytes.Total + disk.WAL + disk.HeadChunks + disk.Headroom

	return disk
}

// peakWAL returns the most bytes of samples in a log that grows by perRange in
// each head range. After writing a block, the server starts a new segment and
// drops the older two thirds of the others, if that is at least two. So a long
// log holds 3 hours at its peak, and a log of one segment a block holds 9.
func peakWAL(perRange float64) float64 {
	const rangesToSettle = 12

	var bytes, segments, peak float64

	written := perRange * float64(HeadWindow) / float64(HeadRange) // before the first block

	for range rangesToSettle {
		bytes += written
		segments += math.Ceil(written / wlog.DefaultSegmentSize)
		peak = max(peak, bytes)

		if last := math.Floor((segments - 2) * 2 / 3); last > 0 {
			bytes -= bytes * (last + 1) / segments
			segments -= last + 1
		}

		written = perRange
	}

	return peak
}

// WALBytesPerSample returns what a sample takes in the write-ahead log, for a
// scrape of so many series whose values, in the order of the scrape, value gives.
// It runs the server's encoder and compression, over stretches of a long scrape.
func WALBytesPerSample(series int64, value func(i int64) float64) float64 {
	const (
		stretches    = 32
		stretch      = 5000 // samples: about what Snappy compresses at a time
		recordHeader = 7
	)

	if series <= 0 {
		return 0
	}

	samples := make([]record.RefSample, min(series, stretches*stretch))
	skipped := (series - int64(len(samples))) / (stretches - 1)

	for n := range samples {
		i := int64(n) + int64(n/stretch)*skipped
		samples[n] = record.RefSample{Ref: chunks.HeadSeriesRef(i + 1), V: value(i)}
	}

	var encoder record.Encoder

	plain := encoder.Samples(samples, nil)

	// The log stores a record as it is when compression fails or does not help.
	size := len(plain)
	if packed, err := compression.Encode(compression.Snappy, plain, nil); err == nil {
		size = min(size, len(packed))
	}

	return float64(size+recordHeader) / float64(len(samples))
}

// Memory is a server's memory in bytes, without what queries and rules take.
type Memory struct {
	Heap int64 `json:"heap"` // live heap some minutes after the start
	Low  int64 `json:"low"`  // resident at least
	High int64 `json:"high"` // resident with a full head, just before a garbage collection
}

// Fitted to the real server by BenchmarkServerMemory and BenchmarkHeadAgeing,
// whose figures are in docs/measurements.md.
const (
	idleHeap        = 10.3e6 // bytes of a server with no series
	idleResident    = 64e6
	chunkWriterHeap = 9.5e6 // from the first full chunk on: a write buffer, and the chunks that wait in it
	heapPerSeries   = 920   // in the head and the scrape cache
	heapPerTextByte = 3.15  // labels are held by both
	agedPerSeries   = 260   // added by the time the head is full
	residentPerHeap = 2.25  // at most: the collector lets the heap grow by 75%, and scrapes leave garbage
)

// Memory returns the memory of a server that scrapes the load.
func (l Load) Memory() Memory {
	l = l.withDefaults()

	young := heapPerSeries + heapPerTextByte*l.TextBytes
	heap := chunkWriterHeap + float64(l.Series)*young
	aged := chunkWriterHeap + float64(l.HeadSeries)*(young+agedPerSeries)

	return Memory{
		Heap: round(idleHeap + heap),
		Low:  round(idleResident + heap),
		High: round(idleResident + residentPerHeap*(idleHeap+aged)),
	}
}

// Month is the time that a bill covers.
const Month = 30 * 24 * time.Hour
