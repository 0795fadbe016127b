package bench

import (
	"context"
	"slices"

	"github.com/watchbill/watchbill/bench/internal/review"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A runner is one core's part of a comparison. It runs one group after another in the same storage.
type runner struct {
	// ledgers holds this core's part of each total.
	ledgers map[*ledger]*ledger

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
}

// ledgerOf returns this core's part of a total.
func (r *runner) ledgerOf(total *ledger) *ledger {
	l := r.ledgers[total]
	if l == nil {
		if r.ledgers == nil {
			r.ledgers = map[*ledger]*ledger{}
		}

		l = newLedger(total.trial, total.views)
		r.ledgers[total] = l
	}

	return l
}

// enter runs a group, and records every round of each member in its ledger, if it has one. Also, which may be nil, sees the rounds too.
func (r *runner) enter(
	ctx context.Context, in *spec.Environment, members []pipeline.Member, ledgerOf func(member int) *ledger, also pipeline.Observer,
) error {
	r.group.Reset(in, members...)
	r.reviews = slices.Grow(r.reviews[:0], len(members))[:len(members)]

	for i, member := range members {
		m := &r.reviews[i]
		m.ledger, m.spec = ledgerOf(i), &member.Document.Spec
		m.futility.Reset()
	}

	reviews := r.reviews

	err := RunGroup(ctx, &r.group, &r.scratch, func(i int, o *pipeline.Outcome) {
		if m, world := &reviews[i], o.World(); m.ledger != nil {
			m.ledger.reads.add(o.Read)
			m.recovery.Observe(m.spec, o, world, &m.ledger.recoveries)
			m.futility.Observe(m.spec, o.Round, o.Moves, world)
		}

		if also != nil {
			also(i, o)
		}
	})

	for i := range reviews {
		if m := &reviews[i]; m.ledger != nil {
			m.recovery.End(&m.ledger.recoveries)
			m.ledger.add(r.group.Member(i), m.futility.Count())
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
