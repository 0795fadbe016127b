// Package pipeline holds the one round function: a simulated pipeline and its
// target, stepped under a controller. Live nodes and every study call it.
//
// A pipeline is deterministic. Its document, its ruleset and its [Snapshot]
// decide every later round, whoever runs them and whenever.
package pipeline

import (
	"fmt"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/internal/chance"
	"github.com/watchbill/watchbill/fleet/spec"
)

// Totals are what has happened to a pipeline, or to many, since round 0.
type Totals struct {
	Actions  int64 `json:"actions"`
	Restarts int64 `json:"restarts"`
	// WorkerChanges counts the scale actions.
	WorkerChanges int64 `json:"workerChanges"`
	// PeakQueue is the longest queue at the end of a round.
	PeakQueue int64 `json:"peakQueue"`
	// ExceededRounds counts the rounds that ended with latency above the limit.
	ExceededRounds int64 `json:"exceededRounds"`
	Reads          int64 `json:"reads"`
}

// Add takes other in: the peak is the greater, and the rest are sums.
func (t *Totals) Add(other Totals) {
	t.Actions += other.Actions
	t.Restarts += other.Restarts
	t.WorkerChanges += other.WorkerChanges
	t.PeakQueue = max(t.PeakQueue, other.PeakQueue)
	t.ExceededRounds += other.ExceededRounds
	t.Reads += other.Reads
}

// A Snapshot is all of a pipeline's state between two rounds.
type Snapshot struct {
	// Round is the number of rounds done, and so the next to run.
	Round      int64               `json:"round"`
	World      World               `json:"world"`
	Totals     Totals              `json:"totals"`
	Controller controller.Snapshot `json:"controller"`
}

// An Outcome is what one round did. Each step overwrites it and reuses its
// storage, so one Outcome serves any number of rounds and pipelines in turn.
type Outcome struct {
	controller.Decision

	// Round is the round's number.
	Round int64
	// Totals are those of this round alone.
	Totals Totals
	// Incidents lists the kinds that began in this round, a maintenance window's start included.
	Incidents []spec.IncidentKind
	// Moves lists the actions done, in order: one for each rule that fired and acts.
	Moves []Move

	resource resource
	before   controller.State
}

// A Move is one action, with what it found and what it did to the workers.
type Move struct {
	// Action is an index into the actions of [spec.Schema].
	Action                      int
	WorkersBefore, WorkersAfter int64
	WasRunning, WasHung         bool
}

// A Pipeline is a document being run under a ruleset. It is not safe for concurrent use.
type Pipeline struct {
	doc     *spec.Pipeline
	ruleset *controller.Ruleset
	dice    chance.Dice

	round  int64
	world  World
	totals Totals
	state  controller.State
}

// New returns doc's pipeline before round 0. The ruleset must be compiled
// against [spec.Schema], and doc must not change afterwards.
func New(doc *spec.Pipeline, ruleset *controller.Ruleset) *Pipeline {
	return Resume(doc, ruleset, Snapshot{})
}

// Resume returns the pipeline that goes on from saved, which may have been taken
// under another document or ruleset. A snapshot of no rounds starts afresh.
func Resume(doc *spec.Pipeline, ruleset *controller.Ruleset, saved Snapshot) *Pipeline {
	if saved.Round == 0 {
		saved = Snapshot{World: newWorld(&doc.Spec)}
	}

	return &Pipeline{
		doc:     doc,
		ruleset: ruleset,
		dice:    chance.New(doc.Spec.Simulation.Seed, doc.Metadata.Name),
		round:   saved.Round,
		world:   saved.World,
		totals:  saved.Totals,
		state:   ruleset.Resume(saved.Controller),
	}
}

// Save returns the pipeline's state.
func (p *Pipeline) Save() (saved Snapshot) {
	p.SaveInto(&saved)

	return saved
}

// SaveInto is [Pipeline.Save] in the storage that saved has, for a caller that saves many pipelines in turn.
func (p *Pipeline) SaveInto(saved *Snapshot) {
	saved.Round, saved.World, saved.Totals = p.round, p.world, p.totals
	p.ruleset.SaveInto(&p.state, &saved.Controller)
}

// Clone returns a pipeline that goes on from the same state, independently.
func (p *Pipeline) Clone() *Pipeline {
	clone := *p
	clone.state = controller.State{}
	clone.state.CopyFrom(&p.state)

	return &clone
}

// Document returns the document being run.
func (p *Pipeline) Document() *spec.Pipeline { return p.doc }

// Round returns the number of rounds done.
func (p *Pipeline) Round() int64 { return p.round }

// Done reports whether the pipeline has run all the rounds that its document asks for.
func (p *Pipeline) Done() bool {
	rounds := p.doc.Spec.Simulation.Rounds

	return rounds > 0 && p.round >= rounds
}

// World returns the world as the last round left it.
func (p *Pipeline) World() World { return p.world }

// Totals returns the totals of the rounds done.
func (p *Pipeline) Totals() Totals { return p.totals }

// LastRead returns the value last read of the field at index i of the ruleset's Fields.
func (p *Pipeline) LastRead(i int) controller.Value { return p.state.LastRead(i) }

// Field returns the true value, after the last round, of a field of [spec.Schema]. It is no read.
func (p *Pipeline) Field(field int) controller.Value {
	r := resource{World: p.world, spec: &p.doc.Spec, round: p.round}

	return r.Get(field)
}

// Step runs the next round and describes it in o. It does not look at Done.
//
// A round happens whole or not at all: after an error, such as a rule's division
// by zero, the pipeline is as it was, and the same step fails the same way.
func (p *Pipeline) Step(o *Outcome) error {
	o.before.CopyFrom(&p.state)

	if err := p.play(o); err != nil {
		p.state.CopyFrom(&o.before)

		return fmt.Errorf("round %d: %w", p.round, err)
	}

	r := &o.resource
	r.totals.Reads = int64(len(o.Read))
	r.totals.PeakQueue = r.Queue

	if r.Latency > p.doc.Spec.LatencyLimit.Seconds() {
		r.totals.ExceededRounds = 1
	}

	o.Round, o.Totals, o.Moves = p.round, r.totals, r.moves
	p.world = r.World
	p.totals.Add(r.totals)
	p.round++

	return nil
}

// play runs the round on a copy of the world, in o.
func (p *Pipeline) play(o *Outcome) error {
	r := &o.resource
	*r = resource{World: p.world, spec: &p.doc.Spec, dice: p.dice, round: p.round, moves: r.moves[:0]}

	o.Incidents = r.strike(o.Incidents[:0])

	if p.doc.Spec.Suspend {
		p.ruleset.Observe(p.round, &p.state, r, &o.Decision)
	} else if err := p.ruleset.Decide(p.round, &p.state, r, &o.Decision); err != nil {
		return err
	}

	return r.advance()
}
