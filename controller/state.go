package controller

// A State is what one controller carries from round to round. It belongs to the
// ruleset that made it. Assignment shares its storage: use CopyFrom.
type State struct {
	frame    []Value
	lastRead []Value
}

// CopyFrom makes s an independent copy of other, in the storage that s has.
func (s *State) CopyFrom(other *State) {
	s.frame = append(s.frame[:0], other.frame...)
	s.lastRead = append(s.lastRead[:0], other.lastRead...)
}

// LastRead returns the value that the field at index i of [Ruleset.Fields] had
// when it was last read: the zero Value if it never was.
func (s *State) LastRead(i int) Value { return s.lastRead[i] }

// A Snapshot is a [State] by name, which can be stored and given to any ruleset.
type Snapshot struct {
	// Memory holds the cells.
	Memory map[string]Value `json:"memory,omitempty"`
	// Read holds each field's value as last read.
	Read map[string]Value `json:"read,omitempty"`
	// Changed holds the fields that an action has changed since.
	Changed map[string]Value `json:"changed,omitempty"`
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

	for i, cell := range r.cells {
		saved.Memory[cell.name] = state.frame[i]
	}

	for i, read := range r.reads {
		name, value := r.schema.Fields[read.field].Name, state.lastRead[i]
		if value.kind == 0 {
			continue
		}

		saved.Read[name] = value

		if known := state.frame[read.slot]; known != value {
			if saved.Changed == nil {
				saved.Changed = make(map[string]Value, 1)
			}

			saved.Changed[name] = known
		}
	}
}

// Resume returns the state that saved describes; the zero Snapshot gives the
// state before round 0. The snapshot may come from another ruleset: a cell keeps
// its value if its name and type are the same, and starts afresh otherwise.
func (r *Ruleset) Resume(saved Snapshot) State {
	values := make([]Value, r.slots+len(r.reads))
	state := State{frame: values[:r.slots:r.slots], lastRead: values[r.slots:]}

	for i, cell := range r.cells {
		state.frame[i] = cell.initial
		if value := saved.Memory[cell.name]; value.kind == cell.initial.kind {
			state.frame[i] = value
		}
	}

	for i, read := range r.reads {
		name := r.schema.Fields[read.field].Name
		state.lastRead[i], state.frame[read.slot] = saved.Read[name], saved.Read[name]

		if value, changed := saved.Changed[name]; changed {
			state.frame[read.slot] = value
		}
	}

	return state
}
