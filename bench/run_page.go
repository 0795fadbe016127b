package bench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/bench/report"
)

func (r *LiveResult) figures() []figure {
	return []figure{
		{"actions", "actions", report.Count(r.Totals.Actions)},
		{"restarts", "restarts", report.Count(r.Totals.Restarts)},
		{"worker changes", "workerChanges", report.Count(r.Totals.WorkerChanges)},
		{"peak queue", "peakQueue", report.Count(r.Totals.PeakQueue)},
		{"exceeded rounds", "exceededRounds", report.Count(r.Totals.ExceededRounds)},
		{"reads", "reads", report.Count(r.Totals.Reads)},
		{"etcd writes", "etcdWrites", report.Count(r.EtcdWrites)},
		{"series", "series", report.Count(r.Series)},
		{"samples", "samples", report.Count(r.Samples)},
		{"block bytes", "bytes", report.Bytes(r.Bytes.Total)},
	}
}

// Page presents the run.
func (r *LiveRun) Page() report.Page {
	page := report.Page{
		Title:   "A live fleet",
		Subject: r.expected.subject() + ", on " + report.Quantity(r.Nodes, "node", "nodes"),
		Answer:  r.answer(),
		Charts:  append(r.expected.Page().Charts, r.bytesChart()),
		Tables:  []report.Table{r.totalsTable(), r.faultsTable()},
		Records: r.records(),
		Method: []string{
			"Each ruleset ran on a fleet of its own: a real etcd, an election and fenced commits for every pipeline, and a scrape of every " +
				"node over HTTP after every round into a Prometheus TSDB, stamped with the pipelines' interval.",
			"Reads are what PromQL finds in the TSDB's blocks. The other totals are the pipelines' state in etcd. Both are checked against " +
				"the same rounds run in memory, from which the charts of behaviour come.",
			"Series, samples and bytes are measured, and cover the pipelines' series but not the nodes' own. Bytes are chunks and index.",
		},
	}

	if len(r.Results[0].Faults) > 0 {
		page.Answer = r.chaosAnswer()
	}

	if err := r.Err(); err != nil {
		page.Notes = append(page.Notes, "The totals did not hold: "+err.Error()+".")
	}

	return page
}

// answer says what the table shows: each ruleset's knowledge, what it does with it, and the price.
func (r *LiveRun) answer() []string {
	var answer []string

	for i := range r.Results {
		result := &r.Results[i]
		if r.expected.Results[i].OverFirst != nil {
			answer = append(answer, result.against(&r.Results[0]))

			continue
		}

		each := func(total int64, singular, plural string) string {
			return report.Quantity(float64(total)/float64(result.Pipelines), singular, plural)
		}

		answer = append(answer, fmt.Sprintf("Ruleset %s reads %s. A pipeline under it gets %s, and costs %s, %s and %s of blocks.",
			result.Ruleset, cmp.Or(report.List(result.fieldsBeyond(nil)...), "nothing"), each(result.Totals.Actions, "action", "actions"),
			each(result.Totals.Reads, "read", "reads"), each(result.Series, "series", "series"), report.Bytes(result.Bytes.Total/int64(result.Pipelines))))
	}

	return answer
}

func (r *LiveResult) against(first *LiveResult) string {
	var reads []string

	if more := r.fieldsBeyond(first.ReadsByField); len(more) > 0 {
		reads = append(reads, "also reads "+report.List(more...))
	}

	if fewer := first.fieldsBeyond(r.ReadsByField); len(fewer) > 0 {
		reads = append(reads, "does not read "+report.List(fewer...))
	}

	return fmt.Sprintf("%s %s. Against %s it has %s and %s, for %s, %s and %s.",
		r.Ruleset, cmp.Or(strings.Join(reads, ", and "), "reads the same fields"), first.Ruleset,
		relativeTo(r.Totals.Actions, first.Totals.Actions, "actions"), relativeTo(r.Totals.ExceededRounds, first.Totals.ExceededRounds, "exceeded rounds"),
		relativeTo(r.Totals.Reads, first.Totals.Reads, "reads"), relativeTo(r.Series, first.Series, "series"), relativeTo(r.Bytes.Total, first.Bytes.Total, "bytes"))
}

// fieldsBeyond returns the fields read that others lacks.
func (r *LiveResult) fieldsBeyond(others map[string]int64) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.ReadsByField)), func(field string) bool { return others[field] > 0 })
}

func (r *LiveRun) totalsTable() report.Table {
	table, first := r.expected.byRuleset("Totals over all pipelines"), r.Results[0].figures()

	if len(r.Results) > 1 && r.expected.Results[1].OverFirst == nil {
		table.Add(r.expected.row("pipelines", func(a *Assessment) report.Cell { return report.Count(a.Pipelines) })...)
	}

	for row, baseline := range first {
		cells := []report.Cell{report.Text(baseline.label)}

		for i := range r.Results {
			cell := r.Results[i].figures()[row].cell
			if r.expected.Results[i].OverFirst != nil {
				cell = cell.Against(baseline.cell)
				table.Note = "Beside a figure stands its difference from " + r.Results[0].Ruleset + ".\n"
			}

			cells = append(cells, cell)
		}

		table.Add(cells...)
	}

	table.Note += "A pipeline is a simulated queue with workers. Each round, its controller reads it and may act.\n" +
		"The peak queue is the longest that any had. An exceeded round ended over the latency limit.\n" +
		"Reads are what PromQL finds in the TSDB. Bytes are this run's; 'watchbill cost' goes further."

	return table
}

func (r *LiveRun) chaosAnswer() []string {
	var answer []string

	for _, result := range r.Results {
		held := "the totals held: they equal those of the same rounds in memory"
		if !result.TotalsHeld {
			held = "the totals did NOT hold"
		}

		var slowest float64
		for _, fault := range result.Faults {
			slowest = max(slowest, fault.TakeoverSeconds)
		}

		answer = append(answer, fmt.Sprintf("Under %s, through %s, %s. The slowest takeover took %.1fs with a lease of %s, and the churn added %s to the %s that are active.",
			result.Ruleset, report.Quantity(len(result.Faults), "fault", "faults"), held, slowest, r.leaseTTL,
			report.Quantity(result.SeriesSeen-result.Series, "series", "series"), report.Count(result.Series)))
	}

	return answer
}

func (r *LiveRun) faultsTable() report.Table {
	table := report.Table{
		Title:   "Faults",
		Columns: []string{"ruleset", "fault", "node", "from round", "back in round", "pipelines moved", "takeover"},
		Note:    "A takeover is the real time from the fault until other nodes ran all its pipelines, the wait for its lease included.",
	}

	for _, result := range r.Results {
		for _, fault := range result.Faults {
			table.Add(report.Text(result.Ruleset), report.Text(string(fault.Kind)), report.Text(fault.Node), report.Count(fault.Round),
				report.Count(fault.MendedRound), report.Count(fault.Pipelines), report.Duration(time.Duration(fault.TakeoverSeconds*float64(time.Second))))
		}
	}

	return table
}

func (r *LiveRun) bytesChart() report.Chart {
	chart := report.Bars{Title: "Block bytes", Unit: report.UnitBytes, Stacked: true, Series: []report.BarSeries{{Name: "chunks"}, {Name: "index"}}}

	for _, result := range r.Results {
		chart.Categories = append(chart.Categories, result.Ruleset)
		chart.Series[0].Values = append(chart.Series[0].Values, float64(result.Bytes.Chunks))
		chart.Series[1].Values = append(chart.Series[1].Values, float64(result.Bytes.Index))
	}

	return chart
}

func (r *LiveRun) records() report.Table {
	var table report.Table

	for _, result := range r.Results {
		addRecord(&table, []figure{
			{key: "ruleset", cell: report.Text(result.Ruleset)},
			{key: "pipelines", cell: report.Count(result.Pipelines)},
			{key: "rounds", cell: report.Count(result.Rounds)},
		}, result.figures(), []figure{
			{key: "seriesSeen", cell: report.Count(result.SeriesSeen)},
			{key: "faults", cell: report.Count(len(result.Faults))},
			{key: "totalsHeld", cell: report.Text(fmt.Sprint(result.TotalsHeld))},
		})
	}

	return table
}
