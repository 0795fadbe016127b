package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/internal/report"
)

// Page presents the explanation.
func (x *Explanation) Page() report.Page {
	page := report.Page{
		Title:   "Rulesets explained",
		Subject: x.subject(),
		Tables:  []report.Table{x.verdictTable(), x.environmentTable()},
		Method:  method(),
		Records: x.records(),
	}

	if x.hasEnvironments() {
		page.Method = append(page.Method, environmentMethod)
	}

	for i := range x.Results {
		r := &x.Results[i]
		page.Answer = append(page.Answer, r.paragraphs()...)

		if r.Verdict != Settles || len(r.Remedies) > 0 || len(x.Results) == 1 {
			page.Charts = append(page.Charts, r.charts()...)
		}

		if r.Verdict == Oscillates {
			page.Listings = append(page.Listings, r.picture())
		}

		page.Tables = append(page.Tables, r.remedyTable())

		for _, note := range r.samplingNotes() {
			if !slices.Contains(page.Notes, note) {
				page.Notes = append(page.Notes, note)
			}
		}
	}

	for i := range x.Results {
		page.Charts = append(page.Charts, x.Results[i].remedyChart())
	}

	page.Tables = append(page.Tables, x.idleTable(), report.Warnings(x.Warnings))

	return page
}

func method() []string {
	return []string{
		"Where the controller keeps undoing its own actions, the run is repeated from that point with a steady load and target, " +
			"and no incidents. A cycle that goes on is the controller's own. It is an oscillation if it is fast or busy, " +
			"adds and removes as many workers as the load needs, restarts the pipeline, keeps acting on the same old reading, " +
			"or leaves half of the rounds over the latency limit.",
		"Each pipeline also runs on past its end, with an open target and its nominal load. It is stuck if it then processes nothing, " +
			"or stays over its limit with a queue that does not shrink.",
		"Remedies rank by the pipelines that they leave unsettled, then by whether the cycle returns if its cause lasts longer, " +
			"then by the share of harm that they avoid, less a tenth of the share of telemetry that they add. " +
			"Bytes are projected blocks over 15 days, at a scrape every 15 seconds.",
	}
}

func (x *Explanation) subject() string {
	first := x.Results[0]
	if x.divided && x.hasEnvironments() || slices.ContainsFunc(x.Results, func(r Result) bool { return r.Pipelines != first.Pipelines || r.Rounds != first.Rounds }) {
		return words.OwnPipelines
	}

	return words.Pipelines(first.Pipelines) + ", " + first.length.String()
}

func (r *Result) samplingNotes() []string {
	var notes []string

	if share := r.UnsettledShare; share != nil {
		notes = append(notes, fmt.Sprintf(
			"Sampled: %s of the %s pipelines were examined. Under %s, %s to %s of them all do not settle (95%% confidence).",
			report.Count(r.Examined), report.Count(r.Pipelines), r.Ruleset, report.Percent(share.Low), report.Percent(share.High)))
	} else if r.Examined < r.Pipelines {
		notes = append(notes, fmt.Sprintf("Sampled: %s of the %s pipelines were examined, each with its whole environment.",
			report.Count(r.Examined), report.Count(r.Pipelines)))
	}

	if r.Estimated > 0 {
		notes = append(notes, fmt.Sprintf("Sampled: under %s, %s were not searched for cycles, and have the verdict of a similar member.",
			r.Ruleset, words.Pipelines(r.Estimated)))
	}

	if r.shortened {
		notes = append(notes, fmt.Sprintf("Sampled: only the start of each run was examined, %s.", r.length))
	}

	if r.RemedyPipelines > 0 && r.RemedyPipelines < r.Examined {
		notes = append(notes, fmt.Sprintf("Sampled: remedies were run on %s of the pipelines.", report.Count(r.RemedyPipelines)))
	}

	if slices.ContainsFunc(r.Remedies, func(remedy Remedy) bool { return remedy.AddedBytesError == nil }) {
		notes = append(notes, "The error in the bytes is not bounded, as the sample misses some events. "+
			"Run watchbill cost on the fix, with a higher --effort.")
	}

	return notes
}

func (x *Explanation) verdictTable() report.Table {
	verdicts, counted := []Verdict{Settles, Oscillates, Stuck}, []string{"settle", "oscillate", "stuck"}
	if x.hasEnvironments() {
		verdicts, counted = append(verdicts, Collapses, Starved, Undersized), append(counted, "collapse", "starved", "undersized")
	}

	table := report.Table{Title: "Verdicts"}
	table.Columns = slices.Concat([]string{"ruleset", "verdict", "period"}, counted, []string{"unknown", "unread fields"})

	for _, r := range x.Results {
		var period report.Cell
		if r.Period > 0 {
			period = report.Text(fmt.Sprintf("%s (%s)", words.Rounds(r.Period), r.periodSpan()))
		}

		row := []report.Cell{report.Text(r.Ruleset), report.Text(string(r.Verdict)), period}
		for _, verdict := range verdicts {
			row = append(row, report.Count(r.Verdicts[verdict]))
		}

		table.Add(append(row, report.Count(r.Verdicts[Unknown]), report.Text(strings.Join(r.UnreadFields, ", ")))...)
	}

	return table
}

func (r *Result) remedyTable() report.Table {
	table := report.Table{
		Title: fmt.Sprintf("Remedies for %s: the best of each kind, of %d tried, per pipeline", r.Ruleset, r.RemediesTried),
		Columns: []string{
			"", "kind", "result", "over limit", "worker-hours", "actions", "restarts", "harm avoided", "+reads", "+series", "+bytes",
		},
	}

	for i, remedy := range r.Remedies {
		table.Add(append(remedy.cells(report.Count(i+1), remedy.outcome()), report.Percent(remedy.HarmAvoided),
			report.Count(remedy.AddedReads), report.Count(remedy.AddedSeries), report.Text(remedy.bytesText()))...)
		table.Note += fmt.Sprintf("%d: %s.\n", i+1, remedy.Description)
	}

	if r.unchanged.pipelines > r.RemedyPipelines && len(r.Remedies) > 0 {
		table.Note += fmt.Sprintf("The figures cover %s, under any ruleset.\n", words.Pipelines(r.unchanged.pipelines))
	}

	if len(r.Remedies) > 0 {
		table.Add(r.unchanged.cells(report.Cell{}, string(r.Verdict))...)
		table.Note += "Harm counts 1 per action, 4 more per restart, 2 per round over the latency limit, and 1 per 20 worker-rounds."
	}

	return table
}

// cells returns the start of a remedy's row, which the unchanged ruleset has too.
func (r *Remedy) cells(rank report.Cell, outcome string) []report.Cell {
	return []report.Cell{
		rank, report.Text(r.Kind), report.Text(outcome), report.Percent(r.ExceededShare),
		report.Decimal(r.WorkerHours, 1), report.Decimal(r.Actions, 1), report.Decimal(r.Restarts, 1),
	}
}

func (r *Remedy) outcome() string {
	switch {
	case !r.Helps:
		return r.objection
	case r.Unsettled > 0:
		return fmt.Sprintf("%d unsettled", r.Unsettled)
	case r.Relapses:
		return "only slows it"
	default:
		return "settles"
	}
}

func (r *Result) remedyChart() report.Chart {
	chart := report.Scatter{
		Title: "Remedies for " + r.Ruleset,
		X:     report.Axis{Label: "telemetry added (reads, series and bytes)", Unit: report.UnitPercent},
		Y:     report.Axis{Label: "harm avoided", Unit: report.UnitPercent},
	}

	for _, remedy := range r.Remedies {
		beaten := slices.ContainsFunc(r.Remedies, func(other Remedy) bool {
			return other.Helps && other.HarmAvoided > remedy.HarmAvoided && other.AddedTelemetry <= remedy.AddedTelemetry
		})

		label := remedy.Kind
		if !remedy.Helps {
			label += " (" + remedy.objection + ")"
		}

		mark := report.Mark{Label: label, X: remedy.AddedTelemetry, Y: remedy.HarmAvoided, Frontier: remedy.Helps && !beaten}
		chart.Marks = append(chart.Marks, mark)
	}

	return chart
}

func (x *Explanation) idleTable() report.Table {
	table := report.Table{
		Title:   "Unused rules and reads",
		Columns: []string{"ruleset", "rules that never fired", "reads that never changed a decision"},
		Note:    "They may still be needed in incidents that these pipelines did not have.",
	}

	for _, r := range x.Results {
		if len(r.IdleRules)+len(r.IdleReads) > 0 {
			table.Add(report.Text(r.Ruleset), report.Text(strings.Join(r.IdleRules, ", ")), report.Text(strings.Join(r.IdleReads, ", ")))
		}
	}

	return table
}

func (x *Explanation) records() report.Table {
	table := report.Table{Columns: []string{
		"ruleset", "verdict", "period", "rules", "unreadFields", "pipelines", "examined", "idleRules", "idleReads",
		"remedy", "harmAvoided", "addedReads", "addedSeries", "addedBytes",
	}}

	names := func(list []string) report.Cell { return report.Text(strings.Join(list, " ")) }

	for _, r := range x.Results {
		row := []report.Cell{
			report.Text(r.Ruleset), report.Text(string(r.Verdict)), report.Count(r.Period), names(r.Rules), names(r.UnreadFields),
			report.Count(r.Pipelines), report.Count(r.Examined), names(r.IdleRules), names(r.IdleReads),
		}

		if r.hasFix() {
			best := r.Remedies[0]
			row = append(row, report.Text(best.Description), report.Percent(best.HarmAvoided),
				report.Decimal(best.AddedReads, 1), report.Decimal(best.AddedSeries, 1), report.Bytes(best.AddedBytes))
		}

		table.Add(row...)
	}

	return table
}
