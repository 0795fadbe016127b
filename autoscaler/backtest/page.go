package backtest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/internal/report"
)

// KEDANote belongs on every page about a ScaledObject.
const KEDANote = "KEDA is modelled from its source, and has not been checked against a running KEDA."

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

	if slices.ContainsFunc(b.Results, func(r *Result) bool { return r.Kind == string(autoscaler.KindScaledObject) }) {
		page.Notes = append(page.Notes, KEDANote)
	}

	page.Tables = append(page.Tables, report.Warnings(b.Warnings))

	return page
}

func method() []string {
	return []string{
		"Each manifest is translated into a ruleset, and the recorded demand into a pipeline. One round is one sync of the controller. " +
			"The demand is replayed, and not what the old replicas made of it, such as CPU per pod.",
		"The error of a replay is the sum of its differences from the recorded replicas, divided by the sum of those. Above 10% it is not trusted.",
		"Perfect foresight has just enough ready pods at every step, at full capacity, and starts each one its start-up time ahead. It has no minimum and no headroom.",
	}
}

func (b *Backtest) presentWorkload(page *report.Page, w *Workload) {
	first := w.first()

	page.Subject = fmt.Sprintf("%s over %s, from %s", w.ID, span(w.To.Sub(w.From)), report.Moment(w.From))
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

	page.Notes = append(page.Notes, b.queryNotes(first.ID)...)
}

func (w *Workload) answer() []string {
	first := w.first()
	answer := []string{fmt.Sprintf("Over %s, %s uses %s and is %s. Perfect foresight would have needed %s.",
		span(w.To.Sub(w.From)), first.ID, first.Cost, w.ShortPhrase(first.ShortShare), w.Foresight)}

	if sentence := first.verdictSentence(); sentence != "" {
		answer = append(answer, sentence)
	}

	for _, r := range w.results[1:] {
		answer = append(answer, strings.TrimSpace(fmt.Sprintf("%s %s: it uses %s, and is %s. %s",
			r.ID, r.standing(&first.Figures), report.MoreOrFewer(r.ReplicaHours, first.ReplicaHours, "replica-hours"), w.ShortPhrase(r.ShortShare), r.verdictSentence())))
	}

	return answer
}

// String gives the replica-hours, and the dollars if they are known.
func (c Cost) String() string {
	hours := report.Quantity(c.ReplicaHours, "replica-hour", "replica-hours")
	if c.USD == nil {
		return hours
	}

	return fmt.Sprintf("%s (%s)", hours, report.Money(*c.USD))
}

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

// standing completes "it …": a result is better only if it is no worse in both cost and time short.
func (r *Result) standing(baseline *Figures) string {
	switch {
	case r.ReplicaHours == baseline.ReplicaHours && r.ShortShare == baseline.ShortShare:
		return "does the same"
	case r.ReplicaHours <= baseline.ReplicaHours && r.ShortShare <= baseline.ShortShare:
		return "is better"
	case r.ReplicaHours >= baseline.ReplicaHours && r.ShortShare >= baseline.ShortShare:
		return "is worse"
	default:
		return "is a trade-off"
	}
}

func (r *Result) verdictSentence() string {
	switch r.Verdict {
	case explain.Oscillates:
		return "It oscillates: even under steady demand it would keep adding and removing replicas."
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
		figures[0].Note = report.Money(*r.USD).String()
	}

	if r.Fidelity != nil {
		figures = slices.Insert(figures, 0, report.Figure{Label: "Error of the replay", Value: report.Percent(r.Fidelity.Error), Note: "against the recorded replicas"})
	}

	return figures
}

// FigureColumns head the cells of [Figures.Cells].
func FigureColumns() []string {
	return []string{"Replica-hours", "Cost", "Time short", "Scale events", "Flaps"}
}

// Cells returns the figures as part of a row.
func (f *Figures) Cells() []report.Cell {
	return append(f.costCells(), report.Percent(f.ShortShare), report.Count(f.ScaleEvents), report.Count(f.Flaps))
}

func (c Cost) costCells() []report.Cell {
	cells := []report.Cell{report.Decimal(c.ReplicaHours, 1), {}}
	if c.USD != nil {
		cells[1] = report.Money(*c.USD)
	}

	return cells
}

func texts(words ...string) (cells []report.Cell) {
	for _, word := range words {
		cells = append(cells, report.Text(word))
	}

	return cells
}

func (w *Workload) sideBySide(title string) report.Table {
	table := report.Table{
		Title: title, Columns: slices.Concat([]string{""}, FigureColumns(), []string{"Replicas", "Under steady demand"}),
		Note: "A flap is a scale event that reverses the one before within 10 minutes.",
	}

	if w.Recorded != nil {
		cells := w.Recorded.Cells()
		if w.MaxWaitSeconds > 0 {
			cells[2] = report.Cell{} // waiting time was not recorded
		}

		table.Add(append(texts("As recorded"), cells...)...)
	}

	for _, r := range w.results {
		row := slices.Concat(texts(r.ID), r.Cells(), texts(fmt.Sprintf("%d to %d", r.MinReplicas, r.MaxReplicas), string(r.Verdict)))
		if r.Queue != nil {
			row = append(row, report.Count(r.Queue.PeakBacklog), seconds(r.Queue.LongestWaitSeconds))
			table.Columns = append(table.Columns[:len(row)-2], "Peak backlog", "Longest wait")
		}

		table.Add(row...)
	}

	table.Add(append(texts("Perfect foresight"), w.Foresight.costCells()...)...)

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
		Title:   "If metrics had been missing for 10 minutes at the peak, from " + report.Moment(results[0].Outage.From),
		Columns: []string{"", "Replicas before", "Fewest after", "Time short", "With no outage"},
		Note:    "The figures cover the outage and the 30 minutes after it.",
	}

	for _, r := range results {
		o := &r.Outage
		table.Add(report.Text(r.ID), report.Count(o.ReplicasBefore), report.Count(o.FewestReplicas), seconds(o.ShortSeconds), seconds(o.ShortSecondsWithout))
	}

	return table
}

// SettingsTable says what the replay took for true, and why.
func (s *Settings) SettingsTable() report.Table {
	table := report.Table{Title: "Settings of the replay", Columns: []string{"Setting", "Value", "From"}}
	for _, origin := range s.Origins {
		table.Add(texts(origin.Setting, origin.Value, origin.From)...)
	}

	if s.ClosedLoop {
		table.Note = "The backlog of " + s.Metric + " is replayed in closed loop: the demand is the items that arrive, and the replayed pods clear them."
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

func (q QueryLoad) queryNotes(subject string) (sentences []string) {
	if q.QueriesPerSecond > 0 {
		sentences = append(sentences, fmt.Sprintf("%s puts %s per second on Prometheus through KEDA.", subject, report.Quantity(q.QueriesPerSecond, "query", "queries")))
	}

	if q.AdapterRequestsPerSecond > 0 {
		sentences = append(sentences, fmt.Sprintf("%s makes %s per second for custom and external metrics. Under prometheus-adapter, each is a query on Prometheus.",
			subject, report.Quantity(q.AdapterRequestsPerSecond, "request", "requests")))
	}

	if len(sentences) == 0 {
		return []string{subject + " puts no queries on Prometheus."}
	}

	return sentences
}

func (r *Result) traceTable() report.Table {
	if len(r.Trace) == 0 {
		return report.Table{}
	}

	return report.Table{Title: r.ID + ": every sync", Columns: []string{"Time", "Demand", "Replicas", "Ready", "Limited by", "Recorded", "Backlog"}[:r.traceWidth()],
		Stream: func(yield func([]report.Cell) bool) {
			for i := range r.Trace {
				if !yield(r.Trace[i].cells()[:r.traceWidth()]) {
					return
				}
			}
		},
	}
}

// traceWidth leaves out the last columns if they are empty.
func (r *Result) traceWidth() int {
	switch first := &r.Trace[0]; {
	case first.Backlog != nil:
		return 7
	case first.Recorded != nil:
		return 6
	default:
		return 5
	}
}

func (s *Sync) cells() []report.Cell {
	optional := func(value *float64) report.Cell {
		if value == nil {
			return report.Cell{}
		}

		return report.Count(*value)
	}

	return []report.Cell{
		report.Text(s.Time.Format(time.RFC3339)), report.Decimal(s.Demand, 3), report.Count(s.Replicas), report.Count(s.Ready),
		report.Text(s.LimitedBy), optional(s.Recorded), optional(s.Backlog),
	}
}

// records has a row for each result or, if they have traces, for each sync.
func (b *Backtest) records() report.Table {
	if len(b.Results[0].Trace) > 0 {
		return report.Table{Columns: []string{"id", "time", "demand", "replicas", "ready", "limitedBy", "recorded", "backlog"}, Stream: func(yield func([]report.Cell) bool) {
			for _, r := range b.Results {
				for i := range r.Trace {
					if !yield(append(texts(r.ID), r.Trace[i].cells()...)) {
						return
					}
				}
			}
		}}
	}

	table := report.Table{Columns: []string{
		"id", "name", "namespace", "replicaHours", "usd", "shortShare", "scaleEvents", "flaps", "verdict", "wasteReplicaHours", "wasteUsd", "fidelityError",
	}}

	for _, r := range b.Results {
		table.Add(slices.Concat(texts(r.ID, r.Name, r.Namespace), r.Cells(), texts(string(r.Verdict)), r.Waste.costCells(), []report.Cell{r.errorCell()})...)
	}

	return table
}

func (r *Result) errorCell() report.Cell {
	if r.Fidelity == nil {
		return report.Cell{}
	}

	return report.Percent(r.Fidelity.Error)
}

func seconds(count float64) report.Cell {
	return report.Duration(time.Duration(count * float64(time.Second)))
}

// span says a long time in days or hours.
func span(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return report.Quantity(d.Hours()/24, "day", "days")
	case d >= 2*time.Hour:
		return report.Quantity(d.Hours(), "hour", "hours")
	default:
		return report.Quantity(d.Minutes(), "minute", "minutes")
	}
}
