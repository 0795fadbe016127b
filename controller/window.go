package controller

import (
	"fmt"
	"math"
	"math/bits"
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
	// ring holds as many entries as the summary counts, from index oldest on and round its end. Its length is a power of two, or 0.
	ring   []entry
	oldest int
	// begun is whether the window has had its first round, and so its seed.
	begun bool
}

// entries returns the window's, oldest first, in two parts.
func (h *history) entries() [2][]entry {
	end := h.oldest + int(h.summary[statCount])

	return [2][]entry{h.ring[h.oldest:min(end, len(h.ring))], h.ring[:max(0, end-len(h.ring))]}
}

// reserve makes the ring large enough for so many entries.
func (h *history) reserve(count int) {
	if count > len(h.ring) {
		parts := h.entries()
		h.ring, h.oldest = make([]entry, 1<<bits.Len(uint(count-1))), 0
		copy(h.ring[copy(h.ring, parts[0]):], parts[1])
	}
}

// take keeps the entries that a round made at a time, and their summary.
func (h *history) take(w *windowView, at time.Duration) {
	if count := int(w.summary[statCount]); count > len(h.ring) {
		h.reserve(count)
	}

	ring, next := h.ring, h.oldest+int(h.summary[statCount])
	for i, value := range w.made {
		ring[(next+i)&(len(ring)-1)] = entry{at: at, value: value}
	}

	h.summary, h.begun = *w.summary, true
	h.summary[wantsSeed] = 0
}

// expire drops the entries that were made at a time or before it.
func (h *history) expire(n *needs, until time.Duration) {
	s, ring, oldest := &h.summary, h.ring, h.oldest

	for ; s[statCount] > 0 && until-ring[oldest].at >= 0; oldest = (oldest + 1) & (len(ring) - 1) {
		s[statCount]--
		s[statSum] -= ring[oldest].value
	}

	if oldest == h.oldest && s[statCount] > 0 {
		return
	}

	h.oldest = oldest

	if s[statCount] == 0 {
		s[statSum] = 0
	} else if n.resums || n.hasMax && until-time.Duration(s[maxAt]) >= 0 || n.hasMin && until-time.Duration(s[minAt]) >= 0 {
		h.rescan(n)
	}
}

// rescan makes the summary of one entry or more afresh.
func (h *history) rescan(n *needs) {
	s, parts := &h.summary, h.entries()
	most, least, sum := parts[0][0], parts[0][0], 0.0

	for _, part := range parts {
		for i := 0; n.hasMax && i < len(part); i++ {
			if !less(n.kind, part[i].value, most.value) {
				most = part[i]
			}
		}

		for i := 0; n.hasMin && i < len(part); i++ {
			if !less(n.kind, least.value, part[i].value) {
				least = part[i]
			}
		}

		for i := 0; n.resums && i < len(part); i++ {
			sum += toDouble(part[i].value)
		}
	}

	s[statMax], s[maxAt], s[statMin], s[minAt] = most.value, int64(most.at), least.value, int64(least.at)
	if n.resums {
		s[statSum] = toBits(sum)
	}
}

// needs says what expressions ask of a window's summary.
type needs struct {
	kind                    Type
	hasMax, hasMin, hasMean bool
	// resums says that it needs a sum of doubles, from which an entry cannot be taken exactly.
	resums bool
}

func (w *window) needs() needs {
	named := func(statistic int) bool { return w.statistics[statistic].named }

	return needs{
		kind: w.kind, hasMax: named(statMax), hasMin: named(statMin), hasMean: named(statMean),
		resums: w.kind == DoubleType && (named(statMean) || named(statSum)),
	}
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

// A windowView is one window in a decision's frame.
type windowView struct {
	*summary
	needs

	// missing holds the flags of the max, min and mean, which an empty window lacks, and lacking is their bits.
	missing *[statSum]bool
	lacking slotFilter
	// made holds the values of the round's entries, until it is committed.
	made []int64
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
		w.made = w.made[:0]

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

	w.made = append(w.made, value)

	w.add(&w.needs, entry{at: d.clock, value: value})
	*w.missing = [statSum]bool{}

	if w.hasMean {
		w.average(w.kind)
	}

	return nil
}
