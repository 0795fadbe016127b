package bench

import (
	"fmt"
	"time"

	"github.com/watchbill/watchbill/internal/report"
)

func (m *Manual) verdict() string {
	first := m.Controllers[0]

	text := fmt.Sprintf("By hand an event takes %s, of which %s go to %s. A controller takes %s. ",
		report.Quantity(m.MinutesPerEvent, "minute", "minutes"), report.Quantity(m.ReadingMinutesPerEvent, "minute", "minutes"),
		report.Quantity(m.ReadsPerEvent, "reading step", "reading steps"),
		report.Duration(time.Duration(first.SecondsPerEvent*float64(time.Second))))

	if first.BreakEvenEvents == 0 {
		return text + "One of the two reads nothing, so there is no break-even point."
	}

	return text + fmt.Sprintf("But %s reads whether or not anything happens: people would read as much only at %s per pipeline in this run, "+
		"which is %s per day.", first.Ruleset, report.Quantity(first.BreakEvenEvents, "event", "events"),
		report.Count(first.BreakEvenEventsPerDay))
}

func (c *Comparison) manualTable() report.Table {
	m := c.Manual
	table := report.Table{
		Title:   "Compared with manual operation",
		Columns: []string{"operator", "events", "minutes per event", "people's hours", "reads", "break-even events per day"},
		Note: "An event is an incident or a maintenance window. A controller takes two rounds for one. " +
			"At break-even, people would read one pipeline as often as the controller does.",
	}

	table.Add(report.Text("manual"), report.Count(m.Events),
		report.Decimal(m.MinutesPerEvent, 1), hours(m.Minutes/60), report.Count(m.Reads))

	for i, result := range c.Results {
		var breakEven report.Cell
		if m.ReadsPerEvent > 0 {
			breakEven = report.Count(m.Controllers[i].BreakEvenEventsPerDay)
		}

		table.Add(report.Text(result.Ruleset), report.Count(result.Recovery[0].Incidents),
			report.Decimal(m.Controllers[i].SecondsPerEvent/60, 1), hours(0), report.Count(result.Totals.Reads), breakEven)
	}

	return table
}

func (m *Manual) runbookTable() report.Table {
	table := report.Table{Title: "The runbook", Columns: []string{"step", "minutes", "kind"}, HTMLOnly: true}

	for _, step := range m.Runbook.Steps {
		kind := ""
		if step.Reads {
			kind = "reading"
		}

		table.Add(report.Text(step.Name), report.Decimal(step.Minutes, 1), report.Text(kind))
	}

	return table
}

// records returns the figures of manual operation for the record of result i. A nil Manual has none.
func (m *Manual) records(i int) []report.Column {
	if m == nil {
		return nil
	}

	return []report.Column{
		report.Col("", "secondsPerEvent", report.Decimal(m.Controllers[i].SecondsPerEvent, 1)),
		report.Col("", "manualMinutesPerEvent", report.Decimal(m.MinutesPerEvent, 1)),
		report.Col("", "manualMinutes", report.Decimal(m.Minutes, 1)),
		report.Col("", "manualReads", report.Count(m.Reads)),
		report.Col("", "breakEvenEventsPerDay", report.Decimal(m.Controllers[i].BreakEvenEventsPerDay, 1)),
	}
}
