package explain

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/fleet/spec"
)

// Page presents the explanation.
func (x *Explanation) Page() report.Page {
	page := report.Page{
		Title:   "Rulesets explained",
		Subject: x.subject(),
		Tables:  []report.Table{x.verdictTable()},
		Method:  method(),
		Records: x.records(),
	}

	for i := range x.Results {
		r := &x.Results[i]
		page.Answer = append(page.Answer, r.Summary)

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

	page.Tables = append(page.Tables, x.idleTable())

	return page
}

func method() []string {
	return []string{
		"Where the controller keeps going back on itself, the run is repeated from that point with load and target held still and no incidents. " +
			"A cycle that goes on is the controller's own. It is an oscillation if it is fast or busy, restarts the pipeline, " +
			"acts repeatedly on one old reading, goes on with an empty queue, or leaves half of the rounds over the latency limit.",
		"Each pipeline is also carried on past its end with an open target and nominal load. It is stuck if it then processes nothing, " +
			"or stays over its limit with a queue that does not shrink.",
		"Harm is 2 for each exceeded round, 1 for each action, 4 more for a restart, and 1 for 20 worker-rounds. Remedies rank by the pipelines " +
			"that they leave unsettled, then by whether the cycle returns when its cause lasts longer, then by the share of harm that they avoid, less a tenth of the share of telemetry that they add. " +
			"Bytes are projected blocks over 15 days, at a scrape every 15 seconds.",
	}
}

func (x *Explanation) subject() string {
	first := x.Results[0]
	if slices.ContainsFunc(x.Results, func(r Result) bool { return r.Pipelines != first.Pipelines || r.Rounds != first.Rounds }) {
		return "each over the pipelines that name it"
	}

	return report.Quantity(first.Pipelines, "pipeline", "pipelines") + ", " + report.Quantity(first.Rounds, "round", "rounds")
}

func (r *Result) samplingNotes() []string {
	var notes []string

	if r.Examined < r.Pipelines {
		notes = append(notes, fmt.Sprintf("Sampled: %s of the %s pipelines were examined, evenly spaced.", report.Count(r.Examined), report.Count(r.Pipelines)))
	}

	if r.shortened {
		notes = append(notes, fmt.Sprintf("Sampled: only the first %s rounds were examined.", report.Count(r.Rounds)))
	}

	if r.RemedyPipelines > 0 && r.RemedyPipelines < r.Examined {
		notes = append(notes, fmt.Sprintf("Sampled: remedies were run on %s of the pipelines.", report.Count(r.RemedyPipelines)))
	}

	return notes
}

func (x *Explanation) verdictTable() report.Table {
	table := report.Table{Title: "Verdicts", Columns: []string{"ruleset", "verdict", "period", "settle", "oscillate", "stuck", "unknown", "unread fields"}}

	for _, r := range x.Results {
		var period report.Cell
		if r.Period > 0 {
			period = report.Count(r.Period)
		}

		table.Add(report.Text(r.Ruleset), report.Text(string(r.Verdict)), period,
			report.Count(r.Verdicts[Settles]), report.Count(r.Verdicts[Oscillates]), report.Count(r.Verdicts[Stuck]), report.Count(r.Verdicts[Unknown]),
			report.Text(strings.Join(r.UnreadFields, ", ")))
	}

	return table
}

func (r *Result) remedyTable() report.Table {
	table := report.Table{
		Title:   fmt.Sprintf("Remedies for %s: the best of each kind, of %d tried; figures are a pipeline's", r.Ruleset, r.RemediesTried),
		Columns: []string{"", "kind", "result", "harm avoided", "actions", "restarts", "exceeded", "+reads", "+series", "+bytes"},
	}

	for i, remedy := range r.Remedies {
		result := "settles"
		if !remedy.Helps {
			result = "no help"
		} else if remedy.Unsettled > 0 {
			result = fmt.Sprintf("%d unsettled", remedy.Unsettled)
		} else if remedy.Relapses {
			result = "only slows it"
		}

		table.Add(report.Count(i+1), report.Text(remedy.Kind), report.Text(result), report.Percent(remedy.HarmAvoided),
			report.Decimal(remedy.Actions, 1), report.Decimal(remedy.Restarts, 1), report.Decimal(remedy.ExceededRounds, 1),
			report.Count(remedy.AddedReads), report.Count(remedy.AddedSeries), report.Bytes(remedy.AddedBytes))
		table.Note += fmt.Sprintf("%d: %s.\n", i+1, remedy.Description)
	}

	if u := r.unchanged; len(r.Remedies) > 0 {
		table.Add(report.Cell{}, report.Text(u.Kind), report.Text(string(r.Verdict)), report.Cell{},
			report.Decimal(u.Actions, 1), report.Decimal(u.Restarts, 1), report.Decimal(u.ExceededRounds, 1))
	}

	return table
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

		chart.Marks = append(chart.Marks, report.Mark{Label: remedy.Kind, X: remedy.AddedTelemetry, Y: remedy.HarmAvoided, Frontier: remedy.Helps && !beaten})
	}

	return chart
}

func (x *Explanation) idleTable() report.Table {
	table := report.Table{
		Title:   "Knowledge that went unused",
		Columns: []string{"ruleset", "rules that never fired", "reads that never changed a decision"},
		Note:    "Of such a field only the first read mattered. Incidents that these pipelines did not meet may need the rest.",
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

	words := func(names []string) report.Cell { return report.Text(strings.Join(names, " ")) }

	for _, r := range x.Results {
		row := []report.Cell{
			report.Text(r.Ruleset), report.Text(string(r.Verdict)), report.Count(r.Period), words(r.Rules), words(r.UnreadFields),
			report.Count(r.Pipelines), report.Count(r.Examined), words(r.IdleRules), words(r.IdleReads),
		}

		if r.mendable() {
			best := r.Remedies[0]
			row = append(row, report.Text(best.Description), report.Percent(best.HarmAvoided),
				report.Decimal(best.AddedReads, 1), report.Decimal(best.AddedSeries, 1), report.Bytes(best.AddedBytes))
		}

		table.Add(row...)
	}

	return table
}

// Fixes returns, as YAML, each ruleset for which a remedy helps, with the best
// applied and suffix added to its name. It returns nothing if there is none.
func (x *Explanation) Fixes(suffix string) ([]byte, error) {
	var documents []string

	for i := range x.Results {
		if !x.Results[i].mendable() {
			continue
		}

		fix := x.Results[i].Remedies[0].ruleset
		fix.Metadata.Name += suffix

		encoded, err := json.Marshal(fix)
		if err != nil {
			return nil, fmt.Errorf("encode the fix: %w", err)
		}

		if encoded, err = spec.ToYAML(encoded); err != nil {
			return nil, err
		}

		// Reading it back refuses a suffix that spoils the name.
		if _, err := spec.Parse("the fix", encoded); err != nil {
			return nil, err
		}

		documents = append(documents, fmt.Sprintf("# %s, mended: %s.\n%s", x.Results[i].Ruleset, oneLine(x.Results[i].Remedies[0].Description), encoded))
	}

	return []byte(strings.Join(documents, "---\n")), nil
}

// oneLine keeps a rule's name from ending a comment.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), " ")
}
