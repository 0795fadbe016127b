package sweep

import (
	"fmt"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/internal/report"
)

func (g *Grid) limitAnswers() (answers []string) {
	const most = 4 // the table has all

	for _, l := range g.Limits[:min(len(g.Limits), most)] {
		answers = append(answers, l.answer())
	}

	return answers
}

func (l Limit) answer() string {
	e := l.Environment
	if failures(e) == 0 && failsAlone(e) {
		return fmt.Sprintf("Ruleset %s does not recover even alone: after %s, environment %s has %s.",
			l.Ruleset, l.length, e.Name, e.NotRecovered())
	}

	text := fmt.Sprintf("Ruleset %s recovers at up to %s per set, the largest size of the grid.", l.Ruleset, words.Pipelines(l.RecoversAt))

	if l.FailsAt > 0 {
		text = fmt.Sprintf("Ruleset %s stops recovering at %s per set: after %s, environment %s has %s.",
			l.Ruleset, words.Pipelines(l.FailsAt), l.length, e.Name, e.NotRecovered())
	}

	if l.Step > 1 {
		text += fmt.Sprintf(" Smaller sizes were tried in steps of %s.", report.Count(l.Step))
	}

	if l.FailsAt == 0 && e.Unrecovered > 0 {
		text += " At that size it has " + e.NotRecovered() + "."
	}

	return text
}

func (g *Grid) limitTable() report.Table {
	table := report.Table{
		Title: "The size at which a ruleset stops recovering",
		Note: "A size is the count of every set. It fails if a pipeline is over its limit for most of the last tenth of the run, and would " +
			"not be alone. A larger size may recover again. The last three columns are of the size that fails, or else of the largest.",
	}

	for _, l := range g.Limits {
		var fails report.Cell
		if l.FailsAt > 0 {
			fails = report.Count(l.FailsAt)
		}

		report.AddRow(&table, []report.Column{
			report.Col("ruleset", "", report.Text(l.Ruleset)),
			report.Col("recovers at", "", report.Count(l.RecoversAt)),
			report.Col("fails at", "", fails),
			report.Col("environment", "", report.Text(l.Environment.Name)),
			report.Col("time over limit", "", report.Percent(l.Environment.ExceededShare)),
			report.Col("target overloaded", "", report.Percent(l.Environment.OverloadedShare)),
		})
	}

	return table
}
