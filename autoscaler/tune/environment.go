package tune

import (
	"context"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/internal/report"
)

// mostMemberRounds bounds an environment's members times its rounds, since each core keeps a record of them all.
const mostMemberRounds = 20_000_000

// putUnder returns docs with their pipelines under a ruleset. Where some members of an environment name it, the others keep their own.
func putUnder(ruleset string, docs spec.Documents) *spec.Documents {
	docs.Pipelines, docs.Sets = slices.Clone(docs.Pipelines), slices.Clone(docs.Sets)
	asWritten := map[string]bool{}

	for _, p := range docs.Pipelines {
		if p.Spec.Ruleset == ruleset {
			asWritten[p.Spec.Environment] = true
		}
	}

	for _, set := range docs.Sets {
		if set.Spec.Count > 0 && slices.Contains(set.Rulesets(), ruleset) {
			asWritten[set.Spec.Template.Spec.Environment] = true
		}
	}

	delete(asWritten, "")

	for i, set := range docs.Sets {
		if !asWritten[set.Spec.Template.Spec.Environment] {
			docs.Sets[i].Spec.Canary = nil
		}
	}

	docs.EachSpec(func(s *spec.PipelineSpec) {
		if !asWritten[s.Environment] {
			s.Ruleset = ruleset
		}
	})

	return &docs
}

// connectionsEach returns a member's equal share of its target's connections, in the roomiest environment
// that limits them and has members under a ruleset. It is 0 if there is none, or if docs are at fault.
func connectionsEach(docs *spec.Documents, ruleset string) (each int64) {
	groups, _ := docs.Groups() // the study reports the fault
	runsIt := func(member spec.Pipeline) bool { return member.Spec.Ruleset == ruleset }

	for _, group := range groups {
		if limits := group.Environment.Spec; limits.Connections > 0 && limits.Capacity > 0 && slices.ContainsFunc(group.Members(), runsIt) {
			each = max(each, 1, limits.Connections/int64(group.Len()))
		}
	}

	return each
}

// environmentsOf returns a case for each of a trial's environments.
func environmentsOf(trial *bench.Trial) (cases []*backtest.Case, _ error) {
	for _, group := range trial.Environments() {
		c := backtest.CaseOfEnvironment(trial, group)
		if int64(group.Len())*int64(c.Rounds()) > mostMemberRounds {
			return nil, fmt.Errorf("environment %q has %s members for %s rounds, and a search takes up to %s rounds of all members together; "+
				"lower their simulation.rounds", group.Name(), report.Count(group.Len()), report.Count(c.Rounds()), report.Count(mostMemberRounds))
		}

		cases = append(cases, c)
	}

	return cases, nil
}

// A harm is the share of a third in which a setting leaves a neighbour over its limit, where today's leaves it so for less.
// It counts as the setting's own time short. The zero harm is none.
type harm struct {
	neighbour string
	share     float64
}

func (h harm) or(other harm) harm {
	if other.share > h.share {
		return other
	}

	return h
}

// neighbourShares returns the share of a third in which each of a case's neighbours was over its limit.
func neighbourShares(c *backtest.Case, t *backtest.Timeline, third int) (shares []float64) {
	for _, n := range c.Neighbours() {
		usage := c.MeasureNeighbour(t, &n, legEnd(c, third*legsPerThird), legEnd(c, (third+1)*legsPerThird))
		shares = append(shares, usage.Figures().ShortShare)
	}

	return shares
}

// measureNeighbours finds how the neighbours fare under today's settings.
func (p *problem) measureNeighbours(ctx context.Context) error {
	p.neighboursToday = map[*backtest.Case]*[thirds][]float64{}

	cases := slices.DeleteFunc(slices.Clone(p.environments), func(c *backtest.Case) bool { return len(c.Neighbours()) == 0 })
	for _, c := range cases {
		p.neighboursToday[c] = new([thirds][]float64)
	}

	_, err := parallel.WithState(ctx, len(cases), func(timeline *backtest.Timeline, i int) error {
		c := cases[i]
		if err := c.Run(ctx, p.fleet.Compiled(), c.Rounds(), timeline); err != nil {
			return err
		}

		for third := range thirds {
			p.neighboursToday[c][third] = neighbourShares(c, timeline, third)
		}

		return nil
	})

	return err
}

// harmIn returns the worst that a run of a case did to its neighbours in a third.
func (p *problem) harmIn(c *backtest.Case, t *backtest.Timeline, third int) (worst harm) {
	for i, share := range neighbourShares(c, t, third) {
		if share > p.neighboursToday[c][third][i] {
			worst = worst.or(harm{c.Neighbours()[i].Name, share})
		}
	}

	return worst
}

// spared returns the names of the neighbours that some candidate harmed past the limit.
func (s *search) spared() (names []string) {
	for _, c := range s.tried {
		if c.harm.share > s.options.MaxShort {
			names = append(names, c.harm.neighbour)
		}

		if c.outcome != nil && c.outcome.Worst.Neighbour != "" && !s.holds(c.outcome) {
			names = append(names, c.outcome.Worst.Neighbour)
		}
	}

	return slices.Compact(slices.Sorted(slices.Values(names)))
}
