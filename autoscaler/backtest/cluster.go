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

	page.Subject = fmt.Sprintf("%s over %s, from %s", report.Quantity(len(b.Workloads), "workload", "workloads"), span(first.To.Sub(first.From)), report.Moment(first.From))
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
	page.Notes = append(b.trapNotes(), b.queryNotes("This set of autoscalers")...)
}

func (b *Backtest) clusterAnswer(mostWasteful *Result, riskiest *Workload) []string {
	var (
		checked, untrusted, oscillating []string
		cost, waste                     Cost
		unpriced                        int
	)

	for _, w := range b.Workloads {
		r := w.first()
		cost.add(r.Cost)
		waste.add(r.Waste)

		if r.USD == nil {
			unpriced++
		}

		if r.Fidelity != nil {
			if checked = append(checked, r.ID); !r.Fidelity.Trusted {
				untrusted = append(untrusted, r.ID)
			}
		}

		if r.Verdict == explain.Oscillates {
			oscillating = append(oscillating, r.ID)
		}
	}

	totals := fmt.Sprintf("The %s use %s, of which %s are beyond what perfect foresight would have needed.",
		report.Quantity(len(b.Workloads), "workload", "workloads"), cost, waste)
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

func (c *Cost) add(other Cost) {
	if c.ReplicaHours += other.ReplicaHours; other.USD == nil {
		return
	}

	if c.USD == nil {
		c.USD = new(0.0)
	}

	*c.USD += *other.USD
}

func fidelitySentence(workloads int, checked, untrusted []string) string {
	if len(checked) == 0 {
		return (*Fidelity)(nil).Sentence()
	}

	sentence := fmt.Sprintf("For %s of the %s workloads, the replay follows the recorded replicas within %s.",
		report.Count(len(checked)-len(untrusted)), report.Count(workloads), report.Percent(trustedError))
	if len(untrusted) > 0 {
		sentence += " It is too far off to trust for " + someOf(untrusted) + "."
	}

	if len(checked) < workloads {
		sentence += fmt.Sprintf(" No replicas were recorded for %s.", report.Quantity(workloads-len(checked), "workload", "workloads"))
	}

	return sentence
}

func someOf(names []string) string { return report.SomeOf(names, 3) }

func wasteTable(ranked []*Workload) report.Table {
	table := report.Table{
		Title: "By money wasted", Top: rankedInText,
		Columns: []string{"Autoscaler", "Wasted hours", "Wasted", "Replica-hours", "Cost", "At the minimum", "Replay error"},
		Note:    "Waste is what perfect foresight would not have needed. Some of it is the headroom that a real controller must keep.",
	}

	for _, w := range ranked {
		r := w.first()
		table.Add(slices.Concat(texts(r.ID), r.Waste.costCells(), r.costCells(), []report.Cell{report.Percent(r.LimitedBy["min"]), r.errorCell()})...)
	}

	return table
}

func riskTable(ranked []*Workload) report.Table {
	table := report.Table{
		Title: "By risk", Top: rankedInText,
		Columns: []string{"Autoscaler", "Time short", "Short in an outage", "At the maximum", "Scale events", "Flaps", "Under steady demand", "Replay error"},
		Note:    "The outage is 10 minutes without metrics at the peak of the demand.",
	}

	for _, w := range ranked {
		r := w.first()
		table.Add(report.Text(r.ID), report.Percent(r.ShortShare), seconds(r.Outage.ShortSeconds), report.Percent(r.LimitedBy["max"]),
			report.Count(r.ScaleEvents), report.Count(r.Flaps), report.Text(string(r.Verdict)), r.errorCell())
	}

	return table
}

func (b *Backtest) settingsTable() report.Table {
	table := report.Table{Title: "Settings of the replays", Columns: []string{"Workload", "Setting", "Value", "From"}, Top: rankedInText, HTMLOnly: true}

	for _, w := range b.Workloads {
		for _, origin := range w.Origins {
			table.Add(texts(w.ID, origin.Setting, origin.Value, origin.From)...)
		}
	}

	return table
}

// trapNotes gives the traps that most autoscalers have, each once.
func (b *Backtest) trapNotes() []string {
	var traps []string

	holders := map[string][]string{}

	for _, r := range b.Results {
		for _, trap := range r.Traps {
			if holders[trap] == nil {
				traps = append(traps, trap)
			}

			holders[trap] = append(holders[trap], r.ID)
		}
	}

	slices.SortStableFunc(traps, func(x, y string) int { return len(holders[y]) - len(holders[x]) })

	var notes []string

	for _, trap := range traps[:min(len(traps), rankedInText)] {
		notes = append(notes, someOf(holders[trap])+": "+trap)
	}

	if more := len(traps) - len(notes); more > 0 {
		notes = append(notes, "The JSON has "+report.Quantity(more, "more trap", "more traps")+".")
	}

	return notes
}
