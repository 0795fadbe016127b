package bench

import (
	"context"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/internal/stream"
)

// Trace is [Compare], with every round of each ruleset's first pipeline in the results. See [Study.Single].
// It keeps no rounds: they are run again as they are written.
func Trace(ctx context.Context, s *Study) (*Comparison, error) {
	comparison, err := Compare(ctx, s, nil)
	if err != nil {
		return nil, err
	}

	for i, trial := range s.Trials {
		comparison.Results[i].Trace = trial.traced()
	}

	return comparison, nil
}

// traced never yields an error, since the comparison has run the same rounds.
func (t *Trial) traced() stream.List[pipeline.TracedRound] {
	return func(yield func(pipeline.TracedRound, error) bool) {
		var scratch pipeline.Outcome

		group, member := t.StartGroupOf(0)

		for !group.Done() && group.Round() < maxTracedRounds {
			round, err := group.Trace(member, &scratch)
			if err != nil || !yield(round, nil) {
				return
			}
		}
	}
}
