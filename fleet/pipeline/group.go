package pipeline

import (
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A Group is the unit that steps: the members of an environment, or a lone pipeline. It is not safe for concurrent use.
type Group struct {
	members []Pipeline
	// environment is nil for a lone pipeline.
	environment *environment
}

// A Member is a pipeline on its way into a [Group].
type Member struct {
	// Document is as [spec.Group.Members] gives it, and must not change afterwards.
	Document *spec.Pipeline
	Ruleset  *controller.Ruleset
	// Saved is the state to go on from. If it is nil, or of no rounds, the member starts afresh in the group's next round.
	Saved *Snapshot
}

// Rulesets are compiled rulesets, by name.
type Rulesets map[string]*controller.Ruleset

// Members returns an environment's members before round 0, each under the ruleset that it names.
func (r Rulesets) Members(group *spec.Group) []Member {
	docs := group.Members()

	members := make([]Member, len(docs))
	for i := range docs {
		members[i] = Member{Document: &docs[i], Ruleset: r[docs[i].Spec.Ruleset]}
	}

	return members
}

// NewGroup returns the group of some members before round 0. Without an environment there must be exactly one.
func NewGroup(in *spec.Environment, members ...Member) *Group {
	return ResumeGroup(in, Shared{}, members...)
}

// ResumeGroup returns the group that goes on from a saved state, which may have been taken under other documents and with other
// members. Those that were saved must have done the shared rounds. A lone pipeline has no environment, and nothing shared.
func ResumeGroup(in *spec.Environment, shared Shared, members ...Member) *Group {
	g := &Group{}
	g.resume(in, shared, members)

	return g
}

// Reset is [NewGroup] in the storage that g has, for a caller that runs many groups in turn. The zero Group can be reset.
// It computes the arrivals ahead, and keeps them for as long as a member's document is the same.
func (g *Group) Reset(in *spec.Environment, members ...Member) {
	g.resume(in, Shared{}, members)

	for i := range g.members {
		g.members[i].tabulate(maxTabled / int64(len(members)))
	}
}

func (g *Group) resume(in *spec.Environment, shared Shared, members []Member) {
	g.members = slices.Grow(g.members[:0], len(members))[:len(members)]
	g.environment = nil

	if in != nil {
		g.environment = &environment{Shared: shared, doc: in, quota: noLimit}
		if in.Spec.WorkerQuota != nil {
			g.environment.quota = *in.Spec.WorkerQuota
		}
	}

	e := g.environment

	if len(members) > 1 {
		controller.Reserve(len(members), func(i int) (*controller.Ruleset, *controller.State) { return members[i].Ruleset, &g.members[i].state })
	}

	for i, m := range members {
		p := &g.members[i]
		p.environment = e

		if m.Saved != nil && m.Saved.Round > 0 {
			p.resume(m.Document, m.Ruleset, m.Saved)
		} else {
			p.resume(m.Document, m.Ruleset, new(before(shared.Round, &m.Document.Spec)))
			e.admit(i, &p.world)
		}
	}

	if e != nil {
		e.notes = newNotes(g.members)
		g.grantInitial()
		g.link()
	}
}

// before returns the state of a pipeline whose first round is the given one.
func before(round int64, s *spec.PipelineSpec) Snapshot {
	first := Snapshot{Round: round, World: newWorld(s)}

	if round > 0 {
		first.World.OutageUntil = round + 1 + s.Simulation.RoundsIn(s.Simulation.MetricDelay) // until its first measurement is seen
		first.Waiting = Waiting{Ahead: first.World.Queue, AheadSince: round*s.Simulation.RoundSeconds() - first.World.Latency, Round: round}
	}

	return first
}

// admit makes a new member ask for the workers that it begins with.
func (e *environment) admit(member int, w *World) {
	if e.hasQuota() && w.Workers > 0 {
		e.askers = append(e.askers, ask{member: member, workers: w.Workers})
		w.Workers, w.Pending = 0, w.Workers
	}
}

// grantInitial deals the new members' workers like any others, so that they do not break the quota. Those that are granted are ready.
func (g *Group) grantInitial() {
	e := g.environment
	for i := range g.members {
		e.held += g.members[i].world.Workers
	}

	e.deal(len(g.members))

	for _, a := range e.askers {
		w := &g.members[a.member].world
		w.Workers, w.Pending = a.granted, a.workers-a.granted
	}
}

// link finds the members that others feed. One that is not in the group gets nothing.
func (g *Group) link() {
	if !slices.ContainsFunc(g.members, func(p Pipeline) bool { return p.doc.Spec.Feeds != "" }) {
		return
	}

	indexes := make(map[string]int32, len(g.members))
	for i := range g.members {
		indexes[g.members[i].doc.Metadata.Name] = int32(i)
	}

	for i := range g.members {
		if fed, found := indexes[g.members[i].doc.Spec.Feeds]; found {
			g.environment.links = append(g.environment.links, link{from: int32(i), to: fed})
			g.members[fed].isFed = true
		}
	}

	g.feed(func(member int32) int64 { return g.members[member].world.Processed })
}

// feed passes on what the members process in a round, to arrive in the next.
func (g *Group) feed(processed func(member int32) int64) {
	links, fed := g.environment.links, g.environment.notes.members

	for _, l := range links {
		fed[l.to].fed = 0
	}

	for _, l := range links {
		fed[l.to].fed = min(fed[l.to].fed+processed(l.from), 2*maxItems) // which is past maxItems, so that the round fails
	}
}

// Len returns the number of members.
func (g *Group) Len() int { return len(g.members) }

// Member returns the member at an index. It steps only with the group.
func (g *Group) Member(i int) *Pipeline { return &g.members[i] }

// Environment returns the environment's document, or nil for a lone pipeline.
func (g *Group) Environment() *spec.Environment {
	if g.environment == nil {
		return nil
	}

	return g.environment.doc
}

// Shared returns the environment's state. With the members' snapshots, it is all of the group's. A lone pipeline's is zero.
func (g *Group) Shared() Shared {
	if g.environment == nil {
		return Shared{}
	}

	return g.environment.Shared
}

// Round returns the number of rounds done.
func (g *Group) Round() int64 { return g.members[0].round }

// Done reports whether the group has run all the rounds that its members ask for.
func (g *Group) Done() bool { return g.members[0].Done() }

// Clone returns a group that goes on from the same state, independently.
func (g *Group) Clone() *Group {
	clone := &Group{members: make([]Pipeline, len(g.members))}

	if e := g.environment; e != nil {
		clone.environment = &environment{Shared: e.Shared, doc: e.doc, quota: e.quota, held: e.held, links: e.links, notes: newNotes(g.members)}

		for i := range e.notes.members {
			clone.environment.notes.members[i].fed = e.notes.members[i].fed
		}
	}

	for i := range g.members {
		clone.members[i].copyFrom(&g.members[i], clone.environment)
	}

	return clone
}

// A StallError is the error of a round that one member could not run.
type StallError struct {
	Pipeline string
	// Err names the round and the cause.
	Err error
}

func (e *StallError) Error() string {
	return fmt.Sprintf("pipeline %q is stalled in %v", e.Pipeline, e.Err)
}

func (e *StallError) Unwrap() error { return e.Err }

func (p *Pipeline) stalled(err error) error {
	return &StallError{Pipeline: p.doc.Metadata.Name, Err: err}
}

// Preview fills o with what a member will read and decide in the next round, or returns the [StallError] that it will meet.
// It changes nothing, since no member's decision depends on another's in the same round.
func (g *Group) Preview(member int, o *Outcome) error {
	p := &g.members[member]
	if g.environment != nil {
		p.fed = g.environment.notes.members[member].fed
	}

	if _, err := p.decide(o); err != nil {
		return p.stalled(err)
	}

	o.resource.undo()

	return nil
}

// An Observer is called for each member in order, once that member's round has ended. Those before it may have begun
// their next. The outcome lasts for that call, and has its Derived values only for a lone pipeline.
type Observer = func(member int, o *Outcome)

// Step runs the next round: see [Group.Run].
func (g *Group) Step(scratch *Outcome, observe Observer) error {
	return g.Run(g.Round()+1, scratch, observe)
}

// Run runs rounds until so many are done. It does not look at Done. A lone pipeline works in scratch. Observe may be nil.
//
// The error is a [StallError]. It leaves a lone pipeline as it was before that round, but an environment in the middle
// of it, and of no further use. A caller that must go on has to [Group.Preview] every member first.
func (g *Group) Run(until int64, scratch *Outcome, observe Observer) error {
	if g.environment != nil {
		return g.runTogether(until, observe)
	}

	p := &g.members[0]

	// Alone, a pipeline is granted all that it asks for, and its target accepts all that it offers.
	for p.round < until {
		offer, err := p.decide(scratch)
		if err != nil {
			return p.stalled(err)
		}

		p.commit(scratch)
		p.finish(scratch, offer)

		if observe != nil {
			observe(0, scratch)
		} else if p.abandoned {
			p.coast(until)
		}
	}

	return nil
}
