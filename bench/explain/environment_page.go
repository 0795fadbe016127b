package explain

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/watchbill/watchbill/internal/report"
)

const environmentMethod = "An environment always runs whole, with each member under its own ruleset. If members stay behind while a limit " +
	"binds, or are over their limit for most of the run's last tenth, it runs again with no limits. For those that then recover, the environment " +
	"is undersized if the load alone fills a limit. It collapses if the target stays overloaded, the backlog hardly shrinks, " +
	"and half of the members stay over their limits. Otherwise they are starved."

// An Environment tells where one ends up. It counts all the members, under any ruleset.
type Environment struct {
	Name    string `json:"name"`
	Members int    `json:"members"`
	// InRun is true if the figures are of the last tenth of the run. Otherwise they are of the nominal load after it.
	InRun bool `json:"inRun"`
	// Behind is the number of members that do not recover.
	Behind int `json:"behind"`
	// Arrivals is the items per round that the target has to accept, and WorkersNeeded the workers that those keep busy.
	Arrivals      float64 `json:"arrivals"`
	WorkersNeeded float64 `json:"workersNeeded"`
	// Use is left out if no member is behind.
	Use *Use `json:"use,omitempty"`
}

// A Use is the mean round of an environment in which members stay behind.
type Use struct {
	Accepted    float64 `json:"accepted"`
	Workers     float64 `json:"workers"`
	Pending     float64 `json:"pending"`
	Connections float64 `json:"connections"`
	// OverloadedShare is the share of the rounds in which the target refused items.
	OverloadedShare float64 `json:"overloadedShare"`
}

func (e *environmentFinding) describe() Environment {
	t := e.ahead
	if e.holdsBack() && !slices.Contains(e.heldBack, e.ahead) {
		t = e.ending
	}

	described := Environment{
		Name: e.environment.Metadata.Name, Members: len(e.members), InRun: t == e.ending,
		Arrivals: report.RoundTo(t.needed.items, 2), WorkersNeeded: report.RoundTo(t.needed.workers, 2),
	}

	var pending float64

	for i, p := range t.parts {
		described.Behind += count(!e.recovers(i))
		pending += float64(p.pending)
	}

	if mean := func(sum float64) float64 { return report.RoundTo(t.mean(sum), 2) }; described.Behind > 0 {
		described.Use = &Use{
			Accepted: mean(t.used.items), Workers: mean(t.used.workers), Pending: mean(pending),
			Connections: mean(t.used.connections), OverloadedShare: mean(float64(t.overloaded)),
		}
	}

	return described
}

// figure writes a mean or a limit in a sentence, with a decimal only where that matters.
func figure[N int64 | float64](n N) string {
	if exact := report.RoundTo(float64(n), 1); exact < 100 && exact != math.Trunc(exact) {
		return report.Decimal(exact, 1).String()
	}

	return report.Count(n).String()
}

// limitSentences say how the limits of its environment hold the example back.
func (d *diagnosis) limitSentences() (sentences []string) {
	example, t := d.example, d.example.heldBack

	switch p := &t.parts[example.member]; {
	case example.cause == starvedOfWorkers:
		sentences = append(t.greatestHolder().sentence(), fmt.Sprintf("Of the quota of %s, %s holds %s, and its load keeps %s busy.",
			figure(*t.environment.Spec.WorkerQuota), example.doc.Metadata.Name, figure(t.mean(float64(p.workers))), figure(p.workersNeeded)))
	case example.cause == crowdedOut, example.verdict == Collapses:
		sentences = append(t.greatestHolder().sentence(), t.targetSentence())
	}

	if e := d.environment(example.doc.Spec.Environment); t == e.ending && !e.ahead.parts[example.member].behind {
		sentences = append(sentences, "That is how the run ends; at the nominal load after it, "+example.doc.Metadata.Name+" would catch up.")
	}

	rules := d.ruleNames(d.rulesToBlame())

	switch {
	case len(d.clues) == 0:
	case example.verdict == Collapses && len(rules) > 0:
		sentences = append(sentences, fmt.Sprintf("No rule reads %s, so nothing stops %s at a full target.", d.clues[0].Field, report.List(rules...)))
	default:
		sentences = append(sentences, "No rule reads "+d.clues[0].Field+", which would show this.")
	}

	return sentences
}

// neighbourSentence tells of an environment in which the ruleset holds the most spare workers while other members are held back.
func (d *diagnosis) neighbourSentence() []string {
	for _, e := range d.environments {
		var evidence *tail

		waiting := 0

		for i, t := range e.heldBack {
			if t != nil && !e.owns(i) {
				evidence, waiting = t, waiting+1
			}
		}

		if waiting == 0 {
			continue
		}

		if h := evidence.greatestHolder(); h.ruleset == e.ownRuleset() {
			return []string{fmt.Sprintf("But in environment %s it holds %s workers where its load keeps %s busy, and %s behind.",
				e.environment.Metadata.Name, figure(h.held), figure(h.needed), report.Quantity(waiting, "other member stays", "other members stay"))}
		}
	}

	return nil
}

// targetSentence says why a target is overloaded.
func (t *tail) targetSentence() string {
	limits := &t.environment.Spec

	if limits.Connections > 0 && t.mean(t.used.connections) > float64(limits.Connections) {
		return fmt.Sprintf("With more than %s connections, the target accepts %s items per round instead of %s.",
			figure(limits.Connections), figure(t.mean(t.used.items)), figure(limits.Capacity))
	}

	return fmt.Sprintf("The members offer the target more than the %s items per round that it accepts.", figure(limits.Capacity))
}

// A holder is the members under one ruleset, with the workers that they hold and those that their load needs.
type holder struct {
	ruleset      string
	held, needed float64
}

// greatestHolder returns the one with the most workers beyond its need, or the zero holder. Members that are behind count only in a collapse.
func (t *tail) greatestHolder() (greatest holder) {
	holders := map[string]holder{}

	for i, p := range t.parts {
		if name := t.members[i].Document.Spec.Ruleset; t.collapsed || !p.behind {
			holders[name] = holder{name, holders[name].held + t.mean(float64(p.workers)), holders[name].needed + p.workersNeeded}
		}
	}

	for _, name := range slices.Sorted(maps.Keys(holders)) {
		if h := holders[name]; h.held-h.needed > greatest.held-greatest.needed {
			greatest = h
		}
	}

	return greatest
}

// sentence says what the holder holds, if there is one.
func (h holder) sentence() []string {
	if h.ruleset == "" {
		return nil
	}

	return []string{fmt.Sprintf("Members under %s hold %s workers where their load keeps %s busy.", h.ruleset, figure(h.held), figure(h.needed))}
}

func (x *Explanation) hasEnvironments() bool {
	return slices.ContainsFunc(x.Results, func(r Result) bool { return len(r.Environments) > 0 })
}

func (x *Explanation) environmentTable() report.Table {
	table := report.Table{
		Title: "Environments with members that do not recover",
		Columns: []string{
			"ruleset", "environment", "when", "members", "behind", "arrive", "accepted", "workers needed", "held", "pending", "overloaded",
		},
		Note: "Per round, for all the members under any ruleset. After the run, the load is nominal.",
	}

	for _, r := range x.Results {
		for _, e := range r.Environments {
			when := "after the run"
			if e.InRun {
				when = "end of the run"
			}

			if use := e.Use; use != nil {
				table.Add(report.Text(r.Ruleset), report.Text(e.Name), report.Text(when), report.Count(e.Members), report.Count(e.Behind),
					report.Count(e.Arrivals), report.Count(use.Accepted), report.Count(math.Ceil(e.WorkersNeeded)),
					report.Count(use.Workers), report.Count(use.Pending), report.Percent(use.OverloadedShare))
			}
		}
	}

	return table
}

// limitCharts draws what the example meets at each limit that its environment has.
func (e *examination) limitCharts(runs []shownRun) (charts []report.Chart) {
	x, length := report.Axis{Label: "model time", Unit: report.UnitSeconds}, e.doc.Spec.Simulation.RoundSeconds()

	draw := func(title, label string, limit float64, value func(*keptRound) float64) {
		chart := report.Lines{Title: title, X: x, Y: report.Axis{Label: label}, Steps: true}

		for _, run := range runs {
			series := report.Series{Name: run.name}
			for i := range run.rounds {
				series.Points = append(series.Points, report.Point{X: float64(run.rounds[i].number * length), Y: value(&run.rounds[i])})
			}

			chart.Series = append(chart.Series, series)
		}

		if shown := chart.Series[0].Points; limit > 0 && len(shown) > 0 {
			ends := []report.Point{{X: shown[0].X, Y: limit}, {X: shown[len(shown)-1].X, Y: limit}}
			chart.Series = append(chart.Series, report.Series{Name: "limit", Dashed: true, Points: ends})
		}

		charts = append(charts, chart)
	}

	if name := e.doc.Spec.Environment; e.setup.hasCapacity() {
		draw("Load on the target of "+name, "offered ÷ what it can accept", 1, func(r *keptRound) float64 { return r.target.Load })
		draw("Connections to the target of "+name, "workers", float64(e.setup.environment.Spec.Connections),
			func(r *keptRound) float64 { return float64(r.target.Connections) })
	}

	if e.setup.hasQuota() {
		draw("Pending workers of "+e.doc.Metadata.Name, "workers", 0, func(r *keptRound) float64 { return float64(r.Pending) })
	}

	return charts
}
