package tune

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/internal/setting"
)

// A Cluster is the results of searches for several autoscalers.
type Cluster struct {
	// Gaps are those of all the results, each with its autoscaler's name in its ID.
	Gaps gap.List `json:"gaps"`
	// MonthlySaving sums the savings that are safe: of the results that have no open gap. Its dollars are of those with a price.
	MonthlySaving backtest.Cost `json:"monthlySaving"`
	// Results are ranked by that saving, and then by the one that their gaps hold back.
	Results []*Tuning `json:"results"`
	// Skipped says why each of the other autoscalers was not tuned.
	Skipped  []string `json:"skipped"`
	Warnings []string `json:"warnings"`
}

// OverHistories tunes each of the subject's autoscalers on its own workload's history. It skips one
// that cannot be replayed, and fails if that leaves none, or if the server does.
func (s *Subject) OverHistories(ctx context.Context, source backtest.Source, options Options) (*Cluster, error) {
	if err := cmp.Or(options.check(), checkVaried(options.Vary, manifestSettings())); err != nil {
		return nil, err
	}

	first := s.Autoscalers[0].LoadMetric().Name

	other := slices.IndexFunc(s.Autoscalers, func(a *autoscaler.Autoscaler) bool { return a.LoadMetric().Name != first })
	if options.Capacity > 0 && other >= 0 {
		return nil, setting.Errorf("one {capacity} cannot suit both %s and %s; choose autoscalers with {name}",
			first, s.Autoscalers[other].LoadMetric().Name)
	}

	var done atomic.Int64

	count, each, compiler := len(s.Autoscalers), options, &autoscaler.Compiler{}
	results, errs := make([]*Tuning, count), make([]error, count)
	each.Progress = nil

	err := parallel.Each(ctx, count, func(i int) error {
		results[i], errs[i] = s.tuneManifest(ctx, source, s.Autoscalers[i], each, compiler)
		options.Progress.Report("workloads", done.Add(1), int64(count))

		if backtest.IsServerFailure(errs[i]) {
			return errs[i]
		}

		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}

	c := &Cluster{Gaps: gap.List{}, Results: slices.DeleteFunc(results, func(t *Tuning) bool { return t == nil }), Skipped: []string{}}
	skipped := slices.DeleteFunc(slices.Concat(s.refused, errs), func(err error) bool { return err == nil })

	if len(c.Results) == 0 {
		return nil, errors.Join(skipped[:min(len(skipped), 10)]...)
	}

	for _, err := range skipped {
		c.Skipped = append(c.Skipped, options.Say("%w", err))
	}

	c.gather()

	if _, shared := source.(*workload.Files); shared {
		c.Warnings = append(c.Warnings, options.Say("Every autoscaler was tuned on the one history that {load} gives."))
	}

	return c, nil
}

// safeSaving is zero for a result that has no advice, and for one whose advice is to pay for safety.
func (t *Tuning) safeSaving() backtest.Cost {
	if !t.isAdvice() || t.MonthlySaving.ReplicaHours <= 0 {
		return backtest.Cost{}
	}

	return t.MonthlySaving.Cost
}

func (c *Cluster) gather() {
	slices.SortStableFunc(c.Results, func(a, b *Tuning) int {
		return cmp.Or(b.safeSaving().Compare(a.safeSaving()), b.MonthlySaving.Compare(a.MonthlySaving.Cost), strings.Compare(a.Name, b.Name))
	})

	var warnings backtest.Remarks

	for _, t := range c.Results {
		c.MonthlySaving.Add(t.safeSaving())
		c.Gaps = append(c.Gaps, t.Gaps.About(t.Name)...)
		warnings.Add(t.Name, t.Warnings...)
	}

	c.Warnings = []string{}
	for _, text := range c.Skipped {
		c.Warnings = append(c.Warnings, "skipped "+text)
	}

	c.Warnings = append(c.Warnings, warnings.Named()...)
}

// Err returns an error if no autoscaler has a setting that is within the limit.
func (c *Cluster) Err() error {
	if slices.ContainsFunc(c.Results, func(t *Tuning) bool { return t.Best != nil }) {
		return nil
	}

	return c.Results[0].Err()
}

// Cautions returns the warnings.
func (c *Cluster) Cautions() []string { return c.Warnings }

// Edited is [Tuning.Edited] for autoscalers that are all in one file. One that has no best setting stays as it is.
func (c *Cluster) Edited() ([]byte, error) {
	if err := cmp.Or(c.Gaps.Err(), c.Err()); err != nil {
		return nil, err
	}

	return c.Results[0].subject.edited(c.Results...)
}
