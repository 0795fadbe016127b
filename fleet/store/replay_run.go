package store

import (
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
)

// An attempt is one run from an earlier state. Its state has all the present members, and is replaced but never changed.
type attempt struct {
	*player

	state  State
	spent  int64
	traced []pipeline.TracedRound
}

// A stretch is some rounds in which the members of a group, and their rulesets, stayed the same.
type stretch struct {
	members []pipeline.Member
	// indexes says where the state has each member.
	indexes []int
	end     int64
}

// until runs until so many rounds are done.
func (p *attempt) until(rounds int64) error {
	for p.state.Round() < rounds {
		next, err := p.nextStretch(rounds)
		if err != nil {
			return err
		}

		if err := p.run(next); err != nil {
			return errOtherDocuments // since these rounds once succeeded
		}
	}

	return nil
}

// nextStretch follows the logbooks, which say when each member joined, and for how many rounds it ran its earlier rulesets.
func (p *attempt) nextStretch(latestEnd int64) (stretch, error) {
	next, round, cost := stretch{end: latestEnd}, p.state.Round(), int64(0)

	for i, desired := range p.desired.Members {
		ruleset, change := p.rulesetIn(round, i)

		switch first := p.stored.Members[i].FirstRound; {
		case round < first:
			next.end = min(next.end, first)

			continue
		case ruleset == nil:
			return stretch{}, errOtherDocuments
		case round < change:
			next.end = min(next.end, change)
		}

		next.members = append(next.members, pipeline.Member{Document: desired.Document, Ruleset: ruleset, Saved: &p.state.Members[i].Snapshot})
		next.indexes = append(next.indexes, i)
		cost += simulationCost + ruleset.Cost()
	}

	p.spent += cost * (next.end - round)

	switch {
	case len(next.members) == 0:
		return stretch{}, errOtherDocuments
	case p.spent > replayPerRead:
		return stretch{}, errTooLong
	default:
		return next, nil
	}
}

// rulesetIn returns the ruleset that a member ran in a round, or nil if that is gone, and the round of the nearest change of it.
func (p *attempt) rulesetIn(round int64, member int) (_ *controller.Ruleset, change int64) {
	logbook := &p.stored.Members[member].Logbook
	change = logbook.FirstRound

	for _, account := range logbook.History.Earlier {
		change += account.Rounds
		if round >= change {
			continue
		}

		stored := p.catalog.ruleset(account.Ruleset)
		if !p.budget.mayCompile(stored) {
			return nil, change
		}
		compiled, _ := compileNamed(account.Ruleset, stored) // nil says enough

		return compiled, change
	}

	return p.desired.Members[member].Ruleset, change
}

func (p *attempt) run(s stretch) error {
	var (
		shared  pipeline.Shared
		scratch pipeline.Outcome
	)

	if p.state.Shared != nil {
		shared = *p.state.Shared
	}

	group := pipeline.ResumeGroup(p.desired.Environment, shared, s.members...)
	if err := group.Run(min(s.end, p.first), &scratch, nil); err != nil {
		return err
	}

	for member := slices.Index(s.indexes, p.index); group.Round() < s.end; {
		if round := group.Round(); round < p.shown && !p.acted(round) {
			if err := group.Step(&scratch, nil); err != nil {
				return err
			}

			continue
		}

		round, err := group.Trace(member, &scratch)
		if err != nil {
			return err
		}
		p.traced = append(p.traced, round)
	}

	var saved State

	saved.Save(group)
	p.state = State{Shared: saved.Shared, Members: slices.Clone(p.state.Members)}

	for i, index := range s.indexes {
		p.state.Members[index] = saved.Members[i]
	}

	return nil
}
