package controller

import (
	"fmt"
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
	// BeforeFiring, if the caller sets it, is called when the round's first rule is about to fire.
	BeforeFiring func()

	// The rest is the round's work, which Commit makes the state.
	ruleset *Ruleset
	// frame holds the fields as the controller knows them, the cells, and then the other slots.
	frame []int64
	memory
	// missing says which slots of the frame have no value.
	missing []bool
	// suspects has the bits of all those slots, so that most instructions need not look at missing.
	suspects slotFilter

	windows []windowView
	// decided is false after a round that only read.
	decided bool
	// length is that of the round, and clock its time for the entries of windows.
	length, clock time.Duration
	args          []Value
	ungauged      ungauged
}

// Derived returns the value at index i of [Ruleset.Derived] as the round left it:
// the zero Value if it was missing, or if the round only read.
func (d *Decision) Derived(i int) Value {
	if !d.decided {
		return Value{}
	}

	return d.valueOf(d.ruleset.derived[i])
}

// Named yields every cell, and all that [Decision.Derived] has, under the names that expressions give them.
func (d *Decision) Named(yield func(string, Value) bool) {
	for _, cell := range d.ruleset.cells {
		if !yield(cell.symbol.name, d.valueOf(cell.symbol)) {
			return
		}
	}

	for i, symbol := range d.ruleset.derived {
		if !yield(symbol.name, d.Derived(i)) {
			return
		}
	}
}

// Decide runs one round of a minute: it reads the fields that are due, updates
// memory, and runs the rules in order. The state must come from this ruleset.
//
// On an error state is unchanged, but the actions of earlier rules have been done.
func (r *Ruleset) Decide(round int64, state *State, resource Resource, d *Decision) error {
	d.ungauged.Resource = resource

	if err := r.Plan(Clock{Round: round, Now: 60 * round, Length: time.Minute}, state, &d.ungauged, d); err != nil {
		return err
	}

	state.Commit(d)

	return nil
}

// ungauged makes a panel of any resource.
type ungauged struct{ Resource }

func (*ungauged) Gauges([]int64) bool { return false }

// Plan is [Ruleset.Decide] at any time, and in two steps: it does the actions, but
// leaves state as it is until [State.Commit]. A caller can so give up a round at no cost.
func (r *Ruleset) Plan(clock Clock, state *State, panel Panel, d *Decision) error {
	return d.plan(r, &clock, state, panel, true)
}

// PlanReads is [Ruleset.Plan] for a round that only reads: memory stays as it is, and no rule runs. The entries of windows still age.
func (r *Ruleset) PlanReads(clock Clock, state *State, panel Panel, d *Decision) {
	_ = d.plan(r, &clock, state, panel, false) // only deciding can fail
}

// plan fills the frame with the cells and the fields, and then runs the instructions if it is to decide.
func (d *Decision) plan(r *Ruleset, clock *Clock, state *State, panel Panel, decide bool) error {
	if d.ruleset != r {
		d.adopt(r)
	}

	if d.suspects != 0 {
		clear(d.missing)
		d.suspects = 0
	}

	if len(d.words)+len(state.words) > 0 {
		d.words = append(d.words[:0], state.words...)
	}

	// One to a statement, a slice is cut without a write to its pointer.
	d.Fired = d.Fired[:0]
	d.readings = d.readings[:0]
	d.decided, d.length = decide, clock.Length

	frame, kept := d.frame, state.kept
	for cell, i := uint(len(r.schema.Fields)), uint(len(r.reads)); i < uint(len(kept)); cell, i = cell+1, i+1 {
		frame[cell] = kept[i]
	}

	// With every field read in this round and the last, d.Read is right as it is.
	if gauged := panel.Gauges(frame[:len(r.schema.Fields)]); !gauged || r.hasSlowReads || len(d.Read) != len(r.reads) {
		d.readEach(clock.Round, state, panel, gauged)
	}

	if !decide {
		return nil
	}

	if r.timed {
		if clock.Length < r.shortestRound {
			return r.CheckRoundLength(clock.Length)
		}

		now := (*[timeSlots]int64)(d.frame[r.timeSlot:])
		now[timeNow], now[timeRound], now[timeRoundLength] = clock.Now, clock.Round, int64(clock.Length/time.Second)

		d.loadWindows(state)
	}

	return d.run(r.start, panel)
}

// adopt makes d ready for the rounds of r.
func (d *Decision) adopt(r *Ruleset) {
	d.ruleset, d.Read = r, d.Read[:0]
	d.frame = append(d.frame[:0], r.frame...)
	d.missing = zeroed(d.missing, len(r.frame))

	d.windows = d.windows[:0]
	for i := range r.windows {
		d.windows = append(d.windows, d.viewOf(&r.windows[i]))
	}

	for _, action := range r.schema.Actions {
		d.args = slices.Grow(d.args, len(action.Args))
	}
}

func zeroed[T any](storage []T, length int) []T { return append(storage[:0], make([]T, length)...) }

// readEach reads the fields that are due, and takes the others from state. If gauged, the frame holds them all already.
func (d *Decision) readEach(round int64, state *State, resource Panel, gauged bool) {
	r := d.ruleset
	d.Read = d.Read[:0]

	get := func(field *symbol) {
		if !gauged && !d.refresh(field, resource) {
			d.miss(field.slot)
			d.readings = append(d.readings, reading{field: field.slot, missing: true})
		}
	}

	for _, field := range r.free {
		get(field)
	}

	for i, read := range r.reads {
		// A field with no value was missing, or is new to a ruleset that changed between two of its reads.
		if read.every == 1 || round%read.every == 0 || state.lastRead(i).missing {
			get(read.symbol)
			d.Read = append(d.Read, i)
		} else {
			d.frame[read.slot] = state.kept[i]
			d.readings = append(d.readings, state.lastRead(i))
		}
	}
}

// refresh puts a field's value in the frame. If the field is missing, it changes nothing and returns false.
func (d *Decision) refresh(field *symbol, resource Panel) bool {
	value := resource.Get(int(field.slot))
	if value.kind == 0 {
		return false
	}

	d.frame[field.slot], d.missing[field.slot] = value.number, false
	if field.kind == StringType {
		d.frame[field.slot] = d.words.encode(&d.ruleset.vocabulary, field, value)
	}

	return true
}

// miss makes a slot missing.
func (d *Decision) miss(s slot) {
	d.missing[s] = true
	d.suspects |= filterOf(s)
}

func (d *Decision) valueOf(s *symbol) Value {
	if d.missing[s.slot] {
		return Value{}
	}

	return d.words.decode(&d.ruleset.vocabulary, s, d.frame[s.slot])
}

// number returns a value as any slot but a field's holds it.
func (d *Decision) number(value Value) int64 {
	if value.kind == StringType {
		return d.words.number(&d.ruleset.vocabulary, value.text)
	}

	return value.number
}

// fire does the action of a rule, whose arguments are in the frame.
func (d *Decision) fire(index int, resource Panel) error {
	rule := &d.ruleset.rules[index]

	if d.BeforeFiring != nil && len(d.Fired) == 0 {
		d.BeforeFiring()
	}

	if rule.action != noAction {
		args := d.args[:len(rule.args)]

		for i, arg := range rule.args {
			into := &args[i]

			into.kind, into.number, into.text = arg.kind, d.frame[int(rule.firstArg)+i], ""
			if arg.kind == StringType {
				*into = String(d.words.text(&d.ruleset.vocabulary, into.number))
			}
		}

		if err := resource.Do(rule.action, args); err != nil {
			return fmt.Errorf("rule %q: %w", rule.name, err)
		}

		for _, field := range rule.changes {
			d.readings = append(d.readings, reading{field: field.slot, held: d.frame[field.slot]})
			d.refresh(field, resource)
		}
	}

	d.Fired = append(d.Fired, index)

	return nil
}
