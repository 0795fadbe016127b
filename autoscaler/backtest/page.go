package backtest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/internal/pareto"
	"github.com/watchbill/watchbill/internal/report"
)

// Page presents the backtest: one workload in detail, and several as rankings.
func (b *Backtest) Page() report.Page {
	page := report.Page{Title: "Backtest", Method: method(), Records: b.records()}

	if len(b.Workloads) == 1 {
		b.presentWorkload(&page, b.Workloads[0])
	} else {
		b.presentCluster(&page)
	}

	for _, r := range b.Results {
		page.Tables = append(page.Tables, r.traceTable())
	}

	page.Tables = append(page.Tables, report.Warnings(b.Warnings))

	return page
}

func method() []string {
	return []string{
		"Each manifest is translated into a ruleset, and the recorded demand into a pipeline. One round is one sync of the controller. " +
			"The demand is replayed, and not what the old replicas made of it, such as CPU per pod.",
		"The error of a replay is the sum of its differences from the recorded replicas, divided by the sum of those. " +
			"Above 10% it is not trusted.",
		"Perfect foresight has just enough ready pods at every step, at full capacity, and starts each one its start-up time ahead. " +
			"It has no minimum and no headroom.",
	}
}

func (b *Backtest) presentWorkload(page *report.Page, w *Workload) {
	first := w.first()

	page.Subject = w.ID + w.period()
	page.Answer = append([]string{first.Fidelity.Sentence()}, w.answer()...)
	page.Figures = first.headline()
	page.Charts = w.charts(false)
	page.Tables = []report.Table{w.sideBySide("Cost and risk"), limitsTable(w.results), outageTable(w.results), w.SettingsTable()}
	page.Listings = w.QueryListings("Queries")

	for _, r := range w.results {
		for _, trap := range r.Traps {
			page.Notes = append(page.Notes, r.ID+": "+trap)
		}
	}

	page.Notes = append(page.Notes, queryNotes(b.QueryLoad, first.ID)...)
}

func (w *Workload) period() string {
	return " over " + report.Span(w.seconds()) + w.ScalePhrase() + ", from " + report.Moment(w.From)
}

func (w *Workload) seconds() float64 { return w.To.Sub(w.From).Seconds() }

func (w *Workload) answer() []string {
	first := w.first()
	answer := []string{fmt.Sprintf("Over %s%s, %s uses %s and is %s. Perfect foresight would have needed %s.",
		report.Span(w.seconds()), w.ScalePhrase(), first.ID, first.Cost, w.ShortPhrase(first.ShortShare), w.Foresight)}

	if sentence := first.verdictSentence(); sentence != "" {
		answer = append(answer, sentence)
	}

	for _, r := range w.results[1:] {
		hours := report.MoreOrFewer(r.ReplicaHours, first.ReplicaHours, "replica-hours")
		if r.isPricedApartFrom(first) {
			hours += fmt.Sprintf(", of pods with other requests, at %s against %s", r.spending(), first.spending())
		}

		answer = append(answer, strings.TrimSpace(fmt.Sprintf("%s %s: it uses %s, and is %s. %s",
			r.ID, r.standing(first), hours, w.ShortPhrase(r.ShortShare), r.verdictSentence())))
	}

	return answer
}

func (r *Result) isPricedApartFrom(other *Result) bool {
	return r.ReplicaPrice != nil && other.ReplicaPrice != nil && *r.ReplicaPrice != *other.ReplicaPrice
}

// standing completes "it …": a result is better only if it is no worse in both cost and time short.
func (r *Result) standing(baseline *Result) string {
	own, other := r.Score(), baseline.Score()
	if r.isPricedApartFrom(baseline) {
		own.WorkerUSD, other.WorkerUSD = *r.USD, *baseline.USD
	}

	switch standing := own.Against(other); standing {
	case pareto.Same:
		return "does the same"
	case pareto.TradeOff:
		return "is a trade-off"
	default:
		return "is " + string(standing)
	}
}

func (r *Result) verdictSentence() string {
	switch r.Verdict {
	case explain.Oscillates:
		return "It " + Oscillates
	case explain.Stuck:
		return "It is stuck: it cannot serve even the median demand."
	default:
		return ""
	}
}

func (r *Result) headline() []report.Figure {
	figures := []report.Figure{
		{Label: "Replica-hours", Value: report.Count(r.ReplicaHours)},
		{Label: "Time short of capacity", Value: report.Percent(r.ShortShare), Note: seconds(r.ShortSeconds).String()},
		{Label: "Scale events", Value: report.Count(r.ScaleEvents), Note: report.Quantity(r.Flaps, "flap", "flaps")},
	}

	if r.USD != nil {
		figures[0].Note = r.spending()
	}

	if r.Fidelity != nil {
		first := report.Figure{Label: "Error of the replay", Value: report.Percent(r.Fidelity.Error), Note: "against the recorded replicas"}
		figures = slices.Insert(figures, 0, first)
	}

	return figures
}

func (w *Workload) sideBySide(title string) report.Table {
	table := report.Table{Title: title, Note: "A flap is a scale event that reverses the one before within 10 minutes."}

	if w.Recorded != nil {
		columns := w.Recorded.Columns()
		if w.MaxWaitSeconds > 0 {
			columns[report.IndexOf(columns, "shortShare")].Cell = report.Cell{} // waiting time was not recorded
		}

		AddNamedRow(&table, "As recorded", columns...)
	}

	for _, r := range w.results {
		replicas := report.Text(fmt.Sprintf("%d to %d", r.MinReplicas, r.MaxReplicas))

		columns := append(r.Columns(), report.Col("Replicas", "", replicas), VerdictColumn(r.Verdict))
		if q := r.Queue; q != nil {
			columns = append(columns,
				report.Col("Peak backlog", "", report.Count(q.PeakBacklog)), report.Col("Longest wait", "", seconds(q.LongestWaitSeconds)))
		}

		AddNamedRow(&table, r.ID, columns...)
	}

	AddNamedRow(&table, "Perfect foresight", w.Foresight.columns()...)

	return table
}

func limitsTable(results []*Result) report.Table {
	table := report.Table{
		Title: "What limited the decisions, as shares of the syncs", Columns: []string{""},
		Note: "Under none, the sync gave the replicas that the metrics asked for.",
	}

	for _, r := range results {
		table.Add(report.Text(r.ID))
	}

	for limit := range autoscaler.Limit(autoscaler.NumLimits) {
		if limit > autoscaler.LimitMax && !slices.ContainsFunc(results, func(r *Result) bool { return r.LimitedBy[limit.String()] > 0 }) {
			continue
		}

		table.Columns = append(table.Columns, limit.String())
		for i, r := range results {
			table.Rows[i] = append(table.Rows[i], report.Percent(r.LimitedBy[limit.String()]))
		}
	}

	return table
}

func outageTable(results []*Result) report.Table {
	table := report.Table{
		Title:   "If every query of a metric had failed for 10 minutes at the peak, from " + report.Moment(results[0].Outage.From),
		Columns: []string{"", "Replicas before", "Fewest after", "Time short", "With no outage"},
		Note:    "The figures cover the outage and the 30 minutes after it.",
	}

	for _, r := range results {
		o := &r.Outage
		table.Add(report.Text(r.ID), report.Count(o.ReplicasBefore), report.Count(o.FewestReplicas),
			seconds(o.ShortSeconds), seconds(o.ShortSecondsWithout))
	}

	return table
}

func queryNotes(q autoscaler.QueryLoad, subject string) (sentences []string) {
	if q.QueriesPerSecond > 0 {
		sentences = append(sentences, fmt.Sprintf("%s puts %s per second on Prometheus through KEDA.",
			subject, report.Quantity(q.QueriesPerSecond, "query", "queries")))
	}

	if q.AdapterRequestsPerSecond > 0 {
		sentences = append(sentences,
			fmt.Sprintf("%s makes %s per second for custom and external metrics. Under prometheus-adapter, each is a query on Prometheus.",
				subject, report.Quantity(q.AdapterRequestsPerSecond, "request", "requests")))
	}

	return sentences
}

func (r *Result) traceTable() report.Table {
	if len(r.Trace) == 0 {
		return report.Table{}
	}

	// The last columns are left out if they are empty.
	columns := []string{"Time", "Demand", "Replicas", "Ready", "Limited by"}
	if r.Trace[0].Backlog != nil {
		columns = append(columns, "Recorded", "Backlog")
	} else if r.Trace[0].Recorded != nil {
		columns = append(columns, "Recorded")
	}

	return report.Table{Title: r.ID + ": every sync", Columns: columns, Stream: func(yield func([]report.Cell) bool) {
		for i := range r.Trace {
			if !yield(r.Trace[i].cells()[:len(columns)]) {
				return
			}
		}
	}}
}

func (s *Sync) cells() []report.Cell {
	return []report.Cell{
		report.Text(s.Time.Format(time.RFC3339)), report.Decimal(s.Demand, 3), report.Count(s.Replicas), report.Count(s.Ready),
		report.Text(s.LimitedBy), optional(s.Recorded, report.Count), optional(s.Backlog, report.Count),
	}
}

// records has a row for each result or, if they have traces, for each sync.
func (b *Backtest) records() (table report.Table) {
	if len(b.Results[0].Trace) > 0 {
		return report.Table{Columns: []string{"id", "time", "demand", "replicas", "ready", "limitedBy", "recorded", "backlog"}, Stream: b.syncs}
	}

	for _, r := range b.Results {
		names := []report.Column{
			r.idColumn(), report.Col("", "name", report.Text(r.Name)), report.Col("", "namespace", report.Text(r.Namespace)),
		}
		report.AddRecord(&table, names, r.Columns(), []report.Column{VerdictColumn(r.Verdict)}, r.wasteColumns(),
			[]report.Column{r.errorColumn(), r.MonthlyRecord(), report.Col("", "wasteUsdPerMonth", optional(r.Waste.USDPerMonth, report.Money))})
	}

	return table
}

func (b *Backtest) syncs(yield func([]report.Cell) bool) {
	for _, r := range b.Results {
		for i := range r.Trace {
			if !yield(append(texts(r.ID), r.Trace[i].cells()...)) {
				return
			}
		}
	}
}

func (r *Result) idColumn() report.Column { return report.Col("Autoscaler", "id", report.Text(r.ID)) }

func (r *Result) wasteColumns() []report.Column {
	return []report.Column{
		report.Col("Wasted hours", "wasteReplicaHours", report.Decimal(r.Waste.ReplicaHours, 1)),
		report.Col("", "wasteUsd", optional(r.Waste.USD, report.Money)),
		report.Col("Wasted per month", "", optional(r.Waste.USDPerMonth, report.Money)),
	}
}

func (r *Result) errorColumn() report.Column {
	column := report.Col("Replay error", "fidelityError", report.Cell{})
	if r.Fidelity != nil {
		column.Cell = report.Percent(r.Fidelity.Error)
	}

	return column
}
