package backtest

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

// trustedError is the greatest error of a replay that is called trustworthy.
const trustedError = 0.10

// findDelay sets the metric delay. Unless it is given, it is the one under which the first quarter
// of the history, or its first day, follows the recorded replicas best. Fidelity is measured on the rest.
func (m *Model) findDelay(ctx context.Context) error {
	from := "assumed"

	if m.options.MetricDelay != nil {
		m.delay, from = *m.options.MetricDelay, "given"
	} else if w, _ := m.earlier(); w != nil {
		m.delay, from = time.Duration(w.MetricDelaySeconds*float64(time.Second)), "the baseline's"
	} else if rounds := min(m.Rounds()/4, int(24*time.Hour/m.options.SyncPeriod)); m.History.Replicas != nil && rounds > 0 {
		if err := m.fitDelay(ctx, rounds); err != nil {
			return err
		}

		m.fittedSteps = rounds * m.perRound()
		from = "fitted to the recorded replicas of the first " + span(time.Duration(m.fittedSteps)*m.History.Step)
	}

	m.Settings.MetricDelaySeconds = m.delay.Seconds()
	m.note("Metric delay", report.Duration(m.delay).String(), from)
	m.note("Sync period", report.Duration(m.options.SyncPeriod).String(), "")

	return nil
}

// earlier returns the workload and its first result in the earlier backtest, or nils.
func (m *Model) earlier() (*Workload, *Result) {
	if b := m.options.Earlier; b != nil {
		id := m.workloadID()
		w := slices.IndexFunc(b.Workloads, func(w *Workload) bool { return w != nil && w.ID == id })
		r := slices.IndexFunc(b.Results, func(r *Result) bool { return r.Workload == id })

		if w >= 0 && r >= 0 {
			return b.Workloads[w], b.Results[r]
		}
	}

	return nil, nil
}

func (m *Model) fitDelay(ctx context.Context, rounds int) error {
	c, err := m.Case(0)
	if err != nil {
		return err
	}

	ruleset, err := m.Compile(m.current())
	if err != nil {
		return err
	}

	var timeline Timeline

	least := math.Inf(1)

	for _, seconds := range []time.Duration{0, 15, 30, 45, 60, 90, 120} {
		delay := seconds * time.Second
		c.Pipeline.Spec.Simulation.MetricDelay = spec.Duration(delay)

		if err := c.Run(ctx, ruleset, rounds, &timeline); err != nil {
			return err
		}

		if f := m.compare(&timeline, 0, rounds*m.perRound()); f != nil && f.Error < least {
			m.delay, least = delay, f.Error
		}
	}

	return nil
}

// Fidelity returns how closely a run of the whole history follows the recorded replicas, or nil if there are none.
func (m *Model) Fidelity(t *Timeline) *Fidelity {
	if _, result := m.earlier(); result != nil {
		return result.Fidelity
	}

	if m.History.Replicas == nil {
		return nil
	}

	return m.compare(t, m.fittedSteps, m.History.Len())
}

// compare leaves out the gaps in the record, and returns nil if there is nothing else between the two steps.
func (m *Model) compare(t *Timeline, from, to int) *Fidelity {
	var steps, exact, withinOne, recordedSum, errorSum float64

	recorded, gaps, perRound := m.History.Replicas.Values, m.History.Replicas.Missing, m.perRound()

	for step := from; step < to; step++ {
		for len(gaps) > 0 && gaps[0].To < int64(step) {
			gaps = gaps[1:]
		}

		if len(gaps) > 0 && gaps[0].From <= int64(step) {
			continue
		}

		apart := math.Abs(float64(t.replicas[step/perRound]) - recorded[step])
		steps, recordedSum, errorSum = steps+1, recordedSum+recorded[step], errorSum+apart

		if apart < 0.5 {
			exact++
		}

		if apart < 1.5 {
			withinOne++
		}
	}

	if steps == 0 {
		return nil
	}

	share := errorSum / max(recordedSum, 1)

	return &Fidelity{
		Error: share, ExactShare: exact / steps, WithinOneShare: withinOne / steps, Trusted: share <= trustedError, From: m.History.Time(from),
	}
}
