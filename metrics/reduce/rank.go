package reduce

import (
	"cmp"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/pareto"
)

// Two options are near equals if their savings differ by no more than nearShare
// of the largest saving or, for money, by no more than nearUSD per month.
const (
	nearShare = 0.05
	nearUSD   = 5
)

// loss scores an option from 0 to 1:
//
//	alerts/2 + (panels + oscillations + peak error + total error)/8
//
// alerts is the greater of two shares: of the firing periods that went wrong, where a late one counts for a
// quarter, and of the rules at risk. It is at least a quarter if any alert could be later than allowed.
func (s *study) loss(o Option) float64 {
	share := func(part float64, whole int) float64 { return min(1, part/float64(max(1, whole))) }

	fired, withData := 0, 0
	for _, alert := range s.full.summaries {
		fired += alert.Fired
		if alert.HasData {
			withData++
		}
	}

	wrong := float64(o.Alerts.Missed+o.Alerts.False+o.Alerts.Flapping) + float64(o.Alerts.Late)/4
	alerts := max(share(wrong, fired), share(float64(o.Alerts.AtRisk), withData))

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

	s.setBills(options)
	slices.SortStableFunc(options[1:], func(a, b Option) int { return cmp.Or(cheaper(b, a), simpler(a, b)) })

	order := func(a, b Option) int { return cmp.Or(cheaper(a, b), cmp.Compare(a.Loss, b.Loss), simpler(a, b)) }
	front := pareto.Front(options, order, func(o Option) float64 { return o.Loss })

	for i, option := range options {
		options[i].Frontier = slices.ContainsFunc(front, func(o Option) bool { return o.Name == option.Name })
	}

	result := &Result{
		Options:          options,
		Recommended:      best(options, func(o Option) bool { return o.KeepsAlerts }),
		Lossless:         best(options, func(o Option) bool { return o.Loss == 0 && o.Alerts.PossibleDelaySeconds == 0 }),
		Alerts:           s.full.summaries,
		Queries:          len(s.queries.Panels),
		QueriesCompared:  len(s.full.panels),
		UnusedMetrics:    []string{},
		Skipped:          s.queries.Skipped,
		Gaps:             s.queries.Gaps,
		Example:          example,
		Method:           "projected",
		RetentionSeconds: s.Retention.Seconds(),
		SampledSeconds:   s.Length.Seconds(),
		ReplayedSeconds:  s.Replayed.Seconds(),
		Gauges:           s.Gauges,
		Warnings:         append([]string{}, s.Warnings...),
		study:            s,
	}

	for _, g := range result.Gaps {
		if !g.Waived {
			result.Withheld = append(result.Withheld, g.Reason)
		}
	}

	// With no alert to keep, every option would keep them all; with no query either, nothing says what matters.
	noAlerts := !slices.ContainsFunc(result.Alerts, func(alert Alert) bool { return alert.HasData })

	if len(result.Withheld) > 0 || noAlerts && result.QueriesCompared == 0 {
		result.Recommended, result.Lossless = fullName, fullName
	} else if noAlerts {
		result.Recommended = result.Lossless
	}
	result.Chosen = result.Recommended

	if s.measured() {
		result.Method = "measured"
	}

	for _, m := range s.metrics {
		if m.unused {
			result.UnusedMetrics = append(result.UnusedMetrics, m.name)
		}
	}

	return result
}

func cheaper(a, b Option) int {
	return cmp.Or(cmp.Compare(b.SavedUSD, a.SavedUSD), cmp.Compare(a.Bytes.Total, b.Bytes.Total))
}

// simpler orders options by how much they ask of the user: servers to run, panels to fix, changes to make.
func simpler(a, b Option) int {
	return cmp.Or(
		cmp.Compare(a.Servers, b.Servers),
		cmp.Compare(a.Queries.count, b.Queries.count),
		cmp.Compare(strings.Count(a.Name, "+"), strings.Count(b.Name, "+")),
		cmp.Compare(a.Loss, b.Loss),
		cheaper(a, b),
		cmp.Compare(len(a.Name), len(b.Name)),
	)
}

// best names the simplest of the acceptable options that save about the most money, and add no series.
// Where none saves much money, bytes decide, but never in favour of a second server.
func best(options []Option, acceptable func(Option) bool) string {
	full := options[0]

	near := slices.DeleteFunc(slices.Clone(options), func(o Option) bool {
		saves := cheaper(o, full) < 0 && 0 < o.Series && o.Series <= full.Series

		return o.Name != fullName && (!saves || !acceptable(o))
	})

	most := slices.MinFunc(near, cheaper).SavedUSD
	near = slices.DeleteFunc(near, func(o Option) bool { return o.SavedUSD < most-max(nearUSD, nearShare*most) })

	if near[0].Name == fullName {
		near = slices.DeleteFunc(near, func(o Option) bool { return o.Servers > 1 })

		fewest := slices.MinFunc(near, func(a, b Option) int { return cmp.Compare(a.Bytes.Total, b.Bytes.Total) }).Bytes.Total
		near = slices.DeleteFunc(near, func(o Option) bool {
			return float64(o.Bytes.Total-fewest) > nearShare*float64(full.Bytes.Total-fewest)
		})
	}

	return slices.MinFunc(near, simpler).Name
}
