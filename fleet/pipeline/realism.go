package pipeline

import (
	"slices"

	"github.com/watchbill/watchbill/fleet/spec"
)

// realism is the state that start-up, waiting time and late or missing metrics need beyond the [World].
// It changes only when the round can no longer fail.
type realism struct {
	// startup and delay are in rounds.
	startup, delay int64

	starting []Cohort

	waits   bool
	waiting Waiting

	// measured is a ring of delay+1 measurements that begins at oldest. It is empty without a delay.
	measured []Measurement
	oldest   int
	// measuredFrom is the first round whose measurement is known. Places in the ring for earlier rounds are blank.
	measuredFrom int64

	hasGaps    bool
	loadGaps   gapFinder
	signalGaps [spec.MaxSignals]gapFinder
}

// resumeRealism fits the saved state to the pipeline's document, which may differ from the one that it was saved under.
func (p *Pipeline) resumeRealism(saved *Snapshot) {
	s := &p.doc.Spec.Simulation
	p.world.Carry %= p.partsPerItem()

	hasGaps := s.Load.Trace != nil && len(s.Load.Trace.Missing) > 0
	if s.Startup == 0 && s.MetricDelay == 0 && s.Latency != spec.WaitLatency && !s.CurrentArrivals && len(s.Signals) == 0 && !hasGaps {
		p.world.Starting = 0

		return
	}

	x := &realism{startup: s.RoundsIn(s.Startup), delay: s.RoundsIn(s.MetricDelay), waits: s.Latency == spec.WaitLatency, hasGaps: hasGaps}
	p.realism = x

	x.resumeStarting(p, saved.Starting)
	x.resumeMeasured(p, saved.Measured)

	if x.waits {
		x.waiting = saved.Waiting
		x.waiting.resume(p)
	}
}

// saveInto fills the parts of saved that realism owns. A nil realism has none.
func (x *realism) saveInto(saved *Snapshot) {
	stretches := saved.Waiting.Stretches[:0]
	saved.Starting, saved.Measured, saved.Waiting = saved.Starting[:0], saved.Measured[:0], Waiting{}

	if x == nil {
		return
	}

	saved.Starting = append(saved.Starting, x.starting...)
	saved.Measured = append(append(saved.Measured, x.measured[x.oldest:]...), x.measured[:x.oldest]...)

	if blank := int64(len(x.measured)) - (saved.Round - x.measuredFrom); blank > 0 {
		saved.Measured = slices.Delete(saved.Measured, 0, int(blank))
	}

	saved.Waiting = x.waiting
	saved.Waiting.Stretches = append(stretches, x.waiting.Stretches...)
}

func (x *realism) clone() *realism {
	if x == nil {
		return nil
	}

	clone := *x
	clone.starting, clone.measured = slices.Clone(x.starting), slices.Clone(x.measured)
	clone.waiting.Stretches = slices.Clone(x.waiting.Stretches)

	return &clone
}

// commit catches up with what incidents and actions did to the world, before the round's items arrive.
func (x *realism) commit(r *resource) {
	if r.Starting > 0 || len(x.starting) > 0 {
		x.settleStarting(r)
	}

	// Restarts and restores put items back on the queue.
	if putBack := r.Queue - r.before.Queue; putBack > 0 && x.waits {
		x.waiting.putBack(r.pipeline, putBack)
	}
}

// record keeps the measurement of the round that has just ended, until the delay has passed.
func (x *realism) record(p *Pipeline) {
	p.measure(&x.measured[x.oldest])

	x.oldest++
	if x.oldest == len(x.measured) {
		x.oldest = 0
	}
}
