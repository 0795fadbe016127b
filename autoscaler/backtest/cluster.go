package backtest

import (
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/internal/report"
)

const (
	// rankedInText is how many rows of a ranking a terminal gets.
	rankedInText = 10
	// drawnPerRanking is how many of the worst workloads of each ranking get a chart.
	drawnPerRanking = 3
)

// presentCluster ranks the workloads by their first autoscalers.
func (b *Backtest) presentCluster(page *report.Page) {
	wasteful, risky := b.ranked(byWaste), b.ranked(byRisk)
	first := b.Workloads[0]

	page.Subject = report.Quantity(len(b.Workloads), "workload", "workloads") + first.period()
	page.Answer = b.clusterAnswer(wasteful[0].first(), risky[0])
	page.Tables = []report.Table{wasteTable(wasteful), riskTable(risky)}

	var drawn []*Workload

	for _, w := range slices.Concat(wasteful[:min(drawnPerRanking, len(wasteful))], risky[:min(drawnPerRanking, len(risky))]) {
		if !slices.Contains(drawn, w) {
			drawn, page.Charts = append(drawn, w), append(page.Charts, w.charts(true)...)
		}
	}

	for _, w := range b.Workloads {
		if len(w.results) > 1 {
			page.Tables = append(page.Tables, w.sideBySide("The manifests of "+w.ID))
		}
	}

	limits := limitsTable(b.Results)
	limits.Top, limits.HTMLOnly = rankedInText, true

	page.Tables = append(page.Tables, limits, b.settingsTable())
	page.Listings = first.QueryListings("Queries for " + first.ID + " (the JSON has every workload's)")
	page.Notes = append(b.trapNotes(), queryNotes(b.QueryLoad, "This set of autoscalers")...)
}

func (b *Backtest) clusterAnswer(mostWasteful *Result, riskiest *Workload) []string {
	var (
		untrusted, oscillating []string
		cost, waste            Cost
		checked, unpriced      int
	)

	for _, w := range b.Workloads {
		r := w.first()
		cost.Add(r.Cost)
		waste.Add(r.Waste)

		if r.USD == nil {
			unpriced++
		}

		if r.Fidelity != nil {
			checked++

			if !r.Fidelity.Trusted {
				untrusted = append(untrusted, r.ID)
			}
		}

		if r.Verdict == explain.Oscillates {
			oscillating = append(oscillating, r.ID)
		}
	}

	totals := fmt.Sprintf("Over %s, the %s use %s, of which %s are beyond what perfect foresight would have needed.",
		report.Span(b.Workloads[0].seconds()), report.Quantity(len(b.Workloads), "workload", "workloads"), cost, waste)
	if unpriced > 0 && cost.USD != nil {
		totals += fmt.Sprintf(" The dollars leave out %s whose price is not known.", report.Quantity(unpriced, "workload", "workloads"))
	}

	answer := []string{
		fidelitySentence(len(b.Workloads), checked, untrusted), totals,
		fmt.Sprintf("%s wastes the most: %s. %s has the most risk: it is %s.",
			mostWasteful.ID, mostWasteful.Waste, riskiest.first().ID, riskiest.ShortPhrase(riskiest.first().ShortShare)),
	}

	if len(oscillating) > 0 {
		answer = append(answer, "Even under steady demand, "+someOf(oscillating)+" would keep adding and removing replicas.")
	}

	return answer
}

func fidelitySentence(workloads, checked int, untrusted []string) string {
	if checked == 0 {
		return (*Fidelity)(nil).Sentence()
	}

	sentence := fmt.Sprintf("For %s of the %s workloads, the replay follows the recorded replicas within %s.",
		report.Count(checked-len(untrusted)), report.Count(workloads), report.Percent(trustedError))
	if len(untrusted) > 0 {
		sentence += " It is too far off to trust for " + someOf(untrusted) + "."
	}

	if checked < workloads {
		sentence += fmt.Sprintf(" No replicas were recorded for %s.", report.Quantity(workloads-checked, "workload", "workloads"))
	}

	return sentence
}

func someOf(names []string) string { return report.SomeOf(names, 3) }

func wasteTable(ranked []*Workload) report.Table {
	table := report.Table{
		Title: "By money wasted", Top: rankedInText,
		Note: "Waste is what perfect foresight would not have needed. Some of it is the headroom that a real controller must keep.",
	}

	for _, w := range ranked {
		r := w.first()
		report.AddRow(&table, []report.Column{r.idColumn()}, r.wasteColumns(), []report.Column{
			report.Col("Replica-hours", "", report.Decimal(r.ReplicaHours, 1)),
			report.Col("Cost per month", "", optional(r.USDPerMonth, report.Money)),
			report.Col("At the minimum", "", report.Percent(r.LimitedBy["min"])), r.errorColumn(),
		})
	}

	return table
}

func riskTable(ranked []*Workload) report.Table {
	table := report.Table{
		Title: "By risk", Top: rankedInText,
		Note: "The outage is 10 minutes without metrics at the peak of the demand.",
	}

	for _, w := range ranked {
		r := w.first()
		short, events, flaps := r.riskColumns()
		report.AddRow(&table, []report.Column{
			r.idColumn(), short,
			report.Col("Short in an outage", "", seconds(r.Outage.ShortSeconds)),
			report.Col("At the maximum", "", report.Percent(r.LimitedBy["max"])),
			events, flaps, VerdictColumn(r.Verdict), r.errorColumn(),
		})
	}

	return table
}

func (b *Backtest) settingsTable() report.Table {
	table := report.Table{
		Title: "Settings of the replays", Columns: []string{"Workload", "Setting", "Value", "From"}, Top: rankedInText, HTMLOnly: true,
	}

	for _, w := range b.Workloads {
		for _, origin := range w.Origins {
			table.Add(texts(w.ID, origin.Setting, origin.Value, origin.From)...)
		}
	}

	return table
}

func (b *Backtest) trapNotes() []string {
	var traps Remarks
	for _, r := range b.Results {
		traps.Add(r.ID, r.Traps...)
	}

	return traps.CommonTraps()
}

// CommonTraps takes the remarks for traps, and returns those that most autoscalers have.
func (r *Remarks) CommonTraps() []string {
	slices.SortStableFunc(r.texts, func(x, y string) int { return len(r.about[y]) - len(r.about[x]) })

	notes := r.Named()
	if more := len(notes) - rankedInText; more > 0 {
		notes = append(notes[:rankedInText], "The JSON has "+report.Quantity(more, "more trap", "more traps")+".")
	}

	return notes
}
