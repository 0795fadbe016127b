package bench

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/internal/pareto"
	"github.com/watchbill/watchbill/internal/report"
)

// mostSides is how many results can stand side by side in a table.
const mostSides = 4

// crowded reports whether there are too many rulesets for each to have a column in tables and a verdict in the answer.
func (c *Comparison) crowded() bool { return len(c.Results) > mostSides }

// Page presents the comparison.
func (c *Comparison) Page() report.Page {
	page := report.Page{
		Title:   "Rulesets compared",
		Subject: c.subject(),
		Answer:  c.answer(c.detail),
		Charts:  append(c.charts(), c.readsChart()),
		Tables: []report.Table{
			c.scoreTable(), c.GroupTable(), c.environmentTable(), c.stageTable(), c.totalsTable(), c.latencyTable(), c.worstTable(),
			c.recoveryTable(), c.contrastTable(), report.Warnings(c.Warnings),
		},
		Method:  compareMethod(),
		Records: c.records(),
	}

	if c.Manual != nil {
		page.Answer = append(page.Answer, c.Manual.verdict())
		page.Tables = append(page.Tables, c.manualTable(), c.Manual.runbookTable())
	}

	if c.Results[0].Trace != nil {
		page.Tables = append(c.traceTables(), page.Tables...)
		page.Records = streamOf(c.Results, report.AddRecord, traceRecord)
	}

	return page
}

func compareMethod() []string {
	return []string{
		"Every figure is counted over every round of every pipeline, by the round function that live nodes run. " +
			"Load and incidents depend only on the seed, the pipeline's name and the round, so they are the same for each ruleset.",
		"A ruleset is better than another if it has less time over the limit or a lower worker cost, and is worse in neither. " +
			"The cost is in dollars if every pipeline has a spec.workerPrice, and otherwise in worker-hours. " +
			"The monthly cost is each pipeline's cost at the same rate for 30 days.",
		"An action is futile if it starts a running pipeline, scales to the workers already there, restarts without clearing " +
			"a hang or bringing workers back, adds workers that the same round removes or, above spec.workers, that never process an item, " +
			"or removes workers that return within three rounds.",
		"An incident lasts from the round in which it strikes through the first that ends with the pipeline running, " +
			"within its latency limit, with its target open and any lost workers back.",
		"Doing nothing starts each pipeline with spec.workers and never acts again.",
	}
}

func (c *Comparison) subject() string {
	switch first := c.Results[0]; {
	case len(c.Results) > 1 && !c.paired():
		return words.OwnPipelines + ", " + c.length
	case first.Pipelines == 1:
		return "pipeline " + c.charted.Metadata.Name + ", " + c.length
	default:
		return words.Pipelines(first.Pipelines) + ", " + c.length
	}
}

// answer returns the conclusion. Detail gives what is said of result i after its score.
func (c *Comparison) answer(detail func(i int) string) []string {
	var best, verdicts []string

	if c.paired() && c.crowded() {
		verdicts = c.frontierAnswer()
	} else {
		for i := range c.Results {
			verdicts = append(verdicts, c.standing(i)+" "+detail(i))
		}

		if frontier := frontierOf(c.scores()); c.paired() && len(c.Results) > 2 && len(frontier) == 1 {
			best = []string{frontier[0].Name + " is the best: no other ruleset has less time over the latency limit, or costs less." + c.pricing().Note()}
		}
	}

	// What sharing did comes before the verdicts only if some members do not recover.
	if slices.ContainsFunc(c.Results, func(a Assessment) bool { return a.Unrecovered() > 0 }) {
		return slices.Concat(best, c.environmentAnswers(), verdicts)
	}

	return slices.Concat(best, verdicts, c.environmentAnswers())
}

// standing gives the score of result i, against that of the first if they ran the same pipelines.
func (c *Comparison) standing(i int) string {
	scores := c.scores()
	if c.Results[i].OverFirst == nil {
		return scores[i].Summary()
	}

	return scores[i].Verdict(scores[0])
}

func (c *Comparison) frontierAnswer() []string {
	var names, better []string

	frontier, first := frontierOf(c.scores()), c.scores()[0]
	for _, s := range frontier {
		names = append(names, s.Name)
	}

	for _, result := range c.Results[1:] {
		if result.OverFirst.Standing == pareto.Better {
			better = append(better, result.Ruleset)
		}
	}

	cheapest, safest := frontier[0], frontier[len(frontier)-1]
	text := fmt.Sprintf("The frontier is %s: no other ruleset is better. ", report.List(names...))

	if cheapest.Score == safest.Score {
		text += cheapest.Summary()
	} else {
		text += "At the cheap end, " + cheapest.Summary() + " At the other end, " + safest.Summary() + c.pricing().Note()
	}

	if len(better) == 0 {
		return []string{text, "No ruleset is better than the baseline, " + first.Name + "."}
	}

	return []string{text, "The baseline " + first.Summary() + " It is beaten by " + report.List(better...) + "."}
}

// perPipeline returns the actions, restarts, reads and series by which one pipeline exceeds the baseline's, on average.
func (r Result) perPipeline(baseline Result) (actions, restarts, reads, series report.Change) {
	each := func(total int64, singular, plural string) report.Change {
		return report.By(float64(total)/float64(r.Pipelines), singular, plural)
	}

	return each(r.Totals.Actions-baseline.Totals.Actions, "action", "actions"),
		each(r.Totals.Restarts-baseline.Totals.Restarts, "restart", "restarts"),
		each(r.Totals.Reads-baseline.Totals.Reads, "read", "reads"),
		each(r.Series-baseline.Series, "series", "series")
}

// detail says what ruleset i does to reach its score, and how much it reads.
func (c *Comparison) detail(i int) string {
	a := &c.Results[i]
	if a.OverFirst == nil {
		return a.detailAlone()
	}

	actions, restarts, reads, series := a.perPipeline(c.Results[0].Result)
	text := fmt.Sprintf("Per pipeline it takes %s, and needs %s.",
		cmp.Or(report.Changes(actions, restarts), "as many actions"), cmp.Or(report.Changes(reads, series), "as many reads and series"))

	if worse := a.OverFirst.Worse; worse > 0 && worse < a.Pipelines {
		text += fmt.Sprintf(" It is worse in %s of %s pipelines.", report.Count(worse), report.Count(a.Pipelines))
	}

	return text
}

func (a *Assessment) detailAlone() string {
	var futile string
	if a.FutileActions > 0 {
		futile = fmt.Sprintf(" (%s of which improve nothing)", report.Percent(float64(a.FutileActions)/float64(a.Totals.Actions)))
	}

	actions, _, reads, series := a.perPipeline(Result{})
	verdict := Scored{Name: "It", Score: a.Score}.Verdict(Scored{Name: doingNothingName, Score: a.OverDoingNothing.Baseline})

	return fmt.Sprintf("Per pipeline it takes %s%s, and needs %s and %s. %s", actions.Size(), futile, reads.Size(), series.Size(), verdict)
}
