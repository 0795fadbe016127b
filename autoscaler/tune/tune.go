// Package tune searches the settings of autoscalers, or the params of a ruleset, for
// the cheapest that are short of capacity no more than a given share of the time.
//
// A search finds exactly where a model is too kind. So a setting must hold in every world that the
// history makes plausible, and in each third of that history, the last of which is held out.
// Where the history cannot show what a setting would do, the result has a gap. One seed gives one result.
package tune

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

const (
	mostCandidates = 100_000
	// leastRounds gives each third of a history two rounds.
	leastRounds = 6
	// looseLimit is the limit on time short from which a percentage may have been taken for a share.
	looseLimit = 0.1
)

// Options say what to search for.
type Options struct {
	backtest.Options

	// MaxShort is the limit on the share of the time short of capacity.
	MaxShort float64
	// InPercent says that MaxShort was written with a percent sign, so a high one is no slip.
	InPercent bool
	// Candidates is how many settings to try. More go to making the winner's change small, and follow a finalist that fails.
	Candidates int
	Seed       uint64
	// Vary names the settings to search: target, min, windows, policies and max, or a ruleset's params. Left out, it is all, but no higher max.
	Vary []string
	// Waive names the gaps to go on in spite of.
	Waive []string
}

func (o *Options) check() error {
	if o.Candidates < 1 || o.Candidates > mostCandidates {
		return setting.Errorf("{candidates} %d is out of range; it must be from 1 to the limit of %d", o.Candidates, mostCandidates)
	}

	return cmp.Or(gap.CheckWaivers(o.Waive, backtest.GapKinds()), o.Check())
}

// solve searches a problem, and returns what it found but for what is known only of a history, or of a fleet.
func (s *Subject) solve(ctx context.Context, name string, p *problem, options *Options) (*Tuning, error) {
	for _, c := range p.expected() {
		if c.Rounds() < leastRounds {
			return nil, fmt.Errorf("%s cannot be split into a part to tune on and a part to report on; give at least %d",
				report.Quantity(c.Rounds(), "round", "rounds"), leastRounds)
		}
	}

	t := &Tuning{
		Gaps: gap.List{}, Name: name, MaxShort: options.MaxShort, Seed: options.Seed,
		Traps: []string{}, NewTraps: []string{}, Warnings: []string{}, subject: s, space: p.space,
	}

	if t.MaxShort >= looseLimit && !options.InPercent {
		t.Warnings = append(t.Warnings, fmt.Sprintf("The limit on time short is %s. If you meant %s, write it with a percent sign.",
			report.Percent(t.MaxShort), report.Percent(t.MaxShort/100)))
	}

	search := newSearch(p, options)

	if err := search.explore(ctx, options.Candidates); err != nil {
		return nil, err
	}

	if err := search.choose(ctx, t); err != nil {
		return nil, err
	}

	if failed := search.where(func(c *candidate) bool { return c.failure != nil }); len(failed) > 0 {
		t.Warnings = append(t.Warnings, fmt.Sprintf("%s could not run. With %s, %v.",
			report.Quantity(len(failed), "setting", "settings"), describe(p.space.changes(failed[0].point)), failed[0].failure))
	}

	t.Traps = append(t.Traps, p.space.traps(todayOf(p.space))...)
	if !t.Improved {
		return t, nil
	}

	t.MonthlySaving = savingOf(t.Best, t.Current)
	t.NewTraps = append(t.NewTraps, slices.DeleteFunc(p.space.traps(t.winner), func(trap string) bool {
		return slices.Contains(t.Traps, trap)
	})...)

	var err error
	if options.Charts {
		t.charts, err = p.charts(ctx, name, t.winner)
	}

	return t, err
}
