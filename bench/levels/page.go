package levels

import (
	"cmp"
	"fmt"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/internal/report"
)

func (l *Level) gains() []report.Column {
	return []report.Column{
		report.Col("upgraded", "upgraded", report.Count(l.Upgraded)),
		report.Col("rolled back", "rolledBack", report.Count(l.RolledBack)),
		report.Col("down", "down", report.Count(l.Down)),
		report.Col("", "exceededRounds", report.Count(l.Totals.ExceededRounds)),
		report.Col("", "unnoticedRounds", report.Count(l.UnnoticedRounds)),
		report.Col("time unnoticed", "", report.Percent(l.UnnoticedShare)),
		report.Col("", "workerRounds", report.Count(l.WorkerRounds)),
	}
}

func (l *Level) costs() []report.Column {
	return []report.Column{
		report.Col("rules", "rules", report.Count(l.Rules)),
		report.Col("reads per round", "readsPerRound", report.Decimal(l.ReadsPerRound, 1)),
		report.Col("series", "series", report.Count(l.Series)),
		report.Col("block bytes", "bytes", report.Bytes(l.Bytes.Total)),
		report.Col("monthly bill", "usd", report.Money(l.USD)),
	}
}

// Page presents the progression.
func (l *Progression) Page() report.Page {
	first := l.Results[0]
	page := report.Page{
		Title:   "Capability levels",
		Subject: words.Pipelines(first.Pipelines) + ", " + l.length.String(),
		Charts:  l.charts(),
		Method: []string{
			"What a level gains is counted over every round of every pipeline. Load, incidents and the outcome of each migration depend " +
				"only on the seed and the pipeline's name, so they are the same for each level.",
			"What it costs is priced as watchbill cost does, with every pipeline running for the whole retention.",
		},
	}

	pricing := bench.PricingOf([]bench.Scored{first.scored()})
	gains := report.Table{
		Title: "What each level gains",
		Note: words.OverLimit + " It is unnoticed if no rule fires in it. " +
			"Upgraded, rolled back and down count pipelines at the end. Down is stopped, hung, without workers or in a migration." + pricing.Note(),
	}
	costs := report.Table{Title: "What its telemetry costs", Note: l.costNote()}

	for i := range l.Results {
		level := &l.Results[i]
		name := []report.Column{report.Col("ruleset", "ruleset", report.Text(level.Ruleset))}
		method := []report.Column{report.Col("", "method", report.Text(string(level.Method)))}
		score := level.Columns(pricing)

		report.AddRow(&gains, name, score, level.gains())
		report.AddRow(&costs, name, level.costs())
		report.AddRecord(&page.Records, name, level.gains(), level.costs(), method, score,
			[]report.Column{level.MonthlyRecord(), report.Col("", "unnoticedShare", report.Percent(level.UnnoticedShare))})

		if i > 0 {
			page.Answer = append(page.Answer, level.against(&l.Results[i-1]))
		}
	}

	page.Tables = []report.Table{gains, costs, report.Warnings(l.Warnings)}

	if len(l.Results) == 1 {
		page.Answer = []string{first.scored().Summary()}
	}

	return page
}

func (l *Progression) costNote() string {
	method, worst := "measured", 0.0

	for _, level := range l.Results {
		if level.Projection == nil {
			continue
		}

		if level.Projection.EffortToBound > 0 {
			method = "projected, with an error that is not bounded (a shorter --retention can bound it)"

			break
		}

		worst = max(worst, level.Projection.Error)
		method = "projected to within " + report.Percent(worst).String()
	}

	return fmt.Sprintf("Reads are per pipeline. Bytes are %s, for %s of scrapes every %s. "+
		"The monthly bill is that of the most expensive service.",
		method, report.Seconds(l.Settings.RetentionSeconds), report.Seconds(l.Settings.ScrapeIntervalSeconds))
}

func (l *Level) scored() bench.Scored { return bench.Scored{Name: l.Ruleset, Score: l.Score} }

// against says in words what the level changes from the one before.
func (l *Level) against(before *Level) string {
	gains := []report.Change{
		report.By(l.Upgraded-before.Upgraded, "pipeline upgraded", "pipelines upgraded"),
		report.By(l.RolledBack-before.RolledBack, "pipeline rolled back", "pipelines rolled back"),
		report.By(l.Down-before.Down, "pipeline down", "pipelines down"),
	}

	text := l.scored().Verdict(before.scored())
	if changes := report.Changes(gains...); changes != "" {
		text += " It ends with " + changes + "."
	}

	if l.ExceededShare == before.ExceededShare && l.UnnoticedShare != before.UnnoticedShare {
		text += fmt.Sprintf(" It is over the limit unnoticed %s of the time, against %s.",
			report.Percent(l.UnnoticedShare), report.Percent(before.UnnoticedShare))
	}

	price := report.Changes(
		report.By(l.ReadsPerRound-before.ReadsPerRound, "read per round", "reads per round"),
		report.By(float64(l.Series-before.Series)/float64(l.Pipelines), "series", "series"),
	)

	return fmt.Sprintf("%s Each pipeline needs %s, with %s.",
		text, cmp.Or(price, "as many reads and series"), report.MoreOrFewer(l.Bytes.Total, before.Bytes.Total, "bytes"))
}

func (l *Progression) charts() []report.Chart {
	var scores []bench.Scored

	harm := report.Bars{Title: "Time over the latency limit", Unit: report.UnitPercent, Stacked: true}
	harm.Series = []report.BarSeries{{Name: "a rule fired"}, {Name: "unnoticed"}}
	bytes := report.Bars{Title: "Block bytes", Unit: report.UnitBytes, Series: []report.BarSeries{{Name: "chunks and index"}}}

	for _, level := range l.Results {
		scores = append(scores, level.scored())
		harm.Add(level.Ruleset, level.ExceededShare-level.UnnoticedShare, level.UnnoticedShare)
		bytes.Add(level.Ruleset, float64(level.Bytes.Total))
	}

	return []report.Chart{bench.TradeOffChart(scores), harm, bytes}
}
