package controller

import "fmt"

// A Decision is what a controller did in one round. Each round overwrites it
// and reuses its storage, so a loop that keeps one Decision does not allocate.
type Decision struct {
	// Read holds, for each field read in the round, its index in [Ruleset.Fields].
	Read []int
	// Fired holds, for each rule whose condition held, its index in [Ruleset.Rules].
	Fired []int

	next    State   // becomes the caller's state if the round succeeds
	scratch []Value // an action's arguments, or the values of a set
}

// Decide runs one round: it reads the fields that are due, updates memory, and
// runs the rules in order. The state must come from this ruleset.
//
// On an error state is unchanged, but the actions of earlier rules have been done.
func (r *Ruleset) Decide(round int64, state *State, resource Resource, d *Decision) error {
	r.read(round, state, resource, d)

	if err := r.remember(d.next.frame); err != nil {
		return err
	}

	for i := range r.rules {
		rule := &r.rules[i]

		fired, err := rule.run(resource, d)
		if err != nil {
			return fmt.Errorf("rule %q: %w", rule.name, err)
		}

		if !fired {
			continue
		}

		d.Fired = append(d.Fired, i)

		if rule.hold {
			break
		}
	}

	state.CopyFrom(&d.next)

	return nil
}

// Observe is a round that only reads: memory stays as it is, and no rule runs.
func (r *Ruleset) Observe(round int64, state *State, resource Resource, d *Decision) {
	r.read(round, state, resource, d)
	state.CopyFrom(&d.next)
}

func (r *Ruleset) read(round int64, state *State, resource Resource, d *Decision) {
	d.Read, d.Fired = d.Read[:0], d.Fired[:0]
	d.next.CopyFrom(state)

	for _, free := range r.free {
		d.next.frame[free.slot] = resource.Get(free.field)
	}

	for i, read := range r.reads {
		// A field with no value yet is new to a ruleset that changed between two of its reads.
		if read.every == 1 || round%read.every == 0 || d.next.lastRead[i].kind == 0 {
			value := resource.Get(read.field)
			d.next.frame[read.slot], d.next.lastRead[i] = value, value
			d.Read = append(d.Read, i)
		}
	}
}

func (r *Ruleset) remember(frame []Value) error {
	for i := range r.cells {
		cell := &r.cells[i]
		if cell.update == nil {
			continue
		}

		value, err := cell.update.eval(frame)
		if err != nil {
			return fmt.Errorf("memory cell %q: %w", cell.name, err)
		}

		frame[i] = value
	}

	return nil
}

func (r *rule) run(resource Resource, d *Decision) (fired bool, err error) {
	frame := d.next.frame

	holds, err := r.when.eval(frame)
	if err != nil || holds.number == 0 {
		return false, err
	}

	if r.action != noAction {
		if err := r.act(resource, d); err != nil {
			return false, err
		}
	}

	d.scratch = d.scratch[:0]

	for _, assignment := range r.set {
		value, err := assignment.value.eval(frame)
		if err != nil {
			return false, err
		}

		d.scratch = append(d.scratch, value)
	}

	for i, assignment := range r.set {
		frame[assignment.cell] = d.scratch[i]
	}

	return true, nil
}

func (r *rule) act(resource Resource, d *Decision) error {
	d.scratch = d.scratch[:0]

	for _, arg := range r.args {
		value, err := arg.eval(d.next.frame)
		if err != nil {
			return err
		}

		d.scratch = append(d.scratch, value)
	}

	if err := resource.Do(r.action, d.scratch); err != nil {
		return err
	}

	for _, changed := range r.changes {
		d.next.frame[changed.slot] = resource.Get(changed.field)
	}

	return nil
}
