package report

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot"
)

const wantedTicks = 5

// shows reports whether the axis has a place for value.
func (a Axis) shows(value float64) bool {
	return finite(value) && (!a.Log || value > 0)
}

// fit sets the scale and the ticks of an axis whose range spans the data.
// With round, the range grows to the nearest ticks.
func (a Axis) fit(axis *plot.Axis, round bool) {
	axis.Label.Text = Printable(a.Label)

	var values []float64

	if a.Log {
		axis.Scale = plot.LogScale{}
		values = logTicks(axis.Min, axis.Max)
		round = round || axis.Min == axis.Max || len(values) < 4
	} else {
		if axis.Min == axis.Max {
			axis.Max++
		}

		values = a.linearTicks(axis.Min, axis.Max)
	}

	if round {
		axis.Min, axis.Max = values[0], values[len(values)-1]
	}

	var ticks plot.ConstantTicks

	for _, value := range values {
		if value >= axis.Min && value <= axis.Max {
			ticks = append(ticks, plot.Tick{Value: value, Label: a.Unit.brief(value)})
		}
	}

	axis.Tick.Marker = ticks
}

// linearTicks returns round values from at most low to at least high.
func (a Axis) linearTicks(low, high float64) []float64 {
	rough := (high - low) / wantedTicks
	magnitude := math.Pow(10, math.Floor(math.Log10(rough)))

	steps := []float64{magnitude, 2 * magnitude, 5 * magnitude, 10 * magnitude}
	if a.Unit == UnitTime || a.Unit == UnitSeconds && rough > 10 {
		steps = []float64{15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400 * math.Ceil(rough/86400)}
		if a.Unit == UnitTime {
			steps = steps[2:] // a label shows no seconds
		}
	}

	enough, _ := slices.BinarySearch(steps, 0.8*rough)
	step := steps[min(enough, len(steps)-1)]

	var values []float64

	first := math.Floor(low / step)
	for i := range int(math.Ceil(high/step)-first) + 1 {
		values = append(values, (first+float64(i))*step)
	}

	return values
}

// logTicks returns powers of ten from at most low to at least high.
func logTicks(low, high float64) []float64 {
	const slack = 1e-9 // the logarithm of a power of ten is not always whole

	first := int(math.Floor(math.Log10(low) + slack))
	last := max(first+1, int(math.Ceil(math.Log10(high)-slack)))

	var values []float64
	for exponent := first; exponent <= last; exponent++ {
		values = append(values, math.Pow10(exponent))
	}

	return values
}

// brief writes a value as shortly as an axis or a bar's end needs it.
func (u Unit) brief(value float64) string {
	size := math.Abs(value)

	switch {
	case value == 0:
		return "0"
	case u == UnitMoney && value >= 1 && value == math.Trunc(value):
		return "$" + UnitPlain.brief(value)
	case u == UnitTime && math.Mod(value, 86400) == 0:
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
