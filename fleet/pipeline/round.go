package pipeline

import (
	"fmt"
	"time"

	"github.com/watchbill/watchbill/controller"
)

// Step runs the next round of a lone pipeline and describes it in o. It does not look at Done. A member steps with its [Group].
//
// A round happens whole or not at all: after an error, such as a rule's division
// by zero, the pipeline is as it was, and the same step fails the same way.
func (p *Pipeline) Step(o *Outcome) error {
	offer, err := p.decide(o)
	if err != nil {
		return err
	}

	p.commit(o)
	p.finish(o, offer)

	return nil
}

// decide is the part of a round that can fail: incidents strike, and the controller reads and acts. It returns what the pipeline offers.
// It runs in place, but changes nothing other than the World, and that only after a call of change. Either commit or undo must follow.
func (p *Pipeline) decide(o *Outcome) (offer int64, err error) {
	r := &o.resource
	if r.pipeline != p || r.spec != p.spec || r.outcome != o {
		r.World, r.pipeline, r.spec, r.outcome = &p.world, p, p.spec, o
	}

	// One to a statement, a slice is cut without a write to its pointer.
	o.Incidents = o.Incidents[:0]
	o.Moves = o.Moves[:0]
	o.Round, o.Totals.Actions, o.Totals.Restarts, o.Totals.WorkerChanges = p.round, 0, 0, 0
	r.changed, r.arrival = false, p.nextArrival()

	if r.items < 0 {
		return 0, r.fail(errOverflow)
	}

	if p.world.Starting > 0 {
		r.finishStarting()
	}

	if p.round >= p.calmUntil {
		r.strike()
	}

	held := p.world.Workers
	clock := controller.Clock{Round: p.round, Now: p.round * p.roundLength, Length: time.Duration(p.roundLength) * time.Second}

	if p.abandoned {
		o.Read = o.Read[:0]
		o.Fired = o.Fired[:0]
	} else if p.suspended {
		p.ruleset.PlanReads(clock, &p.state, r, &o.Decision)
	} else if err := p.ruleset.Plan(clock, &p.state, r, &o.Decision); err != nil {
		return 0, r.fail(err)
	}

	if r.changed && p.environment.hasQuota() {
		r.keepWithin(held)
	}

	queue := p.world.Queue + r.items
	offer = p.offer(queue)

	if p.mayOverflow(queue) && (min(queue-offer, p.queueLimit) > maxItems || p.deliveredAfter(offer) > maxItems) {
		return 0, r.fail(errOverflow)
	}

	return offer, nil
}

// mayOverflow reports whether a queue, which has the round's arrivals, is long enough to need a check.
func (p *Pipeline) mayOverflow(queue int64) bool { return queue+p.world.Delivered > maxItems }

// nextArrival returns all that arrives in the next round.
func (p *Pipeline) nextArrival() arrival {
	if p.varies {
		return p.nextVaryingArrival()
	}

	return arrival{items: p.arrivals + p.fed}
}

func (p *Pipeline) nextVaryingArrival() arrival {
	next := p.arrivalsIn(p.round, p.world.Carry)
	next.items += p.fed

	return next
}

// coast runs the rounds of an abandoned pipeline for as long as nothing happens in them but the flow of items.
func (p *Pipeline) coast(until int64) {
	w := &p.world

	for until = min(until, p.calmUntil); p.round < until && w.Starting == 0; {
		next := p.nextArrival()
		if next.items < 0 || p.mayOverflow(w.Queue+next.items) {
			return
		}

		w.receive(next)
		p.advance(p.offer(w.Queue))
		p.score()
	}
}

// fail gives up the round, and returns why.
func (r *resource) fail(cause error) error {
	r.undo()

	return fmt.Errorf("round %d: %w", r.pipeline.round, cause)
}

// undo takes back what decide did.
func (r *resource) undo() {
	r.pipeline.calmUntil = 0

	if r.changed {
		*r.World = r.before
	}
}

// commit keeps what decide did, and lets the round's items arrive.
func (p *Pipeline) commit(o *Outcome) {
	r := &o.resource

	if !p.abandoned {
		p.state.Commit(&o.Decision)
	}

	if r.changed && p.realism != nil {
		p.realism.commit(r)
	}

	p.world.receive(r.arrival)
}

// finish has the pipeline process so many items, completes the round's totals, and ends it.
func (p *Pipeline) finish(o *Outcome, processed int64) {
	p.advance(processed)

	w, round, whole := &p.world, &o.Totals, &p.totals
	round.Reads, round.PeakQueue, round.Dropped, round.PendingWorkerRounds = int64(len(o.Read)), w.Queue, w.Dropped, w.Pending
	whole.Reads += round.Reads

	if round.Actions|round.PendingWorkerRounds != 0 {
		whole.Actions += round.Actions
		whole.Restarts += round.Restarts
		whole.WorkerChanges += round.WorkerChanges
		whole.PendingWorkerRounds += round.PendingWorkerRounds
	}

	round.ExceededRounds = p.score()
}

// score counts the world that a round has left, and ends the round. It returns 1 if that was exceeded, and otherwise 0.
func (p *Pipeline) score() (exceeded int64) {
	w := &p.world

	if w.Latency > p.latencyLimit || w.Dropped > 0 {
		exceeded = 1
		p.totals.ExceededRounds++
		p.totals.Dropped = min(p.totals.Dropped+w.Dropped, maxDropped)
	}

	// The period's peak is never above that of the totals.
	if w.Queue > p.period.PeakQueue {
		p.period.PeakQueue, p.totals.PeakQueue = w.Queue, max(p.totals.PeakQueue, w.Queue)
	}

	p.period.WorkerRounds += w.Workers
	p.round++

	return exceeded
}
