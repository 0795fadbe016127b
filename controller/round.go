package controller

import (
	"slices"
	"time"
)

// A Decision is what a controller did in one round. Each round overwrites it
// and reuses its storage, so a loop that keeps one Decision does not allocate.
type Decision struct {
	// Read holds, for each field read in the round, its index in [Ruleset.Fields].
	// A field that turned out to be missing was read too.
	Read []int
	// Fired holds, for each rule whose condition held, its index in [Ruleset.Rules].
	Fired []int

	// The rest is the round's work, which Commit makes the state.
	ruleset *Ruleset
	memory
	// missing is the part of the frame that holds the symbols' flags.
	missing []int64
	// valuesMissing is the part of missing that belongs to the named values.
	valuesMissing []int64
	windows       []windowSlots
	// links are the ruleset's instructions, bound to the frame. A round begins at hopeful or at general.
	links            []link
	hopeful, general *link
	// plain says that the last round read every field through a panel, and left nothing else to clear away.
	plain bool
	// decided is false after a round that only read.
	decided bool
	length  time.Duration
	// pending holds the round's entries in windows, of which the statistics show the first published.
	pending   []pendingEntry
	published int
	args      []Value
	ungauged  ungauged
}

// Derived returns the value at index i of [Ruleset.Derived] as the round left it:
// the zero Value if it was missing, or if the round only read.
func (d *Decision) Derived(i int) Value {
	if !d.decided {
		return Value{}
	}

	return d.valueOf(d.ruleset.derived[i])
}

// Decide runs one round of a minute: it reads the fields that are due, updates
// memory, and runs the rules in order. The state must come from this ruleset.
//
// On an error state is unchanged, but the actions of earlier rules have been done.
func (r *Ruleset) Decide(round int64, state *State, resource Resource, d *Decision) error {
	if err := r.Plan(minuteClock(round), state, d.panelOf(resource), d); err != nil {
		return err
	}

	state.Commit(d)

	return nil
}

// Observe is a round of a minute that only reads: memory stays as it is, and no rule runs.
func (r *Ruleset) Observe(round int64, state *State, resource Resource, d *Decision) {
	r.PlanReads(minuteClock(round), state, d.panelOf(resource), d)
	state.Commit(d)
}

// ungauged makes a panel of any resource.
type ungauged struct{ Resource }

func (*ungauged) Gauges([]int64) bool { return false }

func (d *Decision) panelOf(resource Resource) Panel {
	if panel, ok := resource.(Panel); ok {
		return panel
	}

	d.ungauged.Resource = resource

	return &d.ungauged
}

func minuteClock(round int64) Clock { return Clock{Round: round, Now: 60 * round, Length: time.Minute} }

// Plan is [Ruleset.Decide] at any time, and in two steps: it does the actions, but
// leaves state as it is until [State.Commit]. A caller can so give up a round at no cost.
func (r *Ruleset) Plan(clock Clock, state *State, panel Panel, d *Decision) error {
	return d.plan(r, &clock, state, panel, true)
}

// PlanReads is to [Ruleset.Observe] what [Ruleset.Plan] is to Decide. The entries of windows still age.
func (r *Ruleset) PlanReads(clock Clock, state *State, panel Panel, d *Decision) {
	_ = d.plan(r, &clock, state, panel, false) // only deciding can fail
}

// plan fills the frame with the cells and the fields, and then runs the instructions if it is to decide.
func (d *Decision) plan(r *Ruleset, clock *Clock, state *State, panel Panel, decide bool) error {
	if !d.plain || d.ruleset != r || len(d.words)+len(state.words) > 0 || len(d.Read) != len(r.reads) {
		d.reset(r, state)
	}

	d.Fired = d.Fired[:0]
	d.split, d.decided, d.length = false, decide, clock.Length

	stored, frame := state.frame, d.frame[:len(state.frame)]
	for cell := uint(len(r.schema.Fields)); cell < uint(len(stored)); cell++ {
		frame[cell] = stored[cell]
	}

	// With every field read in this round and the last, d.Read is right as it is.
	if gauged := panel.Gauges(frame[:len(r.schema.Fields)]); !gauged || !d.plain {
		d.readEach(clock.Round, state, panel, gauged)
	}

	if !decide {
		d.pending = d.pending[:0]

		return nil
	}

	first := d.hopeful
	if d.incomplete {
		first = d.general
	}

	if r.timed {
		if clock.Length < r.shortestRound {
			return r.CheckRoundLength(clock.Length)
		}

		now := (*[timeSlots]int64)(d.frame[r.timeSlot:])
		now[timeNow], now[timeRound], now[timeRoundLength] = clock.Now, clock.Round, int64(clock.Length/time.Second)

		if !d.loadWindows(state) {
			first = d.general
		}
	}

	clear(d.valuesMissing)

	if stop := compute(first); stop.op != opEnd {
		return d.run(stop, state, panel)
	}

	return nil
}

// reset clears away what the last round left.
func (d *Decision) reset(r *Ruleset, state *State) {
	if d.ruleset != r {
		d.adopt(r)
	}

	if d.incomplete {
		clear(d.missing)
	}

	d.words, d.incomplete, d.plain = append(d.words[:0], state.words...), false, false
}

// adopt makes d ready for the rounds of r.
func (d *Decision) adopt(r *Ruleset) {
	d.ruleset, d.plain = r, false
	d.frame = append(d.frame[:0], r.frame...)
	d.missing = d.frame[len(r.symbols):][:len(r.symbols)]
	d.read, d.unread = zeroed(d.read, len(r.schema.Fields)), zeroed(d.unread, len(r.schema.Fields))
	d.valuesMissing = d.missing[r.timeSlot+timeSlots : r.windowSlot]

	d.windows = d.windows[:0]
	for i := range r.windows {
		w, first := &r.windows[i], int(r.windowSlot)+i*statistics
		d.windows = append(d.windows, windowSlots{
			frame: (*[statistics]int64)(d.frame[first:]), missing: (*[statistics]int64)(d.missing[first:]),
			kind: w.kind, averaged: w.statistics[statMean].named,
		})
	}

	for _, action := range r.schema.Actions {
		d.args = slices.Grow(d.args, len(action.Args))
	}

	if d.links = bind(d.links, r.code, d.frame); len(d.links) > 0 { // there are none yet while a ruleset measures its windows
		d.hopeful, d.general = &d.links[pastJumps(r.code, 0)], &d.links[pastJumps(r.code, r.general)]
	}
}

func zeroed[T any](storage []T, length int) []T { return append(storage[:0], make([]T, length)...) }

// readEach reads the fields that are due, and takes the others from state. If gauged, the frame holds them all already.
func (d *Decision) readEach(round int64, state *State, resource Resource, gauged bool) {
	r := d.ruleset
	d.Read, d.split, d.plain = d.Read[:0], true, gauged && !r.hasSlowReads

	get := func(field *symbol) {
		if !gauged && !d.refresh(field, resource) {
			d.missing[field.slot], d.incomplete = 1, true
		}
	}

	for _, field := range r.free {
		get(field)
	}

	for i, read := range r.reads {
		// A field with no value was missing, or is new to a ruleset that changed between two of its reads.
		last, wasRead := state.lastRead(read.slot)

		if read.every == 1 || round%read.every == 0 || !wasRead {
			get(read.symbol)
			d.Read = append(d.Read, i)
			last = d.frame[read.slot]
		} else {
			d.frame[read.slot] = state.frame[read.slot]
		}

		d.read[read.slot], d.unread[read.slot] = last, d.missing[read.slot] != 0
	}
}

// refresh puts a field's value in the frame. If the field is missing, it changes nothing and returns false.
func (d *Decision) refresh(field *symbol, resource Resource) bool {
	value := resource.Get(int(field.slot))
	if value.kind == 0 {
		return false
	}

	if d.frame[field.slot], d.missing[field.slot] = value.number, 0; field.kind == StringType {
		d.frame[field.slot] = d.words.encode(&d.ruleset.vocabulary, field, value)
	}

	return true
}

func (d *Decision) valueOf(s *symbol) Value {
	if d.missing[s.slot] != 0 {
		return Value{}
	}

	return d.words.decode(&d.ruleset.vocabulary, s, d.frame[s.slot])
}
