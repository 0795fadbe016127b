package backtest

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/internal/report"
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

// Check replays a ruleset over the history as it was, whatever the options ask of the demand, and returns its fidelity.
func (m *Model) Check(ctx context.Context, index int, compile func(*Case) (*controller.Ruleset, error)) (*Fidelity, error) {
	if m.History.Replicas == nil {
		return nil, nil
	}

	c, err := m.Case(index, m.asRecorded())
	if err != nil {
		return nil, err
	}

	ruleset, err := compile(c)
	if err != nil {
		return nil, err
	}

	timeline := &Timeline{}
	if err := c.Run(ctx, ruleset, c.Rounds(), timeline); err != nil {
		return nil, err
	}

	return m.fidelity(index, timeline), nil
}

// fidelity returns how closely a run of the whole history follows the recorded replicas, or nil if there are none.
func (m *Model) fidelity(index int, t *Timeline) *Fidelity {
	if _, result := m.earlier(); result != nil {
		return result.Fidelity
	}

	if m.History.Replicas == nil {
		return nil
	}

	h, change := m.History, m.lastChange()
	from := max(change.Step, m.fittedSteps)
	pairs := m.pairs(t, from, h.Len())
	f := pairs.fidelity(h.Time(from))

	// A day shows a daily wave. Of a short history, a quarter has to do.
	if least := min(int(24*time.Hour/h.Step), h.Len()/4); change.Step > 0 && h.Len()-change.Step < least {
		f = cmp.Or(f, &Fidelity{From: h.Time(from)})
		f.Trusted, f.Cause = false, m.options.Say("By %s %s, which leaves %s; "+
			"wait for %s of history, or replay the earlier manifest up to that {end}.",
			report.Moment(h.Time(change.Step)), change.What, m.spanOf(h.Len()-change.Step), m.spanOf(least))
	} else if f != nil && !f.Trusted {
		f.Cause = (&inquiry{m, m.Autoscalers[index], pairs, pairs.sum(pair.apart)}).cause()
	}

	return f
}

func (m *Model) spanOf(steps int) string {
	return report.Span(float64(steps) * m.History.Step.Seconds())
}

// lastChange returns the last recorded change that moves the replicas. Its step is 0 if there was none.
func (m *Model) lastChange() workload.Change {
	for _, change := range slices.Backward(m.History.Changes) {
		isShareOf := func(metric autoscaler.Metric) bool {
			return metric.IsResource(change.Resource) && metric.TargetType == autoscaler.Utilization
		}

		if change.Resource == "" || slices.ContainsFunc(m.current().Metrics, isShareOf) {
			return change
		}
	}

	return workload.Change{}
}

// fitRounds returns the rounds to fit the metric delay to: a quarter of those since the last change, and at most a day.
func (m *Model) fitRounds() (from, to int) {
	from = (m.lastChange().Step + m.perRound() - 1) / m.perRound()

	return from, from + min((m.Rounds()-from)/4, int(24*time.Hour/m.options.SyncPeriod))
}

// A pair is the replicas at one step.
type pair struct {
	step               int
	recorded, replayed float64
}

func (p pair) apart() float64 { return math.Abs(p.replayed - p.recorded) }

type pairs []pair

// pairs leaves out the gaps in the record.
func (m *Model) pairs(t *Timeline, from, to int) pairs {
	all, recorded, perRound := make(pairs, 0, max(0, to-from)), m.History.Replicas.Recorded(), m.perRound()

	for step := from; step < to; step++ {
		if !math.IsNaN(recorded[step]) {
			all = append(all, pair{step, recorded[step], float64(t.replicas[step/perRound])})
		}
	}

	return all
}

func (all pairs) sum(of func(pair) float64) (total float64) {
	for _, p := range all {
		total += of(p)
	}

	return total
}

// error is [Fidelity.Error].
func (all pairs) error() float64 {
	return all.sum(pair.apart) / max(all.sum(func(p pair) float64 { return p.recorded }), 1)
}

// share returns the share of the pairs that pass a test.
func (all pairs) share(test func(pair) bool) float64 {
	var passed float64

	for _, p := range all {
		if test(p) {
			passed++
		}
	}

	return passed / float64(len(all))
}

// fidelity returns nil if there is no pair.
func (all pairs) fidelity(from time.Time) *Fidelity {
	if len(all) == 0 {
		return nil
	}

	share := all.error()

	return &Fidelity{
		Error: share, Trusted: share <= trustedError, From: from,
		ExactShare:     all.share(func(p pair) bool { return p.apart() < 0.5 }),
		WithinOneShare: all.share(func(p pair) bool { return p.apart() < 1.5 }),
	}
}
