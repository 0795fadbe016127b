package tracecsv

import (
	"fmt"
	"time"

	"github.com/prometheus/common/model"
)

// A Grid is a series as rounds of one length see it.
type Grid struct {
	// Step is the number of rounds for which each value holds: the most that fits every point.
	Step   int64
	Values []float64
	// Missing lists the values that lie in gaps, in order.
	Missing []Span
}

// A Span is a run of a grid's values, by their indexes. It includes both ends.
type Span struct{ From, To int64 }

// Resample gives each point to its nearest round, which takes the mean of its points and holds it until the next
// round that has any. Events are instead added up in the round that they fall in, and rounds then begin on the clock.
// A grid of more than limit values is refused.
func (s *Series) Resample(roundLength time.Duration, limit int64) (Grid, error) {
	roundOf := func(after time.Duration) int64 { return int64(after.Round(roundLength) / roundLength) }

	var step int64

	if s.events {
		lead := s.Start.Sub(s.Start.Truncate(roundLength))
		roundOf = func(after time.Duration) int64 { return int64((lead + after) / roundLength) }
		step = 1
	}

	for _, point := range s.Points {
		step = greatestCommonDivisor(step, roundOf(point.After))
	}

	// Gaps are on the grid too. A step that holds as long as the gap would hide it.
	for _, gap := range s.Gaps {
		if gap.Length >= roundLength && gap.Length < time.Duration(step)*roundLength {
			step = greatestCommonDivisor(step, roundOf(gap.After))
		}
	}

	step = max(1, step)

	count := roundOf(s.Points[len(s.Points)-1].After)/step + 1
	if count > limit {
		return Grid{}, fmt.Errorf("it spans %d steps of %s, which is past the limit of %d; "+
			"shorten it, use longer rounds, or look for a stray date", count, model.Duration(time.Duration(step)*roundLength), limit)
	}

	grid, points := Grid{Step: step, Values: make([]float64, count)}, s.Points

	for i := range grid.Values {
		sum, taken := 0.0, 0
		for ; taken < len(points) && roundOf(points[taken].After) == int64(i)*step; taken++ {
			sum += points[taken].Value
		}

		points = points[taken:]

		switch {
		case s.events:
			grid.Values[i] = sum
		case taken == 0:
			grid.Values[i] = grid.Values[i-1]
		default:
			grid.Values[i] = sum / float64(taken)
		}
	}

	grid.markGaps(s, roundOf)

	return grid, nil
}

// markGaps lists the values that lie in a gap and have no point of their own.
func (g *Grid) markGaps(s *Series, roundOf func(time.Duration) int64) {
	gaps := s.Gaps

	for i := 1; i < len(s.Points) && len(gaps) > 0; i++ {
		if s.Points[i].After != gaps[0].After+gaps[0].Length {
			continue
		}

		from := max(roundOf(s.Points[i-1].After)/g.Step+1, (roundOf(gaps[0].After)+g.Step-1)/g.Step)
		if to := roundOf(s.Points[i].After)/g.Step - 1; from <= to {
			g.Missing = append(g.Missing, Span{From: from, To: to})
		}

		gaps = gaps[1:]
	}
}

func greatestCommonDivisor(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}

	return a
}
