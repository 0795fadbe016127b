// Package pipeline holds the one round function: a simulated pipeline and its
// target, stepped under a controller. Live nodes and every study call it.
//
// A pipeline is deterministic. Its document, its ruleset and its [Snapshot]
// decide every later round, whoever runs them and whenever. The members of an
// environment step together, as a [Group], which is deterministic in the same way.
package pipeline

import (
	"math"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/internal/chance"
	"github.com/watchbill/watchbill/fleet/spec"
)

// maxDropped is where the count of dropped items stops, so that a sum of two never wraps.
const maxDropped = math.MaxInt64 / 2

// Totals are what has happened to a pipeline, or to many, since round 0.
type Totals struct {
	Actions  int64 `json:"actions"`
	Restarts int64 `json:"restarts"`
	// WorkerChanges counts the scale actions.
	WorkerChanges int64 `json:"workerChanges"`
	// PeakQueue is the longest queue at the end of a round.
	PeakQueue int64 `json:"peakQueue"`
	// ExceededRounds counts the rounds that ended with latency above the limit, or that dropped items.
	ExceededRounds int64 `json:"exceededRounds"`
	Reads          int64 `json:"reads"`
	// Dropped counts the items that did not fit under the queue limit.
	Dropped int64 `json:"dropped,omitempty"`
	// PendingWorkerRounds sums, over the rounds, the workers that were asked for and not granted.
	PendingWorkerRounds int64 `json:"pendingWorkerRounds,omitempty"`
}

// Add takes other in: the peak is the greater, and the rest are sums.
func (t *Totals) Add(other Totals) {
	t.Actions += other.Actions
	t.Restarts += other.Restarts
	t.WorkerChanges += other.WorkerChanges
	t.PeakQueue = max(t.PeakQueue, other.PeakQueue)
	t.ExceededRounds += other.ExceededRounds
	t.Reads += other.Reads
	t.Dropped = min(t.Dropped+other.Dropped, maxDropped)
	t.PendingWorkerRounds += other.PendingWorkerRounds
}

// count takes in one action.
func (t *Totals) count(action int) {
	t.Actions++
	t.Restarts += bit(action == spec.ActionRestart)
	t.WorkerChanges += bit(action == spec.ActionScale)
}

// A Period is what [Totals] cannot tell of a pipeline's latest rounds: those since round 0
// or, if it was resumed from a snapshot whose Period had been cleared, since then.
type Period struct {
	// WorkerRounds is the sum over the rounds of the workers that were paid for.
	WorkerRounds int64 `json:"workerRounds,omitempty"`
	PeakQueue    int64 `json:"peakQueue,omitempty"`
}

// A Snapshot is all of a pipeline's state between two rounds.
type Snapshot struct {
	// Round is the number of rounds done, and so the next to run.
	Round      int64               `json:"round"`
	World      World               `json:"world"`
	Totals     Totals              `json:"totals"`
	Controller controller.Snapshot `json:"controller"`
	Period     Period              `json:"period,omitzero"`

	// Starting lists the workers that are not yet ready, oldest first.
	Starting []Cohort `json:"starting,omitempty"`
	// Waiting says when the items on the queue arrived, under [spec.WaitLatency].
	Waiting Waiting `json:"waiting,omitzero"`
	// Measured holds the measurements that a metric delay still has to show, oldest first, up to the last round's.
	Measured []Measurement `json:"measured,omitempty"`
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
}

// World returns the world that the round left, with no copy. It belongs to the pipeline: read it before the next step.
func (o *Outcome) World() *World { return o.resource.World }

// A Move is one action, with what it found and what it did to the workers that are asked for.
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
	// environment is nil for a lone pipeline.
	environment *environment
	// realism is nil unless the document has a setting that needs it.
	realism *realism

	// These repeat the document, which an ordinary round then need not fetch. The two durations are in seconds.
	spec                                         *spec.PipelineSpec
	roundLength, latencyLimit                    int64
	arrivals, perWorker, queueLimit, specWorkers int64
	// reciprocal is 2⁶⁴ ÷ twice the nominal arrivals, rounded up.
	reciprocal uint64
	// named has a bit for each field that the ruleset names, and indirect for those that are not simply a number of the world.
	named, indirect uint64
	// shaped says that the load has a wave, bursts or noise, and varies that it has those or a trace.
	shaped, varies, suspended bool

	// abandoned says that the controller no longer runs.
	abandoned bool
	// isFed says that another member feeds this one, and fed is how many of this round's arrivals came that way.
	isFed bool
	fed   int64
	// calmUntil is a round before which no incident strikes and the target's state does not change.
	calmUntil int64

	round  int64
	state  controller.State
	period Period
	totals Totals
	world  World
	dice   chance.Dice
	// table is empty unless the pipeline was reset.
	table arrivalTable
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

	p := &Pipeline{}
	p.resume(doc, ruleset, &saved)

	return p
}

func (p *Pipeline) resume(doc *spec.Pipeline, ruleset *controller.Ruleset, saved *Snapshot) {
	s := &doc.Spec.Simulation

	if p.ruleset != ruleset {
		p.named = namedFields(ruleset)
	}

	if p.table.of != doc {
		p.table = arrivalTable{rounds: p.table.rounds[:0]}
	}

	p.spec, p.arrivals, p.perWorker, p.queueLimit, p.specWorkers = &doc.Spec, s.Arrivals, s.PerWorker, noLimit, doc.Spec.Workers
	if s.QueueLimit != nil {
		p.queueLimit = *s.QueueLimit
	}

	p.reciprocal = math.MaxUint64/uint64(2*max(1, s.Arrivals)) + 1
	p.doc, p.ruleset, p.dice, p.realism, p.abandoned = doc, ruleset, chance.New(s.Seed, doc.Metadata.Name), nil, false
	p.roundLength, p.latencyLimit = s.RoundSeconds(), doc.Spec.LatencyLimit.Seconds()
	p.shaped, p.calmUntil = s.Load.Wave != nil || len(s.Load.Bursts) > 0 || s.Load.NoisePercent != 0, 0
	p.varies, p.suspended, p.isFed, p.fed = p.shaped || s.Load.Trace != nil, doc.Spec.Suspend, false, 0
	p.round, p.world, p.totals, p.period = saved.Round, saved.World, saved.Totals, saved.Period

	ruleset.ResumeInto(&saved.Controller, &p.state)
	p.resumeRealism(saved)

	p.indirect = p.named & computedFields
	if s.CurrentArrivals {
		p.indirect |= p.named & (1 << spec.FieldArrivals)
	}
}

// Abandon leaves the pipeline to itself: its later rounds read nothing and do nothing. A [Snapshot] does not keep that.
func (p *Pipeline) Abandon() { p.abandoned = true }

// Save returns the pipeline's state.
func (p *Pipeline) Save() (saved Snapshot) {
	p.SaveInto(&saved)

	return saved
}

// SaveInto is [Pipeline.Save] in the storage that saved has, for a caller that saves many pipelines in turn.
func (p *Pipeline) SaveInto(saved *Snapshot) {
	saved.Round, saved.World, saved.Totals, saved.Period = p.round, p.world, p.totals, p.period
	p.ruleset.SaveInto(&p.state, &saved.Controller)
	p.realism.saveInto(saved)
}

// copyFrom makes p go on from the same state as other, independently.
func (p *Pipeline) copyFrom(other *Pipeline, in *environment) {
	*p = *other
	p.environment, p.realism, p.state, p.table = in, other.realism.clone(), controller.State{}, arrivalTable{}
	p.state.CopyFrom(&other.state)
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

// Workers returns the number of workers that the last round paid for, ready or starting.
func (p *Pipeline) Workers() int64 { return p.world.Workers }

// Ready returns the number of workers that had finished starting in the last round.
func (p *Pipeline) Ready() int64 { return p.world.Workers - p.world.Starting }

// Totals returns the totals of the rounds done.
func (p *Pipeline) Totals() Totals { return p.totals }

// Period returns the counts of the latest rounds.
func (p *Pipeline) Period() Period { return p.period }

// LastRead returns the value last read of the field at index i of the ruleset's Fields.
func (p *Pipeline) LastRead(i int) controller.Value { return p.state.LastRead(i) }

// ReadPeriods is [controller.State.ReadPeriods] after the last round.
func (p *Pipeline) ReadPeriods(yield func(field int, rounds int64) bool) { p.state.ReadPeriods(yield) }

// Field returns the true value, after the last round, of a field of [spec.Schema]. It is no read,
// and is never late or missing. A signal that the document does not give is 0.
func (p *Pipeline) Field(field int) controller.Value {
	if spec.IsSignal(field) {
		return controller.Int(p.signal(field-spec.FieldSignal1, p.round-1))
	}

	r := resource{World: &p.world, pipeline: p, spec: &p.doc.Spec}

	return r.truth(field)
}
