package ruletest

import (
	"context"
	"slices"
	"time"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/input"
)

// A test has had every name in it checked.
type test struct {
	name     string
	position input.Position
	// ruleset is nil if the members of an environment each run their own.
	ruleset     *controller.Ruleset
	roundLength time.Duration
	// metrics are those of an autoscaler, by the names that inputs give them.
	metrics map[string]Metric
	// study is nil if the steps give the inputs.
	study *bench.Study

	steps       []step
	totals      []expectation
	verdict     explain.Verdict
	verdictLine int
}

func (t *test) expectsAnything() bool {
	return t.verdict != "" || len(t.totals) > 0 || slices.ContainsFunc(t.steps, func(s step) bool { return len(s.each)+len(s.final) > 0 })
}

// Run runs each test as far as the first round that fails it. The only error is the context's.
func (s *Suite) Run(ctx context.Context) (*Report, error) {
	report := &Report{Warnings: s.Warnings}

	for _, t := range s.tests {
		result := Result{File: t.position.File, Line: t.position.Line, Name: t.name}
		if err := t.run(ctx, &result); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			result.Error = err.Error()
		}

		result.Passed = result.Error == "" && len(result.Mismatches) == 0
		report.Results = append(report.Results, result)
	}

	return report, nil
}

func (t *test) run(ctx context.Context, result *Result) error {
	if t.study == nil {
		s := newScript(t.ruleset, t.roundLength, t.steps[0].inputs)
		if err := t.play(ctx, s, result); err != nil || result.Round != nil {
			return err
		}

		result.Mismatches = unmet(t.totals, &observation{run: bench.Assessment{Result: bench.Result{Totals: s.totals}}})

		return nil
	}

	group, member := t.study.Trials[0].StartGroupOf(0)
	if err := t.play(ctx, &simulation{group: group, member: member}, result); err != nil || result.Round != nil {
		return err
	}

	if len(t.totals) > 0 {
		comparison, err := bench.Compare(ctx, t.study, nil)
		if err != nil {
			return err
		}

		result.Mismatches = unmet(t.totals, &observation{run: together(comparison.Results)})
	}

	if t.verdict == "" {
		return nil
	}

	return t.checkVerdict(ctx, result)
}

// checkVerdict wants a problem of any of the study's rulesets, or that they all settle.
func (t *test) checkVerdict(ctx context.Context, result *Result) error {
	explanation, err := explain.Explain(ctx, t.study, nil)
	if err != nil {
		return err
	}

	got := explanation.Results[0]

	for _, other := range explanation.Results[1:] {
		if other.Verdict != explain.Settles && (got.Verdict == explain.Settles || other.Verdict == t.verdict) {
			got = other
		}
	}

	if got.Verdict != t.verdict {
		result.Explanation = got.Summary
		result.Mismatches = append(result.Mismatches, Mismatch{t.verdictLine, "verdict", string(t.verdict), string(got.Verdict)})
	}

	return nil
}

// play runs the steps. It stops at a round that is not as expected, which it puts in the result.
func (t *test) play(ctx context.Context, w world, result *Result) error {
	o := observation{ruleset: t.ruleset}

	for _, s := range t.steps {
		for ; o.round <= s.last; o.round++ {
			var inputs []given
			if o.round == s.first {
				inputs = s.inputs
			}

			if err := w.play(inputs, &o); err != nil {
				return err
			}

			if o.round >= s.first {
				result.Mismatches = unmet(s.each, &o)
			}

			if o.round == s.last {
				result.Mismatches = append(result.Mismatches, unmet(s.final, &o)...)
			}

			if len(result.Mismatches) > 0 {
				result.Round = t.describe(&o)

				return nil
			}

			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}

	return nil
}

func (t *test) describe(o *observation) *Round {
	round := &Round{
		Round: o.round, Time: spec.Duration(time.Duration(o.round) * t.roundLength), Rules: o.fired(), Actions: append([]string{}, o.actions...),
		Read: map[string]controller.Value{}, Memory: o.state.Memory, Values: map[string]controller.Value{},
	}

	fields := t.ruleset.Fields()

	for _, i := range o.decision.Read {
		name, value := t.asInput(fields[i], o.state.Read)
		round.Read[name] = value
	}

	for i, name := range valueNames(t.ruleset) {
		round.Values[name] = o.decision.Derived(i)
	}

	return round
}

// asInput gives a field that was read as a test's inputs do: an autoscaler's metric by its name and in its own unit.
func (t *test) asInput(field int, read map[string]controller.Value) (string, controller.Value) {
	name := spec.Schema().Fields[field].Name

	for metricName, m := range t.metrics {
		if m.Field != field || t.study != nil {
			continue
		}

		if read[name].Type() == 0 {
			return metricName, read[name]
		}

		return metricName, controller.Double(float64(read[name].Int()) / m.Scale)
	}

	return name, read[name]
}
