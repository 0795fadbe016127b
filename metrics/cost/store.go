package cost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/prometheus/model/labels"
)

// ErrTooLarge is returned for blocks whose bytes or samples do not fit an int64.
var ErrTooLarge = errors.New("more than 4 exabytes or 4e18 samples")

// A Store gathers series to be priced together. It holds their labels, and 16
// bytes for each chunk of about 120 samples. The zero Store is empty and ready.
type Store struct {
	mutex  sync.Mutex
	series []*Appender
}

// Add adds a series that stands for weight series like it, 1 for only itself,
// and returns what takes its samples. It is safe for concurrent use.
func (s *Store) Add(series labels.Labels, weight float64) *Appender {
	appender := &Appender{labels: series, weight: weight}

	s.mutex.Lock()
	defer s.mutex.Unlock()

	s.series = append(s.series, appender)

	return appender
}

// A Projection says what a Store's series stand for, beyond their weights.
// The zero Projection prices them as they are.
type Projection struct {
	// Values gives, by label name, how many values each value in the Store stands
	// for. When one pod stands for 50, its series weigh 50 and "pod" has 50 here.
	Values map[string]float64
	// Exceptions gives that number for single values, in a sample whose weights are far from even.
	Exceptions map[labels.Label]float64

	// Measured is the time that the samples cover and Span the time to price, both
	// from the start of the first sample's head range. If Span is the longer,
	// Measured must be a multiple of HeadRange, and the rest of Span repeats about
	// the last three quarters of it. Series that come and go are undercounted unless
	// that stretch is at least LongestBlock.
	Measured, Span time.Duration

	// Repeated, unless 0, is how much of the end of Measured is repeated, in place
	// of about three quarters. It must be a multiple of HeadRange.
	Repeated time.Duration
}

// Blocks returns what a server with the given retention keeps of the samples.
// No Appender may be in use meanwhile.
func (s *Store) Blocks(retention time.Duration, projection Projection) (Blocks, error) {
	return s.BlocksContext(context.Background(), retention, projection)
}

// BlocksContext is [Store.Blocks], but stops when ctx ends. Years of blocks can take many seconds.
func (s *Store) BlocksContext(ctx context.Context, retention time.Duration, projection Projection) (Blocks, error) {
	if retention <= 0 {
		return Blocks{}, fmt.Errorf("retention %s is not positive", retention)
	}

	index, err := newIndexer(s.series, projection)
	if err != nil {
		return Blocks{}, err
	}

	line, err := newTimeline(s.series, projection)
	if err != nil {
		return Blocks{}, err
	}

	var (
		result  Blocks
		sum     = blockSize{byMetric: make([]float64, len(index.symbols))}
		longest = float64(LongestBlock(retention).Milliseconds())
	)

	for _, b := range compact(line.firsts, retention) {
		if err := ctx.Err(); err != nil {
			return Blocks{}, err
		}

		size := index.size(line.pieces(b))
		covered := float64(min(b.end, line.end) - rangeStart(b.first))

		if line.repeats() && b.end > line.end {
			size.trim(covered / float64(b.end-rangeStart(b.first)))
		}

		sum.add(size)
		result.Count++
		result.LargestIndex = max(result.LargestIndex, round(size.index))

		// The few samples of a range just begun are mostly chunk headers, which are no rate to scale up.
		if covered >= float64(headRange)/2 || result.Count == 1 {
			result.fullBlock = max(result.fullBlock, size.chunks*longest/covered+size.index)
			result.headChunks = max(result.headChunks, (size.chunks+size.chunkCount*headChunkExtra)*float64(headRange)/covered)
		}
	}

	if max(sum.chunks+sum.index, sum.samples) > 4e18 {
		return Blocks{}, ErrTooLarge
	}

	result.Bytes = Bytes{Chunks: round(sum.chunks), Index: round(sum.index), Total: round(sum.chunks) + round(sum.index)}
	result.Samples = round(sum.samples)
	result.ByMetric = shareOut(sum, index.symbols)
	result.Drift = line.drift(s.series, sum.chunks)

	return result, nil
}

// shareOut gives each metric its own bytes and a like share of the common ones.
func shareOut(sum blockSize, symbols []symbol) map[string]int64 {
	var owned float64

	for _, bytes := range sum.byMetric {
		owned += bytes
	}

	shares := map[string]int64{}

	for i, bytes := range sum.byMetric {
		if bytes > 0 {
			shares[symbols[i].text] = round(bytes / owned * (sum.chunks + sum.index))
		}
	}

	return shares
}

// A timeline maps the time to be priced onto the time that has samples.
type timeline struct {
	firsts []int64 // the first sample of each head range that has any
	end    int64   // of the time to be priced

	// Time from measured on repeats [measured-cycle, measured). No cycle, no repeat.
	measured, cycle int64
}

func newTimeline(series []*Appender, projection Projection) (timeline, error) {
	var (
		line    = timeline{end: math.MinInt64}
		firstIn = map[int64]int64{}
	)

	for _, s := range series {
		end := int64(math.MinInt64)

		for _, c := range s.chunks {
			if c.first >= end {
				end = rangeEnd(c.first)
				if first, ok := firstIn[end]; !ok || c.first < first {
					firstIn[end] = c.first
				}
			}
		}

		if len(s.chunks) > 0 {
			line.end = max(line.end, s.last+max(s.step, 1))
		}
	}

	line.firsts = slices.Sorted(maps.Values(firstIn))

	if projection.Span <= projection.Measured || len(line.firsts) == 0 {
		return line, nil
	}

	if projection.Measured <= 0 || projection.Measured%HeadRange != 0 {
		return timeline{}, fmt.Errorf("project from %s of samples: need a multiple of %s", projection.Measured, HeadRange)
	}

	if projection.Repeated < 0 || projection.Repeated > projection.Measured || projection.Repeated%HeadRange != 0 {
		return timeline{}, fmt.Errorf("repeat %s of %s of samples: need a part of them that is a multiple of %s",
			projection.Repeated, projection.Measured, HeadRange)
	}

	start := rangeStart(line.firsts[0])
	line.end = start + projection.Span.Milliseconds()
	line.measured = start + projection.Measured.Milliseconds()
	line.cycle = cmp.Or(projection.Repeated.Milliseconds(), settledRanges(int64(projection.Measured/HeadRange))*headRange)
	line.firsts = slices.DeleteFunc(line.firsts, func(t int64) bool { return t >= line.measured })

	for t := line.measured; t < line.end; t += headRange {
		source := line.source(t)
		if first, ok := firstIn[source+headRange]; ok {
			line.firsts = append(line.firsts, first+t-source)
		}
	}

	return line, nil
}

// settledRanges returns how many of the last measured ranges to repeat. Young
// series are untypical, so the first quarter is left out. Whole 6-hour stretches
// are preferred, as schedules tend to divide them.
func settledRanges(measured int64) int64 {
	settled := max(1, measured-max(1, measured/4))
	if settled > 3 {
		settled -= settled % 3
	}

	return settled
}

func (l timeline) repeats() bool {
	return l.cycle > 0
}

// source returns the time whose samples stand for those at t.
func (l timeline) source(t int64) int64 {
	if !l.repeats() || t < l.measured {
		return t
	}

	return l.measured - l.cycle + (t-l.measured)%l.cycle
}

// A piece is a stretch of samples, [from, to), that a block holds shift later.
// The block also has the symbols of series that appear by seen.
type piece struct {
	from, to, seen, shift int64
}

func (l timeline) pieces(b block) []piece {
	var pieces []piece

	for t := rangeStart(b.first); t < b.end; {
		from := l.source(t)

		length := b.end - t
		if l.repeats() {
			length = min(length, l.measured-from)
		}

		pieces = append(pieces, piece{from: from, to: from + length, seen: from + length, shift: t - from})
		t += length
	}

	last := &pieces[len(pieces)-1]
	last.seen = b.seen - last.shift + 1

	return pieces
}

// drift compares the chunk bytes of the two halves of the repeated stretch.
func (l timeline) drift(series []*Appender, allChunks float64) float64 {
	half := l.cycle / headRange / 2 * headRange
	if half == 0 {
		return 0
	}

	var difference float64

	for _, s := range series {
		for _, c := range s.within(l.measured-half, l.measured) {
			difference += s.weight * float64(c.stored())
		}

		for _, c := range s.within(l.measured-l.cycle, l.measured-l.cycle+half) {
			difference -= s.weight * float64(c.stored())
		}
	}

	return math.Abs(difference) / float64(half) * float64(l.end-l.measured) / allChunks
}

func round(x float64) int64 {
	return int64(math.Round(x))
}
