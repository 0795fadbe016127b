package bench

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/internal/pareto"
	"github.com/watchbill/watchbill/internal/report"
)

// mostColumns is the most rulesets that tables show as columns and that each get a verdict in the answer.
const mostColumns = 4

// paired reports whether there are several rulesets, and they ran the same pipelines.
func (c *Comparison) paired() bool { return len(c.Results) > 1 && c.Results[1].OverFirst != nil }

func (a *Assessment) scored() Scored { return Scored{Name: a.Ruleset, Score: a.Score} }

func (c *Comparison) scores() []Scored {
	scores := make([]Scored, len(c.Results))
	for i := range c.Results {
		scores[i] = c.Results[i].scored()
	}

	return scores
}

// judge gives each result its place on the frontier, and its verdict.
func (c *Comparison) judge() {
	frontier := frontierOf(c.scores())

	for i := range c.Results {
		a := &c.Results[i]
		a.Frontier = !c.paired() || slices.Contains(frontier, a.scored())

		if a.OverFirst == nil {
			a.Verdict = a.ownVerdict()
		} else {
			a.Verdict = a.verdictAgainst(&c.Results[0])
		}
	}
}

// Answer returns the conclusion of a comparison. Detail gives what is said of result i after its score.
func Answer(c *Comparison, detail func(i int) string) []string {
	first := c.Results[0].scored()
	if c.paired() && len(c.Results) > mostColumns {
		return c.frontierAnswer()
	}

	var answer []string

	for i, result := range c.Results {
		lead := Summary(result.scored())
		if result.OverFirst != nil {
			lead = Verdict(result.scored(), first)
		}

		answer = append(answer, lead+" "+detail(i))
	}

	return answer
}

func (c *Comparison) frontierAnswer() []string {
	var names, better []string

	frontier, first := frontierOf(c.scores()), c.Results[0].scored()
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
		text += Summary(cheapest)
	} else {
		text += "At the cheap end, " + Summary(cheapest) + " At the other end, " + Summary(safest)
	}

	if len(better) == 0 {
		return []string{text, "No ruleset is better than the baseline, " + first.Name + "."}
	}

	return []string{text, "The baseline " + Summary(first) + " It is beaten by " + report.List(better...) + "."}
}

// each returns a total as the change of one pipeline, on average.
func (a *Assessment) each(total int64, singular, plural string) report.Change {
	return report.By(float64(total)/float64(a.Pipelines), singular, plural)
}

func (a *Assessment) verdictAgainst(first *Assessment) string {
	return Verdict(a.scored(), first.scored()) + " " + a.detail(first)
}

func (a *Assessment) ownVerdict() string { return Summary(a.scored()) + " " + a.detail(a) }

// detail says what the ruleset does to reach its score, and how much it reads.
func (a *Assessment) detail(first *Assessment) string {
	if a.OverFirst == nil {
		actions := a.each(a.Totals.Actions, "action", "actions").Size()
		if a.FutileActions > 0 {
			actions += fmt.Sprintf(" (%s of which improve nothing)", report.Percent(float64(a.FutileActions)/float64(a.Totals.Actions)))
		}

		return fmt.Sprintf("Per pipeline it takes %s, and needs %s and %s. %s", actions,
			a.each(a.Totals.Reads, "read", "reads").Size(), a.each(a.Series, "series", "series").Size(),
			Verdict(Scored{Name: "It", Score: a.Score}, Scored{Name: doingNothingName, Score: a.OverDoingNothing.Baseline}))
	}

	actions := report.Changes(a.each(a.Totals.Actions-first.Totals.Actions, "action", "actions"), a.each(a.Totals.Restarts-first.Totals.Restarts, "restart", "restarts"))
	price := report.Changes(a.each(a.Totals.Reads-first.Totals.Reads, "read", "reads"), a.each(a.Series-first.Series, "series", "series"))
	text := fmt.Sprintf("Per pipeline it takes %s, and needs %s.", cmp.Or(actions, "as many actions"), cmp.Or(price, "as many reads and series"))

	if contrast := a.OverFirst; contrast.Worse > 0 && contrast.Worse < a.Pipelines {
		text += fmt.Sprintf(" It is worse in %s of %s pipelines.", report.Count(contrast.Worse), report.Count(a.Pipelines))
	}

	return text
}
