package bench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/internal/report"
)

func (r *LiveResult) telemetry() []report.Column {
	return []report.Column{
		report.Col("etcd writes", "etcdWrites", report.Count(r.EtcdWrites)),
		report.Col("series", "series", report.Count(r.Series)),
		report.Col("samples", "samples", report.Count(r.Samples)),
		report.Col("block bytes", "bytes", report.Bytes(r.Bytes.Total)),
	}
}

// Page presents the run.
func (r *LiveRun) Page() report.Page {
	page := report.Page{
		Title:   "A live fleet",
		Subject: r.expected.subject() + ", on " + report.Quantity(r.Nodes, "node", "nodes"),
		Answer:  r.expected.answer(r.detail),
		Charts:  append(r.expected.charts(), r.bytesChart()),
		Tables: []report.Table{
			r.expected.scoreTable(), r.expected.GroupTable(), r.expected.environmentTable(), r.totalsTable(),
			r.expected.latencyTable(), r.expected.worstTable(), r.faultsTable(), report.Warnings(r.Warnings),
		},
		Records: r.records(),
		Method: []string{
			"Each ruleset ran on a fleet of its own: a real etcd, an election and fenced commits for every lone pipeline and environment, " +
				"and a scrape of every node over HTTP after every round into a Prometheus TSDB, stamped with the pipelines' interval.",
			"Reads are what PromQL finds in the TSDB's blocks. The other totals are the pipelines' state in etcd. Both are checked against " +
				"the same rounds run in memory, from which the worker-hours, the latency, the groups and the charts over time come.",
			"Series, samples and bytes are measured, and cover the pipelines' series but not the nodes' own. Bytes are chunks and index.",
		},
	}

	if len(r.Results[0].Faults) > 0 {
		page.Answer = append(page.Answer, r.chaosAnswer()...)
	}

	if err := r.Err(); err != nil {
		page.Notes = append(page.Notes, "The totals differ: "+err.Error()+".")
	}

	return page
}

// detail says what result i reads, and what that costs.
func (r *LiveRun) detail(i int) string {
	result := &r.Results[i]
	if result.Standing != "" {
		return result.against(&r.Results[0])
	}

	actions, _, reads, series := result.perPipeline(Result{})

	return fmt.Sprintf("It reads %s. Per pipeline it takes %s, and needs %s, %s and %s of TSDB blocks.",
		cmp.Or(report.List(result.fieldsBeyond(nil)...), "nothing"),
		actions.Size(), reads.Size(), series.Size(), report.Bytes(result.Bytes.Total/int64(result.Pipelines)))
}

func (r *LiveResult) against(first *LiveResult) string {
	var reads []string

	if more := r.fieldsBeyond(first.ReadsByField); len(more) > 0 {
		reads = append(reads, "also reads "+report.List(more...))
	}

	if fewer := first.fieldsBeyond(r.ReadsByField); len(fewer) > 0 {
		reads = append(reads, "does not read "+report.List(fewer...))
	}

	return fmt.Sprintf("It %s. It takes %s, and needs %s, %s and %s.",
		cmp.Or(strings.Join(reads, ", and "), "reads the same fields"),
		report.MoreOrFewer(r.Totals.Actions, first.Totals.Actions, "actions"), report.MoreOrFewer(r.Totals.Reads, first.Totals.Reads, "reads"),
		report.MoreOrFewer(r.Series, first.Series, "series"), report.MoreOrFewer(r.Bytes.Total, first.Bytes.Total, "bytes"))
}

// fieldsBeyond returns the fields read that others lacks.
func (r *LiveResult) fieldsBeyond(others map[string]int64) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.ReadsByField)), func(field string) bool { return others[field] > 0 })
}

func (r *LiveRun) totalsTable() report.Table {
	const note = "A pipeline is a simulated queue with workers. In each round its controller reads some of its fields, and may act. " +
		"The peak queue is the longest that any pipeline had. Bytes are for this run alone; 'watchbill cost' gives them for a whole retention."

	return r.expected.sideBySide(note, func(i int) []report.Column {
		result := &r.Results[i]

		return slices.Concat(totalsColumns(result.Totals), []report.Column{r.expected.droppedColumn(result.Totals)}, result.telemetry())
	})
}

func (r *LiveRun) chaosAnswer() []string {
	var answer []string

	for _, result := range r.Results {
		held := "the totals equal those of the same rounds run in memory"
		if !result.TotalsHeld {
			held = "the totals DIFFER from those of the same rounds run in memory"
		}

		var slowest float64
		for _, fault := range result.Faults {
			slowest = max(slowest, fault.TakeoverSeconds)
		}

		answer = append(answer, fmt.Sprintf("With %s, after %s, %s. The slowest takeover took %.1fs with a lease of %s. "+
			"Changes of leader left %s behind, beside the %s that are active.",
			result.Ruleset, report.Quantity(len(result.Faults), "fault", "faults"), held, slowest, r.leaseTTL,
			report.Quantity(result.SeriesSeen-result.Series, "stale series", "stale series"), report.Count(result.Series)))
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
			takeover := time.Duration(fault.TakeoverSeconds * float64(time.Second))
			table.Add(report.Text(result.Ruleset), report.Text(string(fault.Kind)), report.Text(fault.Node), report.Count(fault.Round),
				report.Count(fault.MendedRound), report.Count(fault.Pipelines), report.Duration(takeover))
		}
	}

	return table
}

func (r *LiveRun) bytesChart() report.Chart {
	chart := report.Bars{Title: "Block bytes", Unit: report.UnitBytes, Stacked: true}
	chart.Series = []report.BarSeries{{Name: "chunks"}, {Name: "index"}}

	for _, result := range r.Results {
		chart.Add(result.Ruleset, float64(result.Bytes.Chunks), float64(result.Bytes.Index))
	}

	return chart
}

func (r *LiveRun) records() report.Table {
	if len(r.expected.by) > 0 {
		return r.expected.groupRecords()
	}

	table, pricing := report.Table{}, r.expected.pricing()

	for i, result := range r.Results {
		report.AddRecord(&table, result.recordHead(), result.telemetry(), []report.Column{
			report.Col("", "seriesSeen", report.Count(result.SeriesSeen)),
			report.Col("", "faults", report.Count(len(result.Faults))),
			report.Col("", "totalsHeld", report.Text(fmt.Sprint(result.TotalsHeld))),
		}, r.expected.scoreColumns(i, pricing), []report.Column{r.expected.droppedColumn(result.Totals)}, r.expected.Results[i].recordTail())
	}

	return table
}
