package tracecsv

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"
)

// A Grid is a series as rounds of one length see it.
type Grid struct {
	// Step is the number of rounds for which each value holds: the most that fits every row.
	Step   int64
	Values []float64
	// Missing lists the values that lie in gaps, in order.
	Missing []Span
}

// A Span is a run of a grid's values, by their indexes. It includes both ends.
type Span struct{ From, To int64 }

// Resample gives each point to its nearest round, which takes the mean of its points and holds it until the next
// round that has any. The first such value also stands for the rounds before it.
// Events are instead added up in the round that they fall in, and rounds then begin on the clock.
// A grid of more than limit values is refused.
func (s *Series) Resample(roundLength time.Duration, limit int64) (Grid, error) {
	roundOf := func(after time.Duration) int64 { return int64(after.Round(roundLength) / roundLength) }

	var step int64

	if s.options.Events {
		if roundLength < day && s.isInWholeDays() {
			return Grid{}, errors.New("the rows have dates but no time of day, so each day's events would all arrive at midnight; " +
				"write timestamps as 2024-01-31 14:05:00")
		}

		lead := s.Start.Sub(s.Start.Truncate(roundLength))
		roundOf = func(after time.Duration) int64 { return int64((lead + after) / roundLength) }
		step = 1
	}

	for _, point := range s.Points {
		step = greatestCommonDivisor(step, roundOf(point.After))
	}

	for _, blank := range s.blanks {
		step = greatestCommonDivisor(step, roundOf(blank))
	}

	// Gaps are on the grid too. A step that holds as long as the gap would hide it.
	for _, gap := range s.Gaps {
		if gap.Length >= roundLength && gap.Length < time.Duration(step)*roundLength {
			step = greatestCommonDivisor(step, roundOf(gap.After))
		}
	}

	step = max(1, step)

	count := roundOf(s.lastRow())/step + 1
	if count > limit {
		return Grid{}, fmt.Errorf("it spans %d steps of %s, which is past the limit of %d; "+
			"shorten it, use longer rounds, or look for a stray date", count, model.Duration(time.Duration(step)*roundLength), limit)
	}

	grid, points := Grid{Step: step, Values: make([]float64, count)}, s.Points
	first := roundOf(points[0].After) / step

	for i := first; i < count; i++ {
		sum, taken := 0.0, 0
		for ; taken < len(points) && roundOf(points[taken].After) == i*step; taken++ {
			sum += points[taken].Value
		}

		points = points[taken:]

		switch {
		case s.options.Events:
			grid.Values[i] = sum
		case taken == 0:
			grid.Values[i] = grid.Values[i-1]
		default:
			grid.Values[i] = sum / float64(taken)
		}
	}

	if !s.options.Events {
		for i := range first {
			grid.Values[i] = grid.Values[first]
		}
	}

	grid.markGaps(s, roundOf)

	return grid, nil
}

// markGaps lists the values that lie in a gap and have no point of their own.
func (g *Grid) markGaps(s *Series, roundOf func(time.Duration) int64) {
	next := 0 // the point that ends the gap

	for _, gap := range s.Gaps {
		for next < len(s.Points) && s.Points[next].After <= gap.After {
			next++
		}

		from, to := (roundOf(gap.After)+g.Step-1)/g.Step, int64(len(g.Values))-1
		if next > 0 {
			from = max(from, roundOf(s.Points[next-1].After)/g.Step+1)
		}

		if next < len(s.Points) {
			to = roundOf(s.Points[next].After)/g.Step - 1
		}

		if from <= to {
			g.Missing = append(g.Missing, Span{From: from, To: to})
		}
	}
}

func greatestCommonDivisor(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}

	return a
}

const day = 24 * time.Hour

func (s *Series) isInWholeDays() bool {
	hasTime := func(p Point) bool { return !s.Start.Add(p.After).Truncate(day).Equal(s.Start.Add(p.After)) }

	return len(s.Points) > 1 && !slices.ContainsFunc(s.Points, hasTime)
}
