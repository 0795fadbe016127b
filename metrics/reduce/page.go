package reduce

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
)

// phrases collects the sentences, or parts of one, that apply.
type phrases []string

func (p *phrases) addIf(applies bool, format string, arguments ...any) {
	if applies {
		*p = append(*p, fmt.Sprintf(format, arguments...))
	}
}

// Page presents the reduction.
func (r *Result) Page() report.Page {
	full, best := r.Options[0], r.Option(r.Recommended)

	page := report.Page{
		Title: "What each reduction saves, and what it loses",
		Subject: fmt.Sprintf("%s series kept for %s; %s, with rules replayed over %s", report.Count(full.Series),
			report.Seconds(r.RetentionSeconds), report.Quantity(len(r.Options)-1, "option", "options"), report.Seconds(r.ReplayedSeconds)),
		Answer: r.answer(),
		Figures: []report.Figure{
			{Label: "Per month now", Value: report.Money(full.USD), Note: "at " + r.service()},
			{Label: "Recommended", Value: report.Money(best.USD).Against(report.Money(full.USD)), Note: best.Name},
			{Label: "Series", Value: report.Count(best.Series).Against(report.Count(full.Series)), Note: "active"},
			{Label: "Blocks", Value: report.Bytes(best.Bytes.Total).Against(report.Bytes(full.Bytes.Total)), Note: r.Method},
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

// service names the one whose bills are shown: the most expensive for the whole account today.
func (r *Result) service() string {
	return r.Options[0].Bill().Service
}

func (r *Result) answer() []string {
	answer := r.Gaps.Paragraphs()
	checked := slices.ContainsFunc(r.Alerts, func(alert Alert) bool { return alert.HasData })

	switch {
	case len(r.Withheld) > 0:
		answer = append(answer, "Recommended: keep everything until those gaps are closed, or taken on with --waive ID.")
	case r.Recommended == r.Options[0].Name:
		answer = append(answer, "Recommended: keep everything. "+
			"Each option that was tried puts an alert at risk, or saves too little to be worth a change or a second server.")
	case !checked:
		answer = append(answer, "Recommended, with no alert to check, as the cheapest that changes no panel: "+
			r.summary(r.Option(r.Recommended)))
	default:
		answer = append(answer, "Recommended, as the cheapest that loses no alert: "+r.summary(r.Option(r.Recommended)))
	}

	if r.Lossless != r.Recommended && r.Lossless != r.Options[0].Name {
		answer = append(answer, "The cheapest that loses nothing at all: "+r.summary(r.Option(r.Lossless)))
	}
	if r.Chosen != r.Recommended {
		answer = append(answer, "Asked for: "+r.summary(r.Option(r.Chosen)))
	}

	if smallest, found := r.smallest(); found && checked && len(r.Withheld) == 0 {
		answer = append(answer, "If only the disk matters: "+r.summary(smallest))
	}

	if sentences := r.Options[0].Explanation(); len(sentences) > 0 {
		answer = append(answer, strings.Join(sentences, " "))
	}

	if r.Emitted != nil {
		promise := fmt.Sprintf("Wrote %s. Loaded with them, Prometheus holds %s of these series",
			strings.Join(r.Emitted.Files, ", "), report.Count(r.Emitted.Series))
		if r.Emitted.StoreSeries > 0 {
			promise += fmt.Sprintf(", and the store that it forwards to %s", report.Count(r.Emitted.StoreSeries))
		}
		answer = append(answer, promise+". Unlike the active series above, that leaves out what Prometheus writes itself: "+
			"five series for each target, and what your own rules record.")
	}

	return answer
}

// smallest returns the option that keeps the alerts in the fewest bytes,
// if it saves enough more than the recommended one to be worth a second server.
func (r *Result) smallest() (Option, bool) {
	const worthAServer = 10e9

	best := r.Option(r.Recommended)
	smallest := best

	for _, option := range r.Options {
		if option.KeepsAlerts && option.Servers > best.Servers && option.Bytes.Total < smallest.Bytes.Total {
			smallest = option
		}
	}

	return smallest, best.Bytes.Total-smallest.Bytes.Total >= worthAServer
}

// summary says what an option does, wins and loses.
func (r *Result) summary(option Option) string {
	full := r.Options[0]

	usd := cost.MostExpensive(full.WholeBills()).USD
	before, after := report.Money(usd), report.Money(usd-option.SavedUSD)

	bill := fmt.Sprintf("goes from %s to %s", before, after)

	switch {
	case full.Account != nil && option.SavedUSD > 0:
		bill = fmt.Sprintf("falls by %s from %s", report.Money(option.SavedUSD), before)
	case before.String() == after.String():
		bill = "stays at " + before.String()
	}

	text := fmt.Sprintf("%s (%s). The bill at %s %s per month. Active series go from %s to %s, and blocks from %s to %s.",
		option.Name, option.Description, r.service(), bill,
		report.Count(full.Series), report.Count(option.Series), report.Bytes(full.Bytes.Total), report.Bytes(option.Bytes.Total))

	if r.study.forwards(option.plan) {
		text += " It needs a second server, the store, whose series those are."
	} else if option.Servers > 1 {
		text += " It needs a second server."
	}
	for _, sentence := range r.study.remoteWrites(option) {
		text += " " + sentence
	}

	var losses phrases

	losses.addIf(len(option.Alerts.Rules) > 0 || option.Alerts.PossibleDelaySeconds > 0, "alerts: %s", alertWords(option.Alerts))
	losses.addIf(len(option.Queries.Empty) > 0, "%s", report.Quantity(len(option.Queries.Empty), "panel goes empty", "panels go empty"))
	losses.addIf(len(option.Queries.Changed) > 0, "%s", report.Quantity(len(option.Queries.Changed), "panel changes", "panels change"))
	losses.addIf(option.Oscillations.Hidden+option.Oscillations.Distorted > 0, "oscillations: %s", oscillationWords(option.Oscillations))
	losses.addIf(option.PeakError.Share >= 0.001, "peaks are off by %s", report.Percent(option.PeakError.Share))
	losses.addIf(option.TotalError.Share >= 0.001, "totals are off by %s", report.Percent(option.TotalError.Share))

	if len(losses) == 0 {
		return text + " Nothing that an alert or panel reads is lost."
	}

	return text + " What is lost: " + strings.Join(losses, "; ") + "."
}

func alertWords(loss AlertLoss) string {
	var words phrases

	words.addIf(loss.Missed > 0, "%s missed", report.Count(loss.Missed))
	words.addIf(loss.Late > 0, "%s late by up to %s", report.Count(loss.Late), report.Seconds(loss.MaxDelaySeconds))
	words.addIf(loss.False > 0, "%s false", report.Count(loss.False))
	words.addIf(loss.Flapping > 0, "%s flapping", report.Count(loss.Flapping))
	words.addIf(loss.AtRisk > 0, "%s at risk", report.Count(loss.AtRisk))

	switch {
	case len(words) > 0:
		return strings.Join(words, ", ")
	case loss.PossibleDelaySeconds > 0:
		return "can be " + report.Seconds(loss.PossibleDelaySeconds) + " late"
	default:
		return "kept"
	}
}

// oscillationWords names the worst that happens to the oscillations.
func oscillationWords(loss OscillationLoss) string {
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

func (r *Result) notes() []string {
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

	var notes phrases

	notes.addIf(len(fired) > 0, "Fired on the full data: %s.", report.SomeOf(fired, 8))
	notes.addIf(len(quiet) > 0, "These did not fire or cannot be replayed, so only their queries were checked: %s.", report.SomeOf(slices.Compact(quiet), 8))
	notes.addIf(len(absent) > 0, "These read no metric in this data, so only their queries were checked: %s.", report.SomeOf(slices.Compact(absent), 8))
	notes.addIf(len(fired)+len(quiet) == 0, "No alert reads this data, so an option is recommended only if dashboards show "+
		"that it loses nothing. Give your own with --rules and --dashboards.")
	notes.addIf(len(r.UnusedMetrics) > 0, "Nothing reads or mentions these metrics: %s.", report.SomeOf(r.UnusedMetrics, 8))
	notes.addIf(len(r.UnusedMetrics) > 0 && r.Queries == 0, "No dashboard was read, so a metric that only your dashboards "+
		"show counts as unused. Give them with --dashboards or --grafana.")
	notes.addIf(len(r.Skipped) > 0, "%s not read as queries, and every metric that they mention is kept. The report and -o json list them.",
		report.Quantity(len(r.Skipped), "input was", "inputs were"))

	for _, p := range []plan{{oneIn: 2}, {unusedLabels: true}, {window: time.Hour}} {
		reason := r.study.beyondData(p)
		notes.addIf(reason != "", "Not tried with --match: %s.", reason)
	}

	notes.addIf(r.Options[0].BytesRange != nil, "Bytes are projected by repeating %s of samples over the retention. "+
		"Projecting from half of the samples gives %s. "+
		"That is no bound, since series that come and go more slowly are not seen. "+
		"With your own samples, a --window as long as the retention measures the bytes.",
		report.Seconds(r.SampledSeconds), r.byteRanges())
	notes = append(notes, "Prices are list prices, dated and unconfirmed unless your price file says otherwise.")

	for _, verdict := range r.Budget {
		notes = append(notes, fmt.Sprintf("Under %s, %s.", r.Chosen, verdict))
	}

	return notes
}

// byteRanges gives the range of the full data, and that of the chosen option.
func (r *Result) byteRanges() string {
	var ranges []string

	for _, name := range slices.Compact([]string{r.Options[0].Name, r.Chosen}) {
		if bytes := r.Option(name).BytesRange; bytes != nil {
			ranges = append(ranges, fmt.Sprintf("%s to %s for %s", report.Bytes(bytes.Low), report.Bytes(bytes.High), name))
		}
	}

	return strings.Join(ranges, ", and ")
}

func (r *Result) method() []string {
	return []string{
		"Each option is applied to the samples, which are then encoded as Prometheus would, with its chunks, index and compaction. " +
			"Counters are aggregated by the sum of their increases, so that a reset loses nothing. " +
			"A gauge in your own samples is aggregated as its queries do it, if they agree, and any other by " + r.Gauges + ".",
		"Prometheus's rule engine runs the rules on the full and on the reduced samples, with evaluations " +
			"placed just before the longer interval's scrapes. " +
			"Firing periods are paired by labels and overlap. An alert is at risk if its query needs a series, a label " +
			"or a resolution that the option removes, whether or not it fired.",
		fmt.Sprintf("Of the dashboards' %s, %s return data and were compared at 12 instants. "+
			"One has changed if its series differ or its values are off by more than 5%%.",
			report.Quantity(r.Queries, "query", "queries"), report.Count(r.QueriesCompared)),
		"Peak and total errors are those of the worst metric. A gauge oscillates if four cycles in a row are alike; " +
			"it is hidden if under three swings are left, and distorted if under 80% are. " +
			"Under windows, alerts run on the recent raw samples, and everything else is judged on the older data.",
		"Loss is a score for ranking: half for alerts, and an eighth each for panels, oscillations, peaks and totals. " +
			"The frontier is the options that no other beats on both cost and loss.",
		"Options are ranked by the monthly bill, and then by bytes. Of those within $5 or 5% of the largest saving, the simplest is recommended.",
	}
}

func (r *Result) frontierChart() report.Chart {
	chart := report.Scatter{
		Title: "Bytes against loss",
		Note:  "Lower and further left is better. The line joins the frontier, whose options have their numbers from the table below.",
		X:     report.Axis{Label: "Blocks over the retention", Unit: report.UnitBytes, Log: true},
		Y:     report.Axis{Label: "Loss", Unit: report.UnitPercent},
	}

	// Under a flat fee only the bytes differ.
	byMoney := slices.ContainsFunc(r.Options, func(o Option) bool { return o.Frontier && o.SavedUSD != 0 })
	if byMoney {
		chart.Title, chart.X = "Cost against loss", report.Axis{Label: "Per month at " + r.service(), Unit: report.UnitMoney}
	}

	frontier := r.frontier()

	for _, option := range r.Options {
		mark := report.Mark{X: float64(option.Bytes.Total), Y: option.Loss, Frontier: option.Frontier}
		if byMoney {
			mark.X = option.USD
		}

		if place := slices.IndexFunc(frontier, func(o Option) bool { return o.Name == option.Name }); place >= 0 {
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
func (r *Result) frontier() []Option {
	return slices.DeleteFunc(slices.Clone(r.Options), func(o Option) bool {
		return !o.Frontier && o.Name != r.Recommended && o.Name != r.Options[0].Name
	})
}

func (r *Result) oscillationChart() report.Chart {
	if r.Example == nil {
		return report.Lines{}
	}

	views := r.Example.Views

	// The full data, the first interval that distorts it, and the first that hides it.
	shown := views[:1:1]
	for _, looks := range []string{"distorted", "hidden"} {
		if at := slices.IndexFunc(views, func(v View) bool { return v.Looks == looks }); at >= 0 {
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

func (r *Result) oscillationListing() report.Listing {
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
