package explain

import (
	"fmt"
	"strings"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/internal/report"
)

// paragraphs give the verdict, its cause and the best remedy. With environments there is more to say, and the remedy stands apart.
func (r *Result) paragraphs() []string {
	switch cause := r.causeSentences(); {
	case !r.diagnosis.wantsRemedy():
		return []string{cause}
	case len(r.Environments) > 0 && r.hasFix():
		return []string{cause, r.remedySentences()}
	default:
		return []string{cause + " " + r.remedySentences()}
	}
}

func (r *Result) causeSentences() string {
	sentences := []string{r.verdictSentence()}

	if r.Verdict == Oscillates && len(r.diagnosis.example.cycle.stale) > 0 {
		sentences = append(sentences, "It keeps acting on the same old reading of "+report.List(r.diagnosis.example.cycle.stale...)+".")
	}

	if r.diagnosis.lagIsCause {
		sentences = append(sentences, "It would settle if workers started at once and metrics were not late.")
	}

	if r.diagnosis.limitsAreCause {
		sentences = append(sentences, "It would settle if environment "+r.diagnosis.example.doc.Spec.Environment+" had no limits.")
	} else if e := r.diagnosis.example; e.heldBack != nil && !r.Verdict.blamesLimits() {
		sentences = append(sentences, r.Example+" ends the run behind, and would not if environment "+e.doc.Spec.Environment+" had no limits.")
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
			r.Ruleset, scope, example.doc.Spec.Environment, example.heldBack.shortage())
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

// periodSpan says the model time of the example's cycle.
func (r *Result) periodSpan() string {
	example := r.diagnosis.example

	return report.Span(int64(example.cycle.period) * example.doc.Spec.Simulation.RoundSeconds())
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

	if c.period > 1 {
		clause += " (" + r.periodSpan() + ")"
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

func (r *Result) remedySentences() string {
	if !r.hasFix() {
		return fmt.Sprintf("No remedy helps (%s tried).", report.Count(r.RemediesTried))
	}

	best := r.Remedies[0]

	sentence := r.effectSentences(&best)
	if best.Unsettled > 0 {
		sentence += fmt.Sprintf(" It leaves %s of %s unsettled.", report.Count(best.Unsettled), words.Pipelines(r.RemedyPipelines))
	}

	if best.Relapses {
		sentence += " It only slows the cycle."
	} else if best.left != nil {
		sentence += fmt.Sprintf(" A slow cycle remains, with a period of about %.0f rounds.", best.left.length)
	}

	return strings.Join(append([]string{sentence}, r.adviceSentences(&best)...), " ")
}

// effectSentences give a remedy with what it gains and costs. With environments, that is for all their members together.
func (r *Result) effectSentences(best *Remedy) string {
	was := &r.unchanged
	before, after := report.Percent(was.ExceededShare), report.Percent(best.ExceededShare)

	if len(r.Environments) == 0 {
		return fmt.Sprintf("The best remedy (%s) is: %s. Time over the latency limit goes from %s to %s. "+
			"Per pipeline, worker-hours go from %s to %s, and actions from %s to %s. %s",
			best.Kind, best.Description, before, after, report.Decimal(was.WorkerHours, 1), report.Decimal(best.WorkerHours, 1),
			report.Decimal(was.Actions, 1), report.Decimal(best.Actions, 1), best.priceSentence())
	}

	count := float64(best.pipelines)
	sentences := fmt.Sprintf("The best remedy is: %s. For %s, time over the latency limit goes from %s to %s, and worker-hours from %s to %s.",
		best.Description, words.Pipelines(best.pipelines), before, after, figure(count*was.WorkerHours), figure(count*best.WorkerHours))

	if best.AddedReads > 0 || best.AddedSeries > 0 {
		sentences += " " + best.priceSentence()
	}

	return sentences
}

// adviceSentences give the other way to the same result, if one changes limits and the other rules, and say what to beware of.
func (r *Result) adviceSentences(best *Remedy) (sentences []string) {
	if len(r.Environments) == 0 {
		return nil
	}

	if best.editsAutoscaler() {
		sentences = append(sentences, "An HPA or a ScaledObject cannot express this change.")
	}

	for _, other := range r.Remedies[1:] {
		apart := len(best.rulesets())+len(other.Environments) == 0 || len(best.Environments)+len(other.rulesets()) == 0
		asGood := other.Helps && other.severity == best.severity && other.stillBehind == best.stillBehind

		if apart && asGood && !other.editsAutoscaler() {
			sentences = append(sentences, fmt.Sprintf("Or, for %s over the limit and %s worker-hours: %s.",
				report.Percent(other.ExceededShare), figure(float64(other.pipelines)*other.WorkerHours), other.Description))

			break
		}
	}

	if first := r.yieldsTo; first != nil && (len(best.ruleChanges) > 0 || first.Remedies[0].Description != best.Description) {
		sentences = append(sentences, "It was not run with the remedy for "+first.Ruleset+
			", so --write-fix leaves it out. Apply that one, and run explain again.")
	}

	return sentences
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
