package report

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const minute, hour, day = 60, 3600, 86400

// shows reports whether the axis has a place for value.
func (a Axis) shows(value float64) bool {
	return finite(value) && (!a.Log || value > 0)
}

// A scale is an axis that is fitted to data.
type scale struct {
	Axis

	low, high  float64
	fractional bool // some value is not a whole number

	// Ticks are evenly spaced, Spacing percent apart.
	Ticks   []tick
	Spacing float64
}

// A tick stands At a percentage of its axis.
type tick struct {
	At    float64
	Label string
}

func newScale(axis Axis) scale {
	axis.Label = Printable(axis.Label)

	return scale{Axis: axis, low: math.Inf(1), high: math.Inf(-1)}
}

func (s *scale) include(value float64) {
	s.low, s.high = min(s.low, value), max(s.high, value)
	s.fractional = s.fractional || value != math.Trunc(value)
}

// at returns the place of value, in percent of the axis.
func (s scale) at(value float64) float64 {
	if s.Log {
		value, s.low, s.high = math.Log(value), math.Log(s.low), math.Log(s.high)
	}

	return RoundTo((value-s.low)/(s.high-s.low)*100, 2)
}

// fitted returns the scale with ticks that divide it into about so many parts. With round, it grows to end at ticks.
func (s scale) fitted(parts float64, round bool) scale {
	var values []float64

	if s.Log {
		values = s.logTicks(parts)
	} else {
		// Values that differ only by errors of rounding are one value.
		if size := math.Abs(s.high); s.high-s.low <= size*1e-12 {
			s.high += max(1, size*1e-12)
		}

		values = linearTicks(s.low, s.high, s.step((s.high-s.low)/parts))
	}

	// The first and the last value may lie outside. One that is near is taken in, and an axis needs two ticks.
	first, last := values[0], values[len(values)-1]
	round = round || len(values) < 4

	if round || s.at(first) > -1 {
		s.low = first
	}

	if round || s.at(last) < 101 {
		s.high = last
	}

	for i, label := range s.labels(values) {
		if at := s.at(values[i]); at >= 0 && at <= 100 {
			s.Ticks = append(s.Ticks, tick{at, label})
		}
	}

	s.Spacing = RoundTo(min(s.at(values[1])-s.at(values[0]), 100), 2)

	return s
}

// characters returns how many the length of the axis must hold, for its labels to stand side by side.
func (s scale) characters() float64 {
	longest := 0
	for _, t := range s.Ticks {
		longest = max(longest, len(t.Label))
	}

	return float64(longest+1) * 100 / s.Spacing
}

// Crowded reports whether a phone has room only for every second label.
func (s scale) Crowded() bool { return s.characters() > narrowAxis }

// Ends returns the first and the last label, which may reach beyond the axis.
func (s scale) Ends() [2]string { return [2]string{s.Ticks[0].Label, s.Ticks[len(s.Ticks)-1].Label} }

// step returns a round distance between ticks that is about rough, or more.
func (s scale) step(rough float64) float64 {
	rough *= 0.8

	if s.Unit == UnitTime || !s.fractional && (s.Unit == UnitPlain || s.Unit == UnitBytes) {
		rough = max(rough, 1)
	}

	switch isTime := s.Unit == UnitTime || s.Unit == UnitSeconds; {
	case !isTime || rough <= 10:
		return roundUp(rough)
	case rough > 12*hour:
		return day * roundUp(max(rough/day, 1))
	default:
		steps := []float64{15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour}
		enough, _ := slices.BinarySearch(steps, rough)

		return steps[enough]
	}
}

// roundUp returns 1, 2 or 5 times a power of ten.
func roundUp(value float64) float64 {
	magnitude := math.Pow(10, math.Floor(math.Log10(value)))

	for _, factor := range []float64{1, 2, 5} {
		if factor*magnitude >= value {
			return factor * magnitude
		}
	}

	return 10 * magnitude
}

// slack absorbs the rounding in a quotient or a logarithm that should be whole.
const slack = 1e-9

// linearTicks returns multiples of step from at most low to at least high.
func linearTicks(low, high, step float64) (values []float64) {
	first := math.Floor(low/step + slack)
	for i := range max(1, int(math.Ceil(high/step-slack)-first)) + 1 {
		values = append(values, (first+float64(i))*step)
	}

	return values
}

// logTicks returns powers of ten, or for seconds of 60, from at most the lowest value to at least the highest.
func (s scale) logTicks(parts float64) (values []float64) {
	base := 10.0
	if s.Unit == UnitSeconds {
		base = minute
	}

	low, high := math.Log(s.low)/math.Log(base), math.Log(s.high)/math.Log(base)
	for _, exponent := range linearTicks(low, high, max(1, math.Ceil((high-low)/(parts+2)))) {
		values = append(values, math.Pow(base, exponent))
	}

	return values
}

// labels writes the values of ticks briefly, or in full where that would hide how they differ.
func (s scale) labels(values []float64) []string {
	brief, full := make([]string, len(values)), make([]string, len(values))
	step, enough := values[1]-values[0], true

	for i, value := range values {
		if s.Log {
			step = value
		}

		brief[i], full[i] = s.Unit.brief(value), s.Unit.full(value, step)
		blurred := s.Unit != UnitTime && brief[i] == s.Unit.brief(value+step/2)
		enough = enough && !blurred && !slices.Contains(brief[:i], brief[i])
	}

	if enough {
		return brief
	}

	return full
}

// full writes a multiple of step with all its digits.
func (u Unit) full(value, step float64) string {
	places := func(step float64) int { return max(0, int(math.Ceil(-math.Log10(step)-0.01))) }

	switch {
	case value == 0 || u == UnitTime && math.Mod(value, day) == 0 && step <= day:
		return u.brief(value)
	case u == UnitTime && step < minute:
		return time.Unix(int64(value), 0).UTC().Format(time.TimeOnly)
	case u == UnitTime && step >= day:
		return time.Unix(int64(value), 0).UTC().Format(time.DateOnly)
	case u == UnitTime:
		return u.format(value, 0)
	case value < 0:
		return "-" + u.full(-value, step)
	case u == UnitSeconds:
		return fullSeconds(value, places(step))
	case u == UnitPercent:
		return grouped(100*value, places(100*step)) + "%"
	case u == UnitMoney:
		return "$" + grouped(value, places(step))
	case u == UnitBytes:
		return grouped(value, places(step)) + " B"
	default:
		return grouped(value, places(step))
	}
}

func fullSeconds(seconds float64, places int) string {
	var parts []string

	for i, size := range []float64{day, hour, minute} {
		if seconds >= size {
			parts = append(parts, grouped(math.Floor(seconds/size), 0)+"dhm"[i:i+1])
			seconds = math.Mod(seconds, size)
		}
	}

	if rest := grouped(seconds, places); !isZero(rest) {
		parts = append(parts, rest+"s")
	}

	return strings.Join(parts, " ")
}

// brief writes a value as shortly as an axis or a bar's end needs it.
func (u Unit) brief(value float64) string {
	size := math.Abs(value)

	switch {
	case value == 0:
		return "0"
	case u == UnitMoney && value >= 1 && value == math.Trunc(value):
		return "$" + UnitPlain.brief(value)
	case u == UnitTime && math.Mod(value, day) == 0:
		return strings.TrimSuffix(u.format(value, 0), " 00:00")
	case u == UnitTime:
		return time.Unix(int64(value), 0).UTC().Format("15:04")
	case u != UnitPlain:
		return u.format(value, 0)
	case size >= 1e12:
		return strconv.FormatFloat(value, 'g', 3, 64)
	case size >= 1e9:
		return significant(value/1e9, 3) + "bn"
	case size >= 1e6:
		return significant(value/1e6, 3) + "M"
	case size >= 1000:
		return humanize.Commaf(math.Round(value))
	default:
		return significant(value, 3)
	}
}
