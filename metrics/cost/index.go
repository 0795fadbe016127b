package cost

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/chunks"
)

// Sizes in a block's files, as tsdb/docs/format gives them.
const (
	checksumSize    = 4
	indexHeaderSize = 5
	tableFrameSize  = 4 + 4 + checksumSize // length, count and checksum of a table or a postings list
	postingSize     = 4
	contentsSize    = 6*8 + checksumSize
	entryAlignment  = 16
	segmentRoom     = chunks.DefaultChunkSegmentSize - chunks.SegmentHeaderSize
)

// A blockSize is the size of one block or a sum of them. Sizes are floats
// because weights are; with whole weights they are exact.
type blockSize struct {
	chunks, index       float64
	samples, chunkCount float64
	byMetric            []float64 // by the symbol of the metric's name
}

func (s *blockSize) add(other blockSize) {
	s.chunks += other.chunks
	s.index += other.index
	s.samples += other.samples

	for i, bytes := range other.byMetric {
		s.byMetric[i] += bytes
	}
}

// trim keeps a share of the block's samples. The index hardly depends on it.
func (s *blockSize) trim(share float64) {
	s.chunks *= share
	s.samples *= share
	s.chunkCount *= share
}

// A symbol is a label's name or value.
type symbol struct {
	text   string
	copies float64 // symbols that it stands for
}

// A pair is a label's name and value, by their symbols: one postings list.
type pair struct {
	name, value int32
	copies      float64
}

// An indexed series has its labels resolved.
type indexed struct {
	*Appender

	pairs  []int32
	metric int32

	// The starts of its first and last chunk. Where series come and go, most are
	// in none of a block's pieces, and these say so without a look at the chunks.
	earliest, latest int64
}

// mayTouch reports false only if the series has no chunk in or just after any of the pieces.
func (s *indexed) mayTouch(pieces []piece) bool {
	for _, p := range pieces {
		if s.earliest < max(p.to, p.seen) && s.latest >= p.from {
			return true
		}
	}

	return false
}

// An indexer computes the size of blocks over one set of series. Series, symbols
// and pairs are in the index's order, in which an item's offset, and so the
// width of each varint that refers to it, follows from the weight before it.
type indexer struct {
	series  []indexed
	symbols []symbol
	pairs   []pair
}

func newIndexer(series []*Appender, projection Projection) (*indexer, error) {
	slices.SortFunc(series, func(a, b *Appender) int { return labels.Compare(a.labels, b.labels) })

	pairIDs := map[labels.Label]int32{}

	for i, s := range series {
		if i > 0 && labels.Equal(s.labels, series[i-1].labels) {
			return nil, fmt.Errorf("series %s is given twice", s.labels)
		}

		s.labels.Range(func(l labels.Label) { pairIDs[l] = 0 })
	}

	var x indexer

	symbolIDs := x.internSymbols(pairIDs, projection)
	sorted := slices.SortedFunc(maps.Keys(pairIDs), func(a, b labels.Label) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Value, b.Value))
	})

	for i, l := range sorted {
		pairIDs[l] = int32(i)
		x.pairs = append(x.pairs, pair{name: symbolIDs[l.Name], value: symbolIDs[l.Value], copies: projection.copiesOf(l)})
	}

	x.series = make([]indexed, len(series))

	for i, s := range series {
		pairs := make([]int32, 0, s.labels.Len())
		s.labels.Range(func(l labels.Label) { pairs = append(pairs, pairIDs[l]) })
		x.series[i] = indexed{Appender: s, pairs: pairs, metric: symbolIDs[s.labels.Get(model.MetricNameLabel)]}

		if len(s.chunks) > 0 {
			x.series[i].earliest, x.series[i].latest = s.chunks[0].first, s.chunks[len(s.chunks)-1].first
		}
	}

	return &x, nil
}

// copiesOf returns how many of a label's values this one stands for.
func (p Projection) copiesOf(l labels.Label) float64 {
	return cmp.Or(p.Exceptions[l], p.Values[l.Name], 1)
}

// internSymbols fills the symbol table, whose first is always the empty string.
func (x *indexer) internSymbols(pairs map[labels.Label]int32, projection Projection) map[string]int32 {
	copies := map[string]float64{"": 1}

	for l := range pairs {
		copies[l.Name] = max(copies[l.Name], 1)
		copies[l.Value] = max(copies[l.Value], projection.copiesOf(l))
	}

	ids := make(map[string]int32, len(copies))

	for i, text := range slices.Sorted(maps.Keys(copies)) {
		ids[text] = int32(i)
		x.symbols = append(x.symbols, symbol{text: text, copies: copies[text]})
	}

	return ids
}

// size returns the size of the block that holds the pieces.
func (x *indexer) size(pieces []piece) blockSize {
	size := blockSize{byMetric: make([]float64, len(x.symbols))}
	series := x.near(pieces)
	symbolBytes, referenceSizes := x.symbolTable(series, pieces)
	postings := make([]float64, len(x.pairs))

	var entryBytes, lastPadding, seriesCount float64

	for _, s := range series {
		run := s.run(pieces)
		if run.count == 0 {
			continue
		}

		// Of the series that s stands for, take the one in the middle.
		offset := size.chunks + float64(run.stored)*max(s.weight-1, 0)/2
		entry := uvarintSize(uint64(len(s.pairs))) + uvarintSize(uint64(run.count)) + uvarintSize(chunkReference(offset)) + run.listed

		for _, id := range s.pairs {
			entry += int(referenceSizes[x.pairs[id].name] + referenceSizes[x.pairs[id].value])
			postings[id] += s.weight
		}

		entry += uvarintSize(uint64(entry)) + checksumSize
		padded := alignUp(float64(entry), entryAlignment)

		entryBytes += s.weight * padded
		lastPadding = padded - float64(entry)
		seriesCount += s.weight
		size.chunks += s.weight * float64(run.stored)
		size.samples += s.weight * float64(run.samples)
		size.chunkCount += s.weight * float64(run.count)
		size.byMetric[s.metric] += s.weight * (float64(run.stored) + padded + postingSize*float64(len(s.pairs)+1))
	}

	postingsStart := alignUp(alignUp(indexHeaderSize+symbolBytes, entryAlignment)+entryBytes-lastPadding, postingSize)
	size.index = x.postingsEnd(postingsStart, seriesCount, postings) + contentsSize
	size.chunks += chunks.SegmentHeaderSize * math.Ceil(size.chunks/segmentRoom)

	return size
}

// near returns the series that may have a part in a block of the pieces.
func (x *indexer) near(pieces []piece) []*indexed {
	var series []*indexed

	for i := range x.series {
		if x.series[i].mayTouch(pieces) {
			series = append(series, &x.series[i])
		}
	}

	return series
}

// symbolTable returns the table's bytes, and those of a reference to each symbol.
func (x *indexer) symbolTable(series []*indexed, pieces []piece) (float64, []uint8) {
	used := make([]bool, len(x.symbols))
	used[0] = true

	for _, s := range series {
		if slices.ContainsFunc(pieces, func(p piece) bool { return len(s.within(p.from, p.seen)) > 0 }) {
			for _, id := range s.pairs {
				used[x.pairs[id].name] = true
				used[x.pairs[id].value] = true
			}
		}
	}

	referenceSizes := make([]uint8, len(x.symbols))
	bytes, rank := float64(tableFrameSize), 0.0

	for i, s := range x.symbols {
		if used[i] {
			referenceSizes[i] = uint8(uvarintSize(uint64(rank + s.copies/2)))
			bytes += s.copies * float64(stringSize(s.text))
			rank += s.copies
		}
	}

	return bytes, referenceSizes
}

// postingsEnd returns where the postings lists and their offset table end.
func (x *indexer) postingsEnd(start, seriesCount float64, postings []float64) float64 {
	// The first list has every series, under an empty name and value.
	table := float64(tableFrameSize + 1 + 2*stringSize("") + uvarintSize(uint64(start)))
	offset := start + tableFrameSize + postingSize*seriesCount

	for id, p := range x.pairs {
		if postings[id] == 0 {
			continue
		}

		lists := p.copies*tableFrameSize + postingSize*postings[id]
		middle := offset + lists*(p.copies-1)/p.copies/2

		table += p.copies * float64(1+stringSize(x.symbols[p.name].text)+stringSize(x.symbols[p.value].text)+uvarintSize(uint64(middle)))
		offset += lists
	}

	return offset + table
}

// A run is one series' chunks in one block.
type run struct {
	count, samples int
	stored         int // bytes in the chunk files
	listed         int // bytes in the series' index entry, but for the first chunk's reference
}

func (a *Appender) run(pieces []piece) run {
	var (
		r          run
		lastTime   int64
		lastStored int
	)

	for _, p := range pieces {
		for _, c := range a.within(p.from, p.to) {
			first := c.first + p.shift

			if r.count == 0 {
				r.listed += varintSize(first)
			} else {
				r.listed += uvarintSize(uint64(first-lastTime)) + varintSize(int64(lastStored))
			}

			lastTime, lastStored = first+int64(c.span), c.stored()
			r.listed += uvarintSize(uint64(c.span))
			r.stored += lastStored
			r.samples += int(c.samples)
			r.count++
		}
	}

	return r
}

// chunkReference returns the reference to the chunk that follows so many bytes of
// chunks: its segment file's number, and its place in that file.
func chunkReference(offset float64) uint64 {
	return uint64(offset/segmentRoom)<<32 | uint64(math.Mod(offset, segmentRoom)+chunks.SegmentHeaderSize)
}

func stringSize(text string) int {
	return uvarintSize(uint64(len(text))) + len(text)
}

func alignUp(offset, alignment float64) float64 {
	return math.Ceil(offset/alignment) * alignment
}
