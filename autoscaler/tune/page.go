package tune

import (
	"cmp"
	"fmt"
	"math"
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
		Answer:  append(t.Gaps.Paragraphs(), t.answer()...), Charts: append(slices.Clone(t.charts), t.chart()), Records: t.records(),
		Tables: []report.Table{t.changesTable(), t.figuresTable(), t.frontierTable()},
		Notes:  t.notes(), Method: method(),
	}

	if best, today := t.Best, t.Current; t.isAdvice() {
		page.Figures = []report.Figure{
			savingFigure(t.MonthlySaving.Cost),
			{Label: "Time short, expected", Value: report.Percent(best.ShortShare), Note: "today " + report.Percent(today.ShortShare).String()},
			{Label: "Time short, at worst", Value: report.Percent(best.Worst.ShortShare), Note: "limit " + report.Percent(t.MaxShort).String()},
			{Label: "Scale events", Value: report.Count(best.ScaleEvents), Note: "today " + report.Count(today.ScaleEvents).String()},
		}
	}

	if w := t.Workload; w != nil {
		queries := report.Table{Title: "Queries", Columns: []string{"Name", "PromQL"}, HTMLOnly: true}
		for _, q := range w.Queries {
			queries.Add(report.Text(q.Name), report.Text(q.PromQL))
		}

		page.Tables = append(page.Tables, worldsTable(t.Worlds), w.SettingsTable(), queries)
	}

	page.Tables = append(page.Tables, report.Warnings(t.Warnings))

	return page
}

func method() []string {
	return []string{
		"The search is an evolution strategy over the first two thirds of the history, in a harsh world. " +
			"It drops a setting as soon as that cannot win.",
		"Of the settings within 2% of the cheapest, the safest is the finalist. It must be within the limit in each third of the history, " +
			"in every world, and settle as explain judges it.",
	}
}

func savingFigure(saving backtest.Cost) report.Figure {
	label, sign := "Saving per month", 1.0
	if saving.Compare(backtest.Cost{}) < 0 {
		label, sign = "Extra cost per month", -1
	}

	hours := report.Quantity(sign*saving.ReplicaHours, "replica-hour", "replica-hours")
	if saving.USD == nil {
		return report.Figure{Label: label, Value: report.Count(sign * saving.ReplicaHours), Note: "replica-hours"}
	}

	return report.Figure{Label: label, Value: report.Money(sign * *saving.USD), Note: hours}
}

// amount gives the size of a cost in dollars or, if it has no price, in replica-hours.
func amount(c backtest.Cost) string {
	if c.USD != nil {
		return report.Money(math.Abs(*c.USD)).String()
	}

	return report.Quantity(math.Abs(c.ReplicaHours), "replica-hour", "replica-hours")
}

// short completes "it is …".
func (t *Tuning) short(share float64) string {
	if t.Workload != nil {
		return t.Workload.ShortPhrase(share)
	}

	if share == 0 {
		return "never over the latency limit"
	}

	return "over the latency limit " + report.Percent(share).String() + " of the time"
}

// risk completes "it is …" with the expected time short and, if there are several worlds or it differs, the worst.
func (t *Tuning) risk(s *Setting) string {
	switch expected, worst := t.short(s.ShortShare), report.Percent(s.Worst.ShortShare); {
	case s.Worst.Neighbour != "":
		return fmt.Sprintf("%s in the last third (and leaves %s over its limit %s of the time, at worst)", expected, s.Worst.Neighbour, worst)
	case s.Worst.ShortShare == s.ShortShare:
		return expected
	case s.ShortShare > 0:
		return fmt.Sprintf("%s (%s at worst)", expected, worst)
	case t.Workload != nil:
		return fmt.Sprintf("%s in the last third (%s of the time in another third, or a harsher world)", expected, worst)
	default:
		return fmt.Sprintf("%s in the %s third (never in the last)", t.short(s.Worst.ShortShare), [thirds]string{"first", "second"}[s.Worst.third])
	}
}

func (t *Tuning) answer() (answer []string) {
	limit, today := report.Percent(t.MaxShort), t.Current

	switch best := t.Best; {
	case best == nil:
		answer = append(answer,
			fmt.Sprintf("No setting that was tried both settles and is within the limit of %s. Today's is %s.", limit, t.risk(today)))

		if safest := t.Frontier[len(t.Frontier)-1]; safest.Worst.ShortShare > t.MaxShort {
			answer[0] += fmt.Sprintf(" The safest is %s. %s", t.risk(safest),
				cmp.Or(t.obstacle, t.wayOut()))
		} else {
			answer = append(answer, t.todaysFault())
		}
	case !t.Improved:
		answer = append(answer, fmt.Sprintf("Nothing beats today's setting within the limit of %s. It uses %s in the last third, and is %s.%s",
			limit, today.hours(), t.risk(today), monthlyCosts(today)))
	default:
		answer = append(answer, t.advice(), t.todaysFault(),
			fmt.Sprintf("The best setting uses %s than today's in the last third: %s against %s.%s It is %s, and the limit is %s. Today's is %s.",
				strings.Replace(report.MoreOrFewer(best.ReplicaHours, today.ReplicaHours, "replica-hours"), "as many", "no more", 1),
				best.hours(), today.hours(), monthlyCosts(best, today), t.risk(best), limit, t.risk(today)))
	}

	if len(t.Spared) > 0 {
		answer = append(answer, fmt.Sprintf("Some settings were passed over, since they would keep %s over the latency limit for longer than today.",
			report.SomeOf(t.Spared, 5)))
	}

	if t.Workload != nil {
		answer = append(answer, t.Fidelity.Sentence())
	}

	return slices.DeleteFunc(answer, func(paragraph string) bool { return paragraph == "" })
}

// wayOut says what to do if no setting is within the limit.
func (t *Tuning) wayOut() string {
	if t.Environments > 0 {
		return "Accept more time short, or see whether `watchbill explain` finds a remedy in the rules or in the environment."
	}

	return "Accept more time short, or make pods start sooner."
}

// advice is the sentence that the user came for.
func (t *Tuning) advice() string {
	if !t.isAdvice() {
		return "There is no advice while a gap is open. What follows is only what the replay measured."
	}

	var changes []string
	for _, c := range withoutBehavior(t.Best.Changes) {
		changes = append(changes, strings.Replace(c.Setting+" to "+c.To, "behavior to set", "a behavior", 1))
	}

	s, scale := t.MonthlySaving, ""
	if t.Workload != nil {
		scale = t.Workload.ScalePhrase()
	}

	if s.Compare(backtest.Cost{}) < 0 {
		return fmt.Sprintf("Set %s. That costs %s more per month%s.", report.List(changes...), amount(s.Cost), scale)
	}

	// Where pipelines differ in price, the share of the dollars is not that of the replica-hours.
	share := s.Share
	if s.USD != nil && *s.USD > 0 {
		share = *s.USD / *t.Current.USDPerMonth
	}

	return fmt.Sprintf("Set %s. That saves %s per month%s, or %s of today's cost.", report.List(changes...), amount(s.Cost), scale,
		report.Percent(share))
}

// todaysFault says why today's settings cannot stay, or is empty if they can.
func (t *Tuning) todaysFault() string {
	switch today := t.Current; {
	case !t.space.recovers(todayOf(t.space)):
		return t.obstacle
	case today.Worst.ShortShare > t.MaxShort:
		return fmt.Sprintf("Today's setting misses the limit of %s: at worst, it is %s.",
			report.Percent(t.MaxShort), t.short(today.Worst.ShortShare))
	case today.Verdict == explain.Oscillates:
		return "Today's setting " + backtest.Oscillates
	case today.Verdict != explain.Settles:
		return fmt.Sprintf("Today's setting does not settle: its verdict is %s.", today.Verdict)
	default:
		return ""
	}
}

func (t *Tuning) notes() (notes []string) {
	for _, trap := range t.Traps {
		notes = append(notes, "Today's manifest: "+trap)
	}

	for _, trap := range t.NewTraps {
		notes = append(notes, "The best setting: "+trap)
	}

	part, monthly := "of every pipeline's rounds", ""
	if t.Workload != nil {
		part, monthly = "of the history, from "+report.Moment(t.HeldOutFrom), ", and the monthly figures are from all three"
	}

	unseen := ", which the search did not see."
	if t.SawHeldOut {
		unseen = ". That third turned down the first finalist, so the search went on with it."
	}

	notes = append(notes, "The figures are for the last third "+part+unseen+
		" The worst time short is that of any third"+monthly+".")

	if w := t.Workload; w != nil && t.Improved && !w.ClosedLoop {
		notes = append(notes,
			"Time short is not latency. If pods slow down before they are full, search again with the same requests and a lower capacity.")
	}

	if t.Neighbours > 0 {
		notes = append(notes, fmt.Sprintf("The cost is that of %s. %s under other rulesets. "+
			"If a setting leaves those over their limit for longer than today's does, that counts as its own worst time short.",
			report.Quantity(t.Pipelines, "pipeline", "pipelines"),
			report.Quantity(t.Neighbours, "other member shares its environment", "other members share their environment")))
	}

	if t.Unsettled > 0 {
		notes = append(notes, report.Quantity(t.Unsettled, "setting was", "settings were")+" within the limit, and passed over for not settling.")
	}

	return notes
}

func (t *Tuning) changesTable() report.Table {
	table := report.Table{Title: "What to change", Columns: []string{"Setting", "Today", "Best"}}
	if !t.isAdvice() {
		table.Title = "What the best setting changes"
	}

	if t.Best != nil {
		for _, change := range t.Best.Changes {
			table.Add(report.Text(change.Setting), report.Text(change.From), report.Text(change.To))
		}
	}

	return table
}

func worldsTable(worlds []backtest.World) report.Table {
	table := report.Table{
		Title: "The worlds in which a setting must hold", Columns: []string{"World", "Start-up time", "Metric delay", "Demand", "Its rises"},
	}

	for _, w := range slices.Backward(worlds) {
		table.Add(report.Text(w.Name), report.Text(report.Seconds(w.StartupSeconds)), report.Text(report.Seconds(w.MetricDelaySeconds)),
			report.Percent(w.DemandScale), report.Percent(w.RiseScale))
	}

	return table
}

func (s *Setting) hours() string {
	return report.Quantity(s.ReplicaHours, "replica-hour", "replica-hours")
}

// monthlyCosts is a sentence apart from the replica-hours, since a month is at the rate of the saving and not of the last third.
func monthlyCosts(settings ...*Setting) string {
	var amounts []string

	for _, s := range settings {
		if s.USDPerMonth == nil {
			return ""
		}

		amounts = append(amounts, report.Money(*s.USDPerMonth).String()+" per month")
	}

	return " It costs " + strings.Join(amounts, ", against ") + "."
}

// columns returns the expected figures, with the worst time short after the expected.
func (s *Setting) columns() []report.Column {
	columns := s.Columns()
	if s.USD != nil && s.PeriodSeconds == 0 {
		columns[report.IndexOf(columns, "usd")].Heading = "Cost in the last third"
	}

	return slices.Insert(columns, report.IndexOf(columns, "shortShare")+1, s.worstColumn())
}

func (s *Setting) worstColumn() report.Column {
	return report.Col("At worst", "worstShortShare", report.Percent(s.Worst.ShortShare))
}

func (t *Tuning) figuresTable() report.Table {
	table := report.Table{Title: "Cost and risk"}

	add := func(name string, s *Setting) {
		backtest.AddNamedRow(&table, name, append(s.columns(), backtest.VerdictColumn(s.Verdict))...)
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

	seemsBetter := func(s *Setting) bool { return s.ReplicaHours < t.Best.ReplicaHours && s.Worst.ShortShare <= t.MaxShort }
	if t.Best != nil && slices.ContainsFunc(t.Frontier, seemsBetter) {
		table.Note = "A cheaper setting here is not the best if it does not settle, or saves too little for its risk or for its changes."
	}

	for _, s := range t.Frontier {
		columns := slices.DeleteFunc(s.columns(), func(c report.Column) bool { return c.Key == "flaps" })
		backtest.AddNamedRow(&table, t.label(s), append(columns, report.Col("Changes", "", report.Text(brief(s.Changes))))...)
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

// withoutBehavior leaves out that there is a behavior, if a change within it says so.
func withoutBehavior(changes []autoscaler.Change) []autoscaler.Change {
	if !slices.ContainsFunc(changes, func(c autoscaler.Change) bool { return strings.HasPrefix(c.Setting, "scale") }) {
		return changes
	}

	return slices.DeleteFunc(slices.Clone(changes), func(c autoscaler.Change) bool { return c.Setting == "behavior" })
}

// brief is describe for a table, which has little room.
func brief(changes []autoscaler.Change) string {
	return strings.NewReplacer("scaleUp.", "up ", "scaleDown.", "down ", "stabilizationWindowSeconds", "window", "policies ", "",
		"minReplicas", "min", "minReplicaCount", "min").Replace(describe(withoutBehavior(changes)))
}

func (t *Tuning) chart() report.Scatter {
	chart := report.Scatter{
		Title: "Cost against the worst time short",
		Note:  "The line is the frontier. Lower and further left is better. The table gives each setting's changes.",
		X:     report.Axis{Label: "Time short, at worst", Unit: report.UnitPercent}, Y: report.Axis{Label: "Replica-hours"},
	}

	for _, s := range append(slices.Clone(t.Frontier), t.Best, t.Current) {
		if s != nil && !slices.ContainsFunc(chart.Marks, func(m report.Mark) bool { return m.Label == t.label(s) }) {
			mark := report.Mark{Label: t.label(s), X: s.Worst.ShortShare, Y: s.ReplicaHours, Frontier: slices.Contains(t.Frontier, s)}
			chart.Marks = append(chart.Marks, mark)
		}
	}

	return chart
}

func (t *Tuning) records() (table report.Table) {
	add := func(role string, s *Setting) {
		if s != nil {
			report.AddRecord(&table, []report.Column{report.Col("", "setting", report.Text(role))}, s.Columns(),
				[]report.Column{backtest.VerdictColumn(s.Verdict), report.Col("", "changes", report.Text(describe(s.Changes)))},
				[]report.Column{s.worstColumn(), t.gapsColumn(), s.MonthlyRecord()})
		}
	}

	add("current", t.Current)
	add("best", t.Best)

	for _, s := range t.Frontier {
		add("frontier", s)
	}

	return table
}

func (t *Tuning) gapsColumn() report.Column {
	return report.Col("Open gaps", "gaps", report.Text(strings.Join(t.Gaps.Open(), ", ")))
}
