package reduce

import (
	"math"
	"slices"

	"github.com/watchbill/watchbill/metrics/cost"
)

const (
	// A gauge oscillates where so many cycles in a row are alike to within likeness, in height and in length.
	leastCycles = 4
	likeness    = 0.25

	// After reduction, swings of at least half the height count. With intactShare
	// of them the oscillation is as it was, and with fewer than leastSwings it is hidden.
	intactShare = 0.8
	leastSwings = 3
)

// An OscillationLoss counts the gauges that oscillate in the full data by how they look after reduction.
type OscillationLoss struct {
	Visible int `json:"visible"`

	// Distorted still swing, but at a false, longer period.
	Distorted int `json:"distorted"`

	// Hidden look flat, or are gone.
	Hidden int `json:"hidden"`
}

func (l *OscillationLoss) add(other OscillationLoss) {
	l.Visible += other.Visible
	l.Distorted += other.Distorted
	l.Hidden += other.Hidden
}

// An Example is an oscillating series, and how it looks at longer intervals.
type Example struct {
	Series string `json:"series"`

	// Views has the full data first.
	Views []View `json:"views"`
}

// A View is the samples that an option keeps of an [Example].
type View struct {
	Option  string    `json:"option"`
	Looks   string    `json:"looks"`   // visible, distorted or hidden
	Seconds []float64 `json:"seconds"` // from the start of the data
	Values  []float64 `json:"values"`
}

// An oscillation is a series' longest stretch of like cycles. It has no swings if there is none.
type oscillation struct {
	from, to int64
	height   float64
	swings   int // up or down, of at least half the height
}

// A turn is where a series stops rising and falls, or the reverse.
type turn struct {
	at    int64
	value float64
}

// turnsOf returns the turns from one time to another, with both ends, leaving out swings of less than least.
func turnsOf(series cost.Series, from, to int64, least float64) []turn {
	var turns []turn

	direction := 0.0
	first, _ := slices.BinarySearch(series.Times, from)

	for i := first; i < len(series.Times) && series.Times[i] <= to; i++ {
		next := turn{at: series.Times[i], value: series.Values[i]}
		if !finite(next.value) {
			continue
		}
		if len(turns) == 0 {
			turns = append(turns, next)
		}

		change := next.value - turns[len(turns)-1].value
		if change*direction > 0 {
			turns[len(turns)-1] = next
		} else if change != 0 && math.Abs(change) >= least {
			turns, direction = append(turns, next), change
		}
	}

	return turns
}

func findOscillation(series cost.Series) oscillation {
	turns := turnsOf(series, math.MinInt64, math.MaxInt64, 0)

	var longest []turn

	// A cycle has two swings, or four if it has a lesser peak within it.
	for _, cycle := range []int{2, 4} {
		first := 0

		for i := cycle + 1; i < len(turns); i++ {
			if !alike(turns[i-1], turns[i], turns[i-cycle-1], turns[i-cycle]) {
				first = i - cycle
			} else if i-first >= leastCycles*cycle && i-first >= len(longest) {
				longest = turns[first : i+1]
			}
		}
	}

	if longest == nil {
		return oscillation{}
	}

	found := oscillation{from: longest[0].at, to: longest[len(longest)-1].at}
	for i := 1; i < len(longest); i++ {
		found.height = max(found.height, math.Abs(longest[i].value-longest[i-1].value))
	}
	found.swings = found.swingsIn(series)

	return found
}

// alike compares the swing from a to b with that from c to d.
func alike(a, b, c, d turn) bool {
	near := func(x, y float64) bool { return math.Abs(x-y) <= likeness*max(math.Abs(x), math.Abs(y)) }

	return near(b.value-a.value, d.value-c.value) && near(float64(b.at-a.at), float64(d.at-c.at))
}

func (o oscillation) swingsIn(series cost.Series) int {
	return max(0, len(turnsOf(series, o.from, o.to, o.height/2))-1)
}

// seenIn says how the oscillation looks in a reduced series.
func (o oscillation) seenIn(series cost.Series) OscillationLoss {
	switch swings := o.swingsIn(series); {
	case float64(swings) >= intactShare*float64(o.swings):
		return OscillationLoss{Visible: 1}
	case swings >= leastSwings:
		return OscillationLoss{Distorted: 1}
	default:
		return OscillationLoss{Hidden: 1}
	}
}

func (t reduced) oscillations() OscillationLoss {
	var loss OscillationLoss

	for _, series := range t.oldest() {
		for _, member := range series.members {
			if member.oscillation.swings > 0 {
				loss.add(member.oscillation.seenIn(series.Series))
			}
		}
	}

	loss.Hidden = -loss.Visible - loss.Distorted
	for _, series := range t.series {
		if series.oscillation.swings > 0 {
			loss.Hidden++
		}
	}

	return loss
}

// example shows the longest oscillation under each option that only lengthens the interval.
func (s *study) example(options []Option) *Example {
	const shownSamples = 24

	var longest *source

	for _, m := range s.metrics {
		for _, series := range m.series {
			if m.scraped && !m.unused && !m.ended && series.oscillation.swings > 0 &&
				(longest == nil || series.oscillation.swings > longest.oscillation.swings) {
				longest = series
			}
		}
	}

	if longest == nil {
		return nil
	}

	example := &Example{Series: longest.Labels.String()}
	found := longest.oscillation
	until := min(found.to, found.from+shownSamples*longest.interval.Milliseconds())

	for _, option := range options {
		if option.Name != (plan{interval: option.plan.interval}).name() {
			continue
		}

		series := newResampler(s.Start, option.plan.interval).resample(longest)
		view := View{Option: option.Name, Looks: found.seenIn(series).word(), Seconds: []float64{}, Values: []float64{}}

		for i, at := range series.Times {
			if found.from <= at && at <= until && finite(series.Values[i]) {
				view.Seconds, view.Values = append(view.Seconds, float64(at-s.Start)/1000), append(view.Values, series.Values[i])
			}
		}

		example.Views = append(example.Views, view)
	}

	return example
}

// word names the state of a single oscillation.
func (l OscillationLoss) word() string {
	switch {
	case l.Visible > 0:
		return "visible"
	case l.Distorted > 0:
		return "distorted"
	default:
		return "hidden"
	}
}
