package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/internal/report"
)

// summary gives the verdict, its cause and the best remedy, in a paragraph.
func (r *Result) summary() string {
	sentences := []string{r.verdictSentence()}

	if r.Verdict == Oscillates && len(r.diagnosis.example.cycle.stale) > 0 {
		sentences = append(sentences, "It keeps acting on the same old reading of "+report.List(r.diagnosis.example.cycle.stale...)+".")
	}

	if r.diagnosis.lagIsCause {
		sentences = append(sentences, "It would settle if workers started at once and metrics were not late.")
	}

	if r.diagnosis.limitsAreCause {
		sentences = append(sentences, "It would settle if environment "+r.diagnosis.example.doc.Spec.Environment+" had no limits.")
	}

	if r.diagnosis.feedIsCause {
		sentences = append(sentences, r.Example+" only follows what it is fed, and would settle if that came at a steady rate.")
	}

	if r.Verdict.blamesLimits() {
		sentences = append(sentences, r.diagnosis.limitSentences()...)
	} else {
		sentences = append(sentences, r.diagnosis.neighbourSentence()...)
	}

	if len(r.Clues) > 0 && !r.Verdict.blamesLimits() {
		clue := r.Clues[0]
		sentences = append(sentences, fmt.Sprintf(
			"No rule reads %s, but %s holds in %s of the rounds with this problem, and in %s of the others.",
			clue.Field, clue.Condition, report.Percent(clue.BadShare), report.Percent(clue.OtherShare)))
	}

	if rules := r.diagnosis.example.noOpRules(); len(rules) > 0 {
		sentences = append(sentences, "In most rounds, an action of "+report.List(r.diagnosis.ruleNames(rules)...)+" changes nothing.")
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
	case Collapses:
		return fmt.Sprintf("%s collapses%s: environment %s does not recover, though its target has room for the load.",
			r.Ruleset, scope, example.doc.Spec.Environment)
	case Starved:
		return fmt.Sprintf("%s is starved%s: %s %s, and does not recover.", r.Ruleset, scope, r.Example, example.cause)
	case Undersized:
		return fmt.Sprintf("%s cannot keep up%s, and no rules could: environment %s is undersized, as %s.",
			r.Ruleset, scope, example.doc.Spec.Environment, example.evidence.shortage())
	case Unknown:
		return fmt.Sprintf("%s cannot be judged%s: %s %s.", r.Ruleset, scope, r.Example, example.cause)
	}

	var restarts int64
	for _, f := range r.diagnosis.findings {
		restarts += f.needlessRestarts
	}

	switch c := example.cycle; {
	case restarts > 0:
		return fmt.Sprintf("%s settles%s, but only after %s per pipeline.", r.Ruleset, scope,
			report.Quantity(float64(restarts)/float64(r.Examined), "needless restart", "needless restarts"))
	case c != nil && c.scheduled:
		return fmt.Sprintf("%s settles%s. It moves between %d and %d workers even under a steady load, "+
			"but this counts as a schedule, since its rules name the time.", r.Ruleset, scope, c.least, c.most)
	case c != nil:
		return fmt.Sprintf("%s settles%s. Under a steady load it can still move between %d and %d workers about every %.0f rounds, "+
			"which is too slow and small to count as an oscillation.", r.Ruleset, scope, c.least, c.most, c.length)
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
		clause += " about every " + words.Rounds(c.period)
	}

	if c.least != c.most {
		clause += fmt.Sprintf(", between %d and %d workers", c.least, c.most)
	}

	if c.isWide() && !c.disrupts {
		clause += fmt.Sprintf(", where the load needs %d", c.needed)
	}

	if example.afterRun != nil {
		clause += " (this shows only after the end of the run)"
	}

	return clause
}

func (r *Result) remedySentence() string {
	if !r.hasFix() {
		return fmt.Sprintf("No remedy helps (%s tried).", report.Count(r.RemediesTried))
	}

	best := r.Remedies[0]

	sentence := fmt.Sprintf("The best remedy (%s) is: %s. Time over the latency limit goes from %s to %s.",
		best.Kind, best.Description, report.Percent(r.unchanged.ExceededShare), report.Percent(best.ExceededShare))
	sentence += fmt.Sprintf(" Per pipeline, worker-hours go from %s to %s, and actions from %s to %s. %s",
		report.Decimal(r.unchanged.WorkerHours, 1), report.Decimal(best.WorkerHours, 1),
		report.Decimal(r.unchanged.Actions, 1), report.Decimal(best.Actions, 1), best.priceSentence())

	if best.Unsettled > 0 {
		sentence += fmt.Sprintf(" It leaves %s of %s unsettled.", report.Count(best.Unsettled), words.Pipelines(r.RemedyPipelines))
	}

	if best.Relapses {
		sentence += " It only slows the cycle."
	} else if best.left != nil {
		sentence += fmt.Sprintf(" A slow cycle remains, with a period of about %.0f rounds.", best.left.length)
	}

	isAsGood := func(other Remedy) bool {
		return other.Helps && len(other.ruleChanges) == 0 && other.severity == best.severity
	}
	if i := slices.IndexFunc(r.Remedies, isAsGood); i > 0 && len(best.ruleChanges) > 0 {
		sentence += fmt.Sprintf(" Or leave the rules as they are and, %s: that gives %s over the limit.",
			r.Remedies[i].Description, report.Percent(r.Remedies[i].ExceededShare))
	}

	return sentence
}

// priceSentence names only what grows: bytes may well fall, as a pipeline at rest compresses better.
func (r *Remedy) priceSentence() string {
	var added []string

	if r.AddedReads > 0 {
		added = append(added, report.Quantity(r.AddedReads, "read", "reads"))
	}

	if r.AddedSeries > 0 {
		added = append(added, words.Series(r.AddedSeries))
	}

	if len(added) == 0 {
		return "It adds no reads or series."
	}

	if r.AddedBytes > 0 {
		added = append(added, r.bytesText()+" of blocks")
	}

	return "It adds " + report.List(added...) + " per pipeline."
}

func (r *Remedy) bytesText() string {
	switch bytes := report.Bytes(r.AddedBytes).String(); {
	case r.AddedBytesError == nil:
		return bytes + " (error not bounded)"
	case *r.AddedBytesError > 0:
		return bytes + " ±" + report.Bytes(*r.AddedBytesError).String()
	default:
		return bytes
	}
}
