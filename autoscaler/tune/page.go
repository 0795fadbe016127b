package tune

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/internal/report"
)

// Page presents the search.
func (t *Tuning) Page() report.Page {
	page := report.Page{
		Title:   "Tuning",
		Subject: fmt.Sprintf("%s: %s tried, with seed %d", t.Name, report.Quantity(t.Candidates, "setting", "settings"), t.Seed),
		Answer:  t.answer(), Charts: []report.Chart{t.chart()}, Records: t.records(),
		Tables: []report.Table{t.changesTable(), t.figuresTable(), t.frontierTable()},
		Notes:  t.notes(),
		Method: []string{
			"The search is an evolution strategy. " +
				"It sees the first two thirds of the history, and a setting should be within the limit in each of them.",
			"The last third is held out, and gives the figures. " +
				"It can turn a finalist down, and the next finalist is then one that had less risk in tuning.",
		},
	}

	if t.Best != nil {
		page.Figures = []report.Figure{
			{Label: "Replica-hours", Value: report.Count(t.Best.ReplicaHours), Note: "today " + report.Count(t.Current.ReplicaHours).String()},
			{Label: "Time short", Value: report.Percent(t.Best.ShortShare), Note: "today " + report.Percent(t.Current.ShortShare).String()},
			{Label: "Scale events", Value: report.Count(t.Best.ScaleEvents), Note: "today " + report.Count(t.Current.ScaleEvents).String()},
		}
	}

	if w := t.Workload; w != nil {
		page.Tables = append(page.Tables, w.SettingsTable())
		page.Listings = w.QueryListings("Queries")
	}

	page.Tables = append(page.Tables, report.Warnings(t.Warnings))

	return page
}

// short completes "it is …".
func (t *Tuning) short(share float64) string {
	if t.Workload != nil {
		return t.Workload.ShortPhrase(share)
	}

	return "over the latency limit " + report.Percent(share).String() + " of the time"
}

func (t *Tuning) answer() (answer []string) {
	if t.Workload != nil {
		answer = append(answer, t.Fidelity.Sentence())
	}

	limit, today := report.Percent(t.MaxShort), t.Current

	switch best := t.Best; {
	case best == nil:
		safest := t.Frontier[len(t.Frontier)-1]

		return append(answer, fmt.Sprintf("No setting that was tried is within the limit of %s on both parts of the history. "+
			"Today's is %s, and the safest is %s; in tuning they came to %s and %s. "+
			"Raise the limit or the maximum, or make pods start sooner.", limit, t.short(today.ShortShare), t.short(safest.ShortShare),
			report.Percent(today.Tuning.ShortShare), report.Percent(safest.Tuning.ShortShare)))
	case !t.Improved:
		return append(answer, fmt.Sprintf("Nothing beats today's setting within the limit of %s. It uses %s, and is %s.",
			limit, today.Cost, t.short(today.ShortShare)))
	default:
		if worst := max(today.ShortShare, today.Tuning.ShortShare); worst > t.MaxShort {
			answer = append(answer, fmt.Sprintf("Today's setting misses the limit of %s: in one part of the history it is %s.",
				limit, t.short(worst)))
		}

		return append(answer, fmt.Sprintf("The best setting uses %s than today's: %s against %s. It is %s, against %s today and a limit of %s.",
			strings.Replace(report.MoreOrFewer(best.ReplicaHours, today.ReplicaHours, "replica-hours"), "as many", "no more", 1),
			best.Cost, today.Cost, t.short(best.ShortShare), report.Percent(today.ShortShare), limit))
	}
}

func (t *Tuning) notes() []string {
	heldOut := "of each pipeline's rounds"
	if t.Workload != nil {
		heldOut = "of the history, from " + report.Moment(t.HeldOutFrom)
	}

	notes := []string{"The figures are for the last third " + heldOut + ", which the search did not see."}

	if w := t.Workload; w != nil && t.Improved && !w.ClosedLoop {
		notes = append(notes,
			"Time short is not latency. If pods slow down before they are full, search again with the same requests and a lower capacity.")
	}

	if t.TurnedDown > 0 {
		notes = append(notes, fmt.Sprintf("That part turned down %s, which had been within the limit in tuning.",
			report.Quantity(t.TurnedDown, "cheaper setting", "cheaper settings")))
	}

	if t.Unsettled > 0 {
		notes = append(notes,
			report.Quantity(t.Unsettled, "cheaper setting was", "cheaper settings were")+" passed over for not settling under steady demand.")
	}

	if t.Best != nil && t.Best.Verdict == explain.Oscillates {
		notes = append(notes, "Like today's, the best setting "+backtest.Oscillates)
	}

	return notes
}

func (t *Tuning) changesTable() report.Table {
	table := report.Table{Title: "What to change", Columns: []string{"Setting", "Today", "Best"}}

	if t.Best != nil {
		for _, change := range t.Best.Changes {
			table.Add(report.Text(change.Setting), report.Text(change.From), report.Text(change.To))
		}
	}

	return table
}

func (t *Tuning) figuresTable() report.Table {
	table := report.Table{Title: "Cost and risk"}

	add := func(name string, s *Setting) {
		inTuning := report.Col("Time short in tuning", "", report.Percent(s.Tuning.ShortShare))
		backtest.AddNamedRow(&table, name, append(s.Columns(), inTuning, backtest.VerdictColumn(s.Verdict))...)
	}

	add("Today", t.Current)

	if t.Improved {
		add("Best", t.Best)
	}

	return table
}

// label names a setting of the frontier in the chart and in the table alike.
func (t *Tuning) label(s *Setting) string {
	switch s {
	case t.Current:
		return "today"
	case t.Best:
		return "best"
	default:
		others := slices.DeleteFunc(slices.Clone(t.Frontier), func(o *Setting) bool { return o == t.Current || o == t.Best })

		return string(rune('A' + slices.Index(others, s)))
	}
}

func (t *Tuning) frontierTable() report.Table {
	table := report.Table{Title: "The frontier: the least that each level of risk costs"}

	seemsBetter := func(s *Setting) bool { return s.ReplicaHours < t.Best.ReplicaHours && s.ShortShare <= t.MaxShort }
	if t.Best != nil && slices.ContainsFunc(t.Frontier, seemsBetter) {
		table.Note = "A cheaper setting here is not the best if it missed the limit in tuning, does not settle, " +
			"or saves too little for its changes. The best is chosen by its cost in tuning, and not by these figures."
	}

	for _, s := range t.Frontier {
		backtest.AddNamedRow(&table, t.label(s), append(s.Columns()[:4], report.Col("Changes", "", report.Text(brief(s.Changes))))...)
	}

	return table
}

func describe(changes []autoscaler.Change) string {
	parts := make([]string, len(changes))
	for i, change := range changes {
		parts[i] = change.Setting + " " + change.To
	}

	return strings.Join(parts, "; ")
}

// brief is describe for a table, which has little room.
func brief(changes []autoscaler.Change) string {
	// A change within the behavior says that there is one.
	if slices.ContainsFunc(changes, func(c autoscaler.Change) bool { return strings.HasPrefix(c.Setting, "scale") }) {
		changes = slices.DeleteFunc(slices.Clone(changes), func(c autoscaler.Change) bool { return c.Setting == "behavior" })
	}

	return strings.NewReplacer("scaleUp.", "up ", "scaleDown.", "down ", "stabilizationWindowSeconds", "window", "policies ", "",
		"minReplicas", "min", "minReplicaCount", "min").Replace(describe(changes))
}

func (t *Tuning) chart() report.Scatter {
	chart := report.Scatter{
		Title: "Cost against time short",
		Note:  "The line is the frontier. Lower and further left is better. The table gives each setting's changes.",
		X:     report.Axis{Label: "Time short", Unit: report.UnitPercent}, Y: report.Axis{Label: "Replica-hours"},
	}

	for _, s := range append(slices.Clone(t.Frontier), t.Best, t.Current) {
		if s != nil && !slices.ContainsFunc(chart.Marks, func(m report.Mark) bool { return m.Label == t.label(s) }) {
			mark := report.Mark{Label: t.label(s), X: s.ShortShare, Y: s.ReplicaHours, Frontier: slices.Contains(t.Frontier, s)}
			chart.Marks = append(chart.Marks, mark)
		}
	}

	return chart
}

func (t *Tuning) records() (table report.Table) {
	add := func(role string, s *Setting) {
		if s != nil {
			report.AddRecord(&table, []report.Column{report.Col("", "setting", report.Text(role))}, s.Columns(),
				[]report.Column{backtest.VerdictColumn(s.Verdict), report.Col("", "changes", report.Text(describe(s.Changes)))})
		}
	}

	add("current", t.Current)
	add("best", t.Best)

	for _, s := range t.Frontier {
		add("frontier", s)
	}

	return table
}
