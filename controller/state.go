package controller

import (
	"slices"
	"time"
)

// memory is what a [State] and a [Decision] both hold beside their slots.
type memory struct {
	// readings lists the fields whose last read is not the value that is known, because they were
	// missing or an action has changed them since. Of two readings of one field, the first counts.
	readings []reading
	words    words
}

// A reading is what a read of a field gave, as the field's slot holds it.
type reading struct {
	field   slot
	missing bool
	held    int64
}

// A State is what one controller carries from round to round. It belongs to the
// ruleset that made it. Assignment shares its storage: use CopyFrom.
type State struct {
	ruleset *Ruleset
	// kept holds the slots of the ruleset's kept: the fields that are read, as the controller knows them, and then the cells.
	kept []int64
	memory
	histories []history
	// clock is the time of the next round, for the entries of windows. It starts anywhere.
	clock time.Duration
}

// lastRead returns what the last read gave of the field at index i of the ruleset's reads.
func (s *State) lastRead(i int) reading {
	field := s.ruleset.reads[i].slot

	for _, r := range s.readings {
		if r.field == field {
			return r
		}
	}

	return reading{field: field, held: s.kept[i]}
}

// cells returns the part of kept that has them.
func (s *State) cells() []int64 { return s.kept[len(s.ruleset.reads):] }

// Reserve gives count states, which are then to be resumed under their rulesets, their storage in
// one block. Taken in order, they come from memory several times as fast as if they lay apart.
func Reserve(count int, at func(i int) (*Ruleset, *State)) {
	size := 0

	for i := range count {
		ruleset, _ := at(i)
		size += len(ruleset.kept)
	}

	block := make([]int64, size)

	for i := range count {
		ruleset, state := at(i)
		state.kept, block = block[:0:len(ruleset.kept)], block[len(ruleset.kept):]
	}
}

// CopyFrom makes s an independent copy of other, in the storage that s has.
func (s *State) CopyFrom(other *State) {
	s.ruleset, s.clock = other.ruleset, other.clock
	s.kept = append(s.kept[:0], other.kept...)
	s.readings = append(s.readings[:0], other.readings...)
	s.words = append(s.words[:0], other.words...)
	s.histories = slices.Grow(s.histories[:0], len(other.histories))[:len(other.histories)]

	for i, h := range other.histories {
		h.ring = append(s.histories[i].ring[:0], h.ring...)
		s.histories[i] = h
	}
}

// Commit ends the round that [Ruleset.Plan] or [Ruleset.PlanReads] began on s and left in d, without an error.
func (s *State) Commit(d *Decision) {
	slots, frame := s.ruleset.kept, d.frame

	kept := s.kept[:len(slots)]
	for i, slot := range slots {
		kept[i] = frame[slot]
	}

	s.readings = s.readings[:0]
	for _, r := range d.readings { //nolint:staticcheck // they are too few to repay a call of memmove
		s.readings = append(s.readings, r)
	}

	if len(d.words) > 0 {
		s.keepWords(d)
	}

	if len(s.histories) > 0 {
		s.advanceWindows(d)
	}
}

// keepWords numbers the strings of the round afresh, so that those no longer held are forgotten.
func (s *State) keepWords(d *Decision) {
	r := s.ruleset
	s.words = s.words[:0]

	renumber := func(symbol *symbol, held *int64) {
		*held = s.words.encode(&r.vocabulary, symbol, d.words.decode(&r.vocabulary, symbol, *held))
	}

	for i, cell := range r.cells {
		renumber(cell.symbol, &s.cells()[i])
	}

	for i, read := range r.reads {
		if s.lastRead(i).missing {
			continue
		}

		renumber(read.symbol, &s.kept[i])

		for j := range s.readings {
			if s.readings[j].field == read.slot {
				renumber(read.symbol, &s.readings[j].held)
			}
		}
	}
}

func (s *State) advanceWindows(d *Decision) {
	now := s.clock
	s.clock += d.length

	for i, span := range s.ruleset.spans {
		h, w := &s.histories[i], &d.windows[i]
		if d.decided {
			h.take(w, now)
		}

		h.expire(&w.needs, s.clock-span)
	}
}

// ReadPeriods yields the schema index of each field that is read, and the rounds from one read to the next. A missing field is read in every round.
func (s *State) ReadPeriods(yield func(field int, rounds int64) bool) {
	for i, read := range s.ruleset.reads {
		rounds := read.every
		if s.lastRead(i).missing {
			rounds = 1
		}

		if !yield(int(read.slot), rounds) {
			return
		}
	}
}

// LastRead returns the value that the field at index i of [Ruleset.Fields] had when
// it was last read: the zero Value if it never was, or if it was missing then.
func (s *State) LastRead(i int) Value {
	field := s.ruleset.reads[i].symbol

	last := s.lastRead(i)
	if last.missing {
		return Value{}
	}

	return s.words.decode(&s.ruleset.vocabulary, field, last.held)
}

// A Snapshot is a [State] by name, which can be stored and given to any ruleset.
type Snapshot struct {
	// Memory holds the cells.
	Memory map[string]Value `json:"memory,omitempty"`
	// Read holds each field's value as last read.
	Read map[string]Value `json:"read,omitempty"`
	// Changed holds the fields that an action has changed since.
	Changed map[string]Value `json:"changed,omitempty"`
	// Windows holds the entries of each window that has had its first round, oldest first.
	// One with no entries is listed too, so that it is not seeded again.
	Windows map[string][]Entry `json:"windows,omitempty"`
}

// An Entry is one value in a window.
type Entry struct {
	// Age is the entry's age in the next round. So equal histories give equal snapshots, whenever they happened.
	Age   time.Duration `json:"age"`
	Value Value         `json:"value"`
}

// Save returns state by name.
func (r *Ruleset) Save(state *State) (saved Snapshot) {
	r.SaveInto(state, &saved)

	return saved
}

// SaveInto is [Ruleset.Save] in the storage that saved has, for a caller that saves many states in turn.
func (r *Ruleset) SaveInto(state *State, saved *Snapshot) {
	if saved.Memory == nil || saved.Read == nil {
		saved.Memory, saved.Read = make(map[string]Value, len(r.cells)), make(map[string]Value, len(r.reads))
	}

	clear(saved.Memory)
	clear(saved.Read)
	clear(saved.Changed)

	known := func(s *symbol, held int64) Value { return state.words.decode(&state.ruleset.vocabulary, s, held) }

	for i, cell := range r.cells {
		saved.Memory[cell.name] = known(cell.symbol, state.cells()[i])
	}

	for i, read := range r.reads {
		value := state.LastRead(i)
		if value.kind == 0 {
			continue
		}

		saved.Read[read.name] = value

		if known := known(read.symbol, state.kept[i]); known != value {
			if saved.Changed == nil {
				saved.Changed = make(map[string]Value, 1)
			}

			saved.Changed[read.name] = known
		}
	}

	r.saveWindows(state, saved)
}

func (r *Ruleset) saveWindows(state *State, saved *Snapshot) {
	for name := range saved.Windows {
		if i := slices.IndexFunc(r.windows, func(w window) bool { return w.name == name }); i < 0 || !state.histories[i].begun {
			delete(saved.Windows, name)
		}
	}

	for i := range state.histories {
		w, h := &r.windows[i], &state.histories[i]
		if !h.begun {
			continue
		}

		if saved.Windows == nil {
			saved.Windows = make(map[string][]Entry, len(r.windows))
		}

		entries := slices.Grow(saved.Windows[w.name][:0], int(h.summary[statCount]))

		for _, part := range h.entries() {
			for _, e := range part {
				entries = append(entries, Entry{Age: state.clock - e.at, Value: Value{kind: w.kind, number: e.value}})
			}
		}

		saved.Windows[w.name] = entries
	}
}

// Lost names the cells and windows of r that start afresh or go when its state is resumed under next,
// as expressions name them: memory.seen or windows.down.
func (r *Ruleset) Lost(next *Ruleset) (names []string) {
	for _, old := range r.cells {
		if !slices.ContainsFunc(next.cells, func(c cell) bool { return c.name == old.name && c.initial.kind == old.initial.kind }) {
			names = append(names, memoryQualifier+old.name)
		}
	}

	for _, old := range r.windows {
		if !slices.ContainsFunc(next.windows, func(w window) bool { return w.name == old.name && w.kind == old.kind }) {
			names = append(names, windowsQualifier+old.name)
		}
	}

	return names
}

// Resume returns the state that saved describes; the zero Snapshot gives the state before
// round 0. The snapshot may come from another ruleset: a cell keeps its value, and a window the
// entries that are young enough, if its name and type are the same. Any other starts afresh.
func (r *Ruleset) Resume(saved Snapshot) (state State) {
	r.ResumeInto(&saved, &state)

	return state
}

// ResumeInto is [Ruleset.Resume] in the storage that state has, for a caller that runs many states in turn.
func (r *Ruleset) ResumeInto(saved *Snapshot, state *State) {
	state.ruleset, state.clock = r, 0
	state.kept, state.readings, state.words = zeroed(state.kept, len(r.kept)), slices.Grow(state.readings[:0], len(r.reads)), state.words[:0]
	state.histories = slices.Grow(state.histories[:0], len(r.windows))[:len(r.windows)]

	for i, cell := range r.cells {
		value := saved.Memory[cell.name]
		if value.kind != cell.initial.kind {
			value = cell.initial
		}

		state.cells()[i] = state.words.encode(&r.vocabulary, cell.symbol, value)
	}

	for i, read := range r.reads {
		value := saved.Read[read.name]
		if value.kind != read.kind {
			state.readings = append(state.readings, reading{field: read.slot, missing: true})

			continue
		}

		if changed := saved.Changed[read.name]; changed.kind == read.kind {
			state.readings = append(state.readings, reading{field: read.slot, held: state.words.encode(&r.vocabulary, read.symbol, value)})
			value = changed
		}

		state.kept[i] = state.words.encode(&r.vocabulary, read.symbol, value)
	}

	for i := range r.windows {
		w, h := &r.windows[i], &state.histories[i]
		*h = history{ring: h.ring}
		needs := w.needs()

		entries, found := saved.Windows[w.name]
		h.begun = found && !slices.ContainsFunc(entries, func(e Entry) bool { return e.Value.kind != w.kind })
		h.summary[wantsSeed] = bit(!h.begun && r.spans[i] > 0)

		for _, e := range entries {
			if h.begun && e.Age < r.spans[i] {
				kept := entry{at: -e.Age, value: e.Value.number}
				h.reserve(len(entries))
				h.ring[h.summary[statCount]] = kept
				h.summary.add(&needs, kept)
			}
		}
	}
}
