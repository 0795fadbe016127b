package backtest

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/internal/report"
)

// This file holds the sentences, columns and tables that the pages of a backtest and of a search share.

const (
	// Oscillates completes a sentence about a setting whose verdict is that.
	Oscillates = "oscillates: even under steady demand it would keep adding and removing replicas."

	tooFar    = "The replay is too far from the recorded replicas to trust"
	tooLittle = "Too little of the history is left to check the replay against the recorded replicas"
)

// Sentence says how far the replay can be trusted. A nil Fidelity says that this is not known.
func (f *Fidelity) Sentence() string {
	if f == nil {
		return "No replicas were recorded, so the replay could not be checked against what really happened."
	}

	if !f.Trusted && f.Error <= trustedError {
		return tooLittle + "."
	}

	verdict := tooFar
	if f.Trusted {
		verdict = "The replay follows the recorded replicas"
	}

	return fmt.Sprintf("%s: on average it is off by %s, and it is exact %s of the time and within one replica %s of the time.",
		verdict, report.Percent(f.Error), report.Percent(f.ExactShare), report.Percent(f.WithinOneShare))
}

// Warning says why a replay that is not trusted is not, and what to do about it.
func (f *Fidelity) Warning() string {
	if f.Error <= trustedError {
		return tooLittle + ". " + f.Cause
	}

	return tooFar + ". " + f.Cause
}

// String gives the replica-hours, and the dollars if they are known. The sentence around it must give the period.
func (c Cost) String() string {
	hours := report.Quantity(c.ReplicaHours, "replica-hour", "replica-hours")
	if c.USD == nil {
		return hours
	}

	return fmt.Sprintf("%s (%s, or %s per month)", hours, report.Money(*c.USD), report.Money(c.perMonth()))
}

// spending gives the dollars of a cost that has a price.
func (c Cost) spending() string { return report.Spending(*c.USD, c.PeriodSeconds, c.perMonth()) }

// perMonth returns the monthly dollars of a cost that has a price, and may itself be a month's.
func (c Cost) perMonth() float64 { return *cmp.Or(c.USDPerMonth, c.USD) }

// ShortPhrase completes "it is …" with a share of the time.
func (s *Settings) ShortPhrase(share float64) string {
	state := "short of capacity"
	if s.MaxWaitSeconds > 0 {
		state = "over the wait of " + seconds(s.MaxWaitSeconds).String()
	}

	if share == 0 {
		return "never " + state
	}

	return state + " " + report.Percent(share).String() + " of the time"
}

// ScalePhrase follows a span of time, and is empty if the demand is as it was recorded.
func (s *Settings) ScalePhrase() string {
	if s.DemandScale == 1 {
		return ""
	}

	return " at " + number(s.DemandScale) + " times the demand"
}

// Columns returns the replica-hours, their cost in all and per month, the time short, the scale events and the flaps.
func (f *Figures) Columns() []report.Column {
	short, events, flaps := f.riskColumns()

	return append(f.columns(), short, events, flaps)
}

func (f *Figures) riskColumns() (short, events, flaps report.Column) {
	return report.Col("Time short", "shortShare", report.Percent(f.ShortShare)),
		report.Col("Scale events", "scaleEvents", report.Count(f.ScaleEvents)),
		report.Col("Flaps", "flaps", report.Count(f.Flaps))
}

func (c Cost) columns() []report.Column {
	heading := "Cost"
	if c.USD != nil {
		heading += " " + report.Period(c.PeriodSeconds)
	}

	return []report.Column{
		report.Col("Replica-hours", "replicaHours", report.Decimal(c.ReplicaHours, 1)),
		report.Col(heading, "usd", optional(c.USD, report.Money)),
		report.Col("Per month", "", optional(c.USDPerMonth, report.Money)),
	}
}

// MonthlyRecord returns the monthly cost, as a column for scripts.
func (c Cost) MonthlyRecord() report.Column {
	return report.Col("", "usdPerMonth", optional(c.USDPerMonth, report.Money))
}

// VerdictColumn returns what a setting does under steady demand.
func VerdictColumn(verdict explain.Verdict) report.Column {
	return report.Col("Under steady demand", "verdict", report.Text(string(verdict)))
}

// AddNamedRow is [report.AddRow] for a table whose first column names the rows, and has no heading. The longest row gives the headings.
func AddNamedRow(table *report.Table, name string, columns ...report.Column) {
	headings, row := []string{""}, texts(name)
	for _, c := range columns {
		headings, row = append(headings, c.Heading), append(row, c.Cell)
	}

	if len(headings) > len(table.Columns) {
		table.Columns = headings
	}

	table.Add(row...)
}

// SettingsTable says what the replay took for true, and why.
func (s *Settings) SettingsTable() report.Table {
	table := report.Table{Title: "Settings of the replay", Columns: []string{"Setting", "Value", "From"}}
	for _, origin := range s.Origins {
		table.Add(texts(origin.Setting, origin.Value, origin.From)...)
	}

	if s.ClosedLoop {
		table.Note = "The backlog of " + s.Metric + " is replayed in closed loop: the demand is the items that arrive, " +
			"and the replayed pods clear them."
	}

	return table
}

// QueryListings gives each query as NAME=PROMQL, which is how a user replaces it. Files have no listing.
func (w *Workload) QueryListings(title string) []report.Listing {
	if len(w.Queries) == 0 {
		return nil
	}

	listing := report.Listing{Title: title}
	for _, q := range w.Queries {
		listing.Lines = append(listing.Lines, q.Name+"="+strings.ReplaceAll(strings.TrimSpace(q.PromQL), "\n", " "))
	}

	return []report.Listing{listing}
}

func optional(value *float64, cell func(float64) report.Cell) report.Cell {
	if value == nil {
		return report.Cell{}
	}

	return cell(*value)
}

func texts(words ...string) (cells []report.Cell) {
	for _, word := range words {
		cells = append(cells, report.Text(word))
	}

	return cells
}

func seconds(count float64) report.Cell {
	return report.Duration(durationOf(count))
}
