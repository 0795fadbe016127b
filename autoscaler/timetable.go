package autoscaler

import (
	"fmt"
	"slices"
	"strconv"
)

// The periods with which a schedule can repeat, in seconds. Each divides the next.
const (
	hour = 60 * 60
	day  = 24 * hour
	week = 7 * day
)

// A timetable has the seconds, in order, at which something that begins off is switched.
type timetable []int64

// switchesUpTo counts the switches at or before a second.
func (t timetable) switchesUpTo(second int64) int {
	count, _ := slices.BinarySearch(t, second+1)

	return count
}

func (t timetable) isOn(second int64) bool { return t.switchesUpTo(second)%2 == 1 }

// next returns the first switch after a second, or else the limit.
func (t timetable) next(second, limit int64) int64 {
	if i := t.switchesUpTo(second); i < len(t) {
		return min(t[i], limit)
	}

	return limit
}

// repeatsUntil returns where, up to the limit, the timetable stops repeating the period that begins at from.
func (t timetable) repeatsUntil(from, period, limit int64) int64 {
	at := from + period
	for at < limit && t.isOn(at) == t.isOn(at-period) {
		at = min(t.next(at, limit), t.next(at-period, limit)+period)
	}

	return min(at, limit)
}

// A stretch of a timetable lasts until a second, and has one expression.
type stretch struct {
	until int64
	isOn  string
}

// A timetableWriter states a timetable as comparisons of values.clock, since a ruleset has no calendar.
// It states only once what repeats every hour, day or week, so the text grows with the exceptions and not with the length.
type timetableWriter struct {
	*writer
	timetable

	name  string
	parts int
}

func (w *writer) writeTimetable(name string, t timetable, seconds int64) string {
	tw := &timetableWriter{writer: w, timetable: t, name: name}

	return tw.express("values.clock", 0, seconds, []int64{week, day, hour})
}

// express returns whether the timetable is on at from+clock, for times before to. It may use the periods, the longest first.
func (w *timetableWriter) express(clock string, from, to int64, periods []int64) string {
	var stretches []stretch

	for at := from; at < to; {
		s := w.stretchFrom(at, to, periods)
		stretches, at = append(stretches, stretch{s.until - from, s.isOn}), s.until
	}

	return w.search(clock, stretches)
}

// stretchFrom returns a stretch that repeats a period at least once, or else lasts until the next switch.
func (w *timetableWriter) stretchFrom(at, to int64, periods []int64) stretch {
	constant := stretch{w.next(at, to), strconv.FormatBool(w.isOn(at))}

	for i, period := range periods {
		if until := w.repeatsUntil(at, period, to); until >= at+2*period && until > constant.until {
			whole := (at + period - 1) / period * period

			return stretch{until, w.express(fmt.Sprintf("values.clock %% %d", period), whole, whole+period, periods[i+1:])}
		}
	}

	return constant
}

// search finds the clock's stretch by halves.
func (w *timetableWriter) search(clock string, stretches []stretch) string {
	// Two parts of this length are well within the limit on an expression.
	const longestPart = 1500

	if len(stretches) == 1 {
		return stretches[0].isOn
	}

	half := len(stretches) / 2
	text := fmt.Sprintf("(%s < %d ? %s : %s)",
		clock, stretches[half-1].until, w.search(clock, stretches[:half]), w.search(clock, stretches[half:]))

	if len(text) <= longestPart {
		return text
	}

	w.parts++

	return w.value(fmt.Sprint(w.name, "Part", w.parts), "", "", "%s", text)
}
