package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/pareto"
	"github.com/watchbill/watchbill/internal/report"
)

// mostCausesShown is per subject. JSON has them all.
const mostCausesShown = 10

// Page presents the changes.
func (c *Changes) Page() report.Page {
	page := report.Page{
		Title:   "What changed",
		Subject: c.Command + " against " + c.Baseline,
		Answer:  c.budgetAnswer(),
		Notes:   c.Notes,
		Records: report.Table{Columns: []string{"name", "status", "figure", "before", "after", "exceeded"}},
	}

	var (
		unchanged []string
		figures   []report.Table
	)

	for _, result := range c.Results {
		c.addRecords(&page.Records, result)

		if result.Status == Unchanged {
			unchanged = append(unchanged, result.Name)
		} else {
			page.Answer, figures = append(page.Answer, c.answer(result)), append(figures, c.figuresTable(result))
		}

		page.Tables = append(page.Tables, c.causesTable(result))
	}

	if len(unchanged) > 0 {
		page.Answer = append(page.Answer, "No figure changed for "+report.List(unchanged...)+".")
	}

	page.Tables = append(append(page.Tables, figures...), report.Warnings(c.Warnings))

	return page
}

func (c *Changes) budgetAnswer() []string {
	if !c.Passed {
		return []string{"Over the budget: " + strings.Join(c.Exceeded, "; ") + "."}
	}

	if slices.ContainsFunc(c.Results, func(r Change) bool { return len(r.Budget) > 0 }) {
		return []string{"Within the budget."}
	}

	return nil
}

// answer gives a subject's leading figures or, if they stayed, the first few that moved.
func (c *Changes) answer(result Change) string {
	name := strings.ToUpper(c.study.Noun[:1]) + c.study.Noun[1:] + " " + result.Name
	if result.pair.after.Total {
		name = "The fleet"
	} else if result.Was != "" {
		name += ", in place of " + result.Was + ","
	}

	var leading, others []string

	for _, m := range c.study.Measures {
		before, after := result.Before[m.Key], result.After[m.Key]
		if before == after {
			continue
		}

		amount, change := fmt.Sprintf("%s → %s", m.cellIn(result.Before), m.cellIn(result.After)), m.change(result)
		if result.Status == Added || result.Status == Removed {
			amount, change = m.cell(before+after).String(), ""
		}

		text := result.pair.label(m) + " " + amount
		if change = strings.Trim(change+", "+result.pair.perMonth(m), ", "); change != "" {
			text += " (" + change + ")"
		}

		if m.Lead {
			leading = append(leading, text)
		} else {
			others = append(others, text)
		}
	}

	if len(leading) == 0 {
		leading = others[:min(3, len(others))]
	}

	verb := map[Status]string{
		Added: "is new", Removed: "is gone", Changed: "changed", Status(pareto.TradeOff): "is a trade-off",
	}[result.Status]
	text := fmt.Sprintf("%s %s: %s.", name, cmp.Or(verb, "got "+string(result.Status)), strings.Join(leading, ", "))

	if len(result.Causes) > 0 && len(result.Causes[0].Effect) > 0 {
		text += fmt.Sprintf(` The largest cause is the %s "%s".`, result.Causes[0].Kind, result.Causes[0].Name)
	}

	return text
}

func (c *Changes) causesTable(result Change) report.Table {
	causes := result.Causes[:min(len(result.Causes), mostCausesShown)]
	table := report.Table{Title: "Causes for " + result.Name + ", the largest first", Columns: []string{"kind", "name"}}

	shown := slices.DeleteFunc(slices.Clone(c.study.Measures), func(m Measure) bool {
		return !m.Lead || !slices.ContainsFunc(causes, func(cause Cause) bool {
			return cause.Effect[m.Key] != 0 || cause.Effect == nil && result.Before[m.Key] != result.After[m.Key]
		})
	})
	for _, m := range shown {
		if m.Unit == report.UnitPercent {
			m.Label += " (points)"
		}

		table.Columns = append(table.Columns, result.pair.label(m))
	}

	table.Columns = append(table.Columns, "change")

	var notes []string

	for _, cause := range causes {
		row := []report.Cell{report.Text(cause.Kind), report.Text(cause.Name)}
		for _, m := range shown {
			row = append(row, m.effect(cause))
		}

		table.Add(append(row, report.Text(cause.Change))...)

		if cause.Effect == nil {
			notes = []string{fmt.Sprintf("A question mark is an edit that cannot be undone alone, or is past the %d that are tried.", mostReruns)}
		}
	}

	if len(causes) > 1 {
		notes = append(notes, "Causes can overlap, so they need not add up.")
	}

	if len(result.Causes) > len(causes) {
		notes = append(notes, fmt.Sprintf("The JSON has all %s.", report.Count(len(result.Causes))))
	}

	table.Note = strings.Join(notes, " ")

	return table
}

func (m Measure) effect(cause Cause) report.Cell {
	switch effect := cause.Effect[m.Key]; {
	case cause.Effect == nil:
		return report.Text("?")
	case effect == 0:
		return report.Cell{}
	case m.Unit == report.UnitPercent:
		return points(effect)
	default:
		return m.cell(effect).Signed()
	}
}

// isUnknownIn reports whether a subject lacks the figure, as one with no price lacks a cost. A subject that is absent has 0.
func (m Measure) isUnknownIn(figures Figures) bool {
	_, known := figures[m.Key]

	return figures != nil && !known
}

func (m Measure) cellIn(figures Figures) report.Cell {
	if m.isUnknownIn(figures) {
		return report.Text("unknown")
	}

	return m.cell(figures[m.Key])
}

// change is in percent or, for a share, in percentage points. It is empty if either figure is unknown.
func (m Measure) change(result Change) string {
	switch before, after := result.Before[m.Key], result.After[m.Key]; {
	case m.isUnknownIn(result.Before) || m.isUnknownIn(result.After):
		return ""
	case m.Unit == report.UnitPercent && before != after:
		return points(after-before).String() + " points"
	default:
		return growth(before, after)
	}
}

// points writes the difference of two shares, to two places or to its first digit.
func points(difference float64) report.Cell {
	places := -int(math.Floor(math.Log10(100 * math.Abs(difference))))

	return report.Decimal(100*difference, min(max(2, places), 9)).Signed()
}

func (c *Changes) figuresTable(result Change) report.Table {
	table := report.Table{Title: "Figures of " + result.Name, Columns: []string{"", "baseline", "now", "change"}}
	if len(result.Budget) > 0 {
		table.Columns = append(table.Columns, "budget")
	}

	for _, m := range c.study.Measures {
		before, after := result.Before[m.Key], result.After[m.Key]

		var limits []string

		for _, v := range result.Budget {
			if v.Figure == m.Key {
				limits = append(limits, map[bool]string{false: "within ", true: "over "}[v.Exceeded]+v.limit())
			}
		}

		row := []report.Cell{
			report.Text(result.pair.label(m)), m.cellIn(result.Before), m.cellIn(result.After), report.Text(m.change(result)),
			report.Text(strings.Join(limits, ", ")),
		}
		if before != 0 || after != 0 || len(limits) > 0 {
			table.Add(row[:len(table.Columns)]...)
		}
	}

	return table
}

func (c *Changes) addRecords(records *report.Table, result Change) {
	for _, m := range c.study.Measures {
		known := func(figures Figures) report.Cell {
			if value, ok := figures[m.Key]; ok {
				return m.cell(value)
			}

			return report.Cell{}
		}

		exceeded := slices.ContainsFunc(result.Budget, func(v Verdict) bool { return v.Figure == m.Key && v.Exceeded })
		records.Add(report.Text(result.Name), report.Text(string(result.Status)), report.Text(m.Key), known(result.Before), known(result.After),
			report.Text(fmt.Sprint(exceeded)))
	}
}
