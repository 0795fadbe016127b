package bench

import (
	"cmp"
	"fmt"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/bench/report"
)

func (l *Level) buys() []figure {
	return []figure{
		{"upgraded", "upgraded", report.Count(l.Upgraded)},
		{"rolled back", "rolledBack", report.Count(l.RolledBack)},
		{"down at the end", "down", report.Count(l.Down)},
		{"exceeded rounds", "exceededRounds", report.Count(l.Totals.ExceededRounds)},
		{"unnoticed", "unnoticedRounds", report.Count(l.UnnoticedRounds)},
		{"worker-rounds", "workerRounds", report.Count(l.WorkerRounds)},
	}
}

func (l *Level) costs() []figure {
	return []figure{
		{"rules", "rules", report.Count(l.Rules)},
		{"reads a round", "readsPerRound", report.Decimal(l.ReadsPerRound, 1)},
		{"series", "series", report.Count(l.Series)},
		{"block bytes", "bytes", report.Bytes(l.Bytes.Total)},
		{"a month", "usd", report.Money(l.USD)},
	}
}

// Page presents the progression.
func (l *Progression) Page() report.Page {
	first := l.Results[0]
	page := report.Page{
		Title:   "Capability levels",
		Subject: report.Quantity(first.Pipelines, "pipeline", "pipelines") + ", " + report.Quantity(first.Rounds, "round", "rounds"),
		Charts:  l.charts(),
		Method: []string{
			"What a level buys is counted over every round of every pipeline. Load, incidents and the outcome of each migration depend " +
				"only on the seed and the pipeline's name, so each level meets the same.",
			"What it costs is priced as watchbill cost does, with every pipeline running for the whole retention.",
		},
	}

	buys := report.Table{
		Title: "What each level buys",
		Note: "The first three count pipelines; one that is down is stopped, hung, without workers or in a migration. " +
			"An exceeded round ended over the latency limit, and is unnoticed if no rule fired in it.",
	}
	costs := report.Table{Title: "What it costs", Note: l.costNote()}

	for i := range l.Results {
		level := &l.Results[i]
		name := []figure{{"ruleset", "ruleset", report.Text(level.Ruleset)}}

		addLabelled(&buys, name, level.buys())
		addLabelled(&costs, name, level.costs())
		addRecord(&page.Records, name, level.buys(), level.costs(), []figure{{key: "method", cell: report.Text(string(level.Method))}})

		if i > 0 {
			page.Answer = append(page.Answer, level.against(&l.Results[i-1]))
		}
	}

	page.Tables = []report.Table{buys, costs}

	return page
}

func (l *Progression) costNote() string {
	method, worst := "measured", 0.0

	for _, level := range l.Results {
		if level.Projection != nil {
			worst = max(worst, level.Projection.Error)
			method = "projected to within " + report.Percent(worst).String()
		}
	}

	seconds := func(s float64) model.Duration { return model.Duration(s * float64(time.Second)) }

	return fmt.Sprintf("Reads are one pipeline's. Bytes are %s, for %s of scrapes every %s. The month is at the dearest service priced.",
		method, seconds(l.Settings.RetentionSeconds), seconds(l.Settings.ScrapeIntervalSeconds))
}

// against says in words what the level changes from the one before.
func (l *Level) against(before *Level) string {
	gains := []difference{
		{float64(l.Upgraded - before.Upgraded), "pipeline upgraded", "pipelines upgraded"},
		{float64(l.RolledBack - before.RolledBack), "pipeline rolled back", "pipelines rolled back"},
		{float64(l.Down - before.Down), "pipeline down", "pipelines down"},
		{float64(l.Totals.ExceededRounds - before.Totals.ExceededRounds), "exceeded round", "exceeded rounds"},
	}

	if l.Totals.ExceededRounds == before.Totals.ExceededRounds {
		gains = append(gains, difference{float64(l.UnnoticedRounds - before.UnnoticedRounds), "exceeded round unnoticed", "exceeded rounds unnoticed"})
	}

	price := comparatives(
		difference{l.ReadsPerRound - before.ReadsPerRound, "read a round", "reads a round"},
		difference{float64(l.Series-before.Series) / float64(l.Pipelines), "series", "series"},
	)

	return fmt.Sprintf("Against %s, %s has %s. A pipeline costs %s, with %s.", before.Ruleset, l.Ruleset, cmp.Or(comparatives(gains...), "the same outcome"),
		cmp.Or(price, "as many reads and series"), relativeTo(l.Bytes.Total, before.Bytes.Total, "bytes"))
}

func (l *Progression) charts() []report.Chart {
	harm := report.Bars{Title: "Exceeded rounds", Stacked: true, Series: []report.BarSeries{{Name: "a rule fired"}, {Name: "unnoticed"}}}
	bytes := report.Bars{Title: "Block bytes", Unit: report.UnitBytes, Series: []report.BarSeries{{Name: "chunks and index"}}}

	for _, level := range l.Results {
		harm.Categories = append(harm.Categories, level.Ruleset)
		harm.Series[0].Values = append(harm.Series[0].Values, float64(level.Totals.ExceededRounds-level.UnnoticedRounds))
		harm.Series[1].Values = append(harm.Series[1].Values, float64(level.UnnoticedRounds))
		bytes.Series[0].Values = append(bytes.Series[0].Values, float64(level.Bytes.Total))
	}

	bytes.Categories = harm.Categories

	return []report.Chart{harm, bytes}
}
