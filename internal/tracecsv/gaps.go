package tracecsv

import (
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"
)

// A Gap is a time for which points were due and none was recorded.
type Gap struct {
	// After is when the first of them was due, from the earliest point. The next point comes Length later.
	After, Length time.Duration
}

// findGaps takes the usual time between rows to be their median. There is a gap where a row has
// no value, and where two points are over one and a half times the usual time apart.
func (s *Series) findGaps(blankAt []time.Duration) {
	slices.Sort(blankAt)

	rowsAt := slices.Clone(blankAt)
	for _, point := range s.Points {
		rowsAt = append(rowsAt, point.After)
	}

	usual := medianDistance(rowsAt)

	for i, point := range s.Points {
		due := point.After

		if i > 0 && point.After-s.Points[i-1].After > usual+usual/2 {
			due = s.Points[i-1].After + usual
		}

		for ; len(blankAt) > 0 && blankAt[0] <= point.After; blankAt = blankAt[1:] {
			if blankAt[0] < 0 {
				s.blankEnds++
			} else {
				due = min(due, blankAt[0])
			}
		}

		if due < point.After {
			s.Gaps = append(s.Gaps, Gap{After: due, Length: point.After - due})
		}
	}

	s.blankEnds += len(blankAt)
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

// Cautions returns a sentence for each thing, other than its gaps, that a user of the series should know.
func (s *Series) Cautions() (cautions []string) {
	if s.blankEnds > 0 {
		cautions = append(cautions, fmt.Sprintf("the rows without a value at the start and the end (%d) are left out", s.blankEnds))
	}

	if s.looksLikeEvents() {
		cautions = append(cautions, "every value is 1 and the rows come at uneven times, as in a log of requests, "+
			"but they are read as a constant load of 1; to count each row as one arrival, turn on the events setting")
	}

	return cautions
}

func (s *Series) looksLikeEvents() bool {
	if s.events || slices.ContainsFunc(s.Points, func(p Point) bool { return p.Value != 1 }) {
		return false
	}

	uneven := s.rows > len(s.Points)
	for i := 2; i < len(s.Points) && !uneven; i++ {
		uneven = s.Points[i].After-s.Points[i-1].After != s.Points[1].After
	}

	return uneven
}
