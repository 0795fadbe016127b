package backtest

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

// This file finds how long pods take to start and how late metrics come: as expected, and at worst.

func (m *Model) findStartup() {
	h, from := m.History, "given"

	var times []time.Duration

	switch {
	case m.options.Startup != nil:
		times = append(times, *m.options.Startup)
	case len(h.Startups) > 0:
		times, from = h.Startups, "recorded: the median from a pod's creation until it was ready"
	case len(h.ReadyLags) > 0:
		times, from = h.ReadyLags, "recorded: the median from a rise of the replicas until as many were ready"
	case len(h.Queries) > 0 || m.options.Cautious:
		times, from = append(times, typicalStartup), "assumed"
		m.Warn("No pod's start was recorded, so start-up is taken to last %s. Give the real time as {startup}.", report.Duration(typicalStartup))
	default:
		times, from = append(times, 0), "assumed"
	}

	median := min(times[(len(times)-1)/2], longestLag)
	if median == 0 && m.options.Startup == nil {
		m.Warn("New pods are taken to be ready at once, which understates the time short of capacity. Give the real time as {startup}.")
	}

	slow := times[int(math.Ceil(slowShare*float64(len(times))))-1]
	m.slowStartup = min(max(slow, time.Duration(slowFactor*float64(median))), longestLag).Round(time.Second)

	m.Settings.StartupSeconds = median.Seconds()
	m.note("Start-up time", report.Duration(median).String(), from)

	if m.options.Cautious && m.assumesRollouts() {
		m.note("Rollouts, if harsh", "every 19h", "assumed: each takes a quarter of the pods away for two start-up times")
	}
}

// findDelay sets the metric delay. Unless it is given, it is the one under which the first quarter
// of the history since its last change, or a day, follows the recorded replicas best. Fidelity is measured on the rest.
func (m *Model) findDelay(ctx context.Context) (err error) {
	lag := time.Duration(m.leadSteps()) * m.History.Step

	// A server's series is as late as its rates and its scrapes make it, and the controller's own is seldom fresher.
	delay, from := lag, "assumed"
	if lag > 0 || m.options.Cautious {
		delay = max(lag, typicalDelay)
	}

	m.longDelay = delay + typicalDelay

	if given := m.options.MetricDelay; given != nil {
		delay, m.longDelay, from = *given, *given, "given"
	} else if w, _ := m.earlier(); w != nil {
		delay, from = durationOf(w.MetricDelaySeconds), "the baseline's"
	} else if first, rounds := m.fitRounds(); m.History.Replicas != nil && rounds > first && !m.options.StandIn {
		if delay, m.longDelay, err = m.fitDelay(ctx, first, rounds, delay); err != nil {
			return err
		}

		m.fittedSteps = rounds * m.perRound()
		from = "fitted to the recorded replicas of the first " + m.spanOf((rounds-first)*m.perRound())

		if first > 0 {
			from += " after the last change"
		}
	}

	if change := m.lastChange(); change.Step > 0 && m.History.Replicas != nil {
		m.Warn("By %s %s, so the replay is checked only from then on.", report.Moment(m.History.Time(change.Step)), change.What)
	}

	m.Settings.MetricDelaySeconds = delay.Seconds()
	m.note("Metric delay", report.Duration(delay).String(), from)
	m.note("Sync period", report.Duration(m.options.SyncPeriod).String(), "")

	return nil
}

// fitDelay returns the delay that fits best, and the longest that the history does not rule out.
// Of those that fit about as well, it takes the one nearest to the assumed.
func (m *Model) fitDelay(ctx context.Context, first, rounds int, assumed time.Duration) (best, longest time.Duration, err error) {
	const (
		grain = 15 * time.Second
		// An error this many times the least still fits about as well, and is not yet ruled out.
		asWell, plausible = 1.02, 1.1
	)

	var delays []time.Duration

	for _, grains := range []time.Duration{0, 1, -1, 2, -2, 3, 4, 6, 8} {
		if delay := assumed + grains*grain; delay >= min(assumed, grain) && delay <= max(2*time.Minute, assumed+time.Minute) {
			delays = append(delays, delay)
		}
	}

	c, err := m.Case(0, m.asRecorded())
	if err != nil {
		return 0, 0, err
	}

	errs, timeline := make([]float64, len(delays)), &Timeline{}

	for i, delay := range delays {
		c.options.MetricDelay, c.Pipeline.Spec.Simulation.MetricDelay = delay, spec.Duration(delay)

		ruleset, err := c.Compile(m.current())
		if err != nil {
			return 0, 0, err
		}

		if err := c.Run(ctx, ruleset, rounds, timeline); err != nil {
			return 0, 0, err
		}

		errs[i] = m.pairs(timeline, first*m.perRound(), rounds*m.perRound()).error()
	}

	least := slices.Min(errs)
	best = delays[slices.IndexFunc(errs, func(e float64) bool { return e <= least*asWell })]
	longest = best + grain

	for i, delay := range delays {
		if errs[i] <= least*plausible {
			longest = max(longest, delay)
		}
	}

	return best, longest, nil
}
