package bench

import (
	"fmt"
	"math"
	"strings"

	"github.com/watchbill/watchbill/bench/report"
)

// A difference is by how much a figure changed, for one pipeline on average.
type difference struct {
	amount           float64
	singular, plural string
}

// count says "12 restarts", whichever way the figure went.
func (d difference) count() string { return report.Quantity(math.Abs(d.amount), d.singular, d.plural) }

// comparative says "80 more reads" or "1 fewer read".
func (d difference) comparative() string {
	if d.amount > 0 {
		return strings.Replace(d.count(), " ", " more ", 1)
	}

	return strings.Replace(d.count(), " ", " fewer ", 1)
}

// comparatives lists the differences that are not 0.
func comparatives(differences ...difference) string {
	var phrases []string

	for _, d := range differences {
		if d.amount != 0 {
			phrases = append(phrases, d.comparative())
		}
	}

	return report.List(phrases...)
}

func (a *Assessment) each(total int64, singular, plural string) difference {
	return difference{amount: float64(total) / float64(a.Pipelines), singular: singular, plural: plural}
}

func (a *Assessment) verdict(first *Assessment) string {
	if a.OverFirst == nil {
		return a.ownVerdict()
	}

	var avoided, added, deeds []string

	for _, d := range []difference{
		a.each(a.Totals.Actions-first.Totals.Actions, "action", "actions"),
		a.each(a.Totals.Restarts-first.Totals.Restarts, "restart", "restarts"),
	} {
		if d.amount < 0 {
			avoided = append(avoided, d.count())
		} else if d.amount > 0 {
			added = append(added, d.count())
		}
	}

	if len(avoided) > 0 {
		deeds = append(deeds, "avoids "+report.List(avoided...))
	}

	if len(added) > 0 {
		deeds = append(deeds, "adds "+report.List(added...))
	}

	deed := "acts as often"
	if len(deeds) > 0 {
		deed = strings.Join(deeds, " but ") + " a pipeline"
	}

	price := comparatives(a.each(a.Totals.Reads-first.Totals.Reads, "read", "reads"), a.each(a.Series-first.Series, "series", "series"))
	if price == "" {
		price = "the same reads and series"
	}

	text := fmt.Sprintf("Against %s, %s %s, for %s.", first.Ruleset, a.Ruleset, deed, price)

	if effects := comparatives(
		a.each(a.OverFirst.AddedExceededRounds, "round over the latency limit", "rounds over the latency limit"),
		a.each(a.WorkerRounds-first.WorkerRounds, "worker-round", "worker-rounds"),
	); effects != "" {
		text += " A pipeline has " + effects + "."
	}

	if worse := a.OverFirst; worse.Worse > 0 && a.Pipelines > 1 {
		text += fmt.Sprintf(" It does worse in %s of %s pipelines, and worst in %s.",
			report.Count(worse.Worse), report.Count(a.Pipelines), worse.Worst[0].Pipeline)
	}

	return text
}

// ownVerdict describes a ruleset that has no other to be set against.
func (a *Assessment) ownVerdict() string {
	text := fmt.Sprintf("%s takes %s a pipeline, %s of them futile, for %s and %s.", a.Ruleset,
		a.each(a.Totals.Actions, "action", "actions").count(),
		report.Percent(float64(a.FutileActions)/float64(max(1, a.Totals.Actions))),
		a.each(a.Totals.Reads, "read", "reads").count(), a.each(a.Series, "series", "series").count())

	harm := comparatives(
		a.each(a.OverDoingNothing.AddedExceededRounds, "round over the latency limit", "rounds over the latency limit"),
		difference{a.OverDoingNothing.AddedPeakQueue, "reading in its peak queue", "readings in its peak queue"},
	)
	if harm == "" {
		return text + " Doing nothing gives the same peak queue and as many rounds over the latency limit."
	}

	return text + " Against doing nothing, a pipeline has " + harm + "."
}
