package pipeline

import (
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// notes hold what each member decided in a round, until all have decided and the round can end. An [Outcome] for each
// member would be twenty times as large, and a large environment runs only as fast as it can be read from memory.
type notes struct {
	members []note
	// deciding takes the entries of the round that is beginning, while ending gives out those of the round before.
	deciding, ending entries
	// view shows one member's round. Its lists are parts of the entries, so no controller decides in it.
	view Outcome
}

// entries are lists of the members' rounds, one member after the other.
type entries struct {
	read, fired []int
	incidents   []spec.IncidentKind
	moves       []Move
}

// A note is one member's part in a round.
type note struct {
	// scratch is where the member decides. The members of a ruleset have one, since fitting it to another takes longer than a round.
	scratch *Outcome
	// items is what the member offers and, once the target has shared out what it accepts, what the member processes.
	items int64
	// fed is what other members process for it, which arrives in the next round.
	fed int64

	// These are the lengths of its entries.
	fired, moves, incidents uint16
	read                    uint8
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

// turn makes the round that has been decided the one that is ending, and returns its entries.
func (n *notes) turn() entries {
	spare := &n.ending
	n.ending, n.deciding = n.deciding, entries{spare.read[:0], spare.fired[:0], spare.incidents[:0], spare.moves[:0]}

	return n.ending
}

// take notes the round that the next member has decided in its scratch.
func (n *notes) take(into *note, offer int64) {
	o, lists := into.scratch, &n.deciding
	read := len(o.Read)

	into.items, into.read, into.readInOrder = offer, uint8(read), read == 0 || o.Read[read-1] == read-1
	into.fired, into.incidents, into.moves = uint16(len(o.Fired)), uint16(len(o.Incidents)), uint16(len(o.Moves))

	if !into.readInOrder {
		lists.read = append(lists.read, o.Read...)
	}

	if len(o.Incidents) > 0 {
		lists.incidents = append(lists.incidents, o.Incidents...)
	}

	for i := range o.Fired { //nolint:staticcheck // they are too few to repay a call of memmove
		lists.fired = append(lists.fired, o.Fired[i])
	}

	for i := range o.Moves { //nolint:staticcheck // as above
		lists.moves = append(lists.moves, o.Moves[i])
	}
}

// show returns the outcome of the next member, which is p, as far as it has been decided. It takes its entries off those that are left.
func (n *notes) show(left *entries, of *note, p *Pipeline) *Outcome {
	o := &n.view
	o.Round, o.resource.World = p.round, &p.world

	if of.readInOrder {
		o.Read = inOrder[:of.read]
	} else {
		o.Read, left.read = left.read[:of.read], left.read[of.read:]
	}

	// Mostly a member has done nothing, like the one before.
	if int(of.incidents)|len(o.Incidents) != 0 {
		o.Incidents, left.incidents = left.incidents[:of.incidents], left.incidents[of.incidents:]
	}

	if int(of.fired)|len(o.Fired) != 0 {
		o.Fired, left.fired = left.fired[:of.fired], left.fired[of.fired:]
	}

	if int(of.moves)|len(o.Moves) != 0 {
		o.Moves, left.moves = left.moves[:of.moves], left.moves[of.moves:]
		o.Totals.Actions, o.Totals.Restarts, o.Totals.WorkerChanges = 0, 0, 0

		for i := range o.Moves {
			o.Totals.count(o.Moves[i].Action)
		}
	}

	return o
}
