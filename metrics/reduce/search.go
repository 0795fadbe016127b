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

	return s.measureAll(ctx, options, append(combinations(ways, options), asked))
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
	if slices.ContainsFunc(s.metrics, func(m *metric) bool { return len(s.labelsOff(m, spare)) > 0 }) {
		plans = append(plans, spare)
	}

	for _, set := range slices.Backward(sets[:min(len(sets), labelSets)]) {
		plans = append(plans, plan{without: set})
	}

	return plans
}

// combinations returns the plans worth trying after the single ways. For the
// recommendation: every mix of each way's strongest setting that kept the alerts,
// and each such setting with the unused metrics dropped.
// For the frontier: each other setting on top of the harmless ones, and on top of the strongest label.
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
			if option.KeepsAlerts && (setting.dropUnused || setting.unusedLabels || option.Loss == 0 && len(setting.without) > 0 && !harmless.aggregates()) {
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

	// Each worker holds a thinned copy of the data.
	const mostWorkers = 4

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), mostWorkers))

	for i := known; i < len(options); i++ {
		group.Go(func() error {
			if err := s.measure(ctx, &options[i]); err != nil {
				return fmt.Errorf("measure %s: %w", options[i].Name, err)
			}

			if s.Progress != nil {
				s.Progress(known+int(done.Add(1)), len(options))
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

	all, err := s.thin(option.plan)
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

// loss scores an option. For alerts it takes the greater of two shares: of the
// spells that went wrong, a late one counting for a quarter, and of the rules at risk.
// If any could be later than allowed, all count as late.
func (s *study) loss(o Option) float64 {
	share := func(part float64, whole int) float64 { return min(1, part/float64(max(1, whole))) }

	fired, fed := 0, 0
	for _, alert := range s.alerts() {
		if fired += alert.Fired; alert.HasData {
			fed++
		}
	}

	wrong := float64(o.Alerts.Missed+o.Alerts.False+o.Alerts.Flapping) + float64(o.Alerts.Late)/4
	alerts := max(share(wrong, fired), share(float64(o.Alerts.AtRisk), fed))

	if o.Alerts.PossibleDelaySeconds > s.MaxDelay.Seconds() {
		alerts = max(alerts, 0.25)
	}

	swings := o.Oscillations
	oscillations := share(float64(swings.Hidden)+float64(swings.Distorted)/2, swings.Visible+swings.Distorted+swings.Hidden)

	return alerts/2 + (share(float64(o.Queries.count), len(s.full.panels))+oscillations+o.PeakError.Share+o.TotalError.Share)/8
}

// describe ranks the options, of which the first is the full data.
func (s *study) describe(options []Option) *Result {
	example := s.example(options) // in the order tried
	slices.SortStableFunc(options[1:], func(a, b Option) int { return cmp.Or(cmp.Compare(b.Bytes.Total, a.Bytes.Total), milder(a, b)) })

	for i, option := range options {
		options[i].Frontier = !slices.ContainsFunc(options, func(other Option) bool {
			return other.Loss <= option.Loss && cmp.Or(cmp.Compare(other.Bytes.Total, option.Bytes.Total), milder(other, option)) < 0
		})
	}

	result := &Result{
		Options:          options,
		Recommended:      cheapest(options, func(o Option) bool { return o.KeepsAlerts }),
		Lossless:         cheapest(options, func(o Option) bool { return o.Loss == 0 && o.Alerts.PossibleDelaySeconds == 0 }),
		Alerts:           s.alerts(),
		Queries:          len(s.queries.Panels),
		QueriesCompared:  len(s.full.panels),
		UnusedMetrics:    []string{},
		Example:          example,
		Method:           "projected",
		RetentionSeconds: s.Retention.Seconds(),
		SampledSeconds:   s.Length.Seconds(),
		ReplayedSeconds:  s.Replayed.Seconds(),
		Gauges:           s.Gauges,
		Warnings:         append([]string{}, s.Warnings...),
		study:            s,
	}

	// With no alert to keep, every option would keep them all; with no query either, nothing says what matters.
	if !slices.ContainsFunc(result.Alerts, func(alert Alert) bool { return alert.HasData }) {
		if result.QueriesCompared == 0 {
			result.Lossless = fullName
		}
		result.Recommended = result.Lossless
	}
	result.Chosen = result.Recommended

	if s.Length >= s.Retention && (s.Fleet == nil || s.Fleet.Scale <= 1) {
		result.Method = "measured"
	}

	for _, m := range s.metrics {
		if m.unused {
			result.UnusedMetrics = append(result.UnusedMetrics, m.name)
		}
	}

	return result
}

// milder orders options of equal bytes: by their loss, and then by how much they ask the user to do.
func milder(a, b Option) int {
	return cmp.Or(cmp.Compare(a.Loss, b.Loss), cmp.Compare(len(a.Name), len(b.Name)))
}

// cheapest names the acceptable option with the fewest bytes, among those that add no series.
func cheapest(options []Option, acceptable func(Option) bool) string {
	best := options[0]

	for _, option := range options {
		if acceptable(option) && option.Bytes.Total < best.Bytes.Total && 0 < option.Series && option.Series <= options[0].Series {
			best = option
		}
	}

	return best.Name
}

func (s *study) alerts() []Alert {
	alerts := []Alert{}

	for _, i := range s.full.alerts {
		rule := s.queries.Rules[i]
		uses := s.queries.Behind(rule.Uses)

		hasData := slices.ContainsFunc(s.metrics, func(m *metric) bool { return !m.derived && m.readBy(uses) })

		alerts = append(alerts, Alert{Name: rule.Name, Fired: len(s.full.outcomes[i].Episodes), HasData: hasData})
	}

	return alerts
}
