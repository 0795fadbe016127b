package tracecsv

import (
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"
)

// A Gap is a time for which points were due and none was recorded.
type Gap struct {
	// After is when the first of them was due, from the earliest row. The next point, or the end, comes Length later.
	After, Length time.Duration
}

// findGaps takes the usual time between rows to be their median. There is a gap where a row has
// no value, and where two points are over one and a half times the usual time apart. It also sets the length.
func (s *Series) findGaps() {
	rowsAt := slices.Clone(s.blanks)
	for _, point := range s.Points {
		rowsAt = append(rowsAt, point.After)
	}

	usual, blanks := medianDistance(rowsAt), s.blanks
	s.Length = s.lastRow() + max(usual, 1)

	// The end closes a gap as a point does.
	for i, point := range append(slices.Clip(s.Points), Point{After: s.Length}) {
		due := point.After

		if i > 0 && usual > 0 && point.After-s.Points[i-1].After > usual+usual/2 {
			due = s.Points[i-1].After + usual
		}

		for ; len(blanks) > 0 && blanks[0] <= point.After; blanks = blanks[1:] {
			due = min(due, blanks[0])
		}

		if due < point.After {
			s.Gaps = append(s.Gaps, Gap{After: due, Length: point.After - due})
		}
	}
}

// lastRow returns the time of the latest row, with a value or without.
func (s *Series) lastRow() time.Duration {
	last := s.Points[len(s.Points)-1].After
	if len(s.blanks) > 0 {
		last = max(last, s.blanks[len(s.blanks)-1])
	}

	return last
}

// medianDistance returns the lower median of the distances between neighbouring times, which it overwrites.
func medianDistance(times []time.Duration) time.Duration {
	slices.Sort(times)

	times = slices.Compact(times)
	if len(times) < 2 {
		return 0
	}

	distances := times[:len(times)-1]
	for i := range distances {
		distances[i] = times[i+1] - times[i]
	}

	slices.Sort(distances)

	return distances[(len(distances)-1)/2]
}

// DescribeGaps says how many gaps there are and where the longest is, or nothing if there is none.
func (s *Series) DescribeGaps() string {
	var (
		total   time.Duration
		longest Gap
	)

	for _, gap := range s.Gaps {
		total += gap.Length

		if gap.Length > longest.Length {
			longest = gap
		}
	}

	from := s.Start.Add(longest.After).Format(time.DateTime + " MST")

	switch len(s.Gaps) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("1 gap of %s, from %s", model.Duration(total), from)
	default:
		return fmt.Sprintf("%d gaps of %s in all, the longest %s from %s",
			len(s.Gaps), model.Duration(total), model.Duration(longest.Length), from)
	}
}

// Caution returns a warning if the file looks like a log of requests and was not read as one, and otherwise nothing.
func (s *Series) Caution() string {
	const advice = "; to count each row as one arrival, set events in a trace, or --events with --load"

	switch {
	case s.options.Events || s.options.Fixed:
		return ""
	case !slices.ContainsFunc(s.Points, func(p Point) bool { return p.Value != 1 }) && s.isUneven():
		return "every value is 1 and the rows come at uneven times, as in a log of requests, but they are read as a constant load of 1" + advice
	case s.isRandom():
		return "the rows come at random times, as in a log of requests, but their values are read as the load" + advice
	default:
		return ""
	}
}

func (s *Series) isUneven() bool {
	uneven := s.rows > len(s.Points)
	for i := 2; i < len(s.Points) && !uneven; i++ {
		uneven = s.Points[i].After-s.Points[i-1].After != s.Points[1].After-s.Points[0].After
	}

	return uneven && len(s.blanks) == 0
}

// isRandom reports whether a gap follows over a quarter of the points. Among independent arrivals, one follows 35% of them.
func (s *Series) isRandom() bool {
	const leastGaps = 10

	return len(s.blanks) == 0 && len(s.Gaps) >= leastGaps && len(s.Gaps)*4 > len(s.Points)
}
