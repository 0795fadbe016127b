package cost

import (
	"math"
	"math/bits"
	"sort"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
)

const (
	samplesPerChunk = 120 // the head's aim; it cuts at twice as many at the latest
	maxChunkBits    = 8 * chunkenc.MaxBytesPerXORChunkBeforeAppend
	noWindow        = 255 // leading zeros before a chunk's value has first changed
)

// A chunk is what is kept of an XOR chunk: enough to place it and to index it.
type chunk struct {
	first   int64  // time of the first sample
	span    uint32 // to the last, which is in the same head range
	size    uint16 // encoded bytes
	samples uint16
}

// stored returns the chunk's bytes in a block: length, encoding, data, checksum.
func (c chunk) stored() int {
	return uvarintSize(uint64(c.size)) + 1 + int(c.size) + checksumSize
}

// An Appender takes the samples of one series. Different Appenders of a Store
// may be used concurrently.
type Appender struct {
	labels labels.Labels
	weight float64
	chunks []chunk // the last is the open one, up to date after each Append

	bits     int    // written to the open chunk
	cutAt    int64  // the open chunk takes no sample from this time on
	last     int64  // time of the last sample
	step     int64  // from the one before it
	value    uint64 // bits of the last sample
	leading  int    // zeros before the window in which values have been changing
	trailing int    // and after it
}

// Append adds samples. Like the server, it drops one that is no later than the
// one before. It keeps neither slice.
func (a *Appender) Append(times []int64, values []float64) {
	values = values[:len(times)]

	for i := 0; i < len(times); {
		switch {
		case len(a.chunks) > 0 && times[i] <= a.last:
			i++
		case len(a.chunks) == 0 || a.full(times[i]):
			a.cut(times[i], values[i])
			i++
		default:
			i += a.extend(times[i:], values[i:])
		}
	}
}

// ChunkBytes returns the bytes of the series' chunks so far, without its weight.
func (a *Appender) ChunkBytes() int64 {
	var total int64

	for _, c := range a.chunks {
		total += int64(c.stored())
	}

	return total
}

// full reports whether the head would start a new chunk for a sample at t.
func (a *Appender) full(t int64) bool {
	open := a.chunks[len(a.chunks)-1]

	// A quarter in, the head spreads the rest of its range evenly over chunks.
	if open.samples == samplesPerChunk/4 {
		rest := float64(rangeEnd(open.first) - open.first)

		if count := rest / (float64(open.span+1) * 4); count > 1 {
			a.cutAt = int64(float64(open.first) + rest/math.Floor(count))
		}
	}

	return t >= a.cutAt || open.samples >= 2*samplesPerChunk || a.bits > maxChunkBits
}

// cut opens a chunk with its header and first sample.
func (a *Appender) cut(t int64, v float64) {
	a.bits = 8 * (2 + varintSize(t) + 8)
	a.cutAt = rangeEnd(t)
	a.last = t
	a.value = math.Float64bits(v)
	a.leading = noWindow
	a.chunks = append(a.chunks, chunk{first: t, size: uint16(a.bits / 8), samples: 1})
}

// extend adds samples to the open chunk until the head would next think of
// cutting it, and returns how many. The first must belong in it.
//
// Nearly all of a study's time outside the simulation is spent in this loop,
// so it works on local copies of the state.
func (a *Appender) extend(times []int64, values []float64) int {
	open := &a.chunks[len(a.chunks)-1]

	room := 2*samplesPerChunk - int(open.samples)
	if open.samples < samplesPerChunk/4 {
		room = samplesPerChunk/4 - int(open.samples)
	}

	if open.samples == 1 {
		// The first step is a varint, in place of the one bit counted below.
		a.step = times[0] - a.last
		a.bits += 8*uvarintSize(uint64(a.step)) - 1
	}

	times = times[:min(room, len(times))]
	values = values[:len(times)]
	written, last, step, value, cutAt := a.bits, a.last, a.step, a.value, a.cutAt
	taken := 0

	for ; taken < len(times); taken++ {
		t := times[taken]
		if t >= cutAt || t <= last || written > maxChunkBits {
			break
		}

		written += 2 // a bit each for "same step" and "same value"

		if t-last != step {
			written += stepChangeBits(t - last - step)
			step = t - last
		}

		if next := math.Float64bits(values[taken]); next != value {
			written += a.valueChangeBits(next ^ value)
			value = next
		}

		last = t
	}

	a.bits, a.last, a.step, a.value = written, last, step, value
	open.span = uint32(last - open.first)
	open.size = uint16((written + 7) / 8)
	open.samples += uint16(taken)

	return taken
}

// stepChangeBits returns the bits, after the first, of a changed time step.
func stepChangeBits(change int64) int {
	switch {
	case -1<<13 < change && change <= 1<<13:
		return 1 + 14
	case -1<<16 < change && change <= 1<<16:
		return 2 + 17
	case -1<<19 < change && change <= 1<<19:
		return 3 + 20
	default:
		return 3 + 64
	}
}

// valueChangeBits returns the bits, after the first, of a value that differs
// from the last in the given bits. It moves the window if they do not fit in it.
func (a *Appender) valueChangeBits(flipped uint64) int {
	leading, trailing := min(bits.LeadingZeros64(flipped), 31), bits.TrailingZeros64(flipped)

	if leading >= a.leading && trailing >= a.trailing {
		return 1 + 64 - a.leading - a.trailing
	}

	a.leading, a.trailing = leading, trailing

	return 1 + 5 + 6 + 64 - leading - trailing
}

// within returns the chunks that start in [from, to).
func (a *Appender) within(from, to int64) []chunk {
	start := sort.Search(len(a.chunks), func(i int) bool { return a.chunks[i].first >= from })
	rest := a.chunks[start:]

	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].first >= to })]
}

func uvarintSize(x uint64) int {
	return (bits.Len64(x|1) + 6) / 7
}

func varintSize(x int64) int {
	return uvarintSize(uint64(x<<1) ^ uint64(x>>63))
}
