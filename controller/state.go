package controller

import (
	"slices"
	"time"
)

// memory is what a [State] and a [Decision] both hold of fields and cells.
type memory struct {
	// frame holds the fields as the controller knows them, and the cells. A decision's goes on with the other slots.
	frame []int64
	// read holds each field as last read, if split. Otherwise frame does.
	read []int64
	// unread says which fields have no such value, if incomplete. Otherwise all have one.
	unread            []bool
	split, incomplete bool
	words             words
}

func (m *memory) lastRead(field slot) (held int64, wasRead bool) {
	if held = m.frame[field]; m.split {
		held = m.read[field]
	}

	return held, !m.incomplete || !m.unread[field]
}

// A State is what one controller carries from round to round. It belongs to the
// ruleset that made it. Assignment shares its storage: use CopyFrom.
type State struct {
	ruleset *Ruleset
	memory
	histories []history
	// clock is the time of the next round, for the entries of windows. It starts anywhere.
	clock time.Duration
}

// CopyFrom makes s an independent copy of other, in the storage that s has.
func (s *State) CopyFrom(other *State) {
	s.ruleset, s.split, s.incomplete, s.clock = other.ruleset, other.split, other.incomplete, other.clock
	s.frame = append(s.frame[:0], other.frame...)
	s.read = append(s.read[:0], other.read...)
	s.unread = append(s.unread[:0], other.unread...)
	s.words = append(s.words[:0], other.words...)
	s.histories = slices.Grow(s.histories[:0], len(other.histories))[:len(other.histories)]

	for i, h := range other.histories {
		h.entries, h.oldest = append(s.histories[i].entries[:0], h.entries[h.oldest:]...), 0
		s.histories[i] = h
	}
}

// Commit ends the round that [Ruleset.Plan] or [Ruleset.PlanReads] began on s and left in d, without an error.
func (s *State) Commit(d *Decision) {
	copySlots(s.frame, d.frame, s.ruleset.kept)

	if s.split, s.incomplete = d.split, d.incomplete; d.split || len(d.words)+len(s.histories) > 0 {
		s.commitRest(d)
	}
}

// copySlots serves the few slots that matter in a later round. They were stored
// one by one a moment ago, which a copy of the whole frame would have to wait for.
func copySlots(to, from []int64, slots []slot) {
	from = from[:len(to)]
	for _, slot := range slots {
		to[slot] = from[slot]
	}
}

func (s *State) commitRest(d *Decision) {
	if s.split {
		copySlots(s.read, d.read, s.ruleset.kept[:len(s.ruleset.reads)])
	}

	if s.incomplete {
		copy(s.unread, d.unread)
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

	for _, cell := range r.cells {
		renumber(cell.symbol, &s.frame[cell.symbol.slot])
	}

	for _, read := range r.reads {
		if _, wasRead := s.lastRead(read.slot); wasRead {
			if renumber(read.symbol, &s.frame[read.slot]); s.split {
				renumber(read.symbol, &s.read[read.slot])
			}
		}
	}
}

func (s *State) advanceWindows(d *Decision) {
	windows, spans := s.ruleset.windows, s.ruleset.spans

	for _, made := range d.pending {
		// An entry that the next round would not see is not kept.
		if spans[made.window] > d.length {
			s.histories[made.window].add(windows[made.window].kind, entry{at: s.clock, value: made.value})
		}
	}

	s.clock += d.length

	for i := range s.histories {
		h := &s.histories[i]
		if h.begun = h.begun || d.decided; h.summary.count > 0 {
			h.expire(&windows[i], s.clock, spans[i])
		}
	}
}

// LastRead returns the value that the field at index i of [Ruleset.Fields] had when
// it was last read: the zero Value if it never was, or if it was missing then.
func (s *State) LastRead(i int) Value {
	field := s.ruleset.reads[i].symbol

	held, wasRead := s.lastRead(field.slot)
	if !wasRead {
		return Value{}
	}

	return s.words.decode(&s.ruleset.vocabulary, field, held)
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

	known := func(s *symbol) Value { return state.words.decode(&state.ruleset.vocabulary, s, state.frame[s.slot]) }

	for _, cell := range r.cells {
		saved.Memory[cell.name] = known(cell.symbol)
	}

	for i, read := range r.reads {
		value := state.LastRead(i)
		if value.kind == 0 {
			continue
		}

		saved.Read[read.name] = value

		if known := known(read.symbol); known != value {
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

		entries := slices.Grow(saved.Windows[w.name][:0], len(h.entries)-h.oldest)
		for _, e := range h.entries[h.oldest:] {
			entries = append(entries, Entry{Age: state.clock - e.at, Value: Value{kind: w.kind, number: e.value}})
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
	// A fleet holds a million states, so each has room only as far as the last field that is read.
	fields := 0
	for _, read := range r.reads {
		fields = max(fields, int(read.slot)+1)
	}

	state.ruleset, state.split, state.incomplete, state.clock, state.words = r, true, true, 0, state.words[:0]
	state.frame, state.read, state.unread = zeroed(state.frame, r.stored), zeroed(state.read, fields), zeroed(state.unread, fields)
	state.histories = slices.Grow(state.histories[:0], len(r.windows))[:len(r.windows)]

	for _, cell := range r.cells {
		value := saved.Memory[cell.name]
		if value.kind != cell.initial.kind {
			value = cell.initial
		}

		state.frame[cell.symbol.slot] = state.words.encode(&r.vocabulary, cell.symbol, value)
	}

	for _, read := range r.reads {
		value := saved.Read[read.name]
		if state.unread[read.slot] = value.kind != read.kind; state.unread[read.slot] {
			continue
		}

		state.read[read.slot] = state.words.encode(&r.vocabulary, read.symbol, value)

		if changed := saved.Changed[read.name]; changed.kind == read.kind {
			value = changed
		}

		state.frame[read.slot] = state.words.encode(&r.vocabulary, read.symbol, value)
	}

	for i := range r.windows {
		w, h := &r.windows[i], &state.histories[i]
		*h = history{entries: h.entries[:0]}

		entries, found := saved.Windows[w.name]
		h.begun = found && !slices.ContainsFunc(entries, func(e Entry) bool { return e.Value.kind != w.kind })

		for _, e := range entries {
			if h.begun && e.Age < r.spans[i] {
				h.add(w.kind, entry{at: -e.Age, value: e.Value.number})
			}
		}
	}
}
