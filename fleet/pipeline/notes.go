package pipeline

import (
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// notes hold what each member decided in a round, until all have decided and the round can end. An [Outcome] for each
// member would be twenty times as large, and a large environment runs only as fast as it can be read from memory.
type notes struct {
	members []note

	// These lists hold the members' entries one after the other.
	read, fired []int
	incidents   []spec.IncidentKind
	moves       []Move

	// view shows one member's round. Its lists are parts of those above, so no controller decides in it.
	view Outcome
}

// A note is a member's offer, and the lengths of its entries.
type note struct {
	// scratch is where the member decides. The members of a ruleset have one, since fitting it to another takes longer than a round.
	scratch *Outcome

	offer            int64
	fired, incidents int32
	moves            int32
	read             int16
	// readInOrder says that the member read fields 0 to read-1, as most do, which then have no entries.
	readInOrder bool
}

// inOrder is constant.
var inOrder = func() (indexes [spec.FieldCount]int) {
	for i := range indexes {
		indexes[i] = i
	}

	return indexes
}()

func newNotes(members []Pipeline) notes {
	n, scratches := notes{members: make([]note, len(members))}, map[*controller.Ruleset]*Outcome{}

	for i := range members {
		ruleset := members[i].ruleset
		if scratches[ruleset] == nil {
			scratches[ruleset] = &Outcome{}
		}

		n.members[i].scratch = scratches[ruleset]
	}

	return n
}

func (n *notes) clear() {
	n.read, n.fired, n.incidents, n.moves = n.read[:0], n.fired[:0], n.incidents[:0], n.moves[:0]
}

// take notes the round that the next member has decided in its scratch.
func (n *notes) take(into *note, offer int64) {
	o := into.scratch
	read := len(o.Read)
	into.offer, into.read, into.readInOrder = offer, int16(read), read == 0 || o.Read[read-1] == read-1
	into.fired, into.incidents, into.moves = int32(len(o.Fired)), int32(len(o.Incidents)), int32(len(o.Moves))

	if !into.readInOrder {
		n.read = append(n.read, o.Read...)
	}

	if len(o.Incidents) > 0 {
		n.incidents = append(n.incidents, o.Incidents...)
	}

	for i := range o.Fired { //nolint:staticcheck // they are too few to repay a call of memmove
		n.fired = append(n.fired, o.Fired[i])
	}

	for i := range o.Moves { //nolint:staticcheck // as above
		n.moves = append(n.moves, o.Moves[i])
	}
}

// A cursor is where the next member's entries begin.
type cursor struct{ read, fired, incidents, moves int32 }

// show returns the outcome of the next member, which is p, as far as it has been decided.
func (n *notes) show(at *cursor, of *note, p *Pipeline) *Outcome {
	o := &n.view
	o.Round, o.resource.World = p.round, &p.world

	if of.readInOrder {
		o.Read = inOrder[:of.read]
	} else {
		o.Read = next(n.read, &at.read, int32(of.read))
	}

	// Mostly neither this member nor the one before has done anything.
	if int(of.fired|of.incidents)|len(o.Fired)|len(o.Incidents) == 0 {
		return o
	}

	o.Fired, o.Incidents, o.Moves = next(n.fired, &at.fired, of.fired), next(n.incidents, &at.incidents, of.incidents), next(n.moves, &at.moves, of.moves)
	o.Totals.Actions, o.Totals.Restarts, o.Totals.WorkerChanges = 0, 0, 0

	for i := range o.Moves {
		o.Totals.count(o.Moves[i].Action)
	}

	return o
}

func next[T any](list []T, at *int32, length int32) []T {
	*at += length

	return list[*at-length : *at]
}
