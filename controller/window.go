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

// A summary holds the statistics of some entries, and is exact in those that expressions name. Of equal extremes it has
// the newest, and a sum of doubles is taken from the oldest on, so it depends on the entries alone, and not on how they came.
type summary [summarySlots]int64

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
	// The mean of summary is stale: only a frame has that.
	summary summary
	// entries holds the window's from index oldest on.
	entries []entry
	oldest  int
	// begun is whether the window has had its first round, and so its seed.
	begun bool
}

// push appends an entry that the summary has.
func (h *history) push(e entry) {
	if len(h.entries) == cap(h.entries) && h.oldest >= len(h.entries)/2+3 { // so that a short window does not move in every round
		h.entries, h.oldest = h.entries[:copy(h.entries, h.entries[h.oldest:])], 0
	}

	h.entries = append(h.entries, e)
}

// expire drops the entries that were made at a time or before it.
func (h *history) expire(w *needs, until time.Duration) {
	s, left := &h.summary, h.entries[h.oldest:]

	for len(left) > 0 && until-left[0].at >= 0 {
		s[statSum] -= left[0].value
		left = left[1:]
	}

	if len(left) == 0 {
		h.summary, h.entries, h.oldest = summary{}, h.entries[:0], 0

		return
	}

	h.oldest, s[statCount] = len(h.entries)-len(left), int64(len(left))

	if w.kind == DoubleType && w.sums {
		s.resum(left)
	}

	if w.hasMax && until-time.Duration(s[maxAt]) >= 0 || w.hasMin && until-time.Duration(s[minAt]) >= 0 {
		s.rescan(w, left)
	}
}

// needs says what expressions ask of a window's summary.
type needs struct {
	kind                          Type
	hasMax, hasMin, hasMean, sums bool
}

func (w *window) needs() needs {
	named := func(statistic int) bool { return w.statistics[statistic].named }

	return needs{kind: w.kind, hasMax: named(statMax), hasMin: named(statMin), hasMean: named(statMean), sums: named(statMean) || named(statSum)}
}

func (s *summary) add(n *needs, e entry) {
	if n.hasMax && (s[statCount] == 0 || !less(n.kind, e.value, s[statMax])) {
		s[statMax], s[maxAt] = e.value, int64(e.at)
	}

	if n.hasMin && (s[statCount] == 0 || !less(n.kind, s[statMin], e.value)) {
		s[statMin], s[minAt] = e.value, int64(e.at)
	}

	if n.kind == DoubleType {
		s[statSum] = toBits(toDouble(s[statSum]) + toDouble(e.value))
	} else {
		s[statSum] += e.value
	}

	s[statCount]++
}

// resum adds up entries that are doubles.
func (s *summary) resum(entries []entry) {
	sum := 0.0
	for _, e := range entries {
		sum += toDouble(e.value)
	}

	s[statSum] = toBits(sum)
}

// rescan finds the extremes of one entry or more.
func (s *summary) rescan(n *needs, entries []entry) {
	if most := entries[0]; n.hasMax {
		for _, e := range entries {
			if !less(n.kind, e.value, most.value) {
				most = e
			}
		}

		s[statMax], s[maxAt] = most.value, int64(most.at)
	}

	if least := entries[0]; n.hasMin {
		for _, e := range entries {
			if !less(n.kind, least.value, e.value) {
				least = e
			}
		}

		s[statMin], s[minAt] = least.value, int64(least.at)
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
	needs

	// missing holds the flags of the max, min and mean, which an empty window lacks, and lacking is their bits.
	missing *[statSum]bool
	lacking slotFilter
}

func (d *Decision) viewOf(w *window) windowView {
	return windowView{
		summary: (*summary)(d.frame[w.slot:]),
		missing: (*[statSum]bool)(d.missing[w.slot:]),
		lacking: filterOf(w.slot+statMax) | filterOf(w.slot+statMin) | filterOf(w.slot+statMean),
		needs:   w.needs(),
	}
}

// loadWindows puts the windows' summaries in the frame.
func (d *Decision) loadWindows(state *State) {
	windows := d.windows
	histories := state.histories[:len(windows)]
	d.clock = state.clock

	for i := range windows {
		w := &windows[i]
		*w.summary = histories[i].summary

		if w.summary[statCount] == 0 {
			*w.missing = [...]bool{true, true, true}
			d.suspects |= w.lacking
		} else if w.hasMean {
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

	w.add(&w.needs, entry{at: d.clock, value: value})
	*w.missing = [statSum]bool{}

	if w.hasMean {
		w.average(w.kind)
	}

	return nil
}
