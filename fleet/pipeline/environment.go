package pipeline

import (
	"math/bits"
	"sort"

	"github.com/watchbill/watchbill/fleet/spec"
)

// A Target is what the members of an environment did to the target that they share, in one round.
type Target struct {
	// Load is the items that were offered ÷ those that the target could accept, or 0 if its capacity has no limit.
	Load float64 `json:"load,omitempty"`
	// Connections is the number of ready workers that offered items.
	Connections int64 `json:"connections,omitempty"`
}

// Shared is the state of an environment between two rounds, beside that of its members.
type Shared struct {
	// Round is the number of rounds done.
	Round int64 `json:"round"`
	// Target is that of the last round.
	Target Target `json:"target,omitzero"`
	// OverloadedRounds counts the rounds in which the target did not accept all that was offered.
	OverloadedRounds int64 `json:"overloadedRounds,omitempty"`
}

// An environment is what the members of a group share. A lone pipeline's is nil, and has no limits.
type environment struct {
	Shared

	doc *spec.Environment
	// quota may be noLimit. Held is the sum of the members' workers, which is above it only if it was lowered.
	quota, held int64
	links       []link

	// The rest serves one round after another.
	notes  notes
	askers []ask
}

// A link says that the member with one index feeds the member with another.
type link struct{ from, to int32 }

// An ask is a member's pending workers, and the part of them that it is granted.
type ask struct {
	member           int
	workers, granted int64
}

func (e *environment) hasQuota() bool { return e != nil && e.quota != noLimit }

// freeWorkers returns what is left of the quota. Without one it is as many as a pipeline can have, so that a rule which checks for room finds it.
func (e *environment) freeWorkers() int64 {
	if !e.hasQuota() {
		return spec.MaxWorkers
	}

	return max(0, e.quota-e.held)
}

func (e *environment) target() Target {
	if e == nil {
		return Target{}
	}

	return e.Target
}

// deal grants the free workers one at a time, in turn, to the askers, which are in the members' order.
// It starts at the member whose index is the round modulo the number of members.
func (e *environment) deal(members int) {
	free, most := max(0, e.quota-e.held), int64(0)
	for _, a := range e.askers {
		most = max(most, a.workers)
	}

	dealtIn := func(turns int64) (dealt int64) {
		for _, a := range e.askers {
			dealt += min(a.workers, turns)
		}

		return dealt
	}

	// The workers last for so many whole turns, and for a part of the next.
	turns := int64(sort.Search(int(min(most, free)), func(turns int) bool { return dealtIn(int64(turns)+1) > free }))
	left := free - dealtIn(turns)
	first := sort.Search(len(e.askers), func(i int) bool { return int64(e.askers[i].member) >= e.Round%int64(members) })

	for _, inTurn := range [2][]ask{e.askers[first:], e.askers[:first]} {
		for i := range inTurn {
			a := &inTurn[i]
			a.granted = min(a.workers, turns)

			if a.workers > turns && left > 0 {
				a.granted++
				left--
			}

			e.held += a.granted
		}
	}
}

// accept returns how many of the offered items the target accepts from so many connections, and records the round.
func (e *environment) accept(offered, connections int64) (accepted int64) {
	limits := &e.doc.Spec
	e.Target = Target{Connections: connections}

	if limits.Capacity == 0 {
		return offered
	}

	most := limits.Capacity
	if limits.Connections > 0 && connections > limits.Connections {
		most = portion(limits.Capacity, limits.Connections, connections)
	}

	e.Target.Load = float64(offered) / float64(max(1, most))
	e.OverloadedRounds += bit(offered > most)

	return min(offered, most)
}

// share turns each member's offer into what it processes. Rounding the running sum gives
// out exactly what was accepted, and gives no member more than it offered.
func (e *environment) share(offered, accepted int64) {
	if accepted == offered {
		return
	}

	var offeredSoFar, acceptedSoFar int64

	for i := range e.notes.members {
		n := &e.notes.members[i]
		offeredSoFar += n.items
		n.items = portion(accepted, offeredSoFar, offered) - acceptedSoFar
		acceptedSoFar += n.items
	}
}

// portion returns n × part ÷ whole, rounded down. The part must be no greater than the whole.
func portion(n, part, whole int64) int64 {
	high, low := bits.Mul64(uint64(n), uint64(part))
	quotient, _ := bits.Div64(high, low, uint64(whole))

	return int64(quotient)
}
