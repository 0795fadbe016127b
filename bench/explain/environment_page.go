package explain

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/watchbill/watchbill/internal/report"
)

const environmentMethod = "An environment always runs whole, with each member under its own ruleset. If members stay behind while a limit " +
	"binds, it runs again with no limits, and those that still stay behind are stuck by themselves. For the others, the environment " +
	"is undersized if the nominal load alone fills a limit. It collapses if the target stays overloaded, the backlog hardly shrinks, " +
	"and half of the members stay over their limits. Otherwise they are starved."

// An Environment tells where one ends up, at its nominal load after the run. It counts all the members, under any ruleset.
type Environment struct {
	Name    string `json:"name"`
	Members int    `json:"members"`
	// Behind is the number of members that would never recover.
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
	described := Environment{
		Name: e.environment.Metadata.Name, Members: len(e.flows),
		Arrivals: report.RoundTo(e.needed.items, 2), WorkersNeeded: report.RoundTo(e.needed.workers, 2),
	}

	var pending float64

	for i := range e.tallies {
		described.Behind += count(e.tallies[i].behind != nil)
		pending += float64(e.tallies[i].pending)
	}

	if mean := func(sum float64) float64 { return report.RoundTo(e.mean(sum), 2) }; described.Behind > 0 {
		described.Use = &Use{
			Accepted: mean(e.used.items), Workers: mean(e.used.workers), Pending: mean(pending),
			Connections: mean(e.used.connections), OverloadedShare: mean(float64(e.overloaded)),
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

// limitSentences give the evidence that the limits of its environment keep the example behind.
func (d *diagnosis) limitSentences() []string {
	example, e := d.example, d.environmentOf(&d.example.finding)
	t := &e.tallies[example.member]

	switch {
	case example.verdict == Undersized:
		return nil
	case example.cause == starvedOfWorkers:
		own := fmt.Sprintf("It holds %s of the quota of %s workers, with %s pending, and its load keeps %s busy.",
			figure(e.mean(float64(t.workers))), figure(*e.environment.Spec.WorkerQuota),
			figure(e.mean(float64(t.pending))), figure(e.workersNeeded(example.member)))

		return slices.Concat([]string{own}, e.greatestHolder(false).sentence("Other members"), []string{"With no quota it recovers."})
	}

	sentences := append([]string{e.targetSentence()}, e.greatestHolder(example.verdict == Collapses).sentence("Members")...)

	if rules := d.rulesToBlame(); example.verdict == Collapses && len(rules) > 0 {
		sentences = append(sentences, "The rules that act on the full target are "+report.List(d.ruleNames(rules)...)+".")
	}

	return append(sentences, "With no limits, "+example.doc.Metadata.Name+" recovers.")
}

// neighbourSentence tells of an environment in which the ruleset holds the most spare workers while other members wait for good.
func (d *diagnosis) neighbourSentence() []string {
	for _, e := range d.environments {
		waiting := 0

		for i := range e.tallies {
			atQuota, atTarget := e.limitsMet(&e.tallies[i])
			waiting += count(!e.owns(i) && e.tallies[i].behind != nil && (atQuota || atTarget))
		}

		if h := e.greatestHolder(false); waiting > 0 && h.ruleset == e.members[e.owned[0]].Document.Spec.Ruleset {
			return []string{fmt.Sprintf("But in environment %s it holds %s workers where its load keeps %s busy, and %s behind.",
				e.environment.Metadata.Name, figure(h.held), figure(h.needed), report.Quantity(waiting, "other member stays", "other members stay"))}
		}
	}

	return nil
}

// targetSentence accounts for the items at an overloaded target.
func (e *environmentFinding) targetSentence() string {
	limits := &e.environment.Spec
	sentence := fmt.Sprintf("Per round, %s items arrive", figure(e.mean(e.arrivals)))

	if putBack := e.mean(e.growth + e.used.items - e.arrivals); putBack >= 0.01*e.mean(e.arrivals) {
		sentence += ", restarts and restores put back " + figure(putBack)
	}

	sentence += fmt.Sprintf(", and the target accepts %s of its capacity of %s", figure(e.mean(e.used.items)), figure(limits.Capacity))

	if connections := e.mean(e.used.connections); limits.Connections > 0 && connections > float64(limits.Connections) {
		sentence += fmt.Sprintf(", since it has %s connections where it serves %s", figure(connections), figure(limits.Connections))
	}

	return sentence + "."
}

// A holder is the members under one ruleset, with the workers that they hold and those that their load needs.
type holder struct {
	ruleset      string
	held, needed float64
}

// greatestHolder returns the one with the most workers beyond its need, or the zero holder.
// It counts members that are behind only if told to.
func (e *environmentFinding) greatestHolder(evenBehind bool) (greatest holder) {
	holders := map[string]holder{}

	for i, m := range e.members {
		if t, name := &e.tallies[i], m.Document.Spec.Ruleset; evenBehind || t.behind == nil {
			holders[name] = holder{name, holders[name].held + e.mean(float64(t.workers)), holders[name].needed + e.workersNeeded(i)}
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
func (h holder) sentence(who string) []string {
	if h.ruleset == "" {
		return nil
	}

	return []string{fmt.Sprintf("%s under %s hold %s workers, and their load keeps %s busy.", who, h.ruleset, figure(h.held), figure(h.needed))}
}

func (x *Explanation) hasEnvironments() bool {
	return slices.ContainsFunc(x.Results, func(r Result) bool { return len(r.Environments) > 0 })
}

func (x *Explanation) environmentTable() report.Table {
	table := report.Table{
		Title:   "Environments with members that do not recover",
		Columns: []string{"ruleset", "environment", "members", "behind", "arrive", "accepted", "workers needed", "held", "pending", "overloaded"},
		Note:    "Per round, at the nominal load after the run, for all the members under any ruleset.",
	}

	for _, r := range x.Results {
		for _, e := range r.Environments {
			if use := e.Use; use != nil {
				table.Add(report.Text(r.Ruleset), report.Text(e.Name), report.Count(e.Members), report.Count(e.Behind),
					report.Count(e.Arrivals), report.Count(use.Accepted), report.Count(math.Ceil(e.WorkersNeeded)),
					report.Count(use.Workers), report.Count(use.Pending), report.Percent(use.OverloadedShare))
			}
		}
	}

	return table
}

// limitCharts draws what the example meets at each limit that its environment has.
func (e *examination) limitCharts(runs []shownRun) (charts []report.Chart) {
	draw := func(title, label string, limit float64, value func(*keptRound) float64) {
		chart := report.Lines{Title: title, X: report.Axis{Label: "round"}, Y: report.Axis{Label: label}, Steps: true}

		for _, run := range runs {
			series := report.Series{Name: run.name}
			for i := range run.rounds {
				series.Points = append(series.Points, report.Point{X: float64(run.rounds[i].number), Y: value(&run.rounds[i])})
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
