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

// The slots of a [summary].
const (
	statMax = iota
	statMin
	statMean
	statSum
	statCount

	// maxAt and minAt are the times of those entries.
	maxAt
	minAt
	// wantsSeed is 1 before the first round of a window that has a length.
	wantsSeed
	summarySlots

	// statistics is the number of those that expressions can name.
	statistics = statCount + 1
)

// A window is a compiled [Window].
type window struct {
	name string
	// index is the window's place in the ruleset, and slot that of its summary in a frame.
	index, slot             slot
	kind                    Type
	seconds, of, when, seed *expression
	statistics              [statistics]*symbol
	// writers is the most entries that one round can make, the seed aside.
	writers int
}

// measureWindows computes the windows' lengths from the params, which d holds.
func (r *Ruleset) measureWindows(d *Decision) error {
	entrySeconds := 0.0
	r.spans = nil

	for i := range r.windows {
		w := &r.windows[i]

		length, err := w.seconds.interpret(d)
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

	return fmt.Errorf("with rounds of %s the windows could hold %.0f entries, past the limit of %d; "+
		"shorten the windows, or use rounds of %s or more",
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
type summary [summarySlots]int64

func (s *summary) add(kind Type, e entry) {
	if s[statCount] == 0 || !less(kind, s[statMin], e.value) {
		s[statMin], s[minAt] = e.value, int64(e.at)
	}

	if s[statCount] == 0 || !less(kind, e.value, s[statMax]) {
		s[statMax], s[maxAt] = e.value, int64(e.at)
	}

	if kind == DoubleType {
		s[statSum] = toBits(toDouble(s[statSum]) + toDouble(e.value))
	} else {
		s[statSum] += e.value
	}

	s[statCount]++
}

// average computes the mean from the sum and the count.
func (s *summary) average(kind Type) {
	sum := toDouble(s[statSum])
	if kind == IntType {
		sum = float64(s[statSum])
	}

	s[statMean] = toBits(sum / float64(s[statCount]))
}

// A history is the state of one window between rounds.
type history struct {
	// summary is exact in the statistics that expressions name, but for the mean, which only a frame has.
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
		s[statCount]--
		s[statSum] -= h.entries[h.oldest].value
	}

	switch {
	case h.oldest == before:
	case h.oldest == len(h.entries):
		h.summary, h.entries, h.oldest = summary{}, h.entries[:0], 0
	case w.statistics[statMax].named && now-time.Duration(s[maxAt]) >= span,
		w.statistics[statMin].named && now-time.Duration(s[minAt]) >= span,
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

// A windowView is one window in a decision's frame.
type windowView struct {
	*summary

	// missing holds the flags of the max, min and mean, which an empty window lacks, and lacking is their bits.
	missing *[statSum]bool
	lacking slotFilter
	kind    Type
	// averaged says that an expression names the mean.
	averaged bool
}

func (d *Decision) viewOf(w *window) windowView {
	return windowView{
		summary:  (*summary)(d.frame[w.slot:]),
		missing:  (*[statSum]bool)(d.missing[w.slot:]),
		lacking:  filterOf(w.slot+statMax) | filterOf(w.slot+statMin) | filterOf(w.slot+statMean),
		kind:     w.kind,
		averaged: w.statistics[statMean].named,
	}
}

// loadWindows puts the windows' summaries in the frame.
func (d *Decision) loadWindows(state *State) {
	histories := state.histories[:len(d.windows)]

	for i := range histories {
		w := &d.windows[i]
		*w.summary = histories[i].summary

		if w.summary[statCount] == 0 {
			*w.missing = [...]bool{true, true, true}
			d.suspects |= w.lacking
		} else if w.averaged {
			w.average(w.kind)
		}
	}
}

// enter makes an entry, which the expressions that follow see at once, and the state when the round is committed.
func (d *Decision) enter(window slot, value int64) error {
	w := &d.windows[window]
	if (value < -maxIntegerEntry || value > maxIntegerEntry) && w.kind == IntType {
		return fmt.Errorf("window %q: the entry %d is past the limit of %d for integers; record it as a double",
			d.ruleset.windows[window].name, value, maxIntegerEntry)
	}

	d.pending = append(d.pending, pendingEntry{window: window, value: value})

	w.add(w.kind, entry{value: value})
	*w.missing = [statSum]bool{}

	if w.averaged {
		w.average(w.kind)
	}

	return nil
}
