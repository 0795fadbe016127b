package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/reduce"
)

// A Reduction is the ways to thin some series, with the configuration written for one, if any was.
type Reduction struct {
	*reduce.Result

	Emitted *reduce.Emitted `json:"emitted,omitempty"`
}

// Page presents the reduction.
func (r Reduction) Page() report.Page {
	full, best := r.Options[0], r.Option(r.Recommended)

	page := report.Page{
		Title: "What thinning saves, and what it loses",
		Subject: fmt.Sprintf("%s series kept for %s; %s, with rules replayed over %s", report.Count(full.Series),
			promDuration(r.RetentionSeconds), report.Quantity(len(r.Options)-1, "option", "options"), promDuration(r.ReplayedSeconds)),
		Answer: r.answer(),
		Figures: []report.Figure{
			{Label: "Bytes now", Value: report.Bytes(full.Bytes.Total), Note: r.Method},
			{Label: "Recommended", Value: report.Bytes(best.Bytes.Total).Against(report.Bytes(full.Bytes.Total)), Note: best.Name},
			{Label: "Series", Value: report.Count(best.Series).Against(report.Count(full.Series)), Note: "active"},
			{Label: "A month", Value: r.monthly(best).Against(r.monthly(full)), Note: "at " + r.service()},
		},
		Charts:  []report.Chart{r.frontierChart(), r.oscillationChart()},
		Tables:  r.tables(),
		Notes:   r.notes(),
		Method:  r.method(),
		Records: r.records(),
	}

	if listing := r.oscillationListing(); len(listing.Lines) > 0 {
		page.Listings = append(page.Listings, listing)
	}

	return page
}

func promDuration(seconds float64) string {
	return model.Duration(time.Duration(seconds * float64(time.Second)).Round(time.Millisecond)).String()
}

// service names the one whose bills are shown: the dearest for the full data.
func (r Reduction) service() string {
	return cost.Dearest(r.Options[0].Bills).Service
}

// monthly returns an option's bill at that service, even if another is dearer for it.
func (r Reduction) monthly(option reduce.Option) report.Cell {
	for _, bill := range option.Bills {
		if bill.Service == r.service() {
			return report.Money(bill.USD)
		}
	}

	return report.Cell{}
}

// someOf lists the first few names.
func someOf(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}

	return fmt.Sprintf("%s and %s more", strings.Join(names[:most], ", "), report.Count(len(names)-most))
}

func (r Reduction) answer() []string {
	var answer []string

	checked := slices.ContainsFunc(r.Alerts, func(alert reduce.Alert) bool { return alert.HasData })

	switch {
	case r.Recommended == r.Options[0].Name:
		answer = append(answer, "Recommended: keep everything. No option that was tried saves bytes, adds no series and is shown to keep every alert.")
	case !checked:
		answer = append(answer, "Recommended, with no alert to check, as the cheapest that changes no panel: "+r.summary(r.Option(r.Recommended)))
	default:
		answer = append(answer, "Recommended, as the cheapest that loses no alert: "+r.summary(r.Option(r.Recommended)))
	}

	if r.Lossless != r.Recommended && r.Lossless != r.Options[0].Name {
		answer = append(answer, "The cheapest that loses nothing at all: "+r.summary(r.Option(r.Lossless)))
	}
	if r.Chosen != r.Recommended {
		answer = append(answer, "Asked for: "+r.summary(r.Option(r.Chosen)))
	}

	smallest := r.Option(r.Recommended)
	for _, option := range r.Options {
		if option.KeepsAlerts && option.Series > r.Options[0].Series && option.Bytes.Total < smallest.Bytes.Total {
			smallest = option
		}
	}

	if checked && smallest.Name != r.Recommended {
		answer = append(answer, fmt.Sprintf("If only the disk matters, %s keeps the alerts in %s, but it raises the series to %s and needs a second server.",
			smallest.Name, report.Bytes(smallest.Bytes.Total), report.Count(smallest.Series)))
	}

	if r.Emitted != nil {
		promise := fmt.Sprintf("Wrote %s. Loaded with them, Prometheus holds %s of these series", strings.Join(r.Emitted.Files, ", "), report.Count(r.Emitted.Series))
		if r.Emitted.StoreSeries > 0 {
			promise += fmt.Sprintf(", and the store that it forwards to %s", report.Count(r.Emitted.StoreSeries))
		}
		answer = append(answer, promise+".")
	}

	return answer
}

// summary says what an option does, wins and loses.
func (r Reduction) summary(option reduce.Option) string {
	full := r.Options[0]
	text := fmt.Sprintf("%s (%s). Series go from %s to %s, blocks from %s to %s, and the bill at %s from %s to %s a month.",
		option.Name, option.Description, report.Count(full.Series), report.Count(option.Series),
		report.Bytes(full.Bytes.Total), report.Bytes(option.Bytes.Total), r.service(), r.monthly(full), r.monthly(option))

	var losses []string

	lose := func(lost bool, format string, arguments ...any) {
		if lost {
			losses = append(losses, fmt.Sprintf(format, arguments...))
		}
	}

	lose(len(option.Alerts.Rules) > 0 || option.Alerts.PossibleDelaySeconds > 0, "alerts: %s", alertWords(option.Alerts))
	lose(len(option.Queries.Empty) > 0, "%s", report.Quantity(len(option.Queries.Empty), "panel goes empty", "panels go empty"))
	lose(len(option.Queries.Changed) > 0, "%s", report.Quantity(len(option.Queries.Changed), "panel changes", "panels change"))
	lose(option.Oscillations.Hidden+option.Oscillations.Distorted > 0, "oscillations: %s", oscillationWords(option.Oscillations))
	lose(option.PeakError.Share >= 0.001, "peaks are off by %s", report.Percent(option.PeakError.Share))
	lose(option.TotalError.Share >= 0.001, "totals are off by %s", report.Percent(option.TotalError.Share))

	if len(losses) == 0 {
		return text
	}

	return text + " The price: " + strings.Join(losses, "; ") + "."
}

func alertWords(loss reduce.AlertLoss) string {
	var words []string

	for _, part := range []struct {
		count int
		word  string
	}{
		{loss.Missed, "missed"},
		{loss.Late, "late by up to " + promDuration(loss.MaxDelaySeconds)},
		{loss.False, "false"},
		{loss.Flapping, "flapping"},
		{loss.AtRisk, "at risk"},
	} {
		if part.count > 0 {
			words = append(words, report.Count(part.count).String()+" "+part.word)
		}
	}

	switch {
	case len(words) > 0:
		return strings.Join(words, ", ")
	case loss.PossibleDelaySeconds > 0:
		return "can be " + promDuration(loss.PossibleDelaySeconds) + " late"
	default:
		return "kept"
	}
}

// oscillationWords names the worst that befalls the oscillations.
func oscillationWords(loss reduce.OscillationLoss) string {
	all := float64(loss.Visible + loss.Distorted + loss.Hidden)

	switch {
	case all == 0:
		return "none"
	case loss.Hidden > 0 && 4*loss.Hidden >= loss.Distorted:
		return report.Percent(float64(loss.Hidden)/all).String() + " hidden"
	case loss.Distorted > 0:
		return report.Percent(float64(loss.Distorted+loss.Hidden)/all).String() + " distorted"
	default:
		return "visible"
	}
}

func (r Reduction) notes() []string {
	var fired, quiet, absent []string

	for _, alert := range r.Alerts {
		switch {
		case alert.Fired > 0:
			fired = append(fired, fmt.Sprintf("%s (%s)", alert.Name, report.Count(alert.Fired)))
		case alert.HasData:
			quiet = append(quiet, alert.Name)
		default:
			absent = append(absent, alert.Name)
		}
	}

	var notes []string

	note := func(needed bool, format string, arguments ...any) {
		if needed {
			notes = append(notes, fmt.Sprintf(format, arguments...))
		}
	}

	note(len(fired) > 0, "Fired on the full data: %s.", someOf(fired, 8))
	note(len(quiet) > 0, "Never fired, so checked only by reading their queries: %s.", someOf(quiet, 8))
	note(len(absent) > 0, "Read no metric in this data, so checked only by reading their queries: %s.", someOf(absent, 8))
	note(len(fired)+len(quiet) == 0, "No alert reads this data, so an option is recommended only if dashboards show that it loses nothing. Give your own with --rules and --dashboards.")
	note(len(r.UnusedMetrics) > 0, "Unused by the rules and dashboards: %s.", someOf(r.UnusedMetrics, 8))
	note(len(r.UnusedMetrics) > 0 && r.Queries == 0, "No dashboard was read, so what only yours show counts as unused. Give them with --dashboards.")
	note(r.Method != "measured", "Bytes are projected: %s of samples were encoded, and repeated over the retention. Prices are list prices, dated and unconfirmed unless your price file says otherwise.",
		promDuration(r.SampledSeconds))

	for _, verdict := range r.Budget {
		notes = append(notes, fmt.Sprintf("Under %s, %s.", r.Chosen, verdict))
	}

	return notes
}

// warningTable carries into a report the warnings that a terminal gets on standard error.
func warningTable(warnings []string) report.Table {
	table := report.Table{Title: "Warnings", Columns: []string{"About the input"}, HTMLOnly: true}
	for _, warning := range warnings {
		table.Add(report.Text(warning))
	}

	return table
}

func (r Reduction) method() []string {
	return []string{
		"Each option is applied to the samples, which are then encoded as Prometheus would, with its chunks, index and compaction. " +
			"Counters are aggregated by the sum of their rises, so that a reset loses nothing, and gauges by " + r.Gauges + ".",
		"Prometheus's rule engine runs the rules on the full and on the thinned samples, with evaluations placed just before the longer interval's scrapes. " +
			"Spells of firing are paired by labels and overlap. An alert is at risk if its query needs a series, a label or a resolution that the option removes, whether or not it fired.",
		fmt.Sprintf("Of the dashboards' %s, %s return data and were compared at 12 instants. One has changed if its series differ or its values are off by more than 5%%.",
			report.Quantity(r.Queries, "query", "queries"), report.Count(r.QueriesCompared)),
		"Peak and total errors are those of the worst metric. A gauge oscillates if four cycles in a row are alike; it is hidden if under three swings are left, and distorted if under 80% are. " +
			"Under windows, alerts run on the recent raw samples, and everything else is judged on the older data.",
		"Loss is a score for ranking: half for alerts, and an eighth each for panels, oscillations, peaks and totals. The frontier is the options that no other beats on both bytes and loss.",
	}
}

func (r Reduction) frontierChart() report.Chart {
	chart := report.Scatter{
		Title: "Bytes against loss",
		Note:  "Lower and further left is better. The line joins the frontier, whose options have their numbers from the table below.",
		X:     report.Axis{Label: "Blocks over the retention", Unit: report.UnitBytes, Log: true},
		Y:     report.Axis{Label: "Loss", Unit: report.UnitPercent},
	}

	frontier := r.frontier()

	for _, option := range r.Options {
		mark := report.Mark{X: float64(option.Bytes.Total), Y: option.Loss, Frontier: option.Frontier}

		if place := slices.IndexFunc(frontier, func(o reduce.Option) bool { return o.Name == option.Name }); place >= 0 {
			mark.Label = fmt.Sprint(place + 1)
		}

		switch option.Name {
		case r.Recommended:
			mark.Label += " recommended"
		case r.Options[0].Name:
			mark.Label += " full"
		}

		chart.Marks = append(chart.Marks, mark)
	}

	return chart
}

// frontier returns the options on it, and the full data and the recommended option even if they are not.
func (r Reduction) frontier() []reduce.Option {
	return slices.DeleteFunc(slices.Clone(r.Options), func(o reduce.Option) bool {
		return !o.Frontier && o.Name != r.Recommended && o.Name != r.Options[0].Name
	})
}

func (r Reduction) oscillationChart() report.Chart {
	if r.Example == nil {
		return report.Lines{}
	}

	views := r.Example.Views

	// The full data, the first interval that distorts it, and the first that hides it.
	shown := views[:1:1]
	for _, looks := range []string{"distorted", "hidden"} {
		if at := slices.IndexFunc(views, func(v reduce.View) bool { return v.Looks == looks }); at >= 0 {
			shown = append(shown, views[at])
		}
	}

	chart := report.Lines{
		Title: "An oscillation at longer scrape intervals",
		Note:  r.Example.Series,
		X:     report.Axis{Label: "Time", Unit: report.UnitSeconds},
		Y:     report.Axis{Label: "Value"},
	}

	for _, view := range shown {
		series := report.Series{Name: view.Option + ": " + view.Looks}
		for i, value := range view.Values {
			series.Points = append(series.Points, report.Point{X: view.Seconds[i], Y: value})
		}
		chart.Series = append(chart.Series, series)
	}

	return chart
}

func (r Reduction) oscillationListing() report.Listing {
	const shown = 12

	if r.Example == nil {
		return report.Listing{}
	}

	listing := report.Listing{Title: "An oscillation at longer scrape intervals", Lines: []string{r.Example.Series}, TextOnly: true}

	for _, view := range r.Example.Views {
		line := fmt.Sprintf("%-14s %-10s", view.Option, view.Looks)
		for _, value := range view.Values[:min(shown, len(view.Values))] {
			line += fmt.Sprintf(" %.4g", value)
		}
		listing.Lines = append(listing.Lines, line)
	}

	return listing
}
