package explain

import (
	"cmp"
	"context"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/internal/review"
	"github.com/watchbill/watchbill/fleet/pipeline"
)

// An outlook is where a whole environment ends up: its run, and then the look-ahead that a lone pipeline gets, for all the members at once.
// It keeps counts and no rounds, so it can follow any number of members.
type outlook struct {
	tallies []tally
	// fired says, by rule, whether an owned member fired it in the run.
	fired []bool

	// ending is the last tenth of the run, and ahead the end of the look-ahead. That has no rounds if all members came to rest before it.
	ending, ahead *tail
	// endsOver says which members compare would count as not recovered.
	endsOver []bool
}

// A use is what members take of an environment.
type use struct{ workers, items, connections float64 }

// A tally is one member's part in an outlook.
type tally struct {
	sum              bench.Sum
	needlessRestarts int64
	finder           reversalFinder
	reversals        int
	// asked is the range of the workers that it asked for.
	asked      swing
	endsClosed bool

	// calm counts the healthy rounds without a change at the end of the look-ahead.
	calm int
	// obstacle is nil if the member recovers in the look-ahead. Otherwise it is what would be in the way of a lone pipeline that ended like this.
	obstacle *obstacle
}

// outlookOf runs an environment and looks ahead. After a stall, the outlook has the sums of the rounds before it.
func outlookOf(ctx context.Context, s *setup) (*outlook, error) {
	o := &outlook{tallies: make([]tally, len(s.members)), fired: make([]bool, len(s.members[s.owned[0]].Ruleset.Rules()))}
	o.ending, o.ahead = newTail(s), newTail(s)

	g := s.start()
	if err := o.run(ctx, s, g); err != nil {
		return o, err
	}

	return o, o.lookAhead(ctx, s, s.steady(g, s.nominal, false))
}

// stepAll runs a round, and shows each member's part of it to observe. It returns what they used together.
func stepAll(ctx context.Context, g *pipeline.Group, scratch *pipeline.Outcome, observe func(int, *pipeline.Outcome, *keptRound)) (use, error) {
	var (
		round keptRound
		used  use
	)

	err := cmp.Or(ctx.Err(), g.Step(scratch, func(member int, o *pipeline.Outcome) {
		round.take(o)
		used.workers += float64(round.Workers)
		used.items += float64(round.Processed)
		observe(member, o, &round)
	}))
	used.connections = float64(g.Shared().Target.Connections)

	return used, err
}

func (o *outlook) run(ctx context.Context, s *setup, g *pipeline.Group) (err error) {
	var scratch pipeline.Outcome

	owned := make([]bool, g.Len())
	for _, i := range s.owned {
		owned[i] = true
	}

	ending, from := review.NewEnding(s.members), int64(s.lastTenth().from)

	observe := func(member int, outcome *pipeline.Outcome, round *keptRound) {
		ending.Observe(member, outcome)
		o.tallies[member].countRun(round)

		if round.number >= from {
			o.ending.countMember(member, round)
		}

		if owned[member] {
			markFired(o.fired, round)
		}
	}

	for err == nil && !g.Done() {
		var used use

		used, err = stepAll(ctx, g, &scratch, observe)

		if g.Round() > from {
			o.ending.countRound(g, used)
		}
	}

	o.endsOver = ending.Over()
	o.ending.finish(g)

	for i := range o.tallies {
		o.tallies[i].sum, o.tallies[i].endsClosed = bench.SumOfRun(g.Member(i)), g.Member(i).World().TargetClosed
	}

	return err
}

func (t *tally) countRun(round *keptRound) {
	if round.number == 0 {
		t.asked = swing{least: round.Asked(), most: round.Asked()}
	}

	t.asked.widen(round)
	t.needlessRestarts += needlessRestarts(round)

	if t.finder.isReversal(round) {
		t.reversals++
	}
}

func (o *outlook) lookAhead(ctx context.Context, s *setup, g *pipeline.Group) error {
	var scratch pipeline.Outcome

	for left := s.experimentLength(); left > 0; left-- {
		inTail, leastCalm := left <= s.tailLength(), s.enoughCalm()

		used, err := stepAll(ctx, g, &scratch, func(member int, _ *pipeline.Outcome, round *keptRound) {
			t := &o.tallies[member]
			t.calm = calmAfter(t.calm, round)
			leastCalm = min(leastCalm, t.calm)

			if inTail {
				o.ahead.countMember(member, round)
			}
		})
		if err != nil || leastCalm == s.enoughCalm() && !inTail {
			return err
		}

		if inTail {
			o.ahead.countRound(g, used)
		}
	}

	o.conclude(g)

	return nil
}

// conclude judges each member by the look-ahead, as [examination.judgeTail] does. In a collapse, a member may catch up now and then.
func (o *outlook) conclude(g *pipeline.Group) {
	ahead := o.ahead
	ahead.finish(g)

	for i := range o.tallies {
		t, p, last := &o.tallies[i], &ahead.parts[i], &keptRound{World: g.Member(i).World()}

		switch {
		case p.idle == ahead.rounds:
			t.obstacle = whyNothingIsProcessed(last)
		case p.exceeded == ahead.rounds && last.Queue >= p.firstQueue, ahead.collapsed && ahead.mostly(p.exceeded):
			t.obstacle = overload(last)
		}

		p.behind = t.obstacle != nil
	}
}

// isRestless is false if an examination of the member would find no cycle to repeat, and would see it come to rest.
func (t *tally) isRestless(s *setup) bool {
	return t.reversals > 1 || t.reversals == 1 && t.asked.isWide() || t.calm < s.enoughCalm() || t.endsClosed
}

func count(holds bool) int {
	if holds {
		return 1
	}

	return 0
}
