package backtest

import (
	"context"
	"math"
	"slices"
)

// trustedError is the greatest error of a replay that is called trustworthy.
const trustedError = 0.10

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

// Check replays an autoscaler over the history as it was, whatever the options ask of the demand, and returns its fidelity.
func (m *Model) Check(ctx context.Context, index int) (*Fidelity, error) {
	if m.History.Replicas == nil {
		return nil, nil
	}

	timeline := &Timeline{}
	if err := m.run(ctx, index, m.asRecorded(), m.Rounds(), timeline); err != nil {
		return nil, err
	}

	return m.fidelity(timeline), nil
}

// fidelity returns how closely a run of the whole history follows the recorded replicas, or nil if there are none.
func (m *Model) fidelity(t *Timeline) *Fidelity {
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
