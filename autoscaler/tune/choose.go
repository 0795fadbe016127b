package tune

import (
	"context"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/internal/sample"
)

const (
	// leastSaving is the share of the replica-hours below which a difference is not worth a change.
	leastSaving = 0.005
	// mostFinalists bounds how often the held-out part can send the choice back to the search.
	mostFinalists = 25
	// mostOnFrontier is how many settings of the frontier are reported.
	mostOnFrontier = 12
)

// choose fills in the result from the candidates that were tried.
//
// The tuning part alone orders the finalists. The held-out part can only turn one down, and the next is
// then one with less risk. So the winner is within the limit on both parts, and its saving was not searched for.
func (s *search) choose(ctx context.Context, t *Tuning) error {
	today := s.today()
	if err := s.report(ctx, today, &t.today); err != nil {
		return err
	}

	t.Current = today.outcome
	if s.isWithinLimit(t.Current) {
		t.Best = t.Current
	}

	if err := s.findWinner(ctx, t); err != nil {
		return err
	}

	t.Candidates, t.Improved = len(s.tried), t.Best != nil && t.Best != t.Current

	return s.drawFrontier(ctx, t)
}

func (s *search) isWithinLimit(outcome *Setting) bool {
	return outcome.ShortShare <= s.options.MaxShort && outcome.Tuning.ShortShare <= s.options.MaxShort
}

func (s *search) findWinner(ctx context.Context, t *Tuning) error {
	var (
		timeline  backtest.Timeline
		finalists int
		// turnedDown is the last finalist that missed the limit on the held-out part.
		turnedDown *candidate
	)

	saves := func(hours, today float64) bool {
		return t.Best == nil || hours <= today*(1-leastSaving) && hours < today
	}

	for _, c := range s.ranked() {
		switch {
		case c == s.today() || c.tuning.ShortShare > s.options.MaxShort || !saves(c.tuning.ReplicaHours, t.Current.Tuning.ReplicaHours):
			continue
		case turnedDown != nil && !isSafer(c, turnedDown):
			continue
		case finalists == mostFinalists:
			return nil
		}

		finalists++

		if err := s.report(ctx, c, &timeline); err != nil {
			return err
		}

		if c.outcome == nil || c.outcome.Verdict != explain.Settles && c.outcome.Verdict != t.Current.Verdict ||
			c.outcome.Verdict == explain.Oscillates && t.Best != nil {
			t.Unsettled++

			continue
		}

		if !s.isWithinLimit(c.outcome) {
			t.TurnedDown, turnedDown = t.TurnedDown+1, c

			continue
		}

		if saves(c.outcome.ReplicaHours, t.Current.ReplicaHours) {
			winner, err := s.simplify(ctx, c)
			t.Best, t.winner = winner.outcome, winner.point

			return err
		}
	}

	return nil
}

// isSafer reports whether a candidate has clearly less risk than another or, if that had none, clearly more replicas.
func isSafer(c, other *candidate) bool {
	if other.risk == 0 {
		return c.risk == 0 && c.tuning.ReplicaHours >= other.tuning.ReplicaHours*1.03
	}

	return c.risk <= other.risk*0.9
}

// simplify puts back each setting of the winner that makes no real difference, so that the change is as small as it can be.
func (s *search) simplify(ctx context.Context, winner *candidate) (*candidate, error) {
	var timeline backtest.Timeline

	mostHours := min(winner.tuning.ReplicaHours*(1+leastSaving), (winner.tuning.ReplicaHours+s.today().tuning.ReplicaHours)/2)
	mostHours = max(mostHours, winner.tuning.ReplicaHours)

	for i, d := range slices.Backward(s.space.dimensions()) {
		p := slices.Clone(winner.point)
		p[i] = d.today

		if err := s.try(ctx, s.enter(nil, p)); err != nil {
			return winner, err
		}

		simpler := s.byKey[fmt.Sprint(p)]
		if simpler == s.today() || simpler.failure != nil || simpler.risk > max(winner.risk, s.options.MaxShort) ||
			simpler.tuning.ReplicaHours > mostHours {
			continue
		}

		if err := s.report(ctx, simpler, &timeline); err != nil {
			return winner, err
		}

		if o := simpler.outcome; o != nil && s.isWithinLimit(o) && o.Verdict == winner.outcome.Verdict &&
			o.ReplicaHours <= winner.outcome.ReplicaHours*(1+leastSaving) {
			winner = simpler
		}
	}

	return winner, nil
}

// report runs a candidate over the whole history, and sets its outcome from the held-out part.
// One that fails there has no outcome, which is an error only for today's settings.
func (s *search) report(ctx context.Context, c *candidate, timeline *backtest.Timeline) error {
	if c.outcome != nil {
		return nil
	}

	ruleset, err := s.space.compile(c.point)
	if err != nil {
		return err
	}

	var heldOut backtest.Usage

	for _, each := range s.cases {
		if err := each.Run(ctx, ruleset, each.Rounds(), timeline); err != nil && c == s.today() {
			return err
		} else if err != nil {
			return ctx.Err()
		}

		heldOut.Add(each.Measure(timeline, tuningRounds(each.Rounds()), each.Rounds()))
	}

	changes := append([]autoscaler.Change{}, s.space.changes(c.point)...)
	outcome := &Setting{Changes: changes, Figures: heldOut.Figures(), Tuning: c.tuning, Verdict: explain.Settles}

	// A few pipelines of many are enough to show a cycle that is the ruleset's own.
	for _, i := range sample.Spaced(len(s.cases), 3) {
		if outcome.Verdict == explain.Settles {
			outcome.Verdict = s.cases[i].Verdict(ctx, ruleset)
		}
	}

	c.outcome = outcome

	return ctx.Err()
}

// drawFrontier reports the frontier of the tuning part, less what is far over the limit or is beaten on the held-out part.
func (s *search) drawFrontier(ctx context.Context, t *Tuning) error {
	front := distinctFrontier(s.runnable(), func(c *candidate) bench.Score { return c.tuning.Score() })
	farOver := max(0.05, 3*s.options.MaxShort, t.Current.Tuning.ShortShare, front[len(front)-1].tuning.ShortShare)
	front = slices.DeleteFunc(front, func(c *candidate) bool { return c.tuning.ShortShare > farOver })

	// The safest is always among them, since it shows what can be reached.
	chosen := []*candidate{front[len(front)-1]}
	for _, i := range sample.Spaced(len(front)-1, mostOnFrontier-2) {
		chosen = append(chosen, front[i])
	}

	_, err := parallel.WithState(ctx, len(chosen), func(timeline *backtest.Timeline, i int) error {
		return s.report(ctx, chosen[i], timeline)
	})

	outcomes := []*Setting{t.Best, t.Current}
	for _, c := range chosen {
		outcomes = append(outcomes, c.outcome)
	}

	outcomes = slices.DeleteFunc(outcomes, func(o *Setting) bool { return o == nil })
	t.Frontier = distinctFrontier(outcomes, (*Setting).Score)

	return err
}
