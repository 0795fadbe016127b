package compare

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/watchbill/watchbill/bench/internal/present"
	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/controller"
)

func (r *TracedRound) incidents() string {
	var kinds []string
	for _, kind := range r.Incidents {
		kinds = append(kinds, string(kind))
	}

	return strings.Join(kinds, " ")
}

func (c *Comparison) traceTables() []report.Table {
	var tables []report.Table

	for i, result := range c.Results {
		table := streamOf(c.Results[i:i+1], present.AddRow, c.traceRow)
		table.Title = c.charted.Metadata.Name + " under " + result.Ruleset
		table.Note = "Each row is the state at the round's end, but the controller reads at the round's start. " +
			"Latency is in seconds, and ! marks a round that is over the limit."
		tables = append(tables, table)
	}

	return tables
}

func (c *Comparison) traceRow(result *Assessment, r, before *TracedRound) []present.Column {
	mark, events := "", strings.Join(r.Rules, ", ")
	if r.Exceeded {
		mark = "!"
	}

	if len(r.Incidents) > 0 {
		events = "[" + r.incidents() + "] " + events
	}

	return []present.Column{
		present.Col("round", "", report.Count(r.Round)),
		present.Col("target", "", report.Text(r.Target)),
		present.Col("status", "", report.Text(r.Status)),
		present.Col("workers", "", report.Count(r.Workers)),
		present.Col(headingIf(c.charted.Spec.Simulation.Startup > 0, "ready"), "", report.Count(r.Ready)),
		present.Col("arrivals", "", report.Count(r.Arrivals)),
		present.Col(headingIf(result.Totals.Dropped > 0, "dropped"), "", report.Count(r.Dropped)),
		present.Col("queue", "", report.Count(r.Queue)),
		present.Col("latency", "", report.Count(r.Latency)),
		present.Col(" ", "", report.Text(mark)),
		present.Col("[incident] rules that fired", "", report.Text(events)),
		present.Col("read", "", report.Text(strings.ReplaceAll(listValues(r.Read, nil, shortValue), "pipeline.", ""))),
		present.Col(headingIf(len(r.Memory) > 0, "memory that changed"), "", report.Text(listValues(r.Memory, before.Memory, shortValue))),
		present.Col(headingIf(len(r.Derived) > 0, "values and windows that changed"), "",
			report.Text(listValues(unqualified(r.Derived), unqualified(before.Derived), shortValue))),
	}
}

// unqualified names values.wanted as wanted, and windows.wanted.max as wanted.max.
func unqualified(derived map[string]controller.Value) map[string]controller.Value {
	if derived == nil {
		return nil
	}

	short := make(map[string]controller.Value, len(derived))

	for name, value := range derived {
		_, name, _ = strings.Cut(name, ".")
		short[name] = value
	}

	return short
}

// shortValue keeps six digits of a double, for people to read.
func shortValue(value controller.Value) string {
	if value.Type() != controller.DoubleType {
		return value.String()
	}

	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value.Double(), 'g', 6, 64), 64)

	return controller.Double(rounded).String()
}

// headingIf leaves out a column that would say nothing.
func headingIf(shown bool, heading string) string {
	if !shown {
		return ""
	}

	return heading
}

func traceRecord(result *Assessment, r, _ *TracedRound) []present.Column {
	return []present.Column{
		present.Col("", "ruleset", report.Text(result.Ruleset)),
		present.Col("", "round", report.Count(r.Round)),
		present.Col("", "incidents", report.Text(r.incidents())),
		present.Col("", "target", report.Text(r.Target)),
		present.Col("", "status", report.Text(r.Status)),
		present.Col("", "workers", report.Count(r.Workers)),
		present.Col("", "arrivals", report.Count(r.Arrivals)),
		present.Col("", "processed", report.Count(r.Processed)),
		present.Col("", "queue", report.Count(r.Queue)),
		present.Col("", "latency", report.Count(r.Latency)),
		present.Col("", "exceeded", report.Text(strconv.FormatBool(r.Exceeded))),
		present.Col("", "reads", report.Count(r.Reads)),
		present.Col("", "rules", report.Text(strings.Join(r.Rules, " "))),
		present.Col("", "ready", report.Count(r.Ready)),
		present.Col("", "dropped", report.Count(r.Dropped)),
		present.Col("", "read", report.Text(listValues(r.Read, nil, controller.Value.String))),
		present.Col("", "memory", report.Text(listValues(r.Memory, nil, controller.Value.String))),
		present.Col("", "derived", report.Text(listValues(r.Derived, nil, controller.Value.String))),
	}
}

// listValues writes "name=value" for each value that before does not have.
func listValues(values, before map[string]controller.Value, format func(controller.Value) string) string {
	var words []string

	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch value := values[name]; {
		case before != nil && before[name] == value:
		case value == controller.Value{}:
			words = append(words, name+"=missing")
		case value.Type() == controller.StringType:
			words = append(words, name+"="+value.Text())
		default:
			words = append(words, name+"="+format(value))
		}
	}

	return strings.Join(words, " ")
}

// streamOf returns a table of the results' rounds, whose rows are made only as they are written.
func streamOf(results []Assessment, add func(*report.Table, ...[]present.Column), columns func(result *Assessment, round, before *TracedRound) []present.Column) report.Table {
	// Each round gives a table of one row.
	rounds := func(yield func(report.Table) bool) {
		for i := range results {
			var before TracedRound

			for round := range results[i].rounds() {
				var table report.Table
				if add(&table, columns(&results[i], &round, &before)); !yield(table) {
					return
				}

				before = round
			}
		}
	}

	whole := report.Table{Stream: func(yield func([]report.Cell) bool) {
		rounds(func(table report.Table) bool { return yield(table.Rows[0]) })
	}}

	for first := range rounds {
		whole.Columns = first.Columns

		break
	}

	return whole
}
