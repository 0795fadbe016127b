package tune

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/internal/report"
)

const (
	// rankedInText is how many autoscalers, and how many gaps, a terminal gets.
	rankedInText = 20
	// drawn is how many of the best savings get a chart.
	drawn = 3
)

// Page ranks the autoscalers by the monthly saving that is safe.
func (c *Cluster) Page() report.Page {
	page := report.Page{
		Title: "Tuning", Subject: report.Quantity(len(c.Results), "autoscaler", "autoscalers") + c.Results[0].Workload.ScalePhrase(),
		Answer: c.answer(), Figures: []report.Figure{savingFigure(c.MonthlySaving)}, Method: method(),
	}

	gaps := report.Table{Title: "Gaps", Columns: []string{"Gap", "Waived", "Reason", "To close it"}, HTMLOnly: true, Top: rankedInText}
	for _, g := range c.Gaps {
		gaps.Add(report.Text(g.ID), report.Text(fmt.Sprint(g.Waived)), report.Text(g.Reason), report.Text(g.Fix))
	}

	ranking := report.Table{
		Title: "By the monthly saving that is safe", Top: rankedInText,
		Note: "A negative saving is what it costs to keep the limit. Tune one autoscaler alone for its whole report.",
	}

	var traps backtest.Remarks

	for i, t := range c.Results {
		report.AddRow(&ranking, t.rankColumns())
		report.AddRecord(&page.Records, t.rankColumns())
		traps.Add(t.Name, slices.Concat(t.Traps, t.NewTraps)...)

		if i < drawn && t.isAdvice() && len(t.charts) > 0 {
			page.Charts = append(page.Charts, t.charts[0])
		}
	}

	page.Tables, page.Notes = []report.Table{ranking, gaps, report.Warnings(c.Warnings)}, traps.CommonTraps()

	return page
}

func (c *Cluster) answer() []string {
	const mostGaps = 5

	answer := c.Gaps[:min(len(c.Gaps), mostGaps)].Paragraphs()
	if more := len(c.Gaps) - mostGaps; more > 0 {
		answer = append(answer, "The JSON and the HTML report have "+report.Quantity(more, "more gap", "more gaps")+".")
	}

	var saving, atRisk, waiting []string

	for _, t := range c.Results {
		switch {
		case len(t.Gaps.Open()) > 0:
			waiting = append(waiting, t.Name)
		case t.safeSaving().ReplicaHours > 0:
			saving = append(saving, t.Name)
		case t.Improved || t.Best == nil:
			atRisk = append(atRisk, t.Name)
		}
	}

	limit := report.Percent(c.Results[0].MaxShort)

	if top := c.Results[0]; len(saving) > 0 {
		answer = append(answer, fmt.Sprintf("Tuning %s of the %s autoscalers saves %s per month, within the limit of %s. "+
			"%s saves the most: %s per month.",
			report.Count(len(saving)), report.Count(len(c.Results)), amount(c.MonthlySaving), limit, top.Name, amount(top.safeSaving())))
	} else {
		answer = append(answer, fmt.Sprintf("No autoscaler has a saving that is known to be safe within the limit of %s.", limit))
	}

	if len(atRisk) > 0 {
		answer = append(answer, "Today's settings miss the limit or do not settle, with no saving to be had, in "+report.SomeOf(atRisk, 3)+".")
	}

	if len(waiting) > 0 {
		answer = append(answer, "There is no advice, while a gap is open, for "+report.SomeOf(waiting, 3)+".")
	}

	return answer
}

func (t *Tuning) rankColumns() []report.Column {
	var (
		usd, hours, worst report.Cell
		advice            string
	)

	switch {
	case len(t.Gaps.Open()) > 0:
		advice = "none, until this is closed: " + strings.Join(t.Gaps.Open(), ", ")
	case t.Best == nil:
		advice = "no setting is within the limit"
	case !t.Improved:
		advice = "keep today's"
	default:
		advice, hours, worst = brief(t.Best.Changes), report.Count(t.MonthlySaving.ReplicaHours), report.Percent(t.Best.Worst.ShortShare)
		if t.MonthlySaving.USD != nil {
			usd = report.Money(*t.MonthlySaving.USD)
		}
	}

	return []report.Column{
		report.Col("Autoscaler", "name", report.Text(t.Name)),
		report.Col("Saving per month", "monthlySavingUsd", usd), report.Col("Replica-hours", "monthlySavingReplicaHours", hours),
		report.Col("Short at worst, today", "currentWorstShortShare", report.Percent(t.Current.Worst.ShortShare)),
		report.Col("After", "bestWorstShortShare", worst), report.Col("Advice", "advice", report.Text(advice)),
	}
}
