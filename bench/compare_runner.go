package bench

import (
	"context"
	"slices"

	"github.com/watchbill/watchbill/bench/internal/review"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/timeline"
)

// A runner is one core's part of a comparison. It runs one group after another in the same storage.
type runner struct {
	// These hold this core's part of each total, and of each fleet.
	ledgers map[*ledger]*ledger
	fleets  map[*timeline.Fleet]*timeline.Fleet

	group   pipeline.Group
	scratch pipeline.Outcome
	reviews []memberReview
}

// A memberReview judges one member's rounds as they pass.
type memberReview struct {
	// ledger is nil for a member that counts in no result.
	ledger   *ledger
	spec     *spec.PipelineSpec
	futility review.Futility
	recovery review.Recovery

	// detailed says that the spread is wanted. The track has a fleet only if charts are too.
	detailed bool
	track    timeline.Track
	// The latency has been the same for the last so many rounds, which the ledger has yet to be told.
	latency, steadyRounds    int64
	maxLatency, roundSeconds int64
}

// tellLatency is apart from the rounds, since most of them leave the latency as it was.
func (m *memberReview) tellLatency() {
	m.ledger.spread.latency.Add(m.latency, m.steadyRounds*m.roundSeconds)
	m.maxLatency = max(m.maxLatency, m.latency)
}

// ledgerOf returns this core's part of a total.
func (r *runner) ledgerOf(total *ledger) *ledger {
	l := r.ledgers[total]
	if l == nil {
		if r.ledgers == nil {
			r.ledgers, r.fleets = map[*ledger]*ledger{}, map[*timeline.Fleet]*timeline.Fleet{}
		}

		l = newLedger(total.trial, total.views, total.detail)
		r.ledgers[total] = l
	}

	return l
}

// begin readies a review for a member that counts in a total, which may be nil.
func (r *runner) begin(m *memberReview, doc *spec.Pipeline, total *ledger) {
	*m = memberReview{spec: &doc.Spec, futility: m.futility, recovery: m.recovery, roundSeconds: doc.Spec.Simulation.RoundSeconds()}
	m.futility.Reset()

	if total == nil {
		return
	}

	m.ledger, m.detailed = r.ledgerOf(total).of(doc), total.detail.Spread

	if total.fleet != nil {
		if r.fleets[total.fleet] == nil {
			r.fleets[total.fleet] = total.fleet.Part()
		}

		m.track = r.fleets[total.fleet].Track(m.spec)
	}
}

// enter runs a group, and records every round of each member in this core's part of its total, if it has one.
// Also, which may be nil, sees the rounds too.
func (r *runner) enter(
	ctx context.Context, in *spec.Environment, members []pipeline.Member, totalOf func(member int) *ledger, also pipeline.Observer,
) error {
	r.group.Reset(in, members...)
	r.reviews = slices.Grow(r.reviews[:0], len(members))[:len(members)]

	for i, member := range members {
		r.begin(&r.reviews[i], member.Document, totalOf(i))
	}

	reviews := r.reviews

	err := RunGroup(ctx, &r.group, &r.scratch, func(i int, o *pipeline.Outcome) {
		if m, world := &reviews[i], o.World(); m.ledger != nil {
			m.ledger.reads.add(o.Read)
			m.recovery.Observe(m.spec, o, world, &m.ledger.recoveries)
			m.futility.Observe(m.spec, o.Round, o.Moves, world)

			if m.detailed {
				if world.Latency != m.latency {
					m.tellLatency()
					m.latency, m.steadyRounds = world.Latency, 0
				}

				m.steadyRounds++

				if m.track.Fleet != nil {
					m.track.Observe(world, o.Totals.ExceededRounds > 0)
				}
			}
		}

		if also != nil {
			also(i, o)
		}
	})

	for i := range reviews {
		if m := &reviews[i]; m.ledger != nil {
			m.recovery.End(&m.ledger.recoveries)

			if m.detailed {
				m.tellLatency()
			}

			m.ledger.add(r.group.Member(i), m.futility.Count(), m.maxLatency)
		}
	}

	return err
}

// doNothing runs a group whose members are started with their workers, and then left alone.
func (r *runner) doNothing(ctx context.Context, in *spec.Environment, members []pipeline.Member, observe pipeline.Observer) error {
	r.group.Reset(in, members...)

	if err := r.group.Step(&r.scratch, observe); err != nil {
		return err
	}

	for i := range members {
		r.group.Member(i).Abandon()
	}

	return RunGroup(ctx, &r.group, &r.scratch, observe)
}

// sums returns what each member of the last group did.
func (r *runner) sums() []Sum {
	sums := make([]Sum, r.group.Len())
	for i := range sums {
		sums[i] = SumOfRun(r.group.Member(i))
	}

	return sums
}

// doingNothing starts a pipeline with its workers, as a person would have. It runs for one round only.
func doingNothing() controller.Definition {
	return controller.Definition{Rules: []controller.Rule{
		{Name: "start", When: "true", Do: "start()"},
		{Name: "staff", When: "true", Do: "scale(spec.workers)"},
	}}
}
