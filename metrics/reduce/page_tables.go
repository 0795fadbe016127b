package reduce

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// alertsInText is how many rows of affected alerts a terminal gets.
const alertsInText = 30

func (r *Result) tables() []report.Table {
	singles := slices.DeleteFunc(slices.Clone(r.Options), func(o Option) bool { return strings.Contains(o.Name, "+") })
	slices.SortStableFunc(singles[1:], func(a, b Option) int { return strings.Compare(wayOf(a), wayOf(b)) })

	explained := slices.Clone(singles)
	for _, name := range []string{r.Recommended, r.Chosen} {
		if !slices.ContainsFunc(explained, func(o Option) bool { return o.Name == name }) {
			explained = append(explained, r.Option(name))
		}
	}

	alone := r.optionTable("Each change by itself", singles)
	alone.Note = "Alerts count firing periods; an alert is at risk if it needs something that the option removes. " +
		"Panels counts those that go empty or change. Peaks and totals are the worst metric's error."

	all := r.optionTable("Every option", r.Options)
	all.HTMLOnly = true

	everyPanel := panelTable("Panels that each change empties or changes", explained)
	everyPanel.HTMLOnly = true

	firstAlerts, otherAlerts := alertTable(explained), report.Table{Title: "More alerts that are affected", HTMLOnly: true}

	if rows := firstAlerts.Rows; len(rows) > alertsInText {
		firstAlerts.Rows = rows[:alertsInText]
		firstAlerts.Note = fmt.Sprintf("The first %d of %s; the report and -o json have the rest.", alertsInText, report.Count(len(rows)))
		otherAlerts.Columns, otherAlerts.Rows = firstAlerts.Columns, rows[alertsInText:]
	}

	skipped := queries.SkippedTable(r.Skipped)
	skipped.HTMLOnly = true

	return []report.Table{
		report.Warnings(r.Warnings), r.frontierTable(), alone, firstAlerts, otherAlerts,
		panelTable("Panels that "+r.Chosen+" empties or changes", []Option{r.Option(r.Chosen)}),
		everyPanel, all, skipped,
	}
}

func wayOf(option Option) string {
	way, _, _ := strings.Cut(option.Name, "=")

	return way
}

func (r *Result) frontierTable() report.Table {
	full := r.Options[0]
	table := report.Table{
		Title:   "The cheapest option for each level of loss",
		Columns: []string{"#", "Option", "Servers", "Series", "Samples", "Bytes", r.moneyHeading(), "Loss", "Alerts"},
		Note:    fmt.Sprintf("* is recommended. Money is at %s; samples and bytes are over %s.", r.service(), report.Seconds(r.RetentionSeconds)),
	}

	for i, option := range r.frontier() {
		name, bytes := option.Name, report.Bytes(option.Bytes.Total)
		if name == r.Recommended {
			name += " *"
		}
		if i > 0 {
			bytes = bytes.Against(report.Bytes(full.Bytes.Total))
		}

		table.Add(report.Count(i+1), report.Text(name), report.Count(option.Servers), report.Count(option.Series),
			report.Count(option.Samples), bytes, money(option), report.Percent(option.Loss), report.Text(alertWords(option.Alerts)))
	}

	return table
}

// money is an option's bill. Of a part of an account it is the saving, which two parts of a bill do not show.
func money(option Option) report.Cell {
	if option.Account != nil {
		return report.Money(option.SavedUSD)
	}

	return report.Money(option.USD)
}

func (r *Result) moneyHeading() string {
	if r.Options[0].Account != nil {
		return "Saves per month"
	}

	return "Per month"
}

func (r *Result) optionTable(title string, options []Option) report.Table {
	table := report.Table{Title: title}
	table.Columns = []string{"Option", "Series", "Bytes", r.moneyHeading(), "Alerts", "Panels", "Oscillations", "Peaks", "Totals"}

	for _, option := range options {
		table.Add(report.Text(option.Name), report.Count(option.Series), report.Bytes(option.Bytes.Total), money(option),
			report.Text(alertWords(option.Alerts)),
			report.Count(len(option.Queries.Empty)+len(option.Queries.Changed)), report.Text(oscillationWords(option.Oscillations)),
			report.Percent(option.PeakError.Share), report.Percent(option.TotalError.Share))
	}

	return table
}

func alertTable(options []Option) report.Table {
	table := report.Table{Title: "Alerts that are affected", Columns: []string{"Option", "Alert", "What happens"}}

	for _, option := range options {
		for _, rule := range option.Alerts.Rules {
			var parts phrases

			parts.addIf(rule.AlertCounts != AlertCounts{}, "%s", alertWords(AlertLoss{AlertCounts: rule.AlertCounts}))
			parts.addIf(rule.Risk != "", "%s", rule.Risk)

			table.Add(report.Text(option.Name), report.Text(rule.Name), report.Text(strings.Join(parts, "; ")))
		}
	}

	return table
}

func panelTable(title string, options []Option) report.Table {
	table := report.Table{Title: title, Columns: []string{"Option", "Result", "Dashboard / panel"}}

	for _, option := range options {
		for _, group := range []struct {
			result string
			names  []string
		}{{"empty", option.Queries.Empty}, {"changed", option.Queries.Changed}} {
			if len(options) > 1 && len(group.names) > 0 {
				table.Add(report.Text(option.Name), report.Text(group.result), report.Text(strings.Join(group.names, "; ")))
				continue
			}

			for _, name := range group.names {
				table.Add(report.Text(group.result), report.Text(name))
			}
		}
	}

	if len(options) == 1 {
		table.Columns = table.Columns[1:]
	}

	return table
}

func (r *Result) records() report.Table {
	table := report.Table{Columns: []string{
		"name", "series", "samples", "chunkBytes", "indexBytes", "totalBytes", "service", "usd",
		"missed", "late", "false", "flapping", "atRisk", "maxDelaySeconds", "possibleDelaySeconds", "emptyPanels", "changedPanels",
		"hiddenOscillations", "distortedOscillations", "peakError", "totalError", "loss", "frontier", "recommended", "savedUSD",
	}}

	for _, o := range r.Options {
		table.Add(report.Text(o.Name), report.Count(o.Series), report.Count(o.Samples),
			report.Bytes(o.Bytes.Chunks), report.Bytes(o.Bytes.Index), report.Bytes(o.Bytes.Total), report.Text(r.service()), report.Money(o.USD),
			report.Count(o.Alerts.Missed), report.Count(o.Alerts.Late), report.Count(o.Alerts.False), report.Count(o.Alerts.Flapping),
			report.Count(o.Alerts.AtRisk), report.Decimal(o.Alerts.MaxDelaySeconds, 0), report.Decimal(o.Alerts.PossibleDelaySeconds, 0),
			report.Count(len(o.Queries.Empty)), report.Count(len(o.Queries.Changed)),
			report.Count(o.Oscillations.Hidden), report.Count(o.Oscillations.Distorted),
			report.Percent(o.PeakError.Share), report.Percent(o.TotalError.Share), report.Percent(o.Loss),
			report.Text(fmt.Sprint(o.Frontier)), report.Text(fmt.Sprint(o.Name == r.Recommended)), report.Money(o.SavedUSD))
	}

	return table
}
