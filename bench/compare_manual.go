package bench

import (
	"fmt"
	"time"

	"github.com/watchbill/watchbill/bench/report"
)

// respondingRounds is a controller's time for an event: a round to see and act, and one to see the effect.
const respondingRounds = 2

// Manual is what it would take people to follow a runbook for every incident of a comparison.
type Manual struct {
	Runbook Runbook `json:"runbook"`
	// Events counts the incidents, maintenance included.
	Events                 int64   `json:"events"`
	MinutesPerEvent        float64 `json:"minutesPerEvent"`
	ReadingMinutesPerEvent float64 `json:"readingMinutesPerEvent"`
	ReadsPerEvent          int64   `json:"readsPerEvent"`
	// Minutes and Reads are those of all the events.
	Minutes float64 `json:"minutes"`
	Reads   int64   `json:"reads"`
	// Controllers has an entry for each result, in their order.
	Controllers []ManualContrast `json:"controllers"`
}

// A ManualContrast sets one ruleset beside manual operation.
type ManualContrast struct {
	Ruleset string `json:"ruleset"`
	// SecondsPerEvent is two rounds on the wall clock.
	SecondsPerEvent float64 `json:"secondsPerEvent"`
	// BreakEvenEvents is the number of events a pipeline at which people would read
	// as much as the controller did in the run. It is 0 if the runbook reads nothing.
	BreakEvenEvents float64 `json:"breakEvenEvents"`
	// BreakEvenEventsPerDay is the same as a rate, for a pipeline and a day of the wall clock.
	BreakEvenEventsPerDay float64 `json:"breakEvenEventsPerDay"`
}

// AddManual sets manual operation by the runbook beside the rulesets.
func (c *Comparison) AddManual(runbook Runbook) {
	m := &Manual{Runbook: runbook}

	for _, step := range runbook.Steps {
		m.MinutesPerEvent += step.Minutes

		if step.Reads {
			m.ReadsPerEvent++
			m.ReadingMinutesPerEvent += step.Minutes
		}
	}

	for _, result := range c.Results {
		// A ruleset that is set against the first met the same incidents.
		if result.OverFirst == nil {
			m.Events += result.Recovery[0].Incidents
		}

		contrast := ManualContrast{Ruleset: result.Ruleset, SecondsPerEvent: respondingRounds * result.wallSeconds / float64(result.pipelineRounds)}

		if m.ReadsPerEvent > 0 {
			events := float64(result.Totals.Reads) / float64(m.ReadsPerEvent)
			contrast.BreakEvenEvents = events / float64(result.Pipelines)
			contrast.BreakEvenEventsPerDay = events * (24 * time.Hour).Seconds() / result.wallSeconds
		}

		m.Controllers = append(m.Controllers, contrast)
	}

	m.Minutes, m.Reads = m.MinutesPerEvent*float64(m.Events), m.ReadsPerEvent*m.Events
	c.Manual = m
}

func (m *Manual) verdict() string {
	first := m.Controllers[0]

	text := fmt.Sprintf("By hand an event takes %s, with %s in %s; a controller takes %s. ",
		report.Quantity(m.MinutesPerEvent, "minute", "minutes"), report.Quantity(m.ReadingMinutesPerEvent, "minute", "minutes"),
		report.Quantity(m.ReadsPerEvent, "reading step", "reading steps"),
		report.Duration(time.Duration(first.SecondsPerEvent*float64(time.Second))))

	if first.BreakEvenEvents == 0 {
		return text + "One of the two reads nothing, so they never read equally much."
	}

	return text + fmt.Sprintf("But %s reads whether or not anything happens: people would read as much only at %s a pipeline in this run, "+
		"which is %s a day.", first.Ruleset, report.Quantity(first.BreakEvenEvents, "event", "events"), report.Count(first.BreakEvenEventsPerDay))
}

func (c *Comparison) manualTable() report.Table {
	m, table := c.Manual, c.byRuleset("Beside manual operation")
	table.Columns = append(table.Columns, "manual")
	table.Note = "An event is an incident or a maintenance window. A controller's time is two rounds, and a day is of the wall clock."

	add := func(name string, manual report.Cell, cell func(i int) report.Cell) {
		row := []report.Cell{report.Text(name)}
		for i := range c.Results {
			row = append(row, cell(i))
		}

		table.Add(append(row, manual)...)
	}

	none := func(int) report.Cell { return report.Count(0) }

	add("events", report.Count(m.Events), func(i int) report.Cell { return report.Count(c.Results[i].Recovery[0].Incidents) })
	add("minutes an event", report.Decimal(m.MinutesPerEvent, 1), func(i int) report.Cell { return report.Decimal(m.Controllers[i].SecondsPerEvent/60, 1) })
	add("people's minutes in all", report.Count(m.Minutes), none)
	add("  spent reading", report.Count(m.ReadingMinutesPerEvent*float64(m.Events)), none)
	add("reads", report.Count(m.Reads), func(i int) report.Cell { return report.Count(c.Results[i].Totals.Reads) })

	if m.ReadsPerEvent > 0 {
		add("equal reads at: events a pipeline", report.Cell{}, func(i int) report.Cell { return report.Decimal(m.Controllers[i].BreakEvenEvents, 1) })
		add("  which is, a day", report.Cell{}, func(i int) report.Cell { return report.Count(m.Controllers[i].BreakEvenEventsPerDay) })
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

// addRecords gives each ruleset's record the figures of manual operation.
func (m *Manual) addRecords(table *report.Table) {
	width := len(table.Columns)
	table.Columns = append(table.Columns, "secondsPerEvent", "manualMinutesPerEvent", "manualMinutes", "manualReads", "breakEvenEventsPerDay")

	for i, contrast := range m.Controllers {
		row := append(table.Rows[i], make([]report.Cell, width-len(table.Rows[i]))...)
		table.Rows[i] = append(row, report.Decimal(contrast.SecondsPerEvent, 1), report.Decimal(m.MinutesPerEvent, 1),
			report.Decimal(m.Minutes, 1), report.Count(m.Reads), report.Decimal(contrast.BreakEvenEventsPerDay, 1))
	}
}
