package cost

import (
	"slices"
	"time"
)

// HeadRange is the time that one block from the head covers. Ranges are aligned
// to the Unix epoch, and no chunk crosses from one to the next.
const HeadRange = 2 * time.Hour

// HeadWindow is the most time that the head holds: on passing it, the server
// writes the oldest range out.
const HeadWindow = HeadRange * 3 / 2

const (
	headRange  = int64(HeadRange / time.Millisecond)
	headWindow = int64(HeadWindow / time.Millisecond)
)

// LongestBlock returns the longest range to which a server with the given
// retention compacts: 2 hours times a power of 3, within a tenth of the
// retention and 31 days.
func LongestBlock(retention time.Duration) time.Duration {
	limit := min(retention/10, 31*24*time.Hour)
	longest := HeadRange

	for 3*longest <= limit {
		longest *= 3
	}

	return longest
}

// A block is the time that a block covers.
type block struct {
	first int64 // its first sample, which is seldom the start of a range
	end   int64 // the end of its last head range
	seen  int64 // its symbols are those of every series that the head held by this time
}

// compact returns the blocks, oldest first, that are left when the head has
// written one for each of the given first samples.
func compact(firsts []int64, retention time.Duration) []block {
	longest := LongestBlock(retention).Milliseconds()

	var blocks []block

	for _, first := range firsts {
		newest := block{first: first, end: rangeEnd(first), seen: first + headWindow}

		blocks = slices.DeleteFunc(blocks, func(b block) bool {
			return newest.end-b.end >= retention.Milliseconds()
		})

		// The planner leaves the newest block alone.
		for from, to := nextMerge(blocks, longest); from < to; from, to = nextMerge(blocks, longest) {
			merged := blocks[to-1]
			merged.first = blocks[from].first
			blocks = slices.Replace(blocks, from, to, merged)
		}

		blocks = append(blocks, newest)
	}

	return blocks
}

// nextMerge returns the run of blocks that the server's planner merges next, or
// an empty one. The blocks of one aligned range merge if they fill it to the
// millisecond, or once a later block exists. As a block starts at its first
// sample, it is nearly always the latter.
func nextMerge(blocks []block, longest int64) (from, to int) {
	for width := 3 * headRange; width <= longest; width *= 3 {
		for from = 0; from < len(blocks); from = max(to, from+1) {
			limit := alignDown(blocks[from].first, width) + width

			to = from
			for to < len(blocks) && blocks[to].end <= limit {
				to++
			}

			if to-from > 1 && (to < len(blocks) || blocks[to-1].end-blocks[from].first == width) {
				return from, to
			}
		}
	}

	return 0, 0
}

func alignDown(t, width int64) int64 {
	return t - (t%width+width)%width
}

func rangeStart(t int64) int64 {
	return alignDown(t, headRange)
}

func rangeEnd(t int64) int64 {
	return rangeStart(t) + headRange
}
