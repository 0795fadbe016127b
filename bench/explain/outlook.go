package explain

import (
	"cmp"
	"context"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// leastRecovery is the share of an overloaded target's spare capacity that must go to the backlog. Members that cycle in step
// may gain a little on it for hours, and lose it all once they fall out of step.
const leastRecovery = 0.1

// An outlook is where a whole environment ends up: its run, and then the look-ahead that a lone pipeline gets, for all the members at once.
// It keeps counts and no rounds, so it can follow any number of members.
type outlook struct {
	tallies []tally
	// fired says, by rule, whether an owned member fired it in the run.
	fired []bool
	// peak is the most that the members used in one round of the run.
	peak use

	// tail is the number of rounds at the end of the look-ahead that the rest covers. It is 0 if all members came to rest before them.
	tail int
	// overloaded and quotaFull count the rounds in which the target refused items, and in which no worker was free.
	overloaded, quotaFull int
	used                  use
	// growth is the items by which the queues grew, or that they dropped.
	arrivals, growth float64
	// collapsed is true if the target stays overloaded, half of the members stay over their limits, and the backlog hardly shrinks.
	collapsed bool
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
	// exceeded, idle and waiting count the rounds of the tail that were over the limit, processed nothing, and had pending workers.
	exceeded, idle, waiting int
	// workers and pending are sums over the tail, and firstQueue is the queue in its first round.
	workers, pending, firstQueue int64
	// behind is nil if the member recovers. Otherwise it is what would be in the way of a lone pipeline that ended like this.
	behind *obstacle
}

// outlookOf runs an environment and looks ahead. After a stall, the outlook has the sums of the rounds before it.
func outlookOf(ctx context.Context, s *setup) (*outlook, error) {
	o := &outlook{tallies: make([]tally, len(s.members)), fired: make([]bool, len(s.members[s.owned[0]].Ruleset.Rules()))}

	g := s.start()
	if err := o.run(ctx, s, g); err != nil {
		return o, err
	}

	return o, o.lookAhead(ctx, s, s.steady(g, s.nominal, false))
}

// stepAll runs a round, and shows each member's part of it to observe. It returns what they used together.
func stepAll(ctx context.Context, g *pipeline.Group, scratch *pipeline.Outcome, observe func(int, *keptRound)) (used use, err error) {
	var round keptRound

	err = cmp.Or(ctx.Err(), g.Step(scratch, func(member int, o *pipeline.Outcome) {
		round.take(o)
		used.workers += float64(round.Workers)
		used.items += float64(round.Processed)
		observe(member, &round)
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

	observe := func(member int, round *keptRound) {
		o.tallies[member].countRun(round)

		if owned[member] {
			markFired(o.fired, round)
		}
	}

	for err == nil && !g.Done() {
		var used use

		used, err = stepAll(ctx, g, &scratch, observe)
		o.peak = use{max(o.peak.workers, used.workers), max(o.peak.items, used.items), max(o.peak.connections, used.connections)}
	}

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

		used, err := stepAll(ctx, g, &scratch, func(member int, round *keptRound) {
			t := &o.tallies[member]
			t.calm = calmAfter(t.calm, round)
			leastCalm = min(leastCalm, t.calm)

			if inTail {
				o.countTail(t, round)
			}
		})
		if err != nil || leastCalm == s.enoughCalm() && !inTail {
			return err
		}

		if inTail {
			o.tail++
			o.overloaded += count(g.Shared().Target.Load > 1)
			o.quotaFull += count(g.Member(0).Field(spec.FieldFreeWorkers).Int() == 0)
			o.used = use{o.used.workers + used.workers, o.used.items + used.items, o.used.connections + used.connections}
		}
	}

	o.conclude(g)

	return nil
}

func (o *outlook) countTail(t *tally, round *keptRound) {
	if o.tail == 0 {
		t.firstQueue = round.Queue
	}

	t.exceeded += count(exceeds(round))
	t.idle += count(processesNothing(round))
	t.waiting += count(round.Pending > 0)
	t.workers += round.Workers
	t.pending += round.Pending

	o.arrivals += float64(round.Arrivals)
	o.growth += float64(round.Dropped)
}

// conclude judges each member by its tail, as [examination.judgeTail] does. In a collapse, a queue may shrink by chance.
func (o *outlook) conclude(g *pipeline.Group) {
	late := 0

	for i := range o.tallies {
		o.growth += float64(g.Member(i).World().Queue - o.tallies[i].firstQueue)
		late += count(o.tallies[i].exceeded == o.tail)
	}

	spare := max(0, float64(g.Environment().Spec.Capacity)-o.mean(o.arrivals))
	o.collapsed = o.mostly(o.overloaded) && 2*late >= len(o.tallies) && -o.mean(o.growth) <= leastRecovery*spare

	for i := range o.tallies {
		switch t, last := &o.tallies[i], (&keptRound{World: g.Member(i).World()}); {
		case t.idle == o.tail:
			t.behind = whyNothingIsProcessed(last)
		case t.exceeded == o.tail && (last.Queue >= t.firstQueue || o.collapsed):
			t.behind = overload(last)
		}
	}
}

// mostly reports whether so many rounds are at least half of the tail.
func (o *outlook) mostly(rounds int) bool { return rounds > 0 && 2*rounds >= o.tail }

// limitsMet reports whether, in most of the tail, a member met a quota that was used up, and a target that was overloaded.
func (o *outlook) limitsMet(t *tally) (atQuota, atTarget bool) {
	return o.mostly(max(t.waiting, o.quotaFull)), o.mostly(o.overloaded)
}

// mean turns a sum over the tail into a figure per round.
func (o *outlook) mean(sum float64) float64 { return sum / float64(max(1, o.tail)) }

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
