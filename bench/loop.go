package bench

import (
	"context"
	"fmt"

	"github.com/watchbill/watchbill/fleet/pipeline"
)

// RunPipeline runs p from round 0 to its end. After each round, which it leaves in
// scratch, it calls observe unless that is nil. It is the inner loop of every study.
func RunPipeline(ctx context.Context, p *pipeline.Pipeline, scratch *pipeline.Outcome, observe func()) (Sum, error) {
	const roundsBetweenChecks = 4096

	for round, rounds := p.Round(), p.Document().Spec.Simulation.Rounds; round < rounds || rounds == 0; round++ {
		if uint64(round+1)%roundsBetweenChecks == 0 && ctx.Err() != nil {
			return Sum{}, ctx.Err()
		}

		if err := p.Step(scratch); err != nil {
			return Sum{}, fmt.Errorf("pipeline %q is stalled in %w", p.Document().Metadata.Name, err)
		}

		if observe != nil {
			observe()
		}
	}

	return SumOf(&p.Document().Spec, p.Totals(), p.Round(), p.Period().WorkerRounds), nil
}
