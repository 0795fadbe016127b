package controller

import (
	"fmt"
	"math"
	"time"
)

// Limits on windows.
const (
	// maxEntries bounds the entries of all a ruleset's windows together, and so the size of its stored state.
	maxEntries = 20_000
	// maxIntegerEntry keeps every sum of integers from overflowing.
	maxIntegerEntry = 100_000_000_000_000
	maxSpan         = 366 * 24 * time.Hour
)

// The statistics of a window, in the order of their slots.
const (
	statMax = iota
	statMin
	statMean
	statSum
	statCount
	statistics
)

// A window is a compiled [Window].
type window struct {
	name                    string
	index                   slot
	kind                    Type
	seconds, of, when, seed *expression
	statistics              [statistics]*symbol
	// writers is the most entries that one round can make, the seed aside.
	writers int
}

// measureWindows computes the windows' lengths from the params.
func (r *Ruleset) measureWindows() error {
	var d Decision

	d.adopt(r)

	entrySeconds := 0.0

	for i := range r.windows {
		w := &r.windows[i]

		length, err := w.seconds.interpret(&d)
		seconds := length.as(DoubleType).Double()

		if err == nil && (seconds < 0 || seconds > maxSpan.Seconds()) {
			err = fmt.Errorf("the length is %s; it must be from 0 to the limit of %.0f (366 days)", length, maxSpan.Seconds())
		}

		if err != nil {
			return fault(fmt.Errorf("window %q: seconds: %w", w.name, err), "windows", i, "seconds")
		}

		r.spans = append(r.spans, time.Duration(math.Round(seconds*float64(time.Second))))
		entrySeconds += seconds * float64(w.writers)
	}

	r.shortestRound = time.Duration(math.Ceil(entrySeconds * float64(time.Second/maxEntries)))

	return nil
}

// CheckRoundLength refuses rounds so short that the windows could hold more entries than their limit.
func (r *Ruleset) CheckRoundLength(length time.Duration) error {
	if length >= r.shortestRound {
		return nil
	}

	return fmt.Errorf("with rounds of %s the windows could hold %.0f entries, past the limit of %d; shorten the windows, or use rounds of %s or more",
		length, math.Ceil(maxEntries*r.shortestRound.Seconds()/length.Seconds()), maxEntries, r.shortestRound)
}

// TimeDependence returns the length of the longest window, and whether an expression names time.now or time.round.
// It tells a simulation for how long the ruleset must run to show all that it does.
func (r *Ruleset) TimeDependence() (longestWindow time.Duration, namesTime bool) {
	for _, span := range r.spans {
		longestWindow = max(longestWindow, span)
	}

	return longestWindow, r.symbols[r.timeSlot+timeNow].named || r.symbols[r.timeSlot+timeRound].named
}

// An entry's time is on its state's clock. Only differences matter, so that clock may wrap.
type entry struct {
	at    time.Duration
	value int64
}

// A summary holds the statistics of some entries. Of equal extremes it has the newest, and a sum
// of doubles is taken from the oldest on, so it depends on the entries alone, and not on how they came.
type summary struct {
	count, sum int64
	min, max   entry
}

func (s *summary) add(kind Type, e entry) {
	if s.count == 0 || !less(kind, s.min.value, e.value) {
		s.min = e
	}

	if s.count == 0 || !less(kind, e.value, s.max.value) {
		s.max = e
	}

	s.sum = plus(kind, s.sum, e.value)
	s.count++
}

// plus adds two numbers of one kind as slots hold them.
func plus(kind Type, a, b int64) int64 {
	if kind == DoubleType {
		return toBits(toDouble(a) + toDouble(b))
	}

	return a + b
}

// A history is the state of one window between rounds.
type history struct {
	// summary is exact in the statistics that expressions name.
	summary summary
	// entries holds the window's from index oldest on.
	entries []entry
	oldest  int
	// begun is whether the window has had its first round, and so its seed.
	begun bool
}

func (h *history) add(kind Type, e entry) {
	if len(h.entries) == cap(h.entries) && h.oldest >= len(h.entries)/2 {
		h.entries, h.oldest = h.entries[:copy(h.entries, h.entries[h.oldest:])], 0
	}

	h.entries = append(h.entries, e)
	h.summary.add(kind, e)
}

// expire drops the entries that are as old as span, or older.
func (h *history) expire(w *window, now, span time.Duration) {
	s, before := &h.summary, h.oldest

	for ; h.oldest < len(h.entries) && now-h.entries[h.oldest].at >= span; h.oldest++ {
		s.count--
		s.sum -= h.entries[h.oldest].value
	}

	switch {
	case h.oldest == before:
	case h.oldest == len(h.entries):
		h.summary, h.entries, h.oldest = summary{}, h.entries[:0], 0
	case w.statistics[statMax].named && now-s.max.at >= span,
		w.statistics[statMin].named && now-s.min.at >= span,
		w.kind == DoubleType && (w.statistics[statSum].named || w.statistics[statMean].named):
		*s = summary{}
		for _, e := range h.entries[h.oldest:] {
			s.add(w.kind, e)
		}
	}
}

// A pendingEntry was made in a round that is not yet committed.
type pendingEntry struct {
	window slot
	value  int64
}

// loadWindows puts the windows' statistics in the frame, and reports whether all have had their first round.
func (d *Decision) loadWindows(state *State) (begun bool) {
	d.pending = d.pending[:0]
	d.published, begun = 0, true

	for i := range state.histories {
		h, w := &state.histories[i], &d.windows[i]
		frame, missing := w.frame, w.missing
		s, empty := &h.summary, bit(h.summary.count == 0)

		// A short window is mostly empty, and the frame then shows that already.
		if begun = begun && h.begun; empty&missing[statMax] != 0 {
			continue
		}

		frame[statMax], frame[statMin], frame[statSum], frame[statCount] = s.max.value, s.min.value, s.sum, s.count
		missing[statMax], missing[statMin], missing[statMean] = empty, empty, empty

		if w.averaged {
			w.average()
		}
	}

	return begun
}

// windowSlots are the statistics of one window in a frame, and their flags.
type windowSlots struct {
	frame, missing *[statistics]int64
	kind           Type
	// averaged says that an expression names the mean.
	averaged bool
}

// average computes the mean from the sum and the count.
func (w *windowSlots) average() {
	sum := toDouble(w.frame[statSum])
	if w.kind == IntType {
		sum = float64(w.frame[statSum])
	}

	w.frame[statMean] = toBits(sum / float64(w.frame[statCount]))
}

// show takes a new entry into the statistics, as [summary.add] will.
func (w *windowSlots) show(value int64) {
	frame, missing := w.frame, w.missing

	switch {
	case frame[statCount] == 0:
		frame[statMin], frame[statMax] = value, value
		missing[statMax], missing[statMin], missing[statMean] = 0, 0, 0
	case w.kind == IntType:
		frame[statMin], frame[statMax] = min(frame[statMin], value), max(frame[statMax], value)
	default:
		if toDouble(frame[statMin]) >= toDouble(value) {
			frame[statMin] = value
		}

		if toDouble(value) >= toDouble(frame[statMax]) {
			frame[statMax] = value
		}
	}

	frame[statSum] = plus(w.kind, frame[statSum], value)
	if frame[statCount]++; w.averaged {
		w.average()
	}
}

func (d *Decision) record(window slot, value int64) error {
	if (value < -maxIntegerEntry || value > maxIntegerEntry) && d.windows[window].kind == IntType {
		return fmt.Errorf("window %q: the entry %d is past the limit of %d for integers; record it as a double", d.ruleset.windows[window].name, value, maxIntegerEntry)
	}

	d.pending = append(d.pending, pendingEntry{window: window, value: value})

	return nil
}

// publish shows the new entries to the expressions that follow.
func (d *Decision) publish() {
	for ; d.published < len(d.pending); d.published++ {
		made := &d.pending[d.published]
		d.windows[made.window].show(made.value)
	}
}
