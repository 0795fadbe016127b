package explain

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/yamlfile"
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

	page.Tables = append(page.Tables, x.idleTable(), report.Warnings(x.Warnings))

	return page
}

func method() []string {
	return []string{
		"Where the controller keeps undoing its own actions, the run is repeated from that point with a steady load and target, and no incidents. " +
			"A cycle that goes on is the controller's own. It is an oscillation if it is fast or busy, adds and removes as many workers as the load needs, restarts the pipeline, " +
			"keeps acting on the same old reading, or leaves half of the rounds over the latency limit.",
		"Each pipeline also runs on past its end, with an open target and its nominal load. It is stuck if it then processes nothing, " +
			"or stays over its limit with a queue that does not shrink.",
		"Remedies rank by the pipelines that they leave unsettled, then by whether the cycle returns if its cause lasts longer, then by the share of harm " +
			"that they avoid, less a tenth of the share of telemetry that they add. Bytes are projected blocks over 15 days, at a scrape every 15 seconds.",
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

	if r.UnsettledShare != nil {
		notes = append(notes, fmt.Sprintf("Sampled: %s of the %s pipelines were examined. Under %s, %s to %s of them all do not settle (95%% confidence).",
			report.Count(r.Examined), report.Count(r.Pipelines), r.Ruleset, report.Percent(r.UnsettledShare.Low), report.Percent(r.UnsettledShare.High)))
	}

	if r.shortened {
		notes = append(notes, fmt.Sprintf("Sampled: only the first %s rounds were examined.", report.Count(r.Rounds)))
	}

	if r.RemedyPipelines > 0 && r.RemedyPipelines < r.Examined {
		notes = append(notes, fmt.Sprintf("Sampled: remedies were run on %s of the pipelines.", report.Count(r.RemedyPipelines)))
	}

	if slices.ContainsFunc(r.Remedies, func(remedy Remedy) bool { return remedy.AddedBytesError == nil }) {
		notes = append(notes, "The error in the bytes is not bounded, as the sample misses some events. Run watchbill cost on the fix, with a higher --effort.")
	}

	return notes
}

func (x *Explanation) verdictTable() report.Table {
	table := report.Table{Title: "Verdicts", Columns: []string{"ruleset", "verdict", "period, rounds", "settle", "oscillate", "stuck", "unknown", "unread fields"}}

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
		Title:   fmt.Sprintf("Remedies for %s: the best of each kind, of %d tried, per pipeline", r.Ruleset, r.RemediesTried),
		Columns: []string{"", "kind", "result", "over limit", "worker-hours", "actions", "restarts", "harm avoided", "+reads", "+series", "+bytes"},
	}

	for i, remedy := range r.Remedies {
		result := "settles"
		if !remedy.Helps {
			result = remedy.objection
		} else if remedy.Unsettled > 0 {
			result = fmt.Sprintf("%d unsettled", remedy.Unsettled)
		} else if remedy.Relapses {
			result = "only slows it"
		}

		table.Add(report.Count(i+1), report.Text(remedy.Kind), report.Text(result), report.Percent(remedy.ExceededShare), report.Decimal(remedy.WorkerHours, 1),
			report.Decimal(remedy.Actions, 1), report.Decimal(remedy.Restarts, 1), report.Percent(remedy.HarmAvoided),
			report.Count(remedy.AddedReads), report.Count(remedy.AddedSeries), report.Text(remedy.bytesText()))
		table.Note += fmt.Sprintf("%d: %s.\n", i+1, remedy.Description)
	}

	if u := r.unchanged; len(r.Remedies) > 0 {
		table.Add(report.Cell{}, report.Text(u.Kind), report.Text(string(r.Verdict)), report.Percent(u.ExceededShare), report.Decimal(u.WorkerHours, 1),
			report.Decimal(u.Actions, 1), report.Decimal(u.Restarts, 1))
		table.Note += "Harm counts 1 per action, 4 more per restart, 2 per round over the latency limit, and 1 per 20 worker-rounds."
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

		label := remedy.Kind
		if !remedy.Helps {
			label += " (" + remedy.objection + ")"
		}

		chart.Marks = append(chart.Marks, report.Mark{Label: label, X: remedy.AddedTelemetry, Y: remedy.HarmAvoided, Frontier: remedy.Helps && !beaten})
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

	words := func(names []string) report.Cell { return report.Text(strings.Join(names, " ")) }

	for _, r := range x.Results {
		row := []report.Cell{
			report.Text(r.Ruleset), report.Text(string(r.Verdict)), report.Count(r.Period), words(r.Rules), words(r.UnreadFields),
			report.Count(r.Pipelines), report.Count(r.Examined), words(r.IdleRules), words(r.IdleReads),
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

// Fixes returns, as YAML, each ruleset for which a remedy helps, with the best
// applied and suffix added to its name. It returns nothing if there is none.
func (x *Explanation) Fixes(suffix string) ([]byte, error) {
	var documents []string

	for i := range x.Results {
		if !x.Results[i].hasFix() {
			continue
		}

		fix := x.Results[i].Remedies[0].ruleset
		fix.Metadata.Name += suffix

		encoded, err := json.Marshal(fix)
		if err != nil {
			return nil, fmt.Errorf("encode the fix: %w", err)
		}

		if encoded, err = yamlfile.FromJSON(encoded); err != nil {
			return nil, err
		}

		// Reading it back refuses a suffix that spoils the name.
		if _, err := spec.Parse("the fix", encoded); err != nil {
			return nil, err
		}

		documents = append(documents, fmt.Sprintf("# %s, fixed: %s.\n%s", x.Results[i].Ruleset, oneLine(x.Results[i].Remedies[0].Description), encoded))
	}

	return []byte(strings.Join(documents, "---\n")), nil
}

// oneLine keeps a rule's name from ending a comment.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), " ")
}
