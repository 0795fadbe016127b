package bench

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/internal/report"
)

func incidentsOf(r *pipeline.TracedRound) string {
	var kinds []string
	for _, kind := range r.Incidents {
		kinds = append(kinds, string(kind))
	}

	return strings.Join(kinds, " ")
}

func (c *Comparison) traceTables() []report.Table {
	var tables []report.Table

	for i, result := range c.Results {
		table := streamOf(c.Results[i:i+1], report.AddRow, c.traceRow)
		table.Title = c.charted.Metadata.Name + " under " + result.Ruleset
		table.Note = "Each row is the state at the round's end, but the controller reads at the round's start. " +
			"Latency is in seconds, and ! marks a round that is over the limit."
		tables = append(tables, table)
	}

	return tables
}

func (c *Comparison) traceRow(result *Assessment, r, before *pipeline.TracedRound) []report.Column {
	mark, events := "", strings.Join(r.Rules, ", ")
	if r.Exceeded {
		mark = "!"
	}

	if len(r.Incidents) > 0 {
		events = "[" + incidentsOf(r) + "] " + events
	}

	return []report.Column{
		report.Col("round", "", report.Count(r.Round)),
		report.Col("time", "", report.Text(report.Seconds(float64(r.Round*c.charted.Spec.Simulation.RoundSeconds())))),
		report.Col("target", "", report.Text(r.Target)),
		report.Col("status", "", report.Text(r.Status)),
		report.Col("workers", "", report.Count(r.Workers)),
		report.Col("ready", "", report.Count(r.Ready)).ShownIf(c.charted.Spec.Simulation.Startup > 0),
		report.Col("pending", "", report.Count(r.Pending)).ShownIf(result.Totals.PendingWorkerRounds > 0),
		report.Col("target's load", "", report.Percent(r.TargetLoad)).ShownIf(result.OverloadedShare() > 0),
		report.Col("arrivals", "", report.Count(r.Arrivals)),
		report.Col("dropped", "", report.Count(r.Dropped)).ShownIf(result.Totals.Dropped > 0),
		report.Col("queue", "", report.Count(r.Queue)),
		report.Col("latency", "", report.Count(r.Latency)),
		report.Col(" ", "", report.Text(mark)),
		report.Col("[incident] rules that fired", "", report.Text(events)),
		report.Col("read", "", report.Text(strings.ReplaceAll(listValues(r.Read, nil, controller.Value.Brief), "pipeline.", ""))),
		report.Col("memory that changed", "", report.Text(listValues(r.Memory, before.Memory, controller.Value.Brief))).ShownIf(len(r.Memory) > 0),
		report.Col("values and windows that changed", "",
			report.Text(listValues(unqualified(r.Derived), unqualified(before.Derived), controller.Value.Brief))).ShownIf(len(r.Derived) > 0),
	}
}

// unqualified names values.wanted as wanted, and windows.wanted.max as wanted.max.
func unqualified(derived map[string]controller.Value) map[string]controller.Value {
	short := make(map[string]controller.Value, len(derived))

	for name, value := range derived {
		_, name, _ = strings.Cut(name, ".")
		short[name] = value
	}

	return short
}

// exactValue is [controller.Value.Brief] with all of a double's digits.
func exactValue(value controller.Value) string {
	if value.Type() == controller.DoubleType {
		return value.String()
	}

	return value.Brief()
}

func traceRecord(result *Assessment, r, _ *pipeline.TracedRound) []report.Column {
	columns := []report.Column{
		report.Col("", "ruleset", report.Text(result.Ruleset)),
		report.Col("", "round", report.Count(r.Round)),
		report.Col("", "incidents", report.Text(incidentsOf(r))),
		report.Col("", "target", report.Text(r.Target)),
		report.Col("", "status", report.Text(r.Status)),
		report.Col("", "workers", report.Count(r.Workers)),
		report.Col("", "arrivals", report.Count(r.Arrivals)),
		report.Col("", "processed", report.Count(r.Processed)),
		report.Col("", "queue", report.Count(r.Queue)),
		report.Col("", "latency", report.Count(r.Latency)),
		report.Col("", "exceeded", report.Text(strconv.FormatBool(r.Exceeded))),
		report.Col("", "reads", report.Count(r.Reads)),
		report.Col("", "rules", report.Text(strings.Join(r.Rules, " "))),
		report.Col("", "ready", report.Count(r.Ready)),
		report.Col("", "dropped", report.Count(r.Dropped)),
		report.Col("", "read", report.Text(listValues(r.Read, nil, exactValue))),
		report.Col("", "memory", report.Text(listValues(r.Memory, nil, exactValue))),
		report.Col("", "derived", report.Text(listValues(r.Derived, nil, exactValue))),
	}

	if result.Alone == nil {
		return columns
	}

	return append(columns,
		report.Col("", "pending", report.Count(r.Pending)),
		report.Col("", "targetLoad", report.Percent(r.TargetLoad)),
		report.Col("", "targetConnections", report.Count(r.TargetConnections)))
}

// listValues writes "name=value" for each value that before does not have.
func listValues(values, before map[string]controller.Value, format func(controller.Value) string) string {
	var words []string

	for _, name := range slices.Sorted(maps.Keys(values)) {
		if old, known := before[name]; !known || old != values[name] {
			words = append(words, name+"="+format(values[name]))
		}
	}

	return strings.Join(words, " ")
}

// A roundColumns returns the columns of one of a result's rounds, given the round before.
type roundColumns func(result *Assessment, round, before *pipeline.TracedRound) []report.Column

// streamOf returns a table of the results' rounds, whose rows are made only as they are written.
//
//nolint:errcheck // A trace yields no error; see [Trial.traced].
func streamOf(results []Assessment, add func(*report.Table, ...[]report.Column), columns roundColumns) report.Table {
	var table report.Table

	// The first round gives the headings.
	for first := range results[0].Trace {
		add(&table, columns(&results[0], &first, &first))

		break
	}

	return report.Table{Columns: table.Columns, Stream: func(yield func([]report.Cell) bool) {
		for i := range results {
			var before pipeline.TracedRound

			for round := range results[i].Trace {
				var one report.Table

				add(&one, columns(&results[i], &round, &before))

				if !yield(one.Rows[0]) {
					return
				}

				before = round
			}
		}
	}}
}
