package reduce

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// labelSets is how many sets of labels are tried: those that save the most.
const labelSets = 6

// search measures each way alone, and then the combinations that the results suggest.
func (s *study) search(ctx context.Context, asked plan) ([]Option, error) {
	ways := s.ways()

	options, err := s.measureAll(ctx, nil, slices.Concat([]plan{{}}, slices.Concat(ways...)))
	if err != nil {
		return nil, err
	}

	mixes := combinations(ways, options)
	for i, mix := range mixes {
		mixes[i] = s.simplified(mix)
	}

	return s.measureAll(ctx, options, append(mixes, asked))
}

// simplified leaves out the labels that only dropped metrics have, for which a second server would do nothing.
func (s *study) simplified(p plan) plan {
	if !p.dropUnused {
		return p
	}

	var removed []string

	for _, m := range s.metrics {
		if !m.unused {
			removed = append(removed, s.labelsToRemove(m, plan{without: p.without})...)
		}
	}

	p.without = slices.DeleteFunc(slices.Clone(p.without), func(label string) bool { return !slices.Contains(removed, label) })

	return p
}

// ways returns the settings to try of each way, the mildest first.
func (s *study) ways() [][]plan {
	ways := [][]plan{
		{{dropUnused: true}},
		s.labelPlans(),
		{{interval: 2 * s.Interval}, {interval: 3 * s.Interval}, {interval: 4 * s.Interval}, {interval: 8 * s.Interval}},
		{{oneIn: 2}, {oneIn: 10}},
		{{window: 5 * time.Minute}, {window: time.Hour}},
	}

	for i := range ways {
		ways[i] = slices.DeleteFunc(ways[i], func(p plan) bool { return s.check(p) != nil })
	}

	return ways
}

func (s *study) labelPlans() []plan {
	sets := s.table.Groups()
	for _, label := range s.table.Labels() {
		sets = append(sets, []string{label})
	}

	sets = slices.DeleteFunc(sets, func(set []string) bool {
		return s.check(plan{without: set}) != nil || s.table.Saved(set...) == 0
	})
	slices.SortStableFunc(sets, func(a, b []string) int { return cmp.Compare(s.table.Saved(b...), s.table.Saved(a...)) })

	var plans []plan

	spare := plan{unusedLabels: true}
	if slices.ContainsFunc(s.metrics, func(m *metric) bool { return len(s.labelsToRemove(m, spare)) > 0 }) {
		plans = append(plans, spare)
	}

	for _, set := range slices.Backward(sets[:min(len(sets), labelSets)]) {
		plans = append(plans, plan{without: set})
	}

	return plans
}

// combinations returns the plans worth trying after the single ways. They are:
//   - every mix of the strongest settings that kept the alerts, one setting per way;
//   - each setting that kept the alerts, together with dropping the unused metrics;
//   - for the frontier, each other setting together with those that lost nothing;
//   - each longer interval together with those and with the label that saves the most.
func combinations(ways [][]plan, singles []Option) []plan {
	result := Result{Options: singles}
	mixes := []plan{{}}

	var harmless, strongestLabel plan
	var partial, rest []plan

	for _, settings := range ways {
		var safe plan

		for _, setting := range settings {
			option := result.Option(setting.name())

			if option.KeepsAlerts {
				safe = safe.and(setting)

				// Settings that are each safe may not be so together.
				partial = append(partial, setting.and(plan{dropUnused: true}))
			}

			freeLabel := option.Loss == 0 && len(setting.without) > 0 && !harmless.aggregates()
			if option.KeepsAlerts && (setting.dropUnused || setting.unusedLabels || freeLabel) {
				harmless = harmless.and(setting)
			} else {
				rest = append(rest, setting)
			}
			if len(setting.without) > 0 {
				strongestLabel = setting
			}
		}

		for _, mix := range slices.Clone(mixes) {
			mixes = append(mixes, mix.and(safe))
		}
	}

	for _, setting := range rest {
		mixes = append(mixes, harmless.and(setting))
		if setting.interval > 0 {
			mixes = append(mixes, harmless.and(setting).and(strongestLabel))
		}
	}

	return append(slices.Concat(mixes, partial), harmless)
}

// measureAll adds to the options each plan that is new and can be put into effect.
func (s *study) measureAll(ctx context.Context, options []Option, plans []plan) ([]Option, error) {
	known := len(options)

	for _, p := range plans {
		name := p.name()
		if s.check(p) == nil && !slices.ContainsFunc(options, func(o Option) bool { return o.Name == name }) {
			options = append(options, Option{Name: name, Description: s.description(p), plan: p})
		}
	}

	var done atomic.Int64

	// Each worker holds a reduced copy of the data.
	const mostWorkers = 4

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), mostWorkers))

	for i := known; i < len(options); i++ {
		group.Go(func() error {
			if err := s.measure(ctx, &options[i]); err != nil {
				return fmt.Errorf("measure %s: %w", options[i].Name, err)
			}

			if s.Progress != nil {
				s.Progress("options", int64(known)+done.Add(1), int64(len(options)))
			}

			return nil
		})
	}

	return options, group.Wait()
}

func (s *study) measure(ctx context.Context, option *Option) error {
	if err := ctx.Err(); err != nil {
		return err
	}

	all, err := s.apply(option.plan)
	if err != nil {
		return err
	}

	if err := s.price(option, all); err != nil {
		return err
	}
	if err := s.replay(ctx, option, all); err != nil {
		return err
	}

	s.measureDetail(option, all)
	option.Loss = s.loss(*option)

	return nil
}
