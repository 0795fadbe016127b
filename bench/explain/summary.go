package explain

import (
	"fmt"
	"strings"

	"github.com/watchbill/watchbill/bench/report"
)

// summary gives the verdict, its cause and the best remedy, in a paragraph.
func (r *Result) summary() string {
	sentences := []string{r.verdictSentence()}

	if r.Verdict == Oscillates && len(r.diagnosis.example.cycle.stale) > 0 {
		sentences = append(sentences, "It acts again and again on one old reading of "+report.List(r.diagnosis.example.cycle.stale...)+".")
	}

	if len(r.Clues) > 0 {
		clue := r.Clues[0]
		sentences = append(sentences, fmt.Sprintf("No rule reads %s, yet %s in %s of the bad rounds and in %s of the others.",
			clue.Field, clue.Condition, report.Percent(clue.BadShare), report.Percent(clue.OtherShare)))
	}

	if rules := r.diagnosis.example.busywork(); len(rules) > 0 {
		sentences = append(sentences, "Most rounds have an action that changes nothing, by "+report.List(r.diagnosis.ruleNames(rules)...)+".")
	}

	if r.diagnosis.wantsRemedy() {
		sentences = append(sentences, r.remedySentence())
	}

	return strings.Join(sentences, " ")
}

func (r *Result) verdictSentence() string {
	example, scope := r.diagnosis.example, ""
	if r.Examined > 1 {
		scope = fmt.Sprintf(" in %s of %s pipelines", report.Count(r.Verdicts[r.Verdict]), report.Count(r.Examined))
	}

	switch r.Verdict {
	case Oscillates:
		return fmt.Sprintf("%s oscillates%s: %s.", r.Ruleset, scope, r.cycleClause())
	case Stuck:
		return fmt.Sprintf("%s is stuck%s: %s %s.", r.Ruleset, scope, r.Example, example.cause)
	case Unknown:
		return fmt.Sprintf("%s cannot be judged%s: %s %s.", r.Ruleset, scope, r.Example, example.cause)
	}

	var restarts int64
	for _, f := range r.diagnosis.findings {
		restarts += f.needlessRestarts
	}

	switch {
	case restarts > 0:
		return fmt.Sprintf("%s settles%s, but only after %s a pipeline.", r.Ruleset, scope,
			report.Quantity(float64(restarts)/float64(r.Examined), "needless restart", "needless restarts"))
	case example.cycle != nil:
		return fmt.Sprintf("%s settles%s. Under a steady load it can still move between %d and %d workers about every %.0f rounds, "+
			"which is too slow to count as an oscillation.", r.Ruleset, scope, example.cycle.least, example.cycle.most, example.cycle.lap)
	default:
		return fmt.Sprintf("%s settles%s.", r.Ruleset, scope)
	}
}

func (r *Result) cycleClause() string {
	example := r.diagnosis.example
	c := example.cycle

	clause := report.List(r.Rules...) + " undo each other"
	if len(r.Rules) == 1 && c.least == c.most {
		clause = r.Rules[0] + " fires again"
	} else if len(r.Rules) == 1 {
		clause = r.Rules[0] + " undoes its own work"
	}

	switch {
	case c.period == 1 && c.exact:
		clause += " in every round"
	case c.exact:
		clause += fmt.Sprintf(" with a period of %d rounds", c.period)
	default:
		clause += " about every " + report.Quantity(c.period, "round", "rounds")
	}

	if c.least != c.most {
		clause += fmt.Sprintf(", between %d and %d workers", c.least, c.most)
	}

	if example.sequel != nil {
		clause += ", as carrying on past the run's end shows"
	}

	return clause
}

func (r *Result) remedySentence() string {
	if !r.mendable() {
		return fmt.Sprintf("None of the %s tried helps.", report.Quantity(r.RemediesTried, "remedy", "remedies"))
	}

	best := r.Remedies[0]

	effect := "avoids " + report.Percent(best.HarmAvoided).String() + " of the harm"
	if best.HarmAvoided <= 0 && best.Unsettled == 0 {
		effect = "ends the trouble but avoids no harm within the run"
	}

	sentence := fmt.Sprintf("The best remedy (%s) is: %s. It %s, %s.", best.Kind, best.Description, effect, best.priceClause())

	if best.Unsettled > 0 {
		sentence += fmt.Sprintf(" It leaves %s of %s unsettled.", report.Count(best.Unsettled), report.Quantity(r.RemedyPipelines, "pipeline", "pipelines"))
	}

	if best.Relapses {
		sentence += " It only slows the cycle."
	} else if best.left != nil {
		sentence += fmt.Sprintf(" A slow cycle remains, of about %.0f rounds.", best.left.lap)
	}

	return sentence
}

// priceClause names only what grows: bytes may well fall, as a pipeline at rest compresses better.
func (r *Remedy) priceClause() string {
	var added []string

	if r.AddedReads > 0 {
		added = append(added, report.Quantity(r.AddedReads, "read", "reads"))
	}

	if r.AddedSeries > 0 {
		added = append(added, report.Quantity(r.AddedSeries, "series", "series"))
	}

	if len(added) == 0 {
		return "with no added reads or series"
	}

	if r.AddedBytes > 0 {
		added = append(added, report.Bytes(r.AddedBytes).String())
	}

	return "and adds " + report.List(added...) + " a pipeline"
}
