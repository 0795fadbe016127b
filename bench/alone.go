package bench

import (
	"context"

	"github.com/watchbill/watchbill/bench/internal/review"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// RunAlone runs an environment's members as if each had no quota, and a target with no limit. Maintenance stays, and
// a chain runs as one group. It calls done with each member after its last round, and with whether that ends over its limit: see [review.Ending].
func RunAlone(ctx context.Context, members []pipeline.Member, done func(member int, p *pipeline.Pipeline, endsOver bool)) error {
	var (
		group   pipeline.Group
		scratch pipeline.Outcome
		some    []pipeline.Member
	)

	for _, chain := range chains(members) {
		some = some[:0]
		for _, member := range chain {
			some = append(some, members[member])
		}

		var unlimited *spec.Environment
		if len(some) > 1 {
			unlimited = &spec.Environment{}
		}

		group.Reset(unlimited, some...)

		ending := review.NewEnding(some)
		if err := RunGroup(ctx, &group, &scratch, ending.Observe); err != nil {
			return err
		}

		for i, endsOver := range ending.Over() {
			done(chain[i], group.Member(i), endsOver)
		}
	}

	return nil
}

// chains returns the indexes of the members, with those whose items end in the same pipeline together.
func chains(members []pipeline.Member) (all [][]int) {
	feeds := map[string]string{}

	for _, m := range members {
		if m.Document.Spec.Feeds != "" {
			feeds[m.Document.Metadata.Name] = m.Document.Spec.Feeds
		}
	}

	places := make(map[string]int, len(members))

	for i, m := range members {
		last := m.Document.Metadata.Name
		for feeds[last] != "" {
			last = feeds[last]
		}

		if _, found := places[last]; !found {
			places[last], all = len(all), append(all, nil)
		}

		all[places[last]] = append(all[places[last]], i)
	}

	return all
}
