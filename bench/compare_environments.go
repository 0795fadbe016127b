package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/bench/internal/review"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// An EnvironmentResult is what one ruleset's pipelines did in one environment.
type EnvironmentResult struct {
	Name string `json:"name"`
	// Members counts all of them, and Pipelines those that run this ruleset. The other figures are of those, unless they are the target's.
	Members   int `json:"members"`
	Pipelines int `json:"pipelines"`
	Score

	// OverloadedRounds counts the rounds in which the target did not accept all that was offered, and OverloadedShare is their share.
	OverloadedRounds int64   `json:"overloadedRounds"`
	OverloadedShare  float64 `json:"overloadedShare"`
	// PendingWorkerHours is the model time of the workers that were asked for and not granted.
	PendingWorkerHours float64 `json:"pendingWorkerHours"`
	// Unrecovered counts the pipelines that are over their limit for most of the last
	// tenth of the run. UnrecoveredAlone counts those of them that would be so alone too.
	Unrecovered      int `json:"unrecoveredPipelines"`
	UnrecoveredAlone int `json:"unrecoveredAlone"`
	// OverAlone sets the pipelines against themselves alone. Its Worst are those that suffered most.
	OverAlone Contrast `json:"overAlone"`
	// Stages has an entry for each Pipeline or set that feeds or is fed, after those that feed it.
	Stages []Stage `json:"stages,omitempty"`
}

// A lineup is an environment with a ruleset for each member. Its three runs are independent, and fill it in.
type lineup struct {
	*spec.Group

	// trial gives the members, and totals has the ledger of each of their rulesets.
	trial  *Trial
	totals map[string]*ledger

	members []pipeline.Member
	// first is the environment's first lineup. Only that has the run with nothing done, which is the same for all.
	first *lineup

	together, alone, idle   []Sum
	endsOver, endsOverAlone []bool
	overloadedRounds        int64
	peaks                   peaks
}

// totalOf returns the ledger that a member counts in, or nil.
func (l *lineup) totalOf(member int) *ledger {
	doc := l.members[member].Document
	if total := l.totals[doc.Spec.Ruleset]; total != nil && total.trial.Owns(doc) {
		return total
	}

	return nil
}

// addEnvironments runs the lineups in batches, which bound the memory.
func (c *comparing) addEnvironments(ctx context.Context) error {
	all := c.lineups()
	runs := [...]func(context.Context, *runner, *lineup) error{c.runTogether, c.runAlone, c.runIdle}

	for from, to := 0, 0; from < len(all); from = to {
		for members := 0; to < len(all) && members < spec.MaxMembers; to++ {
			all[to].members = all[to].trial.Members(all[to].Group)
			members += all[to].Len()
		}

		batch := all[from:to]

		err := c.inParallel(ctx, len(runs)*len(batch), func(r *runner, i int) error {
			defer c.progress.Report("environments", int64(len(runs)*from+i+1), int64(len(runs)*len(all)))

			return runs[i/len(batch)](ctx, r, batch[i%len(batch)])
		})
		if err != nil {
			return err
		}

		for _, l := range batch {
			l.settle()
		}

		clear(batch)
	}

	return nil
}

// lineups returns those of each environment in turn: one for each trial if they are paired, and otherwise one for all.
func (c *comparing) lineups() (all []*lineup) {
	firsts, totals := map[string]*lineup{}, map[string]*ledger{}

	for _, total := range c.totals {
		totals[total.trial.Name()] = total

		for _, group := range total.trial.Environments() {
			l := &lineup{Group: group, trial: total.trial, totals: totals, first: firsts[group.Name()]}
			if l.first == nil {
				l.first, firsts[group.Name()] = l, l
			}

			if l.first == l || c.paired {
				all = append(all, l)
			}
		}
	}

	slices.SortStableFunc(all, func(a, b *lineup) int { return strings.Compare(a.Name(), b.Name()) })

	return all
}

func (c *comparing) runTogether(ctx context.Context, r *runner, l *lineup) error {
	ending := review.NewEnding(l.members)
	l.peaks = newPeaks(l.Group)

	var chart pipeline.Observer

	if c.charted != nil {
		total := l.totalOf(l.Index(c.charted.Metadata.Name))
		chart = c.chart(&total.line, total.trial.Name(), l.members)
	}

	err := r.enter(ctx, l.Environment, l.members, l.totalOf, func(member int, o *pipeline.Outcome) {
		ending.Observe(member, o)
		l.peaks.observe(member, o)

		if chart != nil {
			chart(member, o)
		}
	})
	l.together, l.endsOver, l.overloadedRounds = r.sums(), ending.Over(), r.group.Shared().OverloadedRounds

	return l.blame(err, "")
}

func (c *comparing) runAlone(ctx context.Context, r *runner, l *lineup) error {
	l.alone, l.endsOverAlone = make([]Sum, len(l.members)), make([]bool, len(l.members))

	return l.blame(RunAlone(ctx, l.members, func(member int, p *pipeline.Pipeline, endsOver bool) {
		l.alone[member], l.endsOverAlone[member] = SumOfRun(p), endsOver
	}), "alone, ")
}

func (c *comparing) runIdle(ctx context.Context, r *runner, l *lineup) error {
	if l.first != l {
		return nil
	}

	members := slices.Clone(l.members)
	for i := range members {
		members[i].Ruleset = c.idle
	}

	err := r.doNothing(ctx, l.Environment, members, c.chart(&c.idleLine, doingNothingName, members))
	l.idle = r.sums()

	return err
}

// blame adds to a run's error, which may be nil, the ruleset of the member that stalled.
func (l *lineup) blame(err error, how string) error {
	if stall, ok := errors.AsType[*pipeline.StallError](err); ok {
		return fmt.Errorf("ruleset %q: %s%w", l.members[l.Index(stall.Pipeline)].Document.Spec.Ruleset, how, err)
	}

	return err
}

// settle sets the members' runs against each other, and gives each of their rulesets its result.
func (l *lineup) settle() {
	type part struct {
		sum       Sum
		overAlone contrastSum
		result    EnvironmentResult
	}

	parts := map[*ledger]*part{}

	for i, member := range l.members {
		total, name := l.totalOf(i), member.Document.Metadata.Name
		if total == nil {
			continue
		}

		group := total.of(member.Document)
		group.overNothing.enter(name, &l.together[i], &l.first.idle[i])
		group.overFirst.enter(name, &l.together[i], &l.first.together[i])
		group.alone.Add(l.alone[i])

		if parts[total] == nil {
			parts[total] = &part{}
		}

		p := parts[total]
		p.sum.Add(l.together[i])
		p.overAlone.enter(name, &l.together[i], &l.alone[i])
		p.result.Pipelines++

		if l.endsOver[i] {
			p.result.Unrecovered++
		}

		if l.endsOver[i] && l.endsOverAlone[i] {
			p.result.UnrecoveredAlone++
		}
	}

	for total, p := range parts {
		result := &p.result
		result.Name, result.Members, result.Score, result.OverAlone = l.Name(), l.Len(), p.sum.Score(), p.overAlone.contrast(&p.sum)
		result.OverloadedRounds, result.OverloadedShare = l.overloadedRounds, float64(l.overloadedRounds)/float64(l.together[0].Rounds)
		result.PendingWorkerHours = p.sum.PendingWorkerHours()
		result.Stages = l.stages(total)

		total.environments = append(total.environments, *result)
	}
}
